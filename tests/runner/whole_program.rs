//! Optimization across files at link time: what it gains, and what it must leave working.

use crate::sandbox::Sandbox;
use anyhow::Result;

tests![
    loops_are_optimized_across_files,
    much_of_a_library_is_not_recompiled,
    other_objects_keep_their_symbols,
    stale_objects_and_caches_are_ignored,
    a_second_definition_is_an_error,
];

const MAIN: &str = "common /c/ scale\nreal a(100000)\nscale = 2\ndo i = 1, 100000\na(i) = f(i)\nend do\n\
    print '(i0)', nint(a(7))\nend\n";
const CALLEE: &str = "function f(i)\ncommon /c/ scale\nf = scale*i\nend\n";
const VERDICT: &str = "verdict() { farro --explain \"$@\" | grep -c 'main.f90:4.*vectorized' || true; ./a.out; }";

fn compiled(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("main.f90", MAIN), ("f.f90", CALLEE)])?;
    sandbox.prints("farro -c main.f90 f.f90; ar rc libf.a f.o", "")
}

fn loops_are_optimized_across_files(sandbox: &Sandbox) -> Result<()> {
    compiled(sandbox)?;
    for inputs in ["main.o f.o", "main.f90 f.f90", "main.o -L. -lf", "main.f90 libf.a"] {
        sandbox.prints(&format!("{VERDICT}; verdict {inputs}"), "1\n14\n")?;
    }
    for inputs in ["-fno-lto main.f90 f.f90", "main.f90 f.o -Wl,--wrap=g_"] {
        sandbox.prints(&format!("{VERDICT}; verdict {inputs}"), "0\n14\n")?;
    }
    Ok(())
}

fn much_of_a_library_is_not_recompiled(sandbox: &Sandbox) -> Result<()> {
    compiled(sandbox)?;
    let table = (0..40_000).map(|it| (it * 7919 % 10007).to_string()).collect::<Vec<_>>();
    let rows: Vec<String> = table.chunks(10).map(|row| row.join(",")).collect();
    let data = format!("subroutine bulk(k)\ninteger(8) :: t(40000) = [&\n{}]\nk = t(k)\nend\n", rows.join(",&\n"));
    sandbox.write("bulk.f90", &data)?;
    let script = "farro -c bulk.f90
        for i in 1 2 3 4 5 6; do printf 'subroutine s%d\\nend\\n' $i > s$i.f90; farro -c s$i.f90; done
        printf 'subroutine user(k)\\ncall bulk(k)\\nend\\n' > user.f90; farro -c user.f90
        ar rc own.a f.o bulk.o; ar rc general.a f.o bulk.o s?.o";
    sandbox.shell(script)?.with_status(0)?;
    sandbox
        .prints(&format!("{VERDICT}; verdict main.o user.o own.a; verdict main.o user.o general.a"), "1\n14\n0\n14\n")
}

fn other_objects_keep_their_symbols(sandbox: &Sandbox) -> Result<()> {
    compiled(sandbox)?;
    let user = "#include <stdio.h>\nextern float c_; float f_(int *);\n\
        __attribute__((destructor)) void last(void) { int i = 5; c_ = 3; printf(\"%g\\n\", f_(&i)); }\n";
    sandbox.write("user.c", user)?;
    sandbox.prints("farro main.o f.o user.c; ./a.out", "14\n15\n")?;
    sandbox.prints(
        "cc -shared -fPIC user.c -o user.so; farro main.o f.o -Wl,--no-as-needed ./user.so; ./a.out",
        "14\n15\n",
    )?;
    sandbox.prints("cc -c user.c; ld -r f.o user.o -o both.o; farro main.o both.o; ./a.out", "14\n15\n")
}

fn stale_objects_and_caches_are_ignored(sandbox: &Sandbox) -> Result<()> {
    compiled(sandbox)?;
    let cached = "export XDG_CACHE_HOME=$PWD/cache; farro main.o f.o; ./a.out";
    sandbox.prints(&format!("{cached}; for entry in cache/farro/links/*; do echo damage > $entry; done"), "14\n")?;
    sandbox.prints(&format!("{cached}; {cached}; ls cache/farro/links | wc -l"), "14\n14\n1\n")?;
    sandbox.prints(&format!("sed -i 's/scale\\*i/scale+i/' f.f90; farro -c f.f90; {cached}"), "9\n")?;
    sandbox.prints(&format!("objcopy --update-section .farro.ir=f.f90 f.o; {VERDICT}; verdict main.o f.o"), "0\n9\n")
}

fn a_second_definition_is_an_error(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("main.f90", MAIN), ("f.f90", CALLEE), ("again.f90", CALLEE)])?;
    sandbox.refuses("farro main.f90 f.f90 again.f90", "again.f90: `f_` is already defined")
}
