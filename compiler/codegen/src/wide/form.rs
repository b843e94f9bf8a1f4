//! Finds the shortest encoding of a mnemonic that fits given operands, in iced's tables of the instruction set.

use iced_x86::{Code, EncodingKind, Instruction, Mnemonic, OpCodeInfo, OpCodeOperandKind, OpKind, Register};
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Register),
    Memory(Memory),
    Immediate(i64),
}

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub base: Register,
    pub index: Register,
    pub scale: u8,
    pub offset: i32,
    /// Zero fits any size.
    pub bytes: u8,
    pub broadcast: bool,
}

impl Memory {
    pub fn at(base: Register, offset: i32, bytes: u8) -> Memory {
        Memory { base, index: Register::None, scale: 1, offset, bytes, broadcast: false }
    }
}

/// An AVX-512 write mask.
#[derive(Clone, Copy, Debug)]
pub struct Masking {
    pub register: Register,
    pub zeroing: bool,
}

/// By mnemonic, the shorter encodings first.
static FORMS: LazyLock<Vec<Vec<&'static OpCodeInfo>>> = LazyLock::new(|| {
    let mut forms = vec![Vec::new(); Mnemonic::values().len()];
    for form in Code::values().map(Code::op_code) {
        let is_ours = matches!(form.encoding(), EncodingKind::Legacy | EncodingKind::VEX | EncodingKind::EVEX);
        if is_ours && form.is_instruction() && form.mode64() {
            forms[form.mnemonic() as usize].push(form);
        }
    }
    let length = |form: &&OpCodeInfo| {
        let immediate = form.op_kinds().iter().filter_map(|&kind| immediate_kind(kind)).map(|(_, bits, _)| bits).max();
        (form.encoding() == EncodingKind::EVEX, immediate)
    };
    forms.iter_mut().for_each(|forms| forms.sort_by_key(length));
    forms
});

/// Whether an AVX-512 form of `mnemonic` can read one element of this size for every lane.
pub fn can_broadcast(mnemonic: Mnemonic, bytes: u8) -> bool {
    FORMS[mnemonic as usize]
        .iter()
        .any(|form| form.can_broadcast() && form.broadcast_memory_size().size() == bytes.into())
}

/// How iced holds this immediate, its bits, and whether the machine extends its sign.
fn immediate_kind(kind: OpCodeOperandKind) -> Option<(OpKind, u32, bool)> {
    use OpCodeOperandKind::*;
    Some(match kind {
        imm8 => (OpKind::Immediate8, 8, false),
        imm8sex16 => (OpKind::Immediate8to16, 8, true),
        imm8sex32 => (OpKind::Immediate8to32, 8, true),
        imm8sex64 => (OpKind::Immediate8to64, 8, true),
        imm16 => (OpKind::Immediate16, 16, false),
        imm32 => (OpKind::Immediate32, 32, false),
        imm32sex64 => (OpKind::Immediate32to64, 32, true),
        imm64 => (OpKind::Immediate64, 64, true),
        _ => return Option::None,
    })
}

fn register_fits(kind: OpCodeOperandKind, register: Register) -> bool {
    use OpCodeOperandKind::*;
    match kind {
        r8_or_mem | r8_reg | r8_opcode => register.is_gpr8(),
        r16_or_mem | r16_reg | r16_rm | r16_opcode => register.is_gpr16(),
        r32_or_mem | r32_reg | r32_rm | r32_opcode | r32_vvvv => register.is_gpr32(),
        r64_or_mem | r64_reg | r64_rm | r64_opcode | r64_vvvv => register.is_gpr64(),
        xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmm_is4 => register.is_xmm(),
        ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 => register.is_ymm(),
        zmm_or_mem | zmm_reg | zmm_rm | zmm_vvvv => register.is_zmm(),
        k_or_mem | k_reg | k_rm | k_vvvv => register.is_k(),
        _ => false,
    }
}

fn memory_fits(form: &OpCodeInfo, kind: OpCodeOperandKind, memory: Memory) -> bool {
    use OpCodeOperandKind::*;
    let size = if memory.broadcast { form.broadcast_memory_size() } else { form.memory_size() };
    match kind {
        mem_vsib32x | mem_vsib64x => memory.index.is_xmm(),
        mem_vsib32y | mem_vsib64y => memory.index.is_ymm(),
        mem_vsib32z | mem_vsib64z => memory.index.is_zmm(),
        mem | r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | ymm_or_mem | zmm_or_mem | k_or_mem => {
            memory.bytes == 0 || size.size() == memory.bytes.into()
        }
        _ => false,
    }
}

fn fits(form: &OpCodeInfo, kind: OpCodeOperandKind, operand: Operand) -> bool {
    let reaches = |register: Register| {
        !register.is_vector_register() || register.number() < 16 || form.encoding() == EncodingKind::EVEX
    };
    match operand {
        Operand::Register(register) => register_fits(kind, register) && reaches(register),
        Operand::Memory(memory) => memory_fits(form, kind, memory) && reaches(memory.index),
        Operand::Immediate(value) => immediate_kind(kind).is_some_and(|(_, bits, extended)| {
            (-(1 << (bits - 1))..1 << (bits - u32::from(extended))).contains(&i128::from(value))
        }),
    }
}

pub fn instruction(mnemonic: Mnemonic, operands: &[Operand], masking: Option<Masking>) -> Option<Instruction> {
    let form = FORMS[mnemonic as usize].iter().find(|form| {
        form.op_kinds().len() == operands.len()
            && (masking.is_none() || form.can_use_op_mask_register())
            && form.op_kinds().iter().zip(operands).all(|(&kind, &operand)| fits(form, kind, operand))
    })?;
    let mut instruction = Instruction::with(Code::Nopd);
    instruction.set_code(form.code());
    for (place, (&kind, &operand)) in (0..).zip(form.op_kinds().iter().zip(operands)) {
        match operand {
            Operand::Register(register) => instruction.set_op_register(place, register),
            Operand::Immediate(value) => {
                instruction.set_op_kind(place, immediate_kind(kind)?.0);
                instruction.set_immediate_i64(place, value);
            }
            Operand::Memory(memory) => {
                instruction.set_op_kind(place, OpKind::Memory);
                instruction.set_memory_base(memory.base);
                instruction.set_memory_index(memory.index);
                instruction.set_memory_index_scale(memory.scale.into());
                instruction.set_memory_displacement64(i64::from(memory.offset) as u64);
                instruction.set_is_broadcast(memory.broadcast);
                // One byte asks for the shortest displacement that fits.
                let is_relative = memory.base == Register::RIP;
                instruction.set_memory_displ_size(if is_relative { 8 } else { (memory.offset != 0).into() });
            }
        }
    }
    if let Some(masking) = masking {
        instruction.set_op_mask(masking.register);
        instruction.set_zeroing_masking(masking.zeroing);
    }
    Some(instruction)
}
