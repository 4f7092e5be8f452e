//! Who is on a server or in a swarm.

use cmm_protocol::status::{JobStatus, ProviderStatus};
use serde::{Deserialize, Serialize};

/// All that have answered.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The providers.
    pub providers: Vec<ProviderStatus>,
    /// The running jobs.
    pub jobs: Vec<JobStatus>,
}

impl Status {
    /// Adds those that were reached in another way, and puts all in order of name. Who is in both counts once.
    pub(crate) fn merge(&mut self, mut other: Status) {
        other.providers.retain(|new| self.providers.iter().all(|known| known.name != new.name));
        self.providers.append(&mut other.providers);
        self.providers.sort_by(|one, other| one.name.cmp(&other.name));
        self.jobs.append(&mut other.jobs);
        self.jobs.sort_by(|one, other| one.id.cmp(&other.id));
        self.jobs.dedup_by(|one, other| one.id == other.id);
    }
}
