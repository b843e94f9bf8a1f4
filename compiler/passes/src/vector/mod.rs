//! Iterations on lanes, for any parallel loop: inner loops, branches and private arrays included.
//!
//! `layout` says whether a loop can be widened, and how many lanes it takes. `kernels` gives each such loop a copy for
//! each family of vector instructions. `widen` emits the vector code, as part of flattening.

mod control;
pub mod kernels;
pub mod layout;
mod values;
mod widen;

pub(crate) use widen::widen;
