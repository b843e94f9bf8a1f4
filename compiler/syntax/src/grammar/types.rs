//! Type specifications (R702, R703).

use super::token::*;
use crate::ast::*;
use chumsky::prelude::*;

const PARAMETERIZED: &str = "parameterized derived types";

type Constructor = fn(Option<KindSelector>) -> TypeKind;

/// The type in a declaration.
pub fn declared_type<'a>(expr: &Rule<'a, Expr>) -> Rule<'a, TypeSpec> {
    let derived = |kind: fn(Name) -> TypeKind| derived_name().then_ignore(lit(")")).map(kind).boxed();
    let star = |kind: TypeKind| lit("*").then(lit(")")).to(kind).boxed();
    let in_type = first_of([
        intrinsic(expr).then_ignore(quiet(")")).boxed(),
        derived(TypeKind::Derived),
        star(TypeKind::Assumed),
    ]);
    spanned(first_of([
        intrinsic(expr),
        quiet("type(").ignore_then(in_type).boxed(),
        quiet("class(").ignore_then(derived(TypeKind::Class).or(star(TypeKind::Unlimited))).boxed(),
        quiet("byte").to(TypeKind::Integer(Some(KindSelector::Bytes(1)))).boxed(),
    ]))
}

/// An intrinsic type or the name of a derived one, and then `close`.
pub fn bare_type<'a>(expr: &Rule<'a, Expr>, close: &'static str) -> Rule<'a, TypeSpec> {
    let closed = |kind| spanned(kind).then_ignore(lit(close));
    closed(intrinsic(expr)).or(closed(derived_name().map(TypeKind::Derived).boxed())).boxed()
}

/// An intrinsic type with no kind or length, for IMPLICIT, whose letters look like one.
pub fn plain_type<'a>() -> Rule<'a, TypeSpec> {
    let character = quiet("character").to(TypeKind::Character { length: None, kind: None });
    spanned(numeric_or_logical().map(|kind| kind(None)).or(character).boxed())
}

pub fn derived_name<'a>() -> Rule<'a, Name> {
    name().then_ignore(unsupported::<()>("(", PARAMETERIZED).or_not()).boxed()
}

/// `*8` or `*(n)`
pub fn star_length<'a>(expr: &Rule<'a, Expr>) -> Rule<'a, Length> {
    let digits = number().map(|length| ExprKind::Integer { digits: length.to_string(), kind: None });
    let digits = super::expression::spanned(digits).map(|length| Length::Expr(Box::new(length)));
    quiet("*").ignore_then(digits.or(parenthesized(length(expr)))).boxed()
}

fn spanned<'a>(kind: Rule<'a, TypeKind>) -> Rule<'a, TypeSpec> {
    kind.map_with(|kind, matched| TypeSpec { kind, span: span(matched) }).boxed()
}

fn numeric_or_logical<'a>() -> Rule<'a, Constructor> {
    let types: Vec<(_, Constructor)> = vec![
        ("integer", TypeKind::Integer),
        ("real", TypeKind::Real),
        ("complex", TypeKind::Complex),
        ("logical", TypeKind::Logical),
    ];
    one_of_keywords("a type", types)
}

fn intrinsic<'a>(expr: &Rule<'a, Expr>) -> Rule<'a, TypeKind> {
    let kind = maybe("kind=").ignore_then(expr.clone()).delimited_by(quiet("("), lit(")"));
    let selector = first_of([
        kind.map(|kind| KindSelector::Kind(Box::new(kind))).boxed(),
        quiet("*").ignore_then(number()).map(KindSelector::Bytes).boxed(),
    ]);
    first_of([
        numeric_or_logical().then(selector.or_not()).map(|(kind, selector)| kind(selector)).boxed(),
        quiet("double precision").to(TypeKind::DoublePrecision).boxed(),
        quiet("double complex").to(TypeKind::DoubleComplex).boxed(),
        quiet("character").ignore_then(character_selector(expr)).boxed(),
    ])
}

fn length<'a>(expr: &Rule<'a, Expr>) -> Rule<'a, Length> {
    first_of([
        expr.clone().map(|length| Length::Expr(Box::new(length))).boxed(),
        lit("*").to(Length::Assumed).boxed(),
        lit(":").to(Length::Deferred).boxed(),
    ])
}

fn character_selector<'a>(expr: &Rule<'a, Expr>) -> Rule<'a, TypeKind> {
    let kind = expr.clone().map(Box::new).boxed();
    let kind_first = quiet("kind=").ignore_then(kind.clone()).then(optional_after(",", after("len=", length(expr))));
    let length_first =
        maybe("len=").ignore_then(length(expr)).then(optional_after(",", maybe("kind=").ignore_then(kind)));
    let listed = first_of([
        kind_first.map(|(kind, length)| TypeKind::Character { length, kind: Some(kind) }).boxed(),
        length_first.map(|(length, kind)| TypeKind::Character { length: Some(length), kind }).boxed(),
    ]);
    let starred = star_length(expr).or_not().map(|length| TypeKind::Character { length, kind: None });
    listed.delimited_by(quiet("("), lit(")")).or(starred).boxed()
}
