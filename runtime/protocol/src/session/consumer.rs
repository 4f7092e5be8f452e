//! The consumer's end of a session.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::messages::{ConsumerMessage, ProviderMessage};
use crate::link::{Link, TooLarge};
use crate::message::Message;
use crate::parts::PartId;
use crate::timing::SILENCE_TIMEOUT;
use crate::work::CloseReason;

/// What has happened in a session. All but the request for a part are for the [`Dispatcher`](crate::Dispatcher).
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum ConsumerEvent {
    /// The provider has answered for the first time, after this long.
    Connected { round_trip: Duration },
    /// The provider needs a part. With `direct`, it cannot use the store.
    PartWanted { part: PartId, direct: bool },
    /// An encoded [`Envelope`](crate::Envelope) has come.
    Work(Bytes),
    /// Part of a large message has crossed, or the provider is still getting the job.
    Transfer,
    /// A message has come that cannot be read.
    Malformed,
    /// The session is over. No event follows.
    Closed(CloseReason),
}

/// Offers a job to one provider, and turns that provider's frames into events.
pub struct ConsumerSession {
    link: Link,
    parts: Arc<[PartId]>,
    /// When it was opened, until the provider has answered.
    opened: Option<Duration>,
    /// The parts that the provider has asked for, and whether directly. It gets each once in each way.
    wanted: HashSet<(PartId, bool)>,
    /// Whether the provider has the whole job. Until then it may be fetching parts from the store.
    is_ready: bool,
    is_closed: bool,
    events: VecDeque<ConsumerEvent>,
}

impl ConsumerSession {
    /// Opens a session for the job with these parts.
    pub fn new(mut link: Link, parts: Arc<[PartId]>, now: Duration) -> ConsumerSession {
        link.timeout = SILENCE_TIMEOUT;
        link.send(ConsumerMessage::JobParts(parts.to_vec()).encode());
        ConsumerSession {
            link,
            parts,
            opened: Some(now),
            wanted: HashSet::new(),
            is_ready: false,
            is_closed: false,
            events: VecDeque::new(),
        }
    }

    /// Queues a message for the provider.
    pub fn send(&mut self, message: ConsumerMessage) {
        self.link.send(message.encode());
    }

    /// Whether the provider has asked for a part that may come through the store.
    pub fn wants_stored(&self, part: PartId) -> bool {
        self.wanted.contains(&(part, false))
    }

    /// Sets how long the link may go without a heartbeat from here.
    pub fn set_heartbeat_interval(&mut self, interval: Duration) {
        self.link.heartbeat_every = interval;
    }

    /// Takes a frame from the network.
    pub fn handle_frame(&mut self, frame: Bytes, now: Duration) {
        self.link.handle_frame(frame, now);
        if (self.link.take_transferred() || !self.is_ready) && !self.is_closed {
            self.events.push_back(ConsumerEvent::Transfer);
        }
        while !self.is_closed
            && let Some(message) = self.link.poll_message()
        {
            if let Some(opened) = self.opened.take() {
                self.events.push_back(ConsumerEvent::Connected { round_trip: now.saturating_sub(opened) });
            }
            self.handle_message(message.map(ProviderMessage::decode));
        }
        self.handle_timeout(now);
    }

    fn handle_message(&mut self, message: Result<Option<ProviderMessage>, TooLarge>) {
        match message {
            Ok(Some(ProviderMessage::Work(bytes))) => {
                self.is_ready = true;
                self.events.push_back(ConsumerEvent::Work(bytes));
            }
            Ok(Some(ProviderMessage::NeedParts { parts, direct })) => {
                for part in parts {
                    if self.parts.contains(&part) && self.wanted.insert((part, direct)) {
                        self.events.push_back(ConsumerEvent::PartWanted { part, direct });
                    }
                }
            }
            Ok(Some(ProviderMessage::Closing(reason))) => self.end(reason),
            Ok(Some(ProviderMessage::Ready)) => self.is_ready = true,
            Ok(None) => self.events.push_back(ConsumerEvent::Malformed),
            Err(TooLarge) => self.end(CloseReason::Crashed("its report is too large to be held here".into())),
        }
    }

    fn end(&mut self, reason: CloseReason) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.events.push_back(ConsumerEvent::Closed(reason));
        }
    }

    /// Ends the session if the provider has been silent for too long.
    pub fn handle_timeout(&mut self, now: Duration) {
        if self.link.has_ended(now) {
            self.end(CloseReason::Left);
        }
    }

    /// The next event.
    pub fn poll_event(&mut self) -> Option<ConsumerEvent> {
        self.events.pop_front()
    }

    /// The next frame that is due.
    pub fn poll_transmit(&mut self, now: Duration) -> Option<Bytes> {
        self.link.poll_transmit(now)
    }

    /// When to call [`ConsumerSession::handle_timeout`] and [`ConsumerSession::poll_transmit`] next.
    pub fn poll_timeout(&self) -> Duration {
        self.link.poll_timeout()
    }

    /// The frame that ends the session.
    pub fn close(self, now: Duration) -> Bytes {
        self.link.close(now)
    }
}
