//! Decimal to binary.

use super::big::Big;
use super::{Layout, powers};
use crate::io::modes::Round;

/// Beyond this power of ten every kind has overflowed or underflowed.
const EXTREME_TENS: i64 = 5000;

/// A decimal integer of any length, built a digit at a time.
#[derive(Default)]
pub struct Digits {
    /// The first 19 significant digits.
    head: u64,
    tail: Vec<u8>,
}

impl Digits {
    #[inline]
    pub fn push(&mut self, digit: u8) {
        if self.head < powers::EXACT[18] {
            self.head = self.head * 10 + u64::from(digit);
        } else {
            self.tail.push(digit);
        }
    }

    /// Appends eight characters at once, if they are all digits and fit the head.
    #[inline]
    pub fn push_eight(&mut self, text: [u8; 8]) -> bool {
        let lanes = |byte| u64::from_le_bytes([byte; 8]);
        let digits = u64::from_le_bytes(text) ^ lanes(b'0');
        if (digits | digits.wrapping_add(lanes(6))) & lanes(0xf0) != 0 || self.head >= powers::EXACT[11] {
            return false;
        }
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let halves = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        self.head = self.head * powers::EXACT[8] + (halves & 0xffff) * 10_000 + (halves >> 32);
        true
    }

    /// The bits of this integer times `10^tens`.
    #[inline]
    pub fn to_bits(&self, tens: i64, negative: bool, layout: Layout, round: Round) -> u128 {
        let head_tens = (tens + self.tail.len() as i64).clamp(-EXTREME_TENS, EXTREME_TENS) as i32;
        let magnitude = match self.head {
            0 => 0,
            _ => self
                .quickly(head_tens, layout, round)
                .unwrap_or_else(|| self.exactly(head_tens, negative, layout, round)),
        };
        layout.sign(negative) | magnitude
    }

    #[inline]
    fn quickly(&self, head_tens: i32, layout: Layout, round: Round) -> Option<u128> {
        if round.is_directed() || layout.precision > 53 {
            return None;
        }
        let (product, exponent) = powers::multiply(self.head, head_tens)?;
        let shift = product.leading_zeros();
        let leading = (product << shift >> 64) as u64;
        let cut = 64 - layout.precision;
        let (rest, half) = (leading & ((1 << cut) - 1), 1 << (cut - 1));
        let exponent = exponent + 64 - shift as i32 + cut as i32;
        // The tail is worth less than one part in 10^18, which is 19 units of `leading`.
        let error = if self.tail.is_empty() { 1 } else { 20 };
        let certain = rest.abs_diff(half) > error && exponent >= layout.least_exponent();
        certain.then(|| layout.encode(u128::from((leading >> cut) + u64::from(rest > half)), exponent))
    }

    fn exactly(&self, head_tens: i32, negative: bool, layout: Layout, round: Round) -> u128 {
        let mut integer = Big::new(self.head.into());
        for group in self.tail.chunks(19) {
            let value = group.iter().fold(0, |value, &digit| value * 10 + u64::from(digit));
            integer.multiply_add(powers::EXACT[group.len()], value);
        }
        let tens = head_tens - self.tail.len() as i32;
        let estimate = integer.bits() as i32 + powers::twos_in(tens) - layout.precision as i32 - 1;
        let mut exponent = estimate.max(layout.least_exponent());
        loop {
            let mut scaled = integer.clone();
            let remainder = scaled.scale(tens, -exponent);
            if scaled.bits() <= layout.precision {
                let mantissa = scaled.low_bits();
                let up = remainder.rounds_up(round, negative, mantissa & 1 == 1);
                return layout.encode(mantissa + u128::from(up), exponent);
            }
            exponent += (scaled.bits() - layout.precision) as i32;
        }
    }
}
