//! What gdb and a crash show of a program.

use crate::platform::{AARCH64, Platform};
use crate::sandbox::Sandbox;
use anyhow::{Result, ensure};

tests![variables_at_o0, lines_when_optimized, crash_under_run];

const PROGRAM: &str = "type point
  real :: x = 1.5, y = 2.5
end type
type(point) :: p
integer, allocatable :: grid(:, :)
character(5) :: word = 'hello'
grid = reshape([1, 2, 3, 4, 5, 6], [2, 3])
call show(grid, size(grid))
print *, p, word
end
subroutine show(a, n)
integer :: n, a(n), k(2), m; integer, parameter :: limits(2) = [8, 9]; equivalence (k(2), m); k = [3, 7]
print *, sum(a)
end
";

/// `script` builds the program, and starts a gdb that reads the file `commands`.
fn gdb_shows(sandbox: &Sandbox, script: &str, commands: &[&str], parts: &[&str]) -> Result<()> {
    sandbox.write_all(&[("a.f90", PROGRAM), ("commands", &commands.join("\n"))])?;
    let outcome = sandbox.shell(script)?;
    parts.iter().try_for_each(|part| {
        ensure!(outcome.stdout.contains(part), "gdb did not show `{part}`:\n{}{}", outcome.stdout, outcome.stderr);
        Ok(())
    })
}

fn gdb_shows_variables(sandbox: &Sandbox, script: &str, start: &str) -> Result<()> {
    let commands = [
        "break a.f90:13",
        start,
        "print n",
        "print a",
        "print m + limits(2)",
        "up",
        "print grid(2, 3)",
        "print word",
        "print p",
    ];
    let parts = [
        "$1 = 6",
        "$2 = (1, 2, 3, 4, 5, 6)",
        "$3 = 16",
        "a.f90:8",
        "$4 = 6",
        "$5 = 'hello'",
        "$6 = ( x = 1.5, y = 2.5 )",
    ];
    gdb_shows(sandbox, script, &commands, &parts)
}

fn variables_at_o0(sandbox: &Sandbox) -> Result<()> {
    gdb_shows_variables(sandbox, "farro -g -O0 a.f90; gdb -nx -batch -x commands a.out", "run")
}

pub fn variables_on_aarch64(sandbox: &Sandbox) -> Result<()> {
    let flags = Platform { ranks: Vec::new(), emulated: Some(&AARCH64) }.flags()?.join(" ");
    let script = format!(
        "farro {flags} -static -g -O0 a.f90; qemu-aarch64 -g socket a.out >/dev/null &
         until [ -S socket ]; do sleep 0.1; done; gdb-multiarch -nx -batch -ex 'target remote socket' -x commands a.out"
    );
    gdb_shows_variables(sandbox, &script, "continue")
}

fn lines_when_optimized(sandbox: &Sandbox) -> Result<()> {
    let script = "farro -g a.f90; gdb -nx -batch -x commands a.out";
    gdb_shows(sandbox, script, &["break a.f90:9", "run", "backtrace"], &["Breakpoint 1, ", "at a.f90:9"])
}

fn crash_under_run(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", "k = command_argument_count()\nprint *, 1/k\nend\n")?;
    sandbox.shell("farro -g --run a.f90")?.with_status(136)?.saying("at a.f90:2").map(drop)
}
