//! Rewrites a function so that it uses only operations that its back end has instructions for.
//!
//! Every rewrite gives exactly the bits of the original, and none adds a branch. What a rewrite emits is itself
//! rewritten, so each rule need only take one step.

mod abi;
mod interleaved;
mod lane_order;
mod memory;
mod scalar;
mod shuffles;
mod small;
mod vector;

pub use small::is_small_vector;

use crate::definitions::Definitions;
use farro_ir::low::{Access, Cfg, Function, Inst, InstKind, Substitution, Terminator, Value, Values};
use farro_ir::{Cond, Const, Effect, Isa, Object, ObjectId, Op, Scalar, Storage, Symbol, Type};
use farro_source::Span;
use farro_targets::Machine;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// A function that its back end can take as it is. Every block in its layout is reachable.
pub struct Legal {
    pub function: Function,
    pub definitions: Definitions,
    pub cfg: Cfg,
}

pub fn legalize(function: &Function, machine: &Machine) -> Legal {
    let mut function = function.clone();
    let cfg = Cfg::new(&function);
    function.remove_unreachable(&cfg);
    let mut legalizer = Legalizer {
        span: function.span,
        function,
        machine,
        definitions: Definitions::default(),
        replaced: Substitution::default(),
        out: Vec::new(),
        idle_lane_slot: None,
        spread_masks: FxHashMap::default(),
        delayed: FxHashSet::default(),
    };
    let result_address = legalizer.signature();
    for &id in &cfg.order {
        let mut block = std::mem::take(&mut legalizer.function.blocks[id]);
        legalizer.out.reserve(block.insts.len());
        legalizer.spread_masks.clear();
        let mut pending = VecDeque::from(block.insts);
        pending.retain(|inst| !matches!(&inst.kind, InstKind::Call { callee: Some(name), .. } if name.as_str() == farro_ir::high::Call::FENCE));
        while let Some(inst) = pending.pop_front() {
            if let Some(inst) = legalizer.interleave(inst, &mut pending) {
                legalizer.inst(inst);
            }
        }
        block.terminator.map_uses(|value| legalizer.replaced.resolve(value));
        if let Terminator::Return(values) = &mut block.terminator {
            legalizer.pack_results(values, result_address);
        }
        block.insts = std::mem::take(&mut legalizer.out);
        legalizer.function.blocks[id] = block;
    }
    let Legalizer { mut function, mut definitions, .. } = legalizer;
    if function.isa == Isa::Avx2 {
        lane_order::exchange_quarters(&mut function, &cfg, &mut definitions);
    }
    Legal { function, definitions, cfg }
}

struct Legalizer<'a> {
    function: Function,
    machine: &'a Machine,
    definitions: Definitions,
    replaced: Substitution,
    /// The instructions of the block being rewritten.
    out: Vec<Inst>,
    span: Span,
    /// What lanes whose mask is clear read and write.
    idle_lane_slot: Option<ObjectId>,
    /// Those made in this block.
    spread_masks: FxHashMap<interleaved::SpreadMask, Value>,
    /// The operands of the stores that have been moved to the last of their group.
    delayed: FxHashSet<Values>,
}

impl Legalizer<'_> {
    fn inst(&mut self, mut inst: Inst) {
        self.span = inst.span;
        for arg in &mut inst.args {
            *arg = self.replaced.resolve(*arg);
        }
        let replacements = match inst.kind {
            InstKind::Op(op) => self.expand(op, self.ty(inst.results[0]), &inst.args).map(|new| [new][..].into()),
            InstKind::Load(access) => {
                self.expand_load(access, self.ty(inst.results[0]), &inst.args).map(|new| [new][..].into())
            }
            InstKind::Store(access) => self.expand_store(access, &inst.args).map(|()| Values::new()),
            InstKind::Call { .. } => self.expand_call(&inst),
            InstKind::Const(_)
            | InstKind::Base(_)
            | InstKind::Function(_)
            | InstKind::Prefetch
            | InstKind::Shuffle(_) => None,
        };
        match replacements {
            Some(new) => inst.results.iter().zip(new).for_each(|(&old, new)| self.replaced.insert(old, new)),
            None => self.keep(inst),
        }
    }

    /// The result of other instructions that stand for this one; `None` if it is legal.
    fn expand(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match op {
            Op::Paren if self.function.isa != Isa::Base => Some(args[0]),
            Op::Convert | Op::Narrow | Op::ZeroExtend | Op::Bitcast if self.ty(args[0]) == ty => Some(args[0]),
            _ if args.last().is_some_and(|&last| is_small_vector(ty) || is_small_vector(self.ty(last))) => {
                Some(self.expand_small(op, ty, args))
            }
            Op::Iota if is_small_vector(ty) => {
                let numbers = self.op(op, ty.with_scalar(Scalar::I32), &[]);
                Some(self.cast(Op::Convert, ty.scalar, numbers))
            }
            Op::Min | Op::Max if ty.scalar.is_float() => Some(self.float_extremum(op, args[0], args[1])),
            Op::Cmp(cond) if self.ty(args[0]).scalar == Scalar::Bool => {
                let differ = self.binary(Op::Xor, args[0], args[1]);
                Some(if cond == Cond::Ne { differ } else { self.unary(Op::Not, differ) })
            }
            _ if ty.is_vector() || args.iter().any(|&arg| self.ty(arg).is_vector()) => self.expand_vector(op, ty, args),
            _ => self.expand_scalar(op, ty.scalar, args),
        }
    }

    fn keep(&mut self, inst: Inst) {
        self.definitions.record(&inst);
        self.out.push(inst);
    }

    /// Emits an instruction that is known to be legal.
    fn push(&mut self, kind: InstKind, args: &[Value], results: &[Type]) -> Values {
        let results: Values = results.iter().map(|&ty| self.function.values.push(ty)).collect();
        self.keep(Inst { kind, args: args.into(), results: results.clone(), span: self.span });
        results
    }

    fn ty(&self, value: Value) -> Type {
        self.function.values[value]
    }

    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.expand(op, ty, args).unwrap_or_else(|| self.push(InstKind::Op(op), args, &[ty])[0])
    }

    fn constant(&mut self, constant: Const, lanes: u8) -> Value {
        self.push(InstKind::Const(constant), &[], &[constant.ty().by(lanes)])[0]
    }

    /// The constant with these bits, sign-extended, and the type of `like`.
    fn bits_like(&mut self, like: Value, bits: i128) -> Value {
        let ty = self.ty(like);
        self.constant(Const::from_bits(ty.scalar, bits as u128), ty.lanes)
    }

    fn unary(&mut self, op: Op, value: Value) -> Value {
        self.op(op, self.ty(value), &[value])
    }

    fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let constants = self.definitions.constant(a).zip(self.definitions.constant(b));
        match constants.and_then(|(a, b)| farro_ir::fold(op, ty.scalar, &[a, b])) {
            Some(constant) => self.constant(constant, ty.lanes),
            None => self.op(op, ty, &[a, b]),
        }
    }

    fn with_bits(&mut self, op: Op, a: Value, bits: i128) -> Value {
        let b = self.bits_like(a, bits);
        self.binary(op, a, b)
    }

    fn cast(&mut self, op: Op, to: Scalar, value: Value) -> Value {
        self.op(op, self.ty(value).with_scalar(to), &[value])
    }

    fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.op(Op::Cmp(cond), self.ty(a).with_scalar(Scalar::Bool), &[a, b])
    }

    fn compare_with(&mut self, cond: Cond, a: Value, bits: i128) -> Value {
        let b = self.bits_like(a, bits);
        self.compare(cond, a, b)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.op(Op::Select, self.ty(a), &[condition, a, b])
    }

    /// `a` where the condition holds, and zero elsewhere.
    fn select_or_zero(&mut self, condition: Value, a: Value) -> Value {
        let zero = self.bits_like(a, 0);
        self.select(condition, a, zero)
    }

    fn call(&mut self, name: &str, result: Scalar, args: &[Value]) -> Value {
        self.push(InstKind::Call { callee: Some(Symbol::new(name)), effect: Effect::None }, args, &[result.into()])[0]
    }

    fn new_slot(&mut self, bytes: u64) -> ObjectId {
        self.function.objects.push(Object::new("", Storage::Local { bytes: Some(bytes) }))
    }

    fn base(&mut self, object: ObjectId) -> Value {
        self.push(InstKind::Base(object), &[], &[Scalar::PTR.into()])[0]
    }

    fn plain_load(&mut self, object: ObjectId, address: Value, offset: i32, ty: Type) -> Value {
        self.push(InstKind::Load(Access { offset, ..Access::plain(object) }), &[address], &[ty])[0]
    }

    fn plain_store(&mut self, object: ObjectId, address: Value, offset: i32, value: Value) {
        self.push(InstKind::Store(Access { offset, ..Access::plain(object) }), &[address, value], &[]);
    }
}
