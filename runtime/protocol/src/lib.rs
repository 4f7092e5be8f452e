//! What a consumer and its providers tell each other, as state machines without threads, locks, clocks or sockets.
//! `docs/protocol.md` explains the exchange.
//!
//! | layer | on the consumer | on a provider |
//! | --- | --- | --- |
//! | work: who runs what, and who is believed | [`Dispatcher`] | [`WorkerHost`] |
//! | session: getting the job there, and ending in good order | [`ConsumerSession`] | [`ProviderSession`] |
//! | link: messages in order, over frames that may be lost | [`Link`] | [`Link`] |
//!
//! A driver tells a machine what has happened, then takes its actions and transmissions until there are none, and
//! calls it again by the time that its `poll_timeout` names. A time is a [`Duration`](std::time::Duration) since any
//! moment that the driver chooses.
//!
//! This crate serves its sibling crates. Its Rust interface may change in any release.

#![doc(hidden)]

pub mod codec;
pub mod discovery;
mod dispatcher;
mod host;
mod link;
mod message;
mod options;
pub mod parts;
mod session;
pub mod sharing;
pub mod status;
pub mod timing;
mod window;
mod work;
mod workload;

pub use dispatcher::{Action, ConnectionId, Dispatcher, ProviderInfo, RemoteWarning};
pub use host::{HostAction, WorkerHost};
pub use link::{BULK_BYTES, FrameHead, FrameKind, Link, TooLarge};
pub use message::Message;
pub use options::RemoteOptions;
pub use session::{
    ConsumerEvent, ConsumerMessage, ConsumerSession, PartRequest, PartSource, ProviderAction, ProviderLimits,
    ProviderMessage, ProviderSession, StoredPart, WorkerUsage,
};
pub use window::Window;
pub use work::{CloseReason, Envelope, HostSettings, Instruction, ToConsumer, ToProvider};
pub use workload::{Report, Workload};
