//! Turns low IR into one position-independent ELF object, choosing instructions and nothing else.
//!
//! Each function is first rewritten by [`legalize`] into operations that its instruction set has. Then [`clif`] compiles
//! it with Cranelift, or [`wide`] does if it uses AVX2 or AVX-512. [`elf`] gathers the results.

mod clif;
mod code;
mod definitions;
mod elf;
mod legalize;
mod listing;
mod wide;

use code::Code;
use cranelift_codegen::isa::TargetIsa;
use farro_ir::low::{Function, Module};
use farro_ir::{Isa, Symbol};
use farro_targets::Machine;
use rayon::prelude::*;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub machine: &'a Machine,
    /// Whether to write line tables, and the variables of procedures that describe them.
    pub debug_info: bool,
    /// The source files, by `FileId`.
    pub sources: &'a [PathBuf],
    /// The name and contents of a section for the object to carry, which links leave out.
    pub attachment: Option<(&'a str, &'a [u8])>,
}

impl<'a> Options<'a> {
    pub fn new(machine: &'a Machine) -> Options<'a> {
        Options { machine, debug_info: false, sources: &[], attachment: None }
    }
}

/// Why no code could be made.
#[derive(Clone, Debug)]
pub struct Error {
    /// The function at fault, if one is.
    pub function: Option<Symbol>,
    pub message: String,
}

impl Error {
    fn new(cause: impl std::fmt::Display) -> Error {
        Error { function: None, message: cause.to_string() }
    }

    fn within(self, function: &Function) -> Error {
        Error { function: Some(function.name.clone()), ..self }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.function {
            Some(function) => write!(f, "cannot generate code for `{function}`: {}", self.message),
            None => write!(f, "cannot generate code: {}", self.message),
        }
    }
}

impl std::error::Error for Error {}

/// The bytes of a relocatable object, fit for an executable or a shared library.
pub fn emit_object(module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
    let target = clif::target(options.machine)?;
    let codes = compile(module, options, &*target)?;
    elf::write(module, &codes, options, target)
}

/// What Cranelift is given. Wide kernels, which it never sees, are only named.
pub fn emit_clif(module: &Module, options: &Options) -> Result<String, Error> {
    let target = clif::target(options.machine)?;
    let text = |function: &Function| match function.isa {
        Isa::Base => clif::text(&legalize::legalize(function, options.machine), &*target),
        isa => Ok(format!("; {} is an {isa} kernel\n\n", function.name)),
    };
    module.functions.iter().map(text).collect()
}

/// A listing of the machine code, for reading.
pub fn emit_asm(module: &Module, options: &Options) -> Result<String, Error> {
    let codes = compile(module, options, &*clif::target(options.machine)?)?;
    Ok(module.functions.iter().zip(&codes).map(|(function, code)| listing::function(function, code)).collect())
}

fn compile(module: &Module, options: &Options, target: &dyn TargetIsa) -> Result<Vec<Code>, Error> {
    let one = |(index, function): (usize, &Function)| {
        let emitter = if function.isa == Isa::Base { "cranelift" } else { "wide" };
        let _step = farro_source::steps::Step::begin("code", emitter, &function.source_name, function.span);
        let legal = legalize::legalize(function, options.machine);
        let code = match function.isa {
            Isa::Base => clif::compile(&legal, index, target),
            Isa::Avx2 | Isa::Avx512 => wide::compile(&legal, index),
        };
        code.map_err(|error| error.within(function))
    };
    module.functions.par_iter().with_max_len(1).enumerate().map(one).collect()
}
