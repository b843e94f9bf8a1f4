//! Intrinsic procedures that are not expanded in line.
