//! The providers of a server, and which of them a job may use.

use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use cmm_runtime::remote::{Fleet, Terms};

use crate::Error;

/// A NATS server at which providers meet. Each run connects to it anew. The methods mean what the options of
/// `cmmc run` with those names do.
///
/// ```no_run
/// let server = cmm::Server::new("tls://hub").creds("lab.creds").zone("lab").replicas(2);
/// let job = cmm::load("pi.cmm")?.job().runs(1_000_000_000_000).reduce([cmm::Reducer::Mean]).build()?;
/// let output = job.run(&cmm::Options::new().server(server))?;
/// # Ok::<(), cmm::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Server {
    pub(crate) url: String,
    pub(crate) creds: Option<PathBuf>,
    pub(crate) tls_ca: Option<PathBuf>,
    pub(crate) zone: Option<String>,
    pub(crate) min_speed: u64,
    pub(crate) terms: Terms,
}

impl Server {
    /// The server at this URL, which may hold credentials.
    pub fn new(url: impl Into<String>) -> Server {
        Server { url: url.into(), ..Server::default() }
    }

    /// Takes the credentials from a NATS credentials file, or one with an NKey seed or `USER:PASSWORD`.
    pub fn creds(self, path: impl Into<PathBuf>) -> Self {
        Server { creds: Some(path.into()), ..self }
    }

    /// Requires TLS, and trusts the certificates in this file.
    pub fn tls_ca(self, path: impl Into<PathBuf>) -> Self {
        Server { tls_ca: Some(path.into()), ..self }
    }

    /// Leaves all the work to providers. While too few fit, a run warns and waits.
    pub fn no_local(mut self) -> Self {
        self.terms.local = false;
        self
    }

    /// Sends neither work nor data to a provider outside this zone.
    pub fn zone(self, zone: impl Into<String>) -> Self {
        Server { zone: Some(zone.into()), ..self }
    }

    /// Takes a result only once so many providers, one at least, have given the same bits.
    pub fn replicas(mut self, replicas: u32) -> Self {
        self.terms.replicas = NonZeroU32::new(replicas).unwrap_or(NonZeroU32::MIN);
        self
    }

    /// Leaves out providers with fewer steps per second and thread.
    pub fn min_speed(self, min_speed: u64) -> Self {
        Server { min_speed, ..self }
    }

    /// Has providers save running microtasks this often, in place of as often as their size allows.
    pub fn snapshot_every(mut self, interval: Duration) -> Self {
        self.terms.snapshot_every = Some(interval);
        self
    }

    /// Calls for providers, which work until the second value is dropped.
    #[cfg(feature = "server")]
    pub(crate) fn engage(&self, job: &cmm_runtime::Job) -> Result<(Fleet, impl Sized + use<>), Error> {
        let mut quality = cmm_cluster::Quality::default();
        let zone = self.zone.as_deref().map(str::parse).transpose();
        quality.zone = zone.map_err(|cause| Error::Refused(format!("the zone is refused: {cause}")))?;
        (quality.min_speed, quality.terms) = (self.min_speed, self.terms);
        let (url, credentials, tls_roots) = (self.url.clone(), self.creds.clone(), self.tls_ca.clone());
        let engage = || {
            cmm_cluster::Connection::open(&cmm_cluster::Server { url, credentials, tls_roots })?.engage(job, &quality)
        };
        // A thread that belongs to the host's own Tokio runtime must not enter ours.
        let engagement = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, engage);
            let thread = thread.map_err(|error| Error::of_run(cmm_runtime::RunError::Thread(error)))?;
            let engaged = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            engaged.map_err(|error| Error::with_status(error.status(), error))
        })?;
        Ok((engagement.fleet(), engagement))
    }

    #[cfg(not(feature = "server"))]
    pub(crate) fn engage(&self, _: &cmm_runtime::Job) -> Result<(Fleet, ()), Error> {
        Err(Error::Unavailable("this build was made without the feature `server`".into()))
    }
}

/// Leaves out the URL, which may hold a secret.
impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("zone", &self.zone).field("terms", &self.terms).finish_non_exhaustive()
    }
}
