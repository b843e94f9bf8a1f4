//! Gathers a file's statements into program units, checking that whatever is opened is closed.

mod construct;
mod definition;
mod hpf;
mod openmp;
mod reduction;

use crate::ast::*;
use crate::grammar::{Closer, Statement, StatementForm as Form};
use farro_source::{Diagnostic, Span};

/// Deeper nesting is refused rather than allowed to overflow the stack.
const MAX_DEPTH: usize = 500;

type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// The program units, or none if the statements do not nest.
pub fn units(mut statements: Vec<Statement>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Unit> {
    statements.reverse();
    let mut nester = Nester {
        pending: statements,
        last_label: None,
        last_span: Span::default(),
        depth: 0,
        combiners: Vec::new(),
        diagnostics,
    };
    let mut units = Vec::new();
    while !nester.pending.is_empty() {
        match nester.program_unit() {
            Ok(unit) => units.push(unit),
            Err(error) => {
                diagnostics.push(*error);
                return Vec::new();
            }
        }
    }
    units
}

struct Nester<'a> {
    /// The statements still to come, the next one last.
    pending: Vec<Statement>,
    /// The label and span of the statement taken last.
    last_label: Option<Label>,
    last_span: Span,
    depth: usize,
    /// What the DECLARE REDUCTION directives in the current unit's BLOCK constructs have become.
    combiners: Vec<Unit>,
    /// Errors that do not stop the work.
    diagnostics: &'a mut Vec<Diagnostic>,
}

/// Something that waits for its END.
#[derive(Clone, Copy)]
struct Open<'a> {
    closer: Closer,
    name: Option<&'a Name>,
    span: Span,
}

/// Gives the next statement's parts and takes it, if its form matches the pattern.
macro_rules! take_if {
    ($nester:expr, $pattern:pat => $parts:expr) => {
        match $nester.pending.pop() {
            Some(crate::grammar::Statement { form: $pattern, label, span, name: None }) => {
                ($nester.last_label, $nester.last_span) = (label, span);
                Some($parts)
            }
            other => {
                $nester.pending.extend(other);
                None
            }
        }
    };
}
use take_if;

fn fail<T>(span: Span, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Diagnostic::error(span, message)))
}

impl Nester<'_> {
    fn peek(&self) -> Option<&Form> {
        self.pending.last().map(|statement| &statement.form)
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(span, message));
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Box::new(Diagnostic::unsupported(self.last_span, format!("nesting over {MAX_DEPTH} deep"))));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// The error for a next statement that neither belongs in `open` nor closes it.
    fn unclosed(&self, open: Open) -> Box<Diagnostic> {
        let wanted = open.closer.spelling().to_uppercase();
        Box::new(match self.pending.last() {
            Some(found) => Diagnostic::error(found.span, format!("expected `{wanted}` before this statement"))
                .with_label(open.span, "this is still open"),
            None => Diagnostic::error(open.span, format!("the file ends before the `{wanted}` of this statement")),
        })
    }

    /// Takes the END of `open`.
    fn close(&mut self, open: Open) -> Result<()> {
        let fits = |closer| closer == open.closer || (closer == Closer::Unit && open.closer.ends_unit());
        if matches!(self.peek(), Some(&Form::End(closer, _)) if fits(closer))
            && let Some(name) = take_if!(self, Form::End(_, name) => name)
        {
            let is_construct = !open.closer.ends_unit() && !matches!(open.closer, Closer::Type | Closer::Interface);
            if let (None, Some(wanted), true) = (&name, open.name, is_construct) {
                self.error(self.last_span, format!("this statement must repeat the construct name `{}`", wanted.text));
            }
            self.check_name(open, name);
            return Ok(());
        }
        Err(self.unclosed(open))
    }

    fn check_name(&mut self, open: Open, given: Option<Name>) {
        let Some(given) = given else { return };
        let error = match open.name {
            Some(name) if name.text == given.text => return,
            Some(name) => Diagnostic::error(given.span, format!("expected the name `{}`", name.text))
                .with_label(name.span, "named here"),
            None => Diagnostic::error(given.span, format!("nothing open here is named `{}`", given.text))
                .with_label(open.span, "this has no name"),
        };
        self.diagnostics.push(error);
    }

    /// Keeps the label of the statement taken last, which is not itself in the tree, as a place to go to.
    fn keep_label(&self, block: &mut Block) {
        if self.last_label.is_some() {
            block.push(Stmt { label: self.last_label, name: None, kind: StmtKind::Continue, span: self.last_span });
        }
    }

    fn program_unit(&mut self) -> Result<Unit> {
        if let Some(kind) = take_if!(self, Form::Unit(kind) => kind) {
            return self.unit(*kind, self.last_span);
        }
        if let Some((model, kind)) = take_if!(self, Form::ExtrinsicUnit(model, kind) => (model, kind)) {
            let mut unit = self.unit(*kind, self.last_span)?;
            for contained in &mut unit.contains {
                if let UnitKind::Subroutine(heading) | UnitKind::Function(heading) = &mut contained.kind {
                    // A procedure's own prefix comes first, and counts.
                    heading.prefixes.push(Prefix::Extrinsic(model));
                }
            }
            return Ok(unit);
        }
        let span = self.pending.last().map(|first| first.span).unwrap_or_default();
        // Fixed form cannot tell `module procedures` from `module procedure s`.
        if let Some(names) = take_if!(self, Form::ModuleProcedures(names) => names) {
            let [name] = &names[..] else { return fail(span, "MODULE PROCEDURE belongs in an interface") };
            return self
                .unit(UnitKind::Module(Name { text: format!("procedure{}", name.text), span: name.span }), span);
        }
        self.unit(UnitKind::Program(None), span)
    }

    /// Takes a subroutine or function, if one is next.
    fn procedure(&mut self) -> Result<Option<Unit>> {
        match take_if!(self, Form::Unit(kind) => *kind) {
            Some(kind @ (UnitKind::Subroutine(_) | UnitKind::Function(_))) => self.unit(kind, self.last_span).map(Some),
            Some(_) => fail(self.last_span, "only a subroutine or function can start here; is an END missing?"),
            None => Ok(None),
        }
    }

    /// Takes the rest of a unit whose first statement is at `span`.
    fn unit(&mut self, kind: UnitKind, span: Span) -> Result<Unit> {
        let closer = match kind {
            UnitKind::Program(_) => Closer::Program,
            UnitKind::Module(_) => Closer::Module,
            UnitKind::Submodule { .. } => Closer::Submodule,
            UnitKind::BlockData(_) => Closer::BlockData,
            UnitKind::Subroutine(_) => Closer::Subroutine,
            UnitKind::Function(_) => Closer::Function,
            UnitKind::ModuleProcedure(_) => Closer::Procedure,
        };
        let (mut decls, mut body) = self.nested(Self::scope)?;
        let mut contains = std::mem::take(&mut self.combiners);
        if take_if!(self, Form::Contains => ()).is_some() {
            self.keep_label(&mut body);
            while let Some(mut procedure) = self.nested(Self::contained)? {
                if !matches!(closer, Closer::Module | Closer::Submodule) {
                    contains.extend(reduction::take_from(&mut procedure));
                }
                contains.push(procedure);
            }
        }
        self.close(Open { closer, name: kind.name(), span })?;
        reduction::expand(&mut decls, &mut contains);
        if !matches!(closer, Closer::Module | Closer::Submodule | Closer::BlockData) {
            self.keep_label(&mut body);
        }
        Ok(Unit { kind, span, decls, body, contains, end: self.last_span })
    }

    fn contained(&mut self) -> Result<Option<Unit>> {
        match take_if!(self, Form::ModuleProcedures(names) => <[Name; 1]>::try_from(names)) {
            Some(Ok([name])) => self.unit(UnitKind::ModuleProcedure(name), self.last_span).map(Some),
            Some(Err(_)) => fail(self.last_span, "outside an interface, MODULE PROCEDURE takes one name"),
            None => self.procedure(),
        }
    }

    /// A specification part and the statements after it.
    fn scope(&mut self) -> Result<(Vec<Decl>, Block)> {
        let (mut decls, mut body) = (Vec::new(), Vec::new());
        loop {
            if let Some(decl) = self.declaration()? {
                decls.push(decl);
            } else if matches!(self.peek(), Some(Form::Action(kind)) if may_precede_declarations(kind)) {
                self.statement(&mut body, &mut decls)?;
            } else {
                break;
            }
        }
        while self.statement(&mut body, &mut decls)? {}
        Ok((decls, body))
    }
}

fn may_precede_declarations(kind: &StmtKind) -> bool {
    let is_name = |expr: &Expr| matches!(expr.kind, ExprKind::Name(_));
    match kind {
        StmtKind::Format(_) | StmtKind::Entry(_) => true,
        // It has the shape of a statement function.
        StmtKind::Assign { target: Expr { kind: ExprKind::Apply(base, arguments), .. }, .. } => {
            is_name(base) && arguments.iter().all(|dummy| matches!(&dummy.value, ArgumentValue::Expr(e) if is_name(e)))
        }
        _ => false,
    }
}
