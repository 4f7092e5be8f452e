//! A run's transports over a server, a swarm and a page for browsers. On a thread of their own they call for providers, and keep a session
//! with each.

mod sessions;
mod zone;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use bytes::Bytes;
use cmm_job::Name;
use cmm_protocol::RemoteOptions;
use cmm_protocol::discovery::{Announcement, Id, Versions};
use cmm_protocol::parts::{self, PartId};
use cmm_runtime::{Outgoing, Run, Transport};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio::sync::{mpsc, watch};

pub(crate) use self::sessions::{Carrier, Sessions};
pub(crate) use self::zone::ZoneCheck;
use crate::common::new_id;
use crate::error::Error;
use crate::gateway::Invitation;
use crate::nats;
use crate::nats::ServerAddress;
use crate::network::{Network, new_runtime};
use crate::swarm::Role;

/// Beside a swarm, a server that cannot be reached is tried again after this long.
const RETRY_AFTER: Duration = Duration::from_secs(3);

/// Keeps providers at work on a run. When it is dropped their sessions are closed, and the job's data leaves the server.
pub struct ConsumerHandle(Option<(watch::Sender<()>, JoinHandle<Vec<String>>)>);

impl ConsumerHandle {
    /// Does what dropping it does, and gives the warnings that have come too late for the run.
    pub fn stop(&mut self) -> Vec<String> {
        let Some((stop, thread)) = self.0.take() else { return Vec::new() };
        drop(stop);
        thread.join().unwrap_or_default()
    }
}

impl Drop for ConsumerHandle {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A job as providers are told of it. It has one id on all networks, so a provider that hears of it twice joins once.
pub(crate) struct AnnouncedJob {
    pub id: Id,
    pub options: RemoteOptions,
    /// In order.
    pub parts: Vec<(PartId, Bytes)>,
    has_had_offer: AtomicBool,
}

impl AnnouncedJob {
    pub fn announcement(&self) -> Announcement {
        Announcement { job: self.id.clone(), versions: Versions::OURS, min_speed: self.options.min_speed }
    }

    /// The job's zone, until a provider there has offered itself.
    fn unconfirmed_zone(&self) -> Option<&Name> {
        self.options.zone.as_ref().filter(|_| !self.has_had_offer())
    }

    pub fn has_had_offer(&self) -> bool {
        self.has_had_offer.load(Ordering::Relaxed)
    }
}

/// One network's hold on a run.
pub(crate) struct RunAccess {
    pub job: Arc<AnnouncedJob>,
    pub transport: Transport,
    pub outgoing: mpsc::UnboundedReceiver<Outgoing>,
    /// Its sender is dropped when the run ends.
    pub stopped: watch::Receiver<()>,
}

impl Network {
    /// Calls for providers for a run, which must have been given the same options, and invites browsers to it.
    pub fn consume(&self, run: &mut Run, invitation: Option<Invitation>) -> Result<ConsumerHandle, Error> {
        let runtime = new_runtime()?;
        let parts = parts::split(run.job()).map_err(|cause| Error::System { what: "the job cannot be sent", cause })?;
        let options = run.remote_options().clone();
        let job = Arc::new(AnnouncedJob { id: new_id(), options, parts, has_had_offer: AtomicBool::new(false) });
        let (stop, stopped) = watch::channel(());
        let mut access = || {
            let (sender, outgoing) = mpsc::unbounded_channel();
            let transport = run.add_transport(move |message| _ = sender.send(message));
            RunAccess { job: Arc::clone(&job), transport, outgoing, stopped: stopped.clone() }
        };
        // Each task gives the warnings that have come too late for the run.
        let tasks = runtime.block_on(async {
            let mut tasks: Vec<BoxFuture<'static, Vec<String>>> = Vec::new();
            if let Some(swarm) = &self.swarm {
                let is_only_network = self.server.is_none() && invitation.is_none();
                tasks.push(swarm.join(Role::Consumer).await?.consume(access(), is_only_network).boxed());
            }
            if let Some(invitation) = invitation {
                tasks.push(invitation.start(access())?.boxed());
            }
            match (self.server.clone(), &self.swarm) {
                (Some(server), None) => {
                    tasks.push(nats::consumer::start(server.connect().await?, access()).await?.boxed());
                }
                (Some(server), Some(_)) => {
                    server.check()?;
                    tasks.push(consume_when_connected(server, access()).boxed());
                }
                (None, _) => {}
            }
            Ok::<_, Error>(tasks)
        })?;
        let thread = std::thread::Builder::new()
            .name("cmm network".into())
            .spawn(move || runtime.block_on(join_all(tasks)).concat());
        let thread = thread.map_err(|cause| Error::System { what: "a thread cannot be started", cause })?;
        Ok(ConsumerHandle(Some((stop, thread))))
    }
}

/// Beside a swarm, a run does not wait for its server: a short one would end before a distant server has answered.
async fn consume_when_connected(server: ServerAddress, access: RunAccess) -> Vec<String> {
    let (transport, mut stopped) = (access.transport.clone(), access.stopped.clone());
    let started = pin!(async {
        let mut has_warned = false;
        let connected = loop {
            match server.connect().await {
                Ok(connected) => break connected,
                Err(error) if !error.may_pass() => return Err(error),
                Err(_) if has_warned => {}
                Err(error) => {
                    transport.warn(format!("{error}; the job goes on without the server, and tries it again"))
                }
            }
            has_warned = true;
            tokio::time::sleep(RETRY_AFTER).await;
        };
        nats::consumer::start(connected, access).await
    });
    tokio::select! {
        _ = stopped.changed() => {}
        started = started => match started {
            Ok(serving) => return serving.await,
            Err(error) => transport.warn(format!("{error}; the job goes on without the server")),
        },
    }
    Vec::new()
}
