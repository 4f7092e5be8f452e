//! Small pieces that consumers and providers need on every network.

use std::time::Duration;

use bytes::Bytes;
use cmm_protocol::Link;
use cmm_protocol::discovery::Id;
use serde::Serialize;

/// Bytes that nobody can guess.
pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives random numbers");
    bytes
}

/// A name for a job or a session that nobody can guess.
pub(crate) fn new_id() -> Id {
    format!("{:032x}", u128::from_le_bytes(random_bytes())).try_into().expect("these are letters and digits")
}

pub(crate) fn to_json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("these types have only texts as keys").into()
}

/// What a network calls the two ends of a link, and the largest frame that it carries.
pub(crate) struct LinkEnds {
    pub own: String,
    pub other: String,
    pub max_frame_bytes: usize,
}

impl LinkEnds {
    pub fn link(&self, max_message_bytes: u64, now: Duration) -> Link {
        Link::new(&self.own, &self.other, self.max_frame_bytes, max_message_bytes, now)
    }
}

/// Whether a provider's worker can be given up on for being slow, which it can unless the environment has
/// `CMM_NO_WORKER_TIMEOUT`. Workers run at low priority, so on a crowded machine a sound one can seem to have stalled.
pub(crate) fn workers_may_stall() -> bool {
    std::env::var_os("CMM_NO_WORKER_TIMEOUT").is_none()
}
