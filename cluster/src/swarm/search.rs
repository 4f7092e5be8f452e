//! Asks each member something, for commands that need the whole swarm once.

use std::collections::HashSet;
use std::time::Duration;

use cmm_job::Name;
use cmm_protocol::discovery::Opening;
use futures_util::{Stream, StreamExt, stream};
use libp2p::PeerId;
use tokio::time::{Instant, timeout, timeout_at};

use super::Node;
use super::driver::Command;
use crate::error::Error;
use crate::status::Status;

/// A search waits this long for answers over multicast. While it has found nobody, it waits for the question to be repeated.
const MULTICAST_PATIENCE: Duration = Duration::from_millis(300);
pub(super) const EMPTY_PATIENCE: Duration = Duration::from_millis(1500);

/// It waits this long for dials and lookups: if it has found someone, and if not.
const LONGEST: Duration = Duration::from_secs(2);
const LONGEST_EMPTY: Duration = Duration::from_secs(9);

/// How long a member may take to say how it stands.
const STATUS_TIMEOUT: Duration = Duration::from_secs(2);

impl Node {
    /// Every member, each as soon as it is connected.
    pub(super) fn search(&self) -> impl Stream<Item = PeerId> + Send + use<> {
        let (started, searches) = (Instant::now(), self.view.borrow().searches);
        self.command(Command::Search);
        stream::unfold((self.view.clone(), HashSet::new()), move |(mut view, mut given)| async move {
            loop {
                let deadline = {
                    let known = view.borrow_and_update();
                    if let Some(&peer) = known.members.keys().find(|peer| !given.contains(*peer)) {
                        drop(known);
                        given.insert(peer);
                        return Some((peer, (view, given)));
                    }
                    match (known.is_searching || known.searches == searches, given.is_empty()) {
                        (false, false) => MULTICAST_PATIENCE,
                        (false, true) => EMPTY_PATIENCE,
                        (true, false) => LONGEST,
                        (true, true) => LONGEST_EMPTY,
                    }
                };
                timeout_at(started + deadline, view.changed()).await.ok()?.ok()?;
            }
        })
    }

    /// Fails if a search has found nobody.
    pub(super) fn check_found(&self) -> Result<(), Error> {
        let view = self.view.borrow();
        if view.has_found_member { Ok(()) } else { Err(view.no_member()) }
    }

    /// What the user should know after a search that has found members.
    pub fn warnings(&self) -> Vec<String> {
        self.key_warning.iter().cloned().chain(self.view.borrow().unreachable_peers()).collect()
    }

    /// Asks all providers how they and the jobs that they have heard of stand.
    pub async fn status(&self) -> Result<Status, Error> {
        let ask = async |peer| self.open(peer, Vec::new(), &Opening::Status).await?.receive_json::<Status>().await;
        let answers = self.search().map(|peer| timeout(STATUS_TIMEOUT, ask(peer))).buffer_unordered(usize::MAX);
        let mut status = Status::default();
        for answer in answers.collect::<Vec<_>>().await.into_iter().flatten().flatten() {
            status.providers.extend(answer.providers);
            status.jobs.extend(answer.jobs);
        }
        self.check_found().map(|()| status)
    }

    /// The zones that providers serve. There is no answer if one serves the zone that is wanted, or there is no provider.
    pub(super) async fn other_zones(self, wanted: Name) -> Option<Vec<Name>> {
        let providers = self.status().await.ok()?.providers;
        let zones: Vec<_> = providers.into_iter().filter_map(|provider| provider.zone).collect();
        (!zones.contains(&wanted)).then_some(zones)
    }
}
