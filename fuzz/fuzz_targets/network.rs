//! Every message from the network: those in JSON as they are, and those of a session within a whole run.

#![no_main]

use cmm_proof::hostile::{json_message, session};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"{") {
        json_message(bytes)
    } else {
        session(bytes)
    };
});
