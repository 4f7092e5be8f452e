//! How consumers and providers find each other. These are JSON, and later releases only add members, so that any two
//! releases can tell whether they fit.

use serde::{Deserialize, Serialize};

use crate::Name;
use crate::subjects::Id;

/// The versions of all that crosses in a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Versions {
    /// Of frames, letters, orders, news and the stored form of a job.
    protocol: u32,
    module: u32,
    snapshot: u32,
}

impl Versions {
    pub const OURS: Versions = Versions {
        protocol: 2,
        module: cmm_vm::bytecode::FORMAT_VERSION,
        snapshot: cmm_vm::snapshot::SNAPSHOT_VERSION,
    };

    /// Why this release cannot serve a job with these versions, if it cannot.
    pub fn objection(self) -> Option<String> {
        let Versions { protocol, module, snapshot } = Versions::OURS;
        let all = [
            ("protocol", self.protocol, protocol),
            ("module", self.module, module),
            ("snapshot", self.snapshot, snapshot),
        ];
        let (what, theirs, ours) = all.into_iter().find(|(_, theirs, ours)| theirs > ours)?;
        Some(format!("the job has {what} version {theirs}, but the provider's release knows only up to {ours}"))
    }
}

/// A consumer calls for providers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Announcement {
    pub job: Id,
    pub versions: Versions,
    pub min_speed: u64,
}

/// A provider opens a session, or says why it does not.
#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    pub session: Id,
    pub name: Name,
    pub zone: Option<Name>,
    pub speed: u64,
    pub objection: Option<String>,
}

pub(crate) fn to_json(value: &impl Serialize) -> bytes::Bytes {
    serde_json::to_vec(value).expect("these types have only texts as keys").into()
}
