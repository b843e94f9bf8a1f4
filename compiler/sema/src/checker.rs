//! The state that all parts of the checker share, and how they report problems.

use crate::Options;
use crate::declare::{PendingProcedure, PendingType};
use crate::expr::StatementFunction;
use crate::externals::Externals;
use crate::modules::Modules;
use crate::scope::{Scope, ScopeId};
use crate::stmt::Flow;
use crate::typed::{BlockId, Body, Expr, Kind, ProcId, Program, Type, TypeId, VarId};
use cranelift_entity::PrimaryMap;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, RefCell};
use std::fmt::Display;

/// Proof that an error has been reported, so callers give up quietly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reported;

pub(crate) type Checked<T> = Result<T, Reported>;

pub(crate) struct Checker<'a> {
    pub options: &'a Options,
    pub directives: &'a [ast::Directive],
    pub program: Program,
    diagnostics: RefCell<Vec<Diagnostic>>,
    has_errors: Cell<bool>,
    pub scopes: PrimaryMap<ScopeId, Scope<'a>>,
    pub scope: ScopeId,
    /// Procedures whose specification part has not been looked at yet.
    pub pending_procedures: FxHashMap<ProcId, PendingProcedure<'a>>,
    pub procedure_scopes: FxHashMap<ProcId, ScopeId>,
    /// Procedures whose interface has errors. Their calls are not checked.
    pub broken_procedures: FxHashSet<ProcId>,
    pub escaping_procedures: FxHashSet<ProcId>,
    /// The true values of the literals that `-fno-range-check` let wrap.
    pub wrapped_literals: FxHashMap<Span, i128>,
    /// Those checked so far that act as if PURE: they could not tell one thread from another.
    pub quiet_procedures: FxHashSet<ProcId>,
    /// The dummy procedure or pointer that a specific procedure of a generic stands for.
    pub procedure_variables: FxHashMap<ProcId, VarId>,
    pub pending_types: FxHashMap<TypeId, PendingType<'a>>,
    pub statement_functions: Vec<StatementFunction<'a>>,
    pub common_blocks: FxHashMap<String, BlockId>,
    pub intrinsic_wrappers: FxHashMap<String, ProcId>,
    pub wrapper_bodies: Vec<Body>,
    pub modules: Modules,
    pub externals: Externals,
    pub flow: Flow<'a>,
    /// Set within a constant expression, where arrays are folded however large they are.
    pub needs_constant: bool,
    /// The names of the external procedures that the file defines.
    pub defined_externals: FxHashSet<&'a str>,
}

impl<'a> Checker<'a> {
    pub fn new(options: &'a Options, directives: &'a [ast::Directive]) -> Self {
        let mut scopes = PrimaryMap::new();
        let scope = scopes.push(Scope::default());
        Checker {
            options,
            directives,
            program: Program { is_for_aarch64: options.aarch64, has_openmp: options.openmp, ..Program::default() },
            diagnostics: RefCell::default(),
            has_errors: Cell::new(false),
            scopes,
            scope,
            pending_procedures: FxHashMap::default(),
            procedure_scopes: FxHashMap::default(),
            broken_procedures: FxHashSet::default(),
            escaping_procedures: FxHashSet::default(),
            wrapped_literals: FxHashMap::default(),
            quiet_procedures: FxHashSet::default(),
            procedure_variables: FxHashMap::default(),
            pending_types: FxHashMap::default(),
            statement_functions: Vec::new(),
            common_blocks: FxHashMap::default(),
            intrinsic_wrappers: FxHashMap::default(),
            wrapper_bodies: Vec::new(),
            modules: Modules::default(),
            externals: Externals::default(),
            flow: Flow::default(),
            needs_constant: false,
            defined_externals: FxHashSet::default(),
        }
    }

    pub fn finish(mut self) -> (Option<Program>, Vec<Diagnostic>) {
        self.program.bodies.append(&mut self.wrapper_bodies);
        let mut diagnostics = self.diagnostics.into_inner();
        diagnostics.sort_by_key(|diagnostic| diagnostic.span);
        // A statement function or a type-spec is checked once for each use.
        diagnostics.dedup_by(|a, b| a.span == b.span && a.severity == b.severity);
        ((!self.has_errors.get()).then_some(self.program), diagnostics)
    }

    pub fn has_errors(&self) -> bool {
        self.has_errors.get()
    }

    pub fn report(&self, mut diagnostic: Diagnostic) -> Reported {
        // What comes from a module file has no place in this file.
        diagnostic.labels.retain(|label| !label.span.is_generated());
        self.has_errors.set(self.has_errors.get() || diagnostic.is_error());
        self.diagnostics.borrow_mut().push(diagnostic);
        Reported
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> Reported {
        self.report(Diagnostic::error(span, message))
    }

    pub fn warn(&self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::warning(span, message));
    }

    pub fn fail<T>(&self, span: Span, message: impl Into<String>) -> Checked<T> {
        Err(self.error(span, message))
    }

    pub fn unsupported<T>(&self, span: Span, construct: impl Display) -> Checked<T> {
        Err(self.report(Diagnostic::unsupported(span, construct)))
    }

    /// Reports "expected `wanted`, found" what `found` is.
    pub fn expected<T>(&self, wanted: impl Display, found: &Expr) -> Checked<T> {
        self.fail(found.span, format!("expected {wanted}, found {}", self.describe(found.ty, found.rank())))
    }

    /// The kind that the options give to an intrinsic type.
    pub fn replaced_kind(&self, ty: Type) -> Kind {
        let part = if let Type::Complex(kind) = ty { Type::Real(kind) } else { ty };
        let replaced = self.options.replaced_kinds.iter().rfind(|(original, _)| *original == part);
        replaced.map_or(crate::fold::kind_of(ty), |(_, kind)| *kind)
    }

    pub fn integer_kind(&self) -> Kind {
        if self.options.default_integer_8 { 8 } else { self.replaced_kind(Type::Integer(4)) }
    }

    pub fn real_kind(&self) -> Kind {
        match self.options {
            Options { default_real_16: true, .. } => 16,
            Options { default_real_8: true, .. } => 8,
            _ => self.replaced_kind(Type::Real(4)),
        }
    }

    pub fn double_kind(&self) -> Kind {
        let is_widened =
            (self.options.default_real_8 || self.options.default_real_16) && !self.options.default_double_8;
        if is_widened { 16 } else { self.replaced_kind(Type::Real(8)) }
    }

    /// The symbol of an external procedure or COMMON block.
    pub fn external_symbol(&self, name: &str) -> String {
        let is_openmp = || {
            name.starts_with("omp_")
                && farro_syntax::OPENMP_HEADER.split([' ', ',', '(', '\n']).any(|word| word == name)
        };
        if self.options.openmp && is_openmp() {
            return format!("farro_{name}");
        }
        let suffix = match self.options.second_underscore.unwrap_or(self.options.f2c) {
            _ if self.options.no_underscoring => "",
            true if name.contains('_') => "__",
            _ => "_",
        };
        format!("{name}{suffix}")
    }

    pub fn default_integer(&self) -> Type {
        Type::Integer(self.integer_kind())
    }

    pub fn default_logical(&self) -> Type {
        Type::Logical(self.integer_kind())
    }

    pub fn type_name(&self, ty: Type) -> String {
        match ty {
            Type::Integer(kind) => format!("INTEGER({kind})"),
            Type::Real(kind) => format!("REAL({kind})"),
            Type::Complex(kind) => format!("COMPLEX({kind})"),
            Type::Logical(kind) => format!("LOGICAL({kind})"),
            Type::Character(1) => "CHARACTER".into(),
            Type::Character(kind) => format!("CHARACTER(KIND={kind})"),
            Type::Derived(id) => format!("TYPE({})", self.program[id].name),
            Type::Class(id) => format!("CLASS({})", self.program[id].name),
            Type::ClassAny => "CLASS(*)".into(),
            Type::Assumed => "TYPE(*)".into(),
            Type::Procedure(_) => "a procedure".into(),
            Type::Typeless => "a typeless constant".into(),
        }
    }

    pub fn describe(&self, ty: Type, rank: usize) -> String {
        let name = self.type_name(ty);
        if rank == 0 { name } else { format!("a rank-{rank} array of {name}") }
    }
}

/// Adds "did you mean" when one of `candidates` is a likely misspelling of `name`.
pub(crate) fn suggest<'n>(error: Diagnostic, name: &str, candidates: impl IntoIterator<Item = &'n str>) -> Diagnostic {
    let limit = (name.len() + 1) / 3;
    let distances = candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= limit && *candidate != name)
        .map(|candidate| (strsim::osa_distance(name, candidate), candidate));
    match distances.min() {
        Some((distance, closest)) if distance <= limit => error.with_help(format!("did you mean `{closest}`?")),
        _ => error,
    }
}

/// Checks every item, so that each reports its own errors, and fails if any did.
pub(crate) fn check_all<T, U>(
    items: impl IntoIterator<Item = T>,
    check: impl FnMut(T) -> Checked<U>,
) -> Checked<Vec<U>> {
    let results: Vec<_> = items.into_iter().map(check).collect();
    results.into_iter().collect()
}
