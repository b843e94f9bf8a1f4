//! Iterations on lanes, for any parallel loop: inner loops, branches and private arrays included.
//!
//! `layout` says whether a loop can be widened, and how many lanes it takes. `kernels` gives each such loop a copy for
//! each family of vector instructions. `widen` emits the vector code, as part of flattening.

pub mod bytes;
mod checks;
pub mod columns;
mod control;
pub mod invariants;
pub mod kernels;
pub mod last_stores;
pub mod layout;
pub mod packing;
pub mod refill;
mod row_ends;
mod runs;
pub mod stops;
mod updates;
mod values;
mod widen;
pub mod windows;

pub(crate) use widen::widen;
