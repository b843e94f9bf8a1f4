//! Writes out an allocated kernel: its frame, its blocks in a good order, and the moves that allocation added.
//!
//! From the top, a frame holds the caller's `rbp`, the saved registers, padding, spills, locals and outgoing arguments.

use super::allocate::{Allocation, Location, Move, Step};
use super::assembler::{Assembler, Label, POOL_ALIGN, Position};
use super::form::{Masking, Memory, Operand};
use super::machine::{Arg, Base, Inst, Kernel, Kind, Role, negated};
use super::registers::{CALLEE_SAVED, Class, Physical};
use crate::Error;
use crate::code::{Code, Relocation, function_address};
use farro_abi::threads::{KERNEL_LEVEL, LEVEL_AVX2, LEVEL_AVX512};
use farro_ir::Symbol;
use farro_source::Span;
use gimli::X86_64;
use gimli::write::{CallFrameInstruction, FrameDescriptionEntry};
use iced_x86::Mnemonic::{self, *};
use iced_x86::{ConditionCode, Register};
use object::elf;

use smallvec::SmallVec;

const FRAME_ALIGN: i32 = 64;
/// A larger one may hold an array that kernels work on.
const LARGEST_PLAIN_FRAME: i32 = 768;
const PAGE: i32 = 4096;

const RSP: Operand = Operand::Register(Register::RSP);
const RBP: Operand = Operand::Register(Register::RBP);
const R11: Operand = Operand::Register(Register::R11);

type Operands = SmallVec<[Operand; 4]>;

/// The bytes below the saved registers.
#[derive(Clone, Copy)]
enum Frame {
    /// The processor can then match each pop with its push, which makes a call quicker.
    Plain(i32),
    /// To `FRAME_ALIGN`.
    Aligned(i32),
}

struct Emitter<'a> {
    kernel: &'a Kernel,
    allocation: &'a Allocation,
    assembler: Assembler,
    /// By block: where a jump to it really goes, skipping blocks that do nothing.
    targets: Vec<usize>,
    saved: Vec<Physical>,
    spills: i32,
    frame: Frame,
    relocations: Vec<(Position, u32, Symbol)>,
    lines: Vec<(Position, Span)>,
    unwind: Vec<(Position, CallFrameInstruction)>,
}

pub fn emit(kernel: &Kernel, allocation: &Allocation, index: usize) -> Result<Code, Error> {
    let spills = kernel.stack_bytes.next_multiple_of(FRAME_ALIGN as u32) as i32;
    let frame_bytes = spills + allocation.spill_bytes as i32;
    let has_calls = kernel.blocks.iter().flat_map(|block| &block.insts).any(|inst| matches!(inst.kind, Kind::Call(_)));
    let saved: Vec<Physical> = (CALLEE_SAVED & allocation.used).iter().collect();
    let frame = match frame_bytes {
        0 if !has_calls => Frame::Plain(0),
        ..=LARGEST_PLAIN_FRAME if !keeps_wide_vectors(kernel, allocation) => {
            Frame::Plain(((frame_bytes + 15) & -16) + 8 * (saved.len() as i32 % 2))
        }
        _ => Frame::Aligned(frame_bytes),
    };
    let mut emitter = Emitter {
        kernel,
        allocation,
        assembler: Assembler::new(kernel.blocks.len(), kernel.pool.clone()),
        targets: jump_targets(kernel, allocation),
        saved,
        spills,
        frame,
        relocations: Vec::new(),
        lines: Vec::new(),
        unwind: Vec::new(),
    };
    kernel.narrower.iter().try_for_each(|narrower| emitter.give_way(narrower))?;
    emitter.prologue()?;
    let order = emitter.order();
    for (place, &(block, is_aligned)) in order.iter().enumerate() {
        if is_aligned {
            emitter.assembler.align_loop();
        }
        emitter.block(block, order.get(place + 1).map(|&(next, _)| next))?;
    }
    Ok(emitter.finish(index))
}

/// Whether vectors of over 16 bytes go to or from the frame.
fn keeps_wide_vectors(kernel: &Kernel, allocation: &Allocation) -> bool {
    let is_slot = |place| matches!(place, Location::Slot(_));
    let is_spill =
        |step: &Step| matches!(*step, Step::Move(it) if it.bytes > 16 && (is_slot(it.to) || is_slot(it.from)));
    let is_local = |arg: &Arg| matches!(arg, Arg::Mem(mem) if mem.base == Base::Stack && mem.bytes > 16);
    allocation.steps.iter().flatten().any(is_spill)
        || kernel.blocks.iter().flat_map(|block| &block.insts).flat_map(|inst| &inst.args).any(is_local)
}

fn jump_targets(kernel: &Kernel, allocation: &Allocation) -> Vec<usize> {
    let mut targets: Vec<usize> = (0..kernel.blocks.len()).collect();
    for (index, block) in kernel.blocks.iter().enumerate().skip(1) {
        if block.insts[0].kind == Kind::Jump && allocation.steps[index].len() == 1 {
            // In a cycle of empty blocks, the last one found leads to itself and stays.
            targets[index] = follow(&targets, block.successors[0]);
        }
    }
    (0..targets.len()).map(|index| follow(&targets, index)).collect()
}

fn follow(targets: &[usize], mut block: usize) -> usize {
    while targets[block] != block {
        block = targets[block];
    }
    block
}

fn register(register: Physical, bytes: u8) -> Register {
    let number = u32::from(register.number());
    match (register.class(), bytes) {
        (Class::General, 1) if number >= 4 => Register::SPL + (number - 4),
        (Class::General, 1) => Register::AL + number,
        (Class::General, 2) => Register::AX + number,
        (Class::General, 4) => Register::EAX + number,
        (Class::General, _) => Register::RAX + number,
        (Class::Vector, 64) => Register::ZMM0 + number,
        (Class::Vector, 32) => Register::YMM0 + number,
        (Class::Vector, _) => Register::XMM0 + number,
        (Class::Mask, _) => Register::K0 + number,
    }
}

fn as_register(operand: Operand) -> Register {
    match operand {
        Operand::Register(register) => register,
        _ => Register::None,
    }
}

impl Emitter<'_> {
    fn target(&self, block: usize) -> usize {
        self.targets[block]
    }

    /// The blocks to write, and whether to align each.
    ///
    /// The moves of a back edge go just before the loop's head, so that an iteration takes only one jump. Those of
    /// other edges stay in line only if they lead to the next block.
    fn order(&self) -> Vec<(usize, bool)> {
        let blocks = &self.kernel.blocks;
        let kept = (0..blocks.len()).filter(|&block| self.target(block) == block);
        let (mut hot, mut outlying, mut cold) = (Vec::new(), Vec::new(), Vec::new());
        let mut back_edges = vec![None; blocks.len()];
        for id in kept.rev() {
            let block = &blocks[id];
            let to = (block.role == Role::Edge).then(|| self.target(block.successors[0]));
            match to {
                _ if block.cold => cold.push(id),
                Some(to) if to < id && !blocks[to].cold && back_edges[to].is_none() => {
                    back_edges[to] = Some(id);
                }
                Some(to) if hot.last().is_none_or(|&(next, _)| next != to) => outlying.push(id),
                _ => {
                    let (is_loop, back_edge) = (block.role == Role::LoopHead, back_edges[id].take());
                    hot.push((id, is_loop && back_edge.is_none()));
                    hot.extend(back_edge.map(|edge| (edge, is_loop)));
                    continue;
                }
            }
        }
        let rest = outlying.into_iter().rev().chain(back_edges.into_iter().flatten()).chain(cold.into_iter().rev());
        hot.into_iter().rev().chain(rest.map(|block| (block, false))).collect()
    }

    /// Jumps to `narrower`, with the arguments untouched, unless this kernel's instructions may be used.
    fn give_way(&mut self, narrower: &Symbol) -> Result<(), Error> {
        let level = if self.kernel.has_avx512 { LEVEL_AVX512 } else { LEVEL_AVX2 };
        self.load_address(Register::R11, &Symbol::new(KERNEL_LEVEL));
        let known = Operand::Memory(Memory::at(Register::R11, 0, 4));
        self.assembler.plain(Cmp, &[known, Operand::Immediate(level.into())])?;
        // `jl`
        self.assembler.raw(&[0x0f, 0x8c]);
        self.relocated_field(elf::R_X86_64_PLT32, narrower);
        Ok(())
    }

    /// `mov r64, [rip + 0]`
    fn load_address(&mut self, to: Register, symbol: &Symbol) {
        let number = to.number() as u8;
        self.assembler.raw(&[0x48 | (number >> 3) << 2, 0x8b, (number & 7) << 3 | 5]);
        self.relocated_field(elf::R_X86_64_REX_GOTPCRELX, symbol);
    }

    fn prologue(&mut self) -> Result<(), Error> {
        self.assembler.plain(Push, &[RBP])?;
        self.describe(CallFrameInstruction::CfaOffset(16));
        self.describe(CallFrameInstruction::Offset(X86_64::RBP, -16));
        self.assembler.plain(Mov, &[RBP, RSP])?;
        self.describe(CallFrameInstruction::CfaRegister(X86_64::RBP));
        for (place, saved) in (0..).zip(self.saved.clone()) {
            self.assembler.plain(Push, &[Operand::Register(register(saved, 8))])?;
            // DWARF numbers the callee-saved registers as the machine does.
            self.describe(CallFrameInstruction::Offset(gimli::Register(saved.number().into()), -24 - 8 * place));
        }
        let frame_bytes = match self.frame {
            Frame::Plain(0) => return Ok(()),
            Frame::Plain(bytes) => return self.assembler.plain(Sub, &[RSP, Operand::Immediate(bytes.into())]),
            Frame::Aligned(bytes) => bytes,
        };
        // Each page is touched in turn, so that the frame cannot leap over the stack's guard page.
        let probed = (frame_bytes + FRAME_ALIGN) / PAGE * PAGE;
        if probed > 0 {
            self.assembler.plain(Lea, &[R11, Operand::Memory(Memory::at(Register::RSP, -probed, 0))])?;
            let again = self.assembler.new_label_here();
            self.assembler.plain(Sub, &[RSP, Operand::Immediate(PAGE.into())])?;
            self.assembler.plain(Mov, &[Operand::Memory(Memory::at(Register::RSP, 0, 8)), RSP])?;
            self.assembler.plain(Cmp, &[RSP, R11])?;
            self.assembler.jump(ConditionCode::ne, again);
        }
        if frame_bytes > probed {
            self.assembler.plain(Sub, &[RSP, Operand::Immediate((frame_bytes - probed).into())])?;
        }
        self.assembler.plain(And, &[RSP, Operand::Immediate((-FRAME_ALIGN).into())])
    }

    fn describe(&mut self, instruction: CallFrameInstruction) {
        self.unwind.push((self.assembler.position(), instruction));
    }

    fn epilogue(&mut self) -> Result<(), Error> {
        self.leave_wide_code()?;
        match self.frame {
            Frame::Plain(0) => {}
            Frame::Plain(bytes) => self.assembler.plain(Add, &[RSP, Operand::Immediate(bytes.into())])?,
            Frame::Aligned(_) => {
                let saved = Memory::at(Register::RBP, -8 * self.saved.len() as i32, 0);
                self.assembler.plain(Lea, &[RSP, Operand::Memory(saved)])?;
            }
        }
        for &saved in self.saved.iter().rev() {
            self.assembler.plain(Pop, &[Operand::Register(register(saved, 8))])?;
        }
        self.assembler.plain(Pop, &[RBP])?;
        self.describe(CallFrameInstruction::RememberState);
        self.describe(CallFrameInstruction::Cfa(X86_64::RSP, 8));
        self.assembler.raw(&[0xc3]);
        self.describe(CallFrameInstruction::RestoreState);
        Ok(())
    }

    /// SSE code is slow while the upper halves of the registers are in use.
    fn leave_wide_code(&mut self) -> Result<(), Error> {
        if self.kernel.vector_bytes > 16 { self.assembler.plain(Vzeroupper, &[]) } else { Ok(()) }
    }

    fn block(&mut self, id: usize, next: Option<usize>) -> Result<(), Error> {
        let (block, allocation) = (&self.kernel.blocks[id], self.allocation);
        self.assembler.bind(Label(id));
        for step in &allocation.steps[id] {
            match step {
                Step::Move(step) => self.copy(step)?,
                Step::Inst(index, operands) => {
                    let inst = &block.insts[*index];
                    if !inst.span.is_generated() && self.lines.last().is_none_or(|(_, span)| *span != inst.span) {
                        self.lines.push((self.assembler.position(), inst.span));
                    }
                    self.inst(inst, &allocation.places[operands.clone()], &block.successors, next)?;
                }
            }
        }
        Ok(())
    }

    fn place(&self, place: Location, bytes: u8) -> Operand {
        match place {
            Location::Register(physical) => Operand::Register(register(physical, bytes)),
            Location::Slot(offset) => Operand::Memory(Memory::at(Register::RSP, self.spills + offset as i32, bytes)),
        }
    }

    fn copy(&mut self, &Move { to, from, class, bytes }: &Move) -> Result<(), Error> {
        let (mnemonic, bytes) = match (class, to, from, bytes) {
            (Class::General, ..) => (Mov, 8),
            (Class::Mask, .., 8) => (Kmovq, 8),
            (Class::Mask, ..) => (Kmovw, 2),
            (_, Location::Register(_), Location::Register(_), _) | (.., 16..) => (Vmovaps, bytes),
            (.., 8) => (Vmovsd, 8),
            _ => (Vmovss, 4),
        };
        self.assembler.plain(mnemonic, &[self.place(to, bytes), self.place(from, bytes)])
    }

    fn operands(&self, args: &[Arg], places: &[Location]) -> (Operands, Option<Masking>) {
        let mut places = places.iter();
        let mut next = |bytes| self.place(*places.next().expect("every operand was allocated"), bytes);
        let (mut operands, mut masking) = (Operands::new(), None);
        for &arg in args {
            match arg {
                Arg::Def(reg) | Arg::EarlyDef(reg) | Arg::Use(reg) | Arg::Any(reg) => operands.push(next(reg.bytes)),
                Arg::Tied(reg, _) => {
                    operands.push(next(reg.bytes));
                    next(reg.bytes);
                }
                Arg::Same => operands.push(operands[0]),
                Arg::Imm(value) => operands.push(Operand::Immediate(value)),
                Arg::Mem(mem) => {
                    let (base, offset) = match mem.base {
                        Base::Reg(_) => (as_register(next(8)), mem.offset),
                        Base::Stack => (Register::RSP, mem.offset),
                        Base::Incoming => (Register::RBP, 16 + mem.offset),
                        Base::Pool => (Register::RIP, mem.offset),
                    };
                    let index = mem.index.map_or(Register::None, |index| as_register(next(index.bytes)));
                    let (scale, bytes, broadcast) = (mem.scale, mem.bytes, mem.broadcast);
                    operands.push(Operand::Memory(Memory { base, index, scale, offset, bytes, broadcast }));
                }
                Arg::Merging(_) | Arg::Zeroing(_) => {
                    masking = Some(Masking { register: as_register(next(2)), zeroing: matches!(arg, Arg::Zeroing(_)) });
                }
                Arg::In(..) | Arg::Out(..) => _ = next(8),
            }
        }
        (operands, masking)
    }

    fn inst(
        &mut self,
        inst: &Inst,
        places: &[Location],
        successors: &[usize],
        next: Option<usize>,
    ) -> Result<(), Error> {
        let (operands, masking) = self.operands(&inst.args, places);
        match inst.kind {
            Kind::Plain(mnemonic) | Kind::Shared(mnemonic) => self.assembler.masked(mnemonic, &operands, masking)?,
            Kind::Indexed(mnemonic) => self.indexed(mnemonic, &operands)?,
            Kind::Divide => {
                let is_long = matches!(inst.args[1], Arg::In(dividend, _) if dividend.bytes == 8);
                self.assembler.plain(if is_long { Cqo } else { Cdq }, &[])?;
                self.assembler.plain(Idiv, &operands)?;
            }
            Kind::Address(ref symbol) => self.load_address(as_register(operands[0]), symbol),
            Kind::Call(ref callee) => {
                self.leave_wide_code()?;
                let Some(symbol) = callee else { return self.assembler.plain(Call, &[R11]) };
                self.assembler.raw(&[0xe8]);
                self.relocated_field(elf::R_X86_64_PLT32, symbol);
            }
            Kind::Entry => {}
            Kind::Jump => self.jump(ConditionCode::None, successors[0], next),
            Kind::Branch(condition) if Some(self.target(successors[0])) == next => {
                self.jump(negated(condition), successors[1], next);
            }
            Kind::Branch(condition) => {
                self.jump(condition, successors[0], None);
                self.jump(ConditionCode::None, successors[1], next);
            }
            Kind::Table => self.table(&operands, successors)?,
            Kind::Return => self.epilogue()?,
            Kind::Trap => self.assembler.plain(Ud2, &[])?,
        }
        Ok(())
    }

    fn relocated_field(&mut self, kind: u32, symbol: &Symbol) {
        self.relocations.push((self.assembler.position(), kind, symbol.clone()));
        self.assembler.raw(&[0; 4]);
    }

    fn jump(&mut self, condition: ConditionCode, to: usize, next: Option<usize>) {
        if Some(self.target(to)) != next {
            self.assembler.jump(condition, Label(self.target(to)));
        }
    }

    fn table(&mut self, operands: &[Operand], successors: &[usize]) -> Result<(), Error> {
        let (index, start, entry) = (operands[0], operands[1], operands[2]);
        let cases = &successors[..successors.len() - 1];
        self.assembler.plain(Cmp, &[index, Operand::Immediate(cases.len() as i64)])?;
        self.jump(ConditionCode::ae, successors[cases.len()], None);
        let table = self.assembler.table(cases.iter().map(|&case| Label(self.target(case))).collect());
        let slot = Memory { index: as_register(entry), scale: 4, ..Memory::at(as_register(start), 0, 4) };
        self.assembler.plain(Mov, &[Operand::Register(as_register(entry).full_register32()), index])?;
        self.assembler.plain(Lea, &[start, Operand::Memory(Memory::at(Register::RIP, table, 0))])?;
        self.assembler.plain(Movsxd, &[entry, Operand::Memory(slot)])?;
        self.assembler.plain(Add, &[start, entry])?;
        self.assembler.plain(Jmp, &[start])
    }

    fn indexed(&mut self, mnemonic: Mnemonic, operands: &[Operand]) -> Result<(), Error> {
        let (first, spoiled, mask) = (operands[0], operands[2], operands.get(3).copied());
        if let Operand::Register(_) = first {
            self.assembler.plain(Vxorps, &[first; 3])?;
        }
        match (mask, self.kernel.has_avx512) {
            (Some(mask), true) => self.assembler.plain(Kmovw, &[spoiled, mask])?,
            (Some(mask), false) => self.assembler.plain(Vmovaps, &[spoiled, mask])?,
            (None, true) => self.assembler.plain(Kxnorw, &[spoiled; 3])?,
            (None, false) => self.assembler.plain(Vpcmpeqd, &[spoiled; 3])?,
        }
        if self.kernel.has_avx512 {
            let masking = Masking { register: as_register(spoiled), zeroing: false };
            self.assembler.masked(mnemonic, &operands[..2], Some(masking))
        } else {
            self.assembler.plain(mnemonic, &operands[..3])
        }
    }

    fn finish(self, index: usize) -> Code {
        let assembly = self.assembler.finish();
        let offset = |position| assembly.offset(position) as u32;
        let mut unwind = FrameDescriptionEntry::new(function_address(index), assembly.instruction_bytes as u32);
        for (position, instruction) in self.unwind {
            unwind.add_instruction(offset(position), instruction);
        }
        let relocation = |(position, kind, symbol)| Relocation { offset: offset(position), kind, symbol, addend: -4 };
        Code {
            relocations: self.relocations.into_iter().map(relocation).collect(),
            lines: self.lines.into_iter().map(|(position, span)| (offset(position), span)).collect(),
            unwind,
            instruction_bytes: assembly.instruction_bytes,
            align: POOL_ALIGN as u64,
            bytes: assembly.bytes,
            record: None,
            listing: None,
        }
    }
}
