//! HPF mappings. They say where data should live; no result depends on them.
//!
//! A mapping is `map_array`, then `map_dimension` for each dimension, and then either `map_format` for each dimension
//! and `map_distribute`, or `map_axis` for each dimension of the target and `map_align`. An array is known by the
//! address of its first element, and a template by that of a static byte of its own. Mapping either again replaces
//! the old mapping, and whatever is aligned with it follows. A mapping ends with its array's memory.

coded! {
    /// How one dimension is distributed.
    Format {
        /// `*`.
        Collapsed,
        /// A `size` of zero gives equal blocks.
        Block,
        Cyclic,
        /// The table has the size of each block.
        GenBlock,
        /// The table has the processor of each position, counted from one.
        Indirect,
    }
}

/// `map_axis`: the array is replicated along this dimension of the target.
pub const REPLICATED: i64 = -1;
/// `map_axis`: the array lies at subscript `offset` of this dimension of the target.
pub const FIXED: i64 = -2;

entry_points! {
    /// The number of ranks.
    None fn rank_count() -> i32;
    /// Ends the program unless there are as many ranks as the arrangement `name` has processors.
    /// `place` and `name` are as in [`crate::program`].
    Ordered fn check_processors(place: *const u8, name: *const u8, processors: i64);

    /// `element_bytes` is zero for a template. The mapping of a dummy argument lasts until `map_leave`.
    Ordered fn map_array(start: *const u8, element_bytes: i64, is_dummy: i32);
    /// `stride` is in bytes.
    Ordered fn map_dimension(lower: i64, extent: i64, stride: i64);
    /// `processors` is the extent of the arrangement that the dimension goes onto, or zero to leave that open.
    /// `table` holds `size` adjacent integers of `table_kind` bytes.
    Ordered fn map_format(format: Format, size: i64, processors: i64, table: *const u8, table_kind: i32);
    Ordered fn map_distribute();
    /// The target's subscript is `scale * s + offset`, where `s` is the array's subscript in `dimension`, which is
    /// counted from zero.
    Ordered fn map_axis(dimension: i64, scale: i64, offset: i64);
    /// A target that has no mapping leaves the array with none.
    Ordered fn map_align(target: *const u8);
    /// Gives the memory of a dummy argument its earlier mapping back.
    Ordered fn map_leave(start: *const u8);
}
