//! Whom a node dials by itself: the peers that the user has named, and those that it has met or heard over multicast.
//!
//! The DHT forgets a member that does not answer. This does not, so that the halves of a split network find each other again.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use libp2p::PeerId;

/// A peer that does not answer is tried again after this share of the time that it has been away, within these bounds.
const RETRY_SHARE: u32 = 4;
const MIN_RETRY: Duration = Duration::from_secs(1);
const MAX_NAMED_RETRY: Duration = Duration::from_secs(10);

/// One that the user has not named is forgotten after this long.
const EXPIRY: Duration = Duration::from_secs(24 * 3600);

const MAX_KNOWN: usize = 4096;
const MAX_ADDRESSES: usize = 8;

/// When a peer may be dialled again.
#[derive(Clone, Copy)]
pub(super) struct Retry {
    last_seen: Instant,
    last_tried: Option<Instant>,
}

impl Retry {
    pub fn new(now: Instant) -> Retry {
        Retry { last_seen: now, last_tried: None }
    }

    /// Whether it is time, in which case that counts as a try.
    fn take_turn(&mut self, max_pause: Duration, now: Instant) -> bool {
        let pause = ((now - self.last_seen) / RETRY_SHARE).clamp(MIN_RETRY, max_pause);
        let is_due = self.last_tried.is_none_or(|tried| now >= tried + pause);
        if is_due {
            self.last_tried = Some(now);
        }
        is_due
    }
}

/// A peer that the user has given with `--peer`, and how dialling it stands.
pub(super) struct ConfiguredPeer {
    /// As `HOST:PORT`.
    pub address: String,
    /// Who has last answered there. That may be this node itself.
    pub peer: Option<PeerId>,
    /// The lookup of its name, and the dials to its addresses, that are under way.
    pub attempts: usize,
    pub has_failed: bool,
    pub retry: Retry,
}

impl ConfiguredPeer {
    pub fn take_turn(&mut self, now: Instant) -> bool {
        self.attempts == 0 && self.retry.take_turn(MAX_NAMED_RETRY, now)
    }
}

struct KnownPeer {
    /// The likeliest first.
    addresses: Vec<SocketAddr>,
    has_been_member: bool,
    retry: Retry,
}

/// The peers that have been met or heard.
#[derive(Default)]
pub(super) struct KnownPeers(HashMap<PeerId, KnownPeer>);

impl KnownPeers {
    /// A peer has shown itself at these addresses.
    pub fn add(&mut self, peer: PeerId, addresses: &[SocketAddr], is_member: bool, now: Instant) {
        if self.0.len() >= MAX_KNOWN && !self.0.contains_key(&peer) {
            // Anyone can answer over multicast, so members are the last to go.
            let least = self.0.iter().min_by_key(|(_, known)| (known.has_been_member, known.retry.last_seen));
            let least = *least.expect("the table is full").0;
            self.0.remove(&least);
        }
        let new = KnownPeer { addresses: Vec::new(), has_been_member: false, retry: Retry::new(now) };
        let known = self.0.entry(peer).or_insert(new);
        // What anyone can say over multicast does not take the place of where a member was last met.
        let kept = usize::from(!is_member && known.has_been_member);
        let (first, rest) = known.addresses.split_at(kept.min(known.addresses.len()));
        let mut seen = HashSet::new();
        let distinct = first.iter().chain(addresses).chain(rest).copied().filter(|address| seen.insert(*address));
        known.addresses = distinct.take(MAX_ADDRESSES).collect();
        known.has_been_member |= is_member;
        known.retry = Retry::new(now);
    }

    pub fn addresses(&self, peer: &PeerId) -> Vec<SocketAddr> {
        self.0.get(peer).map(|known| known.addresses.clone()).unwrap_or_default()
    }

    pub fn has_been_member(&self, peer: &PeerId) -> Option<bool> {
        self.0.get(peer).map(|known| known.has_been_member)
    }

    /// A connection to it has just ended.
    pub fn note_seen(&mut self, peer: &PeerId, now: Instant) {
        if let Some(known) = self.0.get_mut(peer) {
            known.retry = Retry::new(now);
        }
    }

    pub fn forget(&mut self, peer: &PeerId) {
        self.0.remove(peer);
    }

    /// Those whose turn it is to be dialled, among those that `is_wanted`.
    pub fn take_due(&mut self, now: Instant, mut is_wanted: impl FnMut(&PeerId) -> bool) -> Vec<PeerId> {
        self.0.retain(|_, known| now - known.retry.last_seen < EXPIRY);
        let mut due = Vec::new();
        for (peer, known) in &mut self.0 {
            if is_wanted(peer) && known.retry.take_turn(Duration::MAX, now) {
                due.push(*peer);
            }
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_s_likeliest_address_outlasts_any_number_of_others() {
        let (mut known, peer) = (KnownPeers::default(), PeerId::random());
        let addresses: Vec<_> = (1..40).map(|port| SocketAddr::from(([10, 0, 0, 1], port))).collect();
        known.add(peer, &addresses[..20], true, Instant::now());
        known.add(peer, &addresses[20..], false, Instant::now());
        assert_eq!(known.addresses(&peer)[..2], [addresses[0], addresses[20]]);
    }

    #[test]
    fn a_peer_that_stays_away_is_tried_ever_more_seldom_and_then_forgotten() {
        let (mut known, peer, start) = (KnownPeers::default(), PeerId::random(), Instant::now());
        known.add(peer, &["10.0.0.1:7".parse().unwrap()], true, start);
        let seconds = 0..EXPIRY.as_secs() + 2;
        let tries: Vec<_> =
            seconds.filter(|&at| known.take_due(start + Duration::from_secs(at), |_| true) == [peer]).collect();
        assert_eq!(tries[..4], [0, 1, 2, 3]);
        assert!(tries.len() < 50 && tries.windows(2).all(|pair| pair[1] <= pair[0] * 4 / 3 + 1), "{tries:?}");
        assert!(known.addresses(&peer).is_empty());
    }
}
