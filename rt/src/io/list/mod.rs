//! List-directed and namelist transfers.

pub mod designator;
pub mod namelist;
pub mod read;
pub mod write;
