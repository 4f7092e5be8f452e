//! How consumers and providers find each other. These messages travel as JSON, and later releases only add members, so
//! that any two releases can tell whether they fit.

use std::fmt;
use std::time::Duration;

use cmm_job::Name;
use serde::{Deserialize, Serialize};

use crate::options::RemoteOptions;
use crate::parts::PartId;
use crate::status::JobStatus;

const MAX_ID_BYTES: usize = 64;

/// The random name of a job or a session. It has only letters and digits, so it can stand in an address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Id, Self::Error> {
        let is_valid =
            (1..=MAX_ID_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_valid { Ok(Id(text)) } else { Err("expected letters and digits") }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The versions of all that crosses in a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    /// Of frames, messages and the stored form of a job.
    protocol: u32,
    module: u32,
    snapshot: u32,
}

impl Versions {
    /// Those of this release.
    pub const OURS: Versions = Versions {
        protocol: 6,
        module: cmm_vm::bytecode::FORMAT_VERSION,
        snapshot: cmm_vm::snapshot::SNAPSHOT_VERSION,
    };

    /// Why this release cannot serve a job with these versions, if it cannot. It reads older formats, but speaks only
    /// its own protocol.
    pub fn decline_reason(self) -> Option<String> {
        let Versions { protocol, module, snapshot } = Versions::OURS;
        if self.protocol != protocol {
            return Some(format!(
                "the job has protocol version {}, but this provider speaks version {protocol}; \
                 install one release on both",
                self.protocol
            ));
        }
        let formats = [("module", self.module, module), ("snapshot", self.snapshot, snapshot)];
        let (what, theirs, ours) = formats.into_iter().find(|(_, theirs, ours)| theirs > ours)?;
        Some(format!("the job has {what} version {theirs}, but this provider knows only up to {ours}"))
    }
}

/// A consumer calls for providers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    /// The job.
    pub job: Id,
    /// What the consumer speaks.
    pub versions: Versions,
    /// Slower providers need not answer.
    pub min_speed: u64,
}

/// A provider opens a session, or says why it does not.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The session.
    pub session: Id,
    /// The provider's name.
    pub name: Name,
    /// Its zone, if it is in one.
    pub zone: Option<Name>,
    /// Its steps per second and thread.
    pub speed: u64,
    /// The bytes of memory that its jobs may take.
    #[serde(default)]
    pub memory: u64,
    /// The round trip from it to its workers, if they are elsewhere.
    #[serde(default)]
    pub delay: Duration,
    /// Why it cannot serve the job, if it cannot. Every release knows it by the same name in JSON.
    #[serde(rename = "objection")]
    pub decline_reason: Option<String>,
}

impl Offer {
    /// Whether a run with these options may use the provider.
    pub fn suits(&self, options: &RemoteOptions) -> bool {
        (options.zone.is_none() || self.zone == options.zone) && self.speed >= options.min_speed
    }
}

/// The first frame of a stream between two members of a swarm. Later releases may add variants too.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Opening {
    /// A consumer calls for providers. An empty frame confirms that.
    Announce(Box<SwarmAnnouncement>),
    /// A provider answers. The frames of the session's link follow, in both directions.
    Offer(Offer),
    /// The answer is the member's status, and that of the jobs that it has heard of.
    Status,
    /// The answer is the bytes of a part from an offset on, as the session with this id has them. Only that session's
    /// consumer knows the id, and it tells only providers of the same job.
    Part { session: Id, part: PartId, offset: u64 },
    /// The bytes of a module follow, and an empty frame confirms each chunk. The answer is null, or why it is not stored.
    PutModule(PartId),
    /// The answer is null, or the module's size and then its bytes.
    GetModule([u8; 32]),
    /// A request as on `cmm.invoke` follows, as its size and then its bytes. A provider that takes it sends empty frames while it
    /// works, and then the reply in the same way.
    Invoke,
}

/// An announcement, with what a server's subjects and `cmm.status` would tell.
#[derive(Serialize, Deserialize)]
pub struct SwarmAnnouncement {
    /// The call for providers.
    #[serde(flatten)]
    pub announcement: Announcement,
    /// The job's zone, if it has one.
    pub zone: Option<Name>,
    /// How far the job has come.
    pub status: JobStatus,
}
