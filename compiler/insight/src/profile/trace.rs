//! Makes a module count its loops and branches, and report a sample of its array accesses.

use super::{NOTES, announce, blank_global, global_object};
use crate::outline::name_of;
use farro_abi::profile::{trace_access, trace_object, trace_sample};
use farro_ir::high::{Block, Call, Expr, Module, Proc, Ref, Stmt, StmtKind, walk};
use farro_ir::{Cond, ObjectId, Op, Scalar, Storage};
use farro_passes::normalize::tree::{edit_body, rewrite_upwards, when};
use farro_source::Span;
use farro_source::outline::{Role, Site};
use itertools::Itertools;

const COUNTS: &str = "farro.trace.counts";
/// How many more statements run before the next sample.
const COUNTDOWN: &str = "farro.trace.countdown";

/// `module` must come straight from lowering. With no `arrays`, all are followed. Returns the step that must follow
/// optimization, which would drop a procedure that nothing calls.
pub fn trace<D>(module: &mut Module, arrays: &[String], describe: D) -> impl FnOnce(&mut Module) + use<D>
where
    D: FnOnce(&[Site]) -> Vec<u8>,
{
    let mut statements = 0;
    module.procs.iter().for_each(|proc| walk(&proc.body, &mut |stmt| statements += 1 + accesses(stmt).len() as u64));
    let mut sites = Vec::new();
    for proc in &mut module.procs {
        let [counts, countdown, notes] = [(COUNTS, 16 * statements), (COUNTDOWN, 8), (NOTES, 1)]
            .map(|(name, bytes)| global_object(name, bytes, &mut proc.objects));
        edit_body(proc, |proc, body| {
            let mut tracer = Tracer { proc, arrays, sites: &mut sites, counts, countdown, notes };
            rewrite_upwards(body, &mut |stmt, out| tracer.stmt(stmt, out));
        });
    }
    move |module| {
        module.globals.extend([blank_global(COUNTS, 16 * statements), blank_global(COUNTDOWN, 8)]);
        announce(module, trace_object::ENTRY, &sites, describe, COUNTS);
    }
}

/// The array elements that `stmt` itself touches, each with whether it is written.
fn accesses(stmt: &Stmt) -> Vec<(&Ref, bool)> {
    let mut found = Vec::new();
    for expr in stmt.exprs() {
        expr.walk(&mut |node| {
            if let Expr::Load(_, place) = node {
                found.push((&**place, false));
            }
        });
    }
    if let StmtKind::Store(to, _) = &stmt.kind {
        found.push((to, true));
    }
    found.into_iter().filter(|(place, _)| !place.dims.is_empty()).unique().collect()
}

struct Tracer<'a> {
    proc: &'a mut Proc,
    arrays: &'a [String],
    sites: &'a mut Vec<Site>,
    counts: ObjectId,
    countdown: ObjectId,
    notes: ObjectId,
}

impl Tracer<'_> {
    fn site(&mut self, at: Span, role: Role) -> i64 {
        self.sites.push(Site { at, loops: Vec::new(), role });
        self.sites.len() as i64 - 1
    }

    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block) {
        let span = stmt.span;
        if span.is_generated() {
            return out.push(stmt);
        }
        self.sample(&stmt, out);
        match &mut stmt.kind {
            StmtKind::Loop(lp) if lp.kind.is_reported() => {
                let site = self.site(span, Role::Loop);
                out.extend([
                    self.add(site, 0, 1.into(), span),
                    self.add(site, 1, lp.count.clone().binary(Op::Max, 0), span),
                ]);
            }
            StmtKind::Repeat(body) => {
                let site = self.site(span, Role::Loop);
                out.push(self.add(site, 0, 1.into(), span));
                body.insert(0, self.add(site, 1, 1.into(), span));
            }
            StmtKind::If { then, .. } => {
                let site = self.site(span, Role::Branch);
                out.push(self.add(site, 0, 1.into(), span));
                then.insert(0, self.add(site, 1, 1.into(), span));
            }
            _ => {}
        }
        out.push(stmt);
    }

    fn add(&self, site: i64, counter: i64, amount: Expr, span: Span) -> Stmt {
        let place = Ref::start(self.counts).field(16 * site + 8 * counter);
        StmtKind::Store(place.clone(), place.load(Scalar::I64) + amount).at(span)
    }

    fn sample(&mut self, stmt: &Stmt, out: &mut Block) {
        let (span, countdown) = (stmt.span, Ref::start(self.countdown));
        let reports = accesses(stmt).into_iter().filter_map(|(place, writes)| self.report(place, writes, span));
        let reports = reports.collect_vec();
        if reports.is_empty() {
            return;
        }
        let (gap, left) = (self.proc.temp(Scalar::I64), countdown.clone().load(Scalar::I64));
        let mut sample = vec![
            StmtKind::Call(Call::runtime(trace_sample::ENTRY, Vec::new(), Some(gap))).at(span),
            StmtKind::Store(countdown.clone(), gap.into()).at(span),
        ];
        sample.extend(reports);
        out.push(StmtKind::Store(countdown, left.clone() - 1).at(span));
        out.push(when(left.compare(Cond::Le, 0), sample, span));
    }

    fn report(&mut self, place: &Ref, writes: bool, span: Span) -> Option<Stmt> {
        let objects = &self.proc.objects;
        let array = name_of(place.object, objects)?.to_owned();
        let is_borrowed = matches!(objects[objects.root(place.object)].storage, Storage::Param(_) | Storage::Pointee);
        // A dummy argument may turn out to be one of the chosen arrays.
        (self.arrays.is_empty() || is_borrowed || self.arrays.contains(&array)).then_some(())?;
        let site = self.site(span, Role::Access { array, writes, is_borrowed });
        let strides = place.dims.iter().map(|dim| dim.stride.clone()).pad_using(3, |_| 0.into()).take(3);
        let head = [Ref::start(self.notes).address(), site.into(), place.clone().address(), place.base.clone()];
        Some(
            StmtKind::Call(Call::runtime(trace_access::ENTRY, head.into_iter().chain(strides).collect(), None))
                .at(span),
        )
    }
}
