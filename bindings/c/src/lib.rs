//! The C interface. `include/cmm.h` says what each function does, and what its caller must see to.

#![allow(unsafe_code, reason = "C passes raw pointers")]
#![allow(missing_docs, clippy::missing_safety_doc, reason = "the header documents these")]

mod arguments;
mod error;
mod job;
mod output;

use std::ffi::{c_char, c_void};

use host::Program;

use crate::arguments::{Out, start_of, text};
use crate::error::{Outcome, guarded};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_compile(source: *const c_char, program: Out<'_, Program>) -> Outcome {
    // SAFETY: the header asks for a text.
    guarded(|| program.fill("program", || Ok(host::compile(unsafe { text(source, "source") }?)?)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_load(path: *const c_char, program: Out<'_, Program>) -> Outcome {
    // SAFETY: the header asks for a text.
    guarded(|| program.fill("program", || Ok(host::load(unsafe { text(path, "path") }?)?)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_load_module(bytes: *const c_void, size: usize, program: Out<'_, Program>) -> Outcome {
    // SAFETY: the header asks for so many bytes.
    let load = || Ok(Program::from_bytes(unsafe { std::slice::from_raw_parts(start_of(bytes, size)?, size) })?);
    guarded(|| program.fill("program", load))
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_program_free(_: Option<Box<Program>>) {}
