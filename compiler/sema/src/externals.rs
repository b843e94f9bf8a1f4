//! Compares the calls of external procedures with their definitions in the same file, and with each other.
//!
//! Old code passes one type as another on purpose, so a mismatch is only a warning.

use crate::checker::Checker;
use crate::typed::{Argument, Call, Dimensions, Expr, ExprKind, ProcId, Storage, Type, VarId};
use farro_source::{Diagnostic, Span};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Default)]
pub(crate) struct Externals {
    definitions: FxHashMap<String, ProcId>,
    calls: IndexMap<String, Vec<Usage>, FxBuildHasher>,
}

/// One view of a procedure: a call, or its definition.
struct Usage {
    span: Span,
    result: Option<Type>,
    arguments: Vec<Passed>,
}

struct Passed {
    span: Span,
    /// `None` when any type may be meant.
    ty: Option<Type>,
    /// `None` for an array element or a string, either of which may start an array.
    is_array: Option<bool>,
}

/// Whether this procedure of MPI keeps the address of an argument, for use during a later call.
fn keeps_address(name: &str) -> bool {
    const OTHERS: [&str; 13] = [
        "address",
        "get_address",
        "buffer_attach",
        "win_create",
        "win_attach",
        "put",
        "get",
        "rput",
        "rget",
        "accumulate",
        "get_accumulate",
        "fetch_and_op",
        "compare_and_swap",
    ];
    let Some(name) = name.strip_prefix("mpi_") else { return false };
    // The specific names of `mpi_f08`.
    let name = ["_f08", "_f08ts"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let name = name.strip_prefix("file_").unwrap_or(name);
    let is_immediate = name.starts_with('i') && !["init", "info", "inter", "is_"].iter().any(|it| name.starts_with(it));
    is_immediate || name.ends_with("_init") || name.ends_with("_begin") || OTHERS.contains(&name)
}

impl Checker<'_> {
    /// Programs keep a pointer to a TARGET dummy although its argument lacks the attribute, and gfortran lets them.
    pub fn note_lent_targets(&mut self, call: &Call) {
        for (dummy, argument) in self.program[call.interface].dummies.clone().into_iter().zip(&call.arguments) {
            if dummy.is_some_and(|dummy| self.program[dummy].is_target)
                && let Some(root) = argument.expr().and_then(Expr::root_variable)
                && !matches!(self.program[root].storage, Storage::Dummy | Storage::Constant(_))
                && !self.program[root].decl.is_pointer
            {
                self.program[root].is_target = true;
            }
        }
    }

    /// Programs seldom declare the buffer of a nonblocking transfer ASYNCHRONOUS, yet MPI_WAIT uses it. As a target,
    /// it may be used by any call.
    pub fn note_pending_buffers(&mut self, call: &Call) {
        if !keeps_address(&self.program[call.interface].name) {
            return;
        }
        for (position, argument) in call.arguments.iter().enumerate() {
            let Some(expr) = argument.expr() else { continue };
            let is_count = expr.ty.is_integer() && matches!(expr.kind, ExprKind::Variable(_)) && expr.rank() == 0;

            if let Some(root) = expr.root_variable().filter(|_| position < 2 || !is_count) {
                self.program[root].is_target = true;
            }
        }
    }

    pub fn note_external_definition(&mut self, id: ProcId) {
        let procedure = &self.program[id];
        if let Some(first) = self.externals.definitions.insert(procedure.link_name.clone(), id) {
            let error = Diagnostic::error(procedure.span, format!("`{}` is defined twice", procedure.name));
            self.report(error.with_label(self.program[first].span, "first defined here"));
        }
    }

    pub fn note_external_call(&mut self, call: &Call, span: Span) {
        // Its buffers may have any type and rank.
        if self.program[call.interface].name.starts_with("mpi_") {
            return;
        }
        let passed = |argument: &Argument| match argument {
            Argument::Normal(expr) => {
                let may_start_array = expr.ty.is_character() || matches!(expr.kind, ExprKind::Index(..));
                let is_array = (expr.rank() > 0 || !may_start_array).then_some(expr.rank() > 0);
                Passed { span: expr.span, ty: Some(expr.ty), is_array }
            }
            _ => Passed { span, ty: None, is_array: None },
        };
        let procedure = &self.program[call.interface];
        let result = procedure.result.map(|id| self.program[id].decl.ty);
        let usage = Usage { span, result, arguments: call.arguments.iter().map(passed).collect() };
        self.externals.calls.entry(procedure.link_name.clone()).or_default().push(usage);
    }

    pub fn compare_externals(&self) {
        for (symbol, calls) in &self.externals.calls {
            let name = symbol.strip_suffix('_').unwrap_or(symbol);
            let definition = self.externals.definitions.get(symbol).filter(|id| !self.broken_procedures.contains(id));
            let definition = definition.map(|&id| self.definition_usage(id, name, calls[0].span));
            let (model, source) = definition.as_ref().map_or((&calls[0], "another call"), |it| (it, "its definition"));
            for call in calls {
                if let Some((span, found, other, wanted)) = self.first_difference(call, model) {
                    let warning = Diagnostic::warning(span, format!("`{name}` is used {found}, unlike in {source}"));
                    self.report(warning.with_label(other, format!("here {wanted}")));
                }
            }
        }
    }

    fn definition_usage(&self, id: ProcId, name: &str, first_call: Span) -> Usage {
        let procedure = &self.program[id];
        let needs_descriptor = |&id: &VarId| {
            let decl = &self.program[id].decl;
            decl.is_indirect() || matches!(decl.dims, Dimensions::AssumedShape(_) | Dimensions::AssumedRank)
        };
        if let Some(dummy) = procedure.dummies.iter().flatten().copied().find(needs_descriptor) {
            let error = Diagnostic::error(first_call, format!("`{name}` needs an explicit interface here"))
                .with_label(self.program[dummy].span, "because of this dummy argument")
                .with_help("put the procedure in a module, or write an INTERFACE block for it");
            self.report(error);
        }
        let passed = |&id: &VarId| {
            let dummy = &self.program[id];
            Passed { span: dummy.span, ty: Some(dummy.decl.ty), is_array: Some(dummy.decl.rank() > 0) }
        };
        let result = procedure.result.map(|id| self.program[id].decl.ty);
        Usage { span: procedure.span, result, arguments: procedure.dummies.iter().flatten().map(passed).collect() }
    }

    /// Where and how `call` differs from `model`, at both ends.
    fn first_difference(&self, call: &Usage, model: &Usage) -> Option<(Span, String, Span, String)> {
        let differ = |a: Option<Type>, b: Option<Type>| {
            a.zip(b).is_some_and(|(a, b)| a.kind().is_some() && b.kind().is_some() && a != b)
        };
        let role = |usage: &Usage| match usage.result {
            Some(ty) => format!("as a function of type {}", self.type_name(ty)),
            None => "as a subroutine".into(),
        };
        if call.result.is_some() != model.result.is_some() || differ(call.result, model.result) {
            return Some((call.span, role(call), model.span, role(model)));
        }
        let count = |usage: &Usage| match usage.arguments.len() {
            1 => "with 1 argument".into(),
            count => format!("with {count} arguments"),
        };
        if call.arguments.len() != model.arguments.len() {
            return Some((call.span, count(call), model.span, count(model)));
        }
        (1..).zip(call.arguments.iter().zip(&model.arguments)).find_map(|(position, (found, wanted))| {
            let ranks_differ = found.is_array.zip(wanted.is_array).is_some_and(|(a, b)| a != b);
            let describe = |passed: &Passed| {
                let array = if passed.is_array == Some(true) { "an array of " } else { "" };
                Some(format!("with {array}{} as argument {position}", self.type_name(passed.ty?)))
            };
            if !ranks_differ && !differ(found.ty, wanted.ty) {
                return None;
            }
            Some((found.span, describe(found)?, wanted.span, describe(wanted)?))
        })
    }
}
