//! The current record of a formatted transfer.

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum LineState {
    #[default]
    Between,
    /// The whole record, which starts at `origin` in the file, has been fetched.
    Reading {
        origin: u64,
    },
    Writing,
}

#[derive(Default)]
pub struct Line {
    pub state: LineState,
    pub bytes: Vec<u8>,
    /// The next column, as an index into `bytes`. It may be past their end.
    pub at: usize,
    /// The left tab limit.
    pub left: usize,
    /// How much of the record being written comes before `bytes` and is in the file already.
    pub sent: usize,
}

impl Line {
    pub fn reset(&mut self) {
        self.bytes.clear();
        (self.state, self.at, self.left, self.sent) = (LineState::Between, 0, 0, 0);
    }

    /// What is left to read.
    #[inline]
    pub fn rest(&self) -> &[u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }
}
