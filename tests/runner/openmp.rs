//! `--emit=openmp` and `--emit=hpf`: the directives that are written, and what compilers make of them.

use crate::annotations::annotations;
use crate::platform::Platform;
use crate::sandbox::{Sandbox, read_text, same_text, succeed};
use anyhow::{Result, ensure};
use farro_bench::{Size, Workload};
use std::path::Path;

tests![keeps_every_byte, follows_calls_between_files, never_overwrites, hpf_directives];

fn emit(sandbox: &Sandbox, source: &Path) -> Result<String> {
    let name = Path::new("parallel").with_extension(source.extension().unwrap_or_default()).display().to_string();
    succeed(sandbox.farro().arg("--emit=openmp").arg(source).args(["-o", &name]))?;
    sandbox.shell(&format!("gfortran -O2 -fopenmp {name} -o parallel"))?.with_status(0)?;
    sandbox.read(&name)
}

/// An annotation is part of the directives just before its line, or `none`. The result must print what the source does.
pub fn check_directives(path: &Path) -> Result<()> {
    let (sandbox, source) = (Sandbox::new()?, read_text(path)?);
    let text = emit(&sandbox, path)?;
    let mut before = vec![String::new()];
    for line in text.lines() {
        match (line.trim_start().strip_prefix("!$omp"), before.last_mut()) {
            (Some(directive), Some(last)) if !directive.starts_with(" end") => {
                *last += &format!(" {}", directive.trim_matches([' ', '&']))
            }
            (Some(_), _) => {}
            _ => before.push(String::new()),
        }
    }
    let mut problems = String::new();
    for annotation in annotations(&source)? {
        let (wanted, found) = (annotation.text(), &before[annotation.line as usize - 1]);
        if if wanted == "none" { !found.is_empty() } else { !found.replace(' ', "").contains(&wanted.replace(' ', "")) }
        {
            problems += &format!("line {}: expected {wanted}, found `{found}`\n", annotation.line);
        }
    }
    ensure!(problems.is_empty(), "{problems}");
    succeed(sandbox.command("gfortran").arg(path).args(["-o", "serial"]))?;
    sandbox.prints(
        "OMP_WAIT_POLICY=passive OMP_NUM_THREADS=3 ./parallel",
        &succeed(&mut sandbox.command("./serial"))?.stdout,
    )
}

pub fn check_workload(workload: &Workload) -> Result<()> {
    let sandbox = Sandbox::new()?;
    let source = workload.write_serial_source(&sandbox.path(""))?;
    let text = emit(&sandbox, &source)?;
    let kept: String = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("!$omp")).collect();
    same_text(&read_text(&source)?, &kept)?;
    let input = std::fs::File::open(workload.input(Size::Small))?;
    workload.check(
        Size::Small,
        &succeed(
            sandbox.command("./parallel").stdin(input).envs([("OMP_NUM_THREADS", "2"), ("OMP_WAIT_POLICY", "passive")]),
        )?
        .stdout,
    )
}

fn keeps_every_byte(sandbox: &Sandbox) -> Result<()> {
    let start = &b"\xef\xbb\xbf! caf\xe9\r\nreal a(999999)\r\n"[..];
    let rest = &b"\tdo i = 1, 999999\r\n\t\ta(i) = i\r\n\tend do\r\nprint *, a(7)\r\nend"[..];
    std::fs::write(sandbox.path("a.f90"), [start, b"!$omp single\r\n", rest].concat())?;
    sandbox.shell("farro --emit=openmp a.f90 > b.f90")?.with_status(0)?.saying("OpenMP lines of its own")?;
    let expected = [start, b"!!$omp single\r\n\t!$omp parallel do\r\n", rest].concat();
    ensure!(std::fs::read(sandbox.path("b.f90"))? == expected, "{}", sandbox.read("b.f90")?);
    Ok(())
}

const CALLER: &str = "real a(999, 999)\ndo j = 1, 999\ncall fill(a(1, j), j)\nend do\nprint *, nint(a(5, 7))\nend\n";
const CALLEE: &str = "subroutine fill(x, j)\nreal x(999)\nx = j\nend\n";

fn follows_calls_between_files(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("a.f90", CALLER), ("b.f90", CALLEE)])?;
    sandbox.prints("farro --emit=openmp a.f90", CALLER)?;
    sandbox.prints(
        "mkdir new; farro --emit=openmp a.f90 b.f90 -o new; grep omp new/a.f90; gfortran -fopenmp new/*; ./a.out",
        "!$omp parallel do\n           7\n",
    )
}

fn never_overwrites(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("a.f90", CALLER), ("b.f90", CALLEE), ("c.f90", "include 'a.f90'\n")])?;
    for arguments in ["a.f90 -o a.f90", "a.f90 b.f90 -o .", "c.f90 -o a.f90"] {
        sandbox.refuses(&format!("farro --emit=openmp {arguments}"), "would overwrite the input")?;
    }
    sandbox.refuses("farro --emit=openmp a.f90 b.f90 -o d.f90", "must name a folder")?;
    sandbox.refuses("farro --emit=openmp -fopenmp a.f90", "does not go with -fopenmp")?;
    same_text(CALLER, &sandbox.read("a.f90")?)
}

const RELAXATION: &str = "module fields
  real(8), allocatable :: u(:, :)
end module
program relax
  use fields
  real(8) :: v(400, 300), mapped(400, 300), total
!HPF$ DISTRIBUTE mapped(*, CYCLIC)
  allocate (u(400, 300))
  do j = 1, 300
    do i = 1, 400
      u(i, j) = mod(i * j, 17)
      mapped(i, j) = i
    end do
  end do
  total = 0
  do j = 2, 300
    do i = 1, 400
      v(i, j) = u(i, j - 1) + mapped(i, j)
      total = total + v(i, j)
    end do
  end do
  print *, int(total), int(v(7, 9))
end program
";

fn hpf_directives(sandbox: &Sandbox) -> Result<()> {
    Sandbox::prepare_runtime(&["--cluster"])?;
    sandbox.write("a.f90", RELAXATION)?;
    sandbox.prints(
        "farro --emit=hpf a.f90 -o b.f90; diff a.f90 b.f90 | tr -d '>' | tr -s ' '",
        "2a3\n !HPF$ DISTRIBUTE (*, BLOCK) :: u\n6a8\n !HPF$ DISTRIBUTE (*, BLOCK) :: v\n\
         8a11\n !HPF$ INDEPENDENT, NEW(i)\n15a19\n !HPF$ INDEPENDENT, NEW(i), REDUCTION(total)\n",
    )?;
    sandbox.prints(
        "farro --cluster --explain a.f90 | grep -o 'it distributes [^;]*'",
        "it distributes u(*, BLOCK)\nit distributes v(*, BLOCK)\n",
    )?;
    let expected =
        sandbox.shell("./a.out; farro --cluster b.f90; farro --emit=hpf b.f90 | cmp - b.f90")?.with_status(0)?.stdout;
    let mut on_ranks = Platform { ranks: vec![3], emulated: None }.serial().command(sandbox, &sandbox.path("a.out"));
    same_text(&expected, &succeed(&mut on_ranks)?.stdout)
}
