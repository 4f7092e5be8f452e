//! Valid modules, changed instruction by instruction.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cmm_proof::hostile::mutation(bytes);
});
