//! Links and runs code for one instruction set.
//!
//! Where this machine can neither run nor emulate it, the code is only generated. `FARRO_AVX512_RUNNER` may name a
//! program that runs a static executable on an emulated AVX-512 processor.

use farro_codegen::{Options, emit_object};
use farro_ir::low::{self, Module};
use farro_ir::{Isa, Scalar, Type};
use farro_targets::Machine;
use std::process::Command;

pub struct Target {
    pub isa: Isa,
    pub machine: Machine,
    compiler: &'static str,
    /// The words that go before an executable's path. `None` if nothing here can run it.
    runner: Option<Vec<String>>,
}

#[cfg(target_arch = "x86_64")]
fn host_level() -> u8 {
    match (is_x86_feature_detected!("avx512dq"), is_x86_feature_detected!("avx2")) {
        (true, _) => 4,
        (_, true) => 3,
        _ => 1,
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn host_level() -> u8 {
    0
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

impl Target {
    fn x86(isa: Isa, level: u8) -> Target {
        let machine = Machine::for_level(level).clone();
        Target { isa, machine, compiler: "cc", runner: (host_level() >= level).then(Vec::new) }
    }

    pub fn sse2() -> Target {
        Target::x86(Isa::Base, 1)
    }

    pub fn v3() -> Target {
        Target::x86(Isa::Base, 3)
    }

    pub fn avx2() -> Target {
        Target::x86(Isa::Avx2, 3)
    }

    pub fn avx512() -> Target {
        let emulator = std::env::var("FARRO_AVX512_RUNNER").ok().map(|runner| vec![runner]);
        let target = Target::x86(Isa::Avx512, 4);
        Target { runner: emulator.or(target.runner), ..target }
    }

    pub fn neon() -> Target {
        let (compiler, emulator) = ("aarch64-linux-gnu-gcc", "qemu-aarch64");
        let runner = (is_installed(compiler) && is_installed(emulator)).then(|| vec![emulator.to_owned()]);
        let machine = Machine::for_level(0).clone();
        Target { isa: Isa::Base, machine, compiler, runner }
    }

    /// The scalar types that its functions may hold.
    pub fn scalars(&self) -> Vec<Scalar> {
        use Scalar::*;
        [Bool, I8, I16, I32, I64, F32, F64].into_iter().chain((self.isa == Isa::Base).then_some(I128)).collect()
    }

    pub fn lane_counts(&self) -> [u8; 3] {
        [1, self.isa.vector_bytes() as u8 / 8, self.isa.vector_bytes() as u8 / 4]
    }

    pub fn holds(&self, ty: Type) -> bool {
        !ty.is_vector() || ty.scalar.bytes().max(4) * i64::from(ty.lanes) <= self.isa.vector_bytes()
    }

    /// The standard output of `module` linked with the C source `main`.
    pub fn run(&self, module: &Module, main: &str) -> Option<Vec<u8>> {
        for function in &module.functions {
            assert_eq!(low::verify(function), Ok(()), "{function}");
        }
        let object = emit_object(module, &Options::new(&self.machine)).unwrap_or_else(|error| panic!("{error}"));
        let Some(runner) = &self.runner else {
            eprintln!("nothing here runs {} code for {:?}: it was only generated", self.isa, self.machine.arch);
            return None;
        };
        let folder = tempfile::tempdir().unwrap();
        let [source, compiled, program] = ["main.c", "module.o", "program"].map(|name| folder.path().join(name));
        std::fs::write(&source, main).unwrap();
        std::fs::write(&compiled, object).unwrap();
        let mut link = Command::new(self.compiler);
        link.args([&source, &compiled]).args(["-lm", "-Wl,--fatal-warnings", "-o"]).arg(&program);
        let linked = link.args((!runner.is_empty()).then_some("-static")).output().unwrap();
        assert!(linked.status.success(), "{}", String::from_utf8_lossy(&linked.stderr));
        let output = Command::new("env").args(runner).arg(&program).output().unwrap();
        assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
        Some(output.stdout)
    }
}
