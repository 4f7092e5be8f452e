//! What consumers, providers and their worker processes send each other: a kind, and bytes.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::notices::to_json;

/// The kinds of letter. Those that cross the network keep their numbers within a version of the protocol.
pub(crate) mod kind {
    /// To a provider, a list of [`PartId`](super::PartId). To a worker, those parts joined: the stored job.
    pub const JOB: u8 = 1;
    /// To a consumer, a [`Need`](super::Need).
    pub const NEED: u8 = 2;
    /// To a provider, a part's bytes.
    pub const PART: u8 = 3;
    /// To a provider, a [`Stored`](super::Stored).
    pub const STORED: u8 = 4;
    /// From a consumer's foreman to a worker's outpost, and back.
    pub const ORDER: u8 = 5;
    pub const NEWS: u8 = 6;
    /// To a consumer, a [`Farewell`](super::Farewell). From a worker, the same.
    pub const FAREWELL: u8 = 7;

    /// What a link gives in place of a letter past its limit.
    pub const TOO_LARGE: u8 = 63;

    /// To a worker, first of all, its [`Settings`](crate::worker::Settings).
    pub const SETTINGS: u8 = 64;
    /// To a worker, its share of the time.
    pub const PACE: u8 = 65;
    /// From a worker, how many threads it keeps busy.
    pub const LOAD: u8 = 66;
    /// To a worker: hand all work back, and end.
    pub const LEAVE: u8 = 67;
    /// To a worker, nothing. From it, its speed or why it has none.
    pub const SPEED: u8 = 68;
    /// To a worker, an [`Invocation`](crate::worker::Invocation). From it, the reply.
    pub const INVOKE: u8 = 69;
    /// From a worker, a module's id. To it, that module.
    pub const MODULE: u8 = 70;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Letter {
    pub kind: u8,
    pub body: Bytes,
}

impl Letter {
    pub fn new(kind: u8, body: impl Into<Bytes>) -> Letter {
        Letter { kind, body: body.into() }
    }

    pub fn json(kind: u8, value: &impl Serialize) -> Letter {
        Letter { kind, body: to_json(value) }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.body).ok()
    }
}

/// In a pipe, a letter's kind and length come before its body.
pub(crate) type Head = [u8; 9];

pub(crate) fn head(kind: u8, length: u64) -> Head {
    let mut head = [kind; 9];
    head[1..].copy_from_slice(&length.to_le_bytes());
    head
}

pub(crate) fn read_head([kind, length @ ..]: Head) -> (u8, u64) {
    (kind, u64::from_le_bytes(length))
}

/// The most parts that a job is cut into.
pub(crate) const MOST_PARTS: usize = 32;

/// A stretch of a stored job, by its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct PartId {
    pub hash: [u8; 32],
    pub size: u64,
}

impl PartId {
    pub fn of(bytes: &[u8]) -> PartId {
        PartId { hash: blake3::hash(bytes).into(), size: bytes.len() as u64 }
    }
}

/// The parts that a provider lacks.
#[derive(Serialize, Deserialize)]
pub(crate) struct Need {
    pub parts: Vec<PartId>,
    /// It has tried the store in vain.
    pub direct: bool,
}

/// A part is in the zone's bucket.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    pub part: PartId,
    pub object: String,
}

/// Why a provider ends a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Farewell {
    /// It leaves, or its owner needs it.
    Leaving,
    /// Its jobs together need more memory than it has, so it comes back later.
    Crowded,
    Crashed(String),
    Unfit(String),
}
