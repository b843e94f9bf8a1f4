//! Statements, and ways to walk them.

use super::{Expr, Ref, Var};
use crate::{Cond, Effect, ObjectId, Op, Symbol};
use farro_source::Span;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

pub type Block = Vec<Stmt>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum StmtKind {
    Assign(Var, Expr),
    Store(Ref, Expr),
    /// As `memmove`. The size is not negative.
    Copy {
        to: Ref,
        from: Ref,
        bytes: Expr,
    },
    /// As `memset`, with an `I8`. The size is not negative.
    Fill {
        to: Ref,
        byte: Expr,
        bytes: Expr,
    },
    Call(Call),
    /// Starts a new life of a `Local` object, with undefined contents. It need not be there for one with a size, which
    /// `bytes` then repeats. Lives nest: on every path, the object reserved last is released first.
    Reserve {
        object: ObjectId,
        bytes: Expr,
    },
    Release(ObjectId),
    If {
        condition: Expr,
        then: Block,
        otherwise: Block,
    },
    /// The ranges of the cases do not overlap, and no case runs on into the next.
    Switch {
        value: Expr,
        cases: Vec<Case>,
        default: Block,
    },
    Loop(Loop),
    /// Runs its body until a `Goto` or `Return` leaves it.
    Repeat(Block),
    Label(Label),
    /// May go to any label of the procedure. A jump is *structured* when its label comes later, in its own block or one
    /// that encloses it. Passes leave code with other jumps alone.
    Goto(Label),
    Return(Vec<Expr>),
    /// Never runs: it follows a call that does not return.
    Unreachable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// Inclusive and signed.
    pub ranges: Vec<(i64, i64)>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoopKind {
    /// A loop that the user wrote.
    Counted,
    /// One dimension of an array statement or array intrinsic.
    Array,
    /// Bookkeeping, which earns no remark.
    Generated,
    /// Generated, and known to carry no dependence through memory.
    Independent,
    /// Generated from several scalar loops that now run in step.
    Jammed,
}

/// Runs `body` with `index` at 0, 1, up to `count - 1`. `count` is evaluated once and may be negative. Both are `I64`.
/// Only the loop assigns `index`, and only `body` reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    pub index: Var,
    pub count: Expr,
    pub body: Block,
    pub kind: LoopKind,
    /// Set once the iterations are proven independent and chosen to run on vector lanes.
    pub lanes: Option<Box<Lanes>>,
    /// They speak of this very loop, so a pass that moves it outward or adds to its body must drop them.
    pub assertions: Vec<Assertion>,
}

/// What a directive promises about a loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Assertion {
    /// No iteration touches memory that another writes, other than private arrays and reductions.
    Independent,
    /// Any dependence between iterations runs forward through the body, so lanes in lockstep keep it.
    Forward,
    /// Each iteration writes an element before it reads it, and nothing reads what the loop leaves there.
    Private(ObjectId),
    /// The loop touches no memory through both.
    Apart(ObjectId, ObjectId),
    /// Every integer that the loop loads from the object lies in this range.
    Range { object: ObjectId, least: i64, most: i64 },
    /// The procedure touches only its arguments, as far as any iteration can tell.
    Pure(Symbol),
    /// The running program must test the other assertions. The text, `file:line:column`, starts its complaint.
    Checked(String),
}

impl LoopKind {
    /// Whether the user can find the loop in the source.
    pub fn is_reported(self) -> bool {
        matches!(self, LoopKind::Counted | LoopKind::Array)
    }
}

impl Loop {
    /// The most iterations that the form of the count allows.
    pub fn most_iterations(&self) -> Option<i64> {
        match &self.count {
            Expr::Op(Op::Min, _, args) => args.iter().find_map(Expr::as_int),
            count => count.as_int(),
        }
    }

    pub fn new(kind: LoopKind, index: Var, count: Expr, body: Block) -> Loop {
        Loop { index, count, body, kind, lanes: None, assertions: Vec::new() }
    }
}

/// A variable that a loop only ever combines with other values through `op`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    pub var: Var,
    pub op: Op,
}

/// Variables that a loop assigns together, and whose final values all come from one iteration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pick {
    /// Assigned the loop's index along with `vars`. It counts as -1 before the loop.
    pub stamp: Var,
    pub vars: Vec<Var>,
    /// The assignments happen when the first variable's new value compares so with its old one. With none, the last
    /// iteration that assigns them wins.
    pub order: Option<Cond>,
}

/// The results that each share of a loop's iterations computes on its own, to be combined afterwards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partials {
    pub reductions: Vec<Reduction>,
    pub picks: Vec<Pick>,
}

impl Partials {
    pub fn vars(&self) -> impl Iterator<Item = Var> {
        let picked = self.picks.iter().flat_map(|pick| pick.vars.iter().chain([&pick.stamp]));
        self.reductions.iter().map(|reduction| reduction.var).chain(picked.copied())
    }

    pub fn vars_mut(&mut self) -> impl Iterator<Item = &mut Var> {
        let picked = self.picks.iter_mut().flat_map(|pick| pick.vars.iter_mut().chain([&mut pick.stamp]));
        self.reductions.iter_mut().map(|reduction| &mut reduction.var).chain(picked)
    }
}

/// How a loop runs on vector lanes. The `Reserve` statements in such a loop have the same size on every iteration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lanes {
    /// How many iterations run together, where the result's bits depend on it. Otherwise each target chooses.
    pub group: Option<u32>,
    pub partials: Partials,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Callee {
    Direct(Symbol),
    Indirect(Expr),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arg {
    /// Memory is passed as an `Expr::Address`, so that the object is known. The callee may reach all of the object from
    /// there on, and whatever it owns or lends. An address passed in any other form leads only to targets.
    pub value: Expr,
    /// False when the callee cannot write through it.
    pub writable: bool,
}

/// The signature is that of the arguments and results, whatever the callee declares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub callee: Callee,
    pub args: Vec<Arg>,
    pub results: Vec<Var>,
    /// The most that the callee may do, apart from `reaches`.
    pub effect: Effect,
    /// What a summary of the callee shows that it touches without being given it.
    pub reaches: Vec<Reach>,
    /// Finer facts about the callee, for planning loops and tasks. Its expressions count as operands of the call.
    pub digest: Option<Box<Digest>>,
}

/// What one call does, in terms of values at the call. The program does not compute them, so they may trap. The callee's own calls all
/// [`Call::may_wait`]. Digests are dropped once threads are planned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    /// An `I64`: about how many cycles of it can run beside other work. Zero if it always does input or output.
    pub work: Expr,
    /// Some of that work is serial, so only other work can keep the threads busy meanwhile.
    pub is_serial: bool,
    /// Reads come first. Where a way has sections, the callee touches nothing else by that way.
    pub sections: Vec<Section>,
}

/// A range of memory, which is empty if `bytes` is not positive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub way: Way,
    pub touch: Touch,
    /// An `Expr::Address`.
    pub start: Expr,
    pub bytes: Expr,
}

/// How a callee comes to memory: by a position in `Call::args`, or one in `Call::reaches`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Way {
    Arg(u32),
    Reach(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Touch {
    /// May read what was there before the call.
    Reads,
    /// May write some of it, and read that back.
    Changes,
    /// Writes all of it.
    Fills,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    pub object: ObjectId,
    pub writable: bool,
    /// The callee reaches all that the object owns, too.
    pub deep: bool,
}

impl Stmt {
    /// Whether this calls the function with this name.
    pub fn calls(&self, symbol: &str) -> bool {
        matches!(&self.kind, StmtKind::Call(Call { callee: Callee::Direct(name), .. }) if name.as_str() == symbol)
    }

    pub fn is_rarity_hint(&self) -> bool {
        self.calls(Call::RARELY)
    }
}

impl Call {
    pub fn new(callee: Callee, args: Vec<Arg>, results: Vec<Var>, effect: Effect) -> Call {
        Call { callee, args, results, effect, reaches: Vec::new(), digest: None }
    }

    /// The most that the callee may do, for those who do not read `reaches`.
    pub fn whole_effect(&self) -> Effect {
        if self.reaches.is_empty() { self.effect } else { Effect::Anything }
    }

    /// The callee of a call that makes no code. Like any call, it keeps loads and stores on their own side.
    pub const FENCE: &str = "farro_fence";

    /// The callee of a hint, which becomes one instruction or none.
    pub const PREFETCH: &str = "farro_prefetch";

    /// Hints that `place`, which need not exist, will soon be read.
    pub fn prefetch(place: Ref) -> Call {
        let args = vec![Arg { value: place.address(), writable: false }];
        Call::new(Callee::Direct(Symbol::new(Call::PREFETCH)), args, Vec::new(), Effect::None)
    }

    const RARELY: &str = "farro_rarely";

    /// Hints, at the start of an arm of a branch, that the way round it should be the quick one.
    pub fn rarely() -> Call {
        Call::new(Callee::Direct(Symbol::new(Call::RARELY)), Vec::new(), Vec::new(), Effect::None)
    }

    /// Whether any thread may make the call, provided that its input, output or stop waits for earlier work to end.
    /// Other hidden state, such as a rounding mode or a random generator, belongs to one thread.
    pub fn may_wait(&self) -> bool {
        let is_transfer = matches!(&self.callee, Callee::Direct(symbol) if symbol.as_str().starts_with("farro_io_"));
        match self.effect {
            Effect::Ordered => is_transfer || self.digest.is_some(),
            effect => effect != Effect::Anything,
        }
    }

    /// A call into farro's runtime.
    pub fn runtime(entry: &farro_abi::Entry, args: Vec<Expr>, result: Option<Var>) -> Call {
        debug_assert!(args.iter().map(Expr::ty).eq(entry.params.iter().map(|p| p.scalar.into())), "{}", entry.symbol);
        let args = args.into_iter().zip(entry.params).map(|(value, param)| Arg { value, writable: param.writable });
        let callee = Callee::Direct(Symbol::new(entry.symbol));
        Call::new(callee, args.collect(), result.into_iter().collect(), entry.effect)
    }
}

impl StmtKind {
    pub fn at(self, span: Span) -> Stmt {
        Stmt { kind: self, span }
    }
}

/// Defines a walk for shared and for mutable statements, which differ only in their borrows.
macro_rules! walks {
    ($blocks:ident, $exprs:ident, $operands:ident, $iter:ident $(, $mut:tt)?) => {
        /// The blocks directly inside this statement.
        pub fn $blocks(&$($mut)? self) -> smallvec::SmallVec<[&$($mut)? Block; 2]> {
            match &$($mut)? self.kind {
                StmtKind::If { then, otherwise, .. } => smallvec::smallvec![then, otherwise],
                StmtKind::Switch { cases, default, .. } => {
                    cases.$iter().map(|case| &$($mut)? case.body).chain([default]).collect()
                }
                StmtKind::Loop(Loop { body, .. }) | StmtKind::Repeat(body) => smallvec::smallvec![body],
                _ => smallvec::SmallVec::new(),
            }
        }

        /// The expressions that this statement itself evaluates, the operands of its references included.
        pub fn $exprs(&$($mut)? self) -> smallvec::SmallVec<[&$($mut)? Expr; 8]> {
            match &$($mut)? self.kind {
                StmtKind::Assign(_, value)
                | StmtKind::Reserve { bytes: value, .. }
                | StmtKind::If { condition: value, .. }
                | StmtKind::Switch { value, .. }
                | StmtKind::Loop(Loop { count: value, .. }) => smallvec::smallvec![value],
                StmtKind::Store(place, value) => place.$operands().chain([value]).collect(),
                StmtKind::Copy { to, from, bytes } => to.$operands().chain(from.$operands()).chain([bytes]).collect(),
                StmtKind::Fill { to, byte, bytes } => to.$operands().chain([byte, bytes]).collect(),
                StmtKind::Call(Call { callee, args, digest, .. }) => {
                    let pointer = match callee {
                        Callee::Indirect(pointer) => Some(pointer),
                        Callee::Direct(_) => None,
                    };
                    let digested = digest.$iter().flat_map(|digest| {
                        let Digest { work, sections, .. } = &$($mut)? **digest;
                        sections.$iter().flat_map(|Section { start, bytes, .. }| [start, bytes]).chain([work])
                    });
                    args.$iter().map(|arg| &$($mut)? arg.value).chain(pointer).chain(digested).collect()
                }
                StmtKind::Return(values) => values.$iter().collect(),
                _ => smallvec::SmallVec::new(),
            }
        }
    };
}

impl Stmt {
    walks!(blocks, exprs, operands, iter);
    walks!(blocks_mut, exprs_mut, operands_mut, iter_mut, mut);

    /// The variables that this statement itself assigns.
    pub fn assigned(&self) -> &[Var] {
        match &self.kind {
            StmtKind::Assign(var, _) | StmtKind::Loop(Loop { index: var, .. }) => std::slice::from_ref(var),
            StmtKind::Call(call) => &call.results,
            _ => &[],
        }
    }

    pub fn assigned_mut(&mut self) -> &mut [Var] {
        match &mut self.kind {
            StmtKind::Assign(var, _) | StmtKind::Loop(Loop { index: var, .. }) => std::slice::from_mut(var),
            StmtKind::Call(call) => &mut call.results,
            _ => &mut [],
        }
    }

    /// Visits each reference of this statement itself, inner ones first.
    pub fn for_each_ref_mut(&mut self, visit: &mut impl FnMut(&mut Ref)) {
        for expr in self.exprs_mut() {
            expr.walk_mut(&mut |expr| {
                if let Expr::Address(place) | Expr::Load(_, place) = expr {
                    visit(place);
                }
            });
        }
        match &mut self.kind {
            StmtKind::Store(to, _) | StmtKind::Fill { to, .. } => visit(to),
            StmtKind::Copy { to, from, .. } => [to, from].into_iter().for_each(visit),
            _ => {}
        }
    }
}

/// Whether `block` ends by stopping the program.
pub fn stops(block: &[Stmt]) -> bool {
    block.last().is_some_and(|last| last.kind == StmtKind::Unreachable)
}

/// Visits every statement in order, each before those inside it.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks().into_iter().for_each(|inner| walk(inner, visit));
    }
}

pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks_mut().into_iter().for_each(|inner| walk_mut(inner, visit));
    }
}
