//! Vectors whose lanes come from fixed lanes of one or two others.

use super::constants::lanes;
use super::{Selector, by_lane};
use crate::wide::machine::{Arg, Reg};
use farro_ir::Type;
use farro_ir::low::{ANY_LANE, Value};
use iced_x86::Mnemonic::{self, *};
use std::ops::Range;

impl Selector<'_> {
    pub(super) fn shuffle(&mut self, ty: Type, order: &[u8], a: Value, b: Value) -> Reg {
        let order = &order[..ty.lanes.into()];
        let wanted = || (0u8..).zip(order.iter().copied()).filter(|&(_, from)| from != ANY_LANE);
        if wanted().all(|(_, from)| from < ty.lanes) {
            if let Some(moved) = self.move_down(ty, order, a) {
                return moved;
            }
            let source = self.source(a);
            return self.permute(ty, order, source);
        }
        if let Some((mnemonic, bits)) = self.fixed_shuffle(ty, order) {
            let inputs = [Arg::Use(self.reg(a)), self.source(b), Arg::Imm(bits)];
            return self.make(mnemonic, ty, &inputs);
        }
        if self.has_avx512 {
            let (first, inputs) = (self.reg(a), [Arg::Use(self.indices(ty, order, 2 * ty.lanes)), self.source(b)]);
            return self.update(by_lane(ty, [Vpermt2ps, Vpermt2pd]), first, &inputs);
        }
        let read = |side| {
            wanted()
                .filter(|(_, from)| from / ty.lanes == side)
                .fold(0, |bits, (_, from)| bits | 1 << (from % ty.lanes))
        };
        let blend = by_lane(ty, [Vblendps, Vblendpd]);
        if read(0) & read(1) == 0 {
            let inputs = [Arg::Use(self.reg(a)), self.source(b), Arg::Imm(read(1))];
            let both = self.make(blend, ty, &inputs);
            return self.permute(ty, order, Arg::Use(both));
        }
        if let Some(shuffled) = self.shuffle_by_halves(ty, order, [a, b]) {
            return shuffled;
        }
        let [first, second] = [a, b].map(|value| {
            let source = self.source(value);
            Arg::Use(self.permute(ty, order, source))
        });
        let from_second = wanted().filter(|&(_, from)| from >= ty.lanes).map(|(lane, _)| 1 << lane).sum();
        self.make(blend, ty, &[first, second, Arg::Imm(from_second)])
    }

    /// Without a table of indices, where `order` wants only a run of lanes moved down by its own length.
    fn move_down(&mut self, ty: Type, order: &[u8], vector: Value) -> Option<Reg> {
        let count = order[0];
        let is_run = |(lane, &from): (u8, &u8)| from == if lane < count { lane + count } else { ANY_LANE };
        (count < ty.lanes && count.is_power_of_two() && (0..).zip(order).all(is_run)).then_some(())?;
        let (whole, bytes) = (Arg::Use(self.reg(vector)), i64::from(count) * ty.scalar.bytes());
        Some(match bytes {
            ..16 => {
                self.make(Vpermilps, ty, &[whole, Arg::Imm(if bytes == 8 { 0b11_10_11_10 } else { 0b11_11_01_01 })])
            }
            16 if !self.has_avx512 => self.make(Vperm2f128, ty, &[whole, whole, Arg::Imm(0x11)]),
            16 => self.make(
                Vshuff64x2,
                ty,
                &[whole, whole, Arg::Imm(if self.bytes(ty) == 64 { 0b11_11_01_01 } else { 0b11 })],
            ),
            _ => self.make(Vshuff64x2, ty, &[whole, whole, Arg::Imm(0b11_10_11_10)]),
        })
    }

    /// An instruction that needs no vector of indices and overwrites neither source, with its immediate.
    fn fixed_shuffle(&self, ty: Type, order: &[u8]) -> Option<(Mnemonic, i64)> {
        // Each block of the result takes, by a field of `bits`, one of the blocks of the sources that `choices` lists.
        let choose = |block: u8, bits: usize, choices: &dyn Fn(u8) -> Range<u8>| {
            let field = |(at, lanes): (u8, &[u8])| {
                let fits = |from: u8| (from * block..).zip(lanes).all(|(own, &it)| it == own || it == ANY_LANE);
                Some((choices(at).position(fits)? as i64) << (bits * usize::from(at)))
            };
            (0..).zip(order.chunks(block.into())).map(field).sum::<Option<i64>>()
        };
        let (lanes, in_xmm) = (ty.lanes, (16 / ty.scalar.bytes()) as u8);
        let pair = |at: u8| at % 2 * lanes + at / 2 * 2;
        let in_pairs = || choose(1, 1, &|at| pair(at)..pair(at) + 2).filter(|_| in_xmm == 2).map(|it| (Vshufpd, it));
        in_pairs().or_else(|| match lanes / in_xmm {
            2 if !self.has_avx512 => Some((Vperm2f128, choose(in_xmm, 4, &|_| 0..4)?)),
            4 => Some((by_lane(ty, [Vshuff32x4, Vshuff64x2]), choose(in_xmm, 2, &|at| at / 2 * 4..at / 2 * 4 + 4)?)),
            _ => None,
        })
    }

    /// Each lane takes the one of `source` that `order` names, counting round and round.
    pub(super) fn permute(&mut self, ty: Type, order: &[u8], source: Arg) -> Reg {
        if ty.lanes == 2 {
            return self.make(Vpermilpd, ty, &[source, Arg::Imm(i64::from(order[0] % 2 + order[1] % 2 * 2))]);
        }
        if ty.lanes == 4 {
            let bits = order.iter().rev().fold(0, |bits, from| bits << 2 | i64::from(from % 4));
            return self.make(by_lane(ty, [Vpermilps, Vpermpd]), ty, &[source, Arg::Imm(bits)]);
        }
        let indices = Arg::Use(self.indices(ty, order, ty.lanes));
        self.make(by_lane(ty, [Vpermps, Vpermpd]), ty, &[indices, source])
    }

    fn indices(&mut self, ty: Type, order: &[u8], limit: u8) -> Reg {
        let index = |lane: u8| (order[usize::from(lane)] % limit).into();
        self.vector_constant(lanes(self.bytes(ty), ty.scalar.bytes() as u8, index))
    }
}
