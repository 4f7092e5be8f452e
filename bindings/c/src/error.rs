//! Errors as C sees them. No panic gets past [`guarded`].

use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

const COMPILE_ERROR: c_int = 1;
const REFUSED: c_int = 2;
const TRAP: c_int = 3;
const UNAVAILABLE: c_int = 4;
const INTERNAL: c_int = 70;
const STOPPED: c_int = 75;

pub struct Error {
    status: c_int,
    message: CString,
    line: u32,
}

/// NULL, or an error for the caller to free.
pub type Outcome = Option<Box<Error>>;

impl Error {
    pub fn refused(cause: impl ToString) -> Error {
        Error { status: REFUSED, message: c_text(&cause.to_string()), line: 0 }
    }
}

impl From<host::Error> for Error {
    fn from(error: host::Error) -> Error {
        let (status, line) = match &error {
            host::Error::Compile(error) => (COMPILE_ERROR, error.line()),
            host::Error::Refused(_) | host::Error::Io(_) => (REFUSED, 0),
            host::Error::Trap(trap) => (TRAP, trap.line()),
            host::Error::Cancelled | host::Error::Paused(_) => (STOPPED, 0),
            _ => (UNAVAILABLE, 0),
        };
        Error { status, line, ..Error::refused(error) }
    }
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

pub fn guarded(call: impl FnOnce() -> Result<(), Error>) -> Outcome {
    let ended = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error { status: INTERNAL, ..Error::refused(format_args!("a bug in cmm: {}", cause.unwrap_or("a panic"))) })
    });
    ended.err().map(Box::new)
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_error_status(error: Option<&Error>) -> c_int {
    error.map_or(0, |error| error.status)
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_error_message(error: Option<&Error>) -> *const c_char {
    error.map_or(c"", |error| &error.message).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_error_line(error: Option<&Error>) -> u32 {
    error.map_or(0, |error| error.line)
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_error_free(_: Outcome) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = guarded(|| panic!("oh\0no")).unwrap();
        assert_eq!((error.status, error.message.as_c_str()), (INTERNAL, c"a bug in cmm: oh\\0no"));
    }
}
