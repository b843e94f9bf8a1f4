//! Turns a typed program into high IR, following gfortran's ABI. No later crate knows Fortran.
//!
//! One [`Lowerer`] does the work, and each module adds the methods for one part of the language. Expressions become
//! lazy [`array::Array`]s, so that an array statement is one loop nest with no temporary unless its sides overlap.

mod allocate;
mod argument;
mod arithmetic;
mod array;
mod assign;
mod associate;
mod builder;
mod call;
mod capture;
mod checks;
mod constructor;
mod control;
mod debug;
mod descriptor;
mod designator;
mod destination;
mod dispatch;
mod expr;
mod interop;
mod intrinsics;
mod io;
mod lifetime;
mod local_call;
mod mapping;
mod masked;
mod openmp;
mod overlap;
mod procedure;
mod promises;
mod section;
mod signature;
mod stacked;
mod statics;
mod stmt;
mod tape;
mod text;
mod value;
mod variable;

use builder::Frame;
use farro_ir::Symbol;
use farro_ir::high::Module;
use farro_sema::typed::{Body, ProcId, Program};
use farro_source::{Diagnostic, SourceMap};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::HashMap;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Check subscripts, substrings and the shapes in array assignments.
    pub check_bounds: bool,
    /// Check that a pointer or allocatable leads somewhere when it is used.
    pub check_pointers: bool,
    /// Check that an array is allocated when a scalar is assigned to it.
    pub check_memory: bool,
    /// Check that a DO loop has a step, and that its body leaves the variable alone.
    pub check_loops: bool,
    pub check_recursion: bool,
    /// Check the positions and counts given to the bit intrinsics.
    pub check_bits: bool,
    /// Check what directives promise about loops.
    pub check_assertions: bool,
    /// Tell a debugger where the variables are. Only for code that will not be optimized.
    pub describe_variables: bool,
    /// Values for local variables that the program does not initialize.
    pub init_integer: Option<i64>,
    pub init_real: Option<InitialReal>,
    pub init_logical: Option<bool>,
    pub init_character: Option<u8>,
    /// Give those values to components too.
    pub init_derived: bool,
    /// Any procedure may be active more than once, as on several threads.
    pub reentrant: bool,
    /// `--cluster`: the program will run on several ranks.
    pub cluster: bool,
    /// `-fno-sign-zero`: SIGN takes a negative zero as positive.
    pub unsigned_zero: bool,
    /// The x86-64 level that the main program asks of the processor.
    pub processor_level: Option<i32>,
    /// What the main program passes to `farro_abi::program::program_setting`.
    pub settings: Vec<(i32, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitialReal {
    Zero,
    Infinity,
    NegativeInfinity,
    Nan,
    SignalingNan,
}

/// Fails only on constructs that farro does not support.
pub fn lower(program: &Program, sources: &SourceMap, options: &Options) -> Result<Module, Vec<Diagnostic>> {
    let mut lowerer = Lowerer {
        program,
        sources,
        options,
        bodies: program.bodies.iter().map(|body| (body.procedure, body)).collect(),
        internals: program.bodies.iter().filter_map(|body| Some((body.host?, body))).into_group_map(),
        self_contained: FxHashSet::default(),
        module: Module::default(),
        statics: statics::Statics::default(),
        hosts: FxHashMap::default(),
        diagnostics: Vec::new(),
        frame: Frame::default(),
    };
    lowerer.define_exported_data();
    // Pure procedures go first, so that array statements can see which variables they use.
    let (pure, others): (Vec<_>, Vec<_>) =
        program.bodies.iter().partition(|body| body.host.is_none() && program[body.procedure].is_pure);
    pure.into_iter().chain(others).for_each(|body| lowerer.define_body(body));
    if lowerer.diagnostics.is_empty() { Ok(lowerer.module) } else { Err(lowerer.diagnostics) }
}

struct Lowerer<'a> {
    program: &'a Program,
    sources: &'a SourceMap,
    options: &'a Options,
    bodies: FxHashMap<ProcId, &'a Body>,
    /// The internal procedures of each host.
    internals: HashMap<ProcId, Vec<&'a Body>>,
    /// The pure procedures so far that read no global variable.
    self_contained: FxHashSet<Symbol>,
    module: Module,
    statics: statics::Statics,
    hosts: FxHashMap<ProcId, capture::Host>,
    diagnostics: Vec<Diagnostic>,
    /// The procedure being built.
    frame: Frame,
}
