//! High IR: a tree of statements over scalar variables and references into memory objects.
//!
//! Variables are registers that may be assigned many times; one that is read before any assignment is zero.
//! Expressions have no side effects. Only loads and integer divisions can trap.

mod copy;
mod expr;
mod parse;
mod print;
mod stmt;
mod verify;

pub use expr::{Dim, Expr, Origin, Ref, Var};
pub use stmt::{
    Arg, Assertion, Block, Call, Callee, Case, Digest, Label, Lanes, Loop, LoopKind, Partials, Pick, Reach, Reduction,
    Section, Stmt, StmtKind, Touch, Way, stops, walk, walk_mut,
};

pub use verify::verify;

use crate::{Global, Isa, Linkage, Object, ObjectId, Objects, Scalar, Storage, Symbol};
use farro_source::Span;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub globals: Vec<Global>,
    pub procs: Vec<Proc>,
}

/// A procedure in the C calling convention. Two results travel as a C struct of two fields would.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proc {
    pub name: Symbol,
    /// The name that the user knows it by.
    pub source_name: String,
    pub span: Span,
    pub linkage: Linkage,
    pub isa: Isa,
    /// The version with narrower vectors, which runs in its place on a processor that lacks `isa`.
    pub narrower: Option<Symbol>,
    pub params: Vec<Var>,
    pub results: Vec<Scalar>,
    pub objects: Objects,
    /// By `Var::index`: the user's name, or nothing for a temporary.
    pub var_names: Vec<String>,
    pub label_count: u32,
    /// Running off the end returns nothing.
    pub body: Block,
}

impl Proc {
    pub fn new(name: Symbol, linkage: Linkage, span: Span) -> Proc {
        Proc {
            source_name: name.to_string(),
            name,
            span,
            linkage,
            isa: Isa::Base,
            narrower: None,
            params: Vec::new(),
            results: Vec::new(),
            objects: Objects::default(),
            var_names: Vec::new(),
            label_count: 0,
            body: Vec::new(),
        }
    }

    pub fn new_var(&mut self, name: impl Into<String>, ty: Scalar) -> Var {
        self.var_names.push(name.into());
        Var { index: self.var_names.len() as u32 - 1, ty }
    }

    pub fn temp(&mut self, ty: Scalar) -> Var {
        self.new_var("", ty)
    }

    pub fn var_name(&self, var: Var) -> &str {
        &self.var_names[var.index as usize]
    }

    pub fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    /// An unnamed `Local` object.
    pub fn new_local(&mut self, bytes: Option<u64>) -> ObjectId {
        self.objects.push(Object::new("", Storage::Local { bytes }))
    }
}
