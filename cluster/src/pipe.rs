//! What a provider and its worker process tell each other. In a pipe, each message follows its length.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::{Buf, Bytes};
use cmm_protocol::{CloseReason, Message};
use serde::{Deserialize, Serialize};

use crate::log::LogLine;

/// What the provider's owner allows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WorkerSettings {
    pub engine: String,
    pub device: Option<usize>,
    pub threads: NonZeroUsize,
    pub memory: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToWorker {
    /// It comes first of all.
    Settings(WorkerSettings),
    /// The share of the time to work for.
    DutyCycle(f64),
    MeasureSpeed,
    /// A request on `cmm.invoke`, and how long it has waited for a worker.
    Invoke {
        waited: Duration,
        max_reply_bytes: usize,
        #[serde(skip)]
        request: Bytes,
    },
    /// The answers to [`FromWorker::NeedModule`]: the module, or an exit status and its cause.
    Module(#[serde(skip)] Bytes),
    NoModule(u8, String),
    /// The stored job to work on.
    Job(#[serde(skip)] Bytes),
    /// A message of that job's consumer.
    Work(#[serde(skip)] Bytes),
    /// Hand all work back, and end.
    Leave,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromWorker {
    /// A line for the owner about a limit that the system has refused. These come first.
    Unconfined(LogLine),
    /// In steps per second.
    Speed(f64),
    /// How many threads it keeps busy.
    Load(u32),
    /// The id of a submitted module.
    NeedModule([u8; 32]),
    /// The reply to a request.
    Reply(#[serde(skip)] Bytes),
    /// A message for its job's consumer.
    Work(#[serde(skip)] Bytes),
    /// One that no other should wait for.
    BackgroundWork(#[serde(skip)] Bytes),
    /// It is about to end.
    Closing(CloseReason),
}

impl Message for ToWorker {
    fn body_mut(&mut self) -> Option<&mut Bytes> {
        use ToWorker::*;
        match self {
            Invoke { request: body, .. } | Module(body) | Job(body) | Work(body) => Some(body),
            Settings(_) | DutyCycle(_) | MeasureSpeed | NoModule(..) | Leave => None,
        }
    }
}

impl Message for FromWorker {
    fn body_mut(&mut self) -> Option<&mut Bytes> {
        use FromWorker::*;
        match self {
            Reply(body) | Work(body) | BackgroundWork(body) => Some(body),
            Unconfined(_) | Speed(_) | Load(_) | NeedModule(_) | Closing(_) => None,
        }
    }
}

/// The bytes of a message in a pipe. The caller may add so many more to its body itself.
pub(crate) fn framed(message: impl Message, more_bytes: u64) -> impl Buf {
    let encoded = message.encode();
    let length = encoded.remaining() as u64 + more_bytes;
    Bytes::from_owner(length.to_le_bytes()).chain(encoded)
}
