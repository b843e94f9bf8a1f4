//! Keeps the partial results of each share of a loop in memory, and combines them in the order of the shares.

use crate::loops::Writer;
use crate::outline::{load_value, store_value};
use farro_analysis::reductions;
use farro_ir::high::{Expr, Partials, Ref, Var};

/// The bytes that each partial result takes.
const SLOT: i64 = 16;

pub fn bytes(partials: &Partials) -> i64 {
    partials.vars().count() as i64 * SLOT
}

fn slot(partials: &Partials, share: &Ref, var: Var) -> Ref {
    share.clone().field(partials.vars().take_while(|&other| other != var).count() as i64 * SLOT)
}

pub fn start(partials: &Partials, writer: &mut Writer) {
    partials.vars().zip(reductions::starts(partials)).for_each(|(var, start)| writer.assign(var, start));
}

pub fn save(partials: &Partials, share: &Ref, writer: &mut Writer) {
    partials.vars().for_each(|var| writer.push(store_value(slot(partials, share, var), var.into())));
}

pub fn resume(partials: &Partials, share: &Ref, writer: &mut Writer) {
    partials.vars().for_each(|var| writer.assign(var, load_value(slot(partials, share, var), var.ty)));
}

/// Takes `count` shares into the variables. `share` says where each lies, and may append more work for it.
pub fn combine(partials: &Partials, count: Expr, writer: &mut Writer, share: impl FnOnce(&mut Writer, Expr) -> Ref) {
    let incoming = partials.vars().zip(reductions::incoming(partials));
    incoming.filter(|(var, value)| *value != Expr::from(*var)).for_each(|(var, value)| writer.assign(var, value));
    writer.repeat(count, |writer, index| {
        let share = share(writer, index);
        let mut values = reductions::combine(partials, |var| load_value(slot(partials, &share, var), var.ty));
        values.iter_mut().for_each(|value| *value = writer.fix(value.take()));
        partials.vars().zip(values).for_each(|(var, value)| writer.assign(var, value));
    });
}
