//! A provider's side of a swarm: it hears of jobs, carries its sessions, and answers the other members.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use cmm_protocol::StoredPart;
use cmm_protocol::discovery::{Id, Offer, Opening, SwarmAnnouncement};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use libp2p::PeerId;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::search::EMPTY_PATIENCE;
use super::view::Problem;
use super::wire::MAX_FRAME_BYTES;
use super::{Inbound, Node, requests, sharing};
use crate::common::{LinkEnds, lock};
use crate::log::LogLine;
use crate::module_id::ModuleId;
use crate::provider::network::{Call, Caller, Channel, Chunks, HeldParts, Incoming, Outlet, ProviderAccess};
use crate::status::Status;

/// A job that has not been announced again for this long has ended, or its consumer is cut off.
const ANNOUNCEMENT_EXPIRY: Duration = Duration::from_secs(7);

/// The most jobs that are remembered.
const MAX_JOBS: usize = 512;

/// How long the start waits for the system to name the addresses that it listens on.
const LISTEN_TIMEOUT: Duration = Duration::from_secs(1);

/// The parts of each session, by its id.
#[derive(Clone, Default)]
struct SessionParts(Arc<Mutex<HashMap<Id, watch::Receiver<HeldParts>>>>);

impl SessionParts {
    /// Without the sessions that have ended.
    fn current(&self) -> MutexGuard<'_, HashMap<Id, watch::Receiver<HeldParts>>> {
        let mut sessions = lock(&self.0);
        sessions.retain(|_, held| held.has_changed().is_ok());
        sessions
    }
}

struct HeardJob {
    consumer: PeerId,
    call: Call,
    expires: Instant,
}

struct Listener {
    node: Node,
    access: ProviderAccess,
    started: Instant,
    jobs: HashMap<Id, HeardJob>,
    parts: SessionParts,
    /// The addresses that the owner has been told: its own, and others' that have a problem.
    shown: HashSet<SocketAddr>,
    warned: HashSet<String>,
}

impl Node {
    /// Tells the owner where the provider listens, and passes on all that comes for it from then on.
    pub async fn provide(self, access: ProviderAccess) {
        _ = timeout(LISTEN_TIMEOUT, self.view.clone().wait_for(|view| !view.listening.is_empty())).await;
        if let Some(warning) = &self.key_warning {
            (access.log)(LogLine::Warning(warning.clone()));
        }
        let (jobs, parts, shown, warned) = (HashMap::new(), SessionParts::default(), HashSet::new(), HashSet::new());
        let mut listener = Listener { node: self, access, started: Instant::now(), jobs, parts, shown, warned };
        listener.tell_owner();
        tokio::spawn(listener.run());
    }
}

impl Listener {
    async fn run(mut self) -> Option<()> {
        let mut ticks = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                inbound = self.node.accept() => {
                    if let Some(incoming) = self.handle(inbound?) {
                        _ = self.access.incoming.send(incoming).await;
                    }
                }
                changed = self.access.is_open.changed() => {
                    changed.ok()?;
                    self.forget_ended_jobs();
                    for job in self.jobs.values().filter(|job| self.may_serve(&job.call)) {
                        _ = self.access.incoming.send(Incoming::Call(job.call.clone())).await;
                    }
                }
                _ = ticks.tick() => {
                    self.forget_ended_jobs();
                    self.tell_owner();
                }
            }
        }
    }

    fn may_serve(&self, call: &Call) -> bool {
        call.zone.is_none() || call.zone == self.access.zone
    }

    fn forget_ended_jobs(&mut self) {
        let (view, now) = (self.node.view.borrow(), Instant::now());
        self.jobs.retain(|_, job| now < job.expires && view.connected.contains(&job.consumer));
    }

    /// Logs new addresses of this provider, and what keeps it from others.
    fn tell_owner(&mut self) {
        let view = self.node.view.borrow();
        let is_hidden = view.listening.iter().all(|address| address.ip().is_loopback());
        for address in view.listening.iter().filter(|address| is_hidden || !address.ip().is_loopback()) {
            if self.shown.insert(*address) {
                (self.access.log)(LogLine::Note(format!("listens on {address}")));
            }
        }
        // Another swarm on the same network is no news to a provider that has found its own.
        let is_alone = !view.has_found_member && self.started.elapsed() >= EMPTY_PATIENCE;
        for (address, problem) in &view.problems {
            if (is_alone || matches!(problem, Problem::Unreachable(_))) && self.warned.insert(address.clone()) {
                (self.access.log)(LogLine::Warning(problem.explain(address)));
            }
        }
    }

    fn handle(&mut self, Inbound { peer, opening, mut wire }: Inbound) -> Option<Incoming> {
        match opening {
            Opening::Announce(announced) => {
                tokio::spawn(async move {
                    wire.send(Bytes::new()).await;
                    wire.close().await;
                });
                return self.note_job(peer, *announced).map(Incoming::Call);
            }
            Opening::Status => {
                self.forget_ended_jobs();
                let jobs = self.jobs.values().filter_map(|job| job.call.status.clone()).collect();
                return Some(Incoming::Status(Box::new(move |providers| {
                    tokio::spawn(async move {
                        wire.send_json(&Status { providers, jobs }).await;
                        wire.close().await;
                    });
                })));
            }
            Opening::Part { session, part, offset } => {
                tokio::spawn(sharing::give(self.parts.current().get(&session)?.clone(), part, offset, wire));
            }
            Opening::PutModule(module) => _ = tokio::spawn(self.node.modules.clone()?.take(module, wire)),
            Opening::GetModule(hash) => _ = tokio::spawn(self.node.modules.clone()?.give(ModuleId(hash.into()), wire)),
            Opening::Invoke if self.access.takes_requests && *self.access.is_open.borrow() => {
                tokio::spawn(requests::answer(self.access.incoming.clone(), wire));
            }
            Opening::Invoke | Opening::Offer(_) => {}
        }
        None
    }

    /// Gives the job's call, if this provider may serve it.
    fn note_job(&mut self, consumer: PeerId, announced: SwarmAnnouncement) -> Option<Call> {
        let SwarmAnnouncement { announcement, zone, status } = announced;
        let caller = Arc::new(SwarmCaller { node: self.node.clone(), consumer, parts: self.parts.clone() });
        let (id, call) = (announcement.job.clone(), Call { announcement, zone, status: Some(status), caller });
        if self.jobs.len() < MAX_JOBS || self.jobs.contains_key(&id) {
            let expires = Instant::now() + ANNOUNCEMENT_EXPIRY;
            self.jobs.insert(id, HeardJob { consumer, call: call.clone(), expires });
        }
        self.may_serve(&call).then_some(call)
    }
}

struct SwarmCaller {
    node: Node,
    /// Each run has an id of its own in the swarm, so this names the job too.
    consumer: PeerId,
    parts: SessionParts,
}

impl Caller for SwarmCaller {
    fn offer(&self, offer: Offer) -> BoxFuture<'_, Option<Channel>> {
        async move {
            let (held_parts, held) = watch::channel(HeldParts::new());
            self.parts.current().insert(offer.session.clone(), held);
            let (queue, frames, writing) =
                self.node.open(self.consumer, Vec::new(), &Opening::Offer(offer)).await?.into_link();
            tokio::spawn(writing);
            let outlet = Box::new(SwarmOutlet { node: self.node.clone(), queue });
            Some(Channel { ends: LinkEnds::of_provider(MAX_FRAME_BYTES), frames, outlet, held_parts })
        }
        .boxed()
    }
}

struct SwarmOutlet {
    node: Node,
    queue: mpsc::UnboundedSender<Bytes>,
}

impl Outlet for SwarmOutlet {
    fn send(&self, frame: Bytes) {
        _ = self.queue.send(frame);
    }

    fn close(&self, last_frame: Bytes) {
        self.send(last_frame);
    }

    fn fetch(&self, stored: StoredPart, bytes: Range<u64>) -> Option<Chunks> {
        sharing::fetch(self.node.clone(), stored, bytes)
    }
}
