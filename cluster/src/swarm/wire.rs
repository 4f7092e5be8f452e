//! What crosses a stream: frames that each follow their length. The first is an `Opening`, which says what the stream is for.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::ready;
use futures_util::stream::BoxStream;
use futures_util::{SinkExt, StreamExt};
use libp2p::Stream;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::{Framed, LengthDelimitedCodec};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt};

use crate::common::to_json;

pub(super) const MAX_FRAME_BYTES: usize = 256 << 10;

/// Parts and modules cross in frames of this size, which take half a second at 1 Mbit/s.
pub(super) const CHUNK_BYTES: usize = 64 << 10;

/// How long the other end may take to send or take a frame, outside a session. Those keep their own time.
const TIMEOUT: Duration = Duration::from_secs(6);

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
