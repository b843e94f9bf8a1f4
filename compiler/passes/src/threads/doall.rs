//! Cuts a parallel loop into pieces for the thread team.
//!
//! The cut depends on the loop's count and estimated work, never on the number of threads. Each piece has its own
//! partial results, which are combined in the order of the pieces. So every run gives the same bits.

use super::{run_pieces, shares};
use crate::Context;
use crate::loops::privatize::for_each_access;
use crate::loops::{Writer, divide_up, restrict};
use crate::outline::{Interface, outline};
use farro_abi::memory::ALIGNMENT;
use farro_analysis::parallel::ArrayReduction;
use farro_analysis::reductions;
use farro_ir::high::{Expr, Loop, Partials, Ref, StmtKind, Var, walk};
use farro_ir::{Cond, ObjectId, Op, Scalar};

/// Enough to balance uneven iterations on a large machine.
const MOST_PIECES: i64 = 512;
/// How many pieces the least work that is worth a region makes.
const PIECES_AT_THRESHOLD: i64 = 2;
/// The memory that the pieces' copies of reduction arrays may take.
const MOST_REDUCTION_BYTES: i64 = 64 << 20;
/// Up to this many statements, an innermost loop keeps a copy in line for when it is too short for threads.
const SMALL_LOOP: usize = 30;

pub struct Doall<'a> {
    /// Whether the iterations are independent on this run.
    pub when: Expr,
    /// In cycles.
    pub work: Expr,
    /// Pieces hold a multiple of this many iterations.
    pub granule: i64,
    pub partials: &'a Partials,
    pub arrays: &'a [ArrayReduction],
}

/// The memory in which the pieces leave their partial results: for each, the scalars and then the arrays.
struct Results {
    object: ObjectId,
    bytes_a_piece: Expr,
    /// For each array: its address, its elements, and where in a piece's share its copy lies.
    arrays: Vec<[Expr; 3]>,
}

impl Results {
    fn share(&self, piece: &Expr) -> Ref {
        Ref::start(self.object).at(piece.clone(), self.bytes_a_piece.clone())
    }
}

/// Appends `lp`, whose count is a constant or a variable, as a parallel region.
pub fn run_on_team(lp: Loop, doall: Doall, writer: &mut Writer, context: &mut Context) {
    let threshold = context.settings.machine.costs.parallel_region as i64;
    let work = writer.fix(doall.work.clone());
    let pays = work.clone().compare(Cond::Ge, threshold) & lp.count.clone().compare(Cond::Gt, doall.granule);
    let is_parallel = writer.fix(pays & doall.when.clone());
    let most_pieces = (work / (threshold / PIECES_AT_THRESHOLD)).binary(Op::Min, MOST_PIECES);
    let (mut statements, mut has_inner_loop) = (0, false);
    walk(&lp.body, &mut |stmt| {
        statements += 1;
        has_inner_loop |= matches!(stmt.kind, StmtKind::Loop(_) | StmtKind::Repeat(_));
    });
    if has_inner_loop || statements > SMALL_LOOP {
        return region(lp, &doall, is_parallel, most_pieces, writer, context);
    }
    let serial = writer.proc.duplicate(&[StmtKind::Loop(lp.clone()).at(writer.span)]);
    let parallel = writer.nested(|writer| region(lp, &doall, true.into(), most_pieces, writer, context));
    writer.branch(is_parallel, parallel, serial);
}

fn region(
    mut lp: Loop,
    doall: &Doall,
    is_parallel: Expr,
    most_pieces: Expr,
    writer: &mut Writer,
    context: &mut Context,
) {
    let (count, results) = (lp.count.clone(), lay_out_results(doall, writer));
    let (size, pieces) = (writer.variable(count.clone()), writer.variable(1.into()));
    writer.when(is_parallel, |writer| {
        let mut most_pieces = most_pieces;
        if !doall.arrays.is_empty() {
            // Clearing and combining a copy takes about a cycle for each 4 bytes, and should stay a small share.
            let affordable = (doall.work.clone() / 4).binary(Op::Min, MOST_REDUCTION_BYTES);
            most_pieces = most_pieces.binary(Op::Min, affordable / results.bytes_a_piece.clone()).binary(Op::Max, 1);
        }
        let granules = divide_up(divide_up(count.clone(), doall.granule.into()), writer.fix(most_pieces));
        writer.assign(size, granules * doall.granule);
        writer.assign(pieces, divide_up(count.clone(), size.into()));
    });
    let has_results = doall.partials.vars().next().is_some() || !doall.arrays.is_empty();
    if has_results {
        writer.push(StmtKind::Reserve { object: results.object, bytes: results.bytes_a_piece.clone() * pieces });
    }
    let piece = writer.proc.new_var("piece", Scalar::I64);
    let body = writer.nested(|writer| {
        let first = writer.fix(Expr::from(piece) * size);
        restrict(&mut lp, &first, (count - first.clone()).binary(Op::Min, size));
        run_piece(lp, piece, doall, &results, writer);
    });
    let task =
        outline(writer.proc, body, Interface { kind: "piece", params: &[piece], outputs: &[] }, writer.span, context);
    run_pieces(writer, task, pieces.into());
    if has_results {
        combine(pieces.into(), doall, &results, writer);
        writer.push(StmtKind::Release(results.object));
    }
}

fn lay_out_results(doall: &Doall, writer: &mut Writer) -> Results {
    let mut end = Expr::from(shares::bytes(doall.partials));
    let mut arrays = Vec::new();
    let align = |bytes: Expr| (bytes + (ALIGNMENT - 1)) & -ALIGNMENT;
    for array in doall.arrays {
        let bytes = writer.fix((&array.extent.most - &array.extent.least + 1).to_expr());
        let at = writer.fix(align(end));
        end = align(at.clone() + bytes.clone());
        arrays.push([writer.fix(array.extent.least.to_expr()), bytes / array.ty.bytes(), at]);
    }
    Results { object: writer.proc.new_local(None), bytes_a_piece: writer.fix(end), arrays }
}

/// Piece 0 accumulates into the arrays themselves, so a serial run needs no copies.
fn run_piece(mut lp: Loop, piece: Var, doall: &Doall, results: &Results, writer: &mut Writer) {
    let share = results.share(&piece.into());
    for (array, [start, elements, at]) in doall.arrays.iter().zip(&results.arrays) {
        let shift = writer.variable(0.into());
        writer.when(Expr::from(piece).compare(Cond::Gt, 0), |writer| {
            let copy = writer.fix(share.clone().address() + at.clone());
            writer.assign(shift, copy.clone() - start.clone());
            let identity = reductions::identity(array.op, array.ty).expect("array reductions have an identity");
            writer.repeat(elements.clone(), |writer, index| {
                let element = Ref::new(array.object, copy).at(index, array.ty.bytes().into());
                writer.push(StmtKind::Store(element, identity.into()));
            });
        });
        for_each_access(&mut lp.body, array.object, &mut |place, _| place.base = place.base.take() + shift);
    }
    shares::start(doall.partials, writer);
    writer.push(StmtKind::Loop(lp));
    shares::save(doall.partials, &share, writer);
}

fn combine(pieces: Expr, doall: &Doall, results: &Results, writer: &mut Writer) {
    shares::combine(doall.partials, pieces, writer, |writer, piece| {
        let share = results.share(&piece);
        for (array, [start, elements, at]) in doall.arrays.iter().zip(&results.arrays) {
            let elements = piece.clone().compare(Cond::Gt, 0).select(elements.clone(), 0.into());
            writer.repeat(elements, |writer, index| {
                let copy = Ref::new(results.object, share.clone().address() + at.clone());
                let [total, part] = [Ref::new(array.object, start.clone()), copy]
                    .map(|whole| whole.at(index.clone(), array.ty.bytes().into()));
                let value = total.clone().load(array.ty).binary(array.op, part.load(array.ty));
                writer.push(StmtKind::Store(total, value));
            });
        }
        share
    });
}
