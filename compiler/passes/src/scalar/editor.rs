//! Adds instructions to a finished function. It knows what computes each value, and simplifies and reuses as it goes.

use super::simplify::simplify;
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use farro_ir::low::{Block, BlockId, Cfg, Edge, Function, Inst, InstKind, Substitution, Terminator, Value, Values};
use farro_ir::{Cond, Const, ObjectId, Op, Scalar, Type, fold};
use farro_source::Span;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// What computes a value, where that depends on nothing but the operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Def {
    #[default]
    Opaque,
    Const(Const),
    Base(ObjectId),
    Iota,
    Unary(Op, Value),
    Binary(Op, Value, Value),
    Ternary(Op, Value, Value, Value),
}

impl Def {
    pub fn of(inst: &Inst) -> Def {
        match inst.kind {
            InstKind::Const(constant) => Def::Const(constant),
            InstKind::Base(object) => Def::Base(object),
            InstKind::Op(op) => Def::op(op, &inst.args),
            _ => Def::Opaque,
        }
    }

    fn op(op: Op, args: &[Value]) -> Def {
        match *args {
            [a] => Def::Unary(op, a),
            [a, b] => Def::Binary(op, a, b),
            [a, b, c] => Def::Ternary(op, a, b, c),
            _ => Def::Iota,
        }
    }

    /// The instruction's kind and arguments. There are none for an opaque value.
    pub fn parts(self) -> Option<(InstKind, Values)> {
        Some(match self {
            Def::Opaque => return None,
            Def::Const(constant) => (InstKind::Const(constant), smallvec![]),
            Def::Base(object) => (InstKind::Base(object), smallvec![]),
            Def::Iota => (InstKind::Op(Op::Iota), smallvec![]),
            Def::Unary(op, a) => (InstKind::Op(op), smallvec![a]),
            Def::Binary(op, a, b) => (InstKind::Op(op), smallvec![a, b]),
            Def::Ternary(op, a, b, c) => (InstKind::Op(op), smallvec![a, b, c]),
        })
    }
}

pub struct Editor<'a> {
    pub function: &'a mut Function,
    /// New instructions go to the end of this block.
    pub block: BlockId,
    pub span: Span,
    defs: SecondaryMap<Value, Def>,
    homes: SecondaryMap<Value, PackedOption<BlockId>>,
    /// The latest value that this editor gave to each computation.
    numbers: FxHashMap<(Def, Type), Value>,
    /// With it, values are reused from dominators too.
    cfg: Option<&'a Cfg>,
}

impl<'a> Editor<'a> {
    pub fn new(function: &'a mut Function, cfg: Option<&'a Cfg>) -> Editor<'a> {
        let mut defs = SecondaryMap::with_capacity(function.values.len());
        let mut homes = SecondaryMap::with_capacity(function.values.len());
        for &id in &function.layout {
            let block = &function.blocks[id];
            block.definitions().for_each(|value| homes[value] = id.into());
            for inst in &block.insts {
                inst.results.iter().for_each(|&result| defs[result] = Def::of(inst));
            }
        }
        let (block, span) = (function.entry(), function.span);
        Editor { function, block, span, defs, homes, numbers: FxHashMap::default(), cfg }
    }

    pub fn def(&self, value: Value) -> Def {
        self.defs[value]
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.values[value]
    }

    /// The block that defines `value`.
    pub fn home(&self, value: Value) -> BlockId {
        self.homes[value].expect("every value in use has a definition")
    }

    pub fn as_const(&self, value: Value) -> Option<Const> {
        if let Def::Const(constant) = self.defs[value] { Some(constant) } else { None }
    }

    pub fn as_int(&self, value: Value) -> Option<i64> {
        self.as_const(value)?.as_int()
    }

    pub fn as_float(&self, value: Value) -> Option<f64> {
        self.as_const(value)?.as_float()
    }

    /// `value` as another value plus a constant, which may be zero.
    pub fn split_addend(&self, value: Value) -> (Value, i64) {
        match self.def(value) {
            Def::Binary(Op::Add, rest, addend) if let Some(addend) = self.as_int(addend) => (rest, addend),
            _ => (value, 0),
        }
    }

    /// The constant that `value` comes to when the values in `known` are as given, looking `depth` operations back.
    pub fn evaluate(&self, value: Value, known: &[(Value, Const)], depth: u32) -> Option<Const> {
        if let Some(&(_, constant)) = known.iter().find(|(bound, _)| *bound == value) {
            return Some(constant);
        }
        match self.def(value).parts()? {
            (InstKind::Const(constant), _) => Some(constant),
            (InstKind::Op(op), args) if depth > 0 => {
                let args: Option<SmallVec<[Const; 3]>> =
                    args.iter().map(|&arg| self.evaluate(arg, known, depth - 1)).collect();
                fold(op, self.ty(value).scalar, &args?)
            }
            _ => None,
        }
    }

    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let param = self.function.add_param(block, ty);
        self.homes[param] = block.into();
        param
    }

    /// Appends `inst` as it is.
    pub fn push(&mut self, inst: Inst) {
        for &result in &inst.results {
            (self.defs[result], self.homes[result]) = (Def::of(&inst), self.block.into());
        }
        self.function.blocks[self.block].insts.push(inst);
    }

    /// Appends an instruction with one new result, without simplifying it.
    pub fn emit(&mut self, kind: InstKind, args: &[Value], ty: Type) -> Value {
        let result = self.function.values.push(ty);
        self.push(Inst::new(kind, args, result, self.span));
        result
    }

    /// A value equal to `def`, which is not opaque. If an instruction has to be added, it defines `spare`, when given.
    pub fn compute(&mut self, def: Def, ty: Type, spare: Option<Value>) -> Value {
        let def = self.ordered(def, ty);
        if let Some(simpler) = simplify(self, def, ty) {
            return simpler;
        }
        if let Some(&known) = self.numbers.get(&(def, ty))
            && (self.home(known) == self.block
                || self.cfg.is_some_and(|cfg| cfg.dominates(self.home(known), self.block)))
        {
            return known;
        }
        let (kind, args) = def.parts().expect("an opaque value cannot be computed");
        let result = spare.unwrap_or_else(|| self.function.values.push(ty));
        self.numbers.insert((def, ty), result);
        self.push(Inst::new(kind, &args, result, self.span));
        result
    }

    /// Keeps `compute` from reusing anything that it has made so far.
    pub fn forget_numbers(&mut self) {
        self.numbers = FxHashMap::default();
    }

    /// Puts a constant operand second, and other operands that commute in a fixed order.
    fn ordered(&self, def: Def, ty: Type) -> Def {
        let Def::Binary(op, a, b) = def else { return def };
        let is_const = |value| self.as_const(value).is_some();
        let constant_first = is_const(a) && !is_const(b);
        let misplaced = constant_first || (a > b && !is_const(b));
        match op {
            Op::Cmp(cond) if constant_first && !self.ty(a).scalar.is_float() => {
                Def::Binary(Op::Cmp(cond.swapped()), b, a)
            }
            Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor if misplaced => Def::Binary(op, b, a),
            Op::Min | Op::Max if misplaced && ty.scalar.is_int() => Def::Binary(op, b, a),
            _ => def,
        }
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.compute(Def::op(op, args), ty, None)
    }

    pub fn constant(&mut self, constant: Const, lanes: u8) -> Value {
        self.compute(Def::Const(constant), constant.ty().by(lanes), None)
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.constant(Const::int(ty.scalar, value), ty.lanes)
    }

    pub fn unary(&mut self, op: Op, a: Value) -> Value {
        self.op(op, self.ty(a), &[a])
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a), &[a, b])
    }

    pub fn binary_int(&mut self, op: Op, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.op(Op::Cmp(cond), self.ty(a).with_scalar(Scalar::Bool), &[a, b])
    }

    pub fn compare_int(&mut self, cond: Cond, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.compare(cond, a, b)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// Applies `Convert`, `Narrow`, `ZeroExtend` or `Bitcast`.
    pub fn cast(&mut self, op: Op, a: Value, to: Scalar) -> Value {
        self.op(op, self.ty(a).with_scalar(to), &[a])
    }

    /// Passes one more argument along every edge from `from` to `to`.
    pub fn pass(&mut self, from: BlockId, to: BlockId, value: Value) {
        let edges = self.function.blocks[from].terminator.edges_mut();
        edges.into_iter().filter(|edge| edge.to == to).for_each(|edge| edge.args.push(value));
    }

    /// Within [`expand`]: goes on in a cold block that runs if any lane of `condition` is set. Otherwise the block that
    /// it returns gets `usual`.
    pub fn begin_rare(&mut self, condition: Value, usual: &[Value]) -> BlockId {
        let is_mask = self.ty(condition).is_vector();
        let condition = if is_mask { self.op(Op::Any, Scalar::Bool.into(), &[condition]) } else { condition };
        let was_cold = self.function.blocks[self.block].cold;
        let [aside, join] = [true, was_cold].map(|cold| self.function.blocks.push(Block { cold, ..Block::default() }));
        let otherwise = Edge { to: join, args: usual.to_vec() };
        self.continue_in(aside, Terminator::Branch { condition, then: aside.into(), otherwise });
        join
    }

    /// Goes on in `join`, from `begin_rare`, with either the usual values or `rare`.
    pub fn end_rare(&mut self, join: BlockId, rare: &[Value]) -> Vec<Value> {
        self.continue_in(join, Terminator::Jump(Edge { to: join, args: rare.to_vec() }));
        rare.iter().map(|&value| self.add_param(join, self.ty(value))).collect()
    }

    fn continue_in(&mut self, next: BlockId, terminator: Terminator) {
        self.function.blocks[self.block].terminator = terminator;
        self.function.layout.push(next);
        self.block = next;
    }
}

/// Replaces each operation that `wanted` picks by the value that `replace` builds, if it builds one.
pub fn expand(
    function: &mut Function,
    wanted: impl Fn(Op, Type) -> bool,
    mut replace: impl FnMut(&mut Editor, Op, &[Value]) -> Option<Value>,
) -> bool {
    expand_together(function, wanted, 1, |editor, op, args| Some(vec![replace(editor, op, args[0])?]))
}

/// As [`expand`], but up to `together` neighbours of one kind that do not depend on each other are handed over at once.
pub fn expand_together(
    function: &mut Function,
    wanted: impl Fn(Op, Type) -> bool,
    together: usize,
    mut replace: impl FnMut(&mut Editor, Op, &[&[Value]]) -> Option<Vec<Value>>,
) -> bool {
    let picked = |function: &Function, inst: &Inst| match inst.kind {
        InstKind::Op(op) => wanted(op, function.values[inst.results[0]]).then_some(op),
        _ => None,
    };
    if !function.insts().any(|inst| picked(function, inst).is_some()) {
        return false;
    }
    let mut editor = Editor::new(function, None);
    let mut substitution = Substitution::default();
    for block in std::mem::take(&mut editor.function.layout) {
        editor.function.layout.push(block);
        editor.block = block;
        let terminator = std::mem::take(&mut editor.function.blocks[block].terminator);
        let mut insts = std::mem::take(&mut editor.function.blocks[block].insts).into_iter().peekable();
        while let Some(first) = insts.next() {
            editor.span = first.span;
            let Some(op) = picked(editor.function, &first) else {
                editor.push(first);
                continue;
            };
            let mut alike = vec![first];
            while let Some(next) = insts.next_if(|next| {
                let is_like = |it: &Inst| {
                    it.kind == next.kind
                        && editor.ty(it.results[0]) == editor.ty(next.results[0])
                        && !next.args.contains(&it.results[0])
                };
                alike.len() < together && alike.iter().all(is_like)
            }) {
                alike.push(next);
            }
            match replace(&mut editor, op, &alike.iter().map(|inst| &inst.args[..]).collect::<Vec<_>>()) {
                Some(values) => {
                    alike.iter().zip(values).for_each(|(inst, value)| substitution.insert(inst.results[0], value))
                }
                None => alike.into_iter().for_each(|inst| editor.push(inst)),
            }
        }
        editor.function.blocks[editor.block].terminator = terminator;
    }
    substitution.apply(function);
    !substitution.is_empty()
}

/// How many times each value is used.
pub fn count_uses(function: &Function) -> SecondaryMap<Value, u32> {
    let mut counts = SecondaryMap::with_capacity(function.values.len());
    function.layout.iter().flat_map(|&block| function.blocks[block].uses()).for_each(|value| counts[value] += 1);
    counts
}
