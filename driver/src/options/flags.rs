//! Every flag, in tables that both the parser and `--help` read.

use super::{Explain, Goal, Input, Language, Listing, Options, Query, WholeProgram};
use crate::dependencies::quote_for_make;
use crate::plan::tune::{Tuner, USUAL_SECONDS};
use crate::reports::Measure;
use anyhow::{Context, Result, anyhow, bail, ensure};
use farro_abi::program as abi;
use farro_directives::Dialect;
use farro_lower::InitialReal;
use farro_report::Color;
use farro_sema::typed::Type;
use farro_syntax::{DLines, Form, MacroOption};
use farro_targets::Arch;
use std::fmt::Write;

/// A row of a table. `spellings` holds patterns apart by spaces, each in one of three shapes: `-c` stands alone,
/// `-march=<cpu>` has its value attached, and `-I[dir]` has it attached or in the next word.
struct Flag {
    spellings: &'static str,
    /// Empty for a flag that `--help` leaves out.
    help: &'static str,
    action: Action,
}

enum Action {
    Set(fn(&mut Options)),
    Take(fn(&mut Options, &str)),
    Parse(fn(&mut Options, &str) -> Result<()>),
    /// Passes the flag to the link step, in its place among the files.
    Link,
    Ignore,
    Unsupported,
}
use Action::*;

const fn flag(spellings: &'static str, help: &'static str, action: Action) -> Flag {
    Flag { spellings, help, action }
}

/// The first row that matches wins, so the catch-all rows come last.
const SECTIONS: &[(&str, &[Flag])] = &[
    ("Output", OUTPUT),
    ("Optimization", OPTIMIZATION),
    ("Machines", MACHINES),
    ("Plans", PLANS),
    ("Source", SOURCE),
    ("Language", LANGUAGE),
    ("Debugging", DEBUGGING),
    ("Messages", MESSAGES),
    ("Linking", LINKING),
    ("", COMPATIBILITY),
];

#[rustfmt::skip]
const OUTPUT: &[Flag] = &[
    flag("-o[file]", "write the result to this file", Take(|o, file| o.output = Some(file.into()))),
    flag("-c", "compile to objects; do not link", Set(|o| stop_at(o, Goal::Object))),
    flag("--run", "compile, then run with the arguments after --", Set(|o| o.run = true)),
    flag("--explain", "say what became of each loop, and why", Set(|o| o.explain = Some(Explain::Text))),
    flag("--explain=<format>", "the same as text or json", Parse(explain)),
    flag("--report", "write all that and more to report.html", Set(|o| o.reports.page = Some("report.html".into()))),
    flag("--report=<file>", "the same, to this file", Take(|o, file| o.reports.page = Some(file.into()))),
    flag("--profile", "have the program write farro.profile", Set(|o| o.reports.measure = Some(Measure::Time))),
    flag("--trace", "have it write farro.trace instead", Set(|o| o.reports.measure = Some(Measure::Trace(Vec::new())))),
    flag("--trace=<arrays>", "the same, following only these", Parse(crate::reports::trace)),
    flag("--emit=<form>", "stop and print high, low, clif, asm, openmp or hpf", Parse(emit)),
    flag("-S", "write --emit=asm to a .s file", Set(|o| stop_at(o, Goal::Assembly))),
    flag("-E", "preprocess only", Set(|o| stop_at(o, Goal::Preprocess))),
    flag("-P", "with -E, write no line markers", Set(|o| o.syntax.omit_line_markers = true)),
    flag("-dM", "", Set(|o| o.c_flags.push("-dM".into()))),
    flag("-fsyntax-only", "check, and write module files only", Set(|o| stop_at(o, Goal::Check))),
    flag("-J[dir] -module[dir]", "write module files here", Take(|o, dir| o.module_output = Some(dir.into()))),
    flag("-M -MM", "print a make rule instead of compiling", Set(|o| stop_at(o, Goal::Dependencies))),
    flag("-MD -MMD", "write a make rule while compiling", Set(|o| o.dependencies.while_compiling = true)),
    flag("-MF[file]", "write the rule to this file", Take(|o, file| o.dependencies.file = Some(file.into()))),
    flag("-MT[target]", "set the rule's target", Take(|o, target| o.dependencies.targets.push(target.into()))),
    flag("-MQ[target]", "the same, quoted for make", Take(|o, name| o.dependencies.targets.push(quote_for_make(name)))),
    flag("-MP", "add an empty rule for each prerequisite", Set(|o| o.dependencies.phony = true)),
];

#[rustfmt::skip]
const OPTIMIZATION: &[Flag] = &[
    flag("-O0 -Og", "compile quickly: serial, arithmetic in source order", Set(|o| o.optimize = false)),
    flag("-O -O1 -O2 -O3 -O4 -Os -Oz -Ofast", "optimize, vectorize and thread (the default)", Set(|o| o.optimize = true)),
    flag("-fno-parallel", "no automatic threads", Set(|o| o.threads = false)),
    flag("--cluster", "make a program for mpirun, and obey HPF directives", Set(|o| o.cluster = true)),
    flag("-flto -flto=<mode> -fwhole-program", "optimize across files, however large the program",
        Set(|o| o.whole_program = WholeProgram::Always)),
    flag("-fno-lto -fno-whole-program", "optimize each file alone", Set(|o| o.whole_program = WholeProgram::Never)),
    flag("-ffp-model=strict", "round every operation as written", Set(|o| o.strict_arithmetic = true)),
    flag("-ffp-contract=off -frounding-math -fsignaling-nans", "", Set(|o| o.strict_arithmetic = true)),
];

#[rustfmt::skip]
const MACHINES: &[Flag] = &[
    flag("--target=<triple>", "x86_64-linux-gnu or aarch64-linux-gnu", Parse(target)),
    flag("-march=<cpu>", "the oldest processor to run on, or a .toml file; default x86-64-v3",
        Take(|o, name| o.processor.name = Some(name.into()))),
    flag("-mcpu=<cpu>", "", Take(|o, name| o.processor.tune_for(name))),
    flag("--list-machines", "print the names that -march takes", Set(|o| o.query = Some(Query::Machines))),
    flag("--measure-machine", "describe this machine, to -o or standard output", Set(|o| o.query = Some(Query::Measure))),
    flag("--print-machine", "print the description of the chosen processor", Set(|o| o.query = Some(Query::Machine))),
];

#[rustfmt::skip]
const PLANS: &[Flag] = &[
    flag("--save-plan=<file>", "write the plan for each loop, to be edited", Take(|o, file| o.plan.saved = Some(file.into()))),
    flag("--plan=<file>", "force and forbid what this plan says", Take(|o, file| o.plan.file = Some(file.into()))),
    flag("--feedback", "plan with the .trace and .profile files among the inputs", Set(|o| o.plan.heeds_profile = true)),
    flag("--tune", "time other plans, with the arguments after --", Set(|o| o.plan.tuner = Some(Tuner::new(USUAL_SECONDS)))),
    flag("--tune=<seconds>", "the same, for about this long; default 60",
        Parse(|o, n| number(n).map(|n| o.plan.tuner = Some(Tuner::new(n))))),
];

#[rustfmt::skip]
const SOURCE: &[Flag] = &[
    flag("-I[dir] -isystem[dir] -iquote[dir] -idirafter[dir]", "look here for modules and included files", Take(include)),
    flag("-fintrinsic-modules-path=<dir> -fintrinsic-modules-path[dir]", "", Take(include)),
    flag("-cpp", "preprocess, whatever the extension", Set(|o| o.syntax.preprocess = Some(true))),
    flag("-nocpp -fpreprocessed", "do not preprocess", Set(|o| o.syntax.preprocess = Some(false))),
    flag("-D[name=value]", "define a macro", Take(define)),
    flag("-Wp,<flags>", "", Parse(preprocessor_flags)),
    flag("-U[name]", "undefine a macro", Take(undefine)),
    flag("-ffixed-form", "read fixed form, whatever the extension", Set(|o| o.syntax.form = Some(Form::Fixed))),
    flag("-ffree-form", "read free form, whatever the extension", Set(|o| o.syntax.form = Some(Form::Free))),
    flag("-ffixed-line-length-<n>", "a number or none; default 72",
        Parse(|o, n| line_length(n).map(|n| o.syntax.fixed_line_length = n))),
    flag("-ffree-line-length-<n>", "a number or none; default none",
        Parse(|o, n| line_length(n).map(|n| o.syntax.free_line_length = n))),
    flag("-fbackslash", "read C's escapes in strings", Set(|o| o.syntax.backslash = true)),
    flag("-fno-backslash", "", Set(|o| o.syntax.backslash = false)),
    flag("-fd-lines-as-code", "compile lines with D in column 1", Set(|o| o.syntax.d_lines = DLines::Code)),
    flag("-fd-lines-as-comments", "skip those lines", Set(|o| o.syntax.d_lines = DLines::Comment)),
    flag("-x[language]", "read the files after it as f77, f95, either with -cpp-input, or none", Parse(language)),
];

#[rustfmt::skip]
const LANGUAGE: &[Flag] = &[
    flag("-fopenmp", "obey OpenMP directives", Set(openmp)),
    flag("-fdefault-integer-8", "default INTEGER and LOGICAL have 8 bytes", Set(|o| o.sema.default_integer_8 = true)),
    flag("-fdefault-real-8", "default REAL has 8 bytes, DOUBLE PRECISION 16", Set(|o| o.sema.default_real_8 = true)),
    flag("-fdefault-double-8", "DOUBLE PRECISION keeps 8 bytes", Set(|o| o.sema.default_double_8 = true)),
    flag("-fdefault-real-16", "default REAL and DOUBLE PRECISION have 16 bytes", Set(|o| o.sema.default_real_16 = true)),
    flag("-freal-<m-real-n>", "make every REAL(m) a REAL(n), as in -freal-4-real-8", Parse(replace_real)),
    flag("-finteger-4-integer-8", "make every INTEGER(4) an INTEGER(8)", Set(|o| o.sema.replaced_kinds.push((Type::Integer(4), 8)))),
    flag("-fmodule-private", "names in modules are private unless made PUBLIC", Set(|o| o.sema.module_private = true)),
    flag("-fno-sign-zero", "ignore the sign of zero in SIGN and in output", Set(unsigned_zero)),
    flag("-fno-realloc-lhs", "assignment does not allocate", Set(|o| o.sema.no_realloc_lhs = true)),
    flag("-frealloc-lhs", "", Set(|o| o.sema.no_realloc_lhs = false)),
    flag("-fno-underscoring", "add no underscore to external names", Set(|o| o.sema.no_underscoring = true)),
    flag("-funderscoring", "", Set(|o| o.sema.no_underscoring = false)),
    flag("-fsecond-underscore", "add two to those that contain one", Set(|o| o.sema.second_underscore = Some(true))),
    flag("-fno-second-underscore", "", Set(|o| o.sema.second_underscore = Some(false))),
    flag("-ff2c", "name functions and return their results as f2c does", Set(|o| o.sema.f2c = true)),
    flag("-fno-f2c", "", Set(|o| o.sema.f2c = false)),
    flag("-fmax-stack-var-size=<n>", "", Parse(|o, n| number(n).map(|n| o.sema.largest_stack_variable = Some(n)))),
    flag("-fimplicit-none", "assume IMPLICIT NONE", Set(|o| o.sema.implicit_none = true)),
    flag("-fno-automatic", "save all local variables", Set(|o| o.sema.no_automatic = true)),
    flag("-fno-range-check", "let an integer literal that is too large wrap", Set(|o| o.sema.no_range_check = true)),
    flag("-fautomatic", "", Set(|o| o.sema.no_automatic = false)),
    flag("-frecursive", "give each call its own local arrays, however large", Set(reentrant)),
    flag("-fconvert=<order>", "unformatted files: native, swap, big-endian or little-endian", Parse(convert)),
    flag("-frecord-marker=<n>", "bytes in a record marker: 4 or 8", Parse(record_marker)),
    flag("-fmax-subrecord-length=<n>", "", Parse(subrecord_length)),
    flag("-std=<standard>", "", Parse(standard)),
];

#[rustfmt::skip]
const DEBUGGING: &[Flag] = &[
    flag("-g -g1 -g2 -g3 -ggdb<level> -gdwarf<version>", "add debugging information", Set(|o| o.debug_info = true)),
    flag("-g0", "", Set(|o| o.debug_info = false)),
    flag("-fcheck=<list>", "check at run time: all, bounds, pointer, mem, do, recursion, bits, assertions", Parse(checks)),
    flag("-fbounds-check", "", Parse(|o, _| checks(o, "bounds"))),
    flag("-fno-bounds-check", "", Parse(|o, _| checks(o, "no-bounds"))),
    flag("-ffpe-trap=<list>", "stop on invalid, zero, overflow, underflow, inexact, denormal", Parse(traps)),
    flag("-finit-local-zero", "start local variables at zero", Set(init_zero)),
    flag("-finit-integer=<n>", "start local integers at this value",
        Parse(|o, n| number(n).map(|n| o.lower.init_integer = Some(n)))),
    flag("-finit-real=<value>", "zero, nan, snan, inf or -inf", Parse(init_real)),
    flag("-finit-logical=<value>", "true or false",
        Parse(|o, value| choose(value, &[("true", true), ("false", false)]).map(|v| o.lower.init_logical = Some(v)))),
    flag("-finit-character=<n>", "a character code", Parse(|o, n| number(n).map(|n| o.lower.init_character = Some(n)))),
    flag("-finit-derived", "apply the -finit flags to components too", Set(|o| o.lower.init_derived = true)),
    flag("--verify-ir", "check the compiler's own work after every pass", Set(|o| o.verify = true)),
];

#[rustfmt::skip]
const MESSAGES: &[Flag] = &[
    flag("-w", "print no warnings", Set(|o| o.warnings = false)),
    flag("-Werror", "fail on a warning", Set(|o| o.warnings_are_errors = true)),
    flag("-Wno-error", "", Set(|o| o.warnings_are_errors = false)),
    flag("-fmax-errors=<n>", "errors to show for each file; 0 for all", Parse(|o, n| number(n).map(|n| o.most_errors = n))),
    flag("-fdiagnostics-color -fdiagnostics-color=always", "", Set(|o| o.color = Color::Ansi)),
    flag("-fno-diagnostics-color -fdiagnostics-color=never", "", Set(|o| o.color = Color::Plain)),
    flag("-ftime-report", "list the time that each pass took, and how often it changed code", Set(|o| o.time_report = true)),
    flag("-v --verbose", "show the version and the link command", Set(|o| o.verbose = true)),
    flag("--version", "print the version", Set(|o| o.query = Some(Query::Version))),
    flag("-dumpversion -dumpfullversion", "", Set(|o| o.query = Some(Query::VersionNumber))),
    flag("--show-store", "say where the store is, and what it holds", Set(|o| o.query = Some(Query::ShowStore))),
    flag("--clear-store", "empty the store", Set(|o| o.query = Some(Query::ClearStore))),
    flag("--help -h", "print this help", Set(|o| o.query = Some(Query::Help))),
];

#[rustfmt::skip]
const LINKING: &[Flag] = &[
    flag("-L[dir]", "look here for libraries", Link),
    flag("-l[name]", "link this library", Link),
    flag("-Wl,<flags> -Xlinker[flag]", "pass to the linker", Link),
    flag("-static", "link a program that needs no shared library", Link),
    flag("-shared", "link a shared library", Set(|o| o.shared = true)),
    flag("--print-runtime", "print the path of the runtime library", Set(|o| o.query = Some(Query::Runtime))),
    flag("-s -pthread -rdynamic -pie -no-pie -static-pie -static-libgcc -fuse-ld=<linker> --sysroot=<dir>", "", Link),
    flag("-z[keyword] -T[script] -nostdlib -nodefaultlibs -nostartfiles -shared-libgcc", "", Link),
    flag("-print-<what> --print-<what>", "", Take(|o, what| o.query = Some(Query::ForCc(format!("-print-{what}"))))),
    flag("-dumpmachine", "", Set(|o| o.query = Some(Query::ForCc("-dumpmachine".into())))),
];

#[rustfmt::skip]
const COMPATIBILITY: &[Flag] = &[
    // These describe what farro does anyway. A coarray is refused at its line.
    flag("-fcoarray=none -fcoarray=single -fexcess-precision=<style> -fno-common -fno-rounding-math \
          -fno-signaling-nans -fworking-directory -fno-working-directory", "", Ignore),
    flag("-fopenacc -fcoarray=<mode> -m32 -mx32 -p -pg --coverage -fsanitize=<list> -ftrapv \
          -fprofile-arcs -ftest-coverage -fpack-derived -fshort-enums \
          -fdefault-real-10 -fdec -fdec-structure -fdec-format-defaults -fdec-char-conversions -fdec-blank-format-item \
          -fdec-intrinsic-ints -funsigned -fno-pad-source -mfpmath=387 -include[file]", "", Unsupported),
    flag("-fall-intrinsics", "", Set(|o| o.sema.all_intrinsics = true)),
    flag("-nostdinc -fallow-<extension> -fcray-pointer -fdollar-ok -frange-check -fwrapv \
          -fprotect-parens -fno-protect-parens -fsign-zero -fpad-source -fdec-static -fdec-math -ffloat-store -fexternal-blas \
          -fno-openmp -fopenmp-simd -fno-implicit-none -fbacktrace -fno-backtrace -fPIC -fpic -fPIE -fpie -fno-pie \
          -fno-PIE -fno-pic -fno-PIC -static-libgfortran -static-libquadmath -fcommon -traditional -traditional-cpp", "", Ignore),
    // These only tune or warn.
    flag("-W<warning> -pedantic -pedantic-errors -pipe -m<tuning> --param[setting] --param=<setting> \
          -fdiagnostics-<style> -fno-diagnostics-<style> -fmessage-length=<n> -ffpe-summary=<list> -fopt-info<kind> \
          -ffast-math -fno-fast-math -ffp-contract=<mode> -fmax-<limit> -fblas-matmul-limit=<n> -flto<mode> \
          -fvisibility=<kind> -fdebug-prefix-map=<map> -ffile-prefix-map=<map> -fcf-protection<mode> \
          -frecord-gcc-switches -grecord-gcc-switches -gno-<detail> -gz<format> -gsplit-dwarf \
          -fdump-<what> -save-temps<where>", "", Ignore),
];

/// The starts of GCC's tuning switches, each of which has an `-f` and an `-fno-` form.
const TUNING: &str = "aggressive- align- associative-math asynchronous-unwind-tables builtin check-array-temporaries \
    cx- data-sections exceptions expensive-optimizations fat-lto finite-math-only frontend- function-sections gcse \
    graphite inline ipa- loop- lto malloc- math-errno omit-frame-pointer optimize- peel-loops plt prefetch- \
    reciprocal-math repack-arrays schedule- semantic-interposition signed-zeros stack- strict- trapping-math tree- \
    unroll- unsafe-math-optimizations unswitch-loops unwind-tables use-linker-plugin vect- whole- \
    branch- caller-saves guess-branch ivopts modulo-sched predictive- profile-use profile-correction rename-registers \
    reorder- sched- split- tracer var-tracking variable-expansion web";

/// How a word fits a spelling.
enum Fit<'a> {
    Value(&'a str),
    ValueFollows,
}

fn fit<'a>(spelling: &str, word: &'a str) -> Option<Fit<'a>> {
    if let Some((name, _)) = spelling.split_once('[') {
        word.strip_prefix(name).map(|value| if value.is_empty() { Fit::ValueFollows } else { Fit::Value(value) })
    } else if let Some((name, _)) = spelling.split_once('<') {
        word.strip_prefix(name).map(Fit::Value)
    } else {
        (word == spelling).then_some(Fit::Value(""))
    }
}

fn all_spellings() -> impl Iterator<Item = (&'static str, &'static Flag)> {
    let flags = SECTIONS.iter().flat_map(|(_, flags)| *flags);
    flags.flat_map(|flag| flag.spellings.split_whitespace().map(move |spelling| (spelling, flag)))
}

/// Applies the flag `word`. `next` gives the following word, should that hold its value.
pub fn apply(options: &mut Options, word: &str, next: impl FnOnce() -> Result<Option<String>>) -> Result<()> {
    let Some((fit, flag)) = all_spellings().find_map(|(spelling, flag)| Some((fit(spelling, word)?, flag))) else {
        let switch = word.strip_prefix("-fno-").or(word.strip_prefix("-f")).unwrap_or_default();
        return if TUNING.split_whitespace().any(|start| switch.starts_with(start)) {
            Ok(())
        } else {
            Err(unknown(word))
        };
    };
    let mut words = vec![word.to_owned()];
    let value = match fit {
        Fit::Value(value) => value,
        Fit::ValueFollows => {
            words.push(next()?.with_context(|| format!("{word} needs a value"))?);
            &words[1]
        }
    };
    match flag.action {
        Set(set) => set(options),
        Take(take) => take(options, value),
        Parse(parse) => parse(options, value).with_context(|| words.join(" "))?,
        Link => options.inputs.extend(words.into_iter().map(Input::LinkerFlag)),
        Ignore => {}
        Unsupported => bail!("not supported yet: {word}"),
    }
    Ok(())
}

fn unknown(word: &str) -> anyhow::Error {
    let typed = word.split_inclusive('=').next().unwrap_or(word);
    let nearest = all_spellings()
        .filter(|(_, flag)| !matches!(flag.action, Unsupported))
        .filter_map(|(spelling, _)| spelling.split(['[', '<']).next())
        .map(|name| (strsim::damerau_levenshtein(name, typed), name))
        .min();
    match nearest {
        Some((distance, name)) if distance <= name.len() / 4 => anyhow!("unknown option {word}; did you mean {name}?"),
        _ => anyhow!("unknown option {word}; see farro --help"),
    }
}

pub fn help() -> String {
    let mut text =
        "Compiles serial Fortran to vectorized, threaded programs.\n\nUsage: farro [options] files...\n".to_owned();
    for (title, flags) in SECTIONS.iter().filter(|(title, _)| !title.is_empty()) {
        _ = writeln!(text, "\n{title}:");
        for flag in flags.iter().filter(|flag| !flag.help.is_empty()) {
            let shown: Vec<_> = flag.spellings.split_whitespace().take(2).collect();
            _ = writeln!(text, "  {:<30} {}", shown.join(", ").replace('[', " <").replace(']', ">"), flag.help);
        }
    }
    text + "\ngfortran's warning and tuning flags are accepted and ignored.\n"
}

fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T> {
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    found.map(|&(_, choice)| choice).with_context(|| format!("`{value}` is not one of {}", names()))
}

fn number<T: std::str::FromStr>(value: &str) -> Result<T> {
    value.parse().ok().with_context(|| format!("`{value}` is not a whole number in range"))
}

fn line_length(value: &str) -> Result<Option<usize>> {
    let length = if value == "none" { 0 } else { number(value)? };
    ensure!(!(1..7).contains(&length), "a line needs at least 7 columns");
    Ok((length > 0).then_some(length))
}

fn stop_at(options: &mut Options, goal: Goal) {
    options.goal = options.goal.min(goal);
}

fn explain(options: &mut Options, format: &str) -> Result<()> {
    options.explain = Some(choose(format, &[("text", Explain::Text), ("json", Explain::Json)])?);
    Ok(())
}

fn emit(options: &mut Options, form: &str) -> Result<()> {
    let forms = [
        ("high", Listing::High),
        ("low", Listing::Low),
        ("clif", Listing::Clif),
        ("asm", Listing::Asm),
        ("openmp", Listing::Source(Dialect::OpenMp)),
        ("hpf", Listing::Source(Dialect::Hpf)),
    ];
    // As under another compiler's -fopenmp.
    options.sema.recursive |= form == "openmp";
    options.cluster |= form == "hpf";
    stop_at(options, Goal::Emit(choose(form, &forms)?));
    Ok(())
}

fn target(options: &mut Options, triple: &str) -> Result<()> {
    let (arch, system) = triple.split_once('-').unwrap_or((triple, ""));
    let arch = [Arch::X86_64, Arch::Aarch64].into_iter().find(|known| known.name() == arch);
    let arch = arch.filter(|_| ["linux-gnu", "unknown-linux-gnu", "pc-linux-gnu"].contains(&system));
    options.processor.arch = Some(arch.context("the targets are x86_64-linux-gnu and aarch64-linux-gnu")?);
    Ok(())
}

fn include(options: &mut Options, dir: &str) {
    options.syntax.include_dirs.push(dir.into());
    options.c_flags.push(format!("-I{dir}"));
}

fn define(options: &mut Options, definition: &str) {
    options.syntax.macros.push(MacroOption::Define(definition.into()));
    options.c_flags.push(format!("-D{definition}"));
}

fn preprocessor_flags(options: &mut Options, list: &str) -> Result<()> {
    let mut words = list.split(',').map(str::to_owned);
    while let Some(word) = words.next() {
        ensure!(["-D", "-U", "-I"].iter().any(|start| word.starts_with(start)), "not supported yet: {word}");
        apply(options, &word, || Ok(words.next()))?;
    }
    Ok(())
}

fn undefine(options: &mut Options, name: &str) {
    options.syntax.macros.push(MacroOption::Undefine(name.into()));
    options.c_flags.push(format!("-U{name}"));
}

fn language(options: &mut Options, name: &str) -> Result<()> {
    let fortran = |form, preprocess| Some(Language { form, preprocess });
    let languages = [
        ("f77", fortran(Some(Form::Fixed), false)),
        ("f77-cpp-input", fortran(Some(Form::Fixed), true)),
        ("f95", fortran(None, false)),
        ("f95-cpp-input", fortran(None, true)),
        ("none", None),
    ];
    options.language = choose(name, &languages)?;
    Ok(())
}

/// farro accepts its whole language under every standard.
fn standard(options: &mut Options, name: &str) -> Result<()> {
    let years = [("f95", 1995), ("f2003", 2003), ("f2008", 2008), ("f2008ts", 2018), ("f2018", 2018), ("f2023", 2023)];
    let choices = [&[("legacy", None), ("gnu", None)], &years.map(|(name, year)| (name, Some(year)))[..]].concat();
    options.sema.standard = choose(name, &choices)?;
    options.sema.is_legacy = name == "legacy";
    Ok(())
}

fn convert(options: &mut Options, order: &str) -> Result<()> {
    let orders = [
        ("native", abi::CONVERT_NATIVE),
        ("swap", abi::CONVERT_SWAP),
        ("big-endian", abi::CONVERT_BIG_ENDIAN),
        ("little-endian", abi::CONVERT_LITTLE_ENDIAN),
    ];
    options.lower.settings.push((abi::SETTING_CONVERT, choose(order, &orders)?));
    Ok(())
}

fn record_marker(options: &mut Options, bytes: &str) -> Result<()> {
    options.lower.settings.push((abi::SETTING_RECORD_MARKER, choose(bytes, &[("4", 4), ("8", 8)])?));
    Ok(())
}

fn subrecord_length(options: &mut Options, bytes: &str) -> Result<()> {
    let bytes: i32 = number(bytes)?;
    ensure!(bytes > 0, "the length must be positive");
    options.lower.settings.push((abi::SETTING_SUBRECORD_LENGTH, bytes.into()));
    Ok(())
}

fn traps(options: &mut Options, list: &str) -> Result<()> {
    let traps = [
        ("invalid", abi::TRAP_INVALID),
        ("zero", abi::TRAP_ZERO),
        ("overflow", abi::TRAP_OVERFLOW),
        ("underflow", abi::TRAP_UNDERFLOW),
        ("inexact", abi::TRAP_INEXACT),
        ("denormal", abi::TRAP_DENORMAL),
        ("none", 0),
    ];
    // Repeated flags add up.
    let earlier = options.lower.settings.iter().rfind(|(setting, _)| *setting == abi::SETTING_TRAPS);
    let mut chosen = earlier.map_or(0, |&(_, value)| value);
    for name in list.split(',').filter(|name| !name.is_empty()) {
        chosen = match choose(name, &traps)? {
            0 => 0,
            trap => chosen | trap,
        };
    }
    options.float_traps = chosen != 0;
    options.lower.settings.push((abi::SETTING_TRAPS, chosen));
    Ok(())
}

fn checks(options: &mut Options, list: &str) -> Result<()> {
    for item in list.split(',') {
        let (name, wanted) = item.strip_prefix("no-").map_or((item, true), |name| (name, false));
        let lower = &mut options.lower;
        // This one only warns in gfortran.
        let mut temporaries = false;
        let mut switches = [
            ("bounds", &mut lower.check_bounds),
            ("pointer", &mut lower.check_pointers),
            ("mem", &mut lower.check_memory),
            ("do", &mut lower.check_loops),
            ("recursion", &mut lower.check_recursion),
            ("bits", &mut lower.check_bits),
            ("assertions", &mut lower.check_assertions),
            ("array-temps", &mut temporaries),
        ];
        let known: Vec<_> = switches.iter().map(|(name, _)| *name).chain(["all"]).map(|name| (name, name)).collect();
        let name = choose(name, &known)?;
        switches.iter_mut().filter(|(own, _)| [*own, "all"].contains(&name)).for_each(|(_, switch)| **switch = wanted);
    }
    Ok(())
}

fn openmp(options: &mut Options) {
    (options.syntax.openmp, options.sema.openmp) = (true, true);
    reentrant(options);
    options.syntax.macros.push(MacroOption::Define("_OPENMP=201511".into()));
}

fn reentrant(options: &mut Options) {
    (options.sema.recursive, options.lower.reentrant) = (true, true);
}

fn unsigned_zero(options: &mut Options) {
    (options.sema.unsigned_zero, options.lower.unsigned_zero) = (true, true);
    options.lower.settings.push((abi::SETTING_UNSIGNED_ZERO, 1));
}

fn replace_real(options: &mut Options, kinds: &str) -> Result<()> {
    let choices = [("4-real-8", (4, 8)), ("4-real-16", (4, 16)), ("8-real-4", (8, 4)), ("8-real-16", (8, 16))];
    let (from, to) = choose(kinds, &choices)?;
    options.sema.replaced_kinds.push((Type::Real(from), to));
    Ok(())
}

fn init_zero(options: &mut Options) {
    let lower = &mut options.lower;
    lower.init_integer.get_or_insert(0);
    lower.init_real.get_or_insert(InitialReal::Zero);
    lower.init_logical.get_or_insert(false);
    lower.init_character.get_or_insert(0);
}

fn init_real(options: &mut Options, value: &str) -> Result<()> {
    let values = [
        ("zero", InitialReal::Zero),
        ("nan", InitialReal::Nan),
        ("snan", InitialReal::SignalingNan),
        ("inf", InitialReal::Infinity),
        ("-inf", InitialReal::NegativeInfinity),
    ];
    options.lower.init_real = Some(choose(value, &values)?);
    Ok(())
}
