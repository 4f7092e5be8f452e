//! What crosses a session's link.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::message::Message;
use crate::parts::PartId;
use crate::work::CloseReason;

/// What a consumer sends.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum ConsumerMessage {
    /// The job's parts, in order. This opens the session.
    JobParts(Vec<PartId>),
    /// The bytes of a part.
    Part(#[serde(skip)] Bytes),
    /// A part can be fetched from the transport's store, as the object with this name.
    PartStored { part: PartId, object: String },
    /// An encoded [`ToProvider`](crate::ToProvider).
    Work(#[serde(skip)] Bytes),
}

/// What a provider sends.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum ProviderMessage {
    /// It lacks these parts. With `direct`, it has tried the store in vain.
    NeedParts { parts: Vec<PartId>, direct: bool },
    /// An encoded [`Envelope`](crate::Envelope).
    Work(#[serde(skip)] Bytes),
    /// It has stopped working, and waits for the consumer to close the link.
    Closing(CloseReason),
    /// It has the whole job, and starts a worker process.
    Ready,
}

impl Message for ConsumerMessage {
    fn body_mut(&mut self) -> Option<&mut Bytes> {
        match self {
            ConsumerMessage::Part(body) | ConsumerMessage::Work(body) => Some(body),
            ConsumerMessage::JobParts(_) | ConsumerMessage::PartStored { .. } => None,
        }
    }
}

impl Message for ProviderMessage {
    fn body_mut(&mut self) -> Option<&mut Bytes> {
        match self {
            ProviderMessage::Work(body) => Some(body),
            ProviderMessage::NeedParts { .. } | ProviderMessage::Closing(_) | ProviderMessage::Ready => None,
        }
    }
}
