//! The `farro` command: reads gfortran's command line, runs the phases, and links.
//!
//! The exit status is 0 for success, 1 for an error in the input, and 4 for a fault in farro.

// These replace the standard macros, which panic when nobody reads the messages.
macro_rules! eprint {
    ($($format:tt)*) => {{ _ = std::io::Write::write_all(&mut std::io::stderr(), format!($($format)*).as_bytes()); }};
}
macro_rules! eprintln {
    ($($format:tt)*) => { eprint!("{}\n", format_args!($($format)*)) };
}

mod backend;
mod cc;
mod compile;
mod dependencies;
mod interrupt;
mod link;
mod measure;
mod module_order;
mod options;
mod output;
mod plan;
mod reports;
mod runtime;
mod seal;
mod session;
mod store;
mod whole_program;

use anyhow::{Context, Result, ensure};
use farro_source::steps;
use options::{Options, Query};
use std::backtrace::{Backtrace, BacktraceStatus};
use std::process::ExitCode;

/// The phases recurse over the program's nesting, and generated sources nest deeply.
const STACK_BYTES: usize = 256 << 20;
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A failure whose messages have been printed already.
#[derive(Debug)]
struct Reported;

impl std::fmt::Display for Reported {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("see the messages above")
    }
}

impl std::error::Error for Reported {}

fn main() -> ExitCode {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        eprintln!("farro: internal error: {}\nnote: at {place}", panic.payload_as_str().unwrap_or_default());
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            eprintln!("{backtrace}");
        }
    }));
    match std::panic::catch_unwind(run) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            report(&error);
            ExitCode::FAILURE
        }
        Err(_) => {
            eprintln!("note: this is a fault in farro {VERSION}; -O0 may avoid it. Please report it with the source.");
            ExitCode::from(4)
        }
    }
}

fn report(error: &anyhow::Error) {
    if !error.is::<Reported>() {
        eprintln!("farro: error: {error:#}");
    }
}

fn run() -> Result<ExitCode> {
    let options = Options::parse(std::env::args_os().skip(1))?;
    if let Some(query) = &options.query {
        answer(&options, query)?;
        return Ok(ExitCode::SUCCESS);
    }
    if options.verbose {
        eprint!("{}", version());
        if options.inputs.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
    }
    ensure!(!options.inputs.is_empty(), "no input files; see farro --help");
    store::limit()?;
    interrupt::watch().context("cannot start a thread")?;
    build(&options)
}

fn build(options: &Options) -> Result<ExitCode> {
    rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global().context("cannot start threads")?;
    if options.time_report {
        steps::start_timing();
    }
    let status = rayon::scope(|_| session::build(options));
    eprint!("{}", steps::time_report().unwrap_or_default());
    status
}

/// Meson looks for the words "GNU Fortran" to learn which flags to use.
fn version() -> String {
    format!("farro {VERSION}\nTakes the command line of GNU Fortran.\n")
}

fn answer(options: &Options, query: &Query) -> Result<()> {
    let text = match query {
        Query::Help => options::help(),
        Query::Version => version(),
        Query::VersionNumber => format!("{VERSION}\n"),
        Query::Runtime => format!("{}\n", runtime::Runtime::find(options, None)?.library.display()),
        Query::Machines => options::list_machines(),
        Query::Machine => options.machine.to_toml(),
        Query::Measure => return measure::run(options),
        Query::ShowStore => store::describe()?,
        Query::ClearStore => return store::clear(None),
        Query::ForCc(flag) => return cc::ask(options, flag),
    };
    output::print(text.as_bytes())
}
