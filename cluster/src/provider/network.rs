//! What a provider needs of a network, whichever that is.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use cmm_job::Name;
use cmm_protocol::StoredPart;
use cmm_protocol::discovery::{Announcement, Offer};
use cmm_protocol::parts::PartId;
use cmm_protocol::status::{JobStatus, ProviderStatus};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tokio::sync::{mpsc, oneshot, watch};

use super::cache::CachedPart;
use crate::common::LinkEnds;
use crate::log::LogLine;

/// A network's hold on a provider.
#[derive(Clone)]
pub(crate) struct ProviderAccess {
    pub name: Name,
    /// The provider hears of this zone's jobs, beside those of none.
    pub zone: Option<Name>,
    /// Whether it runs requests too.
    pub takes_requests: bool,
    pub incoming: mpsc::Sender<Incoming>,
    /// Whether the provider takes work. Each time that it says so, it wants to hear of all jobs again.
    pub is_open: watch::Receiver<bool>,
    /// Takes lines for the owner.
    pub log: fn(LogLine),
}

/// What has come for a provider.
pub(crate) enum Incoming {
    Call(Call),
    Request(Request),
    /// Someone wants to know how it stands.
    Status(Box<dyn FnOnce(Vec<ProviderStatus>) + Send>),
}

/// A consumer calls for providers.
#[derive(Clone)]
pub(crate) struct Call {
    pub announcement: Announcement,
    /// The zone that the job is kept to.
    pub zone: Option<Name>,
    /// How far it has come, on a network whose calls say that.
    pub status: Option<JobStatus>,
    pub caller: Arc<dyn Caller>,
}

/// The way back to the consumer of a [`Call`].
pub(crate) trait Caller: Send + Sync {
    /// Sends an offer, and gives the channel of its session.
    fn offer(&self, offer: Offer) -> BoxFuture<'_, Option<Channel>>;
}

/// The offset and the bytes of each chunk of a part in turn, or `None` where the fetch fails.
pub(crate) type Chunks = BoxStream<'static, Option<(u64, Bytes)>>;

/// The parts that a session has or is getting. They are gone once the cache has dropped them.
pub(crate) type HeldParts = HashMap<PartId, Weak<CachedPart>>;

/// Carries one session.
pub(crate) struct Channel {
    pub ends: LinkEnds,
    /// They end when the consumer can no longer be reached.
    pub frames: BoxStream<'static, Bytes>,
    pub outlet: Box<dyn Outlet>,
    /// The session keeps this up to date, for a network on which providers fetch from each other.
    pub held_parts: watch::Sender<HeldParts>,
}

/// The sending half of a [`Channel`].
pub(crate) trait Outlet: Send + Sync {
    fn send(&self, frame: Bytes);

    /// Sends the frame that ends the session.
    fn close(&self, last_frame: Bytes);

    /// Fetches bytes of a part from where the consumer has said, unless this network has no such place.
    fn fetch(&self, stored: StoredPart, bytes: Range<u64>) -> Option<Chunks>;
}

/// The most bytes of a request or a reply, where no server sets that. It is what a server takes by default.
pub(crate) const MAX_REQUEST_BYTES: usize = 1 << 20;

/// A request as on `cmm.invoke`.
pub(crate) struct Request {
    pub json: Bytes,
    pub max_reply_bytes: usize,
    pub reply: Box<dyn FnOnce(Bytes) + Send>,
    /// It ends when no reply would reach the caller.
    pub abandoned: BoxFuture<'static, ()>,
}

impl Request {
    /// A request and the wait for its reply. Dropping that wait abandons the request.
    pub fn with_reply(json: Bytes) -> (Request, impl Future<Output = Option<Bytes>>) {
        let ((sender, reply), (waits, gone)) = (oneshot::channel(), oneshot::channel::<()>());
        let request = Request {
            json,
            max_reply_bytes: MAX_REQUEST_BYTES,
            reply: Box::new(move |reply| _ = sender.send(reply)),
            abandoned: gone.map(drop).boxed(),
        };
        let reply = async move {
            let _waits = waits;
            reply.await.ok()
        };
        (request, reply)
    }
}
