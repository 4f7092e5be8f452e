//! Source to bytecode, and on through all the properties if it compiles.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cmm_proof::hostile::source(bytes);
});
