//! Turns heap memory that one iteration of a loop allocates and frees into a local object, so that it is plainly private.

use super::jumps::jumps_out;
use super::tree::{any_stmt, edit_body, is_cycle, walk_exprs};
use farro_abi::memory;
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Block, Call, Callee, Expr, Proc, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, Object, ObjectId, Objects, Storage};

pub const WORK_SPACE: crate::Pass<Proc> = super::pass("work_space", |proc, _, _| run(proc));

fn run(proc: &mut Proc) -> bool {
    if !any_stmt(&proc.body, &|stmt| call_of(stmt, memory::free::ENTRY).is_some()) {
        return false;
    }
    let mut reads = vec![0; proc.var_names.len()];
    walk_exprs(&proc.body, &mut |expr| {
        if let Expr::Var(var) = expr {
            reads[var.index as usize] += 1;
        }
    });
    let irregular = IrregularLabels::of(&proc.body);
    edit_body(proc, |proc, body| Converter { objects: &mut proc.objects, reads, irregular }.block(body, false))
}

pub(crate) fn call_of<'a>(stmt: &'a Stmt, entry: &farro_abi::Entry) -> Option<&'a Call> {
    let StmtKind::Call(call) = &stmt.kind else { return None };
    matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str() == entry.symbol).then_some(call)
}

struct Converter<'a> {
    objects: &'a mut Objects,
    /// By variable.
    reads: Vec<usize>,
    irregular: IrregularLabels,
}

/// The positions count from the call that allocates.
struct Life {
    address: Var,
    object: ObjectId,
    freed_at: usize,
    /// The first place after the `free` where a `Release` keeps lives nested.
    ends_at: usize,
}

impl Converter<'_> {
    fn block(&mut self, block: &mut Block, in_loop: bool) -> bool {
        let mut changed = false;
        for at in (0..block.len()).rev() {
            let inner_in_loop = in_loop || is_cycle(&block[at]);
            block[at].blocks_mut().into_iter().for_each(|inner| changed |= self.block(inner, inner_in_loop));
            if in_loop && let Some(life) = self.life(&mut block[at..]) {
                self.convert(block, at, life);
                changed = true;
            }
        }
        changed
    }

    fn life(&self, rest: &mut [Stmt]) -> Option<Life> {
        let address = *call_of(&rest[0], memory::allocate::ENTRY)?.results.first()?;
        // With STAT=, the program goes on when there is no memory.
        let StmtKind::If { condition, then, .. } = &rest.get(1)?.kind else { return None };
        if *condition != Expr::from(address).compare(Cond::Eq, 0) || then.last()?.kind != StmtKind::Unreachable {
            return None;
        }
        let (freed_at, object) = rest.iter().enumerate().find_map(|(at, stmt)| {
            let Expr::Address(place) = &call_of(stmt, memory::free::ENTRY)?.args[0].value else { return None };
            (place.base == address.into()).then_some((at, place.object))
        })?;
        let ends_at = end_of_inner_lives(rest, freed_at)?;
        let (mut uses, mut strays) = (0, false);
        walk_mut(&mut rest[..=freed_at], &mut |stmt| {
            stmt.for_each_ref_mut(&mut |place: &mut Ref| match &place.base {
                _ if place.object != object => {}
                Expr::Address(whole) if whole.object == object => {}
                base if *base == address.into() => uses += 1,
                _ => strays = true,
            });
        });
        let span = &rest[1..ends_at];
        let leaves = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Return(_)) || stmt.assigned().contains(&address);
        let is_closed = !jumps_out(span) && !any_stmt(span, &leaves) && !self.irregular.any_in(span);
        let has_labels = span.iter().any(|stmt| matches!(stmt.kind, StmtKind::Label(_)));
        let is_only_way = !strays && uses + 1 == self.reads[address.index as usize];
        (is_closed && !has_labels && is_only_way && self.is_plain(object)).then_some(Life {
            address,
            object,
            freed_at,
            ends_at,
        })
    }

    fn is_plain(&self, id: ObjectId) -> bool {
        let objects = &self.objects;
        let depends =
            |other| objects.owner(other) == Some(id) || objects[other].lends.is_some_and(|(lent, _)| lent == id);
        matches!(objects[objects.root(id)].storage, Storage::Local { .. })
            && !objects.is_target(id)
            && !objects[id].volatile
            && !objects.keys().any(depends)
    }

    fn convert(&mut self, block: &mut Block, at: usize, life: Life) {
        let name = self.objects[life.object].name.clone();
        let local = self.objects.push(Object::new(name, Storage::Local { bytes: None }));
        let (span, bytes) = (block[at].span, block[at].exprs()[0].clone());
        block.insert(at + life.ends_at, StmtKind::Release(local).at(span));
        block.remove(at + life.freed_at);
        walk_mut(&mut block[at..at + life.freed_at], &mut |stmt| {
            stmt.rename_objects(&mut |id| if id == life.object { local } else { id });
        });
        let start = [StmtKind::Reserve { object: local, bytes }, StmtKind::Assign(life.address, Expr::Base(local))];
        block.splice(at..=at, start.map(|kind| kind.at(span)));
    }
}

/// The first position after `from` where every life that began in `block` has ended, and no other has.
fn end_of_inner_lives(block: &[Stmt], from: usize) -> Option<usize> {
    let mut open = 0usize;
    for (at, stmt) in block.iter().enumerate() {
        match stmt.kind {
            StmtKind::Reserve { .. } => open += 1,
            StmtKind::Release(_) => open = open.checked_sub(1)?,
            _ => {}
        }
        if open == 0 && at >= from {
            return Some(at + 1);
        }
    }
    None
}
