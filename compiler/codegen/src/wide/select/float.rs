//! Floating-point arithmetic, on scalars and vectors alike.

use super::{Selector, by_float, by_lane};
use crate::wide::machine::{Arg, Reg};
use crate::wide::registers::Class;
use farro_ir::low::Value;
use farro_ir::{Op, Type};
use iced_x86::Mnemonic::{self, *};

/// The forms that overwrite the addend, by whether the product is negated and then whether the addend is.
const FUSED_INTO_ADDEND: [[Mnemonic; 4]; 4] = [
    [Vfmadd231ss, Vfmadd231sd, Vfmadd231ps, Vfmadd231pd],
    [Vfmsub231ss, Vfmsub231sd, Vfmsub231ps, Vfmsub231pd],
    [Vfnmadd231ss, Vfnmadd231sd, Vfnmadd231ps, Vfnmadd231pd],
    [Vfnmsub231ss, Vfnmsub231sd, Vfnmsub231ps, Vfnmsub231pd],
];

/// Those that overwrite a factor, and may read the other factor from memory.
const FUSED_FACTOR_LAST: [[Mnemonic; 4]; 4] = [
    [Vfmadd132ss, Vfmadd132sd, Vfmadd132ps, Vfmadd132pd],
    [Vfmsub132ss, Vfmsub132sd, Vfmsub132ps, Vfmsub132pd],
    [Vfnmadd132ss, Vfnmadd132sd, Vfnmadd132ps, Vfnmadd132pd],
    [Vfnmsub132ss, Vfnmsub132sd, Vfnmsub132ps, Vfnmsub132pd],
];

/// Those that overwrite a factor, and may read the addend from memory.
const FUSED_ADDEND_LAST: [[Mnemonic; 4]; 4] = [
    [Vfmadd213ss, Vfmadd213sd, Vfmadd213ps, Vfmadd213pd],
    [Vfmsub213ss, Vfmsub213sd, Vfmsub213ps, Vfmsub213pd],
    [Vfnmadd213ss, Vfnmadd213sd, Vfnmadd213ps, Vfnmadd213pd],
    [Vfnmsub213ss, Vfnmsub213sd, Vfnmsub213ps, Vfnmsub213pd],
];

/// Keeps a rounding instruction from signalling an inexact result.
const QUIET: i64 = 8;

impl Selector<'_> {
    pub(super) fn float_op(&mut self, op: Op, ty: Type, args: &[Value]) -> Reg {
        let (a, b) = (args[0], args[args.len() - 1]);
        let sign = 1 << (ty.scalar.bits() - 1);
        match op {
            Op::Add => self.commutative(by_float(ty, [Vaddss, Vaddsd, Vaddps, Vaddpd]), ty, a, b),
            Op::Mul => self.commutative(by_float(ty, [Vmulss, Vmulsd, Vmulps, Vmulpd]), ty, a, b),
            Op::Sub => self.binary(by_float(ty, [Vsubss, Vsubsd, Vsubps, Vsubpd]), ty, a, b),
            Op::Div => self.binary(by_float(ty, [Vdivss, Vdivsd, Vdivps, Vdivpd]), ty, a, b),
            Op::Fma => self.fused(ty, args, None).expect("any operand may be overwritten"),
            Op::Neg => self.with_pattern([Vxorps, Vxorpd], a, sign),
            Op::Abs => self.with_pattern([Vandps, Vandpd], a, sign - 1),
            Op::CopySign => {
                let magnitude = self.with_pattern([Vandps, Vandpd], a, sign - 1);
                let sign = self.with_pattern([Vandps, Vandpd], b, sign);
                self.make_in(
                    by_lane(ty, [Vorps, Vorpd]),
                    Class::Vector,
                    sign.bytes,
                    &[Arg::Use(magnitude), Arg::Use(sign)],
                )
            }
            Op::Sqrt => self.float_unary([Vsqrtss, Vsqrtsd, Vsqrtps, Vsqrtpd], a, None),
            Op::RoundEven => self.round(a, 0),
            Op::Floor => self.round(a, 1),
            Op::Ceil => self.round(a, 2),
            Op::Trunc => self.round(a, 3),
            _ => unreachable!("{op:?} on {ty} is not legal"),
        }
    }

    fn with_pattern(&mut self, mnemonics: [Mnemonic; 2], value: Value, bits: u128) -> Reg {
        let ty = self.ty(value);
        let inputs = [Arg::Use(self.reg(value)), self.pattern(ty, bits)];
        self.make_in(by_lane(ty, mnemonics), Class::Vector, self.bytes(ty).max(16), &inputs)
    }

    fn round(&mut self, value: Value, mode: i64) -> Reg {
        let mnemonics = match self.has_avx512 {
            true => [Vrndscaless, Vrndscalesd, Vrndscaleps, Vrndscalepd],
            false => [Vroundss, Vroundsd, Vroundps, Vroundpd],
        };
        self.float_unary(mnemonics, value, Some(Arg::Imm(QUIET | mode)))
    }

    /// The scalar forms take their other lanes from a register. The operand itself is one that is surely ready.
    fn float_unary(&mut self, mnemonics: [Mnemonic; 4], value: Value, immediate: Option<Arg>) -> Reg {
        let ty = self.ty(value);
        let mut inputs = if ty.is_vector() { vec![self.source(value)] } else { vec![Arg::Use(self.reg(value)); 2] };
        inputs.extend(immediate);
        self.make(by_float(ty, mnemonics), ty, &inputs)
    }

    /// `value` without its negation, and whether it had one.
    fn unsigned(&self, value: Value) -> (Value, bool) {
        let is_absorbed = self.is_in_this_loop(value) || self.use_counts[value] == 1;
        self.definitions
            .operand_of(Op::Neg, value)
            .filter(|_| is_absorbed)
            .map_or((value, false), |inner| (inner, true))
    }

    /// `None` if no form overwrites the value that is `required`.
    pub(super) fn fused(&mut self, ty: Type, args: &[Value], required: Option<Value>) -> Option<Reg> {
        let [(a, a_negated), (b, b_negated), (addend, subtracts)] = [0, 1, 2].map(|place| self.unsigned(args[place]));
        let signs = 2 * usize::from(a_negated != b_negated) + usize::from(subtracts);
        let (a, b) = self.memory_last(a, b);
        let is_spent = |value| self.dies_here(value) && !self.is_foldable(value);
        let spent_factor = [(a, b), (b, a)].into_iter().find(|&(factor, _)| is_spent(factor));
        let (forms, [overwritten, middle, last]) = match spent_factor.filter(|_| !is_spent(addend)) {
            _ if required == Some(addend) => (FUSED_INTO_ADDEND, [addend, a, b]),
            _ if required == Some(a) => (FUSED_FACTOR_LAST, [a, addend, b]),
            _ if required == Some(b) => (FUSED_FACTOR_LAST, [b, addend, a]),
            _ if required.is_some() => return None,
            Some((spent, other)) if self.wants_memory(addend) > self.wants_memory(other) => {
                (FUSED_ADDEND_LAST, [spent, other, addend])
            }
            Some((spent, other)) => (FUSED_FACTOR_LAST, [spent, addend, other]),
            // A factor that must be loaded anyway may as well be loaded into the result.
            None if !self.dies_here(addend) && self.dies_here(a) => (FUSED_FACTOR_LAST, [a, addend, b]),
            None if !self.dies_here(addend) && self.dies_here(b) => (FUSED_FACTOR_LAST, [b, addend, a]),
            None => (FUSED_INTO_ADDEND, [addend, a, b]),
        };
        let mnemonic = by_float(ty, forms[signs]);
        let (overwritten, inputs) =
            (self.reg(overwritten), [Arg::Use(self.reg(middle)), self.last_source(mnemonic, last)]);
        Some(self.update(mnemonic, overwritten, &inputs))
    }
}
