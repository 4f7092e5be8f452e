//! What crosses a session's link.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::discovery::Id;
use crate::message::Message;
use crate::parts::PartId;
use crate::work::CloseReason;

/// A provider needs a part from an offset on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PartRequest {
    /// The part.
    pub part: PartId,
    /// How many of its bytes the provider has.
    pub offset: u64,
    /// Whether other sources are of no use, so that the consumer must send it itself.
    pub direct: bool,
}

/// Where a part can be fetched, other than from the consumer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum PartSource {
    /// The server's store has it under this name, in chunks of this size.
    Store { object: String, chunk_bytes: u32 },
    /// The provider with this id in the swarm, at these addresses, has it or is getting it in this session.
    Provider { peer: Vec<u8>, addresses: Vec<SocketAddr>, session: Id },
}

/// A part that can be fetched, though its upload may still go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredPart {
    /// The part.
    pub part: PartId,
    /// Where it is.
    pub source: PartSource,
    /// How many of its first bytes can be asked for.
    pub bytes: u64,
}

/// What a consumer sends.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum ConsumerMessage {
    /// The job's parts, in order, and whether they are to be removed when it ends. This opens the session.
    JobParts { parts: Vec<PartId>, removes_data: bool },
    /// The bytes of a part from an offset on, or some of them.
    Piece {
        part: PartId,
        offset: u64,
        #[serde(skip)]
        bytes: Bytes,
    },
    /// More of a part can be fetched.
    PartStored(StoredPart),
    /// No more of it will be.
    UploadFailed(PartId),
    /// The fleet has grown, so each end sends heartbeats only this often.
    HeartbeatEvery(Duration),
    /// An encoded [`ToProvider`](crate::ToProvider).
    Work(#[serde(skip)] Bytes),
}

/// What a provider sends.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum ProviderMessage {
    /// It lacks these parts.
    NeedParts(Vec<PartRequest>),
    /// An encoded [`Envelope`](crate::Envelope).
    Work(#[serde(skip)] Bytes),
    /// It has stopped working, and waits for the consumer to close the link.
    Closing(CloseReason),
    /// It has the whole job, and starts a worker process.
    Ready,
    /// It still lacks so many bytes of the job.
    Lacking(u64),
}

impl Message for ConsumerMessage {
    fn body_mut(&mut self) -> Option<&mut Bytes> {
        match self {
            ConsumerMessage::Piece { bytes: body, .. } | ConsumerMessage::Work(body) => Some(body),
            ConsumerMessage::JobParts { .. }
            | ConsumerMessage::PartStored(_)
            | ConsumerMessage::UploadFailed(_)
            | ConsumerMessage::HeartbeatEvery(_) => None,
        }
    }
}

impl Message for ProviderMessage {
    fn body_mut(&mut self) -> Option<&mut Bytes> {
        match self {
            ProviderMessage::Work(body) => Some(body),
            ProviderMessage::NeedParts(_)
            | ProviderMessage::Closing(_)
            | ProviderMessage::Ready
            | ProviderMessage::Lacking(_) => None,
        }
    }
}
