//! The task that owns libp2p's swarm. It dials, keeps the DHT fed, and hands out streams.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use cmm_protocol::discovery::Opening;
use futures_util::StreamExt;
use libp2p::core::upgrade::Version;
use libp2p::core::{ConnectedPoint, Transport};
use libp2p::identity::Keypair;
use libp2p::kad::store::MemoryStore;
use libp2p::multiaddr::Protocol;
use libp2p::swarm::behaviour::toggle::Toggle;
use libp2p::swarm::dial_opts::DialOpts;
use libp2p::swarm::{self, ConnectionId, DialError, NetworkBehaviour, SwarmEvent};
use libp2p::{Multiaddr, PeerId, Stream, StreamProtocol, Swarm, TransportError, identify, kad, mdns};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use super::crawl::KeyRange;
use super::handshake::{ConnectError, PrivateTcp};
use super::key::SwarmKey;
use super::members::{ConfiguredPeer, KnownPeers, Retry};
use super::streams::{StreamReply, Streams};
use super::view::{Problem, View};
use super::wire::Wire;
use crate::error::Error;

/// How often peers that are away are looked at.
const TICK: Duration = Duration::from_secs(1);

/// A connection without streams is closed after this long. A job's announcements come more often.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a lookup waits for members that have frozen or are cut off.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// How often a provider looks up its neighbours in the DHT, and so drops those that have gone.
const REFRESH_EVERY: Duration = Duration::from_secs(60);

/// How often a consumer and a provider ask over multicast. Each also hears the answers to all others' questions.
const CONSUMER_QUERY_EVERY: Duration = Duration::from_secs(2);
const PROVIDER_QUERY_EVERY: Duration = Duration::from_secs(20);

/// Past so many addresses with a problem, no more are noted.
const MAX_PROBLEMS: usize = 16;

/// What a node is for.
pub(crate) enum Role {
    /// It only dials out.
    Consumer,
    /// It listens on these addresses, or on a free port if there are none, and has a share in the DHT.
    Provider(Vec<SocketAddr>),
}

/// A stream that another member has opened.
pub(super) struct Inbound {
    pub peer: PeerId,
    pub opening: Opening,
    pub wire: Wire,
}

pub(super) enum Command {
    /// Open a stream, after dialling if need be.
    Open {
        peer: PeerId,
        addresses: Vec<SocketAddr>,
        reply: StreamReply,
    },
    /// Connect to every member.
    Search,
    /// Drop the connections to a peer that has fallen silent. TCP would take minutes to notice, or to recover.
    Disconnect(PeerId),
    Leave,
}

#[derive(NetworkBehaviour)]
struct Behaviour {
    streams: Streams,
    identify: identify::Behaviour,
    kad: kad::Behaviour<MemoryStore>,
    mdns: Toggle<mdns::tokio::Behaviour>,
}

pub(super) struct Driver {
    swarm: Swarm<Behaviour>,
    is_provider: bool,
    view: watch::Sender<View>,
    accepted: mpsc::Sender<Inbound>,
    known: KnownPeers,
    named: Vec<ConfiguredPeer>,
    /// Each gives the number of a named peer, and its addresses.
    name_lookups: JoinSet<(usize, io::Result<Vec<SocketAddr>>)>,
    /// The dials that were begun here, with the number of the named peer that each is for.
    dials: HashMap<ConnectionId, Option<usize>>,
    /// The streams that wait for a connection.
    waiting: HashMap<PeerId, Vec<StreamReply>>,
    /// The address that each connected peer's latest connection has at its end.
    met_at: HashMap<PeerId, IpAddr>,
    /// Those whose last dial has failed.
    lost: HashSet<PeerId>,
    lookups: HashMap<kad::QueryId, KeyRange>,
    wants_crawl: bool,
}

fn to_multiaddr(address: SocketAddr) -> Multiaddr {
    Multiaddr::from(address.ip()).with(Protocol::Tcp(address.port()))
}

fn to_socket_address(address: &Multiaddr) -> Option<SocketAddr> {
    let mut parts = address.iter();
    let ip = match parts.next()? {
        Protocol::Ip4(ip) => IpAddr::V4(ip),
        Protocol::Ip6(ip) => IpAddr::V6(ip),
        _ => return None,
    };
    let Protocol::Tcp(port) = parts.next()? else { return None };
    Some(SocketAddr::new(ip, port))
}

impl Behaviour {
    fn new(identity: &Keypair, role: &Role) -> Result<Behaviour, Error> {
        let id = identity.public().to_peer_id();
        let mut config = kad::Config::new(StreamProtocol::new("/cmm/kad/1"));
        // Nothing is stored in the DHT, and a lookup asks all its candidates at once, as each is wanted anyway.
        config.set_record_filtering(kad::StoreInserts::FilterBoth).set_parallelism(kad::K_VALUE);
        config.set_query_timeout(LOOKUP_TIMEOUT).set_periodic_bootstrap_interval(Some(REFRESH_EVERY));
        let mut kad = kad::Behaviour::with_config(id, MemoryStore::new(id), config);
        let (mode, query_interval, uses_multicast) = match role {
            Role::Consumer => (kad::Mode::Client, CONSUMER_QUERY_EVERY, true),
            Role::Provider(listen) => {
                let is_hidden = !listen.is_empty() && listen.iter().all(|address| address.ip().is_loopback());
                (kad::Mode::Server, PROVIDER_QUERY_EVERY, !is_hidden)
            }
        };
        kad.set_mode(Some(mode));
        let config = mdns::Config { query_interval, ttl: 3 * PROVIDER_QUERY_EVERY, ..mdns::Config::default() };
        let mdns = uses_multicast.then(|| mdns::tokio::Behaviour::new(config, id)).transpose();
        let mdns = mdns.map_err(|cause| Error::System { what: "the network's interfaces cannot be listed", cause })?;
        let identify = identify::Config::new("/cmm/1".into(), identity.public());
        let identify = identify::Behaviour::new(identify.with_cache_size(0).with_push_listen_addr_updates(true));
        Ok(Behaviour { streams: Streams::default(), identify, kad, mdns: mdns.into() })
    }
}

impl Driver {
    /// It must be made within a runtime.
    pub fn new(
        key: &SwarmKey,
        role: &Role,
        peers: &[String],
        accepted: mpsc::Sender<Inbound>,
    ) -> Result<Driver, Error> {
        let identity = Keypair::generate_ed25519();
        // A stream's first frame leaves without waiting for its protocol to be confirmed.
        let config = swarm::Config::with_tokio_executor()
            .with_substream_upgrade_protocol_override(Version::V1Lazy)
            .with_idle_connection_timeout(IDLE_TIMEOUT);
        let (transport, behaviour) = (PrivateTcp::new(key, &identity).boxed(), Behaviour::new(&identity, role)?);
        let mut swarm = Swarm::new(transport, behaviour, identity.public().to_peer_id(), config);
        if let Role::Provider(addresses) = role {
            let any = [SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0))];
            let addresses = if addresses.is_empty() { &any[..] } else { addresses };
            // libp2p would share a port with another provider that has it, and each would get half the connections.
            for &address in addresses {
                std::net::TcpListener::bind(address).map_err(|cause| Error::Listen { address, cause })?;
            }
            for &address in addresses {
                let refused = |cause| Error::Listen { address, cause };
                swarm.listen_on(to_multiaddr(address)).map_err(|error| refused(io::Error::other(error)))?;
            }
        }
        let retry = Retry::new(Instant::now());
        let named =
            |name: &String| ConfiguredPeer { address: name.clone(), peer: None, attempts: 0, has_failed: false, retry };
        Ok(Driver {
            swarm,
            is_provider: matches!(role, Role::Provider(_)),
            view: watch::Sender::new(View { is_searching: true, ..View::default() }),
            accepted,
            known: KnownPeers::default(),
            named: peers.iter().map(named).collect(),
            name_lookups: JoinSet::new(),
            dials: HashMap::new(),
            waiting: HashMap::new(),
            met_at: HashMap::new(),
            lost: HashSet::new(),
            lookups: HashMap::new(),
            wants_crawl: false,
        })
    }

    pub fn view(&self) -> watch::Receiver<View> {
        self.view.subscribe()
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.dial_absent(false);
        loop {
            tokio::select! {
                event = self.swarm.select_next_some() => self.handle_event(event),
                command = commands.recv() => match command {
                    Some(Command::Open { peer, addresses, reply }) => self.open(peer, addresses, reply),
                    Some(Command::Search) => {
                        self.wants_crawl = true;
                        self.dial_absent(true);
                        self.view.send_modify(|view| (view.searches, view.is_searching) = (view.searches + 1, true));
                    }
                    Some(Command::Disconnect(peer)) => _ = self.swarm.disconnect_peer_id(peer),
                    Some(Command::Leave) | None => break,
                },
                Some(Ok((number, addresses))) = self.name_lookups.join_next() => self.dial_named(number, addresses),
                _ = ticks.tick() => self.dial_absent(false),
            }
            self.advance_search();
        }
        for peer in self.swarm.connected_peers().copied().collect::<Vec<_>>() {
            _ = self.swarm.disconnect_peer_id(peer);
        }
        while self.swarm.connected_peers().next().is_some() {
            if let SwarmEvent::ConnectionEstablished { connection_id, .. } = self.swarm.select_next_some().await {
                self.swarm.close_connection(connection_id);
            }
        }
    }

    fn routing_table_size(&mut self) -> usize {
        self.swarm.behaviour_mut().kad.kbuckets().map(|bucket| bucket.num_entries()).sum()
    }

    /// Begins a crawl if one is wanted, and notes whether anything is under way.
    fn advance_search(&mut self) {
        if self.wants_crawl && self.lookups.is_empty() && self.routing_table_size() > 0 {
            self.wants_crawl = false;
            self.look_up(KeyRange::default());
        }
        let is_searching = !(self.lookups.is_empty() && self.dials.is_empty() && self.name_lookups.is_empty());
        self.view.send_if_modified(|view| std::mem::replace(&mut view.is_searching, is_searching) != is_searching);
    }

    fn look_up(&mut self, range: KeyRange) {
        self.lookups.insert(self.swarm.behaviour_mut().kad.get_closest_peers(range.target()), range);
    }

    /// A consumer wants a connection to everyone. Unless it searches, a provider only wants to be known in the DHT.
    fn dial_absent(&mut self, is_search: bool) {
        let (now, wants_all) = (Instant::now(), is_search || !self.is_provider);
        let Driver { swarm, lost, .. } = self;
        let is_absent = |peer: &PeerId| !swarm.is_connected(peer) && (wants_all || lost.contains(peer));
        for (number, named) in self.named.iter_mut().enumerate() {
            // A named peer may have started again, and then knows nobody.
            let is_there = named.peer.is_some_and(|peer| peer == *swarm.local_peer_id() || swarm.is_connected(&peer));
            if !is_there && named.take_turn(now) {
                named.attempts = 1;
                let name = named.address.clone();
                self.name_lookups
                    .spawn(async move { (number, tokio::net::lookup_host(name).await.map(Vec::from_iter)) });
            }
        }
        for peer in self.known.take_due(now, is_absent) {
            self.dial(peer, self.known.addresses(&peer));
        }
        self.lost.retain(|peer| self.known.has_been_member(peer).is_some());
    }

    /// The result is whether a dial to the peer is under way.
    fn dial(&mut self, peer: PeerId, addresses: Vec<SocketAddr>) -> bool {
        let options = DialOpts::peer_id(peer).addresses(addresses.into_iter().map(to_multiaddr).collect()).build();
        let id = options.connection_id();
        match self.swarm.dial(options) {
            Ok(()) => self.dials.insert(id, None).is_none(),
            Err(error) => matches!(error, DialError::DialPeerConditionFalse(_)),
        }
    }

    fn dial_named(&mut self, number: usize, addresses: io::Result<Vec<SocketAddr>>) {
        for address in addresses.iter().flatten() {
            let options = DialOpts::unknown_peer_id().address(to_multiaddr(*address)).build();
            let id = options.connection_id();
            if self.swarm.dial(options).is_ok() {
                self.dials.insert(id, Some(number));
                self.named[number].attempts += 1;
            }
        }
        let cause = addresses.err().map_or("it has no address".into(), |error| error.to_string());
        self.end_named_attempt(number, Problem::Unreachable(cause));
    }

    /// The problem counts if this was the last attempt, and none has found a member.
    fn end_named_attempt(&mut self, number: usize, problem: Problem) {
        let named = &mut self.named[number];
        named.attempts -= 1;
        let has_answered =
            named.peer.is_some_and(|peer| self.swarm.is_connected(&peer) || peer == *self.swarm.local_peer_id());
        if !has_answered && (named.attempts == 0 || problem == Problem::OtherKey) {
            named.has_failed = true;
            let (name, have_all_failed) = (named.address.clone(), self.named.iter().all(|named| named.has_failed));
            self.view.send_modify(|view| {
                view.problems.entry(name).or_insert(problem);
                view.have_named_peers_failed = have_all_failed;
            });
        }
    }

    fn open(&mut self, peer: PeerId, mut addresses: Vec<SocketAddr>, reply: StreamReply) {
        addresses.extend(self.known.addresses(&peer));
        if self.swarm.is_connected(&peer) {
            self.swarm.behaviour_mut().streams.open(peer, reply);
        } else if !addresses.is_empty() && self.dial(peer, addresses) {
            self.waiting.entry(peer).or_default().push(reply);
        }
    }

    fn handle_event(&mut self, event: SwarmEvent<BehaviourEvent>) {
        match event {
            SwarmEvent::Behaviour(BehaviourEvent::Streams((peer, stream))) => self.accept(peer, stream),
            SwarmEvent::Behaviour(BehaviourEvent::Mdns(event)) => self.handle_multicast(event),
            SwarmEvent::Behaviour(BehaviourEvent::Identify(identify::Event::Received { peer_id, info, .. })) => {
                let mut addresses: Vec<_> = info.listen_addrs.iter().filter_map(to_socket_address).collect();
                // Another machine's loopback would lead to this one.
                if addresses.iter().any(|address| !address.ip().is_loopback()) {
                    addresses.retain(|address| !address.ip().is_loopback());
                }
                addresses.sort_by_key(|address| Some(&address.ip()) != self.met_at.get(&peer_id));
                self.add_member(peer_id, &addresses);
            }
            SwarmEvent::Behaviour(BehaviourEvent::Kad(kad::Event::OutboundQueryProgressed {
                id,
                result: kad::QueryResult::GetClosestPeers(result),
                ..
            })) => {
                let (Ok(kad::GetClosestPeersOk { peers, .. }) | Err(kad::GetClosestPeersError::Timeout { peers, .. })) =
                    result;
                let rest = self.lookups.remove(&id).map(|range| range.rest(peers.iter().map(|info| info.peer_id)));
                rest.into_iter().flatten().for_each(|range| self.look_up(range));
            }
            SwarmEvent::ConnectionEstablished { peer_id, connection_id, endpoint, .. } => {
                self.handle_connection(peer_id, connection_id, &endpoint);
            }
            SwarmEvent::ConnectionClosed { peer_id, num_established: 0, .. } => {
                self.met_at.remove(&peer_id);
                self.known.note_seen(&peer_id, Instant::now());
                self.view.send_modify(|view| {
                    view.members.remove(&peer_id);
                    view.connected.remove(&peer_id);
                });
            }
            SwarmEvent::OutgoingConnectionError { peer_id, connection_id, error } => {
                self.handle_failed_dial(peer_id, connection_id, &error);
            }
            SwarmEvent::NewListenAddr { .. } | SwarmEvent::ExpiredListenAddr { .. } => {
                let listening = self.swarm.listeners().filter_map(to_socket_address).collect();
                self.view.send_modify(|view| view.listening = listening);
            }
            _ => {}
        }
    }

    fn accept(&self, peer: PeerId, stream: Stream) {
        let (accepted, mut wire) = (self.accepted.clone(), Wire::new(stream));
        tokio::spawn(async move {
            let opening = wire.receive_json().await?;
            accepted.try_send(Inbound { peer, opening, wire }).ok()
        });
    }

    fn handle_multicast(&mut self, event: mdns::Event) {
        match event {
            mdns::Event::Discovered(found) => {
                for (peer, address) in &found {
                    self.known.add(*peer, to_socket_address(address).as_slice(), false, Instant::now());
                }
                // Once a provider knows some members, the DHT brings it to those that it needs.
                let wanted = match self.is_provider {
                    true => kad::K_VALUE.get().saturating_sub(self.routing_table_size() + self.dials.len()),
                    false => usize::MAX,
                };
                for (peer, _) in found.into_iter().take(wanted) {
                    self.dial(peer, self.known.addresses(&peer));
                }
            }
            mdns::Event::Expired(expired) => {
                for (peer, _) in expired {
                    if self.known.has_been_member(&peer) == Some(false) {
                        self.known.forget(&peer);
                    }
                }
            }
        }
    }

    fn handle_connection(&mut self, peer: PeerId, connection: ConnectionId, endpoint: &ConnectedPoint) {
        self.lost.remove(&peer);
        self.met_at.extend(to_socket_address(endpoint.get_remote_address()).map(|address| (peer, address.ip())));
        self.view.send_modify(|view| _ = view.connected.insert(peer));
        if let ConnectedPoint::Dialer { address, .. } = endpoint {
            self.add_member(peer, to_socket_address(address).as_slice());
        }
        if let Some(number) = self.dials.remove(&connection) {
            // It may know members that no other does.
            self.wants_crawl |= !self.is_provider;
            if let Some(named) = number.map(|number| &mut self.named[number]) {
                (named.peer, named.attempts, named.has_failed) = (Some(peer), named.attempts - 1, false);
                named.retry = Retry::new(Instant::now());
                self.view.send_modify(|view| _ = view.problems.remove(&named.address));
            }
        }
        for reply in self.waiting.remove(&peer).unwrap_or_default() {
            self.swarm.behaviour_mut().streams.open(peer, reply);
        }
    }

    /// A connected peer listens on these addresses, if it is a provider.
    fn add_member(&mut self, peer: PeerId, addresses: &[SocketAddr]) {
        if addresses.is_empty() || !self.swarm.is_connected(&peer) {
            return;
        }
        self.known.add(peer, addresses, true, Instant::now());
        let addresses = self.known.addresses(&peer);
        for address in &addresses {
            self.swarm.behaviour_mut().kad.add_address(&peer, to_multiaddr(*address));
        }
        self.view.send_modify(|view| {
            view.members.insert(peer, addresses);
            view.has_found_member = true;
        });
    }

    fn handle_failed_dial(&mut self, peer: Option<PeerId>, connection: ConnectionId, error: &DialError) {
        let errors = if let DialError::Transport(errors) = error { &errors[..] } else { &[] };
        let causes = errors.iter().filter_map(|(address, error)| {
            let TransportError::Other(error) = error else { return None };
            Some((to_socket_address(address)?, error.get_ref()?.downcast_ref::<ConnectError>()?))
        });
        let failure = causes.clone().find(|(_, cause)| !matches!(cause, ConnectError::OtherMember));
        let has_other_key = matches!(failure, Some((_, ConnectError::OtherKey)));
        let is_replaced = !errors.is_empty() && causes.clone().all(|(_, cause)| !matches!(cause, ConnectError::Io(_)));
        if let Some(Some(number)) = self.dials.remove(&connection) {
            // All machines may have been given one command line.
            if matches!(error, DialError::LocalPeerId { .. }) {
                self.named[number].peer = Some(*self.swarm.local_peer_id());
            }
            let cause = failure.map_or_else(|| error.to_string(), |(_, cause)| cause.to_string());
            self.end_named_attempt(number, if has_other_key { Problem::OtherKey } else { Problem::Unreachable(cause) });
        }
        let Some(peer) = peer.filter(|peer| !self.swarm.is_connected(peer)) else { return };
        self.waiting.remove(&peer);
        self.swarm.behaviour_mut().kad.remove_peer(&peer);
        self.lost.insert(peer);
        if let Some((address, cause)) = failure.filter(|_| self.known.has_been_member(&peer) == Some(false)) {
            let problem = if has_other_key { Problem::OtherKey } else { Problem::Blocked(cause.to_string()) };
            self.view.send_if_modified(|view| {
                view.problems.len() < MAX_PROBLEMS && view.problems.insert(address.to_string(), problem).is_none()
            });
        }
        // A member that starts again has a new id.
        if is_replaced || (has_other_key && self.known.has_been_member(&peer) == Some(false)) {
            self.known.forget(&peer);
        }
    }
}
