//! Input and output statements, with their specifiers checked.

use super::{Call, Expr, Label, LoopControl, VarId};
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct IoStmt {
    pub kind: IoKind,
    pub unit: IoUnit,
    /// `Unformatted` for statements that transfer no data.
    pub format: IoFormat,
    /// Each at most once, allowed in this statement, scalar, of the right type (any kind), and a variable where it
    /// receives a value.
    pub specifiers: Vec<(Specifier, Expr)>,
    pub items: Vec<IoItem>,
    pub err: Option<Label>,
    pub end: Option<Label>,
    pub eor: Option<Label>,
    /// Whether the liberties of old programs are errors in its format or its namelist input.
    pub is_strict: bool,
}

impl IoStmt {
    pub fn specifier(&self, wanted: Specifier) -> Option<&Expr> {
        self.specifiers.iter().find(|(specifier, _)| *specifier == wanted).map(|(_, value)| value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum IoKind {
    Read,
    /// Also PRINT.
    Write,
    Open,
    Close,
    /// With `Specifier::Iolength`, it has items and no unit.
    Inquire,
    Backspace,
    Endfile,
    Rewind,
    Flush,
    Wait,
}

#[derive(Clone, Debug)]
pub enum IoUnit {
    /// `*`, or none at all: OPEN with NEWUNIT, INQUIRE by file or by length.
    Default,
    /// An integer of any kind.
    External(Expr),
    /// A character variable, scalar or array.
    Internal(Expr),
}

#[derive(Clone, Debug)]
pub enum IoFormat {
    Unformatted,
    ListDirected,
    /// A character scalar or array, or Hollerith data in an array, perhaps from one element on.
    /// The label of a FORMAT
    /// statement has become a constant with its text, parentheses included.
    Text(Expr),
    /// An integer variable that holds the number of one of these FORMAT statements, through ASSIGN.
    Assigned(Expr, Vec<(Label, Rc<[u8]>)>),
    /// The group's name, and each member with the name that it has in the file. Last come the defined input/output
    /// procedures of the types in it, each with a stand-in of that type as its argument.
    Namelist(String, Vec<(String, VarId)>, Vec<Call>),
}

#[derive(Clone, Debug)]
pub enum IoItem {
    /// A scalar or array, a variable in a READ. A derived type has no pointer or allocatable components.
    Value(Expr),
    /// An item with a defined input/output procedure. The call's only argument is the item, which may be an array.
    Defined(Box<Call>),
    Loop(Box<LoopControl>, Vec<IoItem>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Specifier {
    Access,
    Action,
    Advance,
    Asynchronous,
    Blank,
    Convert,
    Decimal,
    Delim,
    Direct,
    Encoding,
    Exist,
    File,
    Form,
    Formatted,
    Id,
    Iolength,
    Iomsg,
    Iostat,
    Name,
    Named,
    Newunit,
    Nextrec,
    Number,
    Opened,
    Pad,
    Pending,
    Pos,
    Position,
    Read,
    Readwrite,
    Rec,
    Recl,
    Round,
    Sequential,
    Sign,
    Size,
    Status,
    Stream,
    Unformatted,
    Write,
}
