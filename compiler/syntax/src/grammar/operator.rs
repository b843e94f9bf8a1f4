//! The spellings and precedences of operators (10.1.2).

use super::literal::{dotted_word, is_logical};
use super::token::*;
use crate::ast::{BinaryOp, Expr, ExprKind, Name, UnaryOp};
use chumsky::pratt::{infix, left, prefix, right};
use chumsky::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Binary(BinaryOp),
    Not,
    Defined,
}

/// The operator that starts `text`, and its length.
pub fn scan_operator(text: &[u8]) -> Option<(Spelling, usize)> {
    use BinaryOp::*;
    let (op, length) = match text {
        [b'+', ..] => (Add, 1),
        [b'-', ..] => (Subtract, 1),
        [b'*', b'*', ..] => (Power, 2),
        [b'*', ..] => (Multiply, 1),
        [b'/', b'/', ..] => (Concat, 2),
        [b'/', b'=', ..] | [b'<', b'>', ..] => (Ne, 2),
        [b'/', ..] => (Divide, 1),
        [b'=', b'=', ..] => (Eq, 2),
        [b'<', b'=', ..] => (Le, 2),
        [b'<', ..] => (Lt, 1),
        [b'>', b'=', ..] => (Ge, 2),
        [b'>', ..] => (Gt, 1),
        _ => {
            let word = dotted_word(text).filter(|word| !is_logical(word))?;
            let op = match word {
                b"eq" => Eq,
                b"ne" => Ne,
                b"lt" => Lt,
                b"le" => Le,
                b"gt" => Gt,
                b"ge" => Ge,
                b"and" => And,
                b"or" => Or,
                b"eqv" => Eqv,
                b"neqv" | b"xor" => Neqv,
                b"not" => return Some((Spelling::Not, word.len() + 2)),
                _ => return Some((Spelling::Defined, word.len() + 2)),
            };
            (op, word.len() + 2)
        }
    };
    Some((Spelling::Binary(op), length))
}

/// No fewer than the operators and part references between the top of any expression in `text` and one of its operands.
pub fn longest_chain(text: &[u8]) -> usize {
    /// One list in parentheses.
    #[derive(Default)]
    struct List {
        /// Of the current item: its own links, and the most in any parentheses.
        links: usize,
        inner: usize,
        longest: usize,
    }
    let longest = |list: &List| list.longest.max(list.links + list.inner);
    let (mut list, mut around, mut at) = (List::default(), Vec::new(), 0);
    while let Some(&byte) = text.get(at) {
        let operator = scan_operator(&text[at..]);
        list.links += usize::from(operator.is_some() || byte == b'%' || text[at..].starts_with(b")("));
        match byte {
            b'(' | b'[' => around.push(std::mem::take(&mut list)),
            b')' | b']' if let Some(outer) = around.pop() => {
                list = List { inner: outer.inner.max(longest(&list)), ..outer }
            }
            b',' => list = List { longest: longest(&list), ..List::default() },
            _ => {}
        }
        at += operator.map_or(1, |(_, length)| length);
    }
    around.iter().chain([&list]).map(longest).sum()
}

/// From loosest to tightest.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    DefinedBinary,
    Equivalence,
    Or,
    And,
    Not,
    Relation,
    Concat,
    Sum,
    Sign,
    Product,
    /// The extension that allows a sign after `*`, `/` and `**`. It covers one factor: `a / -b * c` is `(a / -b) * c`.
    FactorSign,
    Power,
    DefinedUnary,
}

enum Operator {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Defined(Name),
}

fn binary_level(op: BinaryOp) -> Level {
    use BinaryOp::*;
    match op {
        Eqv | Neqv => Level::Equivalence,
        Or => Level::Or,
        And => Level::And,
        Eq | Ne | Lt | Le | Gt | Ge => Level::Relation,
        Concat => Level::Concat,
        Add | Subtract => Level::Sum,
        Multiply | Divide => Level::Product,
        Power => Level::Power,
    }
}

/// An operator of `level`, and the depth to go back to after its operand.
fn operator<'a>(level: Level) -> impl Piece<'a, (Operator, usize)> {
    let found = token(Expected::Unsaid, move |state, at| {
        let (before, rest) = state.text.split_at(at);
        let (spelling, length) = scan_operator(rest)?;
        let after_factor = || matches!(before, [.., b'*' | b'/']) && !before.ends_with(b"(/");
        let operator = match (spelling, level) {
            (Spelling::Binary(sign @ (BinaryOp::Add | BinaryOp::Subtract)), Level::Sign | Level::FactorSign)
                if after_factor() == (level == Level::FactorSign) =>
            {
                Operator::Unary(if sign == BinaryOp::Add { UnaryOp::Plus } else { UnaryOp::Minus })
            }
            (Spelling::Binary(op), _) if binary_level(op) == level && !rest.starts_with(b"/)") => Operator::Binary(op),
            (Spelling::Not, Level::Not) => Operator::Unary(UnaryOp::Not),
            (Spelling::Defined, Level::DefinedBinary | Level::DefinedUnary) => {
                Operator::Defined(state.name(at + 1..at + length - 1))
            }
            _ => return None,
        };
        Some((operator, at + length))
    });
    // The operator counts as nesting until its operand has been parsed.
    found.try_map_with(|operator, matched| Ok((operator, matched.state().descend()?)))
}

/// Expressions (R1022) over `primary`.
pub fn operations<'a>(primary: Rule<'a, Expr>) -> Rule<'a, Expr> {
    let unary = |level| {
        prefix(level as u16, operator(level), |(operator, depth), operand, matched: &mut Matched<'a, '_>| {
            matched.state().ascend(depth);
            let kind = match operator {
                Operator::Unary(op) => ExprKind::Unary(op, Box::new(operand)),
                Operator::Defined(name) => ExprKind::DefinedUnary(name, Box::new(operand)),
                Operator::Binary(_) => unreachable!("no binary operator has a prefix level"),
            };
            Expr { kind, span: span(matched) }
        })
    };
    let binary = |level| {
        let grouping = if level == Level::Power { right(level as u16) } else { left(level as u16) };
        infix(grouping, operator(level), |a: Expr, (operator, depth), b: Expr, matched: &mut Matched<'a, '_>| {
            matched.state().ascend(depth);
            let span = a.span.to(b.span);
            let kind = match operator {
                Operator::Binary(op) => ExprKind::Binary(op, Box::new(a), Box::new(b)),
                Operator::Defined(name) => ExprKind::DefinedBinary(name, Box::new(a), Box::new(b)),
                Operator::Unary(_) => unreachable!("no unary operator has an infix level"),
            };
            Expr { kind, span }
        })
    };
    let full = primary.clone().pratt((
        unary(Level::Sign),
        unary(Level::FactorSign),
        unary(Level::Not),
        unary(Level::DefinedUnary),
        binary(Level::Sum),
        binary(Level::Product),
        binary(Level::Relation),
        binary(Level::Power),
        binary(Level::And),
        binary(Level::Or),
        binary(Level::Concat),
        binary(Level::Equivalence),
        binary(Level::DefinedBinary),
    ));
    // Most subscripts and arguments are one word, and need not try every operator.
    let is_one_word = |text: &[u8]| {
        let length = name_length(text).max(digit_count(text));
        length > 0 && matches!(text[length..], [] | [b',' | b')' | b':', ..])
    };
    ahead(is_one_word).ignore_then(primary).or(limited(full.boxed())).boxed()
}
