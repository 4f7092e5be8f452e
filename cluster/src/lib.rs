//! The transports that carry the protocol, and the processes of a provider. It is the only crate with sockets.
//!
//! A [`Network`], which is a NATS server, a swarm or both, [finds providers](Network::consume) for a run, or
//! [makes this machine one](Network::provide). An [`ExecutorBridge`](executor::ExecutorBridge) hands work to anything that
//! can call a function elsewhere, and the [`gateway`] to browsers.
//! `docs/many-machines.md` is the manual, and `docs/protocol.md` explains what crosses.
//!
//! This crate serves its sibling crates. Its Rust interface may change in any release; `cmm.invoke` does not.

#![doc(hidden)]

mod common;
mod consumer;
mod error;
pub mod executor;
pub mod gateway;
mod listen_address;
mod log;
mod module_id;
mod nats;
mod network;
mod pipe;
mod provider;
mod status;
#[cfg_attr(not(feature = "swarm"), path = "no_swarm.rs")]
mod swarm;
pub mod worker;

pub use common::KEY_PREFIX;
pub use consumer::ConsumerHandle;
pub use error::Error;
pub use listen_address::ListenAddress;
pub use log::LogLine;
pub use module_id::ModuleId;
pub use nats::without_secrets;
pub use network::{Network, Submitted};
pub use provider::{AvailabilityPolicy, ProviderConfig, failure_reply};
pub use status::Status;
pub use swarm::create_key;
