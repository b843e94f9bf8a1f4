//! High IR to low IR: control flow becomes blocks, references become address arithmetic, and variables become SSA.
//! Loops that run on lanes go to `vector::widen`.

mod short_blocks;

use crate::normalize::tree::{any_stmt, assigned_vars, is_cycle};
use farro_abi::memory::{allocate, scratch_pop, scratch_push};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::region::cannot_trap;
use farro_ir::high::{Call, Callee, Case, Expr, Label, Loop, Proc, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::low::{Access, BlockId, Builder, Function, InstKind, Terminator, Value, Variable};
use farro_ir::{Cond, Const, Effect, ObjectId, Op, Scalar, Storage, Symbol, Type};
use rustc_hash::FxHashMap;

/// Larger locals go on the scratch stack, so that no thread's own stack overflows.
pub(crate) const LARGEST_STACK_OBJECT: u64 = 1 << 16;

const MOST_CASES_IN_TURN: usize = 4;
/// An indirect jump costs as much as several predicted branches.
const LEAST_CASES_IN_TABLE: usize = 12;

pub(crate) struct Flattener {
    pub(crate) code: Builder,
    vars: FxHashMap<Var, Variable>,
    labels: FxHashMap<Label, BlockId>,
    irregular: IrregularLabels,
    /// The addresses of the locals that are not on the stack.
    addresses: FxHashMap<ObjectId, Variable>,
    /// The first of the large locals that last for the whole call.
    frame: Option<Value>,
}

pub fn flatten(proc: Proc) -> Function {
    let Proc { name, source_name, span, linkage, isa, narrower, params, results, objects, body, .. } = proc;
    let results = results.into_iter().map(Type::from).collect();
    let function = Function { source_name, span, linkage, isa, narrower, results, objects, ..Function::new(name) };
    let code = Builder::new(function);
    let mut flattener = Flattener {
        code,
        vars: Default::default(),
        labels: Default::default(),
        irregular: IrregularLabels::of(&body),
        addresses: Default::default(),
        frame: None,
    };
    for param in params {
        let value = flattener.code.param(param.ty);
        flattener.set(param, value);
    }
    flattener.place_locals(&body);
    flattener.block(&body);
    if flattener.code.function.results.is_empty() {
        flattener.leave(Vec::new());
    }
    flattener.code.finish()
}

impl Flattener {
    fn place_locals(&mut self, body: &[Stmt]) {
        let mut used = indexmap::IndexSet::new();
        walk(body, &mut |stmt| {
            for expr in stmt.exprs() {
                expr.walk(&mut |expr| {
                    if let Expr::Base(object) = expr {
                        used.insert(*object);
                    }
                });
            }
        });
        let mut reserved = rustc_hash::FxHashSet::default();
        walk(body, &mut |stmt| {
            if let StmtKind::Reserve { object, .. } = stmt.kind {
                reserved.insert(object);
            }
        });
        for object in used {
            let Storage::Local { bytes } = self.code.function.objects[object].storage else { continue };
            if bytes.is_some_and(|bytes| bytes <= LARGEST_STACK_OBJECT) {
                continue;
            }
            self.addresses.insert(object, self.code.declare(Scalar::PTR));
            if let Some(bytes) = bytes.filter(|_| !reserved.contains(&object)) {
                let bytes = self.int(bytes as i64);
                self.frame = self.frame.or(self.reserve(object, bytes));
            }
        }
    }

    /// Gives `object` memory on the scratch stack, unless it lives on the machine's stack.
    pub(crate) fn reserve(&mut self, object: ObjectId, bytes: Value) -> Option<Value> {
        let variable = *self.addresses.get(&object)?;
        let address = self.call(scratch_push::ENTRY.symbol, &[bytes], &[Scalar::PTR.into()])[0];
        self.code.set(variable, address);
        Some(address)
    }

    pub(crate) fn release(&mut self, object: ObjectId) {
        if let Some(&variable) = self.addresses.get(&object) {
            let address = self.code.get(variable);
            self.call(scratch_pop::ENTRY.symbol, &[address], &[]);
        }
    }

    /// A new local of `bytes`, on the stack if that is a small constant. It must be reserved and released.
    pub(crate) fn new_local(&mut self, bytes: Option<u64>) -> ObjectId {
        let bytes = bytes.filter(|&bytes| bytes <= LARGEST_STACK_OBJECT);
        let object = self.code.function.objects.push(farro_ir::Object::new("", Storage::Local { bytes }));
        if bytes.is_none() {
            self.addresses.insert(object, self.code.declare(Scalar::PTR));
        }
        object
    }

    fn call(&mut self, symbol: &str, args: &[Value], results: &[Type]) -> farro_ir::low::Values {
        self.code.push(
            InstKind::Call { callee: Some(Symbol::new(symbol)), effect: Effect::WritesArguments },
            args,
            results,
        )
    }

    fn leave(&mut self, values: Vec<Value>) {
        if let Some(frame) = self.frame {
            self.call(scratch_pop::ENTRY.symbol, &[frame], &[]);
        }
        self.code.terminate(Terminator::Return(values));
    }

    pub(crate) fn variable(&mut self, var: Var) -> Variable {
        *self.vars.entry(var).or_insert_with(|| self.code.declare(var.ty))
    }

    pub(crate) fn set(&mut self, var: Var, value: Value) {
        let variable = self.variable(var);
        self.code.set(variable, value);
    }

    pub(crate) fn int(&mut self, value: i64) -> Value {
        self.code.constant(Const::int(Scalar::I64, value), 1)
    }

    pub(crate) fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.code.type_of(a);
        self.code.op(op, if matches!(op, Op::Cmp(_)) { ty.with_scalar(Scalar::Bool) } else { ty }, &[a, b])
    }

    /// Ends the current block with a jump to `block`, and goes on there.
    pub(crate) fn continue_in(&mut self, block: BlockId) {
        self.code.jump(block);
        self.code.switch_to(block);
    }

    fn label(&mut self, label: Label) -> BlockId {
        *self.labels.entry(label).or_insert_with(|| self.code.new_block())
    }

    pub(crate) fn block(&mut self, block: &[Stmt]) {
        let mut rest = block;
        while let [stmt, later @ ..] = rest {
            self.code.span = stmt.span;
            rest = match later {
                [next, after @ ..]
                    if let Some((condition, then, otherwise)) = as_one_branch(stmt, next, &self.irregular) =>
                {
                    self.branch(condition, then, otherwise);
                    after
                }
                [next, after @ ..] if self.padded_copy(stmt, next).is_some() => after,
                _ => {
                    self.stmt(stmt);
                    later
                }
            };
        }
    }

    fn branch(&mut self, condition: &Expr, then: &[Stmt], otherwise: &[Stmt]) {
        let condition = self.expr(condition);
        let [then_block, else_block, join] = [(); 3].map(|()| self.code.new_block());
        self.code.branch(condition, then_block, else_block);
        let known_blocks = self.code.function.blocks.len();
        self.code.switch_to(then_block);
        self.block(then);
        self.code.jump(join);
        if is_rare(then, otherwise) {
            let blocks = &mut self.code.function.blocks;
            blocks.values_mut().skip(known_blocks).for_each(|block| block.cold = true);
            blocks[then_block].cold = true;
        }
        self.arms([(else_block, otherwise)], join);
    }

    fn stmt(&mut self, stmt: &Stmt) {
        if stmt.is_rarity_hint() || self.short_block(stmt).is_some() {
            return;
        }
        match &stmt.kind {
            StmtKind::Assign(var, value) => {
                let value = self.expr(value);
                self.set(*var, value);
            }
            StmtKind::Store(to, value) => {
                let (value, address) = (self.expr(value), self.address(to));
                self.code.push(InstKind::Store(Access::plain(to.object)), &[address, value], &[]);
            }
            StmtKind::Copy { to, from, bytes } => {
                let args = [self.address(to), self.address(from), self.expr(bytes)];
                self.call("memmove", &args, &[]);
            }
            StmtKind::Fill { to, byte, bytes } => {
                let byte = byte.clone().cast(Op::ZeroExtend, Scalar::I32);
                let args = [self.address(to), self.expr(&byte), self.expr(bytes)];
                self.call("memset", &args, &[]);
            }
            StmtKind::Call(call) => {
                let args: Vec<Value> = stmt.exprs().into_iter().map(|arg| self.expr(arg)).collect();
                let callee = match &call.callee {
                    Callee::Direct(symbol) if symbol.as_str() == Call::PREFETCH => {
                        self.code.push(InstKind::Prefetch, &args, &[]);
                        return;
                    }
                    Callee::Direct(symbol) => Some(symbol.clone()),
                    Callee::Indirect(_) => None,
                };
                let types: Vec<Type> = call.results.iter().map(|var| var.ty.into()).collect();
                let values = self.code.push(InstKind::Call { callee, effect: call.whole_effect() }, &args, &types);
                call.results.iter().zip(values).for_each(|(&var, value)| self.set(var, value));
            }
            StmtKind::Reserve { object, bytes } => {
                let bytes = self.expr(bytes);
                self.reserve(*object, bytes);
            }
            StmtKind::Release(object) => self.release(*object),
            StmtKind::If { condition, then, otherwise } => self.branch(condition, then, otherwise),
            StmtKind::Switch { value, cases, default } => self.switch(value, cases, default),
            StmtKind::Loop(lp) => match &lp.lanes {
                Some(lanes) => crate::vector::widen(self, lp, lanes),
                None => self.counted(lp),
            },
            StmtKind::Repeat(body) => {
                let head = self.code.new_block();
                self.continue_in(head);
                self.block(body);
                self.code.jump(head);
            }
            StmtKind::Label(label) => {
                let block = self.label(*label);
                self.continue_in(block);
            }
            StmtKind::Goto(label) => {
                let block = self.label(*label);
                self.code.jump(block);
            }
            StmtKind::Return(values) => {
                let values = values.iter().map(|value| self.expr(value)).collect();
                self.leave(values);
            }
            StmtKind::Unreachable => self.code.terminate(Terminator::Unreachable),
        }
    }

    fn arms<'a>(&mut self, arms: impl IntoIterator<Item = (BlockId, &'a [Stmt])>, join: BlockId) {
        for (block, body) in arms {
            self.code.switch_to(block);
            self.block(body);
            self.code.jump(join);
        }
        self.code.switch_to(join);
    }

    fn counted(&mut self, lp: &Loop) {
        let (count, index, zero) = (self.expr(&lp.count), self.variable(lp.index), self.int(0));
        self.code.set(index, zero);
        emit_loop(self, |flattener| flattener, index, count, 1, |flattener| flattener.block(&lp.body));
    }

    fn switch(&mut self, value: &Expr, cases: &[Case], default: &[Stmt]) {
        let value = self.expr(&value.clone().convert(Scalar::I64));
        let blocks: Vec<BlockId> = (0..=cases.len()).map(|_| self.code.new_block()).collect();
        let ranges =
            cases.iter().zip(&blocks).flat_map(|(case, &to)| case.ranges.iter().map(move |&(lo, hi)| (lo, hi, to)));
        let mut ranges: Vec<_> = ranges.filter(|(lo, hi, _)| lo <= hi).collect();
        ranges.sort_unstable();
        self.dispatch(value, &ranges, blocks[cases.len()]);
        let (bodies, join) = (cases.iter().map(|case| &case.body[..]).chain([default]), self.code.new_block());
        self.arms(blocks.into_iter().zip(bodies), join);
    }

    /// Jumps to the block of the range that holds `value`: by a table where many are dense, or else by bisection.
    fn dispatch(&mut self, value: Value, ranges: &[(i64, i64, BlockId)], default: BlockId) {
        if ranges.len() <= MOST_CASES_IN_TURN {
            for &(low, high, to) in ranges {
                let next = self.code.new_block();
                self.branch_on_range(value, low, high, to, next);
                self.code.switch_to(next);
            }
            return self.code.jump(default);
        }
        let (least, most) = (ranges[0].0, ranges[ranges.len() - 1].1);
        let [near, far] = [(); 2].map(|()| self.code.new_block());
        if ranges.len() >= LEAST_CASES_IN_TABLE && most.abs_diff(least) < 8 * ranges.len() as u64 {
            let offset = self.branch_on_range(value, least, most, near, default);
            let mut cases = vec![default.into(); (most - least + 1) as usize];
            for &(low, high, to) in ranges {
                cases[(low - least) as usize..=(high - least) as usize].fill(to.into());
            }
            self.code.switch_to(near);
            let index = self.code.op(Op::Convert, Scalar::I32, &[offset]);
            return self.code.terminate(Terminator::Table { index, cases, default: default.into() });
        }
        let (low, high) = ranges.split_at(ranges.len() / 2);
        let pivot = self.int(high[0].0);
        let is_low = self.binary(Op::Cmp(Cond::Lt), value, pivot);
        self.code.branch(is_low, near, far);
        for (block, half) in [(near, low), (far, high)] {
            self.code.switch_to(block);
            self.dispatch(value, half, default);
        }
    }

    /// Gives `value - low`.
    fn branch_on_range(&mut self, value: Value, low: i64, high: i64, inside: BlockId, outside: BlockId) -> Value {
        let (start, width) = (self.int(low), self.int(high.wrapping_sub(low)));
        let offset = self.binary(Op::Sub, value, start);
        let is_inside = match low == high {
            true => self.binary(Op::Cmp(Cond::Eq), value, start),
            false => self.binary(Op::Cmp(Cond::Ule), offset, width),
        };
        self.code.branch(is_inside, inside, outside);
        offset
    }

    fn address(&mut self, place: &Ref) -> Value {
        self.expr(&address_arithmetic(place))
    }

    pub(crate) fn expr(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Const(value) => self.code.constant(*value, 1),
            Expr::Var(var) => {
                let variable = self.variable(*var);
                self.code.get(variable)
            }
            Expr::Base(object) => match self.addresses.get(object) {
                Some(&variable) => self.code.get(variable),
                None => self.code.push(InstKind::Base(*object), &[], &[Scalar::PTR.into()])[0],
            },
            Expr::Function(symbol) => self.code.push(InstKind::Function(symbol.clone()), &[], &[Scalar::PTR.into()])[0],
            Expr::Address(place) => self.address(place),
            Expr::Load(ty, place) => {
                let safe = place.dims.is_empty() && cannot_trap(expr, &self.code.function.objects);
                let address = self.address(place);
                self.code.push(
                    InstKind::Load(Access { safe, ..Access::plain(place.object) }),
                    &[address],
                    &[(*ty).into()],
                )[0]
            }
            Expr::Op(Op::Paren, _, args) => self.expr(&args[0]),
            Expr::Op(op, ty, args) => {
                let args: farro_ir::low::Values = args.iter().map(|arg| self.expr(arg)).collect();
                self.code.op(*op, *ty, &args)
            }
        }
    }
}

/// The condition and both arms, where `second` runs just when `first` does not.
fn as_one_branch<'a>(
    first: &'a Stmt,
    second: &'a Stmt,
    irregular: &IrregularLabels,
) -> Option<(&'a Expr, &'a [Stmt], &'a [Stmt])> {
    let [(condition, then), (opposite, otherwise)] = [as_lone_arm(first)?, as_lone_arm(second)?];
    let Expr::Var(var) = condition else { return None };
    (*opposite == !condition.clone() && !assigned_vars(then).contains(var) && !irregular.any_in(then))
        .then_some((condition, then, otherwise))
}

fn as_lone_arm(stmt: &Stmt) -> Option<(&Expr, &[Stmt])> {
    match &stmt.kind {
        StmtKind::If { condition, then, otherwise } if otherwise.is_empty() => Some((condition, then)),
        _ => None,
    }
}

/// An arm that only sets up memory, as a reallocation on assignment does, is rare or else slow anyway.
pub(crate) fn is_rare(arm: &[Stmt], other: &[Stmt]) -> bool {
    let does_more = |stmt: &Stmt| is_cycle(stmt) || matches!(stmt.kind, StmtKind::Goto(_) | StmtKind::Label(_));
    arm.first().is_some_and(Stmt::is_rarity_hint)
        || other.is_empty() && arm.iter().any(|stmt| stmt.calls(allocate::ENTRY.symbol)) && !any_stmt(arm, &does_more)
}

/// The last subscript comes first, since it tends to change least often.
pub(crate) fn address_arithmetic(place: &Ref) -> Expr {
    let terms = place.dims.iter().rev().map(|dim| dim.index.clone() * dim.stride.clone());
    terms.fold(place.base.clone(), |sum, term| sum + term) + place.offset
}

/// Emits a rotated loop that runs `body` and adds `step` to `index` for as long as that is below `limit`.
pub(crate) fn emit_loop<E>(
    emitter: &mut E,
    flattener: fn(&mut E) -> &mut Flattener,
    index: Variable,
    limit: Value,
    step: i64,
    body: impl FnOnce(&mut E),
) {
    let out = flattener(emitter);
    // A variable, because a jump from outside may enter the body.
    let (end, span) = (out.code.declare(Scalar::I64), out.code.span);
    out.code.set(end, limit);
    let [head, exit] = [(); 2].map(|()| out.code.new_block());
    let test = |out: &mut Flattener| {
        let (at, limit) = (out.code.get(index), out.code.get(end));
        let goes_on = out.binary(Op::Cmp(Cond::Lt), at, limit);
        out.code.branch(goes_on, head, exit);
    };
    test(out);
    out.code.switch_to(head);
    body(emitter);
    let out = flattener(emitter);
    out.code.span = span;
    let (at, step) = (out.code.get(index), out.int(step));
    let next = out.binary(Op::Add, at, step);
    out.code.set(index, next);
    test(out);
    out.code.switch_to(exit);
}
