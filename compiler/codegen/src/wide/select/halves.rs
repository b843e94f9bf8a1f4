//! AVX2 shuffles in two steps: of whole 128-bit halves, and of lanes within halves.
//!
//! Both are several times as quick as a move of single lanes across the middle. The shuffles that take the parts of
//! complex numbers apart, or put them together, share their first step.

use super::{Class, Selector};
use crate::wide::machine::{Arg, Reg};
use farro_ir::Type;
use farro_ir::low::{ANY_LANE, Value};
use iced_x86::Mnemonic::{self, *};
use itertools::Itertools;

/// How one instruction makes a half of the result.
#[derive(Clone, Copy)]
struct Half {
    mnemonic: Mnemonic,
    immediate: Option<i64>,
    /// For each operand, one of the four halves of the sources.
    operands: [u8; 2],
}

impl Half {
    fn fit(order: &[u8]) -> Option<Half> {
        let width = order.len() as u8;
        let wanted = || (0u8..).zip(order.iter().copied()).filter(|&(_, from)| from != ANY_LANE);
        // `run` neighbouring lanes come from the same operand.
        let fit = |mnemonic, immediate, run: u8| {
            let halves = |side| wanted().filter(move |(lane, _)| lane / run % 2 == side).map(|(_, from)| from / width);
            let [first, second] = [0, 1].map(|side| halves(side).dedup().at_most_one().ok());
            Some(Half { mnemonic, immediate, operands: [first?.unwrap_or(0), second?.unwrap_or(2)] })
        };
        let fields = wanted().map(|(lane, from)| i64::from(from % width) << (lane * width / 2)).sum();
        if width == 2 {
            return fit(Vshufpd, Some(fields | fields << 2), 1);
        }
        let alternates_from = |start| wanted().all(|(lane, from)| from % width == start + lane / 2);
        let unpack = [(Vunpcklps, 0), (Vunpckhps, 2)].into_iter().find(|&(_, start)| alternates_from(start));
        unpack.and_then(|(mnemonic, _)| fit(mnemonic, None, 1)).or_else(|| fit(Vshufps, Some(fields), 2))
    }

    fn stays_on_its_side(self) -> bool {
        self.operands[0] % 2 == self.operands[1] % 2
    }
}

impl Selector<'_> {
    pub(super) fn shuffle_by_halves(&mut self, ty: Type, order: &[u8], sources: [Value; 2]) -> Option<Reg> {
        let (low, high) = order.split_at(order.len() / 2);
        let halves @ [low, high] = [Half::fit(low).filter(|_| self.bytes(ty) == 32)?, Half::fit(high)?];
        let vector = |this: &mut Self, half: u8| this.reg(sources[usize::from(half / 2)]);
        let are_alike = (low.mnemonic, low.immediate) == (high.mnemonic, high.immediate);
        let is_one_step = are_alike && high.operands == low.operands.map(|half| half + 1);
        if !is_one_step && halves.into_iter().all(Half::stays_on_its_side) {
            let made = halves.map(|half| {
                let operands = half.operands.map(|it| vector(self, it));
                (self.within_halves(half, operands), half.operands[0] % 2)
            });
            return Some(self.join_halves(made));
        }
        let immediate = match low.mnemonic {
            Vshufpd => Some(low.immediate? & 0b0011 | high.immediate? & 0b1100),
            _ if are_alike => low.immediate,
            _ => return None,
        };
        let operands = [0, 1].map(|side| {
            let parts = halves.map(|half| (vector(self, half.operands[side]), half.operands[side] % 2));
            self.join_halves(parts)
        });
        Some(self.within_halves(Half { immediate, ..low }, operands))
    }

    fn within_halves(&mut self, half: Half, operands: [Reg; 2]) -> Reg {
        let inputs = operands.map(Arg::Use).into_iter().chain(half.immediate.map(Arg::Imm)).collect_vec();
        self.share(half.mnemonic, Class::Vector, 32, &inputs)
    }

    /// Takes a half of each register: 0 for the low one, and 1 for the high one.
    fn join_halves(&mut self, [(low, from_low), (high, from_high)]: [(Reg, u8); 2]) -> Reg {
        let (mnemonic, second, immediate) = match (from_low, from_high) {
            (0, 1) if low.id == high.id => return low,
            (0, 1) => (Vblendpd, high, 0b1100),
            (0, 0) => (Vinsertf128, high.sized(16), 1),
            _ => (Vperm2f128, high, from_low | (2 + from_high) << 4),
        };
        self.share(mnemonic, Class::Vector, 32, &[Arg::Use(low), Arg::Use(second), Arg::Imm(immediate.into())])
    }
}
