//! Module files: what changes them, what they carry, and what happens when they are stale or foreign.

use farro_sema::typed::Program;
use farro_sema::{Options, analyze, write_module_files};
use farro_source::SourceMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use tempfile::{TempDir, tempdir};

/// Checks `source` and writes its module files into `dir`, or gives the first error.
fn compile(dir: &TempDir, source: &str) -> Result<Program, String> {
    let (tree, errors) = farro_syntax::parse_text(
        Path::new("test.f90"),
        source.as_bytes(),
        &Default::default(),
        &mut SourceMap::default(),
    );
    assert_eq!(errors, []);
    let (program, diagnostics) =
        analyze(&tree, &Options { module_dirs: vec![dir.path().into()], ..Options::default() });
    let program = program.ok_or_else(|| diagnostics[0].message.clone())?;
    write_module_files(&program, dir.path()).unwrap();
    Ok(program)
}

#[test]
fn only_a_change_of_interface_rewrites_the_file() {
    let dir = tempdir().unwrap();
    let inode_after = |hidden: &str, dummy: &str, value: u32| {
        let source = format!(
            "module m\n{hidden}\ninteger :: v = {value}\ncontains\nsubroutine s({dummy})\nv = {value}\nend\nend"
        );
        compile(&dir, &source).unwrap();
        dir.path().join("m.mod").metadata().unwrap().ino()
    };
    let first = inode_after("", "x", 1);
    assert_eq!(inode_after("\n\nreal, private :: secret(9)", "x", 2), first);
    assert_ne!(inode_after("", "n", 1), first);
}

#[test]
fn a_type_that_arrives_by_two_routes_is_one_type_and_needs_no_other_file() {
    let dir = tempdir().unwrap();
    compile(&dir, "module base\ntype t\ninteger i\nend type\nend").unwrap();
    compile(&dir, "module left\nuse base\nprivate\ntype(t), public :: a\nend").unwrap();
    compile(&dir, "module right\nuse base\nprivate\ntype(t), public :: b\nend").unwrap();
    std::fs::remove_file(dir.path().join("base.mod")).unwrap();
    assert_eq!(compile(&dir, "use left\nuse right\na = b\nend").unwrap().types.len(), 1);
}

#[test]
fn a_stale_file_is_named() {
    let dir = tempdir().unwrap();
    compile(&dir, "module base\ninteger, parameter :: n = 1\nend").unwrap();
    compile(&dir, "module user\nuse base\nend").unwrap();
    compile(&dir, "module base\ninteger, parameter :: n = 2\nend").unwrap();
    let error = compile(&dir, "use base\nuse user\nend").unwrap_err();
    assert_eq!(error, "user.mod was compiled against another version of base.mod");
}

#[test]
fn foreign_and_damaged_files_are_refused() {
    let dir = tempdir().unwrap();
    let good = compile(&dir, "module m\nreal x\nend").unwrap().module_files.remove(0).bytes;
    for (bytes, problem) in
        [(&b"!mod$ v1"[..], "another compiler wrote it"), (&good[..good.len() - 1], "it is damaged")]
    {
        std::fs::write(dir.path().join("m.mod"), bytes).unwrap();
        assert!(compile(&dir, "use m\nend").unwrap_err().ends_with(problem));
    }
}

#[test]
fn a_submodule_sees_private_names() {
    let dir = tempdir().unwrap();
    compile(&dir, "module m\nprivate\nreal secret\ninterface\nmodule subroutine s\nend\nend interface\nend").unwrap();
    let program = compile(
        &dir,
        "submodule (m) inner\nimplicit none\ncontains\nmodule procedure s\nsecret = 1\nend procedure\nend",
    )
    .unwrap();
    assert_eq!(program[program.bodies[0].procedure].link_name, "__m_MOD_s");
}

#[test]
fn the_mpi_header_stands_in_for_a_foreign_mpi_module() {
    let dir = tempdir().unwrap();
    std::fs::write(dir.path().join("mpi.mod"), b"\x1f\x8b\x08").unwrap();
    std::fs::write(dir.path().join("mpif.h"), "integer, parameter :: mpi_comm_world = 0\n").unwrap();
    let source = "use mpi, only: mpi_comm_world, mpi_barrier\nimplicit none\ninteger e\ncall mpi_barrier(mpi_comm_world, e)\nend";
    assert!(compile(&dir, source).unwrap().procedures.values().any(|it| it.link_name == "mpi_barrier_"));
}
