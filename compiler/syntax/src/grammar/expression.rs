//! Primaries (R1001), designators (R901), argument lists (R1523) and array constructors (R769).

use super::literal::scan_leaf;
use super::lookahead::{has_type_prefix, is_implied_do, is_keyword_argument};
use super::operator::operations;
use super::token::*;
use super::types;
use crate::ast::*;
use chumsky::prelude::*;

/// The rules that statements share.
pub struct Expressions<'a> {
    pub expr: Rule<'a, Expr>,
    pub primary: Rule<'a, Expr>,
    /// A name with its subscripts and components.
    pub designator: Rule<'a, Expr>,
    pub argument: Rule<'a, Argument>,
    /// An expression or an implied DO.
    pub item: Rule<'a, Expr>,
    pub implied_do: Rule<'a, Expr>,
    /// `type ::`, if it is there.
    pub type_prefix: Rule<'a, Option<TypeSpec>>,
}

impl<'a> Expressions<'a> {
    pub fn new() -> Self {
        let expr = recursive(|expr| operations(Self::around(expr.boxed()).primary)).boxed();
        Self::around(expr)
    }

    fn around(expr: Rule<'a, Expr>) -> Self {
        let argument = argument(&expr);
        let implied_do = implied_do(&expr);
        let item = implied_do.clone().or(expr.clone()).boxed();
        let type_prefix = ahead(has_type_prefix).ignore_then(types::bare_type(&expr, "::")).or_not().boxed();

        let selector = selector(&argument);
        let variable = name().map(name_expr).boxed();
        let designator = with_selectors(variable, &selector);
        let leaf = token(Expected::Thing("an expression"), |state, at| {
            scan_leaf(state, at).map(|(kind, end)| (Expr { kind, span: state.span(at..end) }, end))
        });

        let elements = type_prefix
            .clone()
            .then(optional_list(item.clone()))
            .map(|(element_type, items)| ExprKind::Array { element_type: element_type.map(Box::new), items });
        let elements = elements.boxed();
        let group = expr.clone().then(optional_after(",", expr.clone())).map(|(first, second)| match second {
            Some(second) => ExprKind::Complex(Box::new(first), Box::new(second)),
            None => ExprKind::Parenthesized(Box::new(first)),
        });
        let address = quiet("%loc").map_with(|(), matched| Name { text: "loc".into(), span: span(matched) });
        let address = address.then(parenthesized(list(argument.clone())));
        let bracketed = first_of([
            elements.clone().delimited_by(quiet("(/"), lit("/)")).boxed(),
            group.delimited_by(quiet("("), lit(")")).boxed(),
            elements.delimited_by(quiet("["), lit("]")).boxed(),
            address.map(|(loc, arguments)| ExprKind::Apply(Box::new(name_expr(loc)), arguments)).boxed(),
        ]);
        let primary = with_selectors(leaf.boxed(), &selector).or(spanned(bracketed)).boxed();
        Expressions { expr, primary, designator, argument, item, implied_do, type_prefix }
    }
}

pub fn name_expr(name: Name) -> Expr {
    Expr { span: name.span, kind: ExprKind::Name(name) }
}

pub fn spanned<'a>(kind: impl Piece<'a, ExprKind>) -> Rule<'a, Expr> {
    kind.boxed().map_with(|kind, matched| Expr { kind, span: span(matched) }).boxed()
}

enum Selector {
    Arguments(Vec<Argument>),
    Component(Name),
}

fn selector<'a>(argument: &Rule<'a, Argument>) -> Rule<'a, Selector> {
    first_of([
        optional_list(argument.clone()).delimited_by(quiet("("), lit(")")).map(Selector::Arguments).boxed(),
        quiet("%").ignore_then(name()).map(Selector::Component).boxed(),
        unsupported("[", "coarrays"),
    ])
}

fn with_selectors<'a>(base: Rule<'a, Expr>, selector: &Rule<'a, Selector>) -> Rule<'a, Expr> {
    let selector = ahead(|text| matches!(text, [b'(' | b'%' | b'[', ..])).ignore_then(selector.clone());
    base.foldl_with(selector.repeated(), |base, selector, matched| {
        let kind = match selector {
            Selector::Arguments(arguments) => ExprKind::Apply(Box::new(base), arguments),
            Selector::Component(name) => ExprKind::Component(Box::new(base), name),
        };
        Expr { kind, span: span(matched) }
    })
    .boxed()
}

fn argument<'a>(expr: &Rule<'a, Expr>) -> Rule<'a, Argument> {
    let bound = expr.clone().or_not();
    let rest_of_range = optional_after(":", bound.clone().then(optional_after(":", expr.clone())));
    let plain = bound.then(rest_of_range).try_map(|parts, _| match parts {
        (lower, Some((upper, stride))) => Ok(ArgumentValue::Range(Box::new(Range { lower, upper, stride }))),
        (Some(value), None) => Ok(ArgumentValue::Expr(value)),
        (None, None) => Err(EmptyErr::default()),
    });
    let value = first_of([
        plain.boxed(),
        quiet("*").or(quiet("&")).ignore_then(label()).map(ArgumentValue::AlternateReturn).boxed(),
        quiet("*").to(ArgumentValue::Star).boxed(),
        quiet("%val").ignore_then(parenthesized(expr.clone())).map(ArgumentValue::ByValue).boxed(),
        quiet("%ref").ignore_then(parenthesized(expr.clone())).map(ArgumentValue::ByReference).boxed(),
    ]);
    let keyword = ahead(is_keyword_argument).ignore_then(name()).then_ignore(lit("="));
    keyword
        .or_not()
        .then(value)
        .map_with(|(keyword, value), matched| Argument { keyword, value, span: span(matched) })
        .boxed()
}

/// `variable = start, end, step`, with `separator` for the commas.
pub fn loop_control<'a>(expr: &Rule<'a, Expr>, separator: &'static str) -> Rule<'a, LoopControl> {
    group((name(), after("=", expr.clone()), after(separator, expr.clone()), optional_after(separator, expr.clone())))
        .map(|(variable, start, end, step)| LoopControl { variable, start, end, step })
        .boxed()
}

fn implied_do<'a>(expr: &Rule<'a, Expr>) -> Rule<'a, Expr> {
    let control = loop_control(expr, ",");
    let nested = recursive(|nested| {
        let item = ahead(|text| !is_keyword_argument(text)).ignore_then(nested.or(expr.clone()));
        let inside = list(item).then(after(",", control));
        let kind = inside.map(|(items, control)| ExprKind::ImpliedDo(Box::new(ImpliedDo { items, control })));
        ahead(is_implied_do).ignore_then(limited(spanned(parenthesized(kind))))
    });
    nested.boxed()
}
