//! The options that name a server, and those that say how a job uses its providers.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use cmm_cluster::{Connection, Name, Quality};
use cmm_runtime::{Placement, PlacementRequest, State};

use crate::failure::{Failure, Result};
use crate::number;

#[derive(Args)]
pub struct Server {
    /// The NATS server, such as nats://host:4222 or tls://user:password@host; several may stand between commas
    // It has no parser, as clap would repeat a bad one with its password.
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// A NATS credentials file, or a file with an NKey seed or with USER:PASSWORD
    #[arg(long, value_name = "FILE", requires = "server")]
    pub creds: Option<PathBuf>,
    /// Require TLS, and trust the certificates in this PEM file in place of the system's
    #[arg(long, value_name = "FILE", requires = "server")]
    pub tls_ca: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Many machines")]
pub struct Providers {
    #[command(flatten)]
    pub server: Server,
    /// Leave all the work to providers
    #[arg(long, requires = "server")]
    pub no_local: bool,
    /// Send neither work nor data to a provider outside this zone [default: the checkpoint's]
    #[arg(long, value_name = "Z", requires = "server")]
    pub zone: Option<Name>,
    /// Let the job in a checkpoint leave its zone
    #[arg(long, requires = "server")]
    pub any_zone: bool,
    /// Take a result only once K providers have given the same bits [default: the checkpoint's, or 1]
    #[arg(long, value_name = "K", value_parser = number::replicas, allow_negative_numbers = true, requires = "server")]
    pub replicas: Option<NonZeroU32>,
    /// Leave out providers with fewer steps per second and thread, as `cmmc status` lists them
    #[arg(long, value_name = "X", value_parser = number::speed, allow_negative_numbers = true, requires = "server")]
    pub min_speed: Option<u64>,
    /// Have providers save running microtasks this often [default: as often as their size allows]
    #[arg(long, value_name = "TIME", value_parser = number::time, allow_hyphen_values = true, requires = "server")]
    pub snapshot_every: Option<Duration>,
}

impl Server {
    /// Connects, if a server is named.
    pub fn connect(&self) -> Result<Option<Connection>> {
        self.server.as_ref().map(|_| self.require()).transpose()
    }

    pub fn require(&self) -> Result<Connection> {
        let url = self.server.clone().ok_or_else(|| Failure::refused("--server URL is missing"))?;
        let server = cmm_cluster::Server { url, credentials: self.creds.clone(), tls_roots: self.tls_ca.clone() };
        Connection::open(&server).map_err(failure)
    }
}

impl Providers {
    /// What these options and the job's state ask of providers. The state keeps the zone and the replicas.
    pub fn quality(&self, state: &mut State) -> Result<Quality> {
        let zone = self.zone.as_ref().map(|zone| zone.as_str().to_owned());
        let request = PlacementRequest { zone, any_zone: self.any_zone, replicas: self.replicas };
        let Placement { zone, replicas } = state.place(&request).map_err(Failure::refused)?;
        let mut quality = Quality::default();
        let zone = zone.map(Name::try_from).transpose();
        quality.zone = zone.map_err(|cause| Failure::refused(format_args!("the job's zone is refused: {cause}")))?;
        quality.min_speed = self.min_speed.unwrap_or(0);
        quality.terms.local = !self.no_local;
        quality.terms.replicas = replicas;
        quality.terms.snapshot_every = self.snapshot_every;
        Ok(quality)
    }
}

pub fn failure(error: cmm_cluster::Error) -> Failure {
    Failure::with_status(error.status(), error)
}

/// A message without the secrets that it repeats of a URL on the command line, as when `--server` is forgotten. There
/// is none if it repeats none.
pub fn scrubbed(message: &str) -> Option<String> {
    let mut scrubbed = None;
    for word in crate::launch::words().filter_map(|word| word.into_string().ok()) {
        let Some((secret, _)) = word.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')) else { continue };
        // A message may cut the word short.
        let starts = secret.char_indices().rev().map(|(at, last)| format!("://{}", &secret[..at + last.len_utf8()]));
        let text: &str = scrubbed.as_deref().unwrap_or(message);
        let is_telling = |start: &String| start.len() == secret.len() + 3 || start[3..].contains(':');
        if let Some(shown) = starts.filter(is_telling).find(|start| text.contains(start)) {
            scrubbed = Some(text.replace(&shown, "://…"));
        }
    }
    scrubbed
}
