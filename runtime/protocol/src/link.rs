//! Carries messages of any size between two ends, in order and once, over frames that may be lost, doubled, late or
//! meant for another link.
//!
//! Nothing is sent twice: a loss ends the link, and the scheduler makes up for it as for any provider that leaves.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::buf::Chain;
use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};

use crate::timing::HEARTBEAT_EVERY;

/// A frame is a [`FrameHead`], a segment of a message, and a checksum.
const MAX_HEAD_BYTES: usize = 21;
const CHECKSUM_BYTES: usize = 4;
const MAX_SEGMENT_BYTES: usize = 128 << 10;

/// A segment counts as this many bytes at least, which bounds the number of segments in flight.
const MIN_COST: usize = 4 << 10;

/// The window of bytes in flight grows while acks are quick and shrinks while they are slow, so that bulk never holds
/// heartbeats up for long.
const MIN_WINDOW: usize = 2 * MAX_SEGMENT_BYTES;
const MAX_WINDOW: usize = 32 * MAX_SEGMENT_BYTES;
const QUICK_ACK: Duration = Duration::from_millis(150);
const SLOW_ACK: Duration = Duration::from_millis(400);

/// An ack goes out at once for this many bytes, and otherwise with the next frame.
const ACK_BYTES: usize = MAX_SEGMENT_BYTES / 2;

/// What a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameKind {
    /// It shows that its sender lives, and carries an ack.
    Heartbeat,
    /// It ends the link.
    Close,
    /// It carries a segment of a message, of which more follows.
    Segment,
    /// It carries the last segment of a message.
    LastSegment,
}

/// The start of a frame.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FrameHead {
    /// What the frame is for.
    pub kind: FrameKind,
    /// The number of its segment, or of the next segment if it has none.
    pub sequence: u64,
    /// How many segments its sender has received in order.
    pub ack: u64,
}

impl FrameHead {
    /// The head of a frame and what follows it, unchecked.
    pub fn read(frame: &[u8]) -> Option<(FrameHead, &[u8])> {
        postcard::take_from_bytes(frame).ok()
    }
}

/// A message was past the limit of its receiver, or there was no memory for it.
#[derive(Debug, PartialEq, Eq)]
pub struct TooLarge;

/// One end of a link.
pub struct Link {
    /// How long it may go without sending.
    pub heartbeat_every: Duration,
    /// How long the other end may be silent, or a segment be missing, before the link has ended.
    pub timeout: Duration,
    /// They start the checksums of each direction, so that no frame of another link or direction passes.
    send_salt: u32,
    receive_salt: u32,
    segment_bytes: usize,
    max_message_bytes: u64,

    queue: VecDeque<Chain<Bytes, Bytes>>,
    queued_bytes: usize,
    sent: u64,
    /// The cost of each segment without an ack, and when it left if more of its message follows.
    unacked: VecDeque<(usize, Option<Duration>)>,
    in_flight: usize,
    window: usize,
    last_sent: Duration,

    received: u64,
    /// Segments that have overtaken others.
    early: BTreeMap<u64, (FrameKind, Bytes)>,
    early_cost: usize,
    partial: Vec<u8>,
    /// Whether the rest of the current message is dropped.
    is_skipping: bool,
    messages: VecDeque<Result<Bytes, TooLarge>>,
    bytes_to_ack: usize,
    /// How many segments the other end says that it has sent.
    announced: u64,
    /// When the other end last showed that it lives and that nothing is missing.
    last_heard: Duration,
    has_transferred: bool,
    is_closed: bool,
}

impl Link {
    /// A link between two addresses, over a network that carries frames of up to `max_frame_bytes`.
    pub fn new(
        own_address: &str,
        other_address: &str,
        max_frame_bytes: usize,
        max_message_bytes: u64,
        now: Duration,
    ) -> Link {
        Link {
            heartbeat_every: HEARTBEAT_EVERY,
            timeout: Duration::MAX,
            send_salt: crc32fast::hash(other_address.as_bytes()),
            receive_salt: crc32fast::hash(own_address.as_bytes()),
            segment_bytes: max_frame_bytes.saturating_sub(MAX_HEAD_BYTES + CHECKSUM_BYTES).clamp(1, MAX_SEGMENT_BYTES),
            max_message_bytes,
            queue: VecDeque::new(),
            queued_bytes: 0,
            sent: 0,
            unacked: VecDeque::new(),
            in_flight: 0,
            window: MIN_WINDOW,
            last_sent: now,
            received: 0,
            early: BTreeMap::new(),
            early_cost: 0,
            partial: Vec::new(),
            is_skipping: false,
            messages: VecDeque::new(),
            bytes_to_ack: 0,
            announced: 0,
            last_heard: now,
            has_transferred: false,
            is_closed: false,
        }
    }

    /// Queues a message, which is given in two pieces so that neither need be copied.
    pub fn send(&mut self, message: Chain<Bytes, Bytes>) {
        self.queued_bytes += message.remaining();
        self.queue.push_back(message);
    }

    /// The bytes that wait to be sent.
    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes
    }

    /// The next frame that is due.
    pub fn poll_transmit(&mut self, now: Duration) -> Option<Bytes> {
        let Some(mut message) = self.queue.pop_front_if(|_| self.in_flight < self.window) else {
            let is_due = self.bytes_to_ack >= ACK_BYTES || now >= self.last_sent + self.heartbeat_every;
            return is_due.then(|| self.frame(FrameKind::Heartbeat, Bytes::new(), now));
        };
        let size = message.remaining().min(self.segment_bytes);
        let is_last = size == message.remaining();
        let kind = if is_last { FrameKind::LastSegment } else { FrameKind::Segment };
        let frame = self.frame(kind, (&mut message).take(size), now);
        if !is_last {
            self.queue.push_front(message);
        }
        self.sent += 1;
        self.queued_bytes -= size;
        self.in_flight += cost(size);
        self.unacked.push_back((cost(size), (!is_last).then_some(now)));
        Some(frame)
    }

    /// The frame that ends the link.
    pub fn close(mut self, now: Duration) -> Bytes {
        self.frame(FrameKind::Close, Bytes::new(), now)
    }

    fn frame(&mut self, kind: FrameKind, segment: impl Buf, now: Duration) -> Bytes {
        (self.last_sent, self.bytes_to_ack) = (now, 0);
        let frame = Vec::with_capacity(MAX_HEAD_BYTES + segment.remaining() + CHECKSUM_BYTES);
        let head = FrameHead { kind, sequence: self.sent, ack: self.received };
        let mut frame = postcard::to_extend(&head, frame).expect("writing to a Vec does not fail");
        frame.put(segment);
        frame.extend(checksum(self.send_salt, &frame));
        frame.into()
    }

    /// Takes a frame. Bytes that are no frame of this link change nothing.
    pub fn handle_frame(&mut self, frame: Bytes, now: Duration) {
        let checked = frame.split_last_chunk().filter(|(body, sum)| checksum(self.receive_salt, body) == **sum);
        let Some((FrameHead { kind, sequence, ack }, segment)) = checked.and_then(|(body, _)| FrameHead::read(body))
        else {
            return;
        };
        self.handle_ack(ack, now);
        let before = self.received;
        self.announced = self.announced.max(sequence);
        match kind {
            FrameKind::Heartbeat => {}
            FrameKind::Close => self.is_closed = true,
            FrameKind::Segment | FrameKind::LastSegment => {
                if sequence >= self.received && !self.early.contains_key(&sequence) {
                    self.early_cost += cost(segment.len());
                    self.early.insert(sequence, (kind, frame.slice_ref(segment)));
                    self.assemble();
                    self.is_closed |= self.early_cost > 2 * MAX_WINDOW;
                }
            }
        }
        if self.received > before || self.received >= self.announced {
            self.last_heard = now;
        }
    }

    fn handle_ack(&mut self, ack: u64, now: Duration) {
        while self.sent - (self.unacked.len() as u64) < ack
            && let Some((cost, sent_at)) = self.unacked.pop_front()
        {
            self.in_flight -= cost;
            self.has_transferred |= sent_at.is_some();
            self.window = match sent_at.map(|sent_at| now.saturating_sub(sent_at)) {
                Some(delay) if delay < QUICK_ACK => (self.window + cost).min(MAX_WINDOW),
                Some(delay) if delay > SLOW_ACK => self.window.saturating_sub(cost / 2).max(MIN_WINDOW),
                _ => self.window,
            };
        }
    }

    fn assemble(&mut self) {
        while let Some((kind, segment)) = self.early.remove(&self.received) {
            let has_more = kind == FrameKind::Segment;
            self.received += 1;
            self.early_cost -= cost(segment.len());
            self.bytes_to_ack += cost(segment.len());
            self.has_transferred |= has_more;
            let size = (self.partial.len() + segment.len()) as u64;
            if self.is_skipping {
                self.is_skipping = has_more;
            } else if !has_more && self.partial.is_empty() {
                self.messages.push_back(Ok(segment));
            } else if size > self.max_message_bytes || self.partial.try_reserve(segment.len()).is_err() {
                (self.partial, self.is_skipping) = (Vec::new(), has_more);
                self.messages.push_back(Err(TooLarge));
            } else {
                self.partial.extend_from_slice(&segment);
                if !has_more {
                    self.messages.push_back(Ok(std::mem::take(&mut self.partial).into()));
                }
            }
        }
    }

    /// The next message that has come whole.
    pub fn poll_message(&mut self) -> Option<Result<Bytes, TooLarge>> {
        self.messages.pop_front()
    }

    /// Whether part of a large message has crossed, either way, since the last call.
    pub fn take_transferred(&mut self) -> bool {
        std::mem::take(&mut self.has_transferred)
    }

    /// When a heartbeat is due or the link times out, whichever comes first.
    pub fn poll_timeout(&self) -> Duration {
        (self.last_sent + self.heartbeat_every).min(self.last_heard.saturating_add(self.timeout))
    }

    /// Whether the other end has closed the link or broken its limits, or the link has timed out.
    pub fn has_ended(&self, now: Duration) -> bool {
        self.is_closed || now >= self.last_heard.saturating_add(self.timeout)
    }
}

fn cost(segment_bytes: usize) -> usize {
    segment_bytes.max(MIN_COST)
}

fn checksum(salt: u32, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new_with_initial(salt);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NOW: Duration = Duration::ZERO;

    fn pair(max_message_bytes: u64) -> [Link; 2] {
        [("a", "b"), ("b", "a")].map(|(own, other)| Link {
            timeout: Duration::from_secs(5),
            ..Link::new(own, other, 1 << 20, max_message_bytes, NOW)
        })
    }

    fn send(link: &mut Link, message: &[u8]) {
        let (head, body) = message.split_at(message.len().min(3));
        link.send(Bytes::copy_from_slice(head).chain(Bytes::copy_from_slice(body)));
    }

    fn frames(link: &mut Link) -> Vec<Bytes> {
        std::iter::from_fn(|| link.poll_transmit(NOW)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn messages_come_once_and_in_order_through_doubled_late_and_damaged_frames(
            sizes in prop::collection::vec(prop_oneof![0..100_usize, 0..600_000_usize], 1..12),
            choices in prop::collection::vec(any::<usize>(), 1..40),
        ) {
            let [mut sender, mut receiver] = pair(u64::MAX);
            let messages: Vec<_> = (0..).zip(sizes).map(|(byte, size)| vec![byte; size]).collect();
            messages.iter().for_each(|message| send(&mut sender, message));
            let (mut choices, mut seen, mut got) = (choices.into_iter().cycle(), Vec::new(), Vec::new());
            while got.len() < messages.len() {
                let mut burst = frames(&mut sender);
                prop_assert!(!burst.is_empty(), "both ends wait");
                while let (count @ 1.., Some(choice)) = (burst.len(), choices.next()) {
                    seen.push(burst.swap_remove(choice % count));
                    let mut damaged = seen[seen.len() - 1].to_vec();
                    let at = choice % damaged.len();
                    damaged[at] ^= 1;
                    for frame in [damaged.into(), seen[seen.len() - 1].clone(), seen[choice % seen.len()].clone()] {
                        receiver.handle_frame(frame, NOW);
                    }
                }
                got.extend(std::iter::from_fn(|| receiver.poll_message()).map(Result::unwrap));
                frames(&mut receiver).into_iter().for_each(|frame| sender.handle_frame(frame, NOW));
            }
            prop_assert!(got == messages && !receiver.has_ended(NOW));
        }
    }

    #[test]
    fn heartbeats_keep_a_link_alive_unless_a_segment_is_missing() {
        for is_lost in [false, true] {
            let [mut sender, mut receiver] = pair(u64::MAX);
            send(&mut sender, b"x");
            if let Some(frame) = sender.poll_transmit(NOW).filter(|_| !is_lost) {
                receiver.handle_frame(frame, NOW);
            }
            for now in (1..=30).map(|beat| beat * HEARTBEAT_EVERY) {
                receiver.handle_frame(sender.poll_transmit(now).unwrap(), now);
            }
            assert_eq!(receiver.has_ended(30 * HEARTBEAT_EVERY), is_lost);
        }
    }

    #[test]
    fn a_message_past_the_limit_is_dropped_and_reported() {
        let [mut sender, mut receiver] = pair(100_000);
        send(&mut sender, &[0; 140_000]);
        send(&mut sender, b"x");
        frames(&mut sender).into_iter().for_each(|frame| receiver.handle_frame(frame, NOW));
        assert!(std::iter::from_fn(|| receiver.poll_message()).eq([Err(TooLarge), Ok("x".into())]));
    }

    #[test]
    fn an_end_does_not_take_its_own_frames() {
        let [mut link, _] = pair(u64::MAX);
        send(&mut link, b"x");
        let frame = link.poll_transmit(NOW).unwrap();
        link.handle_frame(frame, NOW);
        assert_eq!(link.poll_message(), None);
    }
}
