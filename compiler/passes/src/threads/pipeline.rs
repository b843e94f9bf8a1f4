//! Runs a nest whose dependences all point forward, as those of a Gauss-Seidel sweep do, as a wavefront.
//!
//! The loops inside are cut into strips. A thread takes one strip down the whole outer loop, a little behind the thread
//! that has the strip before it.

use super::shares;
use crate::Context;
use crate::loops::jam::ROW_MULTIPLE;
use crate::loops::{Writer, as_loop, divide_up, has_inner_loop, restrict, substitute};
use crate::outline::{Interface, outline};
use farro_abi::threads::{ROWS_EVEN, ROWS_INDEPENDENT, ROWS_MIRRORED, team_pipeline, team_size};
use farro_ir::high::{Block, Call, Expr, Loop, Partials, Ref, StmtKind, Var};
use farro_ir::{Cond, Op, Scalar, Symbol};

/// How many cells the least work that is worth a region makes.
const CELLS_AT_THRESHOLD: i64 = 5;
/// The narrowest strip of an innermost loop: neighbouring strips should share few cache lines.
const NARROWEST_STRIP: i64 = 64;
/// The strips of a nest with reductions, whose grouping must not depend on the threads.
const FIXED_STRIPS: i64 = 8;
/// The processor fetches ahead along a row only after a while, so it gets fewer of them where they would be narrower.
const STREAMING_STRIP: i64 = 700;
/// A wavefront with fewer cells a strip spends too long filling and draining.
const FEWEST_CELLS_A_STRIP: i64 = 3;
/// The corners of a band, which are not jammed, grow with the square of its height.
const WIDE_BANDS_FROM: i64 = 1000;

pub struct Wavefront {
    /// How far the strips lean back on each iteration of the outer loop.
    pub skew: i64,
    /// The count of each loop directly inside the outer one.
    pub width: Expr,
    /// In cycles.
    pub work: Expr,
    pub partials: Partials,
    /// The later strips lie earlier in memory.
    pub is_mirrored: bool,
    /// No strip waits for another: the nest is parallel, and is cut like a wavefront beside it.
    pub is_independent: bool,
}

impl Wavefront {
    /// Whether each thread has one part of every row, which stays in its place.
    pub fn has_settled_strips(&self) -> bool {
        self.skew == 0 && self.partials.vars().next().is_none()
    }
}

/// The nest, whose inner loops run over the start and the count in `part`.
struct Rows {
    outer: Loop,
    part: [Var; 2],
    skew: i64,
    width: Expr,
}

impl Rows {
    /// Appends so many rows from the first on, between two leaning sides, as far as those lie inside the nest.
    fn clipped(&self, [first, count]: [Expr; 2], [left, right]: [Expr; 2], writer: &mut Writer) {
        let (mut outer, [start, length]) = (self.outer.clone(), self.part);
        let lean = Expr::from(outer.index) * self.skew;
        let bounds = writer.nested(|writer| {
            writer.assign(start, (left - lean.clone()).binary(Op::Max, 0));
            writer.assign(length, (right - lean).binary(Op::Min, self.width.clone()) - start);
        });
        outer.body.splice(0..0, bounds);
        restrict(&mut outer, &first, count);
        writer.push(StmtKind::Loop(outer));
    }

    /// The same, with the middle of each band of rows as a nest of its own. Its rows have one length, so they can be jammed.
    fn in_bands(&self, [first, count]: [Expr; 2], [left, right]: [Expr; 2], writer: &mut Writer) {
        let is_wide = self.width.clone().compare(Cond::Ge, WIDE_BANDS_FROM * self.skew);
        let height = writer.fix(is_wide.select(ROW_MULTIPLE.into(), (ROW_MULTIPLE / 4).into()));
        writer.repeat(divide_up(count.clone(), height.clone()), |writer, band| {
            let above = writer.fix(band * height.clone());
            let (top, rows) = (writer.fix(first + above.clone()), writer.fix((count - above).binary(Op::Min, height)));
            let within = |side: Expr, least: &Expr| side.binary(Op::Max, least.clone()).binary(Op::Min, right.clone());
            let from = writer.fix(within((top.clone() + rows.clone() - 1) * self.skew, &left));
            let to = writer.fix(within(top.clone() * self.skew + self.width.clone(), &from));
            let mut middle = self.outer.clone();
            substitute(&mut middle.body, self.part[0], &(from.clone() - Expr::from(middle.index) * self.skew));
            substitute(&mut middle.body, self.part[1], &writer.fix(to.clone() - from.clone()));
            restrict(&mut middle, &top, rows.clone());
            let middle = writer.proc.duplicate(&[StmtKind::Loop(middle).at(writer.span)]);
            writer.repeat(2.into(), |writer, end| {
                let is_left = end.compare(Cond::Eq, 0);
                let sides = [(left, to), (from, right)].map(|(a, b)| writer.fix(is_left.clone().select(a, b)));
                self.clipped([top, rows], sides, writer);
                writer.branch(is_left, middle, Block::new());
            });
        });
    }
}

/// Appends `outer` as a pipeline. `finish` transforms the statements that stay in the cells.
pub fn run_as_wavefront(
    mut outer: Loop,
    wavefront: Wavefront,
    writer: &mut Writer,
    context: &mut Context,
    finish: impl FnOnce(&mut Block, &mut Writer, &mut Context),
) {
    let has_several_rows = outer.body.iter().filter_map(as_loop).count() > 1;
    let Wavefront { skew, width, work, partials, is_mirrored, is_independent } = wavefront;
    let [length, width, work] = [outer.count.clone(), width, work].map(|value| writer.fix(value));
    let is_deep = outer.body.iter().find_map(as_loop).is_some_and(has_inner_loop);
    let threshold = context.settings.machine.costs.parallel_region as i64;
    let leaning_width = writer.fix(width.clone() + (length.clone() - 1) * skew);
    let [strips, depth] = [Expr::from(1), length.clone().binary(Op::Max, 1)].map(|value| writer.variable(value));
    let strip_width = writer.variable(leaning_width.clone());
    let narrowest = if is_deep { 1 } else { NARROWEST_STRIP };
    let multiple = if is_deep { 1 } else { ROW_MULTIPLE };
    let is_large = work.clone().compare(Cond::Ge, 4 * threshold) & width.clone().compare(Cond::Ge, 2 * narrowest);
    writer.when(is_large & length.clone().compare(Cond::Gt, 0), |writer| {
        let wanted = if partials.vars().next().is_some() {
            let fits = |strips: i64| width.clone().compare(Cond::Ge, strips * STREAMING_STRIP) | is_deep | (skew > 0);
            [4, FIXED_STRIPS].into_iter().fold(2.into(), |fewer, strips| fits(strips).select(strips.into(), fewer))
        } else {
            let threads = writer.proc.temp(Scalar::I64);
            writer.push(StmtKind::Call(Call::runtime(team_size::ENTRY, Vec::new(), Some(threads))));
            // Leaning strips differ in length, which more of them even out. Narrow ones keep in cache what one loop
            // leaves for the next.
            Expr::from(threads) * if skew > 0 || has_several_rows { 4 } else { 1 }
        };
        let cells = writer.fix(work / (threshold / CELLS_AT_THRESHOLD));
        let most = (width.clone() / narrowest).binary(Op::Min, length.clone() / FEWEST_CELLS_A_STRIP);
        let by_work = cells.clone() / FEWEST_CELLS_A_STRIP;
        let by_work = by_work.convert(Scalar::F64).unary(Op::Sqrt).convert(Scalar::I64);
        writer.assign(strips, wanted.binary(Op::Min, most).binary(Op::Min, by_work).binary(Op::Max, 1));
        writer.when(Expr::from(strips).compare(Cond::Gt, 1), |writer| {
            writer.assign(strip_width, divide_up(leaning_width, strips.into()));
            writer.assign(depth, divide_up(length.clone() * strips, cells * multiple) * multiple);
        });
    });

    let results = writer.proc.new_local(None);
    let share = |strip: Expr| Ref::start(results).at(strip, (shares::bytes(&partials).max(64)).into());
    let has_results = partials.vars().next().is_some();
    if has_results {
        writer
            .push(StmtKind::Reserve { object: results, bytes: Expr::from(strips) * shares::bytes(&partials).max(64) });
    }
    let [strip, cell] = ["strip", "cell"].map(|name| writer.proc.new_var(name, Scalar::I64));
    let part = [(); 2].map(|()| writer.proc.temp(Scalar::I64));
    for stmt in &mut outer.body {
        if let StmtKind::Loop(row) = &mut stmt.kind {
            restrict(row, &part[0].into(), part[1].into());
        }
    }
    finish(&mut outer.body, writer, context);
    let rows = Rows { outer, part, skew, width };
    let body = writer.nested(|writer| {
        let first = writer.fix(Expr::from(cell) * depth);
        let count = writer.fix((length.clone() - first.clone()).binary(Op::Min, depth));
        let left = writer.fix(Expr::from(strip) * strip_width);
        let sides = [left.clone(), writer.fix(left + strip_width)];
        let [start, resume] = [true, false].map(|is_first| {
            writer.nested(|writer| {
                if is_first {
                    shares::start(&partials, writer)
                } else {
                    shares::resume(&partials, &share(strip.into()), writer)
                }
            })
        });
        writer.branch(Expr::from(cell).compare(Cond::Eq, 0), start, resume);
        match skew > 0 && !is_deep {
            true => rows.in_bands([first, count], sides, writer),
            false => rows.clipped([first, count], sides, writer),
        }
        shares::save(&partials, &share(strip.into()), writer);
    });
    let interface = Interface { kind: "cell", params: &[strip, cell], outputs: &[] };
    let task = outline(writer.proc, body, interface, writer.span, context);
    let manner = [(is_mirrored, ROWS_MIRRORED), (is_independent, ROWS_INDEPENDENT), (skew == 0, ROWS_EVEN)];
    let manner: i64 = manner.iter().map(|&(holds, bit)| i64::from(holds) * bit).sum();
    let cells = divide_up(length, depth.into());
    let args = vec![Expr::Function(task.name.clone()), task.context(), strips.into(), cells, manner.into()];
    let on_team = task.call(Symbol::new(team_pipeline::ENTRY.symbol), args).at(writer.span);
    let directly = task.call(task.name.clone(), vec![task.context(), 0.into(), 0.into()]).at(writer.span);
    writer.block.extend(task.before);
    writer.branch(Expr::from(strips).compare(Cond::Gt, 1), vec![on_team], vec![directly]);
    if has_results {
        shares::combine(&partials, strips.into(), writer, |_, strip| share(strip));
        writer.push(StmtKind::Release(results));
    }
}
