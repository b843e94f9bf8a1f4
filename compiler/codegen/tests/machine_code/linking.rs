//! Calls to and from C, control flow, stack frames, unwinding and static data.

use crate::target::Target;
use farro_ir::low::Module;
use farro_ir::{Global, Image, Isa, Linkage, Symbol};
use farro_targets::Arch;

const QUAD_PAIR: &str = "
function export @quad_pair -> f128, f128 {
block0(v0: f128):
  v1: f128, v2: f128 = call pure @c_quad_pair(v0)
  return(v2, v1)
}";

fn zeros(name: &str, linkage: Linkage, bytes: u64) -> Global {
    Global { name: Symbol::new(name), linkage, bytes, align: 64, read_only: false, image: Image::default() }
}

pub fn links_with_c(target: &Target) {
    let isa = if target.isa == Isa::Base { String::new() } else { target.isa.to_string() };
    let mut module: Module = (include_str!("linking.low").replace("ISA", &isa) + QUAD_PAIR).parse().unwrap();
    // Only x86-64 has sections for more than 2 GB, and emulators have less memory.
    let large = if target.machine.arch == Arch::X86_64 && target.isa != Isa::Avx512 { 5 << 29 } else { 1 << 23 };
    let addresses = vec![(8, Symbol::new("small"), 16)];
    module.globals = vec![
        zeros("large", Linkage::Internal, large),
        zeros("large_common", Linkage::Common, large),
        zeros("small", Linkage::Common, 64),
        Global { read_only: true, image: Image { bytes: vec![42], addresses }, ..zeros("table", Linkage::Export, 24) },
    ];
    let main = format!("#define LARGE {large}L\n{}", include_str!("linking.c"));
    if let Some(output) = target.run(&module, &main) {
        assert_eq!(String::from_utf8_lossy(&output), "done\n");
    }
}
