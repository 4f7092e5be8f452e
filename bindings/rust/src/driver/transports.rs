//! A run's ways to other machines.

use std::sync::{Arc, Mutex, PoisonError};

pub use cmm_cluster::executor::ExecutorHandle;
pub use cmm_cluster::gateway::Invitation;
use cmm_cluster::{ConsumerHandle, Network};
use cmm_job::options::ServerOptions;
use cmm_runtime::{Run, RunError};

use super::error::DriverError;

/// The providers that a server, a swarm or an invitation has given a run.
#[derive(Clone)]
pub struct Providers(Arc<Mutex<ConsumerHandle>>);

impl Providers {
    pub(super) fn announce<E>(
        options: &ServerOptions,
        invitation: Option<Invitation>,
        run: &mut Run,
    ) -> Result<Providers, DriverError<E>> {
        on_own_thread(|| Network::new(options).consume(run, invitation))
            .map(|consumer| Providers(Arc::new(Mutex::new(consumer))))
    }

    /// Ends their sessions and takes the job's data off the server, from any thread. It gives the warnings that
    /// have come too late for the run.
    pub fn disconnect(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).stop()
    }
}

/// A thread that belongs to the host's own Tokio runtime must not enter ours.
fn on_own_thread<T: Send, E>(work: impl FnOnce() -> Result<T, cmm_cluster::Error> + Send) -> Result<T, DriverError<E>> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work);
        let thread = thread.map_err(|error| DriverError::Run(RunError::Thread(error)))?;
        let result = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        result.map_err(|error| DriverError::Server(error.status(), error.to_string()))
    })
}
