//! Checks a syntax tree and resolves it to a [`typed::Program`].

mod image;
pub mod typed;
