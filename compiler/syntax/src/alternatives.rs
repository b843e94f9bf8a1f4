//! `!$farro alternative(other, condition)`: where the condition holds, a procedure hands its arguments to another.
//!
//! The directive becomes `IF (condition) THEN; CALL other(dummies); RETURN; END IF`, which later phases check and
//! optimize like any other code.

use crate::Options;
use crate::ast::*;
use farro_source::{Diagnostic, Span};

const FORM: &str = "expected `alternative(procedure, condition)`";
/// An intrinsic function that no program can name. It gives the runtime's `vector_level`.
const VECTOR_LEVEL: &str = "%vector_level";
const VECTOR_LEVELS: [(&str, &str); 2] = [("avx2", "1"), ("avx512", "2")];
const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];

type Checked<T> = Result<T, Diagnostic>;

/// The arguments of `expr`, if it has the form `name(...)`.
fn arguments_of<'a>(expr: &'a Expr, name: &str) -> Option<&'a [Argument]> {
    match &expr.kind {
        ExprKind::Apply(head, arguments) if matches!(&head.kind, ExprKind::Name(it) if it.text == name) => {
            Some(arguments)
        }
        _ => None,
    }
}

pub fn is_alternative(directive: &Directive) -> bool {
    directive.clauses.iter().any(|clause| arguments_of(clause, "alternative").is_some())
}

/// Turns the directives that name alternatives into statements of `units`.
pub fn expand(
    units: &mut [Unit],
    directives: &mut Vec<Directive>,
    options: &Options,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut waiting: Vec<Directive> = directives.extract_if(.., |directive| is_alternative(directive)).collect();
    expand_in(units, &mut waiting, options, diagnostics);
    let misplaced = "this directive must stand just before the first executable statement of a SUBROUTINE or FUNCTION";
    diagnostics.extend(waiting.iter().map(|directive| Diagnostic::error(directive.span, misplaced)));
}

fn expand_in(units: &mut [Unit], waiting: &mut Vec<Directive>, options: &Options, diagnostics: &mut Vec<Diagnostic>) {
    for unit in units {
        expand_in(&mut unit.contains, waiting, options, diagnostics);
        let (UnitKind::Subroutine(heading) | UnitKind::Function(heading)) = &unit.kind else { continue };
        // Only declarations can tell a statement function from an assignment to an element.
        let may_be_inert = |stmt: &&Stmt| match &stmt.kind {
            StmtKind::Assign { target, .. } => matches!(target.kind, ExprKind::Apply(..)),
            kind => matches!(kind, StmtKind::Format(_)),
        };
        let mut leading = unit.body.iter().take(unit.body.iter().take_while(may_be_inert).count() + 1);
        let Some(at) = leading.position(|stmt| waiting.iter().any(|it| it.before == stmt.span)) else { continue };
        let own: Vec<Directive> = waiting.extract_if(.., |it| it.before == unit.body[at].span).collect();
        let arms = own.iter().flat_map(|it| &it.clauses).map(|clause| arm(clause, unit, heading, options));
        match arms.collect() {
            Ok(arms) => unit.body.insert(at, statement(StmtKind::If { arms, otherwise: None }, own[0].span)),
            Err(error) => diagnostics.push(error),
        }
    }
}

fn statement(kind: StmtKind, span: Span) -> Stmt {
    Stmt { label: None, name: None, kind, span }
}

fn named(text: &str, span: Span) -> Expr {
    Expr { kind: ExprKind::Name(Name { text: text.into(), span }), span }
}

fn plain(argument: &Argument) -> Option<&Expr> {
    if let (None, ArgumentValue::Expr(value)) = (&argument.keyword, &argument.value) { Some(value) } else { None }
}

fn arm(clause: &Expr, unit: &Unit, heading: &Heading, options: &Options) -> Checked<Arm> {
    let span = clause.span;
    let parts = arguments_of(clause, "alternative").and_then(|it| it.iter().map(plain).collect::<Option<Vec<_>>>());
    let Some(&[procedure @ Expr { kind: ExprKind::Name(name), .. }, condition]) = parts.as_deref() else {
        return Err(Diagnostic::error(span, FORM));
    };
    if name.text == heading.name.text {
        return Err(Diagnostic::error(name.span, "a procedure cannot be its own alternative"));
    }
    let pass = |dummy: &Dummy| match dummy {
        Dummy::Name(name) => Ok(Argument { keyword: None, value: ArgumentValue::Expr(named(&name.text, span)), span }),
        Dummy::AlternateReturn(_) => {
            Err(Diagnostic::error(span, "a procedure with alternate returns cannot have this"))
        }
    };
    let arguments = heading.dummies.iter().map(pass).collect::<Checked<_>>()?;
    let handover = match unit.kind {
        UnitKind::Subroutine(_) => StmtKind::Call { procedure: procedure.clone(), arguments },
        _ => {
            let result = &heading.result.as_ref().unwrap_or(&heading.name).text;
            let value = Expr { kind: ExprKind::Apply(Box::new(procedure.clone()), arguments), span };
            match is_pointer(result, &unit.decls) {
                true => StmtKind::PointerAssign { pointer: named(result, span), target: value },
                false => StmtKind::Assign { target: named(result, span), value },
            }
        }
    };
    let mut condition = condition.clone();
    resolve_targets(&mut condition, options)?;
    Ok(Arm { condition, body: vec![statement(handover, span), statement(StmtKind::Return(None), span)] })
}

fn is_pointer(name: &str, decls: &[Decl]) -> bool {
    decls.iter().any(|decl| {
        let (attributes, entities) = match &decl.kind {
            DeclKind::Variables { attributes, entities, .. } | DeclKind::Procedures { attributes, entities, .. } => {
                (&attributes[..], entities)
            }
            DeclKind::Attribute { attribute, entities, .. } => (std::slice::from_ref(attribute), entities),
            _ => return false,
        };
        attributes.iter().any(|it| it.kind == AttributeKind::Pointer) && entities.iter().any(|it| it.name.text == name)
    })
}

/// Replaces each `target(...)` among the operands of `condition` by its test.
fn resolve_targets(condition: &mut Expr, options: &Options) -> Checked<()> {
    if let Some(arguments) = arguments_of(condition, "target") {
        let only = if let [only] = arguments { plain(only) } else { None };
        condition.kind = only.and_then(|it| target_test(it, options)).ok_or_else(|| {
            Diagnostic::error(
                condition.span,
                "expected one of x86_64, aarch64, avx2, avx512, or a machine's name in quotes",
            )
        })?;
        return Ok(());
    }
    match &mut condition.kind {
        ExprKind::Parenthesized(operand) | ExprKind::Unary(_, operand) => resolve_targets(operand, options),
        ExprKind::Binary(_, left, right) => resolve_targets(left, options).and(resolve_targets(right, options)),
        _ => Ok(()),
    }
}

fn target_test(target: &Expr, options: &Options) -> Option<ExprKind> {
    let is_target =
        |name: &str| ExprKind::Logical { value: options.target_names.iter().any(|it| it == name), kind: None };
    let boxed = |kind| Box::new(Expr { kind, span: target.span });
    match &target.kind {
        ExprKind::String { codes, .. } => {
            Some(is_target(&String::from_iter(codes.iter().copied().filter_map(char::from_u32))))
        }
        ExprKind::Name(name) if ARCHITECTURES.contains(&name.text.as_str()) => Some(is_target(&name.text)),
        ExprKind::Name(name) => {
            let (_, least) = VECTOR_LEVELS.iter().find(|(known, _)| *known == name.text)?;
            let level = ExprKind::Apply(Box::new(named(VECTOR_LEVEL, target.span)), Vec::new());
            let least = ExprKind::Integer { digits: (*least).into(), kind: None };
            Some(ExprKind::Binary(BinaryOp::Ge, boxed(level), boxed(least)))
        }
        _ => None,
    }
}
