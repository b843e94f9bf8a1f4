//! Compiles a function with Cranelift. Its optimizer stays off: low IR is already optimized, and scheduled.

mod ops;
mod translate;
mod vector;

use crate::Error;
use crate::code::{Code, FrameSlot, Relocation, function_address};
use crate::legalize::Legal;
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::isa::unwind::UnwindInfo;
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedMachReloc, FinalizedRelocTarget};
use farro_ir::Symbol;
use farro_targets::{Arch, Machine};
use itertools::Itertools;
use object::elf;
use target_lexicon::{Architecture, triple};
use translate::{Translation, translate};

const FUNCTION_ALIGN: u64 = 32;

const SETTINGS: [(&str, &str); 8] = [
    ("opt_level", "none"),
    ("enable_verifier", "false"),
    // Addresses come from the global offset table, and the linker turns those loads into `lea` where it can.
    ("is_pic", "true"),
    ("use_colocated_libcalls", "true"),
    ("enable_llvm_abi_extensions", "true"),
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
    ("preserve_frame_pointers", "true"),
];

/// What each x86-64 level from 2 up adds.
const LEVEL_FEATURES: [&[&str]; 3] = [
    &["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"],
    &["has_avx", "has_avx2", "has_fma", "has_bmi1", "has_bmi2", "has_lzcnt"],
    &["has_avx512f", "has_avx512dq", "has_avx512vl"],
];

pub fn target(machine: &Machine) -> Result<OwnedTargetIsa, Error> {
    let mut flags = settings::builder();
    for (name, value) in SETTINGS {
        flags.set(name, value).map_err(Error::new)?;
    }
    let (triple, levels) = match machine.arch {
        Arch::X86_64 => (triple!("x86_64-unknown-linux-gnu"), usize::from(machine.level).saturating_sub(1)),
        Arch::Aarch64 => (triple!("aarch64-unknown-linux-gnu"), 0),
    };
    let mut builder = isa::lookup(triple).map_err(Error::new)?;
    for feature in LEVEL_FEATURES.into_iter().take(levels).flatten() {
        builder.enable(feature).map_err(Error::new)?;
    }
    builder.finish(settings::Flags::new(flags)).map_err(Error::new)
}

fn is_x86(target: &dyn TargetIsa) -> bool {
    target.triple().architecture == Architecture::X86_64
}

pub fn text(legal: &Legal, target: &dyn TargetIsa) -> Result<String, Error> {
    let Translation { function, symbols, .. } = translate(legal, target)?;
    let names = symbols.iter().enumerate().map(|(index, symbol)| format!("; u0:{index} is {symbol}\n")).join("");
    Ok(format!("{names}{function}\n"))
}

/// `index` is the function's place in its module.
pub fn compile(legal: &Legal, index: usize, target: &dyn TargetIsa) -> Result<Code, Error> {
    let Translation { function, symbols, spans, record } = translate(legal, target)?;
    let mut context = Context::for_function(function);
    context.set_disasm(!is_x86(target));
    let compiled = context.compile(target, &mut Default::default()).map_err(|error| Error::new(error.inner))?;
    let Some(UnwindInfo::SystemV(unwind)) = compiled.create_unwind_info(target).map_err(Error::new)? else {
        return Err(Error::new("Cranelift gave no unwind table"));
    };
    let buffer = &compiled.buffer;
    let located = buffer.get_srclocs_sorted().iter().filter(|range| !range.loc.is_default());
    let record = record.zip(buffer.frame_layout()).map(|((object, slot, within), frame)| {
        let start = i64::from(frame.stackslots[slot].offset) - i64::from(frame.frame_to_fp_offset);
        (object, FrameSlot { offset: start + within.offset, ..within })
    });
    Ok(Code {
        record,
        bytes: buffer.data().to_vec(),
        instruction_bytes: buffer.data().len(),
        align: FUNCTION_ALIGN.max(buffer.alignment.into()),
        relocations: buffer.relocs().iter().map(|reloc| relocation(reloc, &symbols)).try_collect()?,
        lines: located.map(|range| (range.start, spans[range.loc.bits() as usize])).collect(),
        unwind: unwind.to_fde(function_address(index)),
        listing: compiled.vcode.clone(),
    })
}

fn relocation(reloc: &FinalizedMachReloc, symbols: &[Symbol]) -> Result<Relocation, Error> {
    let kind = match reloc.kind {
        Reloc::X86CallPCRel4 | Reloc::X86CallPLTRel4 => elf::R_X86_64_PLT32,
        Reloc::X86GOTPCRel4 => elf::R_X86_64_REX_GOTPCRELX,
        Reloc::Arm64Call => elf::R_AARCH64_CALL26,
        Reloc::Aarch64AdrGotPage21 => elf::R_AARCH64_ADR_GOT_PAGE,
        Reloc::Aarch64Ld64GotLo12Nc => elf::R_AARCH64_LD64_GOT_LO12_NC,
        other => return Err(Error::new(format!("unexpected relocation {other}"))),
    };
    let symbol = match &reloc.target {
        FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => symbols[name.as_u32() as usize].clone(),
        FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)) => {
            Symbol::new(cranelift_module::default_libcall_names()(*call))
        }
        other => return Err(Error::new(format!("unexpected relocation against {other:?}"))),
    };
    Ok(Relocation { offset: reloc.offset, kind, symbol, addend: reloc.addend })
}
