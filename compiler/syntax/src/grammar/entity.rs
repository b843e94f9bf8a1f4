//! The parts of declarations: attributes (R802), entities (R803), shapes (R815) and generic specifications (R1508).

use super::expression::{Expressions, spanned};
use super::operator::{Spelling, scan_operator};
use super::token::*;
use super::types;
use crate::ast::*;
use chumsky::prelude::*;

/// The attributes that are one word and can also be a statement.
pub const SIMPLE_ATTRIBUTES: [(&str, AttributeKind); 14] = [
    ("allocatable", AttributeKind::Allocatable),
    ("asynchronous", AttributeKind::Asynchronous),
    ("automatic", AttributeKind::Automatic),
    ("contiguous", AttributeKind::Contiguous),
    ("external", AttributeKind::External),
    ("intrinsic", AttributeKind::Intrinsic),
    ("optional", AttributeKind::Optional),
    ("pointer", AttributeKind::Pointer),
    ("protected", AttributeKind::Protected),
    ("save", AttributeKind::Save),
    ("static", AttributeKind::Save),
    ("target", AttributeKind::Target),
    ("value", AttributeKind::Value),
    ("volatile", AttributeKind::Volatile),
];

pub struct Entities<'a> {
    pub type_spec: Rule<'a, TypeSpec>,
    pub attribute: Rule<'a, Attribute>,
    /// Any attributes, each after a comma, and then `::` if it is there.
    pub attributes: Rule<'a, Vec<Attribute>>,
    pub bind: Rule<'a, Bind>,
    pub shape: Rule<'a, Shape>,
    /// A name and perhaps a shape.
    pub shaped: Rule<'a, Entity>,
    /// A name and perhaps a shape, length and initializer.
    pub entity: Rule<'a, Entity>,
    /// `/ values /`
    pub data_values: Rule<'a, Vec<DataValue>>,
}

impl<'a> Entities<'a> {
    pub fn new(e: &Expressions<'a>) -> Self {
        let shape = shape(&e.expr);
        let bind = parenthesized(after("c", optional_after(",", after("name=", e.expr.clone()))));
        let bind = quiet("bind").ignore_then(bind).map_with(|name, matched| Bind { name, span: span(matched) }).boxed();
        let attribute = attribute(&shape, &bind);
        let attributes = list(attribute.clone()).delimited_by(quiet(","), lit("::"));
        let attributes = attributes.or(maybe("::").to(Vec::new())).boxed();

        let optional_shape = ahead(|text| text.starts_with(b"(")).ignore_then(shape.clone()).or_not().boxed();
        let optional_shape = optional_shape.then_ignore(unsupported::<()>("[", "coarrays").or_not()).boxed();
        let shaped = name().then(optional_shape.clone());
        let shaped = shaped.map(|(name, shape)| Entity { name, shape, length: None, initializer: None }).boxed();
        let data_values = data_values(e);
        let initializer = first_of([
            quiet("=>").ignore_then(e.expr.clone()).map(Initializer::Pointer).boxed(),
            quiet("=").ignore_then(e.expr.clone()).map(Initializer::Value).boxed(),
            ahead(|text| text.starts_with(b"/")).ignore_then(data_values.clone()).map(Initializer::Data).boxed(),
        ]);
        // Old code also writes the length before the shape.
        let length = types::star_length(&e.expr).then(optional_shape).or_not().map(Option::unzip);
        let entity =
            group((shaped.clone(), length, initializer.or_not())).map(|(entity, (length, late_shape), initializer)| {
                Entity { shape: entity.shape.or(late_shape.flatten()), length, initializer, name: entity.name }
            });
        let type_spec = types::declared_type(&e.expr);
        Entities { type_spec, attribute, attributes, bind, shape, shaped, entity: entity.boxed(), data_values }
    }
}

fn shape<'a>(expr: &Rule<'a, Expr>) -> Rule<'a, Shape> {
    let star = lit("*").to(UpperBound::Star);
    let upper = choice((expr.clone().map(UpperBound::Expr), star.clone(), empty().to(UpperBound::Colon)));
    let bounded = expr.clone().then(optional_after(":", upper)).map(|(first, upper)| match upper {
        Some(upper) => Dimension { lower: Some(first), upper },
        None => Dimension { lower: None, upper: UpperBound::Expr(first) },
    });
    let open = lit(":").to(UpperBound::Colon).or(star).map(|upper| Dimension { lower: None, upper });
    parenthesized(quiet("..").to(Vec::new()).or(list(bounded.or(open))))
        .map_with(|dimensions, matched| Shape { dimensions, span: span(matched) })
        .boxed()
}

pub fn access<'a>() -> Rule<'a, Access> {
    one_of_keywords("`PUBLIC` or `PRIVATE`", vec![("public", Access::Public), ("private", Access::Private)])
}

fn attribute<'a>(shape: &Rule<'a, Shape>, bind: &Rule<'a, Bind>) -> Rule<'a, Attribute> {
    let mut words = SIMPLE_ATTRIBUTES.to_vec();
    words.extend([
        ("abstract", AttributeKind::Abstract),
        ("deferred", AttributeKind::Deferred),
        ("non_overridable", AttributeKind::NonOverridable),
        ("nopass", AttributeKind::NoPass),
        ("parameter", AttributeKind::Parameter),
        ("private", AttributeKind::Access(Access::Private)),
        ("public", AttributeKind::Access(Access::Public)),
    ]);
    let intents = vec![("in out", Intent::InOut), ("in", Intent::In), ("out", Intent::Out)];
    let intent = parenthesized(one_of_keywords("`IN`, `OUT` or `INOUT`", intents));
    first_of([
        quiet("intent").ignore_then(intent).map(AttributeKind::Intent).boxed(),
        quiet("dimension").ignore_then(shape.clone()).map(AttributeKind::Dimension).boxed(),
        one_of_keywords("an attribute", words),
        bind.clone().map(AttributeKind::Bind).boxed(),
        quiet("extends").ignore_then(parenthesized(name())).map(AttributeKind::Extends).boxed(),
        quiet("pass").ignore_then(parenthesized(name()).or_not()).map(AttributeKind::Pass).boxed(),
        unsupported("codimension", "coarrays"),
        unsupported("kind", "parameterized derived types"),
        unsupported("len", "parameterized derived types"),
    ])
    .map_with(|kind, matched| Attribute { kind, span: span(matched) })
    .boxed()
}

fn data_values<'a>(e: &Expressions<'a>) -> Rule<'a, Vec<DataValue>> {
    let sign = quiet("-").to(UnaryOp::Minus).or(quiet("+").to(UnaryOp::Plus));
    let signed = spanned(sign.then(e.primary.clone()).map(|(sign, value)| ExprKind::Unary(sign, Box::new(value))));
    let constant = signed.or(e.primary.clone()).boxed();
    let value = constant.clone().then(optional_after("*", constant)).map(|(first, second)| match second {
        Some(value) => DataValue { repeat: Some(Box::new(first)), value },
        None => DataValue { repeat: None, value: first },
    });
    list(value).delimited_by(lit("/"), lit("/")).boxed()
}

pub fn generic_spec<'a>() -> Rule<'a, GenericSpec> {
    let operator = token(Expected::Thing("an operator"), |state, at| {
        let (spelling, length) = scan_operator(&state.text[at..])?;
        let kind = match spelling {
            Spelling::Binary(op) => GenericKind::Operator(op),
            Spelling::Not => GenericKind::Not,
            Spelling::Defined => GenericKind::DefinedOperator(ascii(&state.text[at + 1..at + length - 1])),
        };
        Some((kind, at + length))
    });
    first_of([
        operator.delimited_by(quiet("operator("), lit(")")).boxed(),
        quiet("assignment(=)").to(GenericKind::Assignment).boxed(),
        quiet("read(formatted)").to(GenericKind::ReadFormatted).boxed(),
        quiet("read(unformatted)").to(GenericKind::ReadUnformatted).boxed(),
        quiet("write(formatted)").to(GenericKind::WriteFormatted).boxed(),
        quiet("write(unformatted)").to(GenericKind::WriteUnformatted).boxed(),
        name().map(|name| GenericKind::Name(name.text)).boxed(),
    ])
    .map_with(|kind, matched| GenericSpec { kind, span: span(matched) })
    .boxed()
}
