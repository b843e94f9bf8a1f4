//! Input/output statements (clause 12) and FORMAT (R1301).

use super::expression::Expressions;
use super::table::Table;
use super::token::*;
use crate::ast::*;
use chumsky::prelude::*;
use farro_source::Span;

pub fn add_rules<'a>(table: &mut Table<'a, StmtKind>, e: &Expressions<'a>) {
    let controls = parenthesized(list(e.argument.clone())).try_map_with(|arguments, matched| {
        let controls = arguments.into_iter().enumerate().map(|(index, argument)| {
            let implied = ["unit", "fmt"].get(index).map(|keyword| implied_keyword(keyword, argument.span));
            let keyword =
                argument.keyword.or(implied).ok_or("only the unit and the format may go without a keyword")?;
            match argument.value {
                ArgumentValue::Expr(value) => Ok(control(keyword, Some(value))),
                ArgumentValue::Star => Ok(control(keyword, None)),
                _ => Err("each item of a control list must be an expression or `*`"),
            }
        });
        controls.collect::<Result<Vec<_>, _>>().map_err(|message| reject(matched, message))
    });
    let controls = controls.boxed();
    let items = maybe(",").ignore_then(optional_list(e.item.clone())).boxed();
    let no_items = empty().to(Vec::new()).boxed();
    let mut add = |keyword, verb, controls: &Rule<'a, Vec<IoControl>>, items: &Rule<'a, Vec<Expr>>| {
        let parts = controls.clone().then(items.clone());
        table.add(keyword, parts.map(move |(controls, items)| StmtKind::Io(Io { verb, controls, items })));
    };

    let format_alone = lit("*").to(None).or(e.expr.clone().map(Some)).map_with(|format, matched| {
        let span = span(matched);
        vec![control(implied_keyword("unit", span), None), control(implied_keyword("fmt", span), format)]
    });
    let format_alone = format_alone.boxed();
    let items_after_comma = after(",", list(e.item.clone())).or(no_items.clone()).boxed();
    add("read", IoVerb::Read, &controls, &items);
    add("read", IoVerb::Read, &format_alone, &items_after_comma);
    add("write", IoVerb::Write, &controls, &items);
    add("print", IoVerb::Write, &format_alone, &items_after_comma);
    add("inquire", IoVerb::Inquire, &controls, &items);
    for (keyword, verb) in [("open", IoVerb::Open), ("close", IoVerb::Close), ("wait", IoVerb::Wait)] {
        add(keyword, verb, &controls, &no_items);
    }
    let unit_alone = e.expr.clone().map(|unit| vec![control(implied_keyword("unit", unit.span), Some(unit))]).boxed();
    for (keyword, verb) in [
        ("backspace", IoVerb::Backspace),
        ("end file", IoVerb::Endfile),
        ("rewind", IoVerb::Rewind),
        ("flush", IoVerb::Flush),
    ] {
        add(keyword, verb, &controls, &no_items);
        add(keyword, verb, &unit_alone, &no_items);
    }

    let format = token(Expected::Thing("a format in parentheses"), |state, at| {
        let written: Vec<u8> = state.characters[at..].iter().map(|character| character.byte).collect();
        let written = super::literal::unquote(&written, None, state.backslash).into_iter().map(|code| code as u8);
        matches!(state.text[at..], [b'(', .., b')']).then(|| (StmtKind::Format(written.collect()), state.text.len()))
    });
    table.add("format", format);
    table.refuse(&["encode", "decode"], "ENCODE and DECODE; use an internal WRITE or READ");
}

fn implied_keyword(keyword: &str, span: Span) -> Name {
    Name { text: keyword.to_owned(), span }
}

/// No `value` stands for `*`.
fn control(keyword: Name, value: Option<Expr>) -> IoControl {
    let takes_label = matches!(keyword.text.as_str(), "fmt" | "err" | "end" | "eor");
    let value = match value {
        None => IoValue::Star,
        Some(Expr { kind: ExprKind::Integer { ref digits, kind: None }, span })
            if takes_label && let Ok(value) = digits.parse() =>
        {
            IoValue::Label(Label { value, span })
        }
        Some(value) => IoValue::Expr(value),
    };
    IoControl { keyword, value }
}
