//! Moves invariant loads of scalars and descriptor fields out of whole loop nests, equal ones to one variable.
//!
//! A load that might trap moves only if the nest surely makes it, and then goes under a test of the loop counts.
//! Elements of arrays stay where they are, so that nests stay perfect. Scalar arguments that the procedure never
//! writes are loaded once, on entry.

use super::places::is_readable;
use super::tree::{always_completes, edit_body, is_cycle, name, walk_exprs_mut, when, zero};
use super::writes::{Time, WriteLog};
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Block, Expr, Proc, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, Op, Scalar, Storage};
use farro_source::Span;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub const HOIST: crate::Pass<Proc> = super::pass("hoist", |proc, _, _| run(proc));
pub const LOAD_ARGUMENTS: crate::Pass<Proc> = super::pass("load_arguments", |proc, _, _| load_arguments(proc));

fn load_arguments(proc: &mut Proc) -> bool {
    let mut log = WriteLog::new(&proc.objects);
    let time = log.record_all(&proc.body, proc);
    let mut loaded: IndexMap<Expr, Var, FxBuildHasher> = IndexMap::default();
    edit_body(proc, |proc, body| {
        walk_exprs_mut(body, &mut |expr| {
            if let Expr::Load(ty, place) = expr
                && matches!(proc.objects[place.object].storage, Storage::Param(_))
                && is_readable(place, *ty, proc)
                && !log.written_since(place, *ty, time, proc)
            {
                *expr = (*loaded.entry(expr.take()).or_insert_with_key(|load| holder(load, proc))).into();
            }
        });
        let changed = !loaded.is_empty();
        body.splice(..0, loaded.into_iter().map(|(load, var)| StmtKind::Assign(var, load).at(proc.span)));
        changed
    })
}

/// A new variable for the value of `expr`, named after the scalar that it loads.
fn holder(expr: &Expr, proc: &mut Proc) -> Var {
    match expr {
        Expr::Load(ty, place) => proc.new_var(proc.objects[place.object].name.clone(), *ty),
        _ => proc.temp(expr.ty()),
    }
}

pub(super) fn may_divide_badly(expr: &Expr) -> bool {
    expr.any(|node| match node {
        Expr::Op(Op::Div | Op::Rem, ty, args) => ty.is_int() && args[1].as_int().is_none_or(|by| by == 0 || by == -1),
        _ => false,
    })
}

fn run(proc: &mut Proc) -> bool {
    edit_body(proc, |proc, body| {
        let mut hoister =
            Hoister { log: WriteLog::new(&proc.objects), irregular: IrregularLabels::of(body), proc, changed: false };
        hoister.block(body, true);
        hoister.changed
    })
}

struct Hoister<'a> {
    proc: &'a mut Proc,
    log: WriteLog,
    irregular: IrregularLabels,
    changed: bool,
}

impl Hoister<'_> {
    /// A load under a test moves no further, so tests wait until the enclosing loops have `settled`.
    fn block(&mut self, block: &mut Block, settled: bool) {
        for mut stmt in std::mem::replace(block, Vec::with_capacity(block.len())) {
            let length = block.len();
            if is_cycle(&stmt) && !self.irregular.any_in(std::slice::from_ref(&stmt)) {
                self.hoist(&mut stmt, settled, block);
            }
            let moved = block.len() > length;
            self.changed |= moved;
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, settled && !moved));
            block.push(stmt);
        }
    }

    fn hoist(&mut self, cycle: &mut Stmt, may_test: bool, out: &mut Block) {
        let span = cycle.span;
        if let StmtKind::Loop(inner) = &mut cycle.kind {
            inner.count.walk_mut(&mut |expr| {
                if matches!(expr, Expr::Load(ty, place) if is_readable(place, *ty, self.proc)) {
                    name(expr, self.proc, span, out);
                }
            });
        }
        let time = self.log.record_all(std::slice::from_ref(cycle), self.proc);
        let mut survey =
            Survey { proc: self.proc, log: &self.log, time, counts: Vec::new(), found: IndexMap::default() };
        if let StmtKind::Loop(inner) = &cycle.kind {
            survey.counts.push(&inner.count);
        }
        survey.block(cycle.blocks()[0], may_test);
        let moves: Vec<(Expr, Vec<Vec<Expr>>)> =
            survey.found.into_iter().filter_map(|(expr, sites)| Some((expr.clone(), tests(&sites)?))).collect();
        let mut holders = FxHashMap::default();
        let mut by_test: IndexMap<Vec<Expr>, Block, FxBuildHasher> = IndexMap::default();
        for (expr, tests) in moves {
            let var = holder(&expr, self.proc);
            // No iteration over the elements of an array must seem to need the last one's descriptor.
            if tests.iter().all(|counts| !counts.is_empty())
                && matches!(&expr, Expr::Load(_, place) if !place.dims.is_empty())
            {
                out.push(zero(var, span));
            }
            for counts in tests {
                by_test.entry(counts).or_default().push(StmtKind::Assign(var, expr.clone()).at(span));
            }
            holders.insert(expr, var);
        }
        out.extend(by_test.into_iter().flat_map(|(counts, loads)| if_all_positive(counts, loads, span)));
        if !holders.is_empty() {
            walk_mut(cycle.blocks_mut()[0], &mut |stmt| {
                stmt.exprs_mut().into_iter().for_each(|expr| replace(expr, &holders));
            });
        }
    }
}

fn replace(expr: &mut Expr, holders: &FxHashMap<Expr, Var>) {
    let may_be_held = matches!(expr, Expr::Load(..)) || is_costly_integer(expr);
    match may_be_held.then(|| holders.get(expr)).flatten() {
        Some(&var) => *expr = var.into(),
        None => expr.for_each_operand_mut(|operand| replace(operand, holders)),
    }
}

/// Integer operations that propagation leaves in variables.
pub(super) fn is_costly_integer(expr: &Expr) -> bool {
    matches!(expr, Expr::Op(Op::Div | Op::Rem | Op::Abs | Op::Shl | Op::ShrArithmetic | Op::Select, ty, _) if ty.is_int())
}

fn if_all_positive(counts: Vec<Expr>, block: Block, span: Span) -> Block {
    counts.into_iter().rfold(block, |block, count| vec![when(count.compare(Cond::Gt, 0), block, span)])
}

/// One place where an expression is evaluated.
#[derive(PartialEq)]
struct Site<'a> {
    /// The invariant counts of the loops round it, outermost first.
    counts: Vec<&'a Expr>,
    /// Evaluating it does no harm whenever those counts are positive.
    harmless: bool,
}

/// Lists of counts such that the expression is harmless, and needed, just when all in some list are positive.
fn tests(sites: &[Site]) -> Option<Vec<Vec<Expr>>> {
    let covers =
        |weaker: &Site, site: &Site| weaker.harmless && weaker.counts.iter().all(|it| site.counts.contains(it));
    let mut needed: Vec<&Site> = Vec::new();
    for site in sites.iter().sorted_by_key(|site| (!site.harmless, site.counts.len())) {
        if !needed.iter().any(|weaker| covers(weaker, site)) {
            needed.push(site.harmless.then_some(site)?);
        }
    }
    Some(needed.into_iter().map(|site| site.counts.iter().copied().cloned().collect()).collect())
}

struct Survey<'a> {
    proc: &'a Proc,
    log: &'a WriteLog,
    time: Time,
    counts: Vec<&'a Expr>,
    found: IndexMap<&'a Expr, Vec<Site<'a>>, FxBuildHasher>,
}

impl<'a> Survey<'a> {
    /// `sure` says that the block runs whenever all of `counts` are positive.
    fn block(&mut self, block: &'a [Stmt], mut sure: bool) {
        for stmt in block {
            match &stmt.kind {
                StmtKind::Loop(inner) => {
                    self.expr(&inner.count, sure);
                    let depth = self.counts.len();
                    let is_fixed = sure && self.is_invariant(&inner.count);
                    self.counts.extend(is_fixed.then_some(&inner.count));
                    self.block(&inner.body, is_fixed);
                    self.counts.truncate(depth);
                }
                StmtKind::Call(call) if call.digest.is_some() => {
                    let operands = stmt.exprs().into_iter().enumerate();
                    operands.for_each(|(at, expr)| self.expr(expr, sure && at < call.args.len()));
                }
                _ => {
                    stmt.exprs().into_iter().for_each(|expr| self.expr(expr, sure));
                    stmt.blocks().into_iter().for_each(|inner| self.block(inner, false));
                }
            }
            sure = sure && always_completes(stmt);
        }
    }

    fn is_invariant(&self, expr: &Expr) -> bool {
        !self.log.changed_since(expr, self.time, self.proc)
    }

    fn expr(&mut self, expr: &'a Expr, sure: bool) {
        let is_wanted = match expr {
            // In an array of structures, an address or an integer component is likely to describe another array.
            Expr::Load(ty, place) => is_scalar(place) || *ty == Scalar::PTR || ty.is_int() && place.offset != 0,
            _ => is_costly_integer(expr) && !expr.any(|node| matches!(node, Expr::Load(..))) && !may_divide_badly(expr),
        };
        let loads_badly = |node: &Expr| matches!(node, Expr::Load(ty, place) if !is_readable(place, *ty, self.proc));
        if is_wanted && self.is_invariant(expr) {
            let traps = expr.any(loads_badly);
            let counts = self.counts.iter().copied().filter(|count| traps && count.as_int().is_none_or(|it| it <= 0));
            let site = Site { counts: counts.collect(), harmless: sure || !traps };
            let sites = self.found.entry(expr).or_default();
            if !sites.contains(&site) {
                sites.push(site);
            }
            if !traps {
                return;
            }
        }
        expr.for_each_operand(|operand| self.expr(operand, sure));
    }
}

fn is_scalar(place: &Ref) -> bool {
    let in_scalar = if let Expr::Address(whole) = &place.base { is_scalar(whole) } else { true };
    in_scalar && place.dims.iter().all(|dim| dim.index.as_int().is_some())
}
