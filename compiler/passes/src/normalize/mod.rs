//! Turns the loads and stores that lowering makes into the form that loop analysis expects: counted loops over
//! variables, and references with affine subscripts and invariant bases.
//!
//! Every pass accepts any valid procedure, and leaves alone the parts that unstructured jumps enter.

mod branches;
mod by_value;
mod callees;
mod coalesce;
mod compact;
mod constant_arguments;
mod constant_data;
mod counted;
mod counterparts;
mod dead;
mod dispatch;
mod fences;
mod hoist;
mod induction;
mod inline;
mod jumps;
mod linear;
mod logical;
pub(crate) mod places;
mod promote_in_loops;
mod promote_locals;
mod propagate;
mod quiet;
mod repeats;
mod searches;
mod settle;
mod simplify;
mod sizes;
mod slots;
#[cfg(test)]
mod tests;
pub mod tree;
mod unit_stride;
mod unroll;
mod unsaved;
mod unshared;
mod work_space;
mod writes;

pub use branches::BRANCHES;
pub use by_value::pass_by_value;
pub use callees::{Callees, Finished, apply_summaries};
pub use coalesce::COALESCE;
pub use compact::COMPACT;
pub use constant_arguments::ConstantArguments;
pub use constant_data::ConstantData;
pub use counted::COUNTED;
pub use dead::DEAD;
pub use dispatch::resolve_dispatch;
pub use fences::FENCES;
pub use hoist::{HOIST, LOAD_ARGUMENTS};
pub use induction::INDUCTION;
pub use inline::inline_calls;
pub use logical::LOGICAL;
pub use promote_in_loops::{PROMOTE_ELEMENTS, PROMOTE_SCALARS};
pub use promote_locals::PROMOTE_LOCALS;
pub use propagate::PROPAGATE;
pub use quiet::QUIET;
pub use repeats::REPEATS;
pub use searches::SEARCHES;
pub use settle::SETTLE;
pub use sizes::SIZES;
pub use unit_stride::UNIT_STRIDE;
pub use unroll::UNROLL;
pub use unsaved::unsave;
pub use unshared::mark_unshared;
pub use work_space::WORK_SPACE;
pub(crate) use work_space::call_of;

use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_ir::high::Proc;

/// A pass that needs no analysis and spoils them all.
const fn pass(name: &'static str, run: fn(&mut Proc, &HighFacts, &mut Context) -> bool) -> Pass<Proc> {
    Pass { name, needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run }
}
