//! Tiles a loop with one directly inside it, where the nest walks one array along its columns and another along its rows.
//!
//! Other statements of the outer loop get loops of their own first. The inner count may rise or fall with the outer
//! index, and the tiles lean where dependences do. Every element sees its operations in their order.

use super::caches::Caches;
use super::distribute::isolate;
use super::fuse::is_plainly_parallel;
use super::products::VERDICTS;
use super::{Writer, as_loop, brief, divide_up, has_inner_loop, restrict, rewrite_loops, substitute, tidy_subscripts};
use crate::normalize::tree::assigned_vars;
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Place, Region};
use farro_ir::high::{Loop, LoopKind, Proc, Stmt, StmtKind, Var};
use farro_ir::{Cond, Objects, Op};
use farro_source::{Remark, Verdict};
use itertools::Itertools;

/// The outer iterations of a tile: enough to use whole cache lines.
const HEIGHT: i64 = 16;
/// An array of known size must be larger than this to leave the cache.
const FEWEST_BYTES: i64 = 256 << 10;
/// Up to so many elements are done before tiles could be sized.
const MOST_UNTILED: i64 = 48;
const CACHE_LINE: i64 = 64;

pub const PASS: Pass<Proc> =
    Pass { name: "tiles", needs: &[HighAnalysis::Liveness], invalidates: &[HighAnalysis::Liveness], after: &[], run };

struct Tiling {
    /// The bytes of cache that one inner iteration of a tile takes.
    bytes: i64,
    /// How much further back the tiles start on each outer iteration.
    skew: i64,
    /// The inner count.
    count: Poly,
    is_parallel: bool,
}

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let (mut caches, plan) = (Caches::default(), context.settings.plan);
    rewrite_loops(proc, |lp, writer| {
        let is_ruled_out = plan.rules_out(writer.span, &[Verdict::Tiled]) || plan.rules_out_in(&lp.body, &VERDICTS);
        if is_ruled_out || !lp.kind.is_reported() {
            return writer.push(StmtKind::Loop(lp));
        }
        let index = lp.index;
        tile(lp, &|var| facts.liveness().is_live_after(index, var), &mut caches, writer, context);
    });
    caches.ask_on_entry(proc)
}

/// Appends `lp`, tiled with the loop inside it where that pays. `is_live` says which variables are read after it.
fn tile(lp: Loop, is_live: &dyn Fn(Var) -> bool, caches: &mut Caches, writer: &mut Writer, context: &mut Context) {
    let position = (0..lp.body.len()).find(|&at| transposed_arrays(&lp, at, writer).is_some());
    let parts = position.and_then(|at| isolate(&lp, at, writer.span, is_live, writer.proc));
    let parts = parts.filter(|(_, nest, _)| !assigned_vars(&nest.body).into_iter().any(is_live));
    let planned = parts.and_then(|parts| Some((tiling(&parts.1, writer)?, parts)));
    // Threads gain more from a nest with dependences as it stands, as a wavefront or in its inner loop.
    let Some((tiling, (before, nest, after))) = planned.filter(|(it, _)| it.is_parallel || !context.settings.threads)
    else {
        return writer.push(StmtKind::Loop(lp));
    };
    let reason = "it runs in tiles with the loop inside it, since the nest walks both rows and columns";
    let verdicts = context.settings.threads.then_some(Verdict::Threaded).into_iter().chain([Verdict::Tiled]);
    context.remarks.extend(verdicts.map(|verdict| Remark::new(writer.span, verdict, reason)));
    writer.block.extend(before);
    let is_rectangle = !tiling.count.mentions(nest.index);
    let elements = nest.count.clone() * tiling.count.to_expr();
    let is_tiny = if is_rectangle { elements.compare(Cond::Le, MOST_UNTILED) } else { false.into() };
    let is_tiny = writer.fix(is_tiny);
    // As two statements, the test stays outside the kernel.
    writer.when(is_tiny.clone(), |writer| {
        let copy = writer.proc.duplicate(&[StmtKind::Loop(nest.clone()).at(writer.span)]);
        brief::write_plainly(copy, false, writer);
    });
    writer.when(!is_tiny, |writer| write(nest, tiling, caches, writer));
    writer.block.extend(after);
}

/// How many large arrays the loop at `position` in `outer` crosses, if it also runs along one.
fn transposed_arrays(outer: &Loop, position: usize, writer: &Writer) -> Option<i64> {
    let is_long = |lp: &Loop| lp.count.as_int().is_none_or(|count| count >= 4 * HEIGHT);
    let inner = as_loop(&outer.body[position]).filter(|lp| is_long(outer) && is_long(lp) && !has_inner_loop(lp))?;
    // Several inner loops go through the same elements, which lanes on the outer loop serve better.
    outer.body.iter().filter_map(as_loop).exactly_one().ok()?;
    let alone = &outer.body[position..=position];
    let region = Region::of(alone, &writer.proc.objects);
    let is_large = |it: &&Access| region.objects.size(it.object).is_none_or(|bytes| bytes > FEWEST_BYTES);
    let places = region.accesses.iter().filter(is_large).filter_map(|it| Some((it, it.place.as_ref()?))).collect_vec();
    let in_rows = |it: &Place, index| it.indices.first().is_some_and(|at| at.mentions(index));
    let in_columns = |it: &Place, index| it.indices.iter().skip(1).any(|at| at.mentions(index));
    let crosses = |it: &Place| in_columns(it, inner.index) && in_rows(it, outer.index) && !in_rows(it, inner.index);
    let follows = |it: &Place| in_rows(it, inner.index) && in_columns(it, outer.index) && !in_columns(it, inner.index);
    let crossed = places.iter().filter(|(_, it)| crosses(it)).unique_by(|(access, _)| access.object).count() as i64;
    let is_mixed = crossed > 0 && places.iter().any(|(_, it)| follows(it));
    (is_mixed && region.exposed.is_empty() && is_plainly_parallel(&alone[0], region.objects)).then_some(crossed)
}

/// `nest` ends with its one inner loop.
fn tiling(nest: &Loop, writer: &Writer) -> Option<Tiling> {
    // Each crossed array brings in the lines under the tile, and one more where they straddle.
    let bytes = transposed_arrays(nest, nest.body.len() - 1, writer)? * (HEIGHT * 8 + CACHE_LINE);
    let (whole, objects): (_, &Objects) = ([StmtKind::Loop(nest.clone()).at(writer.span)], &writer.proc.objects);
    let region = Region::of(&whole, objects);
    let scope = region.scope_of(as_loop(nest.body.last()?)?.index)?;
    let count = region.scopes[scope].counted()?.1.clone();
    let (slope, start) = count.linear_in(nest.index)?;
    let is_plain = region.exposed.is_empty() && slope.as_constant().is_some() && region.is_known_at_entry(&start);
    let is_parallel = is_plainly_parallel(&whole[0], objects);
    let skew = if is_parallel { 0 } else { region.skew(LOOP, scope)? };
    is_plain.then_some(Tiling { bytes, skew, count, is_parallel })
}

/// Inner iteration `k` of outer iteration `j` lies at `k + skew * j`, and a tile takes a run of such positions.
fn write(mut nest: Loop, Tiling { bytes, skew, count, is_parallel }: Tiling, caches: &mut Caches, writer: &mut Writer) {
    let Some(Stmt { kind: StmtKind::Loop(mut inner), span }) = nest.body.pop() else { unreachable!("it was isolated") };
    let (rows, room) = (writer.fix(nest.count.take()), caches.bytes(1, writer.proc) / 2);
    let width = writer.fix((room / (bytes * HEIGHT)).binary(Op::Max, 1) * HEIGHT);
    let kind = if is_parallel { LoopKind::Independent } else { LoopKind::Generated };
    writer.repeat_as(kind, divide_up(rows.clone(), HEIGHT.into()), |writer, band| {
        let (top, start) = (band * HEIGHT, Poly::from(nest.index) * skew);
        let height = (rows - top.clone()).binary(Op::Min, HEIGHT);
        let [least, end] = [(&start, Op::Min), (&(&start + &count), Op::Max)].map(|(position, extreme)| {
            let [first, last] = [top.clone(), top.clone() + height.clone() - 1]
                .map(|row| position.substitute(&nest.index.into(), &Poly::of(&row)).to_expr());
            writer.fix(if first == last { first } else { first.binary(extreme, last) })
        });
        writer.repeat(divide_up(end - least.clone(), width.clone()), |writer, tile| {
            let left = writer.fix(least + tile * width.clone());
            let mut body = writer.nested(|writer| {
                writer.block.append(&mut nest.body);
                let from = left - start.to_expr();
                let first = if skew == 0 { from.clone() } else { writer.fix(from.clone().binary(Op::Max, 0)) };
                restrict(&mut inner, &first, (from + width).binary(Op::Min, count.to_expr()) - first.clone());
                writer.block.push(StmtKind::Loop(inner).at(span));
            });
            substitute(&mut body, nest.index, &(top + nest.index));
            tidy_subscripts(&mut body);
            writer.push(StmtKind::Loop(Loop { count: height, body, kind, ..nest }));
        });
    });
}
