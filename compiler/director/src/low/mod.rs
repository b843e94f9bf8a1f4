//! The order of the passes on low IR.

#[cfg(test)]
mod interpreter;
#[cfg(test)]
mod tests;

use crate::Options;
use crate::runner::run_table;
use farro_ir::low::Function;
use farro_passes::scalar::*;
use farro_passes::{Context, Pass, math, vector};

type Table = &'static [&'static Pass<Function>];

/// What code generation cannot do without.
const UNOPTIMIZED: Table = &[&math::PASS];

const TIDY: Table = &[&number::PASS, &dead_code::PASS, &clean::PASS];
const LOCALS: Table = &[&locals::PASS];
const UNROLL: Table = &[&unroll::PASS];

/// Threading comes first, because a flag that it removes would otherwise become a select.
const BRANCHES: [Table; 3] = [&[&thread::PASS], &[&if_convert::PASS], &[&loop_form::PASS, &cold::PASS, &rotate::PASS]];

const LOOPS: Table = &[
    &loop_form::PASS,
    &hoist::PASS,
    // Merges what was hoisted, so that equal addresses are the same value.
    &number::PASS,
    &promote::PASS,
    &dead_code::PASS,
    &carry::PASS,
    &recurrence::PASS,
    &rebase::PASS,
    &strength::PASS,
    &strength::ROW_STARTS,
    &dead_code::PASS,
    &exit_test::PASS,
    &hoist::PASS,
];

const EXPAND: Table = &[&division::PASS, &math::PASS];
const BUNDLES: Table = &[&bundles::PASS];

/// `number` would undo much of this.
const SCHEDULE: Table = &[
    &cheapen::PASS,
    &dead_stores::PASS,
    &vector::windows::PASS,
    &conditions::PASS,
    &loop_form::PASS,
    &increments::PASS,
    &dead_code::PASS,
    &cold::PASS,
    &sink::PASS,
    &constants::PASS,
    &copies::PASS,
    &tail_calls::PASS,
    &clean::PASS,
    &layout::PASS,
];

/// How many levels of a nest can be unrolled.
const UNROLL_ROUNDS: usize = 3;

/// Makes `function` ready for code generation.
pub fn optimize(function: &mut Function, options: &Options) {
    let mut context = Context::new(options);
    if !options.optimize {
        run_table(UNOPTIMIZED, function, &mut context);
        return;
    }
    let mut run = |table: Table| run_table(table, function, &mut context);
    run(&[&clean::PASS]);
    run(TIDY);
    for round in 0..=UNROLL_ROUNDS {
        if run(LOCALS) {
            run(TIDY);
        }
        run(&[&loop_form::PASS]);
        if round == UNROLL_ROUNDS || !run(UNROLL) {
            break;
        }
        run(TIDY);
    }
    run(&[&clean::PASS]);
    for table in BRANCHES {
        if run(table) {
            run(TIDY);
        }
    }
    if run(LOOPS) | run(EXPAND) {
        run(TIDY);
    }
    if run(BUNDLES) {
        run(&[&dead_code::PASS, &loop_form::PASS, &hoist::PASS]);
    }
    run(SCHEDULE);
}
