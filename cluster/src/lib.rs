//! Runs jobs of C-- programs on many machines, over NATS. It is the only crate with sockets.
//!
//! A [`Connection`] to a server [engages](Connection::engage) providers for a job, or [is one](Connection::provide).
//! `docs/many-machines.md` is the manual, and `docs/protocol.md` explains what crosses the network.
//!
//! This crate serves its sibling crates. Its Rust interface may change in any release; `cmm.invoke` does not.

#![doc(hidden)]

mod consumer;
mod credentials;
mod error;
mod letter;
mod link;
mod notices;
mod provider;
mod server;
mod status;
mod store;
mod subjects;
pub mod worker;

pub use consumer::{Engagement, Quality};
pub use credentials::without_secrets;
pub use error::Error;
pub use provider::{Launcher, Provision, failure_reply};
pub use server::{Connection, Server};
pub use status::{JobStatus, ProviderStatus, Status};
pub use store::ModuleId;
pub use subjects::Name;
