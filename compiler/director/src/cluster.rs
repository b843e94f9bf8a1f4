//! Prepares a whole program for the ranks of an MPI job, before its loops are planned for each rank's own cores.

use crate::runner::run_table;
use farro_ir::high::{Module, Proc};
use farro_passes::normalize::DEAD;
use farro_passes::{Context, Pass, Settings, cluster, loops, threads};
use farro_source::Remark;
use rayon::prelude::*;

const FOR_ALL: &[&Pass<Proc>] = &[&threads::assertions::PASS, &cluster::IDLE_ASSERTIONS];

/// Calls to the runtime will stand between nests, so those are blocked and fused now or never.
const FOR_TWINS: &[&Pass<Proc>] = &[
    &loops::selects::PASS,
    &loops::reroll::PASS,
    &loops::arithmetic::CONTRACT,
    &DEAD,
    &loops::panels::FOR_RANKS,
    &loops::fuse::PASS,
    &loops::temporaries::PASS,
    &cluster::FACES,
    &cluster::LATE_STOPS,
    &DEAD,
];

pub fn spread(module: &mut Module, settings: &Settings) -> Vec<Remark> {
    let run = |table: &[&Pass<Proc>], module: &mut Module| -> Vec<Remark> {
        let run_on = |proc: &mut Proc| {
            let mut context = Context::new(settings);
            run_table(if settings.optimize { table } else { &[] }, proc, &mut context);
            context.remarks
        };
        module.procs.par_iter_mut().flat_map_iter(run_on).collect()
    };
    let mut remarks = run(FOR_ALL, module);
    let mut prepared = module.clone();
    // The originals earn the same remarks later.
    run(FOR_TWINS, &mut prepared);
    remarks.extend(cluster::spread(module, prepared, settings));
    for proc in module.procs.iter().filter(|_| settings.verify) {
        farro_ir::high::verify(proc).unwrap_or_else(|rule| panic!("invalid IR for ranks: {rule}\n{proc}"));
    }
    remarks
}
