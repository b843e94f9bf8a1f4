//! A few of the generator's programs. docs/testing.md says how to run many.

use crate::sandbox::Sandbox;
use anyhow::{Result, bail, ensure};
use farro_generator::{Judge, Mode, Program};

tests![agree_in_every_mode, shrink];

const SEEDS: std::ops::Range<u64> = 0..3;

fn agree_in_every_mode(_: &Sandbox) -> Result<()> {
    let mut judge = Judge::new(env!("CARGO_BIN_EXE_farro").into())?;
    for seed in SEEDS {
        let modes =
            [Mode::Eager, [Mode::Default, Mode::Strict, Mode::Narrow][seed as usize % 3], Mode::Gfortran, Mode::Openmp];
        if let Some((mode, fault)) = judge.first_fault(&Program::new(seed, ""), &modes)? {
            bail!("seed {seed}, {mode:?}: {fault}");
        }
    }
    let reached =
        ["threaded", "vectorized", "serial"].iter().all(|verdict| judge.tally.verdicts.contains_key(*verdict));
    ensure!(reached, "the programs reach too little: {:?}", judge.tally);
    Ok(())
}

fn shrink(_: &Sandbox) -> Result<()> {
    let is_guilty = |program: &Program| program.to_string().contains("cshift");
    let mut program = (0..).map(|seed| Program::new(seed, "shifts")).find(is_guilty).expect("there is no end of seeds");
    program.shrink(is_guilty);
    let text = program.to_string();
    ensure!(text.matches("call kernel").count() <= 2 && text.matches("= wrap(").count() == 1, "{text}");
    Ok(())
}
