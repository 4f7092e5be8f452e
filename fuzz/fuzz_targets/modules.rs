//! Bytes to the verifier, the interpreter and the JIT.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cmm_proof::hostile::module(bytes);
});
