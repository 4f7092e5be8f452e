//! A lasting gateway: its visitors help the jobs of a swarm or a server, and its clients' requests go to providers there.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{MissedTickBehavior, interval};

use super::http;
use super::invoke::{Invocations, Invoker};
use super::listener::Listener;
use super::site::Site;
use super::tokens::Tokens;
use crate::common::lock;
use crate::error::Error;
use crate::network::{Network, NetworkHandles, new_runtime};
use crate::provider::network::{Incoming, ProviderAccess, Request};
use crate::provider::{self, ProviderConfig};
use crate::status::Status;
use crate::swarm::Role;

const TICK: Duration = Duration::from_millis(100);

/// The fleet is asked this often how it stands, while anyone looks.
const STATUS_EVERY: Duration = Duration::from_secs(1);

/// What a gateway's owner sets.
pub struct GatewayConfig {
    /// Where it serves.
    pub listener: Listener,
    /// Who is served.
    pub tokens: Tokens,
    /// Its zone, its place in a swarm, its log and its end. Without a network, this provider runs the requests.
    pub provider: ProviderConfig,
    /// It is called once the gateway serves.
    pub ready: Box<dyn FnOnce()>,
}

impl Network {
    /// Serves browsers and thin devices until the configuration's `stop` is set. The network may be empty.
    pub fn serve_gateway(&self, config: GatewayConfig) -> Result<(), Error> {
        new_runtime()?.block_on(serve(self, config))
    }
}

async fn serve(network: &Network, config: GatewayConfig) -> Result<(), Error> {
    let GatewayConfig { listener, tokens, provider: own, ready } = config;
    let (stop, zone, timeout_of) = (Arc::clone(&own.stop), own.zone.clone(), own.timeout_of);
    let connections = network.connect(Role::Provider(own.listen.clone())).await?;
    let (handles, (sender, mut incoming), is_open) =
        (connections.handles(), mpsc::channel(1), watch::Sender::new(true));
    let name = "gateway".parse().expect("it is a name");
    let access = ProviderAccess {
        name,
        zone: zone.clone(),
        takes_requests: false,
        incoming: sender,
        is_open: is_open.subscribe(),
        log: own.log,
    };
    connections.provide(access).await?;

    let (own_queue, own_incoming) = mpsc::channel(1);
    let is_alone = network.server.is_none() && network.swarm.is_none();
    let fleet = if is_alone { Fleet::OwnCores(own_queue.clone()) } else { Fleet::Networks(Box::new(handles.clone())) };
    let own_cores = OptionFuture::from(is_alone.then(|| provider::serve(network, own, (own_queue, own_incoming))));
    let mut site = Site::new(tokens);
    (site.zone, site.invocations) = (zone, Some(Invocations::new(fleet.invoker(), timeout_of)));
    let site = Arc::new(site);
    let pages = http::start(listener, Arc::clone(&site))
        .map_err(|cause| Error::System { what: "pages cannot be served", cause })?;
    let watching = tokio::spawn(watch_fleet(fleet, Arc::clone(&site)));
    ready();

    let listening = async {
        let mut ticks = interval(TICK);
        while !stop.load(Ordering::Relaxed) {
            tokio::select! {
                Some(incoming) = incoming.recv() => match incoming {
                    Incoming::Call(call) => site.jobs.note(call),
                    Incoming::Status(reply) => reply(site.providers()),
                    Incoming::Request(_) => {}
                },
                _ = ticks.tick() => {
                    lock(&site.cache).expire(Instant::now());
                }
            }
        }
        site.is_closing.send_replace(true);
        Ok(())
    };
    tokio::try_join!(own_cores.map(|ended| ended.unwrap_or(Ok(()))), listening, pages.map(Ok))?;
    watching.abort();
    handles.flush().await;
    Ok(())
}

/// Who runs requests.
#[derive(Clone)]
enum Fleet {
    Networks(Box<NetworkHandles>),
    OwnCores(mpsc::Sender<Incoming>),
}

impl Fleet {
    fn invoker(&self) -> Invoker {
        let fleet = self.clone();
        Box::new(move |json| fleet.clone().invoke(json).boxed())
    }

    async fn invoke(self, json: Bytes) -> Option<Bytes> {
        let provider = match self {
            Fleet::Networks(handles) => return handles.invoke(json).await,
            Fleet::OwnCores(provider) => provider,
        };
        let (request, reply) = Request::with_reply(json);
        provider.send(Incoming::Request(request)).await.ok()?;
        reply.await
    }

    async fn status(&self) -> Status {
        let provider = match self {
            Fleet::Networks(handles) => return handles.status().await,
            Fleet::OwnCores(provider) => provider,
        };
        let (sender, providers) = oneshot::channel();
        _ = provider.send(Incoming::Status(Box::new(move |providers| _ = sender.send(providers)))).await;
        Status { providers: providers.await.unwrap_or_default(), jobs: Vec::new() }
    }
}

async fn watch_fleet(fleet: Fleet, site: Arc<Site>) {
    let mut ticks = interval(STATUS_EVERY);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        site.invocations.iter().for_each(Invocations::expire);
        if site.status.receiver_count() > 0 {
            let mut status = fleet.status().await;
            // A member of a swarm does not ask itself.
            status.merge(Status { providers: site.providers(), jobs: site.jobs.statuses() });
            site.status.send_replace(Arc::new(status));
        }
    }
}
