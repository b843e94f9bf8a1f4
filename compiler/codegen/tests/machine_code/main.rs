//! Compiles low IR for every instruction set, runs it, and compares what it computes with `farro_ir::fold`.

mod accesses;
mod linking;
mod operations;
mod pressure;
mod suite;
mod target;

use target::Target;

fn computes_what_fold_does(target: &Target) {
    let mut suite = suite::Suite::new(target);
    operations::add(&mut suite);
    accesses::add(&mut suite);
    pressure::add(&mut suite);
    suite.check();
}

macro_rules! for_each_target {
    ($($name:ident),*) => {
        $(mod $name {
            #[test]
            fn computes_what_fold_does() {
                super::computes_what_fold_does(&super::Target::$name());
            }

            #[test]
            fn links_with_c() {
                super::linking::links_with_c(&super::Target::$name());
            }
        })*
    };
}

for_each_target!(sse2, v3, avx2, avx512, neon);
