//! The differential properties, with the fuzzer steering the generator.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cmm_proof::hostile::differential(bytes);
});
