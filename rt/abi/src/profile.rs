//! Profiling. Each object that is built for it announces itself before the program starts.
//!
//! `notes` is the object's record for the profile file, which lists its `sites` places in the source. The runtime copies
//! it without reading it.

/// The procedure that announces an object. The code generator makes it a constructor.
pub const CONSTRUCTOR: &str = "farro.profile.start";

/// The table that the code generator adds if the constructor names it, in 64-bit words. First comes the number of
/// functions. Each has its address, its length and its number of rows, and then the rows in rising order: an offset in
/// the high half, and the site whose code starts there in the low half.
pub const CODE_MAP: &str = "farro.profile.code";

entry_points! {
    /// Starts to sample where the threads are.
    Ordered fn profile_object(notes: *const u8, bytes: i64, sites: i64, code_map: *const u64);
    /// Says where a cluster program is, before a call that may communicate.
    Ordered fn profile_visit(notes: *const u8, site: i64);
    /// Says which site has made the array that starts at this address.
    Ordered fn profile_array(notes: *const u8, site: i64, start: i64);
    /// Starts a trace. `counts` holds two numbers for each site: how often its loop began, and its iterations in all.
    Ordered fn trace_object(notes: *const u8, bytes: i64, sites: i64, counts: *const i64);
    /// Begins one sample of a trace, and says how many statements are to run before the next.
    Ordered fn trace_sample() -> i64;
    /// Adds an access to the sample. The strides are those of the array's first three dimensions, or zero.
    Ordered fn trace_access(notes: *const u8, site: i64, address: i64, base: i64, first: i64, second: i64, third: i64);
}
