//! Turns OpenMP's DECLARE REDUCTION into two generic elemental subroutines, which then need no rules of their own.

use crate::ast::*;
use farro_source::Span;

fn name(text: impl Into<String>, span: Span) -> Name {
    Name { text: text.into(), span }
}

fn subroutine(own: Name, dummies: [&str; 2], type_spec: &TypeSpec, action: &StmtKind) -> Unit {
    let span = own.span;
    let dummies = dummies.map(|dummy| name(dummy, span));
    let entities =
        dummies.iter().map(|name| Entity { name: name.clone(), shape: None, length: None, initializer: None });
    let kind =
        DeclKind::Variables { type_spec: type_spec.clone(), attributes: Vec::new(), entities: entities.collect() };
    let heading = Heading {
        name: own,
        prefixes: vec![Prefix::Impure, Prefix::Elemental],
        result_type: None,
        dummies: dummies.map(Dummy::Name).into(),
        result: None,
        bind: None,
    };
    let body = vec![Stmt { label: None, name: None, kind: action.clone(), span }];
    Unit {
        kind: UnitKind::Subroutine(heading),
        span,
        decls: vec![Decl { kind, span }],
        body,
        contains: Vec::new(),
        end: span,
    }
}

/// Takes those that `expand` has given to `procedure`, which as an internal procedure can contain none.
pub(super) fn take_from(procedure: &mut Unit) -> impl Iterator<Item = Unit> {
    let is_own = |name: &Name| [COMBINER, INITIALIZER].iter().any(|role| name.text.starts_with(role));
    procedure.contains.extract_if(.., move |inner| inner.kind.name().is_some_and(is_own))
}

/// Replaces each such directive in `decls` with generic names, and adds their specific procedures to `contains`.
pub(super) fn expand(decls: &mut Vec<Decl>, contains: &mut Vec<Unit>) {
    for Decl { kind, span } in Vec::from_iter(decls.extract_if(.., |decl| matches!(decl.kind, DeclKind::Reduction(_))))
    {
        let DeclKind::Reduction(reduction) = kind else { continue };
        let Reduction { identifier, types, combiner, initializer } = *reduction;
        let parts =
            [(COMBINER, ["omp_out", "omp_in"], Some(combiner)), (INITIALIZER, ["omp_priv", "omp_orig"], initializer)];
        for (role, dummies, action) in parts {
            let Some(action) = action else { continue };
            let mut specifics = Vec::new();
            for type_spec in &types {
                specifics.push(name(format!("{role}{}.{}", span.start.line, contains.len()), span));
                contains.push(subroutine(specifics[specifics.len() - 1].clone(), dummies, type_spec, &action));
            }
            let spec = GenericSpec { kind: GenericKind::Name(format!("{role}{}", identifier.text)), span };
            decls.push(Decl { kind: DeclKind::Generic(Generic { access: None, spec, specifics }), span });
        }
    }
}
