//! Cuts a parallel loop into pieces for the thread team.
//!
//! The cut depends on the loop's count and estimated work, never on the number of threads. Each piece has its own
//! partial results, which are combined in the order of the pieces. So every run gives the same bits.

use super::copies::{self, Known};
use super::watch::Watch;
use super::{restrict_to_piece, run_pieces, shares};
use crate::Context;
use crate::loops::{Writer, as_loop, divide_up, has_inner_loop, jam};
use crate::outline::{Interface, Outlined, outline};
use farro_abi::memory::ALIGNMENT;
use farro_abi::threads::{team_run, team_run_guessing, team_run_in_turn, team_run_watched};
use farro_analysis::parallel::ArrayReduction;
use farro_analysis::poly::Poly;
use farro_ir::high::{Block, Call, Expr, Loop, Partials, Ref, StmtKind, Var, walk};
use farro_ir::{Cond, ObjectId, Op, Scalar};

/// Enough to balance uneven iterations on a large machine.
const MOST_PIECES: i64 = 512;
/// A piece that has waited for its turn keeps it to its end, so such pieces are short.
const MOST_PIECES_IN_TURN: i64 = 1 << 14;
/// Each piece may need a window as large as its array.
const MOST_PIECES_WITH_WINDOWS: i64 = 8;
/// Each piece marks its part of a work array afresh.
const MOST_WATCHED_PIECES: i64 = 48;
/// Windows cost time on one thread too, so a loop needs this many regions' worth of work to get them.
const REGIONS_FOR_WINDOWS: i64 = 16;
/// For each byte of a copy.
const CYCLES_FOR_WHOLE_COPIES: i64 = 32;
/// How many pieces the least work that is worth a region makes.
const PIECES_AT_THRESHOLD: i64 = 2;
/// Pieces hold whole groups of jammed iterations if there are at least so many.
const FEWEST_GROUPS: i64 = 12;
/// The memory that the pieces' copies of reduction arrays may take.
const MOST_REDUCTION_BYTES: i64 = 64 << 20;
/// Up to this many statements, an innermost loop keeps a copy in line for when it is too short for threads.
const SMALL_LOOP: usize = 30;

#[derive(Clone)]
pub struct Doall<'a> {
    /// Whether the iterations are independent on this run.
    pub when: Expr,
    /// In cycles.
    pub work: Expr,
    /// Pieces hold a multiple of this many iterations.
    pub granule: i64,
    pub partials: &'a Partials,
    pub arrays: &'a [ArrayReduction],
    /// The loop does input or output, or may stop.
    pub in_turn: bool,
    /// An inspector's verdict. Where it is false, the same pieces run one after another.
    pub is_safe: Expr,
    pub watch: Option<&'a Watch>,
}

impl Doall<'_> {
    fn has_windows(&self) -> bool {
        self.arrays.iter().any(|array| array.extent.is_none())
    }
}

/// The memory in which the pieces leave their partial results: for each, the scalars and then the arrays.
struct Results<'a> {
    object: ObjectId,
    bytes_a_piece: Expr,
    /// Each array of known extent, and where in a piece's share its copy lies.
    arrays: Vec<(Known<'a>, Expr)>,
}

impl Results<'_> {
    fn share(&self, piece: &Expr) -> Ref {
        Ref::start(self.object).at(piece.clone(), self.bytes_a_piece.clone())
    }
}

/// Appends `lp`, whose count is a constant or a variable, as a parallel region.
pub fn run_on_team(lp: Loop, doall: Doall, writer: &mut Writer, context: &mut Context) {
    let as_whole = |array: &ArrayReduction| {
        Some(ArrayReduction { extent: Some(array.extent.clone().or(array.whole.clone())?), ..array.clone() })
    };
    let Some(arrays) = doall.arrays.iter().map(as_whole).collect::<Option<Vec<_>>>().filter(|_| doall.has_windows())
    else {
        return run_in_pieces(lp, doall, writer, context);
    };
    // Whole copies need no test at each update, and are better wherever the loop dwarfs them.
    let bytes =
        arrays.iter().flat_map(|array| &array.extent).fold(Expr::from(0), |sum, it| sum + it.length().to_expr());
    let are_small = (bytes * CYCLES_FOR_WHOLE_COPIES).compare(Cond::Le, doall.work.clone());
    let copy = writer.proc.duplicate(&[StmtKind::Loop(lp.clone()).at(writer.span)]);
    let (copy, whole) =
        (as_loop(&copy[0]).expect("it is a copy of a loop"), Doall { arrays: &arrays, ..doall.clone() });
    let whole = writer.nested(|writer| run_in_pieces(copy.clone(), whole, writer, context));
    let windows = writer.nested(|writer| run_in_pieces(lp, doall, writer, context));
    writer.branch(are_small, whole, windows);
}

/// A loop that has been cut into pieces, and not yet run.
pub struct Cut {
    pub(super) task: Outlined,
    pub(super) pieces: Var,
    /// The iterations in a piece.
    pub(super) size: Var,
    /// What must follow the pieces.
    pub(super) finish: Block,
}

/// Appends all that must come before the pieces of `lp`, which need neither windows nor turns.
pub fn cut_for_later(lp: Loop, doall: Doall, writer: &mut Writer, context: &mut Context) -> Cut {
    let (is_parallel, most_pieces) = weigh(&lp, &doall, writer, context);
    let mut cut = cut(lp, &doall, is_parallel, most_pieces, writer, context);
    writer.block.append(&mut cut.task.before);
    cut
}

/// Whether the loop repays a region, and the most pieces that it should have.
fn weigh(lp: &Loop, doall: &Doall, writer: &mut Writer, context: &Context) -> (Expr, Expr) {
    let threshold = context.settings.machine.costs.parallel_region as i64;
    let work = writer.fix(doall.work.clone());
    let least_work =
        if doall.has_windows() || doall.watch.is_some() { threshold * REGIONS_FOR_WINDOWS } else { threshold };
    let is_divisible = lp.count.clone().compare(Cond::Gt, doall.granule);
    let pays = match count_for(&doall.work, least_work) {
        Some((count, fewest)) if fewest > doall.granule && !has_inner_loop(lp) && lp.count.as_int().is_none() => {
            count.compare(Cond::Ge, fewest)
        }
        Some((count, fewest)) => count.compare(Cond::Ge, fewest) & is_divisible,
        None => work.clone().compare(Cond::Ge, least_work) & is_divisible,
    };
    let is_parallel = writer.fix(pays & doall.when.clone());
    let limit = match doall.in_turn {
        _ if doall.has_windows() => MOST_PIECES_WITH_WINDOWS,
        _ if let Some(watch) = doall.watch => {
            if watch.guesses {
                MOST_PIECES_IN_TURN
            } else {
                MOST_WATCHED_PIECES
            }
        }
        true => MOST_PIECES_IN_TURN,
        false => MOST_PIECES,
    };
    (is_parallel, (work / (threshold / PIECES_AT_THRESHOLD)).binary(Op::Min, limit))
}

/// The one count that `work` grows in step with, and from where on that makes it `least`.
fn count_for(work: &Expr, least: i64) -> Option<(Expr, i64)> {
    let Expr::Op(Op::ShrArithmetic, _, args) = work else { return None };
    let (scaled, least) = (Poly::of(&args[0]), least << args[1].as_int()?);
    let [(factors, each @ 1..)] = scaled.terms() else { return None };
    let [count] = &factors[..] else { return None };
    let fewest = u128::try_from(i128::from(least) - scaled.constant() - 1).ok()? / *each as u128 + 1;
    let count = match &**count {
        Expr::Op(Op::Max, _, args) if args[1].as_int() == Some(0) => &args[0],
        count => count,
    };
    (count.ty() == Scalar::I64).then(|| (count.clone(), fewest as i64))
}

fn run_in_pieces(lp: Loop, doall: Doall, writer: &mut Writer, context: &mut Context) {
    let (is_parallel, most_pieces) = weigh(&lp, &doall, writer, context);
    let mut statements = 0;
    walk(&lp.body, &mut |_| statements += 1);
    if (has_inner_loop(&lp) || statements > SMALL_LOOP) && !doall.has_windows() {
        return region(lp, &doall, is_parallel, most_pieces, writer, context);
    }
    let serial = writer.proc.duplicate(&[StmtKind::Loop(lp.clone()).at(writer.span)]);
    let parallel = writer.nested(|writer| {
        // A region is long enough to pay for saving registers round it. Arrays are combined by loops, which are hot.
        if doall.arrays.is_empty() && is_parallel.as_bool().is_none() {
            writer.push(StmtKind::Call(Call::rarely()));
        }
        region(lp, &doall, true.into(), most_pieces, writer, context)
    });
    writer.branch(is_parallel, parallel, serial);
}

fn region(lp: Loop, doall: &Doall, is_parallel: Expr, most_pieces: Expr, writer: &mut Writer, context: &mut Context) {
    let Cut { task, pieces, finish, .. } = cut(lp, doall, is_parallel, most_pieces, writer, context);
    let entry = match doall.watch {
        Some(watch) if watch.guesses => team_run_guessing::ENTRY,
        Some(_) => team_run_watched::ENTRY,
        None if doall.in_turn || doall.has_windows() => team_run_in_turn::ENTRY,
        None => team_run::ENTRY,
    };
    run_pieces(writer, task, pieces.into(), entry, doall.is_safe.clone());
    writer.block.extend(finish);
}

fn cut(
    mut lp: Loop,
    doall: &Doall,
    is_parallel: Expr,
    most_pieces: Expr,
    writer: &mut Writer,
    context: &mut Context,
) -> Cut {
    let (count, results) = (lp.count.clone(), lay_out_results(doall, writer));
    let (size, pieces) = (writer.variable(count.clone()), writer.variable(1.into()));
    writer.when(is_parallel, |writer| {
        let mut most_pieces = most_pieces;
        if !results.arrays.is_empty() {
            // Clearing and combining a copy takes about a cycle for each 4 bytes, and should stay a small share.
            let affordable = (doall.work.clone() / 4).binary(Op::Min, MOST_REDUCTION_BYTES);
            most_pieces = most_pieces.binary(Op::Min, affordable / results.bytes_a_piece.clone()).binary(Op::Max, 1);
        }
        let granule = match jam::likely_copies(&lp, writer, context) {
            1 => doall.granule.into(),
            copies => {
                writer.fix(count.clone().compare(Cond::Ge, FEWEST_GROUPS * copies).select(copies.into(), 1.into()))
            }
        };
        let granules = divide_up(divide_up(count.clone(), granule.clone()), writer.fix(most_pieces));
        writer.assign(size, granules * granule);
        writer.assign(pieces, divide_up(count.clone(), size.into()));
    });
    let has_results = doall.partials.vars().next().is_some() || !results.arrays.is_empty();
    if has_results {
        writer.push(StmtKind::Reserve { object: results.object, bytes: results.bytes_a_piece.clone() * pieces });
    }
    let piece = writer.proc.new_var("piece", Scalar::I64);
    // A window may have a byte for each cycle of its piece's work.
    let window_bytes = if doall.has_windows() { writer.fix(doall.work.clone() / pieces) } else { 0.into() };
    let cells = doall.watch.map(|watch| watch.store_variables(writer));
    let body = writer.nested(|writer| {
        let views = doall.watch.zip(cells).map(|(watch, cells)| watch.instrument(&mut lp, cells, writer));
        let first = writer.fix(Expr::from(piece) * size);
        restrict_to_piece(&mut lp, &first, (count - first.clone()).binary(Op::Min, size));
        run_piece(lp, piece, doall, &results, window_bytes, writer);
        views.into_iter().for_each(|views| writer.push(StmtKind::Release(views)));
    });
    let task =
        outline(writer.proc, body, Interface { kind: "piece", params: &[piece], outputs: &[] }, writer.span, context);
    let finish = writer.nested(|writer| {
        if let Some((watch, cells)) = doall.watch.zip(cells) {
            watch.load_variables(cells, writer);
        }
        if has_results {
            combine(pieces.into(), doall, &results, writer);
            writer.push(StmtKind::Release(results.object));
        }
    });
    Cut { task, pieces, size, finish }
}

fn lay_out_results<'a>(doall: &Doall<'a>, writer: &mut Writer) -> Results<'a> {
    let mut end = Expr::from(shares::bytes(doall.partials));
    let mut arrays = Vec::new();
    let align = |bytes: Expr| (bytes + (ALIGNMENT - 1)) & -ALIGNMENT;
    for array in doall.arrays {
        let Some(known) = Known::of(array, writer) else { continue };
        let at = writer.fix(align(end));
        end = align(at.clone() + known.bytes.clone());
        arrays.push((Known { is_late: true, ..known }, at));
    }
    Results { object: writer.proc.new_local(None), bytes_a_piece: writer.fix(end), arrays }
}

/// Piece 0 accumulates into the arrays themselves, so a serial run needs no copies.
fn run_piece(mut lp: Loop, piece: Var, doall: &Doall, results: &Results, window_bytes: Expr, writer: &mut Writer) {
    let (share, is_later) = (results.share(&piece.into()), Expr::from(piece).compare(Cond::Gt, 0));
    for (known, at) in &results.arrays {
        known.use_copy(&mut lp, is_later.clone(), share.clone().address() + at.clone(), writer);
    }
    let (most_bytes, unknown) =
        (is_later.select(window_bytes, 0.into()), doall.arrays.iter().filter(|it| it.extent.is_none()));
    let merges: Vec<_> = unknown.flat_map(|array| copies::use_window(array, &mut lp, &most_bytes, writer)).collect();
    shares::start(doall.partials, writer);
    writer.push(StmtKind::Loop(lp));
    shares::save(doall.partials, &share, writer);
    writer.block.extend(merges);
}

fn combine(pieces: Expr, doall: &Doall, results: &Results, writer: &mut Writer) {
    shares::combine(doall.partials, pieces, writer, |writer, piece| {
        let share = results.share(&piece);
        for (known, at) in &results.arrays {
            let copy = Ref::new(results.object, share.clone().address() + at.clone());
            writer.when(piece.clone().compare(Cond::Gt, 0), |writer| known.merge(copy, writer));
        }
        share
    });
}
