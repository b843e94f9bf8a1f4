//! farro's two intermediate representations. Neither knows Fortran.
//!
//! [`high`] is a tree of loops, conditionals, calls and array references. [`low`] is SSA with vectors and masks. They
//! share types, operations, symbols and the table of memory objects that says which accesses may overlap.

pub mod debug;
pub mod high;
pub mod low;

mod constant;
mod fold;
mod lexicon;
mod object;
mod op;
mod symbol;
mod text;
mod types;

pub use constant::Const;
pub use farro_abi::Effect;
pub use fold::fold;
pub use object::{Object, ObjectId, Objects, Storage};
pub use op::{Cond, MathFn, Op};
pub use symbol::{Global, Image, Isa, Linkage, Symbol};
pub use types::{Scalar, Type};

/// So many addresses as results stand for a C struct that comes back through memory. Each equals the first parameter,
/// which AArch64 passes in a register of its own.
pub const RESULTS_IN_MEMORY: usize = 3;
