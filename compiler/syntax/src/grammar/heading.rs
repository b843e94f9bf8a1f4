//! The statements that start program units and procedures (R502, R1530, R1535), and ENTRY (R1541).

use super::entity::Entities;
use super::expression::Expressions;
use super::statement::Form;
use super::table::Table;
use super::token::*;
use super::types;
use crate::ast::*;
use chumsky::prelude::*;

pub fn add_rules<'a>(table: &mut Table<'a, Form>, e: &Expressions<'a>, parts: &Entities<'a>) {
    let mut units = Table::default();
    units.add("program", name().map(|name| UnitKind::Program(Some(name))));
    units.add("module", name().map(UnitKind::Module));
    let submodule = parenthesized(name().then(optional_after(":", name()))).then(name());
    units.add("submodule", submodule.map(|((ancestor, parent), name)| UnitKind::Submodule { ancestor, parent, name }));
    units.add("block data", name().or_not().map(UnitKind::BlockData));
    let extrinsic =
        super::hpf::extrinsic(e).then(units.clone().into_rule(token(Expected::Unsaid, |_, _| None).boxed()));
    table.add_whole("extrinsic", extrinsic.map(|(model, kind)| Form::ExtrinsicUnit(model, Box::new(kind))).boxed());
    table.extend(units, |kind| Form::Unit(Box::new(kind)));

    table.add("contains", empty().to(Form::Contains));
    let entry = name().then(signature(parts)).map(|(name, signature)| heading(Vec::new(), None, name, signature));
    table.add("entry", entry.map(|heading| Form::Action(StmtKind::Entry(Box::new(heading)))));
}

/// A SUBROUTINE or FUNCTION statement.
pub fn procedure<'a>(e: &Expressions<'a>, parts: &Entities<'a>) -> Rule<'a, UnitKind> {
    let keywords = vec![
        ("elemental", Prefix::Elemental),
        ("impure", Prefix::Impure),
        ("module", Prefix::Module),
        ("non_recursive", Prefix::NonRecursive),
        ("pure", Prefix::Pure),
        ("recursive", Prefix::Recursive),
    ];
    let prefixes = super::hpf::extrinsic(e)
        .map(Prefix::Extrinsic)
        .or(one_of_keywords("a prefix", keywords))
        .repeated()
        .collect::<Vec<_>>()
        .boxed();
    let subroutine = group((prefixes.clone(), after("subroutine", name()), signature(parts)))
        .map(|(prefixes, name, signature)| UnitKind::Subroutine(heading(prefixes, None, name, signature)));

    let function = group((
        prefixes.clone(),
        parts.type_spec.clone().or_not(),
        prefixes,
        after("function", name()),
        types::star_length(&e.expr).or_not().then_ignore(lit("(").rewind()),
        signature(parts),
    ));
    let function = function.try_map_with(|(before, mut result_type, after, name, length, signature), matched| {
        if let Some(length) = length {
            let sized = result_type.as_mut().and_then(|result_type| set_length(&mut result_type.kind, length));
            sized.ok_or_else(|| reject(matched, "this function's type cannot have a `*` length"))?;
        }
        Ok(UnitKind::Function(heading([before, after].concat(), result_type, name, signature)))
    });
    let is_not_assignment = |text: &[u8]| !super::lookahead::is_assignment(text);
    ahead(is_not_assignment).ignore_then(first_of([subroutine.boxed(), function.boxed()])).boxed()
}

/// Dummy arguments, result name and binding.
type Signature = (Vec<Dummy>, Option<Name>, Option<Bind>);

fn signature<'a>(parts: &Entities<'a>) -> Rule<'a, Signature> {
    let dummy = name().map(Dummy::Name).or(quiet("*").map_with(|(), matched| Dummy::AlternateReturn(span(matched))));
    let dummies = parenthesized(optional_list(dummy)).or_not().map(Option::unwrap_or_default);
    let bind = parts.bind.clone().or_not();
    group((dummies, bind.clone(), optional_after("result", parenthesized(name())), bind))
        .map(|(dummies, early_bind, result, late_bind)| (dummies, result, early_bind.or(late_bind)))
        .boxed()
}

fn heading(prefixes: Vec<Prefix>, result_type: Option<TypeSpec>, name: Name, signature: Signature) -> Heading {
    let (dummies, result, bind) = signature;
    Heading { name, prefixes, result_type, dummies, result, bind }
}

/// Applies the `*8` of `REAL FUNCTION f*8(x)`.
fn set_length(kind: &mut TypeKind, new: Length) -> Option<()> {
    match (kind, new) {
        (TypeKind::Character { length, .. }, new) => *length = Some(new),
        (
            TypeKind::Integer(size) | TypeKind::Real(size) | TypeKind::Complex(size) | TypeKind::Logical(size),
            Length::Expr(bytes),
        ) => {
            let ExprKind::Integer { digits, .. } = bytes.kind else { return None };
            *size = Some(KindSelector::Bytes(digits.parse().ok()?));
        }
        _ => return None,
    }
    Some(())
}
