//! The providers of a server or a swarm, and which of them a job may use.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use cmm_job::options::{Secret, ServerOptions};

/// A NATS server at which providers meet. Each run connects to it anew. The methods mean what the options of
/// `cmmc run` with those names do.
///
/// ```no_run
/// let server = cmm::Server::new("tls://hub").creds("lab.creds").zone("lab").replicas(2);
/// let job = cmm::load("pi.cmm")?.job().runs(1_000_000_000_000).reduce([cmm::Reducer::Mean]).build()?;
/// let output = job.run(&cmm::Options::new().server(server))?;
/// # Ok::<(), cmm::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Server(pub(crate) ServerOptions);

impl Default for Server {
    fn default() -> Server {
        Server::new("")
    }
}

impl Server {
    /// The server at this URL, which may hold credentials.
    pub fn new(url: impl Into<String>) -> Server {
        Server(ServerOptions { server: Some(Secret(url.into())), ..ServerOptions::default() })
    }

    /// Takes the credentials from a NATS credentials file, or one with an NKey seed or `USER:PASSWORD`.
    pub fn creds(self, path: impl Into<PathBuf>) -> Self {
        Server(ServerOptions { creds: Some(path.into()), ..self.0 })
    }

    /// Requires TLS, and trusts the certificates in this file.
    pub fn tls_ca(self, path: impl Into<PathBuf>) -> Self {
        Server(ServerOptions { tls_ca: Some(path.into()), ..self.0 })
    }
}

/// A swarm: machines with one key, which find each other without a server. Each run joins it anew. The methods mean what
/// the options of `cmmc run` with those names do.
///
/// ```no_run
/// let swarm = cmm::Swarm::new("office.key").peer("192.0.2.7:4711");
/// let job = cmm::load("pi.cmm")?.job().runs(1_000_000_000_000).reduce([cmm::Reducer::Mean]).build()?;
/// let output = job.run(&cmm::Options::new().swarm(swarm))?;
/// # Ok::<(), cmm::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Swarm(pub(crate) ServerOptions);

impl Swarm {
    /// The swarm whose key is in this file, which `cmmc swarm new` has made.
    pub fn new(key: impl Into<PathBuf>) -> Swarm {
        Swarm(ServerOptions { swarm: Some(key.into()), ..ServerOptions::default() })
    }

    /// Adds a member that multicast does not reach, as `HOST:PORT`. Any one leads to all the others.
    pub fn peer(mut self, address: impl Into<String>) -> Self {
        self.0.peer.push(address.into());
        self
    }
}

/// The choices that a server and a swarm have alike. In a run with both, each holds for all providers.
macro_rules! provider_choices {
    ($($type:ident),+) => {$(
        impl $type {
            /// Leaves all the work to providers. While too few fit, a run warns and waits.
            pub fn no_local(mut self) -> Self {
                self.0.no_local = true;
                self
            }

            /// Sends neither work nor data to a provider outside this zone. A checkpoint or a paused job keeps it.
            pub fn zone(mut self, zone: impl Into<String>) -> Self {
                self.0.zone = Some(zone.into());
                self
            }

            /// Lets a stored or paused job leave its zone. One of format version 1 needs this or a [zone](Self::zone).
            pub fn any_zone(mut self) -> Self {
                self.0.any_zone = true;
                self
            }

            /// Takes a result only once so many providers, one at least, have given the same bits. A checkpoint or a paused
            /// job keeps the number.
            pub fn replicas(mut self, replicas: u32) -> Self {
                self.0.replicas = Some(NonZeroU32::new(replicas).unwrap_or(NonZeroU32::MIN));
                self
            }

            /// Leaves out providers with fewer steps per second and thread.
            pub fn min_speed(self, min_speed: u64) -> Self {
                Self(ServerOptions { min_speed: Some(min_speed), ..self.0 })
            }

            /// Says whether providers may keep the module and inputs for later jobs. By default they may, except in a zone.
            pub fn keep_data(mut self, keeps: bool) -> Self {
                self.0.keep_data = Some(keeps);
                self
            }

            /// Has providers save running microtasks this often, in place of as often as their size allows.
            pub fn snapshot_every(mut self, interval: Duration) -> Self {
                self.0.snapshot_every = Some(interval);
                self
            }
        }
    )+};
}

provider_choices!(Server, Swarm);
