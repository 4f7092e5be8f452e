//! A job's large parts in the store. Each chunk has a subject of its own, so that a transfer can take them at the pace of
//! its line, and go on at any of them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use async_nats::Client;
use bytes::Bytes;
use cmm_protocol::parts::PartId;
use cmm_protocol::{PartSource, StoredPart, Window};
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{Mutex, watch};

use crate::nats::jetstream::{self, StoreError};

/// Half a second at 1 Mbit/s.
const CHUNK_BYTES: usize = 64 << 10;

/// The server sends a chunk back with headers, which count towards the size of a message.
const HEADER_BYTES: usize = 1 << 10;

/// The size of the chunks that this client writes.
pub(crate) fn chunk_bytes(client: &Client) -> usize {
    CHUNK_BYTES.min(client.max_payload().saturating_sub(HEADER_BYTES).max(client.max_payload() / 2))
}

/// The subject of an object's chunk with this number, or of all with `*`.
pub(crate) fn subject(bucket: &str, object: &str, chunk: impl std::fmt::Display) -> String {
    format!("$O.{bucket}.C.{object}.{chunk}")
}

/// A part on its way into the store, and how many of its bytes are there.
pub(crate) struct Upload {
    pub part: PartId,
    pub object: String,
    pub chunk_bytes: u32,
    pub bytes: u64,
}

impl Upload {
    pub fn stored(&self) -> StoredPart {
        let source = PartSource::Store { object: self.object.clone(), chunk_bytes: self.chunk_bytes };
        StoredPart { part: self.part, source, bytes: self.bytes }
    }
}

type Reply = Result<Bytes, StoreError>;

/// A transfer has so many chunks under way or waiting for the line, which is as many as the largest window holds.
const MAX_REQUESTS: usize = 64;

/// The way to the server. The transfers that share it take turns, and together keep to one window.
#[derive(Default)]
pub(crate) struct Line {
    queue: Mutex<()>,
    /// The window, and the number of requests in flight.
    state: watch::Sender<(Window, usize)>,
}

/// A request's place in the window, which it gives up when it is dropped.
struct InFlight<'a>(&'a Line);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|(_, count)| *count -= 1);
    }
}

impl Line {
    /// Makes a request for a chunk of this size, once there is room for it.
    async fn carry(&self, bytes: usize, request: impl Future<Output = Reply>) -> Reply {
        let turn = self.queue.lock().await;
        // One chunk may be more than the window of a slow line, which would then rest between two.
        let has_room = |(window, count): &(Window, usize)| count.saturating_sub(1) * bytes < window.bytes();
        _ = self.state.subscribe().wait_for(has_room).await;
        self.state.send_modify(|(_, count)| *count += 1);
        let (_place, sent) = (InFlight(self), Instant::now());
        drop(turn);
        let reply = request.await?;
        self.state.send_modify(|(window, _)| window.note_arrival(bytes, sent.elapsed()));
        Ok(reply)
    }
}

/// Makes one request for each chunk of a range of bytes.
pub(crate) struct ChunkRequests {
    line: Arc<Line>,
    request: Box<dyn Fn(u64) -> BoxFuture<'static, Reply> + Send>,
    chunk_bytes: u64,
    /// The chunks that have not been asked for.
    unsent: Range<u64>,
    open: FuturesOrdered<BoxFuture<'static, Result<(u64, Bytes), StoreError>>>,
}

impl ChunkRequests {
    fn new(
        line: &Arc<Line>,
        bytes: Range<u64>,
        chunk_bytes: u64,
        request: impl Fn(u64) -> BoxFuture<'static, Reply> + Send + 'static,
    ) -> Self {
        let (unsent, request) = (bytes.start / chunk_bytes..bytes.end.div_ceil(chunk_bytes), Box::new(request));
        ChunkRequests { line: Arc::clone(line), request, chunk_bytes, unsent, open: FuturesOrdered::new() }
    }

    /// Stores a part from an offset on.
    pub fn put(client: &Client, bucket: &str, upload: &Upload, bytes: Bytes) -> ChunkRequests {
        let (client, bucket, object) = (client.clone(), bucket.to_owned(), upload.object.clone());
        let size = upload.chunk_bytes as usize;
        ChunkRequests::new(&Arc::default(), upload.bytes..upload.part.size, size as u64, move |chunk| {
            let (client, subject, start) = (client.clone(), subject(&bucket, &object, chunk), chunk as usize * size);
            let payload = bytes.slice(start..bytes.len().min(start + size));
            async move { jetstream::publish(&client, subject, payload.clone()).await.map(|()| payload) }.boxed()
        })
    }

    /// Fetches a range of a part. There are none if its name or chunks are such as no consumer gives.
    pub fn get(
        client: &Client,
        line: &Arc<Line>,
        bucket: &str,
        stored: StoredPart,
        bytes: Range<u64>,
    ) -> Option<ChunkRequests> {
        let StoredPart { part, source: PartSource::Store { object, chunk_bytes }, .. } = stored else { return None };
        let is_token =
            (1..=200).contains(&object.len()) && object.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        if !is_token || !(64..=CHUNK_BYTES).contains(&(chunk_bytes as usize)) {
            return None;
        }
        let (client, bucket, size) = (client.clone(), bucket.to_owned(), u64::from(chunk_bytes));
        Some(ChunkRequests::new(line, bytes, size, move |chunk| {
            let (client, expected) = (client.clone(), size.min(part.size - chunk * size));
            let subject = format!("$JS.API.DIRECT.GET.OBJ_{bucket}.{}", subject(&bucket, &object, chunk));
            async move {
                let payload = jetstream::request(&client, subject, Bytes::new()).await?.payload;
                if payload.len() as u64 == expected {
                    Ok(payload)
                } else {
                    Err(StoreError::other("a chunk is missing"))
                }
            }
            .boxed()
        }))
    }

    /// The offset and the bytes of the next chunk, in order. Nothing is lost if this is dropped unfinished.
    pub async fn next(&mut self) -> Option<Result<(u64, Bytes), StoreError>> {
        while self.open.len() < MAX_REQUESTS
            && let Some(chunk) = self.unsent.next()
        {
            let (line, request, size) = (Arc::clone(&self.line), (self.request)(chunk), self.chunk_bytes);
            self.open.push_back(async move { Ok((chunk * size, line.carry(size as usize, request).await?)) }.boxed());
        }
        self.open.next().await
    }
}
