//! Makes each rank run its own pieces of a nest, and combines the ranks' partial results.

use super::emit::{Described, Emitter, call};
use super::nests::Nest;
use crate::loops::{Writer, privatize, restrict};
use crate::threads::copies::Known;
use crate::threads::shares;
use farro_abi::dist::{self, ANY_RANK, MOST_AXES};
use farro_abi::mapping::rank_count;
use farro_analysis::bounds::Interval;
use farro_analysis::footprint::without_traps;
use farro_analysis::parallel::ArrayReduction;
use farro_analysis::poly::Poly;
use farro_ir::high::{Expr, Loop, Partials, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, ObjectId, Scalar};
use itertools::Itertools;

/// What each rank leaves for the others: scalars, and then a copy of each array that the nest accumulates into.
struct Results<'a> {
    partials: Partials,
    /// Each with the object that the nest accumulates into instead, and its place in a rank's record.
    arrays: Vec<(Known<'a>, ObjectId, Expr)>,
    bytes: Expr,
}

impl Emitter<'_> {
    /// Appends `lp`, shared out. `whole` appends it for every rank to run. Each inspector has one of the `tokens`.
    pub fn share(
        &self,
        mut lp: Loop,
        nest: &Nest,
        least_work: i64,
        tokens: &[Var],
        writer: &mut Writer,
        whole: impl FnOnce(Loop, &mut Writer),
    ) {
        let parallel = &nest.parallel;
        let (work, mut may_share) =
            (without_traps(&nest.work), parallel.independence.to_expr() & parallel.assumptions.to_expr());
        let count = |axis: &super::touches::Axis| {
            if axis.loops == [lp.index] { lp.count.clone() } else { without_traps(&axis.count) }
        };
        let mut counts = nest.axes.iter().map(count).collect_vec();
        let extents = parallel.array_reductions.iter().filter_map(|array| array.extent.as_ref());
        let ends = extents.flat_map(|extent| [extent.least.to_expr(), extent.most.to_expr()]).collect_vec();
        self.fetch_loads(counts.iter().chain([&lp.count, &work, &may_share]).chain(&ends), writer);
        counts.iter_mut().for_each(|count| *count = writer.fix(count.take()));
        let work = writer.fix(work);
        let is_scattered = self.any_is_scattered(nest.classes(), writer);
        let is_planned = writer.fix(is_scattered | work.clone().compare(Cond::Ge, least_work));

        let arrays = parallel.array_reductions.iter().map(|array| with_extent(array, nest, writer)).collect_vec();
        for extent in arrays.iter().filter_map(|array| array.extent.as_ref()) {
            // Every rank clears a copy, and adds up those of all.
            let (bytes, ranks) =
                (extent.length().to_expr(), call(writer, rank_count::ENTRY, Vec::new(), &[]).convert(Scalar::I64));
            may_share =
                may_share & bytes.clone().compare(Cond::Gt, 0) & (bytes * ranks).compare(Cond::Lt, work.clone());
        }
        if may_share.as_bool() == Some(true) {
            return self.run_pieces(&mut lp, (nest, tokens), &[], [is_planned, work], &counts, writer);
        }
        let StmtKind::Loop(copy) = writer.proc.duplicate(&[StmtKind::Loop(lp.clone()).at(writer.span)]).remove(0).kind
        else {
            unreachable!("it copies a loop")
        };
        let shared = writer
            .nested(|writer| self.run_pieces(&mut lp, (nest, tokens), &arrays, [true.into(), work], &counts, writer));
        let otherwise = writer.nested(|writer| whole(copy, writer));
        writer.branch(is_planned & may_share, shared, otherwise);
    }

    /// Unless it `is_planned`, the nest is too small to ask the runtime about, and its arrays are whole.
    fn run_pieces(
        &self,
        lp: &mut Loop,
        (nest, tokens): (&Nest, &[Var]),
        arrays: &[ArrayReduction],
        [is_planned, work]: [Expr; 2],
        counts: &[Expr],
        writer: &mut Writer,
    ) {
        let results = Results::lay_out(lp, nest, arrays, writer);
        let is_enrolled = |touch: &&super::touches::Touch| touch.writes || self.decisions.is_scattered(touch.class);
        let touches = nest.needs.touches.iter().filter(is_enrolled).collect_vec();
        let reaches = self.reaches(touches.iter().map(|touch| touch.class));
        let piece = writer.proc.new_local(Some(16 * MOST_AXES as u64));
        let ranges =
            counts.iter().map(|count| [0.into(), count.clone()].map(|value| writer.variable(value))).collect_vec();
        let has_piece = writer.variable(true.into());
        let between_steps = if nest.axes.iter().any(|axis| axis.is_ordered) { &reaches[..] } else { &[] };
        let next = |writer: &mut Writer| {
            let found = call(writer, dist::dist_next::ENTRY, vec![Ref::start(piece).address()], between_steps);
            writer.assign(has_piece, found.compare(Cond::Ne, Expr::int(Scalar::I32, 0)));
            (0..)
                .zip(ranges.as_flattened())
                .for_each(|(at, &var)| writer.assign(var, Ref::start(piece).field(at * 8).load(Scalar::I64)));
        };
        let for_each_piece = |writer: &mut Writer, nest: Stmt| {
            let done = writer.proc.new_label();
            let pieces = writer.nested(|writer| {
                writer.when(!Expr::from(has_piece), |writer| writer.push(StmtKind::Goto(done)));
                writer.block.push(nest);
                writer.when(!is_planned.clone(), |writer| writer.push(StmtKind::Goto(done)));
                next(writer);
            });
            writer.block.push(StmtKind::Repeat(pieces).at(Default::default()));
            writer.push(StmtKind::Label(done));
        };
        self.gather(nest.needs.gathers.iter().copied(), writer);
        let described = Described {
            runners: ANY_RANK,
            work,
            result_bytes: results.bytes.clone(),
            axes: &nest.axes,
            counts,
            is_copy: nest.is_copy && touches.len() == nest.needs.touches.len(),
            touches,
        };
        writer.when(is_planned.clone(), |writer| {
            self.begin(&described, writer);
            for (inspector, &token) in nest.inspectors.iter().zip(tokens) {
                self.inspect(inspector, token, ranges[0], writer, |writer, dry_run| {
                    next(writer);
                    for_each_piece(writer, dry_run);
                });
            }
            next(writer);
        });
        let incoming = results.start(writer);

        let mut body = vec![StmtKind::Loop(lp.clone()).at(writer.span)];
        for (axis, &[first, count]) in nest.axes.iter().zip(&ranges) {
            walk_mut(&mut body, &mut |stmt| match &mut stmt.kind {
                StmtKind::Loop(inner) if axis.loops.contains(&inner.index) => {
                    restrict(inner, &first.into(), count.into())
                }
                _ => {}
            });
        }
        for_each_piece(writer, body.remove(0));
        results.finish(incoming, writer, |writer, address| {
            let records = writer.variable(1.into());
            writer.when(is_planned.clone(), |writer| {
                let count = call(writer, dist::dist_end::ENTRY, vec![address], &reaches);
                writer.assign(records, count);
            });
            records.into()
        });
    }
}

/// Where the loop does not show which part of an array it accumulates into, that is all the rest of its block.
fn with_extent(array: &ArrayReduction, nest: &Nest, writer: &mut Writer) -> ArrayReduction {
    let extent = array.extent.clone().unwrap_or_else(|| {
        let least = nest.anchors[&array.object].clone();
        let room = call(writer, dist::dist_room::ENTRY, vec![least.to_expr()], &[]);
        Interval { most: &least + Poly::of(&room) - 1, least }
    });
    ArrayReduction { extent: Some(extent), ..array.clone() }
}

impl<'a> Results<'a> {
    /// Also makes `lp` produce them.
    fn lay_out(lp: &mut Loop, nest: &Nest, arrays: &'a [ArrayReduction], writer: &mut Writer) -> Results<'a> {
        let picks =
            nest.parallel.picks.iter().map(|(order, vars)| privatize::stamp(lp, *order, vars.clone(), writer.proc));
        let partials = Partials { picks: picks.collect(), reductions: nest.parallel.reductions.clone() };
        let mut results = Results { bytes: shares::bytes(&partials).into(), partials, arrays: Vec::new() };
        for array in arrays {
            let (known, extent) = Known::of(array, writer).zip(array.extent.as_ref()).expect("it has an extent");
            let copy = writer.proc.new_local(known.bytes.as_int().map(|bytes| bytes.max(0) as u64));
            writer.proc.objects[copy].name = writer.proc.objects[array.object].name.clone();
            // Where the start is an address alone, it then cancels out.
            let start =
                Some(extent.least.to_expr()).filter(crate::normalize::tree::is_leaf).unwrap_or(known.start.clone());
            privatize::redirect(&mut lp.body, array.object, &start, copy, writer.proc);
            let end = writer.fix(results.bytes.clone() + ((known.bytes.clone() + 15) & -16));
            results.arrays.push((known, copy, std::mem::replace(&mut results.bytes, end)));
        }
        results
    }

    /// Returns where the values from before the nest are kept.
    fn start(&self, writer: &mut Writer) -> Vec<(Var, Var)> {
        for (known, copy, _) in &self.arrays {
            writer.push(StmtKind::Reserve { object: *copy, bytes: known.bytes.clone() });
            known.clear(Ref::start(*copy), writer);
        }
        let incoming = self.partials.vars().map(|var| (var, writer.variable(var.into()))).collect();
        shares::start(&self.partials, writer);
        incoming
    }

    /// `exchange` is given the address of the records, and returns how many there then are.
    fn finish(&self, incoming: Vec<(Var, Var)>, writer: &mut Writer, exchange: impl FnOnce(&mut Writer, Expr) -> Expr) {
        if self.bytes.as_int() == Some(0) {
            exchange(writer, 0.into());
            return;
        }
        let (records, ranks) = (writer.proc.new_local(None), call(writer, rank_count::ENTRY, Vec::new(), &[]));
        let part = |record: Ref, at: &Expr| Ref::new(records, record.address() + at.clone());
        writer.push(StmtKind::Reserve { object: records, bytes: self.bytes.clone() * ranks.convert(Scalar::I64) });
        shares::save(&self.partials, &Ref::start(records), writer);
        for (known, copy, at) in &self.arrays {
            writer.push(StmtKind::Copy {
                to: part(Ref::start(records), at),
                from: Ref::start(*copy),
                bytes: known.bytes.clone(),
            });
        }
        let count = exchange(writer, Ref::start(records).address());
        incoming.into_iter().for_each(|(var, kept)| writer.assign(var, kept.into()));
        shares::combine(&self.partials, count, writer, |writer, rank| {
            let record = Ref::start(records).at(rank, self.bytes.clone());
            self.arrays.iter().for_each(|(known, _, at)| known.merge(part(record.clone(), at), writer));
            record
        });
        writer.push(StmtKind::Release(records));
        self.arrays.iter().rev().for_each(|(_, copy, _)| writer.push(StmtKind::Release(*copy)));
    }
}
