//! What providers and consumers say of themselves when they are asked.

use cmm_job::Name;
use serde::{Deserialize, Serialize};

/// What a provider says of itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProviderStatus {
    /// Its name.
    pub name: Name,
    /// Its zone, if it is in one.
    pub zone: Option<Name>,
    /// The threads that it offers.
    pub threads: usize,
    /// The steps per second of each, or of its device, under its limit on the processor.
    pub speed: u64,
    /// How many threads are busy.
    pub load: usize,
    /// How many jobs it serves.
    pub jobs: usize,
    /// Those on `cmm.invoke` that it holds.
    #[serde(default)]
    pub requests: RequestsStatus,
    /// Its engine.
    pub engine: Name,
    /// The bytes of memory that its jobs may take.
    pub memory: u64,
    /// False while it takes no work.
    pub available: bool,
    /// Why it takes none, in a few words.
    pub reason: Option<Name>,
}

/// The requests that a provider holds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RequestsStatus {
    /// How many run.
    pub running: usize,
    /// How many wait for their turn.
    pub waiting: usize,
    /// The seconds since the oldest came, or 0 if there is none.
    pub oldest: u64,
}

/// What a consumer says of its job. There is nothing of the program or its data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobStatus {
    /// A random name, which lasts for one run.
    pub id: Name,
    /// The zone that it is kept to, if any.
    pub zone: Option<Name>,
    /// The round that it is in, from 0.
    pub round: u64,
    /// All that it has.
    pub rounds: u64,
    /// The microtasks of this round that have ended.
    pub finished: u64,
    /// All that the round runs.
    pub microtasks: u64,
    /// How many providers serve it.
    pub providers: usize,
}

/// One answer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "their contents say it")]
pub enum StatusReply {
    Provider(ProviderStatus),
    Job(JobStatus),
}
