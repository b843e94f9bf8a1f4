//! Exactly rounded conversion between binary reals of every kind and decimal digits.
//!
//! Both directions first multiply by a 128-bit approximation of a power of ten. When the error of that product
//! could change the rounding, which is rare, they start again with big integers.

mod big;
mod from_digits;
mod powers;
mod to_digits;

pub use from_digits::Digits;
pub use to_digits::push_integer;

use super::modes::Round;

/// An IEEE 754 binary format.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Bits of precision, the hidden one included.
    precision: u32,
    exponent_bits: u32,
}

impl Layout {
    pub fn of_size(bytes: usize) -> Layout {
        let (precision, exponent_bits) = match bytes {
            4 => (24, 8),
            8 => (53, 11),
            _ => (113, 15),
        };
        Layout { precision, exponent_bits }
    }

    /// The power of two that a subnormal's last bit is worth.
    fn least_exponent(self) -> i32 {
        3 - (1 << (self.exponent_bits - 1)) - self.precision as i32
    }

    pub fn infinity(self) -> u128 {
        ((1 << self.exponent_bits) - 1) << (self.precision - 1)
    }

    pub fn nan(self) -> u128 {
        self.infinity() | 1 << (self.precision - 2)
    }

    pub fn sign(self, negative: bool) -> u128 {
        u128::from(negative) << (self.precision - 1 + self.exponent_bits)
    }

    pub fn decode(self, bits: u128) -> Real {
        let negative = bits & self.sign(true) != 0;
        let magnitude = bits & (self.sign(true) - 1);
        if magnitude >= self.infinity() {
            return if magnitude == self.infinity() { Real::Infinite { negative } } else { Real::Nan };
        }
        let steps = (magnitude >> (self.precision - 1)).saturating_sub(1);
        let mantissa = magnitude - (steps << (self.precision - 1));
        Real::Finite(Finite { negative, mantissa, exponent: self.least_exponent() + steps as i32 })
    }

    /// The bits of `mantissa * 2^exponent`. A mantissa that rounding has carried to `2^precision` is fine.
    fn encode(self, mantissa: u128, exponent: i32) -> u128 {
        let steps = ((exponent - self.least_exponent()) as u128).min((1 << self.exponent_bits) - 1);
        ((steps << (self.precision - 1)) + mantissa).min(self.infinity())
    }
}

#[derive(Clone, Copy)]
pub enum Real {
    Finite(Finite),
    Infinite { negative: bool },
    Nan,
}

/// The number `mantissa * 2^exponent`, with a sign.
#[derive(Clone, Copy)]
pub struct Finite {
    pub negative: bool,
    mantissa: u128,
    exponent: i32,
}

impl Finite {
    pub fn is_zero(self) -> bool {
        self.mantissa == 0
    }
}

/// What was cut from a magnitude: the first bit, and whether any later one was set.
#[derive(Clone, Copy)]
struct Remainder {
    half: bool,
    sticky: bool,
}

impl Remainder {
    fn rounds_up(self, round: Round, negative: bool, odd: bool) -> bool {
        let inexact = self.half || self.sticky;
        match round {
            Round::Up => inexact && !negative,
            Round::Down => inexact && negative,
            Round::Zero => false,
            Round::Compatible => self.half,
            Round::Nearest | Round::ProcessorDefined | Round::Unspecified => self.half && (self.sticky || odd),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> impl Iterator<Item = f64> {
        let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        let random = std::iter::successors(Some(1), step).map(|bits| f64::from_bits(bits >> 1));
        let ties = (1..2000).map(|n| f64::from(n) / 64.0);
        let edges = [f64::MAX, f64::MIN_POSITIVE, 5e-324, 1e23, 9.5, 0.95, 999.9995];
        random.filter(|x| x.is_finite()).take(4000).chain(ties).chain(edges)
    }

    fn finite(x: f64) -> Finite {
        match Layout::of_size(8).decode(x.to_bits().into()) {
            Real::Finite(finite) => finite,
            _ => panic!("{x} is finite"),
        }
    }

    fn parse(text: &str, bytes: usize, round: Round) -> u128 {
        let (mantissa, exponent) = text.split_once('e').unwrap();
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut digits = Digits::default();
        whole.bytes().chain(fraction.bytes()).for_each(|digit| digits.push(digit - b'0'));
        digits.to_bits(exponent.parse::<i64>().unwrap() - fraction.len() as i64, false, Layout::of_size(bytes), round)
    }

    #[test]
    fn digits_match_the_standard_library() {
        let mut digits = Vec::new();
        for (index, x) in samples().enumerate() {
            let count = 1 + index % 24;
            let exponent = finite(x).significant(count, Round::Nearest, &mut digits);
            let ours = format!("{}e{}", str::from_utf8(&digits).unwrap(), exponent - 1);
            assert_eq!(ours, format!("{x:.*e}", count - 1).replace('.', ""));
        }
    }

    #[test]
    fn parsing_matches_the_standard_library() {
        for (index, x) in samples().enumerate() {
            let text = format!("{x:.*e}", index % 26);
            assert_eq!(parse(&text, 8, Round::Nearest), text.parse::<f64>().unwrap().to_bits().into(), "{text}");
            assert_eq!(parse(&text, 4, Round::Nearest), text.parse::<f32>().unwrap().to_bits().into(), "{text}");
        }
    }

    #[test]
    fn parsing_breaks_ties_and_obeys_the_mode() {
        assert_eq!(parse("9007199254740993e0", 8, Round::Nearest), 9007199254740992f64.to_bits().into());
        assert_eq!(parse("9007199254740993.000000001e0", 8, Round::Nearest), 9007199254740994f64.to_bits().into());
        assert_eq!(parse("1e-1", 8, Round::Up) - parse("1e-1", 8, Round::Down), 1);
        assert_eq!(parse("1e-1", 16, Round::Nearest), 0x3ffb_9999_9999_9999_9999_9999_9999_999a);
    }
}
