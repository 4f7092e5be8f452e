//! What crosses a stream: frames that each follow their length. The first says what the stream is for.

use std::time::Duration;

use bytes::Bytes;
use cmm_job::Name;
use cmm_protocol::discovery::{Announcement, Id, Offer};
use cmm_protocol::parts::PartId;
use cmm_protocol::status::JobStatus;
use futures_util::future::ready;
use futures_util::stream::BoxStream;
use futures_util::{SinkExt, StreamExt};
use libp2p::Stream;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::{Framed, LengthDelimitedCodec};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt};

use crate::common::{LinkEnds, to_json};

const MAX_FRAME_BYTES: usize = 256 << 10;

/// Parts and modules cross in frames of this size, which take half a second at 1 Mbit/s.
pub(super) const CHUNK_BYTES: usize = 64 << 10;

/// How long the other end may take to send or take a frame, outside a session. Those keep their own time.
const TIMEOUT: Duration = Duration::from_secs(6);

/// The first frame of a stream. It is JSON, to which later releases only add members and variants.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Opening {
    /// A consumer calls for providers. An empty frame confirms that.
    Announce(Box<SwarmAnnouncement>),
    /// A provider answers. The frames of the session's link follow, in both directions.
    Offer(Offer),
    /// The answer is a [`Status`](crate::Status).
    Status,
    /// The answer is the bytes of a part from an offset on, as the session with this id has them. Only that session's
    /// consumer knows the id, and it tells only providers of the same job.
    Part { session: Id, part: PartId, offset: u64 },
    /// The bytes of a module follow, and an empty frame confirms each chunk. The answer is null, or why it is not stored.
    PutModule(PartId),
    /// The answer is null, or the module's size and then its bytes.
    GetModule([u8; 32]),
    /// A request as on `cmm.invoke` follows, as a [body](Wire::send_body). A provider that takes it sends empty frames while it
    /// works, and then the reply as another.
    Invoke,
}

/// An announcement, with what a server's subjects and `cmm.status` would tell.
#[derive(Serialize, Deserialize)]
pub(super) struct SwarmAnnouncement {
    #[serde(flatten)]
    pub announcement: Announcement,
    pub zone: Option<Name>,
    pub status: JobStatus,
}

/// The ends of a session's link, as the consumer sees them or else as the provider does.
pub(super) fn link_ends(is_consumer: bool) -> LinkEnds {
    let (own, other) = if is_consumer { ("consumer", "provider") } else { ("provider", "consumer") };
    LinkEnds { own: own.into(), other: other.into(), max_frame_bytes: MAX_FRAME_BYTES }
}

/// A stream of frames. Each method gives `None` if the stream has ended, broken or stood still.
pub(super) struct Wire(Framed<Compat<Stream>, LengthDelimitedCodec>);

impl Wire {
    pub fn new(stream: Stream) -> Wire {
        Wire(LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_framed(stream.compat()))
    }

    pub async fn send(&mut self, frame: Bytes) -> Option<()> {
        timeout(TIMEOUT, self.0.send(frame)).await.ok()?.ok()
    }

    pub async fn send_json(&mut self, value: &impl Serialize) -> Option<()> {
        self.send(to_json(value)).await
    }

    pub async fn receive(&mut self) -> Option<Bytes> {
        Some(timeout(TIMEOUT, self.0.next()).await.ok()??.ok()?.freeze())
    }

    pub async fn receive_json<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_slice(&self.receive().await?).ok()
    }

    /// Sends its size, and then its bytes.
    pub async fn send_body(&mut self, body: &[u8]) -> Option<()> {
        self.send_json(&body.len()).await?;
        for chunk in body.chunks(CHUNK_BYTES) {
            self.send(Bytes::copy_from_slice(chunk)).await?;
        }
        Some(())
    }

    /// Reads what that has sent after `first_frame`, if it has so many bytes at most.
    pub async fn receive_body(&mut self, first_frame: &[u8], max_bytes: usize) -> Option<Bytes> {
        let (size, mut body) =
            (serde_json::from_slice::<usize>(first_frame).ok().filter(|size| *size <= max_bytes)?, Vec::new());
        while body.len() < size {
            body.extend_from_slice(&self.receive().await.filter(|chunk| !chunk.is_empty())?);
        }
        Some(body.into())
    }

    /// Ends the stream after what has been sent.
    pub async fn close(mut self) {
        _ = timeout(TIMEOUT, SinkExt::<Bytes>::close(&mut self.0)).await;
    }

    /// For a link, which must never wait to send and keeps to a window of its own: the queue of the frames that go out, and
    /// the frames that come. The future carries the former, and ends the stream after them once the queue is dropped.
    pub fn into_link(self) -> (mpsc::UnboundedSender<Bytes>, BoxStream<'static, Bytes>, impl Future<Output = ()>) {
        let ((mut sink, frames), (queue, mut queued)) = (self.0.split(), mpsc::unbounded_channel());
        let writing = async move {
            // A frame that cannot leave in all this time has nobody waiting for it.
            while let Some(frame) = queued.recv().await {
                if !matches!(timeout(10 * TIMEOUT, sink.send(frame)).await, Ok(Ok(()))) {
                    return;
                }
            }
            _ = timeout(TIMEOUT, sink.close()).await;
        };
        (queue, frames.scan((), |(), frame| ready(frame.ok().map(|frame| frame.freeze()))).boxed(), writing)
    }
}
