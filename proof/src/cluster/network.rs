//! The network between the fake machines.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use cmm_protocol::Link;

use crate::Choices;
use crate::hostile::forge;

/// Small, so that most messages take several frames.
const MAX_FRAME_BYTES: usize = 300;
const MAX_MESSAGE_BYTES: u64 = 1 << 20;

/// What the network does to frames. Each share is in frames of a thousand.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// The share that is lost.
    pub lost: u64,
    /// The share that comes twice.
    pub doubled: u64,
    /// The share that is changed, with its checksum mended.
    pub forged: u64,
    /// Each frame takes up to this long, so it may overtake others.
    pub max_delay: Duration,
}

/// One end of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Address {
    Consumer(u64),
    Provider(u64),
}

impl Address {
    fn other(self) -> Address {
        match self {
            Address::Consumer(session) => Address::Provider(session),
            Address::Provider(session) => Address::Consumer(session),
        }
    }

    pub fn link(self, now: Duration) -> Link {
        Link::new(&format!("{self:?}"), &format!("{:?}", self.other()), MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, now)
    }
}

/// A provider's offer to open a session.
pub(super) struct Offer {
    pub session: u64,
    pub provider: usize,
    pub speed: u64,
}

/// The frames that are under way.
pub struct Network<'a> {
    /// What it does to frames from now on.
    pub faults: Faults,
    /// All that is left to chance.
    pub choices: Choices<'a>,
    /// How many frames it has lost.
    pub lost: u64,
    pub(super) now: Duration,
    pub(super) offers: Vec<Offer>,
    /// By their destination and arrival. The last number keeps frames of one moment apart.
    frames: BTreeMap<(Address, Duration, u64), Bytes>,
    serial: u64,
}

impl<'a> Network<'a> {
    pub(super) fn new(choices: Choices<'a>) -> Network<'a> {
        let (faults, now, offers, frames) = Default::default();
        Network { faults, choices, lost: 0, now, offers, frames, serial: 0 }
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn happens(&mut self, share: u64) -> bool {
        share > 0 && self.choices.below(1000) < share
    }

    pub(super) fn send(&mut self, from: Address, mut frame: Bytes) {
        let to = from.other();
        if self.happens(self.faults.lost) {
            self.lost += 1;
            return;
        }
        if self.happens(self.faults.forged) {
            let mut body = frame[..frame.len() - 4].to_vec();
            forge(&mut body, 0, true, &mut self.choices);
            let mut checksum = crc32fast::Hasher::new_with_initial(crc32fast::hash(format!("{to:?}").as_bytes()));
            checksum.update(&body);
            frame = [body, checksum.finalize().to_le_bytes().into()].concat().into();
        }
        for _ in 0..1 + u8::from(self.happens(self.faults.doubled)) {
            let delay = Duration::from_millis(self.choices.below(self.faults.max_delay.as_millis() as u64));
            let serial = self.next_serial();
            self.frames.insert((to, self.now + delay, serial), frame.clone());
        }
    }

    pub(super) fn receive(&mut self, at: Address) -> Option<Bytes> {
        let (&key, _) = self.frames.range((at, Duration::ZERO, 0)..=(at, self.now, u64::MAX)).next()?;
        self.frames.remove(&key)
    }
}
