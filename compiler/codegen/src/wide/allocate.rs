//! Presents a kernel to regalloc2.

use super::machine::{Arg, Base, CALLEE_SAVED, GENERAL, Kernel, Kind, MASK, VECTOR, general};
use crate::Error;
use regalloc2::{Block, Inst, InstRange, MachineEnv, Operand, Output, PReg, PRegSet, RegClass, RegallocOptions, VReg};
use std::ops::Range;

pub const SPILL_UNIT: usize = 8;

pub struct Allocation {
    pub output: Output,
    pub view: View,
}

/// A kernel's instructions, numbered in one sequence, with aliases resolved.
pub struct View {
    blocks: Vec<BlockView>,
    insts: Vec<InstView>,
    operands: Vec<Operand>,
    registers: usize,
    vector_bytes: usize,
}

struct BlockView {
    insts: InstRange,
    params: Vec<VReg>,
    arguments: Vec<VReg>,
    successors: Vec<Block>,
    predecessors: Vec<Block>,
    cold: bool,
}

struct InstView {
    operands: Range<usize>,
    clobbers: PRegSet,
    is_branch: bool,
    is_return: bool,
}

fn environment(has_avx512: bool) -> MachineEnv {
    let class = |class, numbers: Range<usize>| numbers.map(|number| PReg::new(number, class)).collect::<PRegSet>();
    let (vectors, masks) = if has_avx512 { (0..32, 1..8) } else { (0..16, 0..0) };
    let caller_saved = [0, 1, 2, 6, 7, 8, 9, 10, 11].into_iter().map(general).collect();
    MachineEnv {
        preferred_regs_by_class: [caller_saved, class(VECTOR, vectors), class(MASK, masks)],
        non_preferred_regs_by_class: [CALLEE_SAVED.into_iter().collect(), PRegSet::empty(), PRegSet::empty()],
        scratch_by_class: [None, None, has_avx512.then_some(PReg::new(0, MASK))],
        fixed_stack_slots: Vec::new(),
    }
}

pub fn allocate(kernel: &Kernel) -> Result<Allocation, Error> {
    let environment = environment(kernel.has_avx512);
    let caller_saved = environment.preferred_regs_by_class.iter().flatten().collect();
    let view = View::new(kernel, caller_saved);
    let options = RegallocOptions { validate_ssa: cfg!(debug_assertions), ..RegallocOptions::default() };
    let output = regalloc2::run(&view, &environment, &options).map_err(Error::new)?;
    Ok(Allocation { output, view })
}

impl View {
    fn new(kernel: &Kernel, caller_saved: PRegSet) -> View {
        let (registers, vector_bytes) = (kernel.aliases.len(), kernel.vector_bytes.into());
        let mut view = View { blocks: Vec::new(), insts: Vec::new(), operands: Vec::new(), registers, vector_bytes };
        for block in &kernel.blocks {
            let first = Inst::new(view.insts.len());
            for inst in &block.insts {
                let start = view.operands.len();
                let mut clobbers = if matches!(inst.kind, Kind::Call(_)) { caller_saved } else { PRegSet::empty() };
                for &arg in &inst.args {
                    view.add_operands(kernel, arg, start);
                    if let Arg::Out(_, register) = arg {
                        clobbers.remove(register);
                    }
                }
                view.insts.push(InstView {
                    operands: start..view.operands.len(),
                    clobbers,
                    is_branch: matches!(inst.kind, Kind::Jump | Kind::Branch(_) | Kind::Table),
                    is_return: matches!(inst.kind, Kind::Return | Kind::Trap),
                });
            }
            view.blocks.push(BlockView {
                insts: InstRange::new(first, Inst::new(view.insts.len())),
                params: block.params.clone(),
                arguments: block.arguments.iter().map(|&id| kernel.resolve(id)).collect(),
                successors: block.successors.clone(),
                predecessors: Vec::new(),
                cold: block.cold,
            });
        }
        for (index, block) in kernel.blocks.iter().enumerate() {
            for successor in &block.successors {
                view.blocks[successor.index()].predecessors.push(Block::new(index));
            }
        }
        view
    }

    /// `emit` takes the allocations back in this same order.
    fn add_operands(&mut self, kernel: &Kernel, arg: Arg, start: usize) {
        let read = |id| Operand::reg_use(kernel.resolve(id));
        let next = self.operands.len() - start + 1;
        match arg {
            Arg::Def(reg) => self.operands.push(Operand::reg_def(reg.id)),
            Arg::EarlyDef(reg) => self.operands.push(Operand::reg_def_at_start(reg.id)),
            Arg::Tied(reg, input) => self.operands.extend([Operand::reg_reuse_def(reg.id, next), read(input)]),
            Arg::Use(reg) => self.operands.push(read(reg.id)),
            Arg::Any(reg) => self.operands.push(Operand::any_use(kernel.resolve(reg.id))),
            Arg::Mem(mem) => {
                if let Base::Reg(base) = mem.base {
                    self.operands.push(read(base));
                }
                self.operands.extend(mem.index.map(|index| read(index.id)));
            }
            Arg::Merging(mask) | Arg::Zeroing(mask) => self.operands.push(read(mask)),
            Arg::In(id, register) => self.operands.push(Operand::reg_fixed_use(kernel.resolve(id), register)),
            Arg::Out(id, register) => self.operands.push(Operand::reg_fixed_def(id, register)),
            Arg::Same | Arg::Imm(_) => {}
        }
    }
}

impl regalloc2::Function for View {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_return
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst.index()].operands.clone()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.registers
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == GENERAL || class == MASK { 1 } else { self.vector_bytes / SPILL_UNIT }
    }
}
