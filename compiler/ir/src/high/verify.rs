//! Checks the rules of high IR:
//!
//! - Each variable is declared and has one type. Each object is declared.
//! - Operands, assignments, conditions, subscripts, sizes and returned values have the types that they should.
//! - Each loop has an index of its own, which nothing else assigns and only its body reads.
//! - Each label is defined once, and each jump has its label.
//! - `Base` names only static and local objects; `Reserve` and `Release` name only local ones.
//! - `Bool` is never loaded or stored, and the ranges of a switch do not overlap.

use super::{Expr, Label, Loop, Proc, Ref, Stmt, StmtKind, Var, walk};
use crate::{ObjectId, Scalar, Storage};
use itertools::Itertools;
use rustc_hash::FxHashSet;

type Verdict = Result<(), String>;

/// The first broken rule, with the statement that breaks it.
pub fn verify(proc: &Proc) -> Verdict {
    let mut verifier = Verifier::new(proc);
    let mut repeated = None;
    walk(&proc.body, &mut |stmt| match &stmt.kind {
        StmtKind::Label(label) if !verifier.labels.insert(*label) => repeated = Some(format!("label {}", label.0)),
        StmtKind::Loop(inner) if !verifier.indices.insert(inner.index) => {
            repeated = Some(format!("loop index %{}", inner.index.index));
        }
        _ => {}
    });
    if let Some(what) = repeated {
        return Err(format!("{what} is defined twice"));
    }
    for object in proc.objects.values() {
        object.lends.iter().try_for_each(|&(lent, _)| verifier.object(lent).map(drop))?;
        match object.storage {
            Storage::Owned { owner, .. } => verifier.object(owner).map(drop)?,
            Storage::Param(at) => require((at as usize) < proc.params.len(), "an object names a missing parameter")?,
            _ => {}
        }
    }
    proc.params.iter().try_for_each(|&param| verifier.assigned(param))?;
    verifier.block(&proc.body)
}

fn require(holds: bool, complaint: &str) -> Verdict {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

fn typed(expr: &Expr, ty: Scalar) -> Verdict {
    if expr.ty() == ty { Ok(()) } else { Err(format!("`{expr}` is {}, not {ty}", expr.ty())) }
}

struct Verifier<'a> {
    proc: &'a Proc,
    types: Vec<Option<Scalar>>,
    labels: FxHashSet<Label>,
    indices: FxHashSet<Var>,
    enclosing: Vec<Var>,
}

impl<'a> Verifier<'a> {
    fn new(proc: &'a Proc) -> Self {
        let types = vec![None; proc.var_names.len()];
        Verifier { proc, types, labels: FxHashSet::default(), indices: FxHashSet::default(), enclosing: Vec::new() }
    }

    fn block(&mut self, block: &[Stmt]) -> Verdict {
        for stmt in block {
            self.stmt(stmt).map_err(|complaint| {
                let text = stmt.to_string();
                format!("{complaint}, in `{}` on line {}", text.lines().next().unwrap_or(""), stmt.span.start.line)
            })?;
            let depth = self.enclosing.len();
            if let StmtKind::Loop(inner) = &stmt.kind {
                self.enclosing.push(inner.index);
            }
            stmt.blocks().into_iter().try_for_each(|inner| self.block(inner))?;
            self.enclosing.truncate(depth);
        }
        Ok(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Verdict {
        stmt.exprs().into_iter().try_for_each(|expr| self.expr(expr))?;
        match &stmt.kind {
            StmtKind::Assign(var, value) => self.assigned(*var).and(typed(value, var.ty)),
            StmtKind::Store(place, value) => {
                self.place(place).and(require(value.ty() != Scalar::Bool, "a stored bool"))
            }
            StmtKind::Copy { to, from, bytes } => self.place(to).and(self.place(from)).and(typed(bytes, Scalar::I64)),
            StmtKind::Fill { to, byte, bytes } => {
                self.place(to).and(typed(byte, Scalar::I8)).and(typed(bytes, Scalar::I64))
            }
            StmtKind::Call(call) => {
                call.reaches.iter().try_for_each(|reach| self.object(reach.object).map(drop))?;
                call.results.iter().try_for_each(|&result| self.assigned(result))
            }
            StmtKind::Reserve { object, bytes } => self.local(*object).and(typed(bytes, Scalar::I64)),
            StmtKind::Release(object) => self.local(*object),
            StmtKind::If { condition, .. } => typed(condition, Scalar::Bool),
            StmtKind::Switch { value, cases, .. } => {
                let ranges = cases.iter().flat_map(|case| &case.ranges).filter(|(low, high)| low <= high).sorted();
                require(ranges.tuple_windows().all(|(a, b)| a.1 < b.0), "cases overlap")?;
                require(value.ty().is_int(), "a switch needs an integer")
            }
            StmtKind::Loop(Loop { index, count, .. }) => {
                self.var(*index).and(typed(&(*index).into(), Scalar::I64)).and(typed(count, Scalar::I64))
            }
            StmtKind::Label(label) => require(label.0 < self.proc.label_count, "an undeclared label"),
            StmtKind::Goto(label) => require(self.labels.contains(label), "a jump with no label"),
            StmtKind::Return(values) => {
                require(values.iter().map(Expr::ty).eq(self.proc.results.iter().copied()), "the wrong results")
            }
            StmtKind::Repeat(_) | StmtKind::Unreachable => Ok(()),
        }
    }

    fn var(&mut self, var: Var) -> Verdict {
        match self.types.get_mut(var.index as usize).map(|ty| *ty.get_or_insert(var.ty)) {
            Some(ty) if ty == var.ty => Ok(()),
            Some(ty) => Err(format!("%{} is both {ty} and {}", var.index, var.ty)),
            None => Err(format!("%{} is not declared", var.index)),
        }
    }

    fn assigned(&mut self, var: Var) -> Verdict {
        self.var(var).and(require(!self.indices.contains(&var), "a loop index is assigned"))
    }

    fn object(&self, id: ObjectId) -> Result<&'a Storage, String> {
        let object = self.proc.objects.get(id).ok_or_else(|| format!("#{} is not declared", id.as_u32()))?;
        Ok(&object.storage)
    }

    fn local(&self, id: ObjectId) -> Verdict {
        require(matches!(self.object(id)?, Storage::Local { .. }), "only local objects have lives")
    }

    fn place(&self, place: &Ref) -> Verdict {
        self.object(place.object)?;
        place.operands().try_for_each(|operand| typed(operand, Scalar::I64))
    }

    fn expr(&mut self, expr: &Expr) -> Verdict {
        let mut verdict = Ok(());
        expr.walk(&mut |node| {
            if verdict.is_ok() {
                verdict = self.node(node);
            }
        });
        verdict
    }

    fn node(&mut self, expr: &Expr) -> Verdict {
        match expr {
            Expr::Const(_) | Expr::Function(_) => Ok(()),
            Expr::Var(var) => {
                let in_scope = !self.indices.contains(var) || self.enclosing.contains(var);
                self.var(*var).and(require(in_scope, "a loop index is read outside its loop"))
            }
            Expr::Base(object) => {
                let has_base = matches!(self.object(*object)?, Storage::Static { .. } | Storage::Local { .. });
                require(has_base, "only static and local objects have a base")
            }
            Expr::Address(place) => self.place(place),
            Expr::Load(ty, place) => self.place(place).and(require(*ty != Scalar::Bool, "a loaded bool")),
            Expr::Op(op, ty, args) => {
                let types = args.iter().map(Expr::ty).collect_vec();
                if op.check_types(*ty, &types) {
                    Ok(())
                } else {
                    Err(format!("`{op}` cannot make {ty} from ({})", types.iter().format(", ")))
                }
            }
        }
    }
}
