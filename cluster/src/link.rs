//! Carries letters of any size between two ends, in order and once, over messages that may be lost, doubled, late or
//! forged by accident. It has no I/O and no clock.
//!
//! Nothing is sent twice: a loss ends the link, and the scheduler makes up for it as for any provider that leaves.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use cmm_runtime::scheduler::pacing::PULSE_EVERY;

use crate::letter::{self, Letter};

/// A frame has its form, its letter's kind, its number, the number that its sender awaits, a piece of the letter, and
/// a checksum. A pulse has the number of the next piece.
const PULSE: u8 = 0;
const CLOSE: u8 = 1;
const PIECE: u8 = 2;
const LAST_PIECE: u8 = 3;
const HEAD_BYTES: usize = 18;
const CHECKSUM_BYTES: usize = 4;

const PIECE_BYTES: usize = 128 << 10;

/// A piece counts as this many bytes at least, which bounds the number of pieces in flight.
const LEAST_COST: usize = 4 << 10;

/// The bytes in flight follow the delay of their receipts, so that bulk never holds pulses up for long.
const LEAST_WINDOW: usize = 2 * PIECE_BYTES;
const MOST_WINDOW: usize = 32 * PIECE_BYTES;
const QUICK: Duration = Duration::from_millis(150);
const SLOW: Duration = Duration::from_millis(400);

/// A receipt goes out at once for this many bytes, and otherwise with the next frame.
const RECEIPT_BYTES: usize = PIECE_BYTES / 2;

pub(crate) struct Link {
    /// Starts every checksum, so that no frame of another link or direction passes.
    salts: [u32; 2],
    piece_bytes: usize,
    most_letter_bytes: u64,

    queue: VecDeque<Letter>,
    queued: usize,
    sent: u64,
    /// The cost of each piece without a receipt, and when it left if more of its letter follows.
    flight: VecDeque<(usize, Option<Instant>)>,
    in_flight: usize,
    window: usize,
    spoke: Instant,
    pub pulse_every: Duration,

    received: u64,
    /// Pieces that have overtaken others.
    early: BTreeMap<u64, (u8, Letter)>,
    early_cost: usize,
    partial: Vec<u8>,
    /// Whether the rest of the current letter is dropped.
    is_skipping: bool,
    letters: VecDeque<Letter>,
    unreceipted: usize,
    /// How many pieces the other end says that it has sent.
    promised: u64,
    /// When it last showed that it lives and that nothing is missing.
    heard: Instant,
    stirred: bool,
    closed: bool,
}

impl Link {
    /// A link that sends to one subject and listens on another, through a server with this limit on a message.
    pub fn new(to: &str, from: &str, max_payload: usize, most_letter_bytes: u64, now: Instant) -> Link {
        Link {
            salts: [to, from].map(|subject| crc32fast::hash(subject.as_bytes())),
            piece_bytes: max_payload.saturating_sub(HEAD_BYTES + CHECKSUM_BYTES).clamp(1, PIECE_BYTES),
            most_letter_bytes,
            queue: VecDeque::new(),
            queued: 0,
            sent: 0,
            flight: VecDeque::new(),
            in_flight: 0,
            window: LEAST_WINDOW,
            spoke: now,
            pulse_every: PULSE_EVERY,
            received: 0,
            early: BTreeMap::new(),
            early_cost: 0,
            partial: Vec::new(),
            is_skipping: false,
            letters: VecDeque::new(),
            unreceipted: 0,
            promised: 0,
            heard: now,
            stirred: false,
            closed: false,
        }
    }

    pub fn send(&mut self, letter: Letter) {
        self.queued += letter.body.len();
        self.queue.push_back(letter);
    }

    /// The bytes that wait to be sent.
    pub fn queued(&self) -> usize {
        self.queued
    }

    /// The next frame that is due.
    pub fn frame(&mut self, now: Instant) -> Option<Bytes> {
        let Some(letter) = self.queue.front_mut().filter(|_| self.in_flight < self.window) else {
            let is_due = self.unreceipted >= RECEIPT_BYTES || now >= self.spoke + self.pulse_every;
            return is_due.then(|| self.seal(PULSE, 0, &[], now));
        };
        let (kind, piece) = (letter.kind, letter.body.split_to(letter.body.len().min(self.piece_bytes)));
        let is_last = self.queue.pop_front_if(|letter| letter.body.is_empty()).is_some();
        let frame = self.seal(if is_last { LAST_PIECE } else { PIECE }, kind, &piece, now);
        self.sent += 1;
        self.queued -= piece.len();
        self.in_flight += cost(&piece);
        self.flight.push_back((cost(&piece), (!is_last).then_some(now)));
        Some(frame)
    }

    /// The frame that ends the link.
    pub fn close(mut self, now: Instant) -> Bytes {
        self.seal(CLOSE, 0, &[], now)
    }

    fn seal(&mut self, form: u8, kind: u8, piece: &[u8], now: Instant) -> Bytes {
        (self.spoke, self.unreceipted) = (now, 0);
        let mut frame = BytesMut::with_capacity(HEAD_BYTES + piece.len() + CHECKSUM_BYTES);
        frame.put_slice(&[form, kind]);
        frame.put_u64_le(self.sent);
        frame.put_u64_le(self.received);
        frame.put_slice(piece);
        frame.put_slice(&checksum(self.salts[0], &frame));
        frame.freeze()
    }

    /// Takes a message. One that is not a frame of this link changes nothing.
    pub fn receive(&mut self, mut frame: Bytes, now: Instant) {
        let Some((body, sum)) = frame.split_last_chunk() else { return };
        if body.len() < HEAD_BYTES || checksum(self.salts[1], body) != *sum {
            return;
        }
        frame.truncate(frame.len() - CHECKSUM_BYTES);
        let (form, kind, number, awaited) = (frame.get_u8(), frame.get_u8(), frame.get_u64_le(), frame.get_u64_le());
        self.take_receipt(awaited, now);
        let before = self.received;
        self.promised = self.promised.max(number);
        match form {
            CLOSE => self.closed = true,
            PIECE | LAST_PIECE if number >= self.received && !self.early.contains_key(&number) => {
                self.early_cost += cost(&frame);
                self.early.insert(number, (form, Letter::new(kind, frame)));
                self.assemble();
                self.closed |= self.early_cost > 2 * MOST_WINDOW;
            }
            _ => {}
        }
        if self.received > before || self.received >= self.promised {
            self.heard = now;
        }
    }

    fn take_receipt(&mut self, awaited: u64, now: Instant) {
        while self.sent - (self.flight.len() as u64) < awaited
            && let Some((cost, left)) = self.flight.pop_front()
        {
            self.in_flight -= cost;
            self.stirred |= left.is_some();
            self.window = match left.map(|left| now - left) {
                Some(delay) if delay < QUICK => (self.window + cost).min(MOST_WINDOW),
                Some(delay) if delay > SLOW => self.window.saturating_sub(cost / 2).max(LEAST_WINDOW),
                _ => self.window,
            };
        }
    }

    fn assemble(&mut self) {
        while let Some((form, Letter { kind, body })) = self.early.remove(&self.received) {
            self.received += 1;
            self.early_cost -= cost(&body);
            self.unreceipted += cost(&body);
            self.stirred |= form == PIECE;
            if self.is_skipping {
                self.is_skipping = form == PIECE;
                continue;
            }
            if form == LAST_PIECE && self.partial.is_empty() {
                self.letters.push_back(Letter { kind, body });
                continue;
            }
            let size = (self.partial.len() + body.len()) as u64;
            if size > self.most_letter_bytes || self.partial.try_reserve(body.len()).is_err() {
                (self.partial, self.is_skipping) = (Vec::new(), form == PIECE);
                self.letters.push_back(Letter::new(letter::kind::TOO_LARGE, ""));
                continue;
            }
            self.partial.extend_from_slice(&body);
            if form == LAST_PIECE {
                self.letters.push_back(Letter::new(kind, std::mem::take(&mut self.partial)));
            }
        }
    }

    /// The next letter that has come whole.
    pub fn letter(&mut self) -> Option<Letter> {
        self.letters.pop_front()
    }

    /// Whether part of a large letter has crossed, either way, since the last call.
    pub fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.stirred)
    }

    /// Whether the other end has closed the link or broken its limits, or has been silent or missed for so long.
    pub fn has_ended(&self, patience: Duration, now: Instant) -> bool {
        self.closed || now > self.heard + patience
    }
}

fn cost(piece: &[u8]) -> usize {
    piece.len().max(LEAST_COST)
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

    const PATIENCE: Duration = Duration::from_secs(5);

    fn pair(most_letter_bytes: u64, now: Instant) -> [Link; 2] {
        [("a", "b"), ("b", "a")].map(|(to, from)| Link::new(to, from, 1 << 20, most_letter_bytes, now))
    }

    fn frames(link: &mut Link, now: Instant) -> Vec<Bytes> {
        std::iter::from_fn(|| link.frame(now)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn letters_come_once_and_in_order_through_doubled_late_and_damaged_frames(
            sizes in prop::collection::vec(prop_oneof![0..100_usize, 0..600_000_usize], 1..12),
            mischief in prop::collection::vec(any::<usize>(), 1..40),
        ) {
            let now = Instant::now();
            let [mut sender, mut receiver] = pair(u64::MAX, now);
            let letters: Vec<_> = (0..).zip(sizes).map(|(kind, size)| Letter::new(kind, vec![kind; size])).collect();
            letters.iter().for_each(|letter| sender.send(letter.clone()));
            let (mut mischief, mut seen, mut got) = (mischief.into_iter().cycle(), Vec::new(), Vec::new());
            while got.len() < letters.len() {
                let mut burst = frames(&mut sender, now);
                prop_assert!(!burst.is_empty(), "both ends wait");
                while let (count @ 1.., Some(choice)) = (burst.len(), mischief.next()) {
                    seen.push(burst.swap_remove(choice % count));
                    let mut damaged = seen[seen.len() - 1].to_vec();
                    let at = choice % damaged.len();
                    damaged[at] ^= 1;
                    for frame in [damaged.into(), seen[seen.len() - 1].clone(), seen[choice % seen.len()].clone()] {
                        receiver.receive(frame, now);
                    }
                }
                got.extend(std::iter::from_fn(|| receiver.letter()));
                frames(&mut receiver, now).into_iter().for_each(|frame| sender.receive(frame, now));
            }
            prop_assert!(got == letters && !receiver.has_ended(PATIENCE, now));
        }
    }

    #[test]
    fn pulses_keep_a_link_alive_unless_a_piece_is_missing() {
        for is_lost in [false, true] {
            let start = Instant::now();
            let [mut sender, mut receiver] = pair(u64::MAX, start);
            sender.send(Letter::new(1, "x"));
            sender.frame(start).filter(|_| !is_lost).into_iter().for_each(|frame| receiver.receive(frame, start));
            for now in (1..=30).map(|pulse| start + pulse * PULSE_EVERY) {
                receiver.receive(sender.frame(now).unwrap(), now);
            }
            assert_eq!(receiver.has_ended(PATIENCE, start + 30 * PULSE_EVERY), is_lost);
        }
    }

    #[test]
    fn a_letter_past_the_limit_is_dropped_and_reported() {
        let now = Instant::now();
        let [mut sender, mut receiver] = pair(100_000, now);
        sender.send(Letter::new(1, vec![0; 140_000]));
        sender.send(Letter::new(2, "x"));
        frames(&mut sender, now).into_iter().for_each(|frame| receiver.receive(frame, now));
        assert!(
            std::iter::from_fn(|| receiver.letter())
                .eq([Letter::new(letter::kind::TOO_LARGE, ""), Letter::new(2, "x")])
        );
    }

    #[test]
    fn an_end_does_not_take_its_own_frames() {
        let now = Instant::now();
        let [mut link, _] = pair(u64::MAX, now);
        link.send(Letter::new(1, "x"));
        let frame = link.frame(now).unwrap();
        link.receive(frame, now);
        assert_eq!(link.letter(), None);
    }
}
