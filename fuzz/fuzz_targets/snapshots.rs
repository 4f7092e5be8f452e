//! Snapshots and checkpoints, with their checksums mended.

#![no_main]

use cmm_proof::hostile::{checkpoint, snapshot};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((kind, rest)) = bytes.split_first() {
        [snapshot, checkpoint][usize::from(kind % 2)](rest);
    }
});
