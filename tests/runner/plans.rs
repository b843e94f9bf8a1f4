//! Saved and edited plans, feedback, and auto-tuning.

use crate::sandbox::Sandbox;
use anyhow::Result;

tests![
    a_saved_plan_changes_nothing_until_it_is_edited,
    a_plan_forces_and_forbids,
    illegal_demands_are_refused,
    passes_run_in_any_possible_order,
    a_plan_follows_its_object,
    feedback_moves_lanes_and_keeps_every_bit,
    tuning_keeps_winners_and_every_bit,
];

const PROGRAM: &str = "\
real(8), allocatable :: a(:,:), b(:), c(:), d(:)
n = 300 + command_argument_count()
allocate(a(n,n), b(n), c(n), d(n))
do j = 1, n
  do i = 1, n
    a(i,j) = i + 2*j
  end do
end do
do j = 2, n
  do i = 1, n - 1
    a(i,j) = a(i+1,j-1) / 2 + 0 * a(i+1,j)
  end do
end do
do i = 1, n
  b(i) = a(i,n)
end do
do i = 1, n
  c(i) = b(n+1-i)
end do
do i = 1, n
  d(i) = i
end do
do i = 2, n
  c(i) = c(i) + c(i-1) + d(i)
end do
print '(f0.1)', c(n)
end
";
const ANSWER: &str = "46945.0\n";

fn write_plan(sandbox: &Sandbox, line: u32, demand: &str) -> Result<()> {
    sandbox.write_all(&[("a.f90", PROGRAM), ("plan.toml", &format!("[[loop]]\nat = 'a.f90:{line}'\n{demand}\n"))])
}

/// A command that prints the verdicts on one line of the program.
fn verdicts(arguments: &str, line: u32) -> String {
    format!("farro --verify-ir --explain {arguments} | grep 'a.f90:{line}:' | cut -d : -f 4")
}

fn a_saved_plan_changes_nothing_until_it_is_edited(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", PROGRAM)?;
    let unedited = "farro a.f90 --save-plan=plan.toml -o usual; farro a.f90 --plan=plan.toml; cmp usual a.out";
    sandbox.prints(&format!("{unedited}; grep -c 'lanes here [0-9]* (kept)' plan.toml"), "6\n")?;
    let edit = "sed -i '/^at = \"a.f90:5:3\"/,+2 s/^forbid.*/forbid = [\"vectorized\"]/' plan.toml";
    let again = verdicts("a.f90 --plan=plan.toml --save-plan=plan.toml", 5);
    sandbox.prints(&format!("{edit}; {again}; {again}; ./a.out"), &format!(" serial\n serial\n{ANSWER}"))?;
    sandbox.refuses("farro a.f90 --save-plan=a.f90", "would overwrite the input")
}

fn a_plan_forces_and_forbids(sandbox: &Sandbox) -> Result<()> {
    for (line, demand, expected) in [
        (4, "force = ['vectorized']", "threaded, vectorized"),
        (4, "force = ['interchanged']", "interchanged, serial"),
        (4, "force = ['unrolled']", "threaded, unrolled"),
        (5, "force = ['threaded']", "threaded, vectorized"),
        (9, "forbid = ['threaded']", "serial"),
        (14, "forbid = ['threaded']", "vectorized"),
        (20, "force = ['fused']", "fused"),
    ] {
        write_plan(sandbox, line, demand)?;
        let script = format!("{}; OMP_NUM_THREADS=3 ./a.out", verdicts("a.f90 --plan=plan.toml", line));
        sandbox.prints(&script, &format!(" {expected}\n{ANSWER}"))?;
    }
    Ok(())
}

fn illegal_demands_are_refused(sandbox: &Sandbox) -> Result<()> {
    for (line, demand, message) in [
        (9, "force = ['interchanged']", "between a(i+1,j-1) on line 11 and a(i,j) on line 11"),
        (9, "force = ['vectorized']", "a(i+1,j-1) on line 11 may touch"),
        (17, "force = ['fused']", "between b(i) on line 15 and b(n+1-i) on line 18"),
        (23, "force = ['threaded']", "a.f90:23:1: error: this loop cannot be threaded as the plan demands: c(i-1)"),
        (4, "force = ['tiled']", "does not have a form"),
        (4, "force = ['faster']", "`faster` is not one of threaded"),
        (4, "force = ['split']\nforbid = ['split']", "both forced and forbidden"),
        (4, "forces = []", "unknown field `forces`"),
        (2, "force = ['threaded']", "no loop starts on that line"),
    ] {
        write_plan(sandbox, line, demand)?;
        sandbox.refuses("farro a.f90 --plan=plan.toml", message)?;
    }
    Ok(())
}

fn passes_run_in_any_possible_order(sandbox: &Sandbox) -> Result<()> {
    let write = |passes: &str| sandbox.write("plan.toml", &format!("passes = {:?}", Vec::from_iter(passes.split(' '))));
    sandbox.write("a.f90", &PROGRAM.replace("d(i) = i", "d(i) = i + 0 * c(i)"))?;
    for (passes, expected) in
        [("assertions fuse interchange contract nests", "fused"), ("assertions contract nests", "threaded, vectorized")]
    {
        write(passes)?;
        let script = format!("{}; ./a.out", verdicts("a.f90 --plan=plan.toml", 20));
        sandbox.prints(&script, &format!(" {expected}\n{ANSWER}"))?;
    }
    for (passes, message) in [
        ("assertions products contract nests", "`products` must come after `contract`"),
        ("assertions contract nests fuse", "`nests` must come last, since"),
        ("assertions contract fuze nests", "`fuze` is not a loop pass"),
    ] {
        write(passes)?;
        sandbox.refuses("farro a.f90 --plan=plan.toml", message)?;
    }
    Ok(())
}

fn a_plan_follows_its_object(sandbox: &Sandbox) -> Result<()> {
    write_plan(sandbox, 5, "forbid = ['vectorized']")?;
    sandbox.write("b.f90", "subroutine b\nend\n")?;
    let script = format!("farro -c --plan=plan.toml a.f90 b.f90; {}", verdicts("a.o b.o", 5));
    sandbox.prints(&format!("{script}; farro -c a.f90; {}", verdicts("a.o --plan=plan.toml", 5)), " serial\n serial\n")
}

/// The inner loops are short, which only a run shows. The second nest holds a sum, so it must stay as it is.
fn feedback_moves_lanes_and_keeps_every_bit(sandbox: &Sandbox) -> Result<()> {
    let program = "real(8), allocatable :: a(:,:); real(8) s\nread *, m, n; allocate(a(m,n))\na = 0.7d0; print *\n\
        do j = 1, n\ndo i = 1, m\na(i,j) = sqrt(a(i,j) + j) / i\nend do\nend do\nprint '(z16)', a(m,n)\ns = 0\n\
        do j = 1, n\ndo i = 1, m\ns = s + sqrt(a(i,j) + j) / i\nend do\nend do\nprint '(z16)', s\nend\n";
    sandbox.write_all(&[("a.f90", program), ("input", "1 5000\n")])?;
    let script = "lanes() { farro --verify-ir --explain a.f90 \"$@\" | cut -d : -f 2,4 | awk -F : '/vectorized/ && $1 > 3 { print $1 }' \
            | sort -n | xargs; }
        farro --trace a.f90; ./a.out <input >/dev/null
        lanes; ./a.out <input >usual; lanes --feedback farro.trace; ./a.out <input | cmp usual";
    sandbox.prints(script, "5 12\n4 12\n")?;
    sandbox.refuses("farro --feedback a.f90", "--feedback needs the farro.trace")?;
    sandbox.refuses("echo '! edited' >>a.f90; farro --feedback farro.trace a.f90", "stale")
}

/// The machine file misleads the planner into leaving lanes off, so that tuning has a large gain to find.
fn tuning_keeps_winners_and_every_bit(sandbox: &Sandbox) -> Result<()> {
    let program = "real(8) :: a(1000)\nreal(8) :: s\nread *, steps\na = 1\ndo k = 1, int(steps)\n\
        do i = 1, 1000\na(i) = sqrt(a(i) + k) / (a(i) + i)\nend do\nif (a(1) < 0) print *, k\nend do\n\
        s = 0\ndo i = 1, 1000\ns = s + a(i)\nend do\nprint '(z16)', s\nend\n";
    let machine = "name = 'misled'\nlike = 'x86-64'\ncosts.lanes = 1\n";
    sandbox.write_all(&[("a.f90", program), ("misled.toml", machine), ("input", "100000\n")])?;
    let flags = "-march=misled.toml -fno-parallel a.f90";
    let verdict = verdicts(flags, 6);
    let script = format!(
        "export XDG_CACHE_HOME=$PWD/cache; {verdict}; ./a.out <input >usual; farro --tune {flags} <input
         {verdict}; ./a.out <input | cmp usual; farro --clear-store; {verdict}"
    );
    sandbox.prints(&script, " serial\n vectorized\n serial\n")?;
    sandbox.refuses("farro --tune a.f90 -o failed", "cannot tune a program that fails")
}
