//! Says who gets a large part from whom. Each provider passes it on to two others while it is still coming, so the
//! consumer sends it about once, however many need it.

use std::collections::BTreeMap;
use std::net::IpAddr;

/// So many providers fetch from one.
const MAX_CHILDREN: usize = 2;

/// The consumer sends the part to the first provider on each of so many networks, which keeps it off the lines between them.
const MAX_ROOTS: usize = 3;

struct Holder {
    network: Vec<u8>,
    parent: Option<u64>,
    depth: u32,
    children: usize,
}

/// The sessions that have one part or are getting it, by their numbers.
#[derive(Default)]
pub(super) struct RelayTree {
    holders: BTreeMap<u64, Holder>,
    /// How many the consumer has been the source of.
    roots: usize,
}

/// What addresses on one network are likely to share.
fn network_of(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets()[..3].into(),
        IpAddr::V6(address) => address.octets()[..8].into(),
    }
}

impl RelayTree {
    /// Adds a session, and gives the one that it is to fetch from. With none, the consumer must send the part.
    pub fn add(&mut self, session: u64, address: IpAddr) -> Option<u64> {
        let network = network_of(address);
        self.remove(session);
        let with_room = self.holders.iter_mut().filter(|(_, holder)| holder.children < MAX_CHILDREN);
        // Strangers are spread out, so that each holder keeps a place for its neighbours.
        let best =
            with_room.min_by_key(|(_, holder)| ((holder.network != network).then_some(holder.children), holder.depth));
        let (parent, depth) = match best.filter(|(_, holder)| holder.network == network || self.roots >= MAX_ROOTS) {
            Some((&parent, holder)) => {
                holder.children += 1;
                (Some(parent), holder.depth + 1)
            }
            None => {
                self.roots += 1;
                (None, 0)
            }
        };
        self.holders.insert(session, Holder { network, parent, depth, children: 0 });
        parent
    }

    pub fn remove(&mut self, session: u64) {
        let parent = self.holders.remove(&session).and_then(|holder| holder.parent);
        if let Some(parent) = parent.and_then(|parent| self.holders.get_mut(&parent)) {
            parent.children -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_consumer_feeds_a_few_networks_and_providers_feed_their_neighbours() {
        let (mut tree, network) = (RelayTree::default(), |session: u64| (session % 5) as u8);
        let parents: Vec<_> = (0..200).map(|session| tree.add(session, [10, 0, network(session), 1].into())).collect();
        assert_eq!(parents.iter().filter(|parent| parent.is_none()).count(), MAX_ROOTS);
        let crossings = (0..200).filter(|&own| parents[own as usize].is_some_and(|it| network(it) != network(own)));
        assert_eq!(crossings.count(), 5 - MAX_ROOTS);
        assert!(tree.holders.values().all(|holder| holder.children <= MAX_CHILDREN && holder.depth <= 7));
    }

    #[test]
    fn nobody_is_sent_to_a_provider_that_has_left() {
        let (mut tree, address) = (RelayTree::default(), [10, 0, 0, 1].into());
        assert_eq!([0, 1, 2].map(|session| tree.add(session, address)), [None, Some(0), Some(0)]);
        tree.remove(1);
        assert_eq!(tree.add(3, address), Some(0));
        tree.remove(0);
        assert_eq!(tree.add(4, address), Some(2));
    }
}
