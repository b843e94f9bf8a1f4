//! Dry runs that show which stretches of an array a rank reads through subscripts that come from data.
//!
//! A dry run pays only if it is used again, so the data must stay the same throughout a loop around the nest.

use super::classes::Class;
use super::emit::{Emitter, call};
use super::needs::Needs;
use super::touches::Touch;
use crate::loops::{Writer, rename_assigned, restrict};
use crate::normalize::tree::{assigned_vars, rewrite_upwards};
use crate::threads::slice::{self, Touch as Visit};
use farro_abi::dist::{self, FAR, MARKED_ELEMENT, MARKS};
use farro_analysis::effects::Effects;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Agent, Region};
use farro_ir::high::{Expr, Loop, LoopKind, Ref, Stmt, StmtKind, Var};
use farro_ir::{Cond, ObjectId, Op, Scalar};
use itertools::Itertools;

pub struct Inspector {
    pub object: ObjectId,
    pub class: Class,
    anchor: Poly,
    /// It makes a visit wherever the nest reads the array.
    dry_run: Loop,
    /// How many of the loops around the nest lie outside the one that its marks last through.
    pub depth: usize,
}

fn is_irregular(touch: &Touch) -> bool {
    touch.subscripts.last().is_some_and(|last| last.high.start.as_constant().is_some_and(|high| high >= FAR))
}

/// Takes the touches that inspectors can narrow out of `needs`. `region` consists of `lp`, and `cycles` lie around it,
/// outermost first. An inspector comes after those whose arrays it reads.
pub fn plan(lp: &Loop, region: &Region, cycles: &[&Stmt], needs: &mut Needs) -> Vec<Inspector> {
    let irregular = needs.touches.iter().filter(|touch| is_irregular(touch)).unique_by(|touch| touch.object);
    let inspector = |first: &Touch| {
        let object = first.object;
        let is_alike =
            |touch: &Touch| touch.class != first.class || touch.object != object || touch.anchor == first.anchor;
        let is_plain = region.accesses.iter().filter(|it| it.object == object).all(|it| {
            let bytes = it.place.as_ref().and_then(|place| place.bytes.as_constant());
            it.agent == Agent::Statement && bytes.is_some_and(|bytes| bytes <= MARKED_ELEMENT)
        });
        (is_plain && needs.touches.iter().all(is_alike) && !region.effects.may_write(object, region.objects))
            .then_some(())?;
        let slice::Slice { mut body, slots } = slice::slice(lp, &[&[object]], region).filter(|it| it.slots > 1)?;
        rewrite_upwards(&mut body, &mut |stmt, out| {
            out.extend(Visit::of(&stmt).is_none_or(|it| it.slot == 0).then_some(stmt))
        });
        let dry_run = Loop::new(LoopKind::Generated, lp.index, lp.count.clone(), body);
        let depth = lasts_through(&dry_run, region, cycles)?;
        Some((slots, Inspector { object, class: first.class, anchor: first.anchor.clone(), dry_run, depth }))
    };
    let found = irregular.filter_map(inspector).sorted_by_key(|(inputs, _)| *inputs).map(|(_, it)| it).collect_vec();
    needs.touches.retain(|touch| found.iter().all(|it| it.object != touch.object));
    found
}

/// The position of the outermost of `cycles` that changes nothing which `dry_run` reads.
fn lasts_through(dry_run: &Loop, region: &Region, cycles: &[&Stmt]) -> Option<usize> {
    let (mut vars, mut objects, whole) =
        (Vec::new(), Vec::new(), [StmtKind::Loop(dry_run.clone()).at(Default::default())]);
    let own = assigned_vars(&whole);
    crate::normalize::tree::walk_exprs(&whole, &mut |expr| match expr {
        Expr::Var(var) if !own.contains(var) => vars.push(*var),
        Expr::Load(_, place) => objects.push(place.object),
        _ => {}
    });
    cycles.iter().position(|&cycle| {
        let alone = std::slice::from_ref(cycle);
        let (assigned, effects) = (assigned_vars(alone), Effects::of_block(alone, region.objects));
        !vars.iter().any(|var| assigned.contains(var))
            && !objects.iter().any(|&it| effects.may_write(it, region.objects))
    })
}

impl Emitter<'_> {
    /// Fetches what this rank will read of the array. `token` is zero, or stands for a dry run that still holds.
    /// `for_each_piece` repeats a loop for this rank's pieces, given the variables for the first iteration and the count.
    pub fn inspect(
        &self,
        inspector: &Inspector,
        token: Var,
        [first, count]: [Var; 2],
        writer: &mut Writer,
        for_each_piece: impl Fn(&mut Writer, Stmt),
    ) {
        let (site, reaches) = (Expr::from(self.new_site()), self.reaches([inspector.class].into_iter()));
        let is_needed = self.any_is_scattered([inspector.class].into_iter(), writer);
        writer.when(is_needed, |writer| {
            self.fetch_loads([&inspector.anchor.to_expr()], writer);
            let anchor = writer.fix(inspector.anchor.to_expr());
            let shift =
                call(writer, dist::dist_marks_needed::ENTRY, vec![site.clone(), anchor.clone(), token.into()], &[]);
            writer.when(shift.clone().compare(Cond::Ge, 0), |writer| {
                let (marks, bytes) = (writer.proc.new_local(Some(MARKS as u64)), Expr::from(MARKS as i64));
                writer.push(StmtKind::Fill { to: Ref::start(marks), byte: Expr::int(Scalar::I8, 0), bytes });
                let mut dry_run = inspector.dry_run.clone();
                restrict(&mut dry_run, &first.into(), count.into());
                let mut dry_run = writer.proc.duplicate(&[StmtKind::Loop(dry_run).at(writer.span)]);
                rename_assigned(&mut dry_run, writer.proc);
                rewrite_upwards(&mut dry_run, &mut |stmt, out| {
                    let Some(visit) = Visit::of(&stmt) else { return out.push(stmt) };
                    let at = (visit.address - anchor.clone()).binary(Op::ShrArithmetic, shift.clone());
                    let mark = Ref::start(marks).at(at.binary(Op::Max, 0).binary(Op::Min, MARKS as i64 - 1), 1.into());
                    out.push(StmtKind::Store(mark, Expr::int(Scalar::I8, 1)).at(stmt.span));
                });
                for_each_piece(writer, dry_run.remove(0));
                let args = vec![site.clone(), anchor.clone(), Ref::start(marks).address()];
                let new = call(writer, dist::dist_note_marks::ENTRY, args, &[]);
                writer.assign(token, new);
            });
            call(writer, dist::dist_fetch_marked::ENTRY, vec![site, anchor], &reaches);
        });
    }
}
