//! When memory, the disk or a pipe gives out, or a signal comes: a prompt end, a message, and nothing spoilt.

use crate::sandbox::Sandbox;
use anyhow::{Result, ensure};

tests![
    compiler_out_of_memory,
    compiler_on_a_full_disk,
    compiler_with_a_closed_pipe,
    compiler_interrupted,
    program_out_of_memory,
    program_on_a_full_disk,
    program_with_a_closed_pipe,
    program_interrupted,
];

/// Defines `await FILE`, which waits until the file has something in it.
pub const AWAIT: &str = "await() { until test -s $1; do sleep 0.02; done; }";

fn compiler_out_of_memory(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", "real(8) :: a(900000000) = 1\nread *, i\nprint *, a(i)\nend\n")?;
    sandbox.refuses("ulimit -v 4000000; export TMPDIR=$PWD RAYON_NUM_THREADS=1; farro a.f90", "error: out of memory")
}

/// A limit on the size of files stands in for a full disk.
fn compiler_on_a_full_disk(sandbox: &Sandbox) -> Result<()> {
    let module = "module m\nreal, parameter :: t(9000) = [(i, i = 1, 9000)]\nend\n";
    sandbox.write_all(&[("a.f90", "real :: a(9000) = 1\nread *, i\nprint *, a(i)\nend\n"), ("m.f90", module)])?;
    sandbox.write_all(&[("a.o", "old"), ("a.out", "old"), ("m.mod", "old")])?;
    for (command, message) in
        [("-c a.f90", "cannot write a.o"), ("-c m.f90", "cannot write module"), ("a.f90", "cannot write")]
    {
        sandbox.refuses(&format!("trap '' XFSZ; ulimit -f 8; farro {command}"), message)?;
    }
    sandbox.refuses("farro --emit=high a.f90 > /dev/full", "No space left on device")?;
    sandbox.prints("cat a.o a.out m.mod", "oldoldold")
}

/// Messages that nobody reads change nothing.
fn compiler_with_a_closed_pipe(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("warns.f90", "data x /1, 2/\nend\n"), ("fails.f90", "x = (\nend\n")])?;
    let closed = "mkfifo pipe; : < pipe & exec 3> pipe; wait";
    let commands = "farro --explain -c warns.f90 >&3 2>&3; ls *.o; farro fails.f90 2>&3 || echo $?";
    sandbox.prints(&format!("{closed}; {commands}"), "warns.o\n1\n")
}

fn compiler_interrupted(sandbox: &Sandbox) -> Result<()> {
    let linker = "#!/bin/sh\nkill -TERM $PPID\nwhile kill -0 $PPID; do sleep 0.02; done\n";
    sandbox.write_all(&[("a.f90", "end\n"), ("a.out", "old"), ("linker", linker)])?;
    let script = "chmod +x linker; TMPDIR=$PWD FARRO_CC=./linker farro a.f90 || echo $?; ls -A; cat a.out";
    sandbox.prints(script, "143\na.f90\na.out\nlinker\nold")
}

fn program_out_of_memory(sandbox: &Sandbox) -> Result<()> {
    let source = "real, allocatable :: a(:)\ncharacter(:), allocatable :: s\ninteger(8) :: n = 2_8**40
        read *, k\nwrite (9, '(a)') 'kept'\nif (k == 1) allocate (a(n))\nif (k == 2) call automatic(n)
        if (k == 3) a = spread(1.0, 1, n)\nif (k == 4) s = repeat('x', n)\nif (k == 5) call endless(k)
        call automatic(size(a, kind=8) + len(s))\nend
        subroutine automatic(n)\ninteger(8) n\nreal w(n)\nread *, w\nend
        recursive subroutine endless(k)\ncall endless(k + 1)\nprint *, k\nend\n";
    sandbox.write("a.f90", source)?;
    sandbox.prints("farro a.f90", "")?;
    let cannot = "Cannot allocate";
    for (input, status, message) in
        [(1, 1, "for 'a'"), (2, 2, "out of memory"), (3, 1, cannot), (4, 2, "out of memory"), (5, 139, "SIGSEGV")]
    {
        let script = format!("rm -f fort.9; ulimit -v 4000000; ulimit -s 8192; echo {input} | ./a.out");
        sandbox.shell(&script)?.with_status(status)?.saying(message)?;
        sandbox.prints("cat fort.9", "kept\n")?;
    }
    let exhausts =
        "real, pointer :: p(:)\nk = 0\ndo while (k == 0)\nallocate (p(9), stat=k)\nend do\nprint '(a)', 'full'\nend\n";
    sandbox.write("b.f90", exhausts)?;
    sandbox.prints("farro -O0 b.f90; ulimit -v 100000; ./a.out", "full\n")
}

fn program_on_a_full_disk(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", "read *, n\nwrite (9, '(a)') 'kept'\ndo i = 1, n\nprint '(i9)', i\nend do\nend\n")?;
    sandbox.prints("farro a.f90", "")?;
    for (script, message) in [
        ("echo 1 | ./a.out > /dev/full", "No space left on device"),
        ("trap '' XFSZ; ulimit -f 1; echo 300 | ./a.out > numbers", "Cannot write file 'stdout'"),
        ("trap '' XFSZ; ulimit -f 8; echo 2000000000 | ./a.out > numbers", "a.f90:4: Fortran runtime error"),
    ] {
        sandbox.shell(script)?.with_status(2)?.saying(message)?;
        sandbox.prints("cat fort.9; rm fort.9", "kept\n")?;
    }
    sandbox.prints("sed -n 400p numbers", "      400\n")
}

fn program_with_a_closed_pipe(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", "write (9, '(a)') 'kept'\ndo\nprint '(a)', 'line'\nend do\nend\n")?;
    let run = "(./a.out || echo $? > status) | head -n 1; cat status fort.9; rm fort.9";
    sandbox.prints(&format!("farro a.f90; {run}"), "line\n141\nkept\n")?;
    sandbox.prints(&format!("trap '' PIPE; {run}"), "line\n2\nkept\n")
}

/// While it computes on threads, while it does nothing but write, and while it waits for input.
fn program_interrupted(sandbox: &Sandbox) -> Result<()> {
    let source = "real :: a(900000) = 0\nread *, k\nwrite (9, '(a)') 'kept'\nwrite (8, *) getpid()\nclose (8)\ndo
        if (k == 1) a = sin(a + 1)\nif (k == 2) write (9, '(2a)') 'ke', 'pt'\nif (k == 3) read *, a(1)
        if (a(7) > 5) exit\nend do\nend\n";
    sandbox.write("a.f90", source)?;
    sandbox.prints("farro a.f90; mkfifo input", "")?;
    for (input, signal, status) in [(1, "TERM", 143), (2, "INT", 130), (3, "HUP", 129)] {
        let sender = format!("(echo {input}; await fort.8; kill -{signal} $(cat fort.8); await status) > input &");
        let run = "env --default-signal ./a.out < input || echo $? > status; wait";
        let outcome =
            sandbox.shell(&format!("{AWAIT}; rm -f fort.* status; {sender} {run}; cat status; uniq fort.9"))?;
        let printed = outcome.saying(&format!("received signal SIG{signal}"))?.stdout;
        ensure!(printed == format!("{status}\nkept\n"), "on SIG{signal}: {printed}");
    }
    Ok(())
}
