//! Follows the addresses of memory that an object owns back to where they were loaded, however it is reallocated.

use crate::parallel::LOOP;
use crate::region::{Access, Agent, Region};
use farro_abi::memory::allocate;
use farro_ir::high::{Callee, Expr, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{ObjectId, Op};
use itertools::Itertools;

/// The places in its owner from which `block` loads the addresses at which it touches `object`. `None` unless it loads
/// or allocates them all itself. `region` consists of `block`, or of the loop whose body that is.
pub fn sources<'a>(block: &'a [Stmt], object: ObjectId, region: &Region) -> Option<Vec<&'a Ref>> {
    let mut tracer = Tracer { block, object, region, seen: Vec::new(), sources: Vec::new() };
    let mut bases = Vec::new();
    walk(block, &mut |stmt| {
        let mut note = |place: &'a Ref| bases.extend((place.object == object).then_some(&place.base));
        for expr in stmt.exprs() {
            expr.walk(&mut |node| {
                if let Expr::Load(_, place) | Expr::Address(place) = node {
                    note(place);
                }
            });
        }
        match &stmt.kind {
            StmtKind::Store(to, _) | StmtKind::Fill { to, .. } => note(to),
            StmtKind::Copy { to, from, .. } => [to, from].into_iter().for_each(note),
            _ => {}
        }
    });
    let is_followed = region
        .accesses
        .iter()
        .all(|it| !region.objects.may_overlap(it.object, object) || it.object == object && it.place.is_some());
    (is_followed && bases.into_iter().all(|base| tracer.trace(base)))
        .then(|| tracer.sources.into_iter().unique().collect())
}

struct Tracer<'a, 'b> {
    block: &'a [Stmt],
    object: ObjectId,
    region: &'b Region<'b>,
    seen: Vec<Var>,
    sources: Vec<&'a Ref>,
}

impl<'a> Tracer<'a, '_> {
    fn trace(&mut self, address: &'a Expr) -> bool {
        match address {
            Expr::Const(_) => address.as_int() == Some(0),
            Expr::Load(_, place) => {
                self.sources.push(place);
                self.region.objects.owner(self.object) == Some(place.object)
            }
            Expr::Address(place) => place.object == self.object && self.trace(&place.base),
            Expr::Op(Op::Select, _, args) => self.trace(&args[1]) && self.trace(&args[2]),
            Expr::Var(var) if self.seen.contains(var) => true,
            Expr::Var(var) if !self.region.inputs.contains(var) => {
                self.seen.push(*var);
                let mut setters = Vec::new();
                walk(self.block, &mut |stmt| setters.extend(stmt.assigned().contains(var).then_some(&stmt.kind)));
                setters.into_iter().all(|setter| match setter {
                    StmtKind::Assign(_, value) => self.trace(value),
                    StmtKind::Call(call) => {
                        matches!(&call.callee, Callee::Direct(it) if it.as_str() == allocate::ENTRY.symbol)
                    }
                    _ => false,
                })
            }
            _ => false,
        }
    }
}

impl Region<'_> {
    /// Whether each iteration of the loop with this `body` reaches `object` only through its own elements of the owner.
    pub fn keeps_to_own_blocks(&self, body: &[Stmt], object: ObjectId) -> bool {
        let Some(owner) = self.objects.owner(object).filter(|_| sources(body, object, self).is_some()) else {
            return false;
        };
        let loads = self.accesses.iter().filter(|it| it.object == owner && !it.writes && it.agent == Agent::Statement);
        // The loads in a digest are not among the accesses.
        let in_callees = self.accesses.iter().filter(|it| it.object == object).filter_map(|it| self.owner_of(it));
        let loads: Vec<Access> =
            loads.cloned().chain(in_callees).unique_by(|it| (it.place.clone(), self.loop_of(it.scope))).collect();
        let are_apart = |a, b| self.independence(a, b, LOOP).is_some_and(|clause| clause.iter().any(Vec::is_empty));
        loads.iter().enumerate().all(|(at, a)| loads[at..].iter().all(|b| are_apart(a, b)))
    }
}
