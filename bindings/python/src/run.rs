//! Runs a job with the interpreter unlocked, and lets signals and listeners in between.

use std::sync::{Arc, Mutex, PoisonError};

use cmm::Control;
use cmm::internal::JobSpec;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays;
use crate::error::raised;
use crate::executor::ExecutorBridge;
use crate::program::Program;

/// A job that is ready to run once.
#[pyclass(frozen)]
pub struct Job {
    job: cmm::Job,
    options: cmm::Options,
    stop_state: Arc<StopState>,
}

struct StopState {
    control: Control,
    /// Whether a pause saves the job.
    is_saved: bool,
    /// The exceptions from a signal's handler, a listener or an executor, until the run is over. Their tracebacks lead
    /// back to the job, by a cycle that Python could not see.
    exceptions: Mutex<Option<Vec<PyErr>>>,
}

impl StopState {
    fn stop(&self, exception: PyErr) {
        if let Some(exceptions) = &mut *self.exceptions.lock().unwrap_or_else(PoisonError::into_inner) {
            exceptions.push(exception);
        }
        if self.is_saved { self.control.pause() } else { self.control.cancel() }
    }
}

#[pymethods]
impl Job {
    #[new]
    fn new(
        program: &Program,
        inputs: &Bound<'_, PyDict>,
        each: &Bound<'_, PyDict>,
        options: &Bound<'_, PyDict>,
        bridge: Option<&ExecutorBridge>,
    ) -> PyResult<Job> {
        let mut spec = JobSpec::new(&program.0);
        for (name, text) in options {
            if !spec.set(name.extract()?, text.extract()?).map_err(raised)? {
                return Err(PyTypeError::new_err(format!("run() got an unexpected keyword argument '{name}'")));
            }
        }
        for (values, varies) in [(inputs, false), (each, true)] {
            values.iter().try_for_each(|(name, value)| arrays::bind(&mut spec, name.extract()?, varies, &value))?;
        }
        if let Some(bridge) = bridge {
            spec.use_executor(bridge.handle.clone());
        }
        let stop_state = Arc::new(StopState {
            control: Control::new(),
            is_saved: spec.is_saved(),
            exceptions: Mutex::new(Some(Vec::new())),
        });
        let (job, options) = spec.finish().map_err(raised)?;
        Ok(Job { job, options: options.control(&stop_state.control), stop_state })
    }

    fn __bytes__(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.job.to_bytes())
    }

    /// Makes the run raise this.
    fn stop(&self, exception: Bound<'_, PyAny>) {
        self.stop_state.stop(PyErr::from_value(exception));
    }

    fn run<'py>(&self, py: Python<'py>, listener: Py<PyAny>) -> PyResult<(Bound<'py, PyAny>, Option<usize>)> {
        let listener = Arc::new((listener, Arc::clone(&self.stop_state)));
        let for_warnings = Arc::clone(&listener);
        let options = self.options.clone().on_warning(move |warning| {
            call(&for_warnings, |listener| listener.call_method1("warning", (warning,)));
        });
        let options =
            options.on_progress(move |&cmm::Progress { finished, microtasks, round, rounds, steps, .. }| {
                call(&listener, |listener| {
                    listener.call_method1("progress", (finished, microtasks, round, rounds, steps))
                });
            });
        let ended = py.detach(|| self.job.run(&options));
        let exceptions = self.stop_state.exceptions.lock().unwrap_or_else(PoisonError::into_inner).take();
        let exception = exceptions.into_iter().flatten().next();
        let output = exception.map_or_else(|| ended.map_err(raised), Err)?;
        let columns = output.columns();
        Ok((arrays::result(py, output)?, columns))
    }
}

fn call(
    (listener, stop_state): &(Py<PyAny>, Arc<StopState>),
    tell: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
) {
    Python::attach(|py| {
        if let Err(exception) = py.check_signals().and_then(|()| tell(listener.bind(py))) {
            stop_state.stop(exception);
        }
    });
}
