//! `cmm._native`: what the Python package needs of Rust. `cmm/_native.pyi` lists it.

mod arrays;
mod error;
mod executor;
mod run;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

use crate::error::raised;

#[pyclass(frozen)]
struct Program(cmm::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python<'_>, module: &[u8]) -> PyResult<Program> {
        py.detach(|| cmm::Program::from_bytes(module)).map(Program).map_err(raised)
    }

    fn __bytes__(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }

    fn warnings(&self) -> &str {
        self.0.warnings()
    }
}

#[pyfunction]
fn compile(py: Python<'_>, source: &str, check_numbers: bool) -> PyResult<Program> {
    py.detach(|| cmm::Compiler::new().check_numbers(check_numbers).compile(source)).map(Program).map_err(raised)
}

#[pyfunction]
fn load(py: Python<'_>, path: PathBuf, check_numbers: bool) -> PyResult<Program> {
    py.detach(|| cmm::Compiler::new().check_numbers(check_numbers).load(path)).map(Program).map_err(raised)
}

#[pyfunction]
fn command_line(interpreter: PathBuf, words: Vec<OsString>) {
    cmmc::main(cmmc::CommandLine { interpreter: Some(interpreter), words })
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Program, command_line, compile,
        executor::{ExecutorBridge, RequestRunner},
        load,
        run::Job,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
