//! A provider: it hears of jobs, keeps a session with each, answers requests, and leaves in good order.
//!
//! This process only carries messages. All that comes from consumers is opened in [worker](crate::worker) processes.

mod availability;
pub(crate) mod cache;
mod context;
mod invoke;
mod machine;
pub(crate) mod network;
mod process;
mod requests;
pub(crate) mod session;
mod shares;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use cmm_protocol::CloseReason;
use cmm_protocol::discovery::Id;
use cmm_protocol::status::ProviderStatus;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use self::availability::Availability;
pub use self::availability::AvailabilityPolicy;
pub use self::context::ProviderConfig;
use self::context::ProviderContext;
pub use self::invoke::failure_reply;
use self::invoke::{InvokePool, LEAVING, UNAVAILABLE};
use self::network::{Call, Incoming, ProviderAccess, Request};
use self::process::WorkerProcess;
use self::requests::RequestQueue;
use self::session::{JobWorker, SessionHost};
use crate::error::Error;
use crate::network::{Network, new_runtime};
use crate::pipe::{FromWorker, ToWorker};
use crate::swarm::Role;

const TICK: Duration = Duration::from_millis(100);

/// The most jobs that are served at once. Others wait for a place.
const MAX_JOBS: usize = 16;

/// How long a job stays away that the others have left no memory for.
const RETRY_AFTER_EVICTION: Duration = Duration::from_secs(10);

/// Has a worker measure the speed, which also shows that workers can run here.
async fn measure_speed(provider: &Arc<ProviderContext>) -> Result<(), Error> {
    let config = &provider.config;
    let mut process = WorkerProcess::start(provider).map_err(Error::Worker)?;
    process.send(ToWorker::MeasureSpeed);
    let mut heard = process.next().await;
    // Every later worker says the same, and is not listened to.
    while let Ok(FromWorker::Unconfined(line)) = heard {
        (config.log)(line);
        heard = process.next().await;
    }
    match heard {
        Ok(FromWorker::Speed(speed)) => {
            provider.speed.store((speed * config.cpu_limit) as u64, Ordering::Relaxed);
            Ok(())
        }
        Err(CloseReason::Crashed(cause) | CloseReason::Unfit(cause)) => {
            let lacks_memory = config.engine.is_gpu() && config.memory.is_some();
            let hint = if lacks_memory { "; the device's driver needs some of --memory too" } else { "" };
            Err(Error::Worker(cause + hint))
        }
        Ok(_) | Err(CloseReason::ShortOfMemory | CloseReason::Left) => Err(Error::Worker("it has left".into())),
    }
}

impl Network {
    /// Serves jobs until the configuration's `stop` is set, and then hands them back.
    pub fn provide(&self, config: ProviderConfig) -> Result<(), Error> {
        new_runtime()?.block_on(serve(self, config, mpsc::channel(1)))
    }
}

/// What the provider's main task keeps: its jobs and its requests.
struct ProviderState {
    provider: Arc<ProviderContext>,
    availability: Availability,
    /// Whether it takes work. The networks watch this.
    is_open: watch::Sender<bool>,
    /// It changes whenever all work is to be handed back.
    leaving: watch::Sender<()>,
    sessions: JoinSet<(Call, Option<CloseReason>)>,
    /// The jobs that have a session, and those that are to have none before a time.
    jobs: HashMap<Id, Option<Instant>>,
    invoke_pool: Arc<InvokePool>,
    request_queue: RequestQueue,
    answers: JoinSet<()>,
}

/// What the networks bring goes through the queue, and so may requests from this process.
pub(crate) async fn serve(
    network: &Network,
    config: ProviderConfig,
    (sender, mut incoming): (mpsc::Sender<Incoming>, mpsc::Receiver<Incoming>),
) -> Result<(), Error> {
    let connections = network.connect(Role::Provider(config.listen.clone())).await?;
    let handles = connections.handles();
    let provider = Arc::new(ProviderContext::new(handles.clone(), config));
    let config = &provider.config;
    cmm_runtime::private::temporary_file()
        .map_err(|cause| Error::System { what: "temporary files cannot be made", cause })?;
    provider.note(&config.devices);
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    tokio::select! {
        measured = measure_speed(&provider) => measured?,
        () = async { while !provider.is_stopped() { ticks.tick().await; } } => return Ok(()),
    }
    let availability = Availability::watch(config.availability).await?;
    let reason = availability.reason();
    let mut state = ProviderState {
        provider: Arc::clone(&provider),
        availability,
        is_open: watch::Sender::new(reason.is_none()),
        leaving: watch::Sender::new(()),
        sessions: JoinSet::new(),
        jobs: HashMap::new(),
        invoke_pool: Arc::default(),
        request_queue: RequestQueue::default(),
        answers: JoinSet::new(),
    };
    let access = ProviderAccess {
        name: provider.name.clone(),
        zone: config.zone.clone(),
        takes_requests: true,
        incoming: sender,
        is_open: state.is_open.subscribe(),
        log: config.log,
    };
    connections.provide(access).await?;
    provider.note("ready");
    if let Some(reason) = reason {
        provider.note(format!("the machine is {reason}, so no work is taken for now"));
    }

    while !provider.is_stopped() {
        tokio::select! {
            Some(incoming) = incoming.recv() => state.handle(incoming),
            Some(_) = state.answers.join_next() => state.request_queue.schedule(Instant::now()),
            Some(Ok((call, reason))) = state.sessions.join_next() => state.end_session(call, reason),
            _ = ticks.tick() => state.tick(Instant::now()),
        }
    }
    state.close();
    drop(incoming);
    while state.answers.join_next().await.is_some() {
        state.request_queue.schedule(Instant::now());
    }
    state.sessions.join_all().await;
    handles.flush().await;
    Ok(())
}

impl ProviderState {
    fn is_open(&self) -> bool {
        *self.is_open.borrow()
    }

    /// Takes no more work, and hands back what there is.
    fn close(&mut self) {
        self.is_open.send_replace(false);
        self.leaving.send_replace(());
    }

    fn handle(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Call(call) => self.offer_session(call),
            Incoming::Request(request) => self.invoke(request),
            Incoming::Status(reply) => reply(vec![self.status()]),
        }
    }

    fn tick(&mut self, now: Instant) {
        self.request_queue.schedule(now);
        self.invoke_pool.stop_idle_workers(now);
        self.provider.shares().watch_memory(now);
        self.provider.cache().expire(now);
        self.jobs.retain(|_, until| until.is_none_or(|until| now < until));
        let workers = self.provider.shares().process_ids();
        self.availability.update(&workers, now);
        match (self.availability.reason(), self.is_open()) {
            (Some(reason), true) => {
                self.provider.note(format!("the machine is {reason}, so its work is handed back"));
                self.close();
            }
            (None, false) => {
                self.provider.note("the machine can be spared again, so work is taken");
                self.is_open.send_replace(true);
            }
            _ => {}
        }
    }

    fn offer_session(&mut self, call: Call) {
        let announcement = &call.announcement;
        let has_room = self.is_open() && self.sessions.len() < MAX_JOBS;
        if !has_room || self.jobs.contains_key(&announcement.job) || self.provider.speed() < announcement.min_speed {
            return;
        }
        self.jobs.insert(announcement.job.clone(), None);
        let served = session::serve(Arc::clone(&self.provider), call.clone(), self.leaving.subscribe());
        self.sessions.spawn(async move { (call, served.await) });
    }

    fn end_session(&mut self, call: Call, reason: Option<CloseReason>) {
        let job = call.announcement.job.clone();
        self.jobs.remove(&job);
        if self.sessions.len() + 1 == MAX_JOBS {
            // The jobs that have found no place are heard of again.
            self.is_open.send_modify(|_| {});
        }
        match reason {
            Some(CloseReason::Crashed(cause)) => {
                self.provider.warn(format!("job {job}: {cause}"));
                // Whether a new worker is wanted is for the consumer to say.
                self.offer_session(call);
            }
            Some(CloseReason::ShortOfMemory) => {
                self.provider.warn(format!("job {job}: it waits, as the other jobs leave it no memory"));
                self.jobs.insert(job, Some(Instant::now() + RETRY_AFTER_EVICTION));
            }
            _ => {}
        }
    }

    fn invoke(&mut self, request: Request) {
        if !self.is_open() {
            return (request.reply)(failure_reply(UNAVAILABLE, LEAVING).into());
        }
        self.answers.spawn(Arc::clone(&self.invoke_pool).answer(
            Arc::clone(&self.provider),
            request,
            self.request_queue.add(Instant::now()),
            self.leaving.subscribe(),
        ));
    }

    fn status(&self) -> ProviderStatus {
        let ProviderContext { name, config, settings, .. } = &*self.provider;
        ProviderStatus {
            name: name.clone(),
            zone: config.zone.clone(),
            threads: settings.threads.get(),
            speed: self.provider.speed(),
            load: self.provider.shares().load(),
            jobs: self.sessions.len(),
            requests: self.request_queue.status(Instant::now()),
            engine: settings.engine.parse().expect("an engine's name is short"),
            memory: settings.memory,
            available: self.is_open(),
            reason: self.availability.reason().and_then(|reason| reason.to_string().parse().ok()),
        }
    }
}
