//! Collects encoded instructions, then gives each branch the shortest form that reaches and pads loop heads.

use super::form::{self, Masking, Memory, Operand};
use crate::Error;
use iced_x86::{ConditionCode, Encoder, Mnemonic, Register};

const LOOP_ALIGN: usize = 32;
pub const POOL_ALIGN: usize = 64;
const TRAP: u8 = 0xcc;

/// The processor makers' recommended no-operations, by length from 1.
const NOPS: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub usize);

/// A place in the code, whose offset is known only at the end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    bytes: usize,
    gaps: usize,
}

/// Bytes whose number depends on the layout.
enum Gap {
    /// `ConditionCode::None` always jumps.
    Jump {
        condition: ConditionCode,
        to: Label,
        is_short: bool,
    },
    Padding,
}

pub struct Assembler {
    encoder: Encoder,
    length: usize,
    gaps: Vec<(usize, Gap)>,
    labels: Vec<Position>,
    pool: Vec<u8>,
    /// The end of an instruction that reads the pool, how far before that its displacement starts, and what it reads.
    pool_reads: Vec<(Position, usize, i32)>,
    /// Where each jump table lies in the pool.
    tables: Vec<(usize, Vec<Label>)>,
}

pub struct Assembly {
    pub bytes: Vec<u8>,
    pub instruction_bytes: usize,
    /// By number of gaps: the bytes that so many add.
    growth: Vec<usize>,
}

impl Assembly {
    pub fn offset(&self, position: Position) -> usize {
        position.bytes + self.growth[position.gaps]
    }

    fn patch(&mut self, at: usize, target: usize, origin: usize) {
        self.bytes[at..at + 4].copy_from_slice(&(target.wrapping_sub(origin) as u32).to_le_bytes());
    }
}

impl Assembler {
    /// The labels below `labels` are the caller's to bind.
    pub fn new(labels: usize, pool: Vec<u8>) -> Assembler {
        let labels = vec![Position::default(); labels];
        let (gaps, pool_reads, tables) = (Vec::new(), Vec::new(), Vec::new());
        Assembler { encoder: Encoder::new(64), length: 0, gaps, labels, pool, pool_reads, tables }
    }

    pub fn position(&self) -> Position {
        Position { bytes: self.length, gaps: self.gaps.len() }
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = self.position();
    }

    pub fn new_label_here(&mut self) -> Label {
        self.labels.push(self.position());
        Label(self.labels.len() - 1)
    }

    pub fn jump(&mut self, condition: ConditionCode, to: Label) {
        self.gaps.push((self.length, Gap::Jump { condition, to, is_short: true }));
    }

    pub fn align_loop(&mut self) {
        self.gaps.push((self.length, Gap::Padding));
    }

    /// The offset in the pool of a table of the labels' distances from its start.
    pub fn table(&mut self, labels: Vec<Label>) -> i32 {
        let start = self.pool.len().next_multiple_of(4);
        self.pool.resize(start + 4 * labels.len(), 0);
        self.tables.push((start, labels));
        start as i32
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.length += bytes.len();
    }

    pub fn plain(&mut self, mnemonic: Mnemonic, operands: &[Operand]) -> Result<(), Error> {
        self.masked(mnemonic, operands, None)
    }

    /// An address based on `RIP` is an offset in the pool.
    pub fn masked(&mut self, mnemonic: Mnemonic, operands: &[Operand], masking: Option<Masking>) -> Result<(), Error> {
        let instruction = form::instruction(mnemonic, operands, masking)
            .ok_or_else(|| Error::new(format!("{mnemonic:?} has no form for {operands:?}")))?;
        let length = self.encoder.encode(&instruction, 0).map_err(Error::new)?;
        self.length += length;
        for operand in operands {
            if let &Operand::Memory(Memory { base: Register::RIP, offset, .. }) = operand {
                let before_end = length - self.encoder.get_constant_offsets().displacement_offset();
                self.pool_reads.push((self.position(), before_end, offset));
            }
        }
        Ok(())
    }

    fn growth(&self) -> Vec<usize> {
        let mut growth = vec![0];
        for (index, (at, gap)) in self.gaps.iter().enumerate() {
            let offset = at + growth[index];
            let bytes = match gap {
                Gap::Jump { is_short: true, .. } => 2,
                Gap::Jump { condition: ConditionCode::None, .. } => 5,
                Gap::Jump { .. } => 6,
                Gap::Padding => offset.next_multiple_of(LOOP_ALIGN) - offset,
            };
            growth.push(growth[index] + bytes);
        }
        growth
    }

    /// Lengthens the jumps that fall short until none does. None is ever shortened, so this ends.
    fn relax(&mut self) -> Assembly {
        loop {
            let layout = Assembly { bytes: Vec::new(), instruction_bytes: 0, growth: self.growth() };
            let mut is_settled = true;
            for (index, (at, gap)) in self.gaps.iter_mut().enumerate() {
                if let Gap::Jump { to, is_short: is_short @ true, .. } = gap {
                    let distance = layout.offset(self.labels[to.0]) as i64 - (*at + layout.growth[index + 1]) as i64;
                    *is_short = i8::try_from(distance).is_ok();
                    is_settled &= *is_short;
                }
            }
            if is_settled {
                return layout;
            }
        }
    }

    pub fn finish(mut self) -> Assembly {
        let (mut out, fixed, mut copied) = (self.relax(), self.encoder.take_buffer(), 0);
        for (index, (at, gap)) in self.gaps.iter().enumerate() {
            out.bytes.extend(&fixed[copied..*at]);
            copied = *at;
            let end = at + out.growth[index + 1];
            match *gap {
                Gap::Jump { condition, to, is_short } => {
                    let distance = (out.offset(self.labels[to.0]).wrapping_sub(end) as u32).to_le_bytes();
                    // iced numbers the conditions as the machine does, but from 1.
                    match ((condition as u8).checked_sub(1), is_short) {
                        (None, true) => out.bytes.push(0xeb),
                        (None, false) => out.bytes.push(0xe9),
                        (Some(code), true) => out.bytes.push(0x70 + code),
                        (Some(code), false) => out.bytes.extend([0x0f, 0x80 + code]),
                    }
                    out.bytes.extend(&distance[..if is_short { 1 } else { 4 }]);
                }
                Gap::Padding => {
                    while out.bytes.len() < end {
                        out.bytes.extend(NOPS[(end - out.bytes.len()).min(NOPS.len()) - 1]);
                    }
                }
            }
        }
        out.bytes.extend(&fixed[copied..]);
        out.instruction_bytes = out.bytes.len();
        if !self.pool.is_empty() {
            self.append_pool(&mut out);
        }
        out
    }

    fn append_pool(&self, out: &mut Assembly) {
        let pool = out.bytes.len().next_multiple_of(POOL_ALIGN);
        out.bytes.resize(pool, TRAP);
        out.bytes.extend(&self.pool);
        for &(end, before_end, offset) in &self.pool_reads {
            let end = out.offset(end);
            out.patch(end - before_end, pool + offset as usize, end);
        }
        for (start, labels) in &self.tables {
            for (index, label) in labels.iter().enumerate() {
                out.patch(pool + start + 4 * index, out.offset(self.labels[label.0]), pool + start);
            }
        }
    }
}
