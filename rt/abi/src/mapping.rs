//! HPF mappings. They say where data should live; only inquiries and local procedures can tell.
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

coded! {
    /// What a mapping inquiry wants to know. The answer is a list of numbers. Subscripts count from one, ranks from zero.
    Question {
        FirstPositions, LastPositions, Strides, AxisMap, IsIdentity, IsDynamic, Copies,
        TemplateRank, TemplateLower, TemplateUpper, AxisTypes, AxisDetails, NumberAligned, IsTemplateDynamic,
        Formats, BlockSizes, ProcessorsRank, ProcessorsShape,
        /// Takes a dimension of the template.
        Owners,
        /// Takes a dimension of the processors.
        NumbersOwned,
        GlobalShape,
        /// May take a dimension.
        GlobalSize,
        OwnRank,
        /// Takes the subscripts of a processor.
        RankOf,
        /// Takes a rank.
        ProcessorOf,
        /// Takes local subscripts.
        GlobalSubscripts,
        /// Takes global subscripts, as the next three do.
        LocalSubscripts, IsHeld, HolderCount, Holders,
        /// May take a rank.
        BlockCounts,
        /// Takes a dimension and perhaps a rank, as the next two do.
        BlockCount, BlockFirsts, BlockLasts,
    }
}

impl Question {
    /// The words that the numbers of its answer stand for, if they do.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Question::AxisTypes => &["NORMAL", "REPLICATED", "SINGLE"],
            Question::Formats => &["COLLAPSED", "BLOCK", "CYCLIC", "GEN_BLOCK", "INDIRECT"],
            _ => &[],
        }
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
    Ordered fn map_array(start: *const u8, element_bytes: i64, is_dummy: i32, is_dynamic: i32);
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

    /// `words` holds the lower bound, extent and stride of each of the array's `dims`, and then the `inputs`. Writes as
    /// much of the answer as there is `room` for, and returns its length. It reads no element of the array.
    Ordered fn hpf_ask(
        place: *const u8, question: Question, array: *const u8, words: *const i64, dims: i64, inputs: i64,
        answers: *mut i64, room: i64,
    ) -> i64;

    /// Returns this rank's elements of the array, side by side, and changes the extents in `words` to theirs.
    Ordered fn local_part(array: *mut u8, element_bytes: i64, words: *mut i64, dims: i64) -> *mut u8;
    /// From here to `local_end` each rank goes its own way. Returns `procedure`.
    Ordered fn local_begin(procedure: *const u8) -> *const u8;
    Ordered fn local_end();
    /// Ends the latest `local_part` that has not ended.
    Ordered fn local_return(array: *mut u8, is_written: i32);
}
