//! Constants are made where they are used, wherever low IR put them.
//!
//! Floats and vectors come from a pool. An innermost loop with registers to spare loads them once, on its way in.

use super::Selector;
use crate::wide::machine::{Arg, Base, Inst, Mem, Reg};
use crate::wide::registers::Class;
use cranelift_entity::SecondaryMap;
use farro_analysis::natural_loops::{LoopId, NaturalLoop};
use farro_ir::low::{self, BlockId, Cfg, InstKind, Value};
use farro_ir::{Const, Op, Scalar, Type};
use iced_x86::Mnemonic::*;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// For operations that take several instructions.
const SCRATCH_REGISTERS: usize = 2;

pub type Bytes = SmallVec<[u8; 64]>;

#[derive(Default)]
pub struct Constants {
    pooled: FxHashMap<Bytes, i32>,
    hoisted: SecondaryMap<LoopId, Hoisted>,
}

#[derive(Clone, Default)]
struct Hoisted {
    spare_registers: usize,
    registers: Vec<(Bytes, Reg)>,
    loads: Vec<Inst>,
}

/// `bytes` bytes, made of lanes of `lane_bytes` with these bits.
pub fn lanes(bytes: u8, lane_bytes: u8, bits: impl Fn(u8) -> u128) -> Bytes {
    (0..bytes / lane_bytes).flat_map(|lane| bits(lane).to_le_bytes().into_iter().take(lane_bytes.into())).collect()
}

impl Selector<'_> {
    pub(super) fn budget_constants(&mut self, cfg: &Cfg) {
        for (id, natural) in self.loops.iter().filter(|(_, natural)| natural.is_innermost) {
            let outside = cfg.predecessors(natural.header).iter().filter(|&&from| !self.loops.contains(id, from));
            let edges = outside.flat_map(|&from| self.function.blocks[from].terminator.edges());
            if edges.filter(|edge| edge.to == natural.header).count() == 1 {
                self.constants.hoisted[id].spare_registers = self.spare_registers(id, natural);
            }
        }
    }

    /// A guess: what is left by the values that last the whole loop, and by its temporaries.
    fn spare_registers(&self, id: LoopId, natural: &NaturalLoop) -> usize {
        let hot =
            natural.blocks.iter().filter(|&&block| !self.is_cold(block)).map(|&block| &self.function.blocks[block]);
        if hot.clone().flat_map(|block| &block.insts).any(|inst| matches!(inst.kind, InstKind::Call { .. })) {
            return 0;
        }
        let is_invariant = |&value: &Value| {
            self.defined_at[value].block.is_some_and(|block| !self.loops.contains(id, block))
                && self.definitions.constant(value).is_none()
        };
        let carried = self.function.blocks[natural.header].params.iter().copied();
        let lasting = hot.clone().flat_map(|block| block.uses()).filter(is_invariant).chain(carried);
        let lasting: FxHashSet<Value> = lasting.filter(|&value| self.class(self.ty(value)) == Class::Vector).collect();
        let registers: usize = if self.has_avx512 { 32 } else { 16 };
        let temporaries = match hot.exactly_one() {
            Ok(only) => self.most_temporaries(only) + SCRATCH_REGISTERS,
            Err(_) => 4 + natural.size(self.function) / 12,
        };
        registers.saturating_sub(lasting.len() + temporaries)
    }

    /// The most vector registers that the results of `block` take at one time.
    fn most_temporaries(&self, block: &low::Block) -> usize {
        let is_held = |value: &&Value| {
            self.class(self.ty(**value)) == Class::Vector && self.definitions.constant(**value).is_none()
        };
        let results: FxHashSet<Value> =
            block.insts.iter().flat_map(|inst| &inst.results).filter(is_held).copied().collect();
        let (mut live, mut most) = (FxHashSet::<Value>::default(), 0);
        for inst in block.insts.iter().rev() {
            inst.results.iter().for_each(|result| _ = live.remove(result));
            live.extend(inst.args.iter().filter(|arg| results.contains(arg)));
            most = most.max(live.len());
        }
        most
    }

    /// Emits the loads that belong on the edge from here to `block`.
    pub(super) fn enter(&mut self, from: BlockId, block: BlockId) {
        if let Some(id) = self.loops.headed_by(block).filter(|&id| !self.loops.contains(id, from)) {
            self.out.append(&mut self.constants.hoisted[id].loads);
        }
    }

    /// One lane of a vector that is made of constants and lane numbers, in at most `depth` steps.
    fn lane_constant(&self, value: Value, lane: u8, depth: u32) -> Option<Const> {
        if let Some(constant) = self.definitions.constant(value) {
            return Some(constant);
        }
        let ty = self.ty(value);
        if let Some(low::Inst { kind: InstKind::Shuffle(order), args, .. }) = self.definitions.inst(value) {
            let from = order[usize::from(lane)] % (2 * ty.lanes);
            return self.lane_constant(args[usize::from(from / ty.lanes)], from % ty.lanes, depth.checked_sub(1)?);
        }
        match self.definitions.op(value).filter(|_| ty.is_vector())? {
            (Op::Iota, _) => Some(Const::number(ty.scalar, lane.into())),
            (op @ (Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Neg | Op::Convert | Op::Cmp(_)), args) => {
                let args = args.iter().map(|&arg| self.lane_constant(arg, lane, depth.checked_sub(1)?));
                farro_ir::fold(op, ty.scalar, &args.collect::<Option<SmallVec<[Const; 2]>>>()?)
            }
            _ => None,
        }
    }

    fn constant_bytes(&self, value: Value) -> Option<Bytes> {
        let ty = self.ty(value);
        let constants: SmallVec<[Const; 16]> =
            (0..ty.lanes).map(|lane| self.lane_constant(value, lane, 2)).collect::<Option<_>>()?;
        let bytes = self.bytes(ty);
        Some(lanes(bytes, bytes / ty.lanes, |lane| constants[usize::from(lane)].signed() as u128))
    }

    pub(super) fn constant_in_register(&mut self, value: Value) -> Option<Reg> {
        let ty = self.ty(value);
        Some(match self.class(ty) {
            Class::General => {
                let constant = self.definitions.constant(value)?;
                self.integer(constant.bits() as i64).sized(self.bytes(ty))
            }
            Class::Mask => {
                let bit = |lane| Some(i64::from(self.lane_constant(value, lane, 2)?.bits() != 0) << lane);
                let bits = (0..ty.lanes).try_fold(0, |bits, lane| Some(bits | bit(lane)?))?;
                self.mask_constant(ty, bits)
            }
            Class::Vector => {
                let bytes = self.constant_bytes(value)?;
                self.vector_constant(bytes)
            }
        })
    }

    /// Leaves the flags alone, so it may come between a comparison and its use.
    pub(super) fn integer(&mut self, value: i64) -> Reg {
        let bytes = if u32::try_from(value).is_ok() { 4 } else { 8 };
        self.make_in(Mov, Class::General, bytes, &[Arg::Imm(value)])
    }

    pub(super) fn mask_constant(&mut self, ty: Type, bits: i64) -> Reg {
        let bits = self.integer(bits);
        let (mnemonic, bits) = if ty.has_byte_lanes() { (Kmovq, bits.sized(8)) } else { (Kmovw, bits) };
        self.make(mnemonic, ty.with_scalar(Scalar::Bool), &[Arg::Use(bits)])
    }

    pub(super) fn vector_constant(&mut self, bytes: Bytes) -> Reg {
        self.hoisted(&bytes).unwrap_or_else(|| self.load_constant(&bytes))
    }

    pub(super) fn zero(&mut self, bytes: u8) -> Reg {
        self.vector_constant(lanes(bytes, 1, |_| 0))
    }

    fn load_constant(&mut self, bytes: &Bytes) -> Reg {
        let size = bytes.len() as u8;
        if bytes.iter().all(|&byte| byte == 0) {
            let zero = self.make_in(Vxorps, Class::Vector, 16, &[Arg::Same, Arg::Same]);
            return self.note_size(zero.sized(size));
        }
        let (mnemonic, read) = match size {
            4 => (Vmovss, &bytes[..]),
            8 => (Vmovsd, &bytes[..]),
            32.. if bytes[8..] == bytes[..bytes.len() - 8] => (Vbroadcastsd, &bytes[..8]),
            _ => (Vmovaps, &bytes[..]),
        };
        let pooled = Arg::Mem(self.pooled(read));
        self.make_in(mnemonic, Class::Vector, size, &[pooled])
    }

    fn hoisted(&mut self, bytes: &Bytes) -> Option<Reg> {
        let id = self.loops.innermost(self.here.block.filter(|&block| !self.is_cold(block))?)?;
        let hoisted = &self.constants.hoisted[id];
        if let Some(&(_, reg)) = hoisted.registers.iter().find(|(known, _)| known == bytes) {
            return Some(reg);
        }
        (hoisted.registers.len() < hoisted.spare_registers).then(|| {
            let reg = self.load_constant(bytes);
            let hoisted = &mut self.constants.hoisted[id];
            hoisted.loads.extend(self.out.pop().map(|load| Inst { span: Default::default(), ..load }));
            hoisted.registers.push((bytes.clone(), reg));
            reg
        })
    }

    fn pooled(&mut self, bytes: &[u8]) -> Mem {
        let pool = &mut self.kernel.pool;
        let offset = *self.constants.pooled.entry(bytes.into()).or_insert_with(|| {
            let offset = pool.len().next_multiple_of(bytes.len());
            pool.resize(offset, 0);
            pool.extend(bytes);
            offset as i32
        });
        Mem::at(Base::Pool, offset).sized(bytes.len() as u8)
    }

    /// A constant for an operand that may lie in memory, and that may repeat an element of `broadcast` bytes.
    pub(super) fn bytes_source(&mut self, bytes: Bytes, broadcast: Option<u8>) -> Arg {
        if let Some(reg) = self.hoisted(&bytes) {
            return Arg::Any(reg);
        }
        Arg::Mem(match broadcast.map(usize::from).filter(|&size| bytes[size..] == bytes[..bytes.len() - size]) {
            Some(size) => Mem { broadcast: true, ..self.pooled(&bytes[..size]) },
            None => self.pooled(&bytes),
        })
    }

    pub(super) fn constant_source(&mut self, value: Value, broadcast: Option<u8>) -> Option<Arg> {
        let ty = self.ty(value);
        match self.class(ty) {
            Class::Vector => self.constant_bytes(value).map(|bytes| self.bytes_source(bytes, broadcast)),
            Class::General if ty.scalar.is_int() => {
                self.constant_bytes(value).map(|bytes| Arg::Mem(self.pooled(&bytes)))
            }
            _ => None,
        }
    }

    /// These bits in every lane of a whole register for `ty`, for a bitwise operation.
    pub(super) fn pattern(&mut self, ty: Type, bits: u128) -> Arg {
        let bytes = self.bytes(ty).max(16);
        self.bytes_source(lanes(bytes, ty.scalar.bytes() as u8, |_| bits), None)
    }
}
