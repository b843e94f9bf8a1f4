#![no_main]
libfuzzer_sys::fuzz_target!(|bytes| farro_fuzz::format(bytes));
