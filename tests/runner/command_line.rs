//! The command as users and build tools meet it: flags, files written, linking, and mistakes.

use crate::sandbox::{Sandbox, same_text, succeed};
use anyhow::{Result, ensure};

tests![
    default_names,
    sources_in_any_order,
    module_folders,
    make_rules,
    preprocessing,
    source_forms,
    response_files_and_odd_names,
    listings,
    explain,
    run_passes_arguments_and_status,
    tuning_flags_are_accepted,
    mistakes_are_named,
    inputs_are_never_overwritten,
    a_failure_keeps_the_old_output,
    links_with_c_both_ways,
    shared_and_static,
    a_damaged_cache_is_harmless,
    regions_after_fork,
];

const HELLO: &str = "print '(a)', 'hello'\nend\n";
const MODULE: &str = "module sizes\ninteger, parameter :: n = 7\ncontains\n\
    integer function twice(k)\ntwice = 2*k\nend function\nend module\n";
const USER: &str = "use sizes\nprint '(i0)', twice(n)\nend\n";
const BROKEN: &str = "print *, (1\nend\n";

fn default_names(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("src/hello.v2.f90", HELLO)?;
    sandbox.prints("farro -fsyntax-only src/hello.v2.f90; ls", "src\n")?;
    sandbox.prints("farro -c src/hello.v2.f90; farro hello.v2.o; ./a.out; ls -A", "hello\na.out\nhello.v2.o\nsrc\n")?;
    sandbox.prints("farro -c src/hello.v2.f90 -o /dev/null; test -c /dev/null; test ! -x hello.v2.o", "")
}

fn sources_in_any_order(sandbox: &Sandbox) -> Result<()> {
    let wrapper = "module wrapper\nuse sizes\nend module\n";
    sandbox.write_all(&[("a.f90", &USER.replace("sizes", "wrapper")), ("b.f90", wrapper), ("c.f90", MODULE)])?;
    sandbox.prints("farro --run a.f90 b.f90 c.f90", "14\n")
}

fn module_folders(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("sizes.f90", MODULE), ("user.f90", USER)])?;
    sandbox.refuses("farro -c sizes.f90 -J missing", "cannot write module files to")?;
    sandbox.prints(
        "mkdir j m; farro -c sizes.f90 -Jj; farro -c sizes.f90 -module m; ls j/* m/*",
        "j/sizes.mod\nm/sizes.mod\n",
    )?;
    sandbox.refuses("farro -c user.f90", "user.f90:1:")?;
    sandbox.prints("farro --run -I j user.f90 sizes.o", "14\n")
}

fn make_rules(sandbox: &Sandbox) -> Result<()> {
    let user = "use sizes\ninclude 'a $b.inc'\nend\n";
    sandbox.write_all(&[("sizes.f90", MODULE), ("user.f90", user), ("a $b.inc", "integer k\n")])?;
    sandbox.prints("farro -M sizes.f90", "sizes.mod sizes.o: sizes.f90\n")?;
    sandbox.prints(
        "mkdir out; farro -c user.f90 -o out/u.o -MD -MP; cat out/u.d",
        "out/u.o: user.f90 \\\n a\\ $$b.inc \\\n sizes.mod\na\\ $$b.inc:\nsizes.mod:\n",
    )?;
    sandbox.prints("farro -c sizes.f90 -MMD -MF rule -MQ 'a b'; cat rule", "a\\ b: sizes.f90\n")
}

fn preprocessing(sandbox: &Sandbox) -> Result<()> {
    let text = "#ifdef B\nprint '(i0)', 0\n#endif\nprint '(i0)', A\nend\n";
    sandbox.write_all(&[("upper.F90", text), ("lower.f90", text)])?;
    sandbox.prints("farro --run -DA=5 -DB -UB upper.F90; farro --run -cpp -D A=6 lower.f90", "5\n6\n")?;
    sandbox.prints("farro -E -DA=8 upper.F90 -o made.f90; farro --run -fpreprocessed made.f90", "8\n")
}

fn source_forms(sandbox: &Sandbox) -> Result<()> {
    let wide = format!("      print '(i0)', 1{:51}+1\n      end\n", "");
    sandbox.write_all(&[("free.f", HELLO), ("wide.f", &wide), ("notes.txt", HELLO)])?;
    sandbox.prints("farro --run -ffree-form free.f; farro --run -x f95 -ffree-form notes.txt", "hello\nhello\n")?;
    sandbox.prints("farro --run wide.f; farro --run -ffixed-line-length-132 wide.f", "1\n2\n")
}

fn response_files_and_odd_names(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[
        ("é $(x) b.f90", HELLO),
        ("words", "'é $(x) b.f90'\r\n-o \"my prog\"\r\n"),
        ("loop", "@loop"),
    ])?;
    sandbox.prints("farro @words; './my prog'", "hello\n")?;
    sandbox.refuses("farro @loop", "includes itself")
}

fn listings(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("hello.f90", HELLO)?;
    for form in ["high", "low", "clif", "asm"] {
        let listing = succeed(sandbox.farro().arg(format!("--emit={form}")).arg("hello.f90"))?.stdout;
        ensure!(listing.contains("main"), "--emit={form} gave:\n{listing}");
    }
    sandbox.prints("farro -S hello.f90; ls", "hello.f90\nhello.s\n")
}

fn explain(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("scan.f90", "subroutine scan(n, a)\nreal a(n)\ndo i = 2, n\na(i) = a(i) * a(i-1)\nend do\nend\n")?;
    sandbox.prints("farro -c --explain scan.f90 | cut -d: -f1-4", "scan.f90:3:1: serial\n")
}

fn run_passes_arguments_and_status(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("echo.f90", "character(3) s\ncall get_command_argument(1, s)\nprint '(a)', s\nstop 9\nend\n")?;
    sandbox.prints("farro --run echo.f90 -- -xy || echo $?; ls -A", "-xy\n9\necho.f90\n")
}

fn tuning_flags_are_accepted(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("hello.f90", HELLO)?;
    let flags = "-O3 -g -Wall -Wextra -Wno-unused -pedantic -std=legacy -march=native -mtune=native -funroll-loops \
        -fno-tree-vectorize -fallow-argument-mismatch -fPIC -m64 -mcmodel=medium --param a=1 -fmax-errors=1 -pipe";
    sandbox.prints(&format!("farro --run {flags} hello.f90"), "hello\n")
}

fn mistakes_are_named(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("a.f90", HELLO), ("b.f90", "call missing\nend\n"), ("bad.f90", BROKEN)])?;
    [
        ("farro", "no input files"),
        ("farro nothing.f90", "cannot read nothing.f90"),
        ("farro .", "is a folder"),
        ("farro a.f90 -o", "-o needs a value"),
        ("farro a.f90 -o no/where", "cannot write no/where"),
        ("farro -c a.f90 b.f90 -o both.o", "-o names one file"),
        ("farro a.f90 -fno-paralel", "did you mean -fno-parallel?"),
        ("farro a.f90 -fpack-derived", "not supported yet: -fpack-derived"),
        ("farro a.f90 -fopenacc", "not supported yet: -fopenacc"),
        ("farro a.f90 -fconvert=middle", "not one of native, swap"),
        ("farro a.f90 -march=abacus", "unknown processor"),
        ("farro bad.f90", "bad.f90:1:"),
        ("farro b.f90", "missing_"),
        ("FARRO_CC=./none farro a.f90", "/none`; install gcc"),
        ("farro --emit=high a.f90 >/dev/full", "cannot write to standard output"),
    ]
    .into_iter()
    .try_for_each(|(script, message)| sandbox.refuses(script, message))
}

fn inputs_are_never_overwritten(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("a.f90", "include 'body'\n"), ("body", HELLO), ("other.f90", HELLO)])?;
    sandbox.prints("ln a.f90 alias; farro -c a.f90", "")?;
    for arguments in ["a.f90 -o ./a.f90", "-c a.f90 -o alias", "a.f90 -o body", "a.o -o a.o", "-M a.f90 -MF a.f90"] {
        sandbox.refuses(&format!("farro {arguments}"), "would overwrite the input")?;
    }
    sandbox.refuses("farro -o other.f90 a.f90", "names a source file")?;
    same_text(HELLO, &sandbox.read("other.f90")?)?;
    sandbox.prints("farro --run a.f90", "hello\n")
}

fn a_failure_keeps_the_old_output(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("bad.f90", BROKEN), ("unlinked.f90", "call missing\nend\n"), ("old", "precious")])?;
    sandbox.refuses("farro bad.f90 -o old", "bad.f90:1:")?;
    sandbox.refuses("farro unlinked.f90 -o old", "linking failed")?;
    same_text("precious", &sandbox.read("old")?)
}

fn links_with_c_both_ways(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[
        ("add.c", "#include <stddef.h>\nint add_(int *a, char *s, size_t length) { return *a + length + BONUS; }\n"),
        ("caller.f90", "integer add\nprint '(i0)', add(1, 'abc')\nend\n"),
        ("show.f90", "subroutine show(k)\nprint '(i0)', k\nend\n"),
        ("main.c", "void show_(int *);\nint main(void) { int k = 5; show_(&k); }\n"),
    ])?;
    sandbox.prints("farro --run -DBONUS=10 caller.f90 add.c", "14\n")?;
    sandbox.prints("farro -c show.f90; cc main.c show.o \"$(farro --print-runtime)\" -lm -pthread; ./a.out", "5\n")
}

/// The program and the library must share one set of units, or the lines would come out of order.
fn shared_and_static(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[
        ("show.f90", "subroutine show\ncommon /c/ k\nprint '(i0)', k\nend\n"),
        ("main.f90", "common /c/ k\nprint '(i0)', 1\nk = 2\ncall show\nprint '(i0)', 3\nend\n"),
    ])?;
    sandbox.prints(
        "farro -shared -fPIC show.f90 -o libshow.so; farro --run main.f90 -L. -lshow -Wl,-rpath,.",
        "1\n2\n3\n",
    )?;
    sandbox.prints("farro -c show.f90; ar rc libshow.a show.o; farro --run -static main.f90 -L . -l show", "1\n2\n3\n")
}

fn a_damaged_cache_is_harmless(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("hello.f90", HELLO)?;
    let damaged = "export XDG_CACHE_HOME=\"$PWD/cache\"; echo junk >\"$(farro --print-runtime)\"";
    sandbox.prints(&format!("{damaged}; farro --run hello.f90"), "hello\n")?;
    sandbox.prints("XDG_CACHE_HOME=\"$PWD/hello.f90\" farro --run hello.f90", "hello\n")
}

fn regions_after_fork(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("fork.c", include_str!("fork.c"))?;
    sandbox.prints("OMP_NUM_THREADS=3 farro --run fork.c", "parent 4950 of 3\nchild 4950 of 1\nparent 4950 of 3\n")
}
