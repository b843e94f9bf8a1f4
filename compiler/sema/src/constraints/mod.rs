//! Rules of the language that change nothing in the typed program, and only catch mistakes.

mod actuals;
mod interfaces;
mod purity;
mod values;

pub(crate) use actuals::has_vector_subscript;
