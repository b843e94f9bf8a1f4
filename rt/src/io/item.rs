//! The program's storage, seen as runs of items that are slices of bytes.

use farro_abi::io::Category;

/// Items of one type at a constant distance.
#[derive(Clone, Copy)]
pub struct Run {
    pub category: Category,
    data: *mut u8,
    pub bytes: usize,
    pub count: usize,
    stride: isize,
}

impl Run {
    /// # Safety
    /// While the run is in use, each item must be readable, and writable if a `_mut` method is called.
    pub unsafe fn new(category: Category, data: *mut u8, bytes: i64, count: i64, stride: i64) -> Run {
        let (bytes, count) = (bytes.max(0) as usize, count.max(0) as usize);
        match bytes == 0 || count == 0 {
            true => Run { category, data: std::ptr::dangling_mut(), bytes, count, stride: 0 },
            false => Run { category, data, bytes, count, stride: stride as isize },
        }
    }

    fn place(&self, index: usize) -> *mut [u8] {
        assert!(index < self.count);
        std::ptr::slice_from_raw_parts_mut(self.data.wrapping_offset(index as isize * self.stride), self.bytes)
    }

    #[inline]
    pub fn item(&self, index: usize) -> &[u8] {
        // SAFETY: promised to `new`.
        unsafe { &*self.place(index) }
    }

    #[inline]
    pub fn item_mut(&mut self, index: usize) -> &mut [u8] {
        // SAFETY: promised to `new`.
        unsafe { &mut *self.place(index) }
    }

    /// The same storage as one item, if it has no gaps.
    pub fn merged(self) -> Run {
        if self.stride == self.bytes as isize && self.count > 1 {
            Run { bytes: self.bytes * self.count, count: 1, ..self }
        } else {
            self
        }
    }

    /// How many edit descriptors one item takes.
    pub fn parts(&self) -> usize {
        if self.category == Category::Complex { 2 } else { 1 }
    }

    /// The size of the pieces that a change of byte order reverses.
    pub fn word_bytes(&self) -> usize {
        match self.category {
            Category::Integer | Category::Logical | Category::Real => self.bytes,
            Category::Complex => self.bytes / 2,
            Category::Wide => 4,
            Category::Character | Category::Derived => 1,
        }
    }
}

pub fn type_name(category: Category) -> &'static str {
    match category {
        Category::Integer => "INTEGER",
        Category::Logical => "LOGICAL",
        Category::Real => "REAL",
        Category::Complex => "COMPLEX",
        Category::Character | Category::Wide => "CHARACTER",
        Category::Derived => "CLASS or DERIVED",
    }
}

/// The item's first 16 bytes as an unsigned number.
#[inline]
pub fn load_bits(item: &[u8]) -> u128 {
    if let Ok(word) = item.try_into() {
        u64::from_le_bytes(word).into()
    } else if let Ok(word) = item.try_into() {
        u32::from_le_bytes(word).into()
    } else {
        item.iter().take(16).rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }
}

#[inline]
pub fn load_integer(item: &[u8]) -> i128 {
    let unused = 128 - 8 * item.len() as u32;
    (load_bits(item) << unused) as i128 >> unused
}

#[inline]
pub fn store_bits(item: &mut [u8], bits: u128) {
    match item.len() {
        4 => item.copy_from_slice(&(bits as u32).to_le_bytes()),
        8 => item.copy_from_slice(&(bits as u64).to_le_bytes()),
        _ => item.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, value)| *byte = value),
    }
}

/// Character assignment: cuts `text` or pads it with blanks.
pub fn assign_text(item: &mut [u8], text: &[u8]) {
    let (head, padding) = item.split_at_mut(text.len().min(item.len()));
    head.copy_from_slice(&text[..head.len()]);
    padding.fill(b' ');
}
