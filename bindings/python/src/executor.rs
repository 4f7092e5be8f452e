//! Both ends of a job whose work goes to an executor. `cmm._executor` carries what they exchange.

use std::sync::{Mutex, PoisonError};

use cmm::internal::{DriverError, in_standard_mode};
use cmm_cluster::executor::{self, ExecutorHandle, RequestError};
use cmm_runtime::checkpoint;
use pyo3::prelude::*;

use crate::error::{Error, InputError, raised};

#[pyclass(frozen)]
pub struct ExecutorBridge {
    bridge: Mutex<executor::ExecutorBridge>,
    pub handle: ExecutorHandle,
}

#[pymethods]
impl ExecutorBridge {
    #[new]
    fn new(workers: u64, max_workers: u64) -> ExecutorBridge {
        let (bridge, handle) = executor::ExecutorBridge::new(workers, max_workers);
        ExecutorBridge { bridge: Mutex::new(bridge), handle }
    }

    fn requests(&self, py: Python<'_>) -> PyResult<Vec<(u64, Vec<u8>)>> {
        let requests =
            py.detach(|| in_standard_mode(|| self.bridge.lock().unwrap_or_else(PoisonError::into_inner).requests()));
        requests.map_err(|error| Error::new_err(format!("the executor has given what makes no sense: {error}")))
    }

    fn respond(&self, number: u64, response: &[u8]) {
        self.handle.respond(number, response.to_vec());
    }

    fn close(&self) {
        self.handle.close();
    }
}

#[pyclass(frozen)]
pub struct RequestRunner(executor::RequestRunner);

#[pymethods]
impl RequestRunner {
    /// An engine for a device is the consumer's own, as an executor uses CPUs.
    #[new]
    fn new(py: Python<'_>, job: &[u8], engine: &str) -> PyResult<RequestRunner> {
        let engine = engine.parse::<cmm::Engine>().map_err(|error| InputError::new_err(error.to_string()))?;
        let stored = py.detach(|| in_standard_mode(|| checkpoint::from_bytes(job)));
        let (state, _) = stored.map_err(|error| InputError::new_err(error.to_string()))?;
        let engine = if engine.is_gpu() { cmm::Engine::Auto } else { engine };
        Ok(RequestRunner(executor::RequestRunner::new(state.job().clone(), engine)))
    }

    fn run(&self, py: Python<'_>, request: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| in_standard_mode(|| self.0.run(request.to_vec()))).map_err(|error| match error {
            RequestError::Run(error) => raised(DriverError::Run(error).into()),
            other => Error::new_err(other.to_string()),
        })
    }
}
