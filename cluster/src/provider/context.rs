//! What a provider's sessions and requests share.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use cmm_job::{Engine, Name};
use cmm_runtime::RunConfig;

use super::availability::AvailabilityPolicy;
use super::cache::PartCache;
use super::machine;
use super::shares::ResourceShares;
use crate::common::lock;
use crate::log::LogLine;
use crate::network::NetworkHandles;
use crate::pipe::WorkerSettings;

/// The memory of a machine that does not say.
const UNKNOWN_MEMORY: u64 = 8 << 30;

/// What a machine's owner offers.
pub struct ProviderConfig {
    /// Without one, the host's name and the process's number.
    pub name: Option<Name>,
    /// It serves the jobs of this zone, beside those of none.
    pub zone: Option<Name>,
    /// Where it listens in a swarm, if not on a free port of each IPv4 address.
    pub listen: Vec<SocketAddr>,
    /// Without a number, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// What runs the microtasks.
    pub engine: Engine,
    /// The OpenCL device, if not the best.
    pub device: Option<usize>,
    /// The line for its log that says which devices it uses.
    pub devices: String,
    /// The bytes that all jobs together may take, if not half of what the machine or its control group has.
    pub memory: Option<u64>,
    /// The share of the time that each thread may work for, up to 1.
    pub cpu_limit: f64,
    /// When to hand all work back.
    pub availability: AvailabilityPolicy,
    /// Gives the command that starts a process which calls [`worker::serve`](crate::worker::serve).
    pub launcher: fn() -> std::process::Command,
    /// How long a request on `cmm.invoke` may take.
    pub timeout_of: fn(&[u8]) -> Duration,
    /// How long the owner lets one take, whatever it asks for.
    pub max_request_time: Option<Duration>,
    /// Takes lines for the owner. The note `ready` says that it serves.
    pub log: fn(LogLine),
    /// Makes the provider leave, once it is set.
    pub stop: Arc<AtomicBool>,
}

/// What a provider's tasks share.
pub(super) struct ProviderContext {
    pub networks: NetworkHandles,
    pub name: Name,
    pub config: ProviderConfig,
    pub settings: WorkerSettings,
    /// In steps per second and thread, once it has been measured.
    pub speed: AtomicU64,
    pub cache: Mutex<PartCache>,
    shares: Mutex<ResourceShares>,
}

impl ProviderContext {
    pub fn new(networks: NetworkHandles, config: ProviderConfig) -> ProviderContext {
        let cores = RunConfig { threads: config.threads, ..RunConfig::default() }.cores();
        let threads = NonZeroUsize::new(cores).unwrap_or(NonZeroUsize::MIN);
        let memory = config.memory.unwrap_or_else(|| machine::memory().unwrap_or(UNKNOWN_MEMORY) / 2);
        let host: String = machine::host_name().chars().filter(char::is_ascii).take(40).collect();
        let name = config.name.clone().or(format!("{host}-{}", std::process::id()).parse().ok());
        ProviderContext {
            networks,
            name: name.expect("that name is short and not empty"),
            settings: WorkerSettings { engine: config.engine.to_string(), device: config.device, threads, memory },
            speed: AtomicU64::new(0),
            cache: Mutex::default(),
            shares: Mutex::new(ResourceShares::new(threads.get(), config.cpu_limit, memory)),
            config,
        }
    }

    pub fn shares(&self) -> MutexGuard<'_, ResourceShares> {
        lock(&self.shares)
    }

    pub fn speed(&self) -> u64 {
        self.speed.load(Ordering::Relaxed)
    }

    pub fn note(&self, text: impl Into<String>) {
        (self.config.log)(LogLine::Note(text.into()));
    }

    pub fn warn(&self, text: String) {
        (self.config.log)(LogLine::Warning(text));
    }

    pub fn is_stopped(&self) -> bool {
        self.config.stop.load(Ordering::Relaxed)
    }
}
