//! Prepares a whole program for the ranks of an MPI job, before its loops are planned for each rank's own cores.

use crate::runner::run_table;
use farro_ir::high::{Module, Proc};
use farro_passes::normalize::DEAD;
use farro_passes::{Context, Pass, Settings, cluster, loops, threads};
use farro_source::Remark;
use rayon::prelude::*;

/// Calls to the runtime will stand between nests, so they are fused now or never.
const BEFORE: &[&Pass<Proc>] = &[
    &threads::assertions::PASS,
    &cluster::IDLE_ASSERTIONS,
    &loops::selects::PASS,
    &loops::reroll::PASS,
    &loops::arithmetic::CONTRACT,
    &DEAD,
    &loops::fuse::PASS,
    &DEAD,
];

pub fn spread(module: &mut Module, settings: &Settings) -> Vec<Remark> {
    let prepare = |proc: &mut Proc| {
        let mut context = Context::new(settings);
        run_table(if settings.optimize { BEFORE } else { &[] }, proc, &mut context);
        context.remarks
    };
    let mut remarks: Vec<Remark> = module.procs.par_iter_mut().flat_map_iter(prepare).collect();
    remarks.extend(cluster::spread(module, settings));
    for proc in module.procs.iter().filter(|_| settings.verify) {
        farro_ir::high::verify(proc).unwrap_or_else(|rule| panic!("invalid IR for ranks: {rule}\n{proc}"));
    }
    remarks
}
