//! Evaluates the C integer expression of an `#if`, once its macros are expanded.

use super::macros::split_identifier;

/// `None` after a division by zero, which is an error only if the result depends on it.
type Value = Option<i64>;

type Operation = fn(i64, i64) -> Value;

/// Spelling, precedence and meaning. An operator comes before any that is a prefix of it.
const BINARY: &[(&str, u8, Operation)] = &[
    ("||", 1, |a, b| Some((a != 0 || b != 0).into())),
    ("&&", 2, |a, b| Some((a != 0 && b != 0).into())),
    ("|", 3, |a, b| Some(a | b)),
    ("^", 4, |a, b| Some(a ^ b)),
    ("&", 5, |a, b| Some(a & b)),
    ("==", 6, |a, b| Some((a == b).into())),
    ("!=", 6, |a, b| Some((a != b).into())),
    ("<<", 8, |a, b| Some(a.wrapping_shl(b as u32))),
    (">>", 8, |a, b| Some(a.wrapping_shr(b as u32))),
    ("<=", 7, |a, b| Some((a <= b).into())),
    (">=", 7, |a, b| Some((a >= b).into())),
    ("<", 7, |a, b| Some((a < b).into())),
    (">", 7, |a, b| Some((a > b).into())),
    ("+", 9, |a, b| Some(a.wrapping_add(b))),
    ("-", 9, |a, b| Some(a.wrapping_sub(b))),
    ("*", 10, |a, b| Some(a.wrapping_mul(b))),
    ("/", 10, i64::checked_div),
    ("%", 10, i64::checked_rem),
];

const MAX_DEPTH: usize = 200;

pub fn evaluate(text: &[u8]) -> Result<i64, String> {
    let mut reader = Reader { rest: text };
    let value = reader.conditional(0).filter(|_| reader.rest.trim_ascii().is_empty());
    let value = value.ok_or_else(|| format!("`{}` is not a C integer expression", text.trim_ascii().escape_ascii()))?;
    value.ok_or_else(|| "division by zero in a preprocessor condition".into())
}

/// Each method gives `None` on a syntax error.
struct Reader<'a> {
    rest: &'a [u8],
}

impl Reader<'_> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.trim_ascii_start().strip_prefix(symbol.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn conditional(&mut self, depth: usize) -> Option<Value> {
        let test = self.binary(0, depth)?;
        if !self.eat("?") {
            return Some(test);
        }
        let yes = self.conditional(depth + 1)?;
        let no = self.eat(":").then(|| self.conditional(depth + 1))??;
        Some(test.and_then(|test| if test != 0 { yes } else { no }))
    }

    fn binary(&mut self, above: u8, depth: usize) -> Option<Value> {
        let mut left = self.unary(depth)?;
        loop {
            let next = BINARY.iter().find(|(symbol, ..)| self.rest.trim_ascii_start().starts_with(symbol.as_bytes()));
            let Some(&(symbol, precedence, operation)) = next.filter(|operator| operator.1 > above) else {
                return Some(left);
            };
            self.eat(symbol);
            let right = self.binary(precedence, depth)?;
            left = match (symbol, left) {
                ("&&", Some(0)) => Some(0),
                ("||", Some(left)) if left != 0 => Some(1),
                _ => left.zip(right).and_then(|(left, right)| operation(left, right)),
            };
        }
    }

    fn unary(&mut self, depth: usize) -> Option<Value> {
        self.rest = self.rest.trim_ascii_start();
        let (&first, rest) = self.rest.split_first().filter(|_| depth < MAX_DEPTH)?;
        if first.is_ascii_digit() {
            return self.number().map(Some);
        }
        if let ([_, ..], rest) = split_identifier(self.rest) {
            self.rest = rest;
            return Some(Some(0));
        }
        self.rest = rest;
        match first {
            b'(' => self.conditional(depth + 1).filter(|_| self.eat(")")),
            b'+' => self.unary(depth + 1),
            b'-' => Some(self.unary(depth + 1)?.map(i64::wrapping_neg)),
            b'~' => Some(self.unary(depth + 1)?.map(|value| !value)),
            b'!' => Some(self.unary(depth + 1)?.map(|value| (value == 0).into())),
            b'\'' => {
                let [character, b'\'', rest @ ..] = self.rest else { return None };
                self.rest = rest;
                Some(Some((*character).into()))
            }
            _ => None,
        }
    }

    fn number(&mut self) -> Option<i64> {
        let (text, rest) = self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count());
        self.rest = rest;
        let text = str::from_utf8(text).ok()?.to_ascii_lowercase();
        let text = text.trim_end_matches(['u', 'l']);
        let (digits, radix) = match text.strip_prefix("0x") {
            Some(digits) => (digits, 16),
            None => (text, if text.starts_with('0') { 8 } else { 10 }),
        };
        u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
    }
}
