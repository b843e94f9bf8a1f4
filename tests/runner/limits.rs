//! Sources at and beyond the stated limits. docs/limits.md has the times at full size.

use crate::sandbox::Sandbox;
use anyhow::Result;

tests![static_data_of_many_gigabytes, long_statements_and_procedures, excess_is_refused];

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

fn static_data_of_many_gigabytes(sandbox: &Sandbox) -> Result<()> {
    let common = "common /large/ x(400000000), last /small/ k\nreal(8) x";
    let main =
        format!("{common}\nreal, save :: z(800000000)\nread *, i\nx(i) = 1; last = 2; k = 3; z(2 * i) = 4\ncall s");
    sandbox.write("a.f90", &format!("{main}\nprint '(4i2)', nint(x(i)), last, k, nint(z(800000000))\nend\n"))?;
    sandbox.write("b.f90", &format!("subroutine s\n{common}\nlast = last + k\nend\n"))?;
    let script = "for flags in -O0 -O2; do farro $flags a.f90 b.f90; echo 400000000 | ./a.out; done";
    sandbox.prints(script, " 1 5 3 4\n 1 5 3 4\n")?;
    let blocks = lines(30, |n| format!("common /c{n}/ i{n}(25000000)")) + &lines(30, |n| format!("i{n}(9) = {n}"));
    sandbox.write("c.f90", &format!("{blocks}print '(2i3)', i1(9), i30(9)\nend\n"))?;
    sandbox.prints("farro -O0 c.f90; ./a.out", "  1 30\n")
}

fn long_statements_and_procedures(sandbox: &Sandbox) -> Result<()> {
    let source = [
        "read *, k\nn = 0 &\n".to_owned(),
        lines(2000, |term| format!("+ mod(k, {term}) &")),
        "+ 0\nselect case (k)\n".into(),
        lines(1000, |case| format!("case ({})\nm = {case}", 3 * case)),
        "end select\n".into(),
        lines(400, |depth| format!("if (k > {depth}) then\nl = {depth}")),
        "end if\n".repeat(400),
        format!("print '(i0)', {}n{}, m, l\nend\n", "(".repeat(100), ")".repeat(100)),
    ];
    sandbox.write("a.f90", &source.concat())?;
    let sum: usize = (1..=2000).map(|term| 300 % term).sum();
    sandbox.prints("farro a.f90; echo 300 | ./a.out", &format!("{sum}\n100\n299\n"))
}

fn excess_is_refused(sandbox: &Sandbox) -> Result<()> {
    let many = 200_000;
    for (source, message) in [
        (format!("x = {}1", "(&\n".repeat(many)), "expressions nested over 250 deep"),
        (format!("x = {}1", "2 ** &\n".repeat(2000)), "expressions nested over 250 deep"),
        (format!("x = {}1", "x + &\n".repeat(many)), "over 50000 operators"),
        (format!("x = {}y", "x % &\n".repeat(many)), "over 50000 operators"),
        (format!("if (l) then\n{}end if", "else if (l) then\n".repeat(50_000)), "over 50000 branches"),
        ("do\n".repeat(2000), "nesting over 500 deep"),
        ("include 'a.F90'".into(), "include"),
        ("#include \"a.F90\"".into(), "include"),
        (format!("#if {}", "(".repeat(many)), "error: `(("),
        (lines(40, |at| format!("#define M{at} M{0} M{0}", at - 1)) + "M40", "macro"),
    ] {
        sandbox.write("a.F90", &format!("{source}\nend\n"))?;
        sandbox.refuses("farro -c a.F90", message)?;
    }
    Ok(())
}
