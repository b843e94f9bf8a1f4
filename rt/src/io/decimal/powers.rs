//! Powers of ten: exact up to 10^19, and cut to 128 bits over the whole range of REAL(8).

const LEAST: i32 = -345;
const COUNT: usize = 691;

pub const EXACT: [u64; 20] = {
    let mut table = [1; 20];
    let mut index = 1;
    while index < table.len() {
        table[index] = table[index - 1] * 10;
        index += 1;
    }
    table
};

/// The leading 128 bits of each power, which are those of the same power of five.
static LEADING: [u128; COUNT] = {
    const LIMBS: usize = 16;
    const fn leading(limbs: &[u64; LIMBS]) -> u128 {
        let mut top = LIMBS - 1;
        while limbs[top] == 0 {
            top -= 1;
        }
        let shift = limbs[top].leading_zeros();
        ((limbs[top] as u128) << 64 | limbs[top - 1] as u128) << shift | (limbs[top - 2] as u128) << shift >> 64
    }

    let mut table = [0; COUNT];
    let (mut rising, mut falling) = ([0; LIMBS], [0; LIMBS]);
    rising[2] = 1;
    falling[LIMBS - 1] = 1 << 63;
    let mut step = 0;
    while step <= COUNT / 2 {
        table[COUNT / 2 + step] = leading(&rising);
        table[COUNT / 2 - step] = leading(&falling);
        let (mut carry, mut rest, mut index) = (0, 0, 0);
        while index < LIMBS {
            let product = rising[index] as u128 * 5 + carry;
            (rising[index], carry) = (product as u64, product >> 64);
            let dividend = rest << 64 | falling[LIMBS - 1 - index] as u128;
            (falling[LIMBS - 1 - index], rest) = ((dividend / 5) as u64, dividend % 5);
            index += 1;
        }
        step += 1;
    }
    table
};

/// `floor(log2(10^tens))`, or one off beyond the range of REAL(8).
pub fn twos_in(tens: i32) -> i32 {
    ((i64::from(tens) * 14_267_572_527) >> 32) as i32
}

/// `floor(log10(2^twos))`.
pub fn tens_in(twos: i32) -> i32 {
    ((i64::from(twos) * 1_292_913_986) >> 32) as i32
}

/// `value * 10^tens` as `product * 2^exponent`. The product has 127 or 128 bits, and is too small by less than 2.
#[inline]
pub fn multiply(value: u64, tens: i32) -> Option<(u128, i32)> {
    let power = *LEADING.get(usize::try_from(tens - LEAST).ok()?)?;
    let shift = value.leading_zeros();
    let value = u128::from(value.checked_shl(shift)?);
    let product = value * (power >> 64) + ((value * u128::from(power as u64)) >> 64);
    Some((product, twos_in(tens) - 63 - shift as i32))
}
