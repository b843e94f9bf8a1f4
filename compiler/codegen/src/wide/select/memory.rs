//! Addresses, loads and stores.

use super::constants::lanes;
use super::{Selector, by_float, by_lane};
use crate::code::Place;
use crate::legalize::is_small_vector;
use crate::wide::machine::{Arg, Base, Kind, Mem, Reg};
use crate::wide::registers::Class;
use farro_ir::low::{Access, InstKind, Spread, Value};
use farro_ir::{ObjectId, Op, Scalar, Symbol, Type};
use iced_x86::Mnemonic::{self, *};

/// By the size of an index, then that of an element.
const GATHERS: [[Mnemonic; 2]; 2] = [[Vgatherdps, Vgatherdpd], [Vgatherqps, Vgatherqpd]];
const SCATTERS: [[Mnemonic; 2]; 2] = [[Vscatterdps, Vscatterdpd], [Vscatterqps, Vscatterqpd]];

/// `value * scale + offset`
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    scale: u8,
    offset: i32,
}

fn stored_bytes(ty: Type) -> u8 {
    ty.scalar.bytes() as u8 * ty.lanes
}

impl Selector<'_> {
    pub(super) fn is_volatile(&self, access: Access) -> bool {
        self.function.objects[access.object].volatile
    }

    pub(super) fn symbol_address(&mut self, symbol: &Symbol) -> Reg {
        let result = self.temp(Class::General, 8);
        self.produce(Kind::Address(symbol.clone()), result, &[])
    }

    pub(super) fn static_address(&mut self, object: ObjectId) -> Reg {
        let Place::Static { symbol, offset } = Place::of(&self.function.objects, object) else {
            unreachable!("addresses on the stack are made where they are used")
        };
        let start = self.symbol_address(symbol);
        let sum = match i32::try_from(offset) {
            Ok(0) => return start,
            Ok(offset) => Mem::at(Base::Reg(start.id), offset),
            Err(_) => Mem { index: Some(self.integer(offset).sized(8)), ..Mem::at(Base::Reg(start.id), 0) },
        };
        self.make_in(Lea, Class::General, 8, &[Arg::Mem(sum)])
    }

    /// Where in the frame `value` points, if it is the address of a local.
    fn stack_offset(&mut self, value: Value) -> Option<i32> {
        let InstKind::Base(object) = self.definitions.inst(value)?.kind else { return None };
        let Place::Stack { bytes } = Place::of(&self.function.objects, object) else { return None };
        Some(*self.slots[object].get_or_insert_with(|| {
            let offset = self.stack_bytes.next_multiple_of(if bytes >= 64 { 64 } else { 16 });
            self.stack_bytes = offset.saturating_add(bytes.max(1)).min(u32::MAX.into());
            offset as i32
        }))
    }

    pub(super) fn stack_address(&mut self, value: Value) -> Option<Reg> {
        let local = Mem::at(Base::Stack, self.stack_offset(value)?);
        Some(self.make_in(Lea, Class::General, 8, &[Arg::Mem(local)]))
    }

    /// The operation behind `value`, unless this loop has its result in a register anyway.
    fn absorbable(&self, value: Value) -> Option<(Op, Value, Value)> {
        match self.definitions.op(value).filter(|_| !(self.needed[value] && self.is_in_this_loop(value)))? {
            (op @ (Op::Add | Op::Mul), &[a, b]) if self.definitions.int(a).is_some() => Some((op, b, a)),
            (op, &[a, b]) => Some((op, a, b)),
            _ => None,
        }
    }

    /// Takes constant additions out of `value`, and constant factors up to `max_scale`.
    fn term(&self, value: Value, offset: i32, max_scale: u8) -> Term {
        let mut term = Term { value, scale: 1, offset };
        let step = |term: Term| {
            let (op, value, constant) = self.absorbable(term.value)?;
            let constant = i32::try_from(self.definitions.int(constant)?).ok()?;
            let (factor, addend) = match (op, constant) {
                (Op::Add, _) => (1, constant),
                (Op::Sub, _) => (1, constant.checked_neg()?),
                (Op::Shl, 0..=3) => (1 << constant, 0),
                (Op::Mul, 1 | 2 | 4 | 8) => (constant as u8, 0),
                _ => return None,
            };
            let offset = term.offset.checked_add(addend.checked_mul(term.scale.into())?)?;
            Some(Term { value, scale: term.scale * factor, offset }).filter(|term| term.scale <= max_scale)
        };
        // The limit keeps a long chain of additions from costing quadratic time.
        for _ in 0..4 {
            let Some(next) = step(term) else { break };
            term = next;
        }
        term
    }

    fn based_on(&mut self, value: Value, offset: i32) -> Mem {
        match self.stack_offset(value).and_then(|local| local.checked_add(offset)) {
            Some(offset) => Mem::at(Base::Stack, offset),
            None => Mem::at(Base::Reg(self.reg(value).id), offset),
        }
    }

    /// `a + b + offset`
    pub(super) fn sum(&mut self, a: Value, b: Value, offset: i32) -> Mem {
        for (value, constant) in [(a, b), (b, a)] {
            let constant = self.definitions.int(constant).and_then(|constant| i32::try_from(constant).ok());
            if let Some(offset) = constant.and_then(|constant| constant.checked_add(offset)) {
                let term = self.term(value, offset, 1);
                return self.based_on(term.value, term.offset);
            }
        }
        let is_index_first = self.term(a, 0, 8).scale > 1 || self.stack_offset(b).is_some();
        let (base, index) = if is_index_first { (b, a) } else { (a, b) };
        let index = self.term(index, offset, 8);
        let base = self.term(base, index.offset, 1);
        let (based, index_reg) = (self.based_on(base.value, base.offset), self.reg(index.value).sized(8));
        Mem { index: Some(index_reg), scale: index.scale, ..based }
    }

    fn address(&mut self, value: Value, offset: i32) -> Mem {
        let Term { value, offset, .. } = self.term(value, offset, 1);
        match self.absorbable(value) {
            // A sum made outside the loop takes one register there, and its parts would take two.
            Some((Op::Add, a, b)) if self.is_in_this_loop(value) => self.sum(a, b, offset),
            _ => self.based_on(value, offset),
        }
    }

    /// The address and offset from which `value` was loaded, if memory has not changed since.
    fn still_in_memory(&self, value: Value) -> Option<(Value, i32)> {
        if self.defined_at[value].stretch != self.here.stretch || is_small_vector(self.ty(value)) {
            return None;
        }
        let inst = self.definitions.inst(value)?;
        match inst.kind {
            InstKind::Load(access) if access.is_dense() && !self.is_volatile(access) => {
                Some((inst.args[0], access.offset))
            }
            InstKind::Op(Op::Extract(lane)) => self.lane_in_memory(inst.args[0], lane),
            _ => None,
        }
    }

    fn lane_in_memory(&self, vector: Value, lane: u8) -> Option<(Value, i32)> {
        let (address, offset) = self.still_in_memory(vector)?;
        Some((address, offset.checked_add(i32::from(lane) * self.ty(vector).scalar.bytes() as i32)?))
    }

    pub(super) fn is_foldable(&self, value: Value) -> bool {
        self.use_counts[value] == 1 && self.still_in_memory(value).is_some()
    }

    /// The memory that holds `value`, if this is its only use.
    pub(super) fn memory(&mut self, value: Value) -> Option<Mem> {
        let (address, offset) = self.still_in_memory(value).filter(|_| self.use_counts[value] == 1)?;
        Some(self.address(address, offset).sized(self.bytes(self.ty(value))))
    }

    pub(super) fn broadcast_memory(&mut self, value: Value) -> Option<Mem> {
        let scalar = self.definitions.operand_of(Op::Splat, value).filter(|_| self.use_counts[value] == 1)?;
        Some(Mem { broadcast: true, ..self.memory(scalar)? })
    }

    /// One lane of a vector, read again from memory.
    pub(super) fn reload_lane(&mut self, ty: Type, vector: Value, lane: u8) -> Option<Reg> {
        let (address, offset) = self.lane_in_memory(vector, lane)?;
        let mem = self.address(address, offset);
        Some(self.read(ty, mem))
    }

    fn move_mnemonic(&self, ty: Type) -> Mnemonic {
        match self.class(ty) {
            Class::General => Mov,
            _ if ty.has_byte_lanes() && self.has_avx512 => Vmovdqu8,
            _ => by_float(ty, [Vmovss, Vmovsd, Vmovups, Vmovupd]),
        }
    }

    pub(super) fn read(&mut self, ty: Type, mem: Mem) -> Reg {
        let bytes = self.bytes(ty);
        let (mnemonic, source) = (if bytes < 4 { Movzx } else { self.move_mnemonic(ty) }, Arg::Mem(mem.sized(bytes)));
        self.make_in(mnemonic, self.class(ty), bytes.max(4), &[source])
    }

    pub(super) fn write(&mut self, mem: Mem, value: Value) {
        let ty = self.ty(value);
        let bits = self.definitions.constant(value).filter(|_| !ty.is_vector());
        let (mnemonic, source) = match (bits.map(|bits| i32::try_from(bits.signed())), self.definitions.op(value)) {
            (Some(Ok(bits)), _) => (Mov, Arg::Imm(bits.into())),
            (_, Some((Op::Extract(lane), &[vector])))
                if lane % 2 == 1
                    && self.bytes(ty) == 8
                    && self.use_counts[value] == 1
                    && self.is_in_this_block(value) =>
            {
                (Vmovhpd, Arg::Use(self.piece(vector, lane / 2)))
            }
            _ => (self.move_mnemonic(ty), Arg::Use(self.reg(value))),
        };
        self.emit(mnemonic, &[Arg::Mem(mem.sized(self.bytes(ty))), source]);
    }

    pub(super) fn prefetch(&mut self, address: Value) {
        let mem = self.address(address, 0);
        self.emit(Prefetcht0, &[Arg::Mem(mem)]);
    }

    pub(super) fn load(&mut self, access: Access, ty: Type, args: &[Value]) -> Reg {
        if access.spread != Spread::Packed {
            let result = self.temp_for(ty);
            let mem = self.indexed_address(access, args);
            self.indexed(GATHERS, access, ty, args, [Arg::EarlyDef(result), mem]);
            return result;
        }
        let mem = self.address(args[0], access.offset).sized(self.bytes(ty));
        if is_small_vector(ty) {
            let mask = access.masked.then(|| Arg::Zeroing(self.reg(args[1]).id));
            let inputs: Vec<Arg> = [Arg::Mem(mem.sized(stored_bytes(ty)))].into_iter().chain(mask).collect();
            return self.make(if ty.scalar == Scalar::I8 { Vpmovsxbd } else { Vpmovsxwd }, ty, &inputs);
        }
        if !access.masked {
            return self.read(ty, mem);
        }
        let mask = self.mask_for(ty, args[1]);
        if self.has_avx512 {
            self.make(self.move_mnemonic(ty), ty, &[Arg::Mem(mem), Arg::Zeroing(mask.id)])
        } else {
            self.make(by_lane(ty, [Vmaskmovps, Vmaskmovpd]), ty, &[Arg::Use(mask), Arg::Mem(mem)])
        }
    }

    pub(super) fn store(&mut self, access: Access, args: &[Value]) {
        let value = args[args.len() - 1];
        let ty = self.ty(value);
        if access.spread != Spread::Packed {
            let operands = [self.indexed_address(access, args), Arg::Use(self.reg(value))];
            return self.indexed(SCATTERS, access, ty, args, operands);
        }
        let mem = self.address(args[0], access.offset).sized(self.bytes(ty));
        if is_small_vector(ty) {
            return self.store_small(mem.sized(stored_bytes(ty)), value, access.masked.then(|| args[1]));
        }
        if !access.masked {
            return self.write(mem, value);
        }
        let (mask, value) = (self.mask_for(ty, args[1]), Arg::Use(self.reg(value)));
        if self.has_avx512 {
            self.emit(self.move_mnemonic(ty), &[Arg::Mem(mem), value, Arg::Merging(mask.id)]);
        } else {
            self.emit(by_lane(ty, [Vpmaskmovd, Vpmaskmovq]), &[Arg::Mem(mem), Arg::Use(mask), value]);
        }
    }

    fn store_small(&mut self, mem: Mem, value: Value, mask: Option<Value>) {
        let (ty, words) = (self.ty(value), Arg::Use(self.reg(value)));
        if self.has_avx512 {
            let mask = mask.map(|mask| Arg::Merging(self.reg(mask).id));
            let args: Vec<Arg> = [Arg::Mem(mem), words].into_iter().chain(mask).collect();
            return self.emit(if ty.scalar == Scalar::I8 { Vpmovdb } else { Vpmovdw }, &args);
        }
        // Each half of the register packs its own four lanes.
        let size = ty.scalar.bytes() as u8;
        let order =
            self.bytes_source(lanes(self.bytes(ty), 1, |byte| ((byte / size * 4 + byte % size) % 16).into()), None);
        let mut packed = self.make(Vpshufb, ty, &[words, order]);
        if ty.lanes == 8 {
            let order = if size == 1 { [0, 4, 0, 0, 0, 0, 0, 0] } else { [0, 1, 4, 5, 0, 0, 0, 0] };
            packed = self.permute(ty.with_scalar(Scalar::I32), &order, Arg::Use(packed));
        }
        let mnemonic = [Vmovd, Vmovq, Vmovups][usize::from(mem.bytes / 8)];
        self.emit(mnemonic, &[Arg::Mem(mem), Arg::Use(packed.sized(16))]);
    }

    fn indexed_address(&mut self, access: Access, args: &[Value]) -> Arg {
        let Spread::Indexed { scale } = access.spread else { unreachable!("strided accesses are not legal") };
        let base = self.term(args[0], access.offset, 1);
        let index = Some(self.reg(args[1]));
        Arg::Mem(Mem { index, scale, ..self.based_on(base.value, base.offset) })
    }

    fn indexed(&mut self, table: [[Mnemonic; 2]; 2], access: Access, ty: Type, args: &[Value], operands: [Arg; 2]) {
        let mnemonic = by_lane(ty, table[usize::from(self.ty(args[1]).scalar.bytes() == 8)]);
        let mask = access.masked.then(|| Arg::Use(self.mask_for(ty, args[2])));
        let spoiled = self.temp(if self.has_avx512 { Class::Mask } else { Class::Vector }, self.bytes(ty));
        self.push(Kind::Indexed(mnemonic), operands.into_iter().chain([Arg::EarlyDef(spoiled)]).chain(mask).collect());
    }
}
