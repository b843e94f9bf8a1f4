//! Marks the loop that factorizes one panel. Its steps are too small to share out, and depend on each other, so every
//! rank fetches the panel and runs them all.

use super::emit::Emitter;
use crate::loops::Writer;
use farro_abi::dist::FAR;
use farro_analysis::footprint::without_traps;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Arg, Block, Call, Callee, Expr, Ref, Stmt, StmtKind};
use farro_ir::{Cond, Effect, Objects, Op, Symbol};

const MARK: &str = "farro_panel";

/// Says that the next loop uses only the `bytes` of an array that start at `place`.
pub fn mark(place: Ref, bytes: Expr, writer: &mut Writer) {
    let args = [place.address(), bytes].map(|value| Arg { value, writable: false }).into();
    writer.push(StmtKind::Call(Call::new(Callee::Direct(Symbol::new(MARK)), args, Vec::new(), Effect::Ordered)));
}

pub(super) fn is_mark(call: &Call) -> bool {
    matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str() == MARK)
}

pub(super) fn as_mark(stmt: &Stmt) -> Option<(&Ref, &Expr)> {
    match &stmt.kind {
        StmtKind::Call(call)
            if is_mark(call)
                && let Expr::Address(place) = &call.args[0].value =>
        {
            Some((place, &call.args[1].value))
        }
        _ => None,
    }
}

/// How many bytes at the top of each column of `panel` the statement leaves alone. `None` if it uses no column.
fn unused_top(stmt: &Stmt, panel: &Ref, objects: &Objects) -> Option<Expr> {
    let region = Region::of(std::slice::from_ref(stmt), objects);
    let top = |access: &Access| {
        let place = access.place.as_ref().filter(|place| place.base == Poly::of(&panel.base) && place.offset >= 0)?;
        let ([row, _], [step, stride]) = (&place.indices[..], &place.strides[..]) else { return None };
        (step.as_constant()? > 0 && *stride == Poly::of(&panel.dims[0].stride)).then_some(())?;
        let least = region.least(row, access.scope, 0).filter(|least| region.is_known_at_entry(least))?;
        Some(without_traps(&(least * step)))
    };
    let accesses = region.accesses.iter().filter(|access| access.object == panel.object);
    accesses.map(|access| top(access).unwrap_or(0.into())).reduce(|a, b| a.binary(Op::Min, b))
}

impl Emitter<'_> {
    /// Makes the statements of `body`, a step of the loop over a panel, fetch it. Most use only the rows from the pivot
    /// down, so the first fetches from its own top row, and one that goes higher fetches the rest.
    pub(super) fn fetch_panel_in(&self, body: &mut Block, (panel, bytes): &(Ref, Expr), writer: &mut Writer) {
        let ([columns], 0) = (&panel.dims[..], panel.offset) else {
            return self.fetch_place(panel, bytes.clone(), writer);
        };
        let (stride, lacking) = (writer.fix(columns.stride.clone()), writer.variable(FAR.into()));
        let (first, count) =
            (writer.fix(columns.index.clone()), writer.fix(bytes.clone() / stride.clone().binary(Op::Max, 1)));
        *body = writer.nested(|writer| {
            for stmt in std::mem::take(body) {
                if let Some(top) = unused_top(&stmt, panel, &writer.proc.objects) {
                    self.fetch_loads([&top], writer);
                    let top = writer.fix(top.binary(Op::Max, 0));
                    writer.when(top.clone().compare(Cond::Lt, lacking), |writer| {
                        writer.assign(lacking, Expr::from(lacking).compare(Cond::Eq, FAR).select(top, 0.into()));
                        let start = Ref::new(panel.object, panel.base.clone()).at(lacking.into(), 1.into());
                        let runs = [stride.clone() - lacking, count.clone(), stride.clone()];
                        self.fetch_runs(&start.at(first.clone(), stride.clone()), runs, writer);
                    });
                }
                writer.block.push(stmt);
            }
        });
    }
}
