//! Chooses machine instructions for a legal function.
//!
//! Selection runs backwards, from uses to definitions. A use that absorbs its operand's instruction, as an address or a
//! comparison or a load, never asks for that operand's register; what nothing asks for is not emitted.

mod bytes;
mod constants;
mod control;
mod float;
mod halves;
mod integer;
mod lanes;
mod masks;
mod memory;
mod shuffles;

use super::machine::{Arg, Args, Inst, Kernel, Kind, Loop, MachineBlock, Reg, Role};
use super::registers::{Class, Virtual};
use crate::Error;
use crate::code::{MAX_FRAME_BYTES, frame_too_large};
use crate::definitions::Definitions;
use crate::legalize::{Legal, is_small_vector};
use constants::Constants;
use cranelift_entity::{EntityRef, SecondaryMap};
use farro_analysis::natural_loops::{Loops, NaturalLoop};
use farro_ir::low::{self, BlockId, Function, InstKind, Terminator, Value};
use farro_ir::{Isa, ObjectId, Op, Scalar, Type};
use farro_source::Span;
use iced_x86::Mnemonic;

use rustc_hash::FxHashMap;

/// A point in the function. Memory does not change between two points with the same `stretch`.
#[derive(Clone, Copy, Default)]
struct Point {
    block: Option<BlockId>,
    stretch: u32,
}

struct Selector<'a> {
    function: &'a Function,
    definitions: &'a Definitions,
    loops: Loops,
    has_avx512: bool,
    defined_at: SecondaryMap<Value, Point>,
    use_counts: SecondaryMap<Value, u32>,
    /// Whether something already selected, and so later in the function, reads the value's register.
    needed: SecondaryMap<Value, bool>,
    first_stretches: SecondaryMap<BlockId, u32>,
    numbers: SecondaryMap<BlockId, Option<usize>>,
    slots: SecondaryMap<ObjectId, Option<i32>>,
    stack_bytes: u64,
    constants: Constants,
    kernel: Kernel,
    here: Point,
    span: Span,
    /// What the current instruction has become so far.
    out: Vec<Inst>,
}

pub fn select(legal: &Legal) -> Result<Kernel, Error> {
    let function = &legal.function;
    let (loops, has_avx512) = (Loops::new(function, &legal.cfg), function.isa == Isa::Avx512);
    let aliases = vec![None; function.values.len()];
    let mut selector = Selector {
        function,
        definitions: &legal.definitions,
        has_avx512,
        defined_at: SecondaryMap::new(),
        use_counts: SecondaryMap::new(),
        needed: SecondaryMap::new(),
        first_stretches: SecondaryMap::new(),
        numbers: SecondaryMap::new(),
        slots: SecondaryMap::new(),
        stack_bytes: control::outgoing_bytes(function),
        constants: Constants::default(),
        loops,
        kernel: Kernel {
            aliases,
            vector_bytes: 16,
            has_avx512,
            narrower: function.narrower.clone(),
            ..Kernel::default()
        },
        here: Point::default(),
        span: function.span,
        out: Vec::new(),
    };
    selector.survey();
    selector.budget_constants(&legal.cfg);
    legal.cfg.order.iter().rev().for_each(|&block| selector.block(block));
    legal.cfg.order.iter().for_each(|&block| selector.drop_repeats(block));
    if selector.stack_bytes > MAX_FRAME_BYTES {
        return Err(frame_too_large());
    }
    Ok(Kernel { stack_bytes: selector.stack_bytes as u32, ..selector.kernel })
}

fn changes_memory(inst: &low::Inst) -> bool {
    matches!(inst.kind, InstKind::Store(_) | InstKind::Call { .. })
}

/// The mnemonic for `ty`, from those for one `f32`, one `f64`, and vectors of each.
fn by_float(ty: Type, mnemonics: [Mnemonic; 4]) -> Mnemonic {
    mnemonics[2 * usize::from(ty.is_vector()) + usize::from(ty.scalar.bytes() == 8)]
}

/// The mnemonic for `ty`, from those for 32-bit and 64-bit lanes.
fn by_lane(ty: Type, mnemonics: [Mnemonic; 2]) -> Mnemonic {
    mnemonics[usize::from(ty.scalar.bytes() == 8)]
}

impl Selector<'_> {
    /// Counts uses, places definitions, and makes the machine blocks.
    fn survey(&mut self) {
        let mut stretch = 0;
        for &id in &self.function.layout {
            let block = &self.function.blocks[id];
            stretch += 1;
            self.first_stretches[id] = stretch;
            block.uses().for_each(|value| self.use_counts[value] += 1);
            block.params.iter().for_each(|&param| self.defined_at[param] = Point { block: Some(id), stretch });
            for inst in &block.insts {
                stretch += u32::from(changes_memory(inst));
                inst.results.iter().for_each(|&value| self.defined_at[value] = Point { block: Some(id), stretch });
            }
            let (cold, heads) = (self.is_cold(id), self.loops.headed_by(id));
            let role =
                if heads.is_some_and(|head| self.loops[head].is_innermost) { Role::LoopHead } else { Role::Plain };
            self.numbers[id] = Some(self.kernel.blocks.len());
            let innermost = self.loops.innermost(id).map(EntityRef::index);
            self.kernel.blocks.push(MachineBlock { role, cold, innermost, ..MachineBlock::default() });
            if !matches!(block.terminator, Terminator::Jump(_)) {
                let edges = block.terminator.edges().len();
                self.kernel.blocks.extend((0..edges).map(|_| MachineBlock { role: Role::Edge, ..Default::default() }));
            }
        }
        let describe = |natural: &NaturalLoop| Loop {
            header: self.number(natural.header),
            parent: natural.parent.map(EntityRef::index),
        };
        self.kernel.loops = self.loops.values().map(describe).collect();
    }

    fn is_cold(&self, id: BlockId) -> bool {
        let block = &self.function.blocks[id];
        (block.cold || block.terminator == Terminator::Unreachable) && id != self.function.entry()
    }

    fn number(&self, block: BlockId) -> usize {
        self.numbers[block].expect("edges lead to blocks in the layout")
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        let changes = block.insts.iter().filter(|inst| changes_memory(inst)).count() as u32;
        self.here = Point { block: Some(id), stretch: self.first_stretches[id] + changes };
        self.span = block.insts.last().map_or(Span::default(), |inst| inst.span);
        self.terminator(id, &block.terminator);
        let mut backwards: Vec<Inst> = self.out.drain(..).rev().collect();
        for inst in block.insts.iter().rev() {
            self.here.stretch -= u32::from(changes_memory(inst));
            self.span = inst.span;
            self.inst(inst);
            backwards.extend(self.out.drain(..).rev());
        }
        let number = self.number(id);
        if id == self.function.entry() {
            self.span = Span::default();
            self.parameters(&block.params);
            backwards.extend(self.out.drain(..).rev());
        } else {
            self.kernel.blocks[number].params = block.params.iter().map(|&param| self.home(param)).collect();
        }
        backwards.reverse();
        self.kernel.blocks[number].insts = backwards;
    }

    fn inst(&mut self, inst: &low::Inst) {
        let args = &inst.args[..];
        let result = match inst.kind {
            InstKind::Store(access) => return self.store(access, args),
            InstKind::Call { ref callee, .. } => return self.call(callee, args, &inst.results),
            InstKind::Prefetch => return self.prefetch(args[0]),
            InstKind::Load(access) if self.needed[inst.results[0]] || self.is_volatile(access) => {
                self.load(access, self.ty(inst.results[0]), args)
            }
            _ if !self.needed[inst.results[0]] => return,
            InstKind::Op(op) => self.op(op, self.ty(inst.results[0]), args),
            InstKind::Shuffle(ref order) => self.shuffle(self.ty(args[0]), order, args[0], args[1]),
            InstKind::Base(object) => self.static_address(object),
            InstKind::Function(ref symbol) => self.symbol_address(symbol),
            InstKind::Const(_) | InstKind::Load(_) => unreachable!("constants are made where they are used"),
        };
        self.define(inst.results[0], result);
    }

    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Reg {
        if let Some(result) = self.byte_op(op, ty, args) {
            return result;
        }
        match op {
            Op::Cmp(cond) if ty.is_vector() => self.vector_compare(cond, args[0], args[1]),
            Op::Cmp(cond) => {
                let condition = self.compare(cond, args[0], args[1]);
                self.set_if(condition)
            }
            Op::Any => {
                let condition = self.test_any(args[0]);
                self.set_if(condition)
            }
            Op::Select if ty.is_vector() || ty.scalar.is_float() => self.blend(ty, args[0], args[1], args[2]),
            Op::Select => self.select_integer(args[0], args[1], args[2]),
            Op::Convert | Op::Narrow | Op::ZeroExtend if ty.is_vector() => self.vector_convert(op, ty, args[0]),
            Op::Convert | Op::Narrow | Op::ZeroExtend => self.convert(op, ty, args[0]),
            Op::Bitcast => self.bitcast(ty, args[0]),
            Op::Splat => self.splat(ty, args[0]),
            Op::Extract(lane) => self.extract(ty, args[0], lane),
            Op::Insert(lane) => self.insert(ty, args[0], lane, args[1]),
            Op::Reverse => self.reverse(ty, args[0]),
            _ if ty.scalar.is_float() => self.float_op(op, ty, args),
            _ if ty.is_vector() && self.class(ty) == Class::Mask => self.mask_logic(op, ty, args),
            _ if ty.is_vector() => self.vector_integer_op(op, ty, args),
            _ => self.integer_op(op, ty, args),
        }
    }

    /// Replaces each shared instruction that repeats an earlier one in its block.
    fn drop_repeats(&mut self, block: BlockId) {
        let number = self.number(block);
        let mut insts = std::mem::take(&mut self.kernel.blocks[number].insts);
        let mut seen: FxHashMap<(Mnemonic, u8, Args), Virtual> = FxHashMap::default();
        insts.retain(|inst| match (&inst.kind, &inst.args[..]) {
            (&Kind::Shared(mnemonic), [Arg::Def(result), inputs @ ..]) => {
                let first = *seen.entry((mnemonic, result.bytes, inputs.into())).or_insert(result.id);
                self.kernel.aliases[result.id.index()] = Some(first).filter(|&first| first != result.id);
                first == result.id
            }
            (Kind::Call(_), _) => {
                seen.clear();
                true
            }
            _ => true,
        });
        self.kernel.blocks[number].insts = insts;
    }

    fn ty(&self, value: Value) -> Type {
        self.function.values[value]
    }

    fn class(&self, ty: Type) -> Class {
        match ty.scalar {
            Scalar::Bool if ty.is_vector() && self.has_avx512 => Class::Mask,
            scalar if ty.is_vector() || scalar.is_float() => Class::Vector,
            _ => Class::General,
        }
    }

    fn bytes(&self, ty: Type) -> u8 {
        match ty.scalar {
            Scalar::Bool if ty.is_vector() && self.has_avx512 => ty.lanes / 8,
            Scalar::Bool if ty.is_vector() => 32,
            _ if is_small_vector(ty) => 4 * ty.lanes,
            scalar => scalar.bytes() as u8 * ty.lanes,
        }
    }

    fn note_size(&mut self, reg: Reg) -> Reg {
        self.kernel.vector_bytes = self.kernel.vector_bytes.max(reg.bytes);
        reg
    }

    fn temp(&mut self, class: Class, bytes: u8) -> Reg {
        self.kernel.aliases.push(None);
        self.note_size(Reg { id: Virtual { number: self.kernel.aliases.len() as u32 - 1, class }, bytes })
    }

    fn temp_for(&mut self, ty: Type) -> Reg {
        self.temp(self.class(ty), self.bytes(ty))
    }

    /// The register that bears the value's own number.
    fn home(&mut self, value: Value) -> Reg {
        let ty = self.ty(value);
        self.note_size(Reg { id: Virtual { number: value.as_u32(), class: self.class(ty) }, bytes: self.bytes(ty) })
    }

    fn define(&mut self, value: Value, reg: Reg) {
        self.kernel.aliases[value.index()] = Some(reg.id);
    }

    /// `value` in a register.
    fn reg(&mut self, value: Value) -> Reg {
        if let Some(reg) = self.constant_in_register(value).or_else(|| self.stack_address(value)) {
            return reg;
        }
        self.needed[value] = true;
        self.home(value)
    }

    /// `value` for an operand that may be a register or memory of just its size.
    fn source(&mut self, value: Value) -> Arg {
        self.constant_source(value, None)
            .or_else(|| self.memory(value).map(Arg::Mem))
            .unwrap_or_else(|| Arg::Any(self.reg(value)))
    }

    /// Like `source`, for the last input of `mnemonic`, which may be able to repeat one element.
    fn last_source(&mut self, mnemonic: Mnemonic, value: Value) -> Arg {
        let ty = self.ty(value);
        let element = ty.scalar.bytes() as u8;
        if !(self.has_avx512 && ty.is_vector() && super::form::can_broadcast(mnemonic, element)) {
            return self.source(value);
        }
        self.constant_source(value, Some(element))
            .or_else(|| self.broadcast_memory(value).map(Arg::Mem))
            .unwrap_or_else(|| self.source(value))
    }

    fn is_in_this_block(&self, value: Value) -> bool {
        self.defined_at[value].block == self.here.block
    }

    fn is_in_this_loop(&self, value: Value) -> bool {
        let innermost = |point: Point| self.loops.innermost(point.block?);
        innermost(self.defined_at[value]) == innermost(self.here)
    }

    /// Whether this looks like the last use of `value`, so that overwriting it costs no copy.
    fn dies_here(&self, value: Value) -> bool {
        !self.needed[value] && self.is_in_this_loop(value) && self.definitions.constant(value).is_none()
    }

    /// How much `value` gains from being the operand that may lie in memory.
    fn wants_memory(&self, value: Value) -> u8 {
        match value {
            _ if self.is_foldable(value) => 3,
            _ if self.definitions.constant(value).is_some() => 2,
            _ => u8::from(!self.is_in_this_loop(value)),
        }
    }

    /// The operands of a commutative operation, with the one that suits memory last.
    fn memory_last(&self, a: Value, b: Value) -> (Value, Value) {
        if self.wants_memory(a) > self.wants_memory(b) { (b, a) } else { (a, b) }
    }

    fn push(&mut self, kind: Kind, args: Args) {
        self.out.push(Inst { kind, args, span: self.span });
    }

    fn emit(&mut self, mnemonic: Mnemonic, args: &[Arg]) {
        self.push(Kind::Plain(mnemonic), args.into());
    }

    fn produce(&mut self, kind: Kind, result: Reg, inputs: &[Arg]) -> Reg {
        self.push(kind, std::iter::once(Arg::Def(result)).chain(inputs.iter().copied()).collect());
        result
    }

    /// Emits an instruction that writes a new register of this class and size.
    fn make_in(&mut self, mnemonic: Mnemonic, class: Class, bytes: u8, inputs: &[Arg]) -> Reg {
        let result = self.temp(class, bytes);
        self.produce(Kind::Plain(mnemonic), result, inputs)
    }

    fn make(&mut self, mnemonic: Mnemonic, ty: Type, inputs: &[Arg]) -> Reg {
        self.make_in(mnemonic, self.class(ty), self.bytes(ty), inputs)
    }

    /// Like `make_in`, for an instruction that several uses of a value may each ask for. It must not read memory.
    fn share(&mut self, mnemonic: Mnemonic, class: Class, bytes: u8, inputs: &[Arg]) -> Reg {
        let result = self.temp(class, bytes);
        self.produce(Kind::Shared(mnemonic), result, inputs)
    }

    /// Emits an instruction that overwrites its first input.
    fn update(&mut self, mnemonic: Mnemonic, first: Reg, others: &[Arg]) -> Reg {
        let result = self.temp(first.id.class, first.bytes);
        self.push(Kind::Plain(mnemonic), [Arg::Tied(result, first.id)].iter().chain(others).copied().collect());
        result
    }

    /// Emits `mnemonic result, a, b`, where `b` may lie in memory.
    fn binary(&mut self, mnemonic: Mnemonic, ty: Type, a: Value, b: Value) -> Reg {
        let inputs = [Arg::Use(self.reg(a)), self.last_source(mnemonic, b)];
        self.make(mnemonic, ty, &inputs)
    }

    fn commutative(&mut self, mnemonic: Mnemonic, ty: Type, a: Value, b: Value) -> Reg {
        let (a, b) = self.memory_last(a, b);
        self.binary(mnemonic, ty, a, b)
    }

    fn unary(&mut self, mnemonic: Mnemonic, ty: Type, value: Value) -> Reg {
        let source = self.source(value);
        self.make(mnemonic, ty, &[source])
    }
}
