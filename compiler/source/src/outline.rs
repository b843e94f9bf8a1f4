//! The shape of a program as it was written, and the places in it that a profile measures.

use crate::{Position, Span};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Procedure {
    pub name: String,
    /// What calls name it by.
    pub symbol: String,
    pub span: Span,
    /// In order, each construct before the statements in it.
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub span: Span,
    /// The position of the construct around it.
    pub parent: Option<usize>,
    /// It is a DO loop, or works on whole arrays.
    pub is_loop: bool,
    /// The names of variables.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The scalar to which it always gives a new value.
    pub defines: Option<String>,
    /// The symbols of the user's procedures that it calls.
    pub calls: Vec<String>,
    /// It calls a procedure that only the running program knows.
    pub calls_indirectly: bool,
    pub does_io: bool,
    /// It calls something that does input or output, or keeps hidden state.
    pub is_ordered: bool,
    /// It calls something that may touch any global variable.
    pub is_opaque: bool,
}

/// What a statement hands control to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Handover {
    /// The runtime, to run a parallel region.
    Team,
    /// The runtime, to wait for other threads.
    Wait,
    Io,
    Messages,
    /// A procedure, which may or may not be one that farro compiled.
    Procedure,
}

/// A place that a profile can attribute time or events to. `P` says where something starts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site<P = Span> {
    pub at: P,
    /// The loops around it in the compiled procedure, outermost first. They include those around inlined calls.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub loops: Vec<P>,
    #[serde(default, skip_serializing_if = "Role::is_statement")]
    pub role: Role,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Statement,
    Call(Handover),
    /// A trace counts its entries and iterations.
    Loop,
    /// A trace counts how often it is reached, and how often its condition holds.
    Branch,
    /// It makes an array, of this name, that ranks may share out.
    Array(String),
    Access {
        array: String,
        writes: bool,
        /// The array is a dummy argument or a pointer, and so has another name elsewhere.
        is_borrowed: bool,
    },
}

impl Role {
    fn is_statement(&self) -> bool {
        *self == Role::Statement
    }
}

impl Span {
    /// The span with a site's number in place of its end, which nothing needs once a module is optimized. So the number
    /// follows each statement down to its machine code.
    pub fn with_site(self, site: usize) -> Span {
        Span { end: Position { line: site as u32 + 1, column: 0 }, ..self }
    }

    pub fn site(self) -> Option<u32> {
        self.end.line.checked_sub(1).filter(|_| self.end.column == 0)
    }
}
