//! The options that name a server, and those that say how a job uses its providers.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use cmm_cluster::{Connection, Name, Quality};
use cmm_vm::{Scalar, Value};

use crate::failure::{Failure, Result};
use crate::number;

const MOST_REPLICAS: u64 = 100;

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
    /// Send neither work nor data to a provider outside this zone
    #[arg(long, value_name = "Z", requires = "server")]
    pub zone: Option<Name>,
    /// Take a result only once K providers have given the same bits
    #[arg(long, value_name = "K", value_parser = replicas, allow_negative_numbers = true, requires = "server")]
    pub replicas: Option<NonZeroU32>,
    /// Leave out providers with fewer steps per second and thread, as `cmmc status` lists them
    #[arg(long, value_name = "X", value_parser = speed, allow_negative_numbers = true, requires = "server")]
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
    pub fn quality(&self) -> Quality {
        let mut quality = Quality::default();
        quality.zone = self.zone.clone();
        quality.min_speed = self.min_speed.unwrap_or(0);
        quality.terms.local = !self.no_local;
        quality.terms.replicas = self.replicas.unwrap_or(NonZeroU32::MIN);
        quality.terms.snapshot_every = self.snapshot_every;
        quality
    }
}

pub fn failure(error: cmm_cluster::Error) -> Failure {
    Failure::with_status(error.status(), error)
}

fn replicas(text: &str) -> Result<NonZeroU32, String> {
    number::count_between(text, 1, MOST_REPLICAS).map(|count| NonZeroU32::MIN.saturating_add(count as u32 - 1))
}

fn speed(text: &str) -> Result<u64, String> {
    match number::value(text, Scalar::Double) {
        Ok(Value::Double(speed)) if speed >= 0.0 => Ok(speed as u64),
        _ => Err("expected steps per second, such as 2e9".into()),
    }
}
