//! Decides whether a loop nest may run as written, with no temporary, by looking at the IR that it became.
//!
//! The language forbids an array statement to define one element twice. So a reference that has the same subscripts as
//! a write, wherever those vary, meets it only within one iteration. One whose subscripts stay to one side of the
//! write's, in some dimension, never meets it. Any other reference that may overlap is a conflict.

use crate::Lowerer;
use crate::array::Array;
use farro_ir::high::{Block, Call, Callee, Expr, Proc, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{Effect, ObjectId, Op, Scalar, Storage};
use rustc_hash::FxHashSet;

/// What the calls in a nest may reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    /// Elemental subroutines, which run in order by definition: only their arguments matter.
    Ordered,
    /// The elements that they are given, and global variables.
    Elemental,
    /// All of the arrays that they are given, and global variables.
    Pure,
}

struct Access<'b> {
    at: &'b Ref,
    /// `None` when it covers a whole string or structure.
    ty: Option<Scalar>,
    writes: bool,
    /// Only an address is taken, so what the object owns may be reached.
    is_address: bool,
}

/// What a list of statements touches, leaving out its own temporaries.
#[derive(Default)]
struct Footprint<'b> {
    accesses: Vec<Access<'b>>,
    calls: Vec<&'b Call>,
    assigned: FxHashSet<Var>,
    /// The index and count of each loop, outer ones first.
    loops: Vec<(Var, &'b Expr)>,
}

impl<'b> Footprint<'b> {
    fn of(stmts: &'b [Stmt]) -> Footprint<'b> {
        let (mut footprint, mut temporaries) = (Footprint::default(), FxHashSet::default());
        let mut passed_to_write = FxHashSet::default();
        walk(stmts, &mut |stmt| {
            let StmtKind::Call(call) = &stmt.kind else { return };
            for arg in call.args.iter().filter(|arg| arg.writable) {
                if let Expr::Address(at) = &arg.value {
                    passed_to_write.insert(at.object);
                }
            }
        });
        walk(stmts, &mut |stmt| {
            footprint.assigned.extend(stmt.assigned());
            let mut add = |at, ty, writes| footprint.accesses.push(Access { at, ty, writes, is_address: false });
            let mut written = Vec::new();
            match &stmt.kind {
                StmtKind::Store(to, value) => {
                    add(to, Some(value.ty()), true);
                    // A callee writes through the address in a descriptor.
                    written.extend(passed_to_write.contains(&to.object).then_some(value));
                }
                StmtKind::Fill { to, .. } => add(to, None, true),
                StmtKind::Loop(inner) => footprint.loops.push((inner.index, &inner.count)),
                StmtKind::Copy { to, from, .. } => {
                    [(to, true), (from, false)].into_iter().for_each(|(at, writes)| add(at, None, writes))
                }
                StmtKind::Reserve { object, .. } => drop(temporaries.insert(*object)),
                StmtKind::Call(call) => {
                    written.extend(call.args.iter().filter(|arg| arg.writable).map(|arg| &arg.value));
                    footprint.calls.extend((call.effect == Effect::Anything).then_some(call));
                }
                _ => {}
            }
            for expr in stmt.exprs() {
                footprint.add_reads(expr, &written);
            }
        });
        footprint.accesses.retain(|access| !temporaries.contains(&access.at.object));
        footprint
    }

    fn add_reads(&mut self, expr: &'b Expr, written: &[&Expr]) {
        expr.walk(&mut |part| match part {
            Expr::Load(ty, at) => self.accesses.push(Access { at, ty: Some(*ty), writes: false, is_address: false }),
            Expr::Address(at) => {
                let writes = written.iter().any(|arg| std::ptr::eq(*arg, part));
                self.accesses.push(Access { at, ty: None, writes, is_address: true });
            }
            _ => {}
        });
    }

    fn writes(&self) -> impl Iterator<Item = &Access<'b>> {
        self.accesses.iter().filter(|access| access.writes)
    }
}

/// A sum of multiples of expressions, and a constant.
#[derive(Default)]
struct Linear {
    terms: Vec<(Expr, i64)>,
    constant: i64,
}

impl Linear {
    fn add(&mut self, expr: &Expr, factor: i64) {
        match expr {
            _ if expr.as_int().is_some() => {
                self.constant = self.constant.wrapping_add(expr.as_int().unwrap_or(0).wrapping_mul(factor));
            }
            Expr::Op(op @ (Op::Add | Op::Sub), _, args) => {
                self.add(&args[0], factor);
                self.add(&args[1], if *op == Op::Add { factor } else { factor.wrapping_neg() });
            }
            Expr::Op(Op::Mul, _, args) if args.iter().any(|arg| arg.as_int().is_some()) => {
                let (scale, other) =
                    if args[0].as_int().is_some() { (&args[0], &args[1]) } else { (&args[1], &args[0]) };
                self.add(other, factor.wrapping_mul(scale.as_int().unwrap_or(0)));
            }
            Expr::Op(Op::Narrow, _, args) => self.add(&args[0], factor),
            Expr::Op(Op::Convert, ty, args) if args[0].ty().is_int() && args[0].ty() < *ty => {
                self.add(&args[0], factor)
            }
            _ => match self.terms.iter_mut().find(|(term, _)| term == expr) {
                Some((_, sum)) => *sum = sum.wrapping_add(factor),
                None => self.terms.push((expr.clone(), factor)),
            },
        }
    }

    fn as_constant(&self) -> Option<i64> {
        self.terms.iter().all(|(_, factor)| *factor == 0).then_some(self.constant)
    }
}

impl Lowerer<'_> {
    /// `expr` with the current statement's pinned variables replaced by what they stand for, as far as a budget goes.
    fn expanded(&self, expr: &Expr) -> Expr {
        fn expand(l: &Lowerer, expr: &mut Expr, budget: &mut u32) {
            if let (Expr::Var(var), 1..) = (&*expr, *budget)
                && let Some(definition) = l.frame.definitions.get(var)
            {
                *budget -= 1;
                *expr = definition.clone();
            }
            expr.for_each_operand_mut(|operand| expand(l, operand, budget));
        }
        let mut expr = expr.clone();
        expand(self, &mut expr, &mut 64);
        expr
    }

    fn difference(&self, left: &Expr, right: &Expr) -> Option<i64> {
        let mut linear = Linear::default();
        linear.add(&self.expanded(left), 1);
        linear.add(&self.expanded(right), -1);
        linear.as_constant()
    }

    /// An `I64` as a constant if its variable parts cancel, as they do in the extent of `a(i:i+2)`.
    pub fn known_constant(&self, count: Expr) -> Expr {
        self.difference(&count, &0.into()).map_or(count, Expr::from)
    }

    /// Emits the loop nest that `build` makes if no iteration can see another's writes. Otherwise emits nothing.
    pub fn emit_if_independent(&mut self, build: impl FnOnce(&mut Self), calls: Calls) -> bool {
        let (mut nest, ()) = self.block(build);
        let is_independent = self.is_independent(&nest, calls);
        if is_independent {
            self.frame.block.append(&mut nest);
        }
        is_independent
    }

    pub fn is_independent(&self, nest: &[Stmt], calls: Calls) -> bool {
        let footprint = Footprint::of(nest);
        footprint.writes().all(|write| {
            let is_harmless = |other: &Access| {
                let is_elementwise = !other.is_address || calls != Calls::Pure;
                std::ptr::eq(write, other)
                    || !self.may_meet(write, other)
                    || (is_elementwise && self.meet_only_in_step(write, other, &footprint))
            };
            footprint.accesses.iter().all(is_harmless)
                && (calls == Calls::Ordered
                    || !footprint.calls.iter().any(|call| self.may_reach(call, write.at.object)))
        })
    }

    /// Whether `earlier` may touch anything that `later` writes.
    pub fn may_see_writes(&self, earlier: &[Stmt], later: &[Stmt]) -> bool {
        let earlier = Footprint::of(earlier);
        Footprint::of(later).writes().any(|write| {
            earlier.accesses.iter().any(|other| self.may_meet(write, other))
                || earlier.calls.iter().any(|call| self.may_reach(call, write.at.object))
        })
    }

    /// Whether computing the elements of `array` may read `object` or anything that it owns.
    pub fn may_read(&mut self, array: &Array, object: ObjectId) -> bool {
        let (probe, ()): (Block, ()) = self.block(|l| {
            l.for_each_index(&array.extents, |l, indices| match array.at(l, indices) {
                crate::value::Value::Stored(place) => drop(l.var_with(place.address())),
                value => drop(l.variables_with(value)),
            });
        });
        let (footprint, objects) = (Footprint::of(&probe), &self.frame.proc.objects);
        let is_inside = |access: &Access| {
            objects.chain(access.at.object).any(|part| objects.may_overlap(part, object))
                || (access.is_address && self.owns(access.at.object, object))
        };
        footprint.accesses.iter().any(is_inside) || footprint.calls.iter().any(|call| self.may_reach(call, object))
    }

    fn owns(&self, owner: ObjectId, object: ObjectId) -> bool {
        let objects = &self.frame.proc.objects;
        objects.chain(object).skip(1).any(|part| objects.may_overlap(part, owner))
    }

    fn may_meet(&self, write: &Access, other: &Access) -> bool {
        let objects = &self.frame.proc.objects;
        let (written, object) = (write.at.object, other.at.object);
        let is_fixed = |id| matches!(objects[id].storage, Storage::Static { .. } | Storage::Local { .. });
        // Only EQUIVALENCE and COMMON let two types share memory.
        let types_differ =
            write.ty.zip(other.ty).is_some_and(|(a, b)| a != b) && !(is_fixed(written) && is_fixed(object));
        (objects.may_overlap(written, object) && !types_differ && !objects[object].read_only)
            || (other.is_address && self.owns(object, written))
            || (write.is_address && self.owns(written, object))
    }

    fn varies(&self, expr: &Expr, nest: &Footprint) -> bool {
        self.expanded(expr).any(|part| matches!(part, Expr::Var(var) if nest.assigned.contains(var)))
    }

    /// The most that `sign` times `index` can be anywhere in the nest, added to `sum`. False if that is not known.
    fn add_greatest(&self, sum: &mut Linear, index: &Expr, sign: i64, nest: &Footprint) -> bool {
        let mut linear = Linear::default();
        linear.add(&self.expanded(index), sign);
        for &(index, count) in nest.loops.iter().rev() {
            let Some(position) = linear.terms.iter().position(|(term, _)| *term == Expr::Var(index)) else { continue };
            if let (_, factor @ 1..) = linear.terms.swap_remove(position) {
                // A loop that runs has no use for a clamp of its count.
                let count = match self.expanded(count) {
                    Expr::Op(Op::Max, _, mut args) if args[1].as_int() == Some(0) => args.swap_remove(0),
                    count => count,
                };
                linear.add(&(count - 1), factor);
            }
        }
        sum.add(&linear.constant.into(), 1);
        linear.terms.iter().for_each(|(term, factor)| sum.add(term, *factor));
        linear.terms.iter().all(|(term, factor)| *factor == 0 || !self.varies(term, nest))
    }

    /// Whether every value that `low` takes in the nest is below every value of `high`.
    fn stays_below(&self, low: &Expr, high: &Expr, nest: &Footprint) -> bool {
        let mut gap = Linear::default();
        self.add_greatest(&mut gap, low, 1, nest)
            && self.add_greatest(&mut gap, high, -1, nest)
            && gap.as_constant().is_some_and(|gap| gap < 0)
    }

    fn meet_only_in_step(&self, write: &Access, other: &Access, nest: &Footprint) -> bool {
        let (a, b) = (write.at, other.at);
        let same = |left, right| self.difference(left, right) == Some(0);

        if a.object != b.object || !same(&a.base, &b.base) {
            return false;
        }
        if a.offset != b.offset && write.ty.is_some() && other.ty.is_some() {
            return true;
        }
        let shared = a.dims.iter().zip(&b.dims).take_while(|(a, b)| same(&a.stride, &b.stride));
        let mut matches = Vec::new();
        for (a, b) in shared {
            let lie_apart = || self.stays_below(&a.index, &b.index, nest) || self.stays_below(&b.index, &a.index, nest);
            // A position in a string is where a range starts, so it keeps nothing apart.
            if write.ty.is_some() && other.ty.is_some() && lie_apart() {
                return true;
            }
            matches.push(same(&a.index, &b.index));
        }
        a.dims
            .iter()
            .enumerate()
            .all(|(position, dim)| matches.get(position) == Some(&true) || !self.varies(&dim.index, nest))
    }

    /// Whether the callee may use `object` without being given it.
    fn may_reach(&self, call: &Call, object: ObjectId) -> bool {
        let objects = &self.frame.proc.objects;
        let is_global = matches!(objects[objects.root(object)].storage, Storage::Static { .. });
        if !is_global && !objects.is_target(object) {
            return false;
        }
        let Callee::Direct(callee) = &call.callee else { return true };
        !self.self_contained.contains(callee)
    }

    /// Whether `proc` reads no variable but its arguments and locals.
    pub fn is_self_contained(&self, proc: &Proc) -> bool {
        let is_own = |object: &farro_ir::Object| {
            object.read_only || !matches!(object.storage, Storage::Static { .. } | Storage::Pointee)
        };
        let is_known =
            |call: &&Call| matches!(&call.callee, Callee::Direct(callee) if self.self_contained.contains(callee));
        proc.objects.values().all(is_own) && Footprint::of(&proc.body).calls.iter().all(is_known)
    }
}
