//! The entry points and data layouts that the compiler and the runtime share.
//!
//! Each module declares its entry points once, with `entry_points!`. The compiler reads the resulting [`Entry`]
//! constants; the runtime proves at build time that its functions have the same signatures.
#![no_std]

extern crate alloc;

/// How a parameter or result is passed, in the C calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    I32,
    I64,
    F32,
    F64,
    Ptr,
}

/// What a call may do, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Effect {
    /// Computes a value from the argument values alone.
    None,
    /// Also reads what its pointer arguments lead to.
    ReadsArguments,
    /// Also writes what its `*mut` arguments lead to. Safe to call from several threads.
    WritesArguments,
    /// Also uses files, clocks or other hidden state, and any storage marked as a target. Keeps its order.
    Ordered,
    /// Like `Ordered`, and ends the program.
    Exits,
    /// Calls back into compiled code, and so may do anything.
    Anything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub scalar: Scalar,
    /// A `*mut` pointer: the callee may write through it.
    pub writable: bool,
}

/// A function of the runtime.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub symbol: &'static str,
    pub params: &'static [Param],
    pub result: Option<Param>,
    pub effect: Effect,
}

/// Rust types that may cross the boundary.
pub trait Passed {
    const PARAM: Param;
}

macro_rules! passed_by_value {
    ($($ty:ty => $scalar:ident),*) => {
        $(impl Passed for $ty {
            const PARAM: Param = Param { scalar: Scalar::$scalar, writable: false };
        })*
    };
}
passed_by_value!(i32 => I32, i64 => I64, f32 => F32, f64 => F64);

impl<T> Passed for *const T {
    const PARAM: Param = Param { scalar: Scalar::Ptr, writable: false };
}

impl<T> Passed for *mut T {
    const PARAM: Param = Param { scalar: Scalar::Ptr, writable: true };
}

/// Declares entry points. For each `name` this makes a module `name` that holds `ENTRY`, for the compiler, and
/// `Signature`, for [`implements!`]. The symbol is `farro_name`.
macro_rules! entry_points {
    (@result) => { None };
    (@result $result:ty) => { Some(<$result as $crate::Passed>::PARAM) };
    ($($(#[$doc:meta])* $effect:ident fn $name:ident($($param:ident: $ty:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        $($(#[$doc])*
        pub mod $name {
            #[allow(unused_imports)]
            use super::*;
            pub type Signature = unsafe extern "C" fn($($param: $ty),*) $(-> $result)?;
            pub const ENTRY: &$crate::Entry = &$crate::Entry {
                symbol: concat!("farro_", stringify!($name)),
                params: &[$(<$ty as $crate::Passed>::PARAM),*],
                result: entry_points!(@result $($result)?),
                effect: $crate::Effect::$effect,
            };
        })*
    };
}

/// Fails the runtime's build unless `$function` has the signature declared for `$entry`:
/// `implements!(threads::team_run, farro_team_run)`.
#[macro_export]
macro_rules! implements {
    ($module:ident::$entry:ident, $function:ident) => {
        const _: $crate::$module::$entry::Signature = $function;
    };
}

pub mod closure;
pub mod descriptor;
pub mod dist;
pub mod format;
pub mod ieee;
pub mod interop;
pub mod intrinsics;
#[macro_use]
pub mod io;
pub mod keywords;
pub mod mapping;
pub mod memory;
pub mod openmp;
pub mod profile;
pub mod program;
pub mod stages;
pub mod threads;
pub mod values;
