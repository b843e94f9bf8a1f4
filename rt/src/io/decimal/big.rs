//! Unsigned integers of any size, with just the operations that decimal conversion needs.

use super::Remainder;

/// The largest power of five that fits a limb.
const FIVES_PER_LIMB: u32 = 27;

/// Limbs from the least significant, with no zero limb on top.
#[derive(Clone, Default)]
pub struct Big(Vec<u64>);

impl Big {
    pub fn new(value: u128) -> Big {
        let mut big = Big(Vec::with_capacity(8));
        big.0.extend([value as u64, (value >> 64) as u64]);
        big.trim();
        big
    }

    fn trim(&mut self) {
        while self.0.pop_if(|limb| *limb == 0).is_some() {}
    }

    pub fn bits(&self) -> u32 {
        self.0.last().map_or(0, |top| self.0.len() as u32 * 64 - top.leading_zeros())
    }

    pub fn low_bits(&self) -> u128 {
        self.0.iter().take(2).rev().fold(0, |value, &limb| value << 64 | u128::from(limb))
    }

    pub fn multiply_add(&mut self, factor: u64, addend: u64) {
        let mut carry = addend;
        for limb in &mut self.0 {
            let product = u128::from(*limb) * u128::from(factor) + u128::from(carry);
            (*limb, carry) = (product as u64, (product >> 64) as u64);
        }
        if carry != 0 {
            self.0.push(carry);
        }
    }

    /// Returns the remainder.
    pub fn divide(&mut self, divisor: u64) -> u64 {
        let mut rest = 0;
        for limb in self.0.iter_mut().rev() {
            let dividend = u128::from(rest) << 64 | u128::from(*limb);
            *limb = (dividend / u128::from(divisor)) as u64;
            rest = (dividend as u64).wrapping_sub(limb.wrapping_mul(divisor));
        }
        self.trim();
        rest
    }

    fn shift_left(&mut self, bits: u32) {
        self.multiply_add(1 << (bits % 64), 0);
        self.0.splice(..0, std::iter::repeat_n(0, bits as usize / 64));
        self.trim();
    }

    /// Returns whether a set bit was lost.
    fn shift_right(&mut self, bits: u32) -> bool {
        let limbs = (bits as usize / 64).min(self.0.len());
        let lost = self.0.drain(..limbs).any(|limb| limb != 0);
        (self.divide(1 << (bits % 64)) != 0) | lost
    }

    /// Multiplies by `10^tens * 2^twos`, rounding down.
    pub fn scale(&mut self, tens: i32, twos: i32) -> Remainder {
        let powers_of_five = |count: i32| {
            let count = count.max(0) as u32;
            (0..count).step_by(FIVES_PER_LIMB as usize).map(move |done| 5u64.pow((count - done).min(FIVES_PER_LIMB)))
        };
        // One bit more than asked for, which becomes `half`.
        let twos = twos + tens + 1;
        powers_of_five(tens).for_each(|factor| self.multiply_add(factor, 0));
        self.shift_left(twos.max(0) as u32);
        let mut sticky = self.shift_right((-twos).max(0) as u32);
        powers_of_five(-tens).for_each(|divisor| sticky |= self.divide(divisor) != 0);
        Remainder { half: self.shift_right(1), sticky }
    }
}
