//! Tells the driver's build script where this crate's sources are, in a checkout and in a package alike.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=dir={}", std::env::var("CARGO_MANIFEST_DIR").expect("set by Cargo"));
}
