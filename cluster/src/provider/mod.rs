//! A provider: it hears of jobs, keeps a session with each, answers requests, and leaves in good order.
//!
//! This process only carries letters. All that comes from consumers is opened in [worker](crate::worker) processes.

mod cache;
mod invoke;
mod leaving;
mod machine;
mod process;
mod session;
mod shares;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_nats::{Client, Event, Message, Subscriber};
use bytes::Bytes;
use cmm_runtime::Engine;
use futures_util::{StreamExt, stream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, timeout};

use self::cache::Cache;
use self::invoke::Invokers;
pub use self::invoke::failure_reply;
use self::machine::Owner;
use self::process::{Input, Process};
use self::shares::Shares;
use crate::letter::{Farewell, Letter, kind};
use crate::notices::{Announcement, Offer, to_json};
use crate::server::{Events, complaint, confirm, post, subscribe};
use crate::status::{Answer, ProviderStatus};
use crate::subjects::{self, Id, Zone};
use crate::worker::Settings;
use crate::{Connection, Error, Name};

const TICK: Duration = Duration::from_millis(100);

/// The most jobs that are served at once. Others wait for a place.
const MOST_JOBS: usize = 16;

/// How long a job that has been crowded out of the memory stays away.
const CROWDED_OUT: Duration = Duration::from_secs(10);

/// How long a provider that leaves waits for its last messages to go out.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// The memory of a machine that does not say.
const UNKNOWN_MEMORY: u64 = 8 << 30;

/// Gives the command that starts a process which calls [`worker::serve`](crate::worker::serve).
pub type Launcher = fn() -> std::process::Command;

/// What a machine's owner offers.
pub struct Provision {
    /// Without one, the host's name and the process's number.
    pub name: Option<Name>,
    /// It serves the jobs of this zone, beside those of none.
    pub zone: Option<Name>,
    /// Without a number, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// What runs the microtasks.
    pub engine: Engine,
    /// The OpenCL device, if not the best.
    pub device: Option<usize>,
    /// The bytes that all jobs together may take, if not half of the machine's.
    pub memory: Option<u64>,
    /// The share of the time that each thread may work for, up to 1.
    pub cpu_limit: f64,
    /// Whether to hand all work back while the owner uses the machine.
    pub when_idle: bool,
    /// Starts workers.
    pub launcher: Launcher,
    /// How long a request on `cmm.invoke` may take.
    pub timeout_of: fn(&[u8]) -> Duration,
    /// Takes lines for the owner. The first is `ready`.
    pub log: fn(&str),
    /// Makes the provider leave, once it is set.
    pub stop: Arc<AtomicBool>,
}

/// What all sessions and requests that are under way are to do.
#[derive(Clone, Copy)]
enum Call {
    /// Hand the work back.
    Leave,
    /// End at once: the server is lost.
    Drop,
}

/// What a provider's tasks share.
struct Provider {
    client: Client,
    name: Name,
    provision: Provision,
    settings: Settings,
    speed: AtomicU64,
    cache: Mutex<Cache>,
    shares: Mutex<Shares>,
}

impl Provider {
    fn new(client: Client, provision: Provision) -> Provider {
        let mut options = cmm_runtime::Options::default();
        options.threads = provision.threads;
        let threads = NonZeroUsize::new(options.cores()).unwrap_or(NonZeroUsize::MIN);
        let memory = provision.memory.unwrap_or_else(|| machine::memory().unwrap_or(UNKNOWN_MEMORY) / 2);
        let host: String = machine::host_name().chars().filter(char::is_ascii).take(40).collect();
        let name = provision.name.clone().or(format!("{host}-{}", std::process::id()).parse().ok());
        Provider {
            client,
            name: name.expect("that name is short and not empty"),
            settings: Settings { engine: provision.engine.to_string(), device: provision.device, threads, memory },
            speed: AtomicU64::new(0),
            cache: Mutex::default(),
            shares: Mutex::new(Shares::new(threads.get(), provision.cpu_limit, memory)),
            provision,
        }
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn shares(&self) -> MutexGuard<'_, Shares> {
        self.shares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn speed(&self) -> u64 {
        self.speed.load(Ordering::Relaxed)
    }

    fn offer(&self, session: Id, objection: Option<String>) -> Offer {
        Offer { session, name: self.name.clone(), zone: self.provision.zone.clone(), speed: self.speed(), objection }
    }

    fn log(&self, line: impl AsRef<str>) {
        (self.provision.log)(line.as_ref());
    }

    fn is_stopped(&self) -> bool {
        self.provision.stop.load(Ordering::Relaxed)
    }

    /// Has a worker measure the speed, which also shows that workers can run here.
    async fn measure(self: &Arc<Self>) -> Result<(), Error> {
        let mut process = Process::start(self).map_err(Error::Worker)?;
        process.send(Input::Letter(Letter::new(kind::SPEED, "")));
        let speed: f64 = match process.next().await {
            Ok(letter) => letter.parse().unwrap_or_default(),
            Err(Farewell::Crashed(cause) | Farewell::Unfit(cause)) => {
                let is_cramped = self.provision.engine.is_gpu() && self.provision.memory.is_some();
                let hint = if is_cramped { "; the device's driver needs some of --memory too" } else { "" };
                return Err(Error::Worker(cause + hint));
            }
            Err(Farewell::Crowded | Farewell::Leaving) => return Err(Error::Worker("it has left".into())),
        };
        self.speed.store((speed * self.provision.cpu_limit) as u64, Ordering::Relaxed);
        Ok(())
    }
}

impl Connection {
    /// Serves jobs until the provision's `stop` is set, and then hands them back.
    pub fn provide(self, provision: Provision) -> Result<(), Error> {
        let Connection { runtime, client, events } = self;
        let served = runtime.block_on(serve(Arc::new(Provider::new(client, provision)), events));
        runtime.shutdown_background();
        served
    }
}

/// The provider's own state.
struct Desk {
    provider: Arc<Provider>,
    /// That of the jobs without a zone, and its own.
    zones: Vec<Zone>,
    calls: watch::Sender<Call>,
    sessions: JoinSet<(Zone, Announcement, Option<Farewell>)>,
    /// The jobs that have a session, and those that are to have none before a time.
    jobs: HashMap<Id, Option<Instant>>,
    invokers: Arc<Invokers>,
    /// None while it is not available.
    requests: Option<Subscriber>,
    answers: JoinSet<()>,
    /// The last that has been logged.
    complaint: Option<String>,
}

async fn serve(provider: Arc<Provider>, mut events: Events) -> Result<(), Error> {
    let Provider { client, provision, .. } = &*provider;
    cmm_runtime::private::temporary_file()
        .map_err(|cause| Error::System { what: "temporary files cannot be made", cause })?;
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    tokio::select! {
        measured = provider.measure() => measured?,
        () = async { while !provider.is_stopped() { ticks.tick().await; } } => return Ok(()),
    }
    let unknown = || Error::Worker("--when-idle needs Linux, to see the owner's load".into());
    let mut owner = if provision.when_idle { Some(Owner::watch().await.ok_or_else(unknown)?) } else { None };

    let zones: Vec<_> = [None].into_iter().chain(provision.zone.as_ref().map(Some)).map(Zone::new).collect();
    let mut announcements = stream::SelectAll::new();
    for zone in &zones {
        // Credentials may allow only another name, which is better heard now than at the first job.
        subscribe(client, zone.to_provider(&provider.name, &Id::new(client))).await?;
        let own = zone.clone();
        announcements.push(subscribe(client, zone.jobs()).await?.map(move |message| (own.clone(), message)));
    }
    let mut questions = subscribe(client, subjects::STATUS.into()).await?;
    let mut desk = Desk {
        provider: Arc::clone(&provider),
        zones,
        calls: watch::Sender::new(Call::Drop),
        sessions: JoinSet::new(),
        jobs: HashMap::new(),
        invokers: Arc::new(Invokers::new()),
        requests: None,
        answers: JoinSet::new(),
        complaint: None,
    };
    let is_needed = owner.as_mut().is_some_and(|owner| owner.is_busy(&[], Instant::now()));
    if !is_needed {
        desk.open().await?;
    }
    confirm(client, &mut events).await?;
    provider.log("ready");
    if is_needed {
        provider.log("the machine is in use, so no work is taken until it is idle");
    }

    while !provider.is_stopped() {
        tokio::select! {
            Some(request) = next(&mut desk.requests) => desk.invoke(request),
            Some(_) = desk.answers.join_next() => {}
            Some((zone, message)) = announcements.next() => {
                serde_json::from_slice(&message.payload).into_iter().for_each(|job| desk.visit(zone.clone(), job));
            }
            Some(Ok((zone, job, farewell))) = desk.sessions.join_next() => desk.conclude(zone, job, farewell),
            Some(question) = questions.next() => desk.status().give(client, question),
            Some(event) = events.recv() => desk.notice(event),
            _ = ticks.tick() => desk.tick(owner.as_mut(), Instant::now()).await?,
        }
    }
    drop((announcements, questions));
    desk.close();
    desk.sessions.join_all().await;
    desk.answers.join_all().await;
    _ = timeout(LAST_WORDS, client.flush()).await;
    Ok(())
}

async fn next(subscriber: &mut Option<Subscriber>) -> Option<Message> {
    subscriber.as_mut()?.next().await
}

impl Desk {
    /// Begins to take work.
    async fn open(&mut self) -> Result<(), Error> {
        let requests = self.provider.client.queue_subscribe(subjects::INVOKE, subjects::INVOKE_GROUP.into()).await;
        self.requests = Some(requests.map_err(|_| Error::Silent)?);
        self.greet();
        Ok(())
    }

    /// Takes no more work, and hands back what there is.
    fn close(&mut self) {
        self.requests = None;
        self.calls.send_replace(Call::Leave);
    }

    fn greet(&self) {
        self.zones.iter().for_each(|zone| post(&self.provider.client, zone.hello(), None, Bytes::new()));
    }

    async fn tick(&mut self, owner: Option<&mut Owner>, now: Instant) -> Result<(), Error> {
        self.invokers.retire_the_idle(now);
        self.provider.shares().watch_memory();
        self.jobs.retain(|_, until| until.is_none_or(|until| now < until));
        let workers = self.provider.shares().processes();
        match (owner.is_some_and(|owner| owner.is_busy(&workers, now)), self.requests.is_some()) {
            (true, true) => {
                self.provider.log("the machine is in use, so its work is handed back");
                self.close();
            }
            (false, false) => {
                self.provider.log("the machine is idle, so work is taken");
                self.open().await?;
            }
            _ => {}
        }
        Ok(())
    }

    fn visit(&mut self, zone: Zone, announcement: Announcement) {
        let Provider { client, name, .. } = &*self.provider;
        let has_room = self.requests.is_some() && self.sessions.len() < MOST_JOBS;
        if !has_room || self.jobs.contains_key(&announcement.job) || self.provider.speed() < announcement.min_speed {
            return;
        }
        if let Some(objection) = announcement.versions.objection() {
            let offer = self.provider.offer(Id::new(client), Some(objection));
            return post(client, zone.offer(&announcement.job, Some(name)), None, to_json(&offer));
        }
        self.jobs.insert(announcement.job.clone(), None);
        let served =
            session::serve(Arc::clone(&self.provider), zone.clone(), announcement.clone(), self.calls.subscribe());
        self.sessions.spawn(async move { (zone, announcement, served.await) });
    }

    fn conclude(&mut self, zone: Zone, announcement: Announcement, farewell: Option<Farewell>) {
        self.jobs.remove(&announcement.job);
        if self.sessions.len() + 1 == MOST_JOBS {
            self.greet();
        }
        match farewell {
            Some(Farewell::Crashed(cause)) => {
                self.provider.log(format!("warning: job {}: {cause}", announcement.job));
                // Whether a new worker is wanted is for the consumer to say.
                self.visit(zone, announcement);
            }
            Some(Farewell::Crowded) => {
                self.provider
                    .log(format!("warning: job {}: it waits, as the other jobs leave it no memory", announcement.job));
                self.jobs.insert(announcement.job, Some(Instant::now() + CROWDED_OUT));
            }
            _ => {}
        }
    }

    fn invoke(&mut self, request: Message) {
        if self.answers.len() >= invoke::MOST_HELD {
            return Invokers::refuse(&self.provider, request);
        }
        self.answers.spawn(Arc::clone(&self.invokers).answer(
            Arc::clone(&self.provider),
            request,
            self.calls.subscribe(),
        ));
    }

    fn status(&self) -> Answer {
        let Provider { name, provision, settings, .. } = &*self.provider;
        Answer::Provider(ProviderStatus {
            name: name.clone(),
            zone: provision.zone.clone(),
            threads: settings.threads.get(),
            speed: self.provider.speed(),
            load: self.provider.shares().load(),
            jobs: self.sessions.len(),
            engine: settings.engine.parse().expect("an engine's name is short"),
            memory: settings.memory,
            available: self.requests.is_some(),
        })
    }

    fn notice(&mut self, event: Event) {
        match event {
            Event::Connected => {
                self.complaint = None;
                self.greet();
            }
            Event::Disconnected => {
                self.provider.log("warning: the server is lost; the provider goes on when it is back");
                self.calls.send_replace(Call::Drop);
            }
            other => {
                if let Some(complaint) = complaint(&other).filter(|new| self.complaint.as_ref() != Some(new)) {
                    self.provider.log(format!("warning: {}", self.complaint.insert(complaint)));
                }
            }
        }
    }
}
