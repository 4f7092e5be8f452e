//! What a node knows of the swarm at one moment, and what the user can try if that is nobody.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;

use libp2p::PeerId;

use crate::error::Error;

/// Why an address has given no member.
#[derive(Clone, PartialEq)]
pub(super) enum Problem {
    OtherKey,
    /// It has answered over multicast, but takes no connection, for this reason.
    Blocked(String),
    /// The user has named it, and it takes no connection, for this reason.
    Unreachable(String),
}

#[derive(Default)]
pub(super) struct View {
    /// The providers that are connected, with the addresses that they listen on.
    pub members: BTreeMap<PeerId, Vec<SocketAddr>>,
    /// All that are connected, consumers too.
    pub connected: HashSet<PeerId>,
    /// This node's own addresses.
    pub listening: Vec<SocketAddr>,
    /// Whether there has ever been a member.
    pub has_found_member: bool,
    /// By address, or by the name that the user has given.
    pub problems: BTreeMap<String, Problem>,
    /// Whether the user has named peers, and each has failed.
    pub have_named_peers_failed: bool,
    /// Whether dials or lookups are under way.
    pub is_searching: bool,
    /// How many searches have been begun.
    pub searches: u64,
}

impl Problem {
    pub fn explain(&self, address: &str) -> String {
        match self {
            Problem::OtherKey => {
                format!("{address} has another key, or is no `cmmc provide`; copy one key file to all machines")
            }
            Problem::Blocked(cause) => format!(
                "{address} has answered, but takes no connection ({cause}); let its firewall pass that port, which \
                 --listen sets"
            ),
            Problem::Unreachable(cause) => {
                format!("{address} cannot be reached ({cause}); a provider prints its addresses when it starts")
            }
        }
    }
}

impl View {
    /// What has become of the named peers that cannot be reached.
    pub fn unreachable_peers(&self) -> impl Iterator<Item = String> {
        let named = self.problems.iter().filter(|(_, problem)| matches!(problem, Problem::Unreachable(_)));
        named.map(|(name, problem)| problem.explain(name))
    }

    /// Says what to try, for a node that has found nobody.
    pub fn no_member(&self) -> Error {
        const SHOWN: usize = 3;
        let problems: Vec<_> = self.problems.iter().take(SHOWN).map(|(address, why)| why.explain(address)).collect();
        let advice = if problems.is_empty() {
            "start `cmmc provide --swarm` with this key on another machine. If one runs on another network, or this \
             network blocks multicast, give --peer an address that it has printed"
                .to_owned()
        } else {
            problems.join(". ")
        };
        Error::NoMember { advice }
    }
}
