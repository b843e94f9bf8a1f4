//! Tells a debugger where an unoptimized procedure's variables lie and how to read them.
//!
//! On entry the procedure writes their addresses and bounds into one local object, its record, which carries the
//! [`Scope`]. So nothing between here and the object file has to track a variable.

use crate::Symbol;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub is_main: bool,
    /// Parameters first, in their order.
    pub variables: Vec<Variable>,
    pub types: Vec<DataType>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub ty: TypeIndex,
    pub address: Quantity,
    pub is_parameter: bool,
}

/// A place in `Scope::types`.
pub type TypeIndex = usize;

/// A 64-bit number that the debugger works out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Quantity {
    Constant(i64),
    /// An address, with an offset.
    Symbol(Symbol, i64),
    /// The address at this offset in the record.
    Record(i64),
    /// The address at this offset in the variable or field whose type this is.
    Own(i64),
    Load(Box<Quantity>),
    Product(Box<[Quantity; 2]>),
}

impl Quantity {
    pub fn load(self) -> Quantity {
        Quantity::Load(Box::new(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Encoding {
    Integer,
    Float,
    Complex,
    Boolean,
}

/// Where an array or string keeps its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Contents {
    InPlace,
    /// At the address that it starts with, which is null while it has none.
    Allocated,
    /// Likewise, in memory that it does not own.
    Associated,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axis {
    pub lower: Quantity,
    pub upper: Option<Quantity>,
    /// In bytes. `None` where the elements lie side by side, with the first axis fastest.
    pub stride: Option<Quantity>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DataType {
    Number {
        name: String,
        encoding: Encoding,
        bytes: u64,
    },
    /// The length is a `Constant` or a `Load`.
    Text {
        length: Quantity,
        contents: Contents,
    },
    Array {
        element: TypeIndex,
        axes: Vec<Axis>,
        contents: Contents,
    },
    /// Each field has a name, an offset and a type.
    Structure {
        name: String,
        bytes: u64,
        fields: Vec<(String, u64, TypeIndex)>,
    },
    Pointer(TypeIndex),
}
