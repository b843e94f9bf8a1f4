//! Programs on several ranks: what the jobs print, how they end, and what each rank holds.

use crate::platform::{ONE_MACHINE, counts};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};

tests![
    random_programs_match_their_serial_runs,
    stops_and_errors_end_the_job_with_one_message,
    a_killed_rank_ends_the_job,
    side_effects_happen_once,
    ranks_hold_only_their_shares,
    inquiries_report_the_directives,
    directives_are_comments_in_a_serial_program,
    rehearsal_counts_the_messages,
    estimates_follow_the_machine_and_not_the_clock,
    opposite_faces_need_no_messages,
    unequal_ranks_agree,
    messages_cross_tcp,
];

/// A machine on which messages are free, so that even small loops are shared.
const EAGER: &str = "name = 'eager'\nlike = 'x86-64-v3'\n[costs]\nmessage = 1.0\nmessage_byte = 0.0\n";
const RELAXATION: &str = "real(8), allocatable :: u(:, :), v(:, :)\nread *, n\nallocate (u(n, n), v(n, n))
forall (i = 1:n, j = 1:n) u(i, j) = mod(i*j, 64)\ndo k = 1, 6\nv = (cshift(u, 1, 1) + cshift(u, -1, 2))/2\nu = v\nend do
open (9, file='field', form='unformatted')\nwrite (9) u\nrewind 9\nread (9) v\nprint '(2f0.6)', sum(v), v(n/2 + 1, n/2 + 1)\nend\n";

/// Runs a script in which `on N` starts N ranks.
fn job(sandbox: &Sandbox, script: &str) -> Result<crate::sandbox::Outcome> {
    Sandbox::prepare_runtime(&["--cluster"])?;
    sandbox.write("eager.toml", EAGER)?;
    sandbox
        .shell(&format!("export OMPI_MCA_orte_tmpdir_base=$PWD\non() {{ mpirun {ONE_MACHINE} -np \"$@\"; }}\n{script}"))
}

fn prints(sandbox: &Sandbox, script: &str) -> Result<String> {
    Ok(job(sandbox, script)?.with_status(0)?.stdout)
}

/// `FARRO_TEST_SEEDS` may give the first seed and the last.
fn random_programs_match_their_serial_runs(sandbox: &Sandbox) -> Result<()> {
    let [first, last] = counts(&std::env::var("FARRO_TEST_SEEDS").unwrap_or("1,4".into()))?[..] else {
        anyhow::bail!("FARRO_TEST_SEEDS takes two numbers")
    };
    for seed in first..=last {
        sandbox.write("p.f90", &crate::mappings::program(seed.into()))?;
        let machine = if seed % 2 == 0 { "-march=eager.toml" } else { "" };
        let script = format!(
            "farro -O0 -ffree-line-length-none p.f90; ./a.out > serial
            farro --cluster -fno-parallel -ffree-line-length-none {machine} p.f90
            for ranks in {} {}; do on $ranks ./a.out | diff serial -; done",
            2 + seed % 2,
            4 + seed % 5
        );
        let outcome = job(sandbox, &script)?;
        ensure!(outcome.status == 0, "seed {seed}:\n{}{}", outcome.stdout, outcome.stderr);
    }
    Ok(())
}

fn stops_and_errors_end_the_job_with_one_message(sandbox: &Sandbox) -> Result<()> {
    let source = "real a(90000)\n!HPF$ DISTRIBUTE a(BLOCK)\nread *, k\na = k\nprint '(i0)', nint(a(89999))
        if (a(70000) == 1) stop 7\nif (k == 2) open (9, file='absent', status='old')\nif (k == 3) a(k*k*k**9) = 0
        if (k == 4) call four\nif (k == 5) error stop 'five'\nprint '(i0)', nint(sum(a))\nend
        subroutine four\n!HPF$ PROCESSORS p(4)\nend\n";
    sandbox.write("p.f90", source)?;
    prints(sandbox, "farro --cluster -fcheck=bounds p.f90")?;
    for (input, status, message) in [
        (1, 7, "STOP 7"),
        (2, 2, "'absent'"),
        (3, 2, "outside its bounds"),
        (4, 2, "has 4 processors"),
        (5, 1, "STOP five"),
    ] {
        let outcome = job(sandbox, &format!("echo {input} | on 3 ./a.out"))?.with_status(status).context(message)?;
        ensure!(outcome.stderr.matches(message).count() == 1, "not one `{message}` in:\n{}", outcome.stderr);
        ensure!(outcome.stdout == format!("{input}\n"), "{message}: {}", outcome.stdout);
    }
    ensure!(prints(sandbox, "echo 6 | ./a.out")? == "6\n540000\n", "without mpirun");
    Ok(())
}

fn a_killed_rank_ends_the_job(sandbox: &Sandbox) -> Result<()> {
    let source =
        "real a(90000)\n!HPF$ DISTRIBUTE a(BLOCK)\na = 1\nwrite (9, '(a)') 'kept'\nwrite (8, *) sum(a)\nclose (8)
        do while (sum(a) < 1e9)\na = sin(cshift(a, 1))\nend do\nend\n";
    sandbox.write_all(&[("p.f90", source), ("rank", "echo $$ > pid$OMPI_COMM_WORLD_RANK; exec ./a.out\n")])?;
    let killer = format!("{}; (await fort.8; kill -KILL $(cat pid2)) &", crate::faults::AWAIT);
    job(sandbox, &format!("farro --cluster p.f90; {killer} on 3 sh rank"))?.with_status(137)?.saying("SIGTERM")?;
    sandbox.prints("cat fort.9", "kept\n")
}

fn side_effects_happen_once(sandbox: &Sandbox) -> Result<()> {
    let note = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>
        int note_(int *a) { FILE *f = fopen(\"log\", \"a\"); fputs(\"c\\n\", f); fclose(f); a[59999] = a[0] + 1; return getpid(); }
        void quit_(void) { exit(0); }\nvoid *block(void) { return calloc(4, 1); }\n";
    // Ranks that disagreed on `k` would disagree on the sum.
    let calls = "integer a(60000)\n!HPF$ DISTRIBUTE a(BLOCK)\na = 5\ncall system_clock(k)\ncall random_number(x)
        k = mod(k + note(a), 999) + 1000*x\ncall execute_command_line('echo shell >> log')\na = a + k
        print '(i0)', sum(a - k)\ncall quit\nprint *, 'too far'\nend\n";
    let pointer = "use iso_c_binding\ninterface\ntype(c_ptr) function block() bind(c)\nimport\nend\nend interface
        integer, pointer :: p\ncall c_f_pointer(block(), p)\np = 3\nprint '(i0)', p\nend\n";
    sandbox.write_all(&[("note.c", note), ("calls.f90", calls), ("pointer.f90", pointer)])?;
    let script = "cc -c note.c; farro --cluster calls.f90 note.o; on 3 ./a.out; cat log
        farro --cluster --explain pointer.f90 note.o | grep -c 'runs on one rank'; on 3 ./a.out";
    crate::sandbox::same_text("300001\nc\nshell\n1\n3\n", &prints(sandbox, script)?)
}

fn ranks_hold_only_their_shares(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("p.f90", RELAXATION)?;
    let script = "farro --cluster p.f90; echo 4000 | ./a.out > serial
        for n in 8 4000; do echo $n | on 8 /usr/bin/time -f %M -a -o peaks ./a.out > shared; sort -n peaks | tail -1; rm peaks; done
        diff serial shared";
    let kilobytes: Vec<f64> = prints(sandbox, script)?.lines().map(str::parse).collect::<Result<_, _>>()?;
    let (used, share) = (kilobytes[1] - kilobytes[0], 2.0 * 4000.0 * 4000.0 * 8.0 / 8.0 / 1024.0);
    ensure!(used < 1.2 * share, "a rank holds {used} KiB, and its share is {share}");
    Ok(())
}

fn inquiries_report_the_directives(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("p.f90", include_str!("inquiries.f90"))?;
    let printed = prints(sandbox, "farro --cluster p.f90; ./a.out; on 3 ./a.out")?;
    crate::sandbox::same_text(&include_str!("inquiries.out").repeat(2), &printed)
}

fn directives_are_comments_in_a_serial_program(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("p.f90", "!HPF$ nonsense (\nprint '(2i2)', number_of_processors(), processors_shape()\nend\n")?;
    sandbox.prints("farro --run p.f90", " 1 1\n")
}

fn rehearsal_counts_the_messages(sandbox: &Sandbox) -> Result<()> {
    let source = "real(8) u(1000, 0:4097), v(1000, 0:4097)\nu = 1\nv = 1\ndo k = 1, 5
        v(:, 1:4096) = u(:, :4095) + cshift(u(:, 2:), 1)\nu = v\nend do\nprint '(f0.1)', u(1, 2000)\nend\n";
    sandbox.write("p.f90", source)?;
    let outcome = job(sandbox, "farro --cluster p.f90; FARRO_PREDICT_RANKS=256 ./a.out")?.with_status(0)?;
    ensure!(outcome.stdout == "32.0\n", "{}", outcome.stdout);
    // Two columns a step, and the element that is printed.
    outcome.saying("predicted for 256 ranks")?.saying("11 with 80008 bytes")?;
    job(sandbox, "FARRO_PREDICT_RANKS=many ./a.out")?.with_status(2)?.saying("FARRO_PREDICT_RANKS").map(drop)
}

fn estimates_follow_the_machine_and_not_the_clock(sandbox: &Sandbox) -> Result<()> {
    // A nest that writes the 8 MiB moves them twice. The 20 steps run in tiles, which halves that.
    let source = "real(8) u(1024, 1024)\nu = 1\ndo k = 1, 20\nu = u + k\nprint *, k\nend do\nprint *, sum(u)\nend\n";
    sandbox.write("p.f90", source)?;
    let megabytes = 16.0 + 20.0 * 8.0 + 8.0;
    for (gigahertz, memory_byte, ranks) in [(1.0, 10.0, 1), (1.0, 10.0, 4), (0.5, 30.0, 4)] {
        let machine = format!("name = 'm'\nlike = 'x86-64-v3'\ngigahertz = {gigahertz:?}\n");
        sandbox.write("m.toml", &format!("{machine}costs.memory_byte = {memory_byte:?}\n"))?;
        let script =
            format!("farro --cluster -march=m.toml p.f90; OMP_NUM_THREADS=1 FARRO_PREDICT_RANKS={ranks} ./a.out");
        let seconds = megabytes * 1048576.0 * memory_byte / f64::from(ranks) / (gigahertz * 1e9);
        job(sandbox, &script)?.with_status(0)?.saying(&format!("with shared loops {seconds:.3} s"))?;
    }
    Ok(())
}

fn opposite_faces_need_no_messages(sandbox: &Sandbox) -> Result<()> {
    for (faces, sum, traffic) in [
        ("u(i, j, 0) = u(i, j, 1) + k; u(i, j, 257) = u(i, j, 256) - 2*k", "8429568.0\n", "3 with 96 bytes"),
        // Faces that are set from each other stay in one loop, and one of them travels.
        ("t = u(i, j, 0); u(i, j, 0) = u(i, j, 257) + k; u(i, j, 257) = t", "8544256.0\n", "9 with 98400 bytes"),
    ] {
        let source = format!(
            "real(8) u(64, 64, 0:257), t\nu = 1\ndo k = 1, 3\ndo j = 1, 64\ndo i = 1, 64\n{faces}\nend do\nend do
            u = 2*u\nprint '(f0.1)', sum(u)\nend do\nend\n"
        );
        sandbox.write("p.f90", &source)?;
        let outcome = job(sandbox, "farro --cluster p.f90; FARRO_PREDICT_RANKS=2 ./a.out >/dev/null; on 3 ./a.out")?;
        let outcome = outcome.with_status(0)?.saying(traffic)?;
        ensure!(outcome.stdout.ends_with(sum), "{}", outcome.stdout);
    }
    Ok(())
}

fn unequal_ranks_agree(sandbox: &Sandbox) -> Result<()> {
    sandbox.write("p.f90", RELAXATION)?;
    let script = "farro --cluster p.f90; echo 500 | ./a.out > serial
        for speeds in 1,3,0.5 measure; do
            echo 500 | FARRO_RANK_SPEEDS=$speeds on 1 env FARRO_VECTOR=avx2 ./a.out : -np 2 env OMP_NUM_THREADS=2 ./a.out | diff serial -
        done
        echo 500 | FARRO_RANK_SPEEDS=1,2 on 3 ./a.out";
    job(sandbox, script)?.with_status(2)?.saying("FARRO_RANK_SPEEDS").map(drop)
}

/// Two hosts, which are network namespaces that exist only for this test.
fn messages_cross_tcp(sandbox: &Sandbox) -> Result<()> {
    let hosts = "mount -t tmpfs none /run; ip netns add far; ip link add near type veth peer name far netns far
        ip address add 10.9.0.1/24 dev near; ip -n far address add 10.9.0.2/24 dev far
        for link in lo near; do ip link set $link up; done; for link in lo far; do ip -n far link set $link up; done
        echo 600 | mpirun -q --allow-run-as-root --bind-to none --host 10.9.0.1,10.9.0.2 --mca plm_rsh_agent $PWD/agent \\
            --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include 10.9.0.0/24 -np 2 ./a.out
        awk '/near:/ { print ($2 > 1000000) }' /proc/net/dev\n";
    let agent = "#!/bin/sh\nshift\nexec ip netns exec far unshare --uts sh -c \"hostname far; $*\"\n";
    sandbox.write_all(&[("p.f90", RELAXATION), ("hosts", hosts), ("agent", agent)])?;
    let serial = prints(sandbox, "chmod +x agent; farro --cluster p.f90; echo 600 | ./a.out")?;
    crate::sandbox::same_text(&(serial + "1\n"), &prints(sandbox, "unshare --map-root-user --net --mount sh -e hosts")?)
}
