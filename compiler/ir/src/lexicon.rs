//! Parsers for what the text forms of both IRs share. Each skips the blanks and `;` comments that follow it.

use crate::text::EFFECTS;
use crate::{Const, Effect, Global, Image, Object, ObjectId, Storage, Symbol};
use chumsky::prelude::*;
use std::str::FromStr;

pub(crate) type Extra<'a> = extra::Err<Rich<'a, char>>;
pub(crate) type Rule<'a, T> = Boxed<'a, 'a, &'a str, T, Extra<'a>>;

/// Parses all of `text`. An error names its line.
pub(crate) fn parse_all<'a, T: 'a>(rule: Rule<'a, T>, text: &'a str) -> Result<T, String> {
    blank()
        .ignore_then(rule)
        .parse(text)
        .into_result()
        .map_err(|errors| format!("line {}: {}", text[..errors[0].span().start].matches('\n').count() + 1, errors[0]))
}

pub(crate) fn blank<'a>() -> Rule<'a, ()> {
    let comment = just(';').then(none_of('\n').repeated()).ignored();
    any().filter(|c: &char| c.is_whitespace()).ignored().or(comment).repeated().boxed()
}

fn word_character<'a>() -> Rule<'a, char> {
    any().filter(|c: &char| c.is_ascii_alphanumeric() || *c == '_').boxed()
}

pub(crate) fn sign<'a>(text: &'static str) -> Rule<'a, ()> {
    just(text).ignore_then(blank()).boxed()
}

pub(crate) fn keyword<'a>(text: &'static str) -> Rule<'a, ()> {
    just(text).then(word_character().or(one_of("%#")).not()).ignore_then(blank()).boxed()
}

pub(crate) fn flag<'a>(text: &'static str) -> Rule<'a, bool> {
    keyword(text).or_not().map(|found| found.is_some()).boxed()
}

fn converted<'a, T: FromStr + 'a>(lexeme: impl Parser<'a, &'a str, &'a str, Extra<'a>> + 'a) -> Rule<'a, T> {
    let convert = |text: &str, span| text.parse().map_err(|_| Rich::custom(span, format!("unexpected `{text}`")));
    lexeme.try_map(convert).then_ignore(blank()).boxed()
}

/// A word that `T` knows: a type, an operation, a linkage and so on.
pub(crate) fn word<'a, T: FromStr + 'a>() -> Rule<'a, T> {
    converted(word_character().repeated().at_least(1).to_slice())
}

pub(crate) fn integer<'a, T: FromStr + 'a>() -> Rule<'a, T> {
    converted(just('-').or_not().then(text::digits(10)).to_slice())
}

pub(crate) fn constant<'a>() -> Rule<'a, Const> {
    let rest = just("e-").ignored().or(word_character().or(just('.')).ignored()).repeated();
    converted(just('-').or_not().then(word_character()).then(rest).to_slice())
}

pub(crate) fn effect<'a>() -> Rule<'a, Effect> {
    choice(EFFECTS.map(|(effect, name)| keyword(name).to(effect))).boxed()
}

pub(crate) fn symbol<'a>() -> Rule<'a, Symbol> {
    let name = word_character().or(one_of(".$")).repeated().at_least(1).to_slice();
    just('@').ignore_then(name).map(Symbol::new).then_ignore(blank()).boxed()
}

/// An optional name, `mark` and a number, as in `total%3`.
pub(crate) fn numbered<'a>(mark: char) -> Rule<'a, (&'a str, u32)> {
    word_character().repeated().to_slice().then_ignore(just(mark)).then(integer()).boxed()
}

pub(crate) fn object_id<'a>() -> Rule<'a, ObjectId> {
    numbered('#').map(|(_, number)| ObjectId::from_u32(number)).boxed()
}

/// Items between brackets, with commas between them.
pub(crate) fn list<'a, T: 'a>(open: &'static str, item: Rule<'a, T>, close: &'static str) -> Rule<'a, Vec<T>> {
    item.separated_by(sign(",")).collect().delimited_by(sign(open), sign(close)).boxed()
}

fn plus<'a, T: FromStr + 'a>() -> Rule<'a, T> {
    sign("+").ignore_then(integer()).boxed()
}

fn labelled<'a, T: FromStr + 'a>(label: &'static str) -> Rule<'a, T> {
    keyword(label).ignore_then(integer()).boxed()
}

/// `object name#0 = local 8`. Objects are numbered in the order of their declarations.
pub(crate) fn object<'a>() -> Rule<'a, Object> {
    let storage = choice((
        group((keyword("static"), symbol(), plus(), labelled("bytes")))
            .map(|(_, symbol, offset, bytes)| Storage::Static { symbol, offset, bytes }),
        keyword("local").ignore_then(integer().or_not()).map(|bytes| Storage::Local { bytes }),
        labelled("param").map(Storage::Param),
        group((keyword("owned"), object_id(), plus().or_not()))
            .map(|(_, owner, field)| Storage::Owned { owner, field }),
        keyword("pointee").to(Storage::Pointee),
    ));
    let name = keyword("object").ignore_then(numbered('#')).then_ignore(sign("="));
    let lends = keyword("lends").ignore_then(object_id().then(plus())).or_not();
    let flags = group((flag("target"), flag("volatile"), flag("read_only")));
    group((name, storage.boxed(), flags, labelled("readable").or_not(), lends))
        .map(|((name, _), storage, (target, volatile, read_only), readable, lends)| {
            let plain = Object::new(name, storage);
            let readable_bytes = readable.unwrap_or(0);
            Object { target: target || plain.target, volatile, read_only, readable_bytes, lends, ..plain }
        })
        .boxed()
}

pub(crate) fn global<'a>() -> Rule<'a, Global> {
    let digit = any().filter_map(|c: char| c.to_digit(16));
    let bytes = digit.then(digit).map(|(high, low)| (high * 16 + low) as u8).repeated().collect();
    let bytes = bytes.delimited_by(just('"'), sign("\"")).or_not().map(Option::unwrap_or_default);
    let addresses = group((labelled("address").then_ignore(sign("=")), symbol(), plus())).repeated().collect();
    let image = bytes.then(addresses).map(|(bytes, addresses)| Image { bytes, addresses });
    group((keyword("global"), word(), symbol(), labelled("bytes"), labelled("align"), flag("read_only"), image))
        .map(|(_, linkage, name, bytes, align, read_only, image)| Global {
            name,
            linkage,
            bytes,
            align,
            read_only,
            image,
        })
        .boxed()
}
