//! What is sent to an executor.

use bytes::Bytes;
use cmm_protocol::Message;
use serde::{Deserialize, Serialize};

pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A work unit, with all that is needed beside the job to run it.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkRequest {
    pub release: String,
    pub round: u64,
    pub input: Bytes,
    /// An encoded [`ToProvider`].
    #[serde(skip)]
    pub instruction: Bytes,
}

impl Message for WorkRequest {
    fn body_mut(&mut self) -> Option<&mut Bytes> {
        Some(&mut self.instruction)
    }
}
