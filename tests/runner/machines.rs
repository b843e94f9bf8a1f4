//! Machine descriptions, the choice of kernels at start-up, and the tools that other targets need.

use crate::platform::ONE_MACHINE;
use crate::sandbox::Sandbox;
use anyhow::Result;

tests![
    each_machine_gets_its_own_plan,
    users_add_machines,
    a_measured_machine_compiles,
    ranks_share_the_cpus_of_a_node,
    all_kernels_print_the_same_digits,
    sse2_compares_unaligned_vectors,
    missing_tools_are_named,
];

/// Lanes pay for these scattered loads only where there are at least four of them.
const GATHER: &str = "real(8) :: a(999), b(1998)\ninteger :: k(999)\nread *, k, b\n\
    do i = 1, 999\na(i) = 2 * b(2*i) + b(k(i))\nend do\nprint *, a\nend\n";
const SUMS: &str = "real(8) :: a(5003), s\nreal :: t\nn = 5003 - command_argument_count()\ns = 0\nt = 0\n\
    do i = 1, n\na(i) = sin(i * 0.37d0) * i + 0.1d0\nend do\n\
    do i = 1, n\ns = s + a(i) * a(n + 1 - i)\nt = t + real(a(i)) / i\nend do\nprint '(z16, z9)', s, t\nend\n";
const VERDICT: &str = "verdict() { farro --explain -c \"$@\" | grep ':4:1' | cut -d ' ' -f 2; }";

fn each_machine_gets_its_own_plan(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", GATHER)?;
    let script = "for machine in znver4 x86-64-v3 neoverse-n1; do verdict -fno-parallel -march=$machine a.f90; done";
    sandbox.prints(&format!("{VERDICT}; {script}"), "vectorized:\nvectorized:\nserial:\n")?;
    sandbox.prints("farro -c --target=aarch64-linux-gnu a.f90; readelf -h a.o | grep -c AArch64", "1\n")?;
    sandbox.refuses("farro --target=aarch64-linux-gnu -march=haswell a.f90", "not an aarch64 processor")?;
    sandbox.refuses("farro --target=riscv64-linux-gnu a.f90", "the targets are")
}

fn users_add_machines(sandbox: &Sandbox) -> Result<()> {
    let narrow = "name = 'narrow'\nlike = 'x86-64'\ncosts.lanes = 1\n";
    sandbox.write_all(&[("a.f90", GATHER), ("config/farro/targets/narrow.toml", narrow), ("sums.f90", SUMS)])?;
    let named =
        "export XDG_CONFIG_HOME=$PWD/config; farro --list-machines | grep -c ^narrow; verdict -march=narrow a.f90";
    sandbox.prints(&format!("{VERDICT}; {named}"), "1\nserial:\n")?;
    // An object carries its machine, so a link needs no file.
    let script = "farro -march=config/farro/targets/narrow.toml -c sums.f90; rm -r config; \
        farro --save-plan=plan.toml sums.o; ./a.out >/dev/null; grep -c vectorized: plan.toml || true";
    sandbox.prints(script, "0\n")?;
    sandbox.write("bad.toml", "name = 'bad'\nlike = 'zen4'\n[caches]\nthird_kib = 1\n")?;
    sandbox.refuses("farro -march=bad.toml a.f90", "-march=bad.toml: unknown field `third_kib`")
}

fn a_measured_machine_compiles(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", "print '(i0)', sum([(i, i = 1, 1000)])\nend\n")?;
    let script = format!(
        "farro --measure-machine -o here.toml -- mpirun {ONE_MACHINE} -np 2; farro --print-machine >usual.toml
         farro -march=here.toml --print-machine | grep ^name; farro -march=here.toml --run a.f90; ls -A
         grep -h '^message' here.toml usual.toml | sort -u | grep -c 'message = '"
    );
    sandbox.prints(&script, "name = \"here\"\n500500\na.f90\nhere.toml\nusual.toml\n2\n")
}

fn ranks_share_the_cpus_of_a_node(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", "use omp_lib\nprint '(i0)', omp_get_max_threads()\nend\n")?;
    let cpus = std::thread::available_parallelism()?.get();
    let script = "farro -fopenmp a.f90; unset OMP_NUM_THREADS; MPI_LOCALNRANKS=1 ./a.out
        SLURM_STEP_TASKS_PER_NODE='2(x3),1' sh -c './a.out; true'; OMPI_COMM_WORLD_LOCAL_SIZE=2 OMP_NUM_THREADS=3 ./a.out";
    sandbox.prints(script, &format!("{cpus}\n{}\n3\n", (cpus / 2).max(1)))
}

fn all_kernels_print_the_same_digits(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", SUMS)?;
    for (flag, oldest) in [("-march=x86-64-v3", "Haswell"), ("-march=x86-64", "core2duo")] {
        let script = format!(
            "farro {flag} a.f90; nm a.out | grep -c -m 1 avx2; qemu-x86_64 -cpu {oldest} ./a.out >digits
             for width in sse2 avx2 avx512; do FARRO_VECTOR=$width ./a.out >>digits; done; uniq digits | wc -l"
        );
        sandbox.prints(&script, "1\n1\n")?;
    }
    sandbox.refuses("farro -march=x86-64-v3 a.f90; qemu-x86_64 -cpu core2duo ./a.out", "again with -march=x86-64")
}

fn sse2_compares_unaligned_vectors(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("a.f90", include_str!("../remarks/index_tests.f90"))?;
    sandbox.prints("farro -march=x86-64 a.f90; FARRO_VECTOR=sse2 ./a.out", include_str!("../remarks/index_tests.out"))
}

fn missing_tools_are_named(sandbox: &Sandbox) -> Result<()> {
    let no_target = "#!/bin/sh\necho 'note: the `x` target may not be installed' >&2\nexit 101\n";
    sandbox.write_all(&[("a.f90", "end\n"), ("rust/cargo", no_target), ("cache/empty", "")])?;
    let (cross, bare) = ("--target=aarch64-linux-gnu a.f90", "export XDG_CACHE_HOME=$PWD/cache; chmod +x rust/cargo");
    for (command, help) in [
        ("MPICC=./none farro --cluster a.f90".into(), "install libopenmpi-dev"),
        (format!("PATH=/none farro {cross}"), "install gcc-aarch64-linux-gnu"),
        (format!("FARRO_CC=$(command -v cc) PATH=/none farro {cross}"), "install Rust"),
        (format!("FARRO_CC=cc RUSTC=rust/rustc farro {cross}"), "rustup target add aarch64-unknown-linux-gnu"),
    ] {
        sandbox.refuses(&format!("{bare}; {command}"), help)?;
    }
    Ok(())
}
