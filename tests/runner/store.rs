//! The store: its commands and its bound, and builds that race, are killed, or find it damaged.

use crate::platform::Platform;
use crate::sandbox::Sandbox;
use anyhow::Result;

tests![it_can_be_shown_bounded_and_cleared, racing_and_killed_builds_end_well, a_damaged_runtime_is_built_again];

const OWN_STORE: &str = "export XDG_CACHE_HOME=$PWD/cache";

fn compiled(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("main.f90", "print '(i0)', k(6)\nend\n"), ("k.f90", "function k(i)\nk = 7*i\nend\n")])?;
    sandbox.prints("farro -c main.f90 k.f90", "")
}

fn it_can_be_shown_bounded_and_cleared(sandbox: &Sandbox) -> Result<()> {
    compiled(sandbox)?;
    let script = format!(
        "{OWN_STORE}; count() {{ farro --show-store | awk '/^whole/ {{ print $3 }}'; }}
         farro main.o k.o; count
         head -c 50000000 /dev/zero >cache/farro/links/old; touch -d yesterday cache/farro/links/old; count
         FARRO_STORE_LIMIT=40 farro -fno-parallel main.o k.o; count; test ! -e cache/farro/links/old
         FARRO_STORE_LIMIT=0 farro k.o main.o -Wl,-E; count; ./a.out
         echo mine >cache/farro/notes; farro --clear-store; farro --show-store | awk '/^total/ {{ print $2 }}'
         cat cache/farro/notes"
    );
    sandbox.prints(&script, "1\n2\n2\n0\n42\n0\nmine\n")?;
    sandbox.refuses("FARRO_STORE_LIMIT=big farro main.o k.o", "not a number of MiB")
}

fn racing_and_killed_builds_end_well(sandbox: &Sandbox) -> Result<()> {
    compiled(sandbox)?;
    let script = format!(
        "{OWN_STORE}
         for delay in 0.01 0.03 0.06 0.1; do TMPDIR=$PWD timeout -s KILL $delay \"$FARRO\" main.o k.o -o killed || true; done
         for n in 1 2 3 4; do farro main.o k.o -o program$n & done; wait
         for n in 1 2 3 4; do ./program$n; done"
    );
    sandbox.prints(&script, "42\n42\n42\n42\n")
}

/// It starts from a copy of the tests' store, which spares it most of the build.
fn a_damaged_runtime_is_built_again(sandbox: &Sandbox) -> Result<()> {
    Platform { ranks: vec![1], emulated: None }.flags()?;
    sandbox.write("a.f90", "print '(i0)', 42\nend\n")?;
    let script = format!(
        "library=$(farro --cluster --print-runtime); home=cache/farro/$(basename $(dirname $library))
         mkdir -p $home; cp $(dirname $library)/* $home; ln -s $XDG_CACHE_HOME/farro/builds cache/farro/builds
         {OWN_STORE}; truncate -s 1000 $home/libfarro_rt.a
         TMPDIR=$PWD timeout -s KILL 0.2 \"$FARRO\" --cluster a.f90 || true
         farro --cluster a.f90 -o one & farro --cluster a.f90 -o two; wait; cmp one two; ar t $home/libfarro_rt.a"
    );
    sandbox.prints(&script, "farro_rt.o\n")
}
