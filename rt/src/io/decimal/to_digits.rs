//! Binary to decimal.

use super::big::Big;
use super::{Finite, powers};
use crate::io::modes::Round;

/// The most digits that always fit a `u64`.
const LIMB_DIGITS: usize = 19;

impl Finite {
    /// Sets `digits` to the magnitude times `10^tens`, rounded to an integer. Zero has no digits.
    pub fn scaled(self, tens: i32, round: Round, digits: &mut Vec<u8>) {
        digits.clear();
        match self.scaled_quickly(tens, round) {
            Some(integer) => push_integer(integer.into(), digits),
            None => self.scaled_exactly(tens, round, digits),
        }
    }

    /// Sets `digits` to the first `count` digits, rounded, and returns the `e` of `0.digits * 10^e`.
    /// Zero has an `e` of 1. `count` must be positive.
    pub fn significant(self, count: usize, round: Round, digits: &mut Vec<u8>) -> i32 {
        digits.clear();
        if self.is_zero() {
            digits.resize(count, b'0');
            return 1;
        }
        // The estimate is right or one too small.
        let mut exponent = powers::tens_in(self.exponent + self.mantissa.ilog2() as i32) + 1;
        loop {
            let tens = count as i32 - exponent;

            digits.clear();
            match self.scaled_quickly(tens, round) {
                Some(integer) if powers::EXACT.get(count).is_some_and(|&limit| integer >= limit) => {}
                Some(integer) => push_digits(integer, count, digits),
                None => self.scaled_exactly(tens, round, digits),
            }
            if digits.len() == count {
                return exponent;
            }
            exponent += 1;
        }
    }

    #[inline]
    fn scaled_quickly(self, tens: i32, round: Round) -> Option<u64> {
        if self.is_zero() {
            return Some(0);
        }
        if round.is_directed() {
            return None;
        }
        let (product, exponent) = powers::multiply(self.mantissa.try_into().ok()?, tens)?;
        let fraction_bits = u32::try_from(-(exponent + self.exponent) - 64).ok()?;
        let fixed_point = product.checked_shr(fraction_bits).unwrap_or(0);
        let (integer, fraction) = ((fixed_point >> 64) as u64, fixed_point as u64);
        const HALF: u64 = 1 << 63;
        if fraction.abs_diff(HALF) <= 4 { None } else { integer.checked_add((fraction > HALF).into()) }
    }

    fn scaled_exactly(self, tens: i32, round: Round, digits: &mut Vec<u8>) {
        // Past the last bit of the fraction there are only zeros.
        let zeros = (tens - (-self.exponent).max(0)).max(0);
        let mut big = Big::new(self.mantissa);
        let remainder = big.scale(tens - zeros, self.exponent);
        big.multiply_add(1, remainder.rounds_up(round, self.negative, big.low_bits() & 1 == 1).into());
        let mut groups = Vec::new();
        while big.bits() > 64 {
            groups.push(big.divide(powers::EXACT[LIMB_DIGITS]));
        }
        push_integer(big.low_bits(), digits);
        groups.iter().rev().for_each(|&group| push_digits(group, LIMB_DIGITS, digits));
        digits.resize(digits.len() + zeros as usize, b'0');
    }
}

/// Appends the digits of `value`. Zero has none.
#[inline]
pub fn push_integer(value: u128, digits: &mut Vec<u8>) {
    match u64::try_from(value) {
        Ok(value) => push_digits(value, value.checked_ilog10().map_or(0, |log| log as usize + 1), digits),
        Err(_) => push_long_integer(value, digits),
    }
}

#[cold]
fn push_long_integer(value: u128, digits: &mut Vec<u8>) {
    let group = u128::from(powers::EXACT[LIMB_DIGITS]);
    push_integer(value / group, digits);
    push_digits((value % group) as u64, LIMB_DIGITS, digits);
}

/// Appends `value`, which is below `10^count`, as `count` digits.
#[inline]
fn push_digits(value: u64, count: usize, digits: &mut Vec<u8>) {
    const GROUP: u64 = powers::EXACT[8];
    let (head, head_count) = match count {
        0 => return,
        1..=8 => (value, count),
        9..=16 => (value / GROUP, count - 8),
        _ => (value / (GROUP * GROUP), count - 16),
    };
    // Whole words are stored and the excess cut off, since a copy of any other length is a call.
    digits.extend_from_slice(&(eight_digits(head) >> (8 * (8 - head_count))).to_le_bytes());
    digits.truncate(digits.len() - (8 - head_count));
    if count > 16 {
        digits.extend_from_slice(&eight_digits(value / GROUP % GROUP).to_le_bytes());
    }
    if count > 8 {
        digits.extend_from_slice(&eight_digits(value % GROUP).to_le_bytes());
    }
}

/// Splits a number below 10^8 into halves, quarters and digits, all lanes of a word at once.
fn eight_digits(value: u64) -> u64 {
    let halves = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = ((halves * 10_486) >> 20) & 0x7f_0000_007f;
    let quarters = hundreds | (halves - hundreds * 100) << 16;
    let tens = ((quarters * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (quarters - tens * 10) << 8 | u64::from_le_bytes([b'0'; 8])
}
