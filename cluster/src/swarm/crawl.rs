//! Finds every member through the DHT. One lookup gives only the twenty that are nearest to a key, so the space of keys is
//! halved until each part has clearly fewer than that.
//!
//! Asking the members themselves leaves nothing to go stale, as a list of them in the DHT would.

use libp2p::PeerId;
use libp2p::kad::KBucketKey;

/// A part with so many members may have more. It is below twenty, as the dead take places in answers too.
const CROWDED: usize = 14;

/// Enough for any swarm whose members' ids were not chosen to be alike.
const MAX_PREFIX_BITS: u32 = 12;

/// The keys whose hashes start with the same bits.
#[derive(Clone, Copy, Default)]
pub(super) struct KeyRange {
    prefix: u32,
    bits: u32,
}

impl KeyRange {
    fn contains(self, peer: PeerId) -> bool {
        let start = KBucketKey::from(peer).hashed_bytes().first_chunk().copied().map_or(0, u32::from_be_bytes);
        start.unbounded_shr(u32::BITS - self.bits) == self.prefix
    }

    /// A key to look up.
    pub fn target(self) -> PeerId {
        std::iter::repeat_with(PeerId::random).find(|peer| self.contains(*peer)).expect("there is no end of them")
    }

    /// The parts that must still be looked up, after a lookup of its target has found these.
    pub fn rest(self, found: impl IntoIterator<Item = PeerId>) -> Vec<KeyRange> {
        let is_crowded = found.into_iter().filter(|peer| self.contains(*peer)).count() >= CROWDED;
        let halves = [0, 1].map(|bit| KeyRange { prefix: 2 * self.prefix + bit, bits: self.bits + 1 });
        if is_crowded && self.bits < MAX_PREFIX_BITS { halves.into() } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn all_members_are_found_with_few_lookups_though_each_gives_only_twenty() {
        for count in [0, 1, 20, 21, 300] {
            let mut members: Vec<_> = (0..count).map(|_| KBucketKey::from(PeerId::random())).collect();
            let (mut ranges, mut found, mut lookups) = (vec![KeyRange::default()], HashSet::new(), 0);
            while let Some(range) = ranges.pop() {
                let target = KBucketKey::from(range.target());
                members.sort_by_cached_key(|member| target.distance(member));
                let nearest = members.iter().take(20).map(|member| *member.preimage());
                found.extend(nearest.clone());
                ranges.extend(range.rest(nearest));
                lookups += 1;
            }
            assert_eq!(found.len(), count);
            assert!(lookups <= 25 + count / 3, "{lookups} for {count}");
        }
    }
}
