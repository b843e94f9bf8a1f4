#![no_main]
libfuzzer_sys::fuzz_target!(|bytes| farro_fuzz::module_file(bytes));
