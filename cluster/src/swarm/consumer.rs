//! A run's transport over a swarm.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use cmm_protocol::discovery::{Id, Offer, Opening, SwarmAnnouncement};
use cmm_protocol::parts::PartId;
use cmm_protocol::{CloseReason, ConsumerMessage, ConsumerSession, PartRequest, StoredPart};
use futures_util::StreamExt;
use futures_util::stream::{self, AbortHandle, BoxStream, SelectAll};
use libp2p::PeerId;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::driver::Command;
use super::relay_tree::RelayTree;
use super::search::EMPTY_PATIENCE;
use super::wire::{CHUNK_BYTES, MAX_FRAME_BYTES, Wire};
use super::{Inbound, Node, sharing};
use crate::common::LinkEnds;
use crate::consumer::{Carrier, RunAccess, Sessions, ZoneCheck};

/// A job is announced this often, for providers that have been sent away, and so that members can list it.
const ANNOUNCE_EVERY: Duration = Duration::from_secs(2);

/// The DHT is searched for new members as often, or after this much time for each that there is.
const SEARCH_TIME_PER_MEMBER: Duration = Duration::from_millis(100);

/// A job in a zone that has had no offer for this long asks whether any provider serves that zone.
const OFFER_PATIENCE: Duration = Duration::from_millis(300);

/// How long the end of a run waits for its last frames to leave, and for providers to confirm that they remove its data.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(300);
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(1);

/// The way to one session's provider.
struct OpenStream {
    queue: mpsc::UnboundedSender<Bytes>,
    reading: AbortHandle,
    peer: PeerId,
    addresses: Vec<SocketAddr>,
    session: Id,
}

struct SwarmCarrier {
    parts: HashMap<PartId, (Bytes, RelayTree)>,
    /// By the numbers of their sessions.
    streams: HashMap<u64, OpenStream>,
    /// Each gives its session's frames, and then `None`.
    frames: SelectAll<BoxStream<'static, (u64, Option<Bytes>)>>,
    writers: JoinSet<()>,
    /// Once the run has ended, a stream is read to its end, which shows that the provider has heard that.
    has_run_ended: bool,
}

impl Carrier for SwarmCarrier {
    type Route = u64;

    fn send(&mut self, number: &u64, frame: Bytes) {
        _ = self.streams[number].queue.send(frame);
    }

    fn close(&mut self, number: u64, last_frame: Bytes) {
        self.send(&number, last_frame);
        self.parts.values_mut().for_each(|(_, tree)| tree.remove(number));
        if let Some(stream) = self.streams.remove(&number).filter(|_| !self.has_run_ended) {
            stream.reading.abort();
        }
    }

    fn answer(&mut self, number: &u64, request: PartRequest, session: &mut ConsumerSession) {
        let Some((bytes, tree)) = self.parts.get_mut(&request.part) else { return };
        let address = self.streams[number].addresses.first().filter(|_| !request.direct && bytes.len() > CHUNK_BYTES);
        match address.and_then(|address| tree.add(*number, address.ip())).map(|parent| &self.streams[&parent]) {
            Some(OpenStream { peer, addresses, session: id, .. }) => {
                let source = sharing::source(*peer, addresses, id.clone());
                session.send(ConsumerMessage::PartStored(StoredPart {
                    part: request.part,
                    source,
                    bytes: request.part.size,
                }));
            }
            None => session.send_part(request, bytes),
        }
    }
}

struct Consumer {
    node: Node,
    sessions: Sessions<SwarmCarrier>,
    /// Whether the run has no server beside the swarm.
    is_only_network: bool,
    /// The members that have been told of the job since they connected.
    told: HashSet<PeerId>,
    /// Each gives its member, if that has not confirmed.
    announcements: JoinSet<Option<PeerId>>,
    next_announcement: Duration,
    next_search: Duration,
    has_checked_members: bool,
    zone_check: ZoneCheck,
}

impl Node {
    /// Serves a run until it ends. The result is the warnings that have come too late for it.
    pub async fn consume(self, access: RunAccess, is_only_network: bool) -> Vec<String> {
        let RunAccess { job, transport, outgoing, mut stopped } = access;
        self.key_warning.iter().for_each(|warning| transport.warn(warning.clone()));
        let carrier = SwarmCarrier {
            parts: job.parts.iter().map(|(id, bytes)| (*id, (bytes.clone(), RelayTree::default()))).collect(),
            streams: HashMap::new(),
            frames: SelectAll::new(),
            writers: JoinSet::new(),
            has_run_ended: false,
        };
        let mut view = self.view.clone();
        let mut consumer = Consumer {
            node: self,
            sessions: Sessions::new(carrier, job, transport, outgoing),
            is_only_network,
            told: HashSet::new(),
            announcements: JoinSet::new(),
            next_announcement: Duration::ZERO,
            next_search: Duration::ZERO,
            has_checked_members: false,
            zone_check: ZoneCheck::default(),
        };
        let mut tick = std::pin::pin!(sleep(Duration::ZERO));
        loop {
            let Consumer { node, sessions, announcements, zone_check, .. } = &mut consumer;
            tokio::select! {
                _ = stopped.changed() => return consumer.finish().await,
                Some(outgoing) = sessions.outgoing.recv() => sessions.carry_out(outgoing),
                Some((number, frame)) = sessions.carrier.frames.next() => match frame {
                    Some(frame) => sessions.handle_frame(number, frame),
                    None => sessions.close(number, CloseReason::Left),
                },
                Some(Inbound { peer, opening, wire }) = node.accept() => {
                    if let Opening::Offer(offer) = opening {
                        consumer.handle_offer(peer, offer, wire);
                    }
                }
                Ok(()) = view.changed() => consumer.announce(),
                Some(Ok(silent)) = announcements.join_next() => {
                    silent.into_iter().for_each(|peer| node.command(Command::Disconnect(peer)));
                }
                Some(_) = sessions.carrier.writers.join_next() => {}
                Some(warning) = zone_check.warning() => sessions.warn_once(warning),
                () = &mut tick => {
                    let pause = consumer.tick();
                    tick.set(sleep(pause));
                }
            }
        }
    }
}

impl Consumer {
    /// The result is when to call it again.
    fn tick(&mut self) -> Duration {
        let now = self.sessions.now();
        if now >= self.next_announcement {
            self.next_announcement = now + ANNOUNCE_EVERY;
            self.told.clear();
            self.announce();
        }
        if now >= self.next_search {
            self.next_search = now + ANNOUNCE_EVERY.max(SEARCH_TIME_PER_MEMBER * self.told.len() as u32);
            self.node.command(Command::Search);
        }
        if now >= EMPTY_PATIENCE {
            self.check_members();
        }
        if now >= OFFER_PATIENCE && !self.told.is_empty() {
            self.zone_check.start(&self.sessions.job, "in the swarm", |zone| self.node.clone().other_zones(zone));
        }
        self.sessions.tick()
    }

    /// Tells the members that have not been told.
    fn announce(&mut self) {
        let view = self.node.view.borrow();
        self.told.retain(|peer| view.members.contains_key(peer));
        for &peer in view.members.keys().filter(|peer| self.told.insert(**peer)) {
            let (node, job) = (self.node.clone(), &self.sessions.job);
            let (announcement, zone, status) = (job.announcement(), job.options.zone.clone(), self.sessions.status());
            let opening = Opening::Announce(Box::new(SwarmAnnouncement { announcement, zone, status }));
            self.announcements.spawn(async move {
                let confirmed = async { node.open(peer, Vec::new(), &opening).await?.receive().await };
                confirmed.await.is_none().then_some(peer)
            });
        }
    }

    fn handle_offer(&mut self, peer: PeerId, offer: Offer, wire: Wire) {
        let addresses = self.node.view.borrow().members.get(&peer).cloned().unwrap_or_default();
        let session = offer.session.clone();
        self.sessions.handle_offer(offer, &LinkEnds::of_consumer(MAX_FRAME_BYTES), |carrier, number| {
            let (queue, frames, writing) = wire.into_link();
            let (frames, reading) = stream::abortable(frames);
            carrier.frames.push(frames.map(Some).chain(stream::iter([None])).map(move |frame| (number, frame)).boxed());
            carrier.writers.spawn(writing);
            carrier.streams.insert(number, OpenStream { queue, reading, peer, addresses, session });
            number
        });
    }

    /// Says once what to try if nobody has been found. A run that can only wait fails if the user's own peers have failed,
    /// as it does without its server.
    fn check_members(&mut self) {
        let view = self.node.view.borrow();
        let is_helpless = self.is_only_network && !self.sessions.job.options.uses_local_cores;
        if is_helpless && !view.has_found_member && view.have_named_peers_failed {
            self.has_checked_members = true;
            return self.sessions.transport.fail(view.no_member().to_string());
        }
        if self.has_checked_members || (view.is_searching && view.problems.is_empty()) {
            return;
        }
        self.has_checked_members = true;
        if view.has_found_member {
            view.unreachable_peers().for_each(|warning| self.sessions.transport.warn(warning));
        } else if self.is_only_network || !view.problems.is_empty() || !self.sessions.job.has_had_offer() {
            self.sessions.transport.warn(view.no_member().to_string());
        }
    }

    async fn finish(mut self) -> Vec<String> {
        self.sessions.carrier.has_run_ended = true;
        self.sessions.close_all(true);
        let SwarmCarrier { frames, writers, .. } = self.sessions.carrier;
        if self.sessions.job.options.removes_data {
            _ = timeout(REMOVAL_TIMEOUT, frames.count()).await;
        }
        _ = timeout(FLUSH_TIMEOUT, async {
            writers.join_all().await;
            self.node.leave().await;
        })
        .await;
        // A run that was too short to miss anyone may still have met a wrong key.
        let view = self.node.view.borrow();
        let has_news = !self.has_checked_members && !view.has_found_member && !view.problems.is_empty();
        has_news.then(|| view.no_member().to_string()).into_iter().collect()
    }
}
