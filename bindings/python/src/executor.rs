//! Both ends of a job whose work goes to an executor. `cmm._executor` carries what they exchange.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cmm::internal::{self, Draft, Letterbox};
use pyo3::prelude::*;

use crate::error::{Error, raised};

#[pyclass(frozen)]
pub struct Courier {
    courier: Mutex<internal::Courier>,
    letterbox: Letterbox,
}

impl Courier {
    fn lock(&self) -> MutexGuard<'_, internal::Courier> {
        self.courier.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn serve(&self, draft: &mut Draft) -> Result<(), cmm::Error> {
        draft.send_out(&self.lock())
    }
}

#[pymethods]
impl Courier {
    #[new]
    fn new(first: u64, most: u64) -> Courier {
        let (courier, letterbox) = internal::Courier::new(first, most);
        Courier { courier: Mutex::new(courier), letterbox }
    }

    fn errands(&self, py: Python<'_>) -> PyResult<Vec<(u64, Vec<u8>)>> {
        let errands = py.detach(|| internal::in_standard_mode(|| self.lock().errands()));
        errands.map_err(|error| Error::new_err(format!("the executor has given what makes no sense: {error}")))
    }

    fn answer(&self, number: u64, answer: &[u8]) {
        self.letterbox.answer(number, answer.to_vec());
    }

    fn close(&self) {
        self.letterbox.close();
    }
}

#[pyclass(frozen)]
pub struct Errands(internal::Errands);

#[pymethods]
impl Errands {
    #[new]
    fn new(py: Python<'_>, job: &[u8], engine: &str) -> PyResult<Errands> {
        py.detach(|| internal::Errands::new(job, engine)).map(Errands).map_err(raised)
    }

    fn run(&self, py: Python<'_>, errand: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.run(errand)).map_err(raised)
    }
}
