//! Decides which passes run, in what order, and what becomes of each loop nest.

pub mod link;
pub mod plan;

mod cluster;
mod low;
mod nests;
mod normalize;
mod runner;

pub use farro_passes::Settings as Options;
pub use normalize::normalize;

use farro_ir::high::{self, Proc};
use farro_passes::normalize::{DEAD, PROMOTE_ELEMENTS};
use farro_passes::{Context, Pass, Unit, flatten, loops, threads, vector};
use farro_source::Remark;
use rayon::prelude::*;
use runner::run_table;

/// What becomes of the loops of a procedure in normal form.
const LOOP_PASSES: &[&Pass<Proc>] = &[
    &threads::assertions::PASS,
    &loops::selects::PASS,
    &loops::reroll::PASS,
    &loops::signs::PASS,
    &loops::arithmetic::CONTRACT,
    &loops::products::PASS,
    &DEAD,
    &loops::interchange::PASS,
    &loops::fuse::LINES,
    &loops::temporaries::PASS,
    &loops::panels::PASS,
    // Panels leave products behind.
    &loops::products::PASS,
    &DEAD,
    &loops::accumulate::PASS,
    &threads::directions::PASS,
    &loops::reverse::PASS,
    &loops::fuse::PASS,
    &loops::temporaries::PASS,
    &loops::edges::SUBSCRIPTS,
    &DEAD,
    &loops::components::PASS,
    &loops::tiles::PASS,
    &loops::segments::PASS,
    &threads::speculate::PASS,
    &threads::divide::PASS,
    &loops::strips::PASS,
    &loops::crossing::PASS,
    &loops::unit_step::PASS,
    &loops::unswitch::PASS,
    &DEAD,
    &PROMOTE_ELEMENTS,
    &vector::stops::PASS,
    &nests::PASS,
];

/// These also run on the procedures that the passes above split off.
const KERNEL_PASSES: &[&Pass<Proc>] = &[
    &vector::packing::PASS,
    &loops::edges::ON_LANES,
    &loops::precompute::PASS,
    &loops::jam::PASS,
    &loops::colours::PASS,
    &loops::lookahead::PASS,
    &loops::long_rows::PASS,
    &loops::overlap_tests::PASS,
    &vector::last_stores::PASS,
    &vector::refill::PASS,
    &vector::invariants::PASS,
    &vector::kernels::PASS,
];

/// Optimizes `module`, and says what became of each loop.
pub fn optimize(module: &mut high::Module, options: &Options) -> Vec<Remark> {
    optimize_watching(module, options, |_| {})
}

/// Like `optimize`, and shows `watch` the module in normal form.
pub fn optimize_watching(
    module: &mut high::Module,
    options: &Options,
    watch: impl FnOnce(&high::Module),
) -> Vec<Remark> {
    if !options.optimize {
        // Only loops in normal form show which arrays an assertion is about.
        if module.procs.iter().any(threads::assertions::are_checked) {
            normalize::normalize(module, options);
            let check = |proc| _ = run_table(&[&threads::assertions::PASS], proc, &mut Context::new(options));
            module.procs.iter_mut().for_each(check);
            threads::whole_module::finish(module);
        }
        return if options.cluster { cluster::spread(module, options) } else { Vec::new() };
    }
    let mut remarks = normalize::normalize(module, options);
    watch(module);
    if options.cluster {
        remarks.extend(cluster::spread(module, options));
    }
    remarks.extend(plan_loops(module, options));
    remarks
}

/// The part of `optimize` that follows normalization.
pub fn plan_loops(module: &mut high::Module, options: &Options) -> Vec<Remark> {
    let run = |table: &[&Pass<Proc>], module: &mut high::Module| {
        let run_on = |proc: &mut Proc| {
            let mut context = Context::new(options);
            run_table(table, proc, &mut context);
            (context.remarks, context.outlined)
        };
        let (remarks, outlined): (Vec<_>, Vec<_>) = module.procs.par_iter_mut().map(run_on).unzip();
        module.procs.extend(outlined.into_iter().flatten());
        remarks.concat()
    };
    let mut remarks = run(&plan::loop_passes(options.plan), module);
    threads::whole_module::finish(module);
    remarks.extend(run(KERNEL_PASSES, module));
    remarks
}

pub fn to_low(module: high::Module, options: &Options) -> farro_ir::low::Module {
    let lower = |proc: Proc| {
        let step = proc.step("flatten");
        let mut function = flatten(proc);
        drop(step);
        low::optimize(&mut function, options);
        function
    };
    farro_ir::low::Module { globals: module.globals, functions: module.procs.into_par_iter().map(lower).collect() }
}
