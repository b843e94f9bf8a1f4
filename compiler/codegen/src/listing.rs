//! Disassembles a function, naming its symbols, branch targets and source lines.

use crate::code::Code;
use farro_ir::low::Function;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, Instruction, IntelFormatter};
use object::elf;
use std::collections::BTreeSet;

pub fn function(function: &Function, code: &Code) -> String {
    let body = code.listing.clone().unwrap_or_else(|| x86(code));
    format!("{}:\n{body}\n", function.name)
}

/// Decodes up to the first constant that the code reads. Jump tables within the code show as nonsense.
fn decode(code: &Code) -> Vec<Instruction> {
    let mut end = code.instruction_bytes as u64;
    let is_code = |inst: &Instruction| {
        if inst.is_ip_rel_memory_operand() && inst.ip_rel_memory_address() > inst.next_ip() {
            let is_table = inst.mnemonic() == iced_x86::Mnemonic::Lea;
            end = if is_table { end } else { end.min(inst.ip_rel_memory_address()) };
        }
        inst.next_ip() <= end
    };
    let mut insts: Vec<_> =
        Decoder::new(64, &code.bytes, DecoderOptions::NONE).into_iter().take_while(is_code).collect();
    while insts.last().is_some_and(|inst| inst.flow_control() == FlowControl::Next || inst.is_invalid()) {
        insts.pop();
    }
    insts
}

fn x86(code: &Code) -> String {
    let insts = decode(code);
    let is_jump = |inst: &Instruction| inst.is_jcc_short_or_near() || inst.is_jmp_short_or_near();
    let labels: BTreeSet<u64> = insts.iter().filter(|inst| is_jump(inst)).map(|inst| inst.near_branch64()).collect();
    let mut formatter = IntelFormatter::new();
    let style = formatter.options_mut();
    style.set_hex_prefix("0x");
    style.set_hex_suffix("");
    style.set_uppercase_hex(false);
    style.set_space_after_operand_separator(true);
    style.set_rip_relative_addresses(true);
    let (mut relocations, mut lines) = (code.relocations.iter().peekable(), code.lines.iter().peekable());
    let (mut listing, mut last_line) = (String::new(), 0);
    for inst in &insts {
        if labels.contains(&inst.ip()) {
            listing += &format!(".L{:x}:\n", inst.ip());
        }
        let mut text = String::new();
        match relocations.next_if(|relocation| u64::from(relocation.offset) < inst.next_ip()) {
            Some(relocation) if relocation.kind == elf::R_X86_64_PLT32 => text = format!("call {}", relocation.symbol),
            Some(relocation) => {
                text = format!(
                    "mov {}, [rip+{}@GOTPCREL]",
                    formatter.format_register(inst.op0_register()),
                    relocation.symbol
                );
            }
            None if is_jump(inst) => {
                formatter.format_mnemonic(inst, &mut text);
                text += &format!(" .L{:x}", inst.near_branch64());
            }
            None => formatter.format(inst, &mut text),
        }
        let started = std::iter::from_fn(|| lines.next_if(|(offset, _)| u64::from(*offset) <= inst.ip()));
        if let Some(line) = started.last().map(|(_, span)| span.start.line).filter(|&line| line != last_line) {
            (text, last_line) = (format!("{text:<60} # line {line}"), line);
        }
        listing += &format!("    {text}\n");
    }
    listing
}
