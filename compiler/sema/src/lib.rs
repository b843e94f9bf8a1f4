//! Checks a syntax tree and resolves it to a [`typed::Program`].
//!
//! A scope's declarations are first gathered, then resolved on demand (`declare`), so their order does not matter.
//! Expressions are typed and folded as they are built (`expr`, `fold`). An error abandons one declaration or
//! statement, and checking goes on with the next.

mod checker;
mod constraints;
mod declare;
mod expr;
mod externals;
mod fold;
mod hpf;
mod intrinsics;
mod modules;
mod scope;
mod stmt;
mod storage;
pub mod typed;
mod units;

pub use modules::write_module_files;

use farro_source::Diagnostic;
use farro_syntax::ast;
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to look for module files, in order.
    pub module_dirs: Vec<PathBuf>,
    /// `-fdefault-integer-8`, which widens default logicals too.
    pub default_integer_8: bool,
    /// `-fdefault-real-8`, which widens DOUBLE PRECISION to 16 bytes unless `default_double_8` is set.
    pub default_real_8: bool,
    pub default_double_8: bool,
    /// `-fdefault-real-16`
    pub default_real_16: bool,
    /// `-freal-4-real-8`, `-finteger-4-integer-8` and their kin: each type with the kind that it gets instead.
    pub replaced_kinds: Vec<(typed::Type, typed::Kind)>,
    /// The year in `-std=`. Later intrinsic procedures must then be declared INTRINSIC, unless `all_intrinsics` is set.
    pub standard: Option<u16>,
    /// Whether formats that are made at run time may be as loose as those in the source.
    pub is_legacy: bool,
    pub all_intrinsics: bool,
    /// `-fno-realloc-lhs`: assignment does not allocate an array.
    pub no_realloc_lhs: bool,
    /// `-fmodule-private`: what a module does not make PUBLIC is private.
    pub module_private: bool,
    /// `-fmax-stack-var-size`: the bytes above which a local variable is static.
    pub largest_stack_variable: Option<u64>,
    /// `-fopenmp`: the names of `omp_lib` mean farro's own procedures.
    pub openmp: bool,
    /// `--cluster`: obey HPF directives.
    pub cluster: bool,
    /// The target is AArch64.
    pub aarch64: bool,
    /// `-ff2c`
    pub f2c: bool,
    /// `-fno-underscoring`
    pub no_underscoring: bool,
    /// `-fsecond-underscore`: an external name that holds an underscore gets two. `None` follows `f2c`.
    pub second_underscore: Option<bool>,
    /// `-fimplicit-none`
    pub implicit_none: bool,
    /// `-fno-automatic`: the local variables of procedures that are not recursive are saved.
    pub no_automatic: bool,
    /// `-frecursive` or `-fopenmp`: a local array is never static merely for being large.
    pub recursive: bool,
    /// `-fno-range-check`: an integer literal too large for its kind wraps around.
    pub no_range_check: bool,
    /// SIGN takes a negative zero as positive.
    pub unsigned_zero: bool,
}

/// The typed program, unless there are errors, and all errors and warnings in source order.
pub fn analyze(file: &ast::File, options: &Options) -> (Option<typed::Program>, Vec<Diagnostic>) {
    let mut checker = checker::Checker::new(options, &file.directives);
    let procedures =
        file.units.iter().filter(|unit| matches!(unit.kind, ast::UnitKind::Subroutine(_) | ast::UnitKind::Function(_)));
    checker.defined_externals.extend(procedures.filter_map(|unit| Some(unit.kind.name()?.text.as_str())));
    for unit in &file.units {
        checker.program_unit(unit);
    }
    checker.compare_externals();
    checker.finish()
}
