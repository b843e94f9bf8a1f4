//! Appends statements to the procedure being built, and ends the lives of temporaries on every way out of a scope.

use crate::Lowerer;
use crate::control::Jumps;
use crate::variable::Bound;
use farro_abi::{Entry, program};
use farro_ir::high::{Block, Call, Expr, Label, Loop, LoopKind, Origin, Proc, Ref, StmtKind, Var};
use farro_ir::{Const, Linkage, ObjectId, Op, Scalar, Symbol};
use farro_sema::typed::{BlockId, TypeId, VarId};
use farro_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;
use std::rc::Rc;

type Cleanup = Rc<dyn Fn(&mut Lowerer)>;

/// All that is known about the procedure being built.
pub struct Frame {
    pub proc: Proc,
    /// Where statements go.
    pub block: Block,
    /// The source statement being lowered.
    pub span: Span,
    pub variables: FxHashMap<VarId, Bound>,
    pub jumps: Jumps,
    /// The integer expressions that the current statement has pinned.
    pub definitions: FxHashMap<Var, Expr>,
    pub objects: FxHashMap<ObjectKey, ObjectId>,
    /// The hidden lengths of dummy functions that return strings.
    pub result_lengths: FxHashMap<VarId, Expr>,
    /// The addresses of this activation's internal procedures, where they are not constant.
    pub closures: FxHashMap<farro_sema::typed::ProcId, Expr>,
    /// The types whose finalization is being written out.
    pub finalizing: Vec<TypeId>,
    /// Statements that go before all others.
    pub prologue: Block,
    /// Set for the procedure that a parallel region becomes.
    pub region: Option<Box<crate::openmp::Region>>,
    /// Whether it has OpenMP constructs or locks.
    pub synchronizes: bool,
    /// On offer to the right side of the current assignment.
    pub destination: Option<crate::destination::Destination>,
    /// Its elements, once the offer has been taken.
    pub filled: Option<crate::section::Section>,
    /// The last nest whose iterations wait for each other.
    pub doacross: Option<crate::openmp::Space>,
    /// Whether the current statement is within a WHERE.
    pub is_masked: bool,
    /// Whether all ranks run this procedure together, as they must to map an array.
    pub obeys_mappings: bool,
    cleanups: Vec<Cleanup>,
}

/// Names the memory objects that are made on first use.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ObjectKey {
    Global(Symbol),
    Equivalence(BlockId),
    /// What the allocatable at this offset of an object holds.
    Owned(ObjectId, i64),
    /// What the pointer at this offset of an object points to.
    Pointee(ObjectId, i64),
    CrayPointee(VarId),
    DispatchTables,
}

impl Frame {
    pub fn new(proc: Proc) -> Frame {
        Frame {
            span: proc.span,
            proc,
            block: Block::new(),
            variables: FxHashMap::default(),
            jumps: Jumps::default(),
            definitions: FxHashMap::default(),
            objects: FxHashMap::default(),
            result_lengths: FxHashMap::default(),
            closures: FxHashMap::default(),
            finalizing: Vec::new(),
            prologue: Block::new(),
            region: None,
            synchronizes: false,
            destination: None,
            filled: None,
            doacross: None,
            is_masked: false,
            obeys_mappings: false,
            cleanups: Vec::new(),
        }
    }
}

impl Default for Frame {
    fn default() -> Frame {
        Frame::new(Proc::new(Symbol::new(""), Linkage::Internal, Span::default()))
    }
}

pub fn zero(ty: Scalar) -> Expr {
    Const::from_bits(ty, 0).into()
}

/// `count`, or zero if that is more.
pub fn non_negative(count: Expr) -> Expr {
    count.binary(Op::Max, 0)
}

pub fn is_null(address: Expr) -> Expr {
    address.compare(farro_ir::Cond::Eq, 0)
}

/// `count` without the clamp of `non_negative`, for where it is known or harmless to be negative.
pub fn unclamped(count: Expr) -> Expr {
    match count {
        Expr::Op(Op::Max, _, mut args) if args[1].as_int() == Some(0) => args.swap_remove(0),
        count => count,
    }
}

pub fn counted_loop(kind: LoopKind, index: Var, count: Expr, body: Block) -> StmtKind {
    let count = unclamped(count);
    StmtKind::Loop(Loop::new(kind, index, count, body))
}

impl Lowerer<'_> {
    /// Adds `proc` to the module, with the body that `build` emits.
    pub fn define(&mut self, proc: Proc, build: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.frame, Frame::new(proc));
        self.scoped(build);
        self.finish_procedure(outer);
    }

    /// Adds the procedure being built to the module, and goes back to building `outer`.
    pub fn finish_procedure(&mut self, outer: Frame) {
        let Frame { mut proc, mut prologue, mut block, synchronizes, .. } = std::mem::replace(&mut self.frame, outer);
        prologue.append(&mut block);
        proc.body = prologue;
        if synchronizes {
            crate::openmp::expose_parameters(&mut proc);
        }
        if self.program.has_openmp {
            proc.objects.values_mut().for_each(|it| it.raced = matches!(it.storage, farro_ir::Storage::Static { .. }));
        }
        self.module.procs.push(proc);
    }

    pub fn unsupported(&mut self, construct: impl std::fmt::Display) {
        let diagnostic = Diagnostic::unsupported(self.frame.span, construct);
        if !self.diagnostics.contains(&diagnostic) {
            self.diagnostics.push(diagnostic);
        }
    }

    pub fn emit(&mut self, kind: StmtKind) {
        self.frame.block.push(kind.at(self.frame.span));
    }

    pub fn var(&mut self, ty: Scalar) -> Var {
        self.frame.proc.temp(ty)
    }

    pub fn set(&mut self, var: Var, value: impl Into<Expr>) {
        self.emit(StmtKind::Assign(var, value.into()));
    }

    /// A new variable that starts as `value` and may be set again.
    pub fn var_with(&mut self, value: impl Into<Expr>) -> Var {
        let value = value.into();
        let var = self.var(value.ty());
        self.set(var, value);
        var
    }

    /// Evaluates `value` now. The result is cheap to copy. A variable stands for itself, so it must not be set again.
    pub fn pin(&mut self, value: Expr) -> Expr {
        if matches!(value, Expr::Const(_) | Expr::Var(_) | Expr::Base(_) | Expr::Function(_)) {
            return value;
        }
        let var = self.var(value.ty());
        if var.ty.is_int() {
            self.frame.definitions.insert(var, value.clone());
        }
        self.set(var, value);
        var.into()
    }

    pub fn pin_in_place(&mut self, value: &mut Expr) {
        *value = self.pin(value.take());
    }

    /// Fixes the place that `at` refers to.
    pub fn pin_ref(&mut self, mut at: Ref) -> Ref {
        at.operands_mut().for_each(|operand| self.pin_in_place(operand));
        at
    }

    pub fn write(&mut self, to: Ref, value: impl Into<Expr>) {
        self.emit(StmtKind::Store(to, value.into()));
    }

    pub fn copy_bytes(&mut self, to: Ref, from: Ref, bytes: Expr) {
        if bytes.as_int() != Some(0) {
            self.emit(StmtKind::Copy { to, from, bytes });
        }
    }

    pub fn fill_bytes(&mut self, to: Ref, byte: u8, bytes: Expr) {
        if bytes.as_int() != Some(0) {
            self.emit(StmtKind::Fill { to, byte: Expr::int(Scalar::I8, byte.into()), bytes });
        }
    }

    /// Calls a runtime function and ignores its result.
    pub fn run(&mut self, entry: &Entry, args: Vec<Expr>) {
        let result = entry.result.map(|result| self.var(result.scalar.into()));
        self.emit(StmtKind::Call(Call::runtime(entry, args, result)));
        if entry.effect == farro_ir::Effect::Exits {
            self.emit(StmtKind::Unreachable);
        }
    }

    /// Calls a runtime function for its result.
    pub fn ask(&mut self, entry: &Entry, args: Vec<Expr>) -> Expr {
        let result = self.var(entry.result.expect("the function has a result").scalar.into());
        self.emit(StmtKind::Call(Call::runtime(entry, args, Some(result))));
        result.into()
    }

    /// The address of the text `file:line` for the current statement.
    pub fn source_place(&mut self) -> Expr {
        let span = self.frame.span;
        if span.is_generated() {
            return 0.into();
        }
        let text = format!("{}:{}", self.sources.file(span.file).path.display(), span.start.line);
        self.c_string(&text)
    }

    /// Ends the program with a run-time error if `condition` holds.
    pub fn fail_if(&mut self, condition: Expr, message: &str) {
        self.when(condition, |l| {
            let args = vec![l.source_place(), l.c_string(message)];
            l.run(program::runtime_error::ENTRY, args);
        });
    }

    /// Has `cleanup` emitted wherever control leaves the current scope.
    pub fn defer(&mut self, cleanup: impl Fn(&mut Lowerer) + 'static) {
        self.frame.cleanups.push(Rc::new(cleanup));
    }

    /// How many cleanups are pending.
    pub fn depth(&self) -> usize {
        self.frame.cleanups.len()
    }

    /// Emits the cleanups that are pending beyond `depth`, latest first. They stay pending for other paths.
    pub fn unwind_to(&mut self, depth: usize) {
        for position in (depth..self.depth()).rev() {
            let cleanup = self.frame.cleanups[position].clone();
            self.scoped(|l| cleanup(l));
        }
    }

    /// Runs `build`, then ends the temporaries that it made. Its result must not read them.
    pub fn scoped<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.depth();
        let result = build(self);
        self.unwind_to(depth);
        self.frame.cleanups.truncate(depth);
        result
    }

    /// Like [`Self::scoped`], for one number that may read the temporaries.
    pub fn settled(&mut self, build: impl FnOnce(&mut Self) -> Expr) -> Expr {
        let depth = self.depth();
        self.scoped(|l| {
            let value = build(l);
            if l.depth() > depth { l.pin(value) } else { value }
        })
    }

    /// Collects what `build` emits, as a scope of its own.
    pub fn block<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.frame.block);
        let result = self.scoped(build);
        (std::mem::replace(&mut self.frame.block, outer), result)
    }

    /// Memory that lasts until the end of the current scope.
    pub fn scratch(&mut self, bytes: Expr) -> Ref {
        /// Larger temporaries stay off the machine stack.
        const MOST_STACK_BYTES: i64 = 1 << 16;
        let fixed = bytes.as_int().filter(|&bytes| bytes <= MOST_STACK_BYTES);
        let object = self.frame.proc.new_local(fixed.map(|bytes| bytes as u64));
        self.emit(StmtKind::Reserve { object, bytes });
        self.defer(move |l| l.emit(StmtKind::Release(object)));
        Ref { origin: Origin(self.frame.span), ..Ref::start(object) }
    }

    /// Each arm is a scope. Only the arm that a constant condition chooses is built.
    pub fn branch(&mut self, condition: Expr, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        match condition.as_bool() {
            Some(true) => self.scoped(then),
            Some(false) => self.scoped(otherwise),
            None => {
                let (then, otherwise) = (self.block(then).0, self.block(otherwise).0);
                if !then.is_empty() || !otherwise.is_empty() {
                    self.emit(StmtKind::If { condition, then, otherwise });
                }
            }
        }
    }

    pub fn when(&mut self, condition: Expr, then: impl FnOnce(&mut Self)) {
        self.branch(condition, then, |_| {});
    }

    /// Runs `build` only if `condition` holds. Otherwise all that it pins is zero.
    pub fn guarded<T>(&mut self, condition: Expr, build: impl FnOnce(&mut Self) -> T) -> T {
        if condition.as_bool() == Some(true) {
            return build(self);
        }
        let (then, result) = self.block(build);
        let pinned = then.iter().flat_map(|stmt| stmt.assigned().iter().filter(|_| stmt.blocks().is_empty()));
        let otherwise = pinned.map(|&var| StmtKind::Assign(var, zero(var.ty)).at(self.frame.span)).collect();
        if !then.is_empty() {
            self.emit(StmtKind::If { condition, then, otherwise });
        }
        result
    }

    /// A loop whose body, a scope, is given its index, from 0.
    pub fn counted(&mut self, kind: LoopKind, count: Expr, body: impl FnOnce(&mut Self, Expr)) {
        let index = self.var(Scalar::I64);
        let (body, ()) = self.block(|l| body(l, index.into()));
        self.emit(counted_loop(kind, index, count, body));
    }

    /// Runs `body` until it jumps to the label that it is given.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self, Label)) {
        let done = self.frame.proc.new_label();
        let (body, ()) = self.block(|l| body(l, done));
        self.emit(StmtKind::Repeat(body));
        self.emit(StmtKind::Label(done));
    }

    /// Jumps to a label of the lowering's own making. No temporary may be live here that is not live there.
    pub fn jump_if(&mut self, condition: Expr, label: Label) {
        self.when(condition, |l| l.emit(StmtKind::Goto(label)));
    }

    /// Whether `value` may be evaluated where the program would not evaluate it.
    pub fn cannot_trap(&self, value: &Expr) -> bool {
        !value.any(|part| match part {
            Expr::Op(Op::Div | Op::Rem, ty, args) => ty.is_int() && args[1].as_int().is_none_or(|divisor| divisor <= 0),
            Expr::Load(ty, at) => {
                let position = at.dims.iter().try_fold(at.offset, |position, dim| {
                    position.checked_add(dim.index.as_int()?.checked_mul(dim.stride.as_int()?)?)
                });
                let readable = self.frame.proc.objects.readable_bytes(at.object) as i64;
                position.is_none_or(|position| position < 0 || position + ty.bytes() > readable)
            }
            _ => false,
        })
    }
}
