//! Parses a Fortran file, and lists the dependences that each loop carries.
//!
//! `cargo run --example dependences -- FILE`

use farro_analysis::dependence::Meeting;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::LOOP;
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Module, Proc, Stmt, StmtKind, walk};
use farro_report::{Color, render_diagnostic};
use farro_source::{Diagnostic, SourceMap};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: dependences FILE");
        return ExitCode::FAILURE;
    };
    let mut sources = SourceMap::default();
    match normal_form(path.as_ref(), &mut sources) {
        Ok(module) => print!("{}", describe(&module, &sources)),
        Err(errors) => {
            errors.iter().for_each(|error| eprint!("{}", render_diagnostic(error, &sources, Color::Plain)));
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// Runs the phases up to the form that loop analysis expects.
fn normal_form(path: &Path, sources: &mut SourceMap) -> Result<Module, Vec<Diagnostic>> {
    let (tree, diagnostics) = farro_syntax::parse_file(path, &Default::default(), sources);
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(diagnostics);
    }
    let (program, diagnostics) = farro_sema::analyze(&tree, &Default::default());
    let mut module = farro_lower::lower(&program.ok_or(diagnostics)?, sources, &Default::default())?;
    farro_director::normalize(&mut module, &farro_director::Options::new(farro_targets::Machine::for_level(3)));
    Ok(module)
}

/// Inlining makes copies of a loop, so the lines are gathered in a set.
fn describe(module: &Module, sources: &SourceMap) -> String {
    let mut lines = BTreeSet::new();
    for proc in &module.procs {
        let irregular = IrregularLabels::of(&proc.body);
        walk(&proc.body, &mut |stmt| {
            if matches!(&stmt.kind, StmtKind::Loop(lp) if lp.kind.is_reported() && !irregular.any_in(&lp.body)) {
                lines.extend(carried(stmt, proc, sources).into_iter().map(|text| (stmt.span.start.line, text)));
            }
        });
    }
    lines.iter().map(|(line, text)| format!("line {line}: {text}\n")).collect()
}

fn carried(stmt: &Stmt, proc: &Proc, sources: &SourceMap) -> Vec<String> {
    let region = Region::of(std::slice::from_ref(stmt), &proc.objects);
    let mut found: Vec<_> =
        region.exposed.keys().map(|&var| format!("{} carries a value", proc.var_name(var))).collect();
    let outlives_an_iteration = |access: &&Access| !region.is_temporary(access.object);
    for write in region.accesses.iter().filter(outlives_an_iteration).filter(|access| access.writes) {
        for other in region.accesses.iter().filter(|other| region.may_conflict(write, other)) {
            let (written, touched) = (sources.text(write.span), sources.text(other.span));
            let distance = match region.meeting(write, LOOP, other, LOOP) {
                Meeting::Apart(distance) => distance.as_constant(),
                _ => None,
            };
            match (region.independence(write, other, LOOP), distance) {
                (Some(ways), _) if ways.iter().any(Vec::is_empty) => {}
                (Some(_), _) => found.push(format!("{written} may meet {touched}; a test can tell")),
                (None, Some(distance)) => found.push(format!("{written} meets {touched} at distance {distance}")),
                (None, None) => found.push(format!("{written} may meet {touched}")),
            }
        }
    }
    if found.is_empty() { vec!["no dependences".to_owned()] } else { found }
}

#[test]
fn finds_distances() {
    let (mut sources, folder) = (SourceMap::default(), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"));
    let module = normal_form(&folder.join("shifts.f90"), &mut sources).unwrap();
    assert_eq!(
        describe(&module, &sources),
        "line 4: no dependences\nline 7: a(i) meets a(i - 2) at distance 2\nline 10: a(i) may meet a(i + k); a test can tell\n"
    );
}
