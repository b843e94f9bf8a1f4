//! Integer vector arithmetic, conversions, and the operations that move lanes.

use super::constants::lanes;
use super::{Selector, by_lane};
use crate::definitions::Extension;
use crate::wide::machine::{Arg, Reg};
use crate::wide::registers::Class;
use farro_ir::low::Value;
use farro_ir::{Op, Scalar, Type};
use iced_x86::Mnemonic::{self, *};
use smallvec::SmallVec;

/// The immediate of a shuffle that takes these 32-bit words.
fn words(order: [i64; 4]) -> Arg {
    Arg::Imm(order.iter().rev().fold(0, |bits, word| bits << 2 | word))
}

impl Selector<'_> {
    fn bitwise(&self, ty: Type, plain: Mnemonic, avx512: [Mnemonic; 2]) -> Mnemonic {
        if self.has_avx512 { by_lane(ty, avx512) } else { plain }
    }

    pub(super) fn complement(&mut self, value: Reg) -> Reg {
        let ones = self.bytes_source(lanes(value.bytes, 1, |_| u128::MAX), None);
        self.make_in(if self.has_avx512 { Vpxord } else { Vpxor }, Class::Vector, value.bytes, &[Arg::Use(value), ones])
    }

    /// Also serves AVX2's masks.
    pub(super) fn vector_integer_op(&mut self, op: Op, ty: Type, args: &[Value]) -> Reg {
        let (a, b) = (args[0], args[args.len() - 1]);
        if let Some((value, count)) = self.definitions.rotation(op, ty, args).filter(|_| self.has_avx512) {
            let inputs = [self.source(value), Arg::Imm(count)];
            return self.make(by_lane(ty, [Vprold, Vprolq]), ty, &inputs);
        }
        match op {
            Op::Add => self.commutative(by_lane(ty, [Vpaddd, Vpaddq]), ty, a, b),
            Op::Sub => self.binary(by_lane(ty, [Vpsubd, Vpsubq]), ty, a, b),
            Op::Mul if ty.scalar == Scalar::I32 => self.commutative(Vpmulld, ty, a, b),
            Op::Mul => match self.definitions.half_product(self.function, a, b) {
                Some(extension) => {
                    let mnemonic = if extension == Extension::Zero { Vpmuludq } else { Vpmuldq };
                    self.commutative(mnemonic, ty, self.low_half_holder(a), self.low_half_holder(b))
                }
                None => self.commutative(Vpmullq, ty, a, b),
            },
            Op::MulHigh => self.high_words_of_products(Vpmuldq, ty, a, b),
            Op::MulHighUnsigned => self.high_words_of_products(Vpmuludq, ty, a, b),
            Op::Min => self.commutative(by_lane(ty, [Vpminsd, Vpminsq]), ty, a, b),
            Op::Max => self.commutative(by_lane(ty, [Vpmaxsd, Vpmaxsq]), ty, a, b),
            Op::Abs => self.unary(by_lane(ty, [Vpabsd, Vpabsq]), ty, a),
            Op::Neg => {
                let inputs = [Arg::Use(self.zero(self.bytes(ty))), self.source(a)];
                self.make(by_lane(ty, [Vpsubd, Vpsubq]), ty, &inputs)
            }
            Op::And => match self.and_not(a, b) {
                Some((a, b)) => self.binary(self.bitwise(ty, Vpandn, [Vpandnd, Vpandnq]), ty, a, b),
                None => self.commutative(self.bitwise(ty, Vpand, [Vpandd, Vpandq]), ty, a, b),
            },
            Op::Or => self.commutative(self.bitwise(ty, Vpor, [Vpord, Vporq]), ty, a, b),
            Op::Xor => self.commutative(self.bitwise(ty, Vpxor, [Vpxord, Vpxorq]), ty, a, b),
            Op::Not => {
                let value = self.reg(a);
                self.complement(value)
            }
            Op::Shl => self.vector_shift([Vpslld, Vpsllq], [Vpsllvd, Vpsllvq], a, b),
            Op::ShrLogical => self.vector_shift([Vpsrld, Vpsrlq], [Vpsrlvd, Vpsrlvq], a, b),
            Op::ShrArithmetic => self.vector_shift([Vpsrad, Vpsraq], [Vpsravd, Vpsravq], a, b),
            _ => unreachable!("{op:?} on {ty} is not legal"),
        }
    }

    /// A value with the same low half as `value`, skipping an `And` that only clears the high one.
    fn low_half_holder(&self, value: Value) -> Value {
        match self.definitions.op(value) {
            Some((Op::And, &[whole, mask])) if self.definitions.int(mask) == Some(u32::MAX.into()) => whole,
            _ => value,
        }
    }

    /// `multiply` gives the 64-bit products of the even lanes.
    fn high_words_of_products(&mut self, multiply: Mnemonic, ty: Type, a: Value, b: Value) -> Reg {
        let is_uniform = [a, b].map(|value| self.definitions.constant(value).is_some());
        let even = [a, b].map(|value| Arg::Use(self.reg(value)));
        let odd = [0, 1].map(|side| match is_uniform[side] {
            true => even[side],
            false => Arg::Use(self.make(Vpshufd, ty, &[even[side], words([1, 1, 3, 3])])),
        });
        let [even, odd] = [even, odd].map(|factors| Arg::Use(self.make(multiply, ty, &factors)));
        let highs = self.make(Vshufps, ty, &[even, odd, words([1, 3, 1, 3])]);
        self.make(Vpshufd, ty, &[Arg::Use(highs), words([0, 2, 1, 3])])
    }

    fn vector_shift(&mut self, by_constant: [Mnemonic; 2], by_lanes: [Mnemonic; 2], value: Value, count: Value) -> Reg {
        let ty = self.ty(value);
        let Some(count) = self.definitions.int(count) else {
            return self.binary(by_lane(ty, by_lanes), ty, value, count);
        };
        let value = Arg::Use(self.reg(value));
        self.make(by_lane(ty, by_constant), ty, &[value, Arg::Imm((count as u64).min(255) as i64)])
    }

    pub(super) fn vector_convert(&mut self, op: Op, ty: Type, value: Value) -> Reg {
        use Scalar::*;
        let mnemonic = match (self.ty(value).scalar, ty.scalar) {
            (I32, I64) if op == Op::ZeroExtend => Vpmovzxdq,
            (I32, I64) => Vpmovsxdq,
            (I64, I32) => {
                let long = self.reg(value);
                return if self.has_avx512 { self.make(Vpmovqd, ty, &[Arg::Use(long)]) } else { self.low_words(long) };
            }
            (F32, F64) => Vcvtps2pd,
            (F64, F32) => Vcvtpd2ps,
            (I32, F32) => Vcvtdq2ps,
            (I32, F64) => Vcvtdq2pd,
            (I64, F32) => Vcvtqq2ps,
            (I64, F64) => Vcvtqq2pd,
            (F32, I32) => Vcvttps2dq,
            (F64, I32) => Vcvttpd2dq,
            (F32, I64) => Vcvttps2qq,
            (F64, I64) => Vcvttpd2qq,
            (from, _) => unreachable!("converting {from} to {ty} is not legal"),
        };
        self.unary(mnemonic, ty, value)
    }

    /// The low halves of the four 64-bit lanes of an AVX2 register.
    pub(super) fn low_words(&mut self, long: Reg) -> Reg {
        let high = self.make_in(Vextractf128, Class::Vector, 16, &[Arg::Use(long), Arg::Imm(1)]);
        self.make_in(Vshufps, Class::Vector, 16, &[Arg::Use(long.sized(16)), Arg::Use(high), words([0, 2, 0, 2])])
    }

    pub(super) fn splat(&mut self, ty: Type, scalar: Value) -> Reg {
        let for_floats = by_lane(ty, [Vbroadcastss, if ty.lanes == 2 { Vmovddup } else { Vbroadcastsd }]);
        if let Some(mem) = self.memory(scalar) {
            return self.make(for_floats, ty, &[Arg::Mem(mem)]);
        }
        let source = if self.has_avx512 { self.reg(scalar) } else { self.in_low_lane(scalar) };
        let mnemonic = if ty.scalar.is_float() { for_floats } else { by_lane(ty, [Vpbroadcastd, Vpbroadcastq]) };
        self.make(mnemonic, ty, &[Arg::Use(source)])
    }

    fn in_low_lane(&mut self, scalar: Value) -> Reg {
        let ty = self.ty(scalar);
        if ty.scalar.is_float() {
            return self.reg(scalar).sized(16);
        }
        let source = self.source(scalar);
        self.make_in(by_lane(ty, [Vmovd, Vmovq]), Class::Vector, 16, &[source])
    }

    /// The 128 bits of `vector` with this number.
    pub(super) fn piece(&mut self, vector: Value, number: u8) -> Reg {
        let whole = self.reg(vector);
        let mnemonic = if self.has_avx512 { Vextractf32x4 } else { Vextractf128 };
        match number {
            0 => whole.sized(16),
            _ => self.share(mnemonic, Class::Vector, 16, &[Arg::Use(whole), Arg::Imm(number.into())]),
        }
    }

    pub(super) fn extract(&mut self, ty: Type, vector: Value, lane: u8) -> Reg {
        if ty.scalar == Scalar::Bool {
            let flags = self.test_lane(vector, lane);
            return self.set_if(flags);
        }
        if let Some(reloaded) = self.reload_lane(ty, vector, lane) {
            return reloaded;
        }
        let per_piece = 16 / self.bytes(ty);
        let (piece, lane) = (self.piece(vector, lane / per_piece), lane % per_piece);
        let (source, place) = (Arg::Use(piece), Arg::Imm(lane.into()));
        match (ty.scalar.is_float(), lane) {
            (true, 0) => piece,
            (true, _) => self.make(by_lane(ty, [Vshufps, Vshufpd]), ty, &[source, source, place]),
            (false, 0) => self.make(by_lane(ty, [Vmovd, Vmovq]), ty, &[source]),
            (false, _) => self.make(by_lane(ty, [Vpextrd, Vpextrq]), ty, &[source, place]),
        }
    }

    /// Every lane's scalar, if a chain of insertions that ends with this one says what they all are.
    fn known_lanes(&self, ty: Type, mut rest: Value, lane: u8, scalar: Value) -> Option<SmallVec<[Value; 16]>> {
        let mut known: SmallVec<[Option<Value>; 16]> = smallvec::smallvec![None; ty.lanes.into()];
        known[usize::from(lane)] = Some(scalar);
        for _ in 1..ty.lanes {
            let (lane, scalar) = match self.definitions.op(rest).filter(|_| self.is_in_this_loop(rest))? {
                (Op::Insert(lane), &[before, scalar]) => {
                    rest = before;
                    (usize::from(lane), scalar)
                }
                (Op::Splat, &[scalar]) => (known.iter().position(Option::is_none)?, scalar),
                _ => return None,
            };
            known[lane].get_or_insert(scalar);
        }
        known.into_iter().collect()
    }

    pub(super) fn insert(&mut self, ty: Type, vector: Value, lane: u8, scalar: Value) -> Reg {
        if let Some(scalars) = self.known_lanes(ty, vector, lane, scalar) {
            return self.assemble(ty, &scalars);
        }
        let (old, new) = (Arg::Use(self.reg(vector)), Arg::Use(self.splat(ty, scalar)));
        if self.has_avx512 {
            let mask = self.mask_constant(ty, 1 << lane);
            self.make(by_lane(ty, [Vblendmps, Vblendmpd]), ty, &[old, new, Arg::Merging(mask.id)])
        } else {
            self.make(by_lane(ty, [Vblendps, Vblendpd]), ty, &[old, new, Arg::Imm(1 << lane)])
        }
    }

    /// Builds each half of a vector, down to 128 bits, and joins them.
    fn assemble(&mut self, ty: Type, scalars: &[Value]) -> Reg {
        let bytes = scalars.len() as u8 * ty.scalar.bytes() as u8;
        if bytes > 16 {
            let (low, high) = scalars.split_at(scalars.len() / 2);
            let (low, high) = (self.assemble(ty, low).sized(bytes), self.assemble(ty, high));
            let mnemonic = match bytes {
                64 => Vinsertf64x4,
                _ if self.has_avx512 => Vinsertf32x4,
                _ => Vinsertf128,
            };
            return self.make_in(mnemonic, Class::Vector, bytes, &[Arg::Use(low), Arg::Use(high), Arg::Imm(1)]);
        }
        let first = self.in_low_lane(scalars[0]);
        (1..).zip(&scalars[1..]).fold(first, |piece, (lane, &scalar)| {
            let piece = Arg::Use(piece);
            let (mnemonic, inputs) = match ty.scalar {
                Scalar::F64 if self.is_foldable(scalar) => (Vmovhpd, vec![piece, self.source(scalar)]),
                Scalar::F64 => (Vunpcklpd, vec![piece, Arg::Use(self.reg(scalar))]),
                Scalar::F32 => (Vinsertps, vec![piece, self.source(scalar), Arg::Imm(lane << 4)]),
                _ => (by_lane(ty, [Vpinsrd, Vpinsrq]), vec![piece, self.source(scalar), Arg::Imm(lane)]),
            };
            self.make_in(mnemonic, Class::Vector, 16, &inputs)
        })
    }

    pub(super) fn reverse(&mut self, ty: Type, vector: Value) -> Reg {
        let source = self.source(vector);
        self.permute(ty, &(0..ty.lanes).rev().collect::<Vec<_>>(), source)
    }
}
