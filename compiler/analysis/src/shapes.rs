//! How each value differs between neighbouring iterations of a loop, were they to run on the lanes of a vector.

use farro_ir::high::{Expr, Label, Loop, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{ObjectId, Op, Scalar};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in all lanes.
    Uniform,
    /// An integer that grows by one `step` a lane. One that `wraps` may have overflowed its type on the way.
    Linear {
        step: Option<i64>,
        wraps: bool,
    },
    Varying,
}

/// Whether an expression is part of an address, where arithmetic is taken not to overflow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Value,
    Address,
}

/// An operand's shape, and its value if it is an integer constant.
pub type Operand = (Shape, Option<i64>);

impl Shape {
    pub const INDEX: Shape = Shape::Linear { step: Some(1), wraps: false };

    /// The step from lane to lane, where it is a constant.
    pub fn step(self) -> Option<i64> {
        match self {
            Shape::Uniform => Some(0),
            Shape::Linear { step, .. } => step,
            Shape::Varying => None,
        }
    }

    fn join(self, other: Shape) -> Shape {
        match (self, other) {
            _ if self == other => self,
            (Shape::Varying, _) | (_, Shape::Varying) => Shape::Varying,
            _ => Shape::Linear { step: self.step().filter(|&step| other.step() == Some(step)), wraps: true },
        }
    }

    /// The shape of `op`, of type `ty`, whose first operand has type `from`.
    pub fn of_op(op: Op, ty: Scalar, from: Scalar, args: &[Operand], role: Role) -> Shape {
        if args.iter().all(|(shape, _)| *shape == Shape::Uniform) {
            return Shape::Uniform;
        }
        if !matches!(ty, Scalar::I32 | Scalar::I64) || args.iter().any(|(shape, _)| *shape == Shape::Varying) {
            return Shape::Varying;
        }
        let (first, last) = (args[0], args[args.len() - 1]);
        let steps = first.0.step().zip(last.0.step());
        let times = |operand: Operand, factor: Option<i64>| operand.0.step()?.checked_mul(factor?);
        let has_wrapped = matches!(first.0, Shape::Linear { wraps: true, .. }) && role == Role::Value;
        let step = match op {
            Op::Add => steps.and_then(|(a, b)| a.checked_add(b)),
            Op::Sub => steps.and_then(|(a, b)| a.checked_sub(b)),
            Op::Neg => times(first, Some(-1)),
            Op::Mul if last.0 == Shape::Uniform => times(first, last.1),
            Op::Mul if first.0 == Shape::Uniform => times(last, first.1),
            Op::Shl if last.0 == Shape::Uniform => times(first, last.1.filter(|n| (0..31).contains(n)).map(|n| 1 << n)),
            Op::Narrow => return Shape::Linear { step: first.0.step(), wraps: false },
            Op::Convert if from == Scalar::I64 || from == Scalar::I32 && !has_wrapped => first.0.step(),
            _ => return Shape::Varying,
        };
        Shape::Linear { step, wraps: ty == Scalar::I32 }
    }
}

/// The shapes of one loop's variables.
#[derive(Clone, Debug)]
pub struct Shapes {
    vars: FxHashMap<Var, Shape>,
    partials: Vec<Var>,
    /// Variables of which a read may see more than one assignment.
    merged: FxHashSet<Var>,
    /// Objects of which each lane has its own copy.
    private: FxHashSet<ObjectId>,
    changed: bool,
}

impl Shapes {
    /// `partials` and `private` are the variables and the objects that each lane has for itself, beyond those whose
    /// life lies in one iteration.
    pub fn of(lp: &Loop, partials: impl Iterator<Item = Var>, private: impl Iterator<Item = ObjectId>) -> Shapes {
        let partials: Vec<Var> = partials.collect();
        let vars = partials.iter().map(|&var| (var, Shape::Varying)).collect();
        let merged = partials.iter().copied().chain(merged_variables(&lp.body)).collect();
        let mut shapes = Shapes { vars, partials, merged, private: private.collect(), changed: true };
        walk(&lp.body, &mut |stmt| {
            if let StmtKind::Reserve { object, .. } = stmt.kind {
                shapes.private.insert(object);
            }
        });
        shapes.vars.insert(lp.index, Shape::INDEX);
        while std::mem::take(&mut shapes.changed) {
            shapes.propagate(&lp.body, false);
        }
        shapes
    }

    pub fn of_var(&self, var: Var) -> Shape {
        self.vars.get(&var).copied().unwrap_or(Shape::Uniform)
    }

    pub fn is_partial(&self, var: Var) -> bool {
        self.partials.contains(&var)
    }

    /// Whether an assignment to `var` must leave inactive lanes as they were.
    pub fn is_merged(&self, var: Var) -> bool {
        self.merged.contains(&var)
    }

    pub fn is_private(&self, object: ObjectId) -> bool {
        self.private.contains(&object)
    }

    pub fn of_expr(&self, expr: &Expr, role: Role) -> Shape {
        match expr {
            Expr::Var(var) => self.of_var(*var),
            Expr::Const(_) | Expr::Base(_) | Expr::Function(_) => Shape::Uniform,
            Expr::Address(place) => self.of_address(place),
            Expr::Load(_, place) if self.is_private(place.object) => Shape::Varying,
            Expr::Load(_, place) if self.of_address(place) == Shape::Uniform => Shape::Uniform,
            Expr::Load(..) => Shape::Varying,
            Expr::Op(op, ty, args) => {
                let operands = args.iter().map(|arg| (self.of_expr(arg, role.inside(*op)), arg.as_int()));
                Shape::of_op(*op, *ty, args[0].ty(), &operands.collect::<smallvec::SmallVec<[_; 3]>>(), role)
            }
        }
    }

    /// The shape of the address as the program computes it, which for a private object is that of lane 0's copy.
    pub fn of_address(&self, place: &Ref) -> Shape {
        let operand = |expr: &Expr| (self.of_expr(expr, Role::Address), expr.as_int());
        let op = |op, args: [Operand; 2]| (Shape::of_op(op, Scalar::I64, Scalar::I64, &args, Role::Address), None);
        let terms = place.dims.iter().map(|dim| op(Op::Mul, [operand(&dim.index), operand(&dim.stride)]));
        terms.fold(operand(&place.base), |sum, term| op(Op::Add, [sum, term])).0
    }

    /// Whether the lanes of an access lie apart in memory.
    pub fn is_scattered(&self, place: &Ref, ty: Scalar) -> bool {
        let step = self.of_address(place).step();
        step != Some(0) && (self.is_private(place.object) || step.is_none_or(|step| step.abs() != ty.bytes()))
    }

    /// Whether storing `value` updates an element that several lanes may share.
    pub fn is_shared_update(&self, place: &Ref, value: &Expr) -> bool {
        !self.is_private(place.object)
            && matches!(self.of_address(place), Shape::Uniform | Shape::Varying)
            && value.any(|node| matches!(node, Expr::Load(_, old) if **old == *place))
    }

    /// Whether some lanes may leave `lp`, an inner loop, before others.
    pub fn diverges(&self, lp: &Loop) -> bool {
        self.of_expr(&lp.count, Role::Address) != Shape::Uniform || !escaping_labels(&lp.body).is_empty()
    }

    fn propagate(&mut self, block: &[Stmt], divergent: bool) {
        let mut pending = FxHashSet::default();
        for stmt in block {
            let divergent = divergent || !pending.is_empty();
            let inner_diverges = match &stmt.kind {
                StmtKind::Assign(var, _) if divergent && self.is_merged(*var) => self.widen(*var, Shape::Varying),
                StmtKind::Assign(var, value) => self.widen(*var, self.of_expr(value, Role::Value)),
                StmtKind::If { condition, .. } => self.of_expr(condition, Role::Value) != Shape::Uniform,
                StmtKind::Loop(inner) => self.widen(inner.index, Shape::Uniform) || self.diverges(inner),
                StmtKind::Label(label) => pending.remove(label),
                _ => true,
            };
            stmt.blocks().into_iter().for_each(|inner| self.propagate(inner, divergent || inner_diverges));
            pending.extend(escaping_labels(std::slice::from_ref(stmt)));
        }
    }

    /// Always false, for the convenience of `propagate`.
    fn widen(&mut self, var: Var, shape: Shape) -> bool {
        let old = self.vars.get(&var).copied();
        let new = old.map_or(shape, |old| old.join(shape));
        self.changed |= old != Some(new);
        self.vars.insert(var, new);
        false
    }
}

impl Role {
    /// The role of the operands of `op`.
    pub fn inside(self, op: Op) -> Role {
        if matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Convert | Op::Narrow) { self } else { Role::Value }
    }
}

/// The labels outside `block` that it jumps to.
pub fn escaping_labels(block: &[Stmt]) -> Vec<Label> {
    let mut labels = Vec::new();
    walk(block, &mut |stmt| match stmt.kind {
        StmtKind::Goto(label) if !labels.contains(&label) => labels.push(label),
        StmtKind::Label(label) => labels.retain(|&other| other != label),
        _ => {}
    });
    labels
}

/// The variables with a read that is not tied to the assignment just before it in the text.
fn merged_variables(body: &[Stmt]) -> FxHashSet<Var> {
    #[derive(Default)]
    struct Search {
        merged: FxHashSet<Var>,
        tied: FxHashSet<Var>,
        log: Vec<Var>,
        first_jumps: FxHashMap<Label, usize>,
    }
    impl Search {
        fn untie_since(&mut self, log_length: usize) {
            self.log[log_length..].iter().for_each(|var| _ = self.tied.remove(var));
        }

        fn block(&mut self, block: &[Stmt]) {
            let log_length = self.log.len();
            for stmt in block {
                for expr in stmt.exprs() {
                    expr.walk(&mut |expr| match expr {
                        Expr::Var(var) if !self.tied.contains(var) => _ = self.merged.insert(*var),
                        _ => {}
                    });
                }
                match &stmt.kind {
                    StmtKind::Goto(label) => _ = self.first_jumps.entry(*label).or_insert(self.log.len()),
                    StmtKind::Label(label) => self.untie_since(*self.first_jumps.get(label).unwrap_or(&self.log.len())),
                    StmtKind::Loop(Loop { body, .. }) | StmtKind::Repeat(body) => {
                        walk(body, &mut |stmt| stmt.assigned().iter().for_each(|var| _ = self.tied.remove(var)));
                    }
                    _ => {}
                }
                self.tied.extend(stmt.assigned());
                self.log.extend(stmt.assigned());
                stmt.blocks().into_iter().for_each(|inner| self.block(inner));
            }
            self.untie_since(log_length);
        }
    }
    let mut search = Search::default();
    search.block(body);
    search.merged
}
