//! Constants that are of the right type, but cannot be meant.

use crate::checker::{Checked, Checker, suggest};
use crate::fold::{integers, kind_of};
use crate::typed::{Constant, Expr, Intrinsic, IoKind, Specifier};
use farro_source::Diagnostic;
use std::ops::RangeInclusive;

fn choices(specifier: Specifier, kind: IoKind) -> Option<&'static str> {
    Some(match specifier {
        _ if kind == IoKind::Inquire => return None,
        Specifier::Access => "sequential direct stream append",
        Specifier::Action => "read write readwrite",
        Specifier::Advance | Specifier::Asynchronous | Specifier::Pad => "yes no",
        Specifier::Blank => "null zero",
        Specifier::Decimal => "point comma",
        Specifier::Delim => "none apostrophe quote",
        Specifier::Form => "formatted unformatted",
        Specifier::Position => "asis rewind append",
        Specifier::Status if kind == IoKind::Close => "keep delete",
        Specifier::Status => "old new scratch replace unknown",
        _ => return None,
    })
}

impl Checker<'_> {
    /// Only a warning, since a program may mean to catch the error with IOSTAT.
    pub fn check_specifier_value(&self, specifier: Specifier, kind: IoKind, value: &Expr) {
        let (Some(choices), Some(Constant::Character(text))) = (choices(specifier, kind), value.as_constant()) else {
            return;
        };
        let text = String::from_utf8_lossy(text).trim_end().to_lowercase();
        if !choices.split(' ').any(|choice| choice == text) {
            let warning = Diagnostic::warning(
                value.span,
                format!("this fails at run time; the choices are {}", choices.replace(' ', ", ")),
            );
            self.report(suggest(warning, &text, choices.split(' ')));
        }
    }

    /// Checks the constant arguments of an intrinsic that accepts only a range of integers.
    pub fn check_argument_ranges(&self, intrinsic: Intrinsic, arguments: &[Option<Expr>]) -> Checked<()> {
        use Intrinsic::*;
        let Some(Some(first)) = arguments.first() else { return Ok(()) };
        let bits = 8 * i64::from(kind_of(first.ty));
        let (positions, range): (&[usize], RangeInclusive<i64>) = match intrinsic {
            _ if let Some(counts) = intrinsic.bit_counts(bits) => counts,
            Repeat => (&[1], 0..=i64::MAX),
            Reshape => (&[3], 1..=arguments[1].as_ref().and_then(|shape| shape.shape[0]).unwrap_or(15)),
            _ => return Ok(()),
        };
        for argument in positions.iter().filter_map(|&position| arguments[position].as_ref()) {
            if let Some(value) = integers(argument).unwrap_or_default().into_iter().find(|value| !range.contains(value))
            {
                let (side, limit) =
                    if value < *range.start() { ("least", range.start()) } else { ("most", range.end()) };
                return self.fail(
                    argument.span,
                    format!("this argument of {intrinsic} must be at {side} {limit}, not {value}"),
                );
            }
        }
        Ok(())
    }

    pub fn check_substring_bounds(&self, string: &Expr, start: &Expr, end: Option<&Expr>) {
        let Some((first, last)) = start.as_int().zip(end.map_or(string.length, Expr::as_int)) else { return };
        if first <= last && (first < 1 || string.length.is_some_and(|length| last > length)) {
            self.warn(
                end.map_or(start.span, |end| start.span.to(end.span)),
                format!("the substring {first}:{last} reaches outside the string"),
            );
        }
    }
}
