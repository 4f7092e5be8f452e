//! One tab's WebSocket. `web/connection.js` is the other end.
//!
//! A request or a reply crosses in binary messages, each of which starts with its worker's number and with whether it is the
//! last. Texts are JSON. The tab answers each message with an empty text, so even on a slow line it is never silent for long.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use cmm_protocol::timing::SILENCE_TIMEOUT;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use hyper_tungstenite::tungstenite::protocol::WebSocketConfig;
use hyper_tungstenite::tungstenite::{Error, Message};
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout};

use crate::common::lock;

const CHUNK_BYTES: usize = 64 << 10;
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_TEXT_BYTES: usize = 256;

/// In place of a worker's number, for a request that all get and none answers.
const ALL_WORKERS: u8 = u8::MAX;
pub(super) const MAX_WORKERS: u8 = 64;

/// Beside its answers, a tab may send a message this often, and so many at once.
const UNASKED_EVERY: Duration = Duration::from_millis(20);
const UNASKED_BURST: u32 = 200;

/// A worker may owe so many replies. Nobody waits for those of rounds that are over.
const MAX_OWED: usize = 1000;

/// What the visitor offers. A tab sends it whenever it changes.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Wishes {
    /// None until the button has been pressed.
    pub cores: u8,
    /// The bytes that each worker may take.
    pub memory: u64,
}

struct Request {
    worker: u8,
    bytes: Bytes,
    /// Takes the reply, or nothing once a request for all has left.
    done: oneshot::Sender<Bytes>,
}

/// The way to a tab, for any task.
#[derive(Clone)]
pub(super) struct Tab {
    requests: mpsc::UnboundedSender<Request>,
    /// It fails once the tab has gone.
    pub wishes: watch::Receiver<Wishes>,
}

impl Tab {
    /// A worker's reply. There is none if the tab has gone.
    pub async fn exchange(&self, worker: u8, bytes: Bytes) -> Option<Bytes> {
        let (done, reply) = oneshot::channel();
        self.requests.send(Request { worker, bytes, done }).ok()?;
        reply.await.ok()
    }

    /// Sends a request to all workers, also to those that start later.
    pub async fn broadcast(&self, bytes: Bytes) -> Option<()> {
        self.exchange(ALL_WORKERS, bytes).await.map(drop)
    }
}

/// One of a tab's Web Workers.
pub(super) struct TabWorker {
    pub tab: Tab,
    pub number: u8,
}

impl cmm_wasm::Engine for TabWorker {
    async fn exchange(&mut self, request: Vec<u8>) -> Option<Bytes> {
        self.tab.exchange(self.number, request.into()).await
    }
}

pub(super) fn config() -> WebSocketConfig {
    let most = Some(CHUNK_BYTES + 2);
    WebSocketConfig::default().read_buffer_size(16 << 10).max_message_size(most).max_frame_size(most)
}

/// What a tab has yet to answer.
#[derive(Default)]
struct Owed {
    replies: HashMap<u8, VecDeque<oneshot::Sender<Bytes>>>,
    acknowledgements: u64,
}

/// Gives the way to a tab, and the work of carrying its messages. That ends when the tab has gone or has broken a rule, or
/// once `texts` has ended and the tab has been told.
pub(super) fn open(
    socket: impl Stream<Item = Result<Message, Error>> + Sink<Message>,
    texts: mpsc::Receiver<String>,
    reply_bytes: Arc<Semaphore>,
) -> (Tab, impl Future<Output = ()>) {
    let ((requests, queue), (wished, wishes)) = (mpsc::unbounded_channel(), watch::channel(Wishes::default()));
    let carrying = async move {
        let ((sink, stream), owed) = (socket.split(), Mutex::default());
        let writing = async {
            if write(sink, queue, texts, &owed).await.is_some() {
                // Closing a socket with unread bytes would drop the last text.
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            _ = read(stream, &owed, wished, reply_bytes) => {}
            () = writing => {}
        }
    };
    (Tab { requests, wishes }, carrying)
}

async fn write(
    mut sink: impl Sink<Message> + Unpin,
    mut queue: mpsc::UnboundedReceiver<Request>,
    mut texts: mpsc::Receiver<String>,
    owed: &Mutex<Owed>,
) -> Option<()> {
    let mut send = async |message| {
        lock(owed).acknowledgements += 1;
        sink.send(message).await.ok()
    };
    loop {
        let Request { worker, mut bytes, done } = tokio::select! {
            Some(request) = queue.recv() => request,
            text = texts.recv() => match text {
                Some(text) => {
                    send(Message::text(text)).await?;
                    continue;
                }
                None => return send(Message::Close(None)).await,
            },
        };
        let mut done = Some(done);
        if worker != ALL_WORKERS {
            let mut owed = lock(owed);
            let replies = owed.replies.entry(worker).or_default();
            replies.extend(done.take());
            (replies.len() <= MAX_OWED).then_some(())?;
        }
        while !bytes.is_empty() {
            let chunk = bytes.split_to(bytes.len().min(CHUNK_BYTES));
            send(Message::binary([&[worker, bytes.is_empty().into()], &chunk[..]].concat())).await?;
        }
        _ = done.map(|done| done.send(Bytes::new()));
    }
}

async fn read(
    mut stream: impl Stream<Item = Result<Message, Error>> + Unpin,
    owed: &Mutex<Owed>,
    wished: watch::Sender<Wishes>,
    reply_bytes: Arc<Semaphore>,
) -> Option<Infallible> {
    // A tab sends one reply at a time.
    let (mut reply, mut reserved) = (Vec::new(), Vec::<OwnedSemaphorePermit>::new());
    let mut rate_is_spent_until = Instant::now();
    loop {
        let message = timeout(SILENCE_TIMEOUT, stream.next()).await.ok()??.ok()?;
        let mut owed = lock(owed);
        match message {
            Message::Binary(bytes) => {
                let (&[worker, is_last], chunk) = bytes.split_first_chunk()?;
                let waiting = owed.replies.get_mut(&worker).filter(|waiting| !waiting.is_empty())?;
                (reply.len() + chunk.len() <= MAX_REPLY_BYTES).then(|| reply.extend_from_slice(chunk))?;
                if is_last == 0 {
                    (chunk.len() == CHUNK_BYTES).then_some(())?;
                    reserved.push(Arc::clone(&reply_bytes).try_acquire_many_owned(CHUNK_BYTES as u32).ok()?);
                } else {
                    _ = waiting.pop_front()?.send(std::mem::take(&mut reply).into());
                    reserved.clear();
                }
            }
            Message::Text(text) if text.is_empty() && owed.acknowledgements > 0 => owed.acknowledgements -= 1,
            Message::Close(_) => return None,
            unasked => {
                rate_is_spent_until = rate_is_spent_until.max(Instant::now()) + UNASKED_EVERY;
                (rate_is_spent_until < Instant::now() + UNASKED_BURST * UNASKED_EVERY).then_some(())?;
                if let Message::Text(text) = unasked {
                    let wishes: Wishes = serde_json::from_str(&text).ok().filter(|_| text.len() <= MAX_TEXT_BYTES)?;
                    wished.send_replace(Wishes { cores: wishes.cores.min(MAX_WORKERS), ..wishes });
                }
            }
        }
    }
}
