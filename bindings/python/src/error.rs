//! Turns errors into the exceptions of `cmm._errors`.

use pyo3::prelude::*;

pyo3::import_exception!(cmm._errors, Error);
pyo3::import_exception!(cmm._errors, CompileError);
pyo3::import_exception!(cmm._errors, Trap);
pyo3::import_exception!(cmm._errors, InputError);
pyo3::import_exception!(cmm._errors, Timeout);
pyo3::import_exception!(cmm._errors, Paused);

pub fn raised(error: cmm::Error) -> PyErr {
    let message = error.to_string();
    match error {
        cmm::Error::Compile(error) => CompileError::new_err((message, error.file().to_owned(), error.line())),
        cmm::Error::Trap(trap) => Trap::new_err((message, trap.file().to_owned(), trap.line(), trap.microtask())),
        cmm::Error::Refused(_) => InputError::new_err(message),
        cmm::Error::Io(error) => error.into(),
        cmm::Error::Timeout => Timeout::new_err(message),
        cmm::Error::Paused(_) => Paused::new_err(message),
        _ => Error::new_err(message),
    }
}
