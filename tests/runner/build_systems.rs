//! Build tools need only the compiler's path, and objects mix with gfortran's.

use crate::sandbox::{Sandbox, succeed};
use anyhow::Result;

tests![make, cmake_with_make, cmake_with_ninja, meson, gfortran_objects, gfortran_modules];

/// Runs `build` quietly in a copy of tests/project, then changes a constant in its lowest module and runs it again.
fn builds_and_rebuilds(sandbox: &Sandbox, configure: &str, build: &str, program: &str) -> Result<()> {
    succeed(sandbox.command("cp").arg("-r").arg(crate::repository().join("tests/project/.")).arg("."))?;
    let build_and_run = format!("{build} >&2; {program}");
    sandbox.prints(&format!("export FC=\"$FARRO\"; {configure} >&2; {build_and_run}"), " 8.9775\n")?;
    // Some tools compare times in whole seconds.
    sandbox.prints(&format!("sleep 1; sed -i s/10/20/ src/grid.f90; {build_and_run}"), " 8.9944\n")
}

fn make(sandbox: &Sandbox) -> Result<()> {
    builds_and_rebuilds(sandbox, "true", "make -j2 FC=\"$FARRO\"", "./main")
}

fn cmake(sandbox: &Sandbox, flags: &str) -> Result<()> {
    builds_and_rebuilds(sandbox, &format!("cmake -B out {flags}"), "cmake --build out", "out/main")?;
    sandbox.prints("out/from_c", "7.0\n")
}

fn cmake_with_make(sandbox: &Sandbox) -> Result<()> {
    cmake(sandbox, "-DCMAKE_BUILD_TYPE=Release")
}

fn cmake_with_ninja(sandbox: &Sandbox) -> Result<()> {
    let toolchain = crate::repository().join("cmake/farro.cmake");
    let flags = "-G Ninja -DBUILD_SHARED_LIBS=ON -DCMAKE_BUILD_TYPE=Debug -DCMAKE_PROGRAM_PATH=\"${FARRO%/*}\"";
    cmake(sandbox, &format!("{flags} --toolchain '{}'", toolchain.display()))?;
    sandbox.prints("grep Fortran_FLAGS_DEBUG: out/CMakeCache.txt", "CMAKE_Fortran_FLAGS_DEBUG:STRING=-O0 -g\n")
}

fn meson(sandbox: &Sandbox) -> Result<()> {
    builds_and_rebuilds(sandbox, "meson setup out", "ninja -C out", "out/main")
}

/// Each compiler builds each half in turn.
fn gfortran_objects(sandbox: &Sandbox) -> Result<()> {
    sandbox
        .write_all(&[("caller.f90", include_str!("abi_caller.f90")), ("callee.f90", include_str!("abi_callee.f90"))])?;
    let expected = "cba   7\n -3.0  4.0 -3.0  4.0\n  1  3  5\n  2  4  6\nsecond return\n";
    sandbox.prints("gfortran -c callee.f90; farro --run caller.f90 callee.o -lgfortran", expected)?;
    sandbox.prints("gfortran -c caller.f90; farro --run caller.o callee.f90 -lgfortran", expected)
}

/// As a program uses the system's MPI or netCDF.
fn gfortran_modules(sandbox: &Sandbox) -> Result<()> {
    let (library, user) = (include_str!("library.f90"), include_str!("library_user.f90"));
    sandbox.write_all(&[
        ("library.f90", library),
        ("user.f90", user),
        ("bad.f90", "use library\ntype(actor) a\nend\n"),
    ])?;
    let expected = "  1.500 -0.002 T T T\nit's \\  9  9 -1.0\n555 topab 5\n  4.0 12.0\n 1 7  4.0 12.0  3.5\n";
    sandbox.prints("gfortran -w -c library.f90; farro --run user.f90 library.o -lgfortran", expected)?;
    sandbox.refuses("farro -c bad.f90", "cannot use `actor` from gfortran's module file: it needs CLASS")?;
    sandbox.refuses("truncate -s 300 library.mod; farro -c bad.f90", "library.mod: it is damaged")
}
