//! The providers of a server, and which of them a job may use.

use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use cmm_runtime::remote::{Fleet, Terms};
use cmm_runtime::{PlacementRequest, State, Warning};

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
    pub(crate) placement: PlacementRequest,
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

    /// Sends neither work nor data to a provider outside this zone. A checkpoint or a paused job keeps it.
    pub fn zone(mut self, zone: impl Into<String>) -> Self {
        self.placement.zone = Some(zone.into());
        self
    }

    /// Lets a stored or paused job leave its zone. One of format version 1 needs this or a [zone](Server::zone).
    pub fn any_zone(mut self) -> Self {
        self.placement.any_zone = true;
        self
    }

    /// Takes a result only once so many providers, one at least, have given the same bits. A checkpoint or a paused
    /// job keeps the number.
    pub fn replicas(mut self, replicas: u32) -> Self {
        self.placement.replicas = Some(NonZeroU32::new(replicas).unwrap_or(NonZeroU32::MIN));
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

    /// Calls for providers, which work until the second value is called or dropped. The state keeps the zone and the
    /// replicas.
    #[cfg(feature = "server")]
    pub(crate) fn engage(&self, state: &mut State) -> Result<(Fleet, impl FnOnce() -> Option<Warning> + use<>), Error> {
        let placement = state.place(&self.placement).map_err(Error::refused)?;
        let (job, mut quality) = (state.job(), cmm_cluster::Quality::default());
        let zone = placement.zone.as_deref().map(str::parse).transpose();
        quality.zone = zone.map_err(|cause| Error::Refused(format!("the zone is refused: {cause}")))?;
        (quality.min_speed, quality.terms) = (self.min_speed, self.terms);
        quality.terms.replicas = placement.replicas;
        let (url, credentials, tls_roots) = (self.url.clone(), self.creds.clone(), self.tls_ca.clone());
        let engage = || {
            cmm_cluster::Connection::open(&cmm_cluster::Server { url, credentials, tls_roots })?.engage(job, &quality)
        };
        // A thread that belongs to the host's own Tokio runtime must not enter ours.
        let mut engagement = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, engage);
            let thread = thread.map_err(|error| Error::of_run(cmm_runtime::RunError::Thread(error)))?;
            let engaged = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            engaged.map_err(|error| Error::with_status(error.status(), error))
        })?;
        Ok((engagement.fleet(), move || engagement.end()))
    }

    #[cfg(not(feature = "server"))]
    pub(crate) fn engage(&self, _: &mut State) -> Result<(Fleet, impl FnOnce() -> Option<Warning> + use<>), Error> {
        Err::<(Fleet, fn() -> _), _>(Error::Unavailable("this build was made without the feature `server`".into()))
    }
}

/// Leaves out the URL, which may hold a secret.
impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("placement", &self.placement).field("terms", &self.terms).finish_non_exhaustive()
    }
}
