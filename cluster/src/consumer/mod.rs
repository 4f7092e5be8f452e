//! A job's thread on the network: it calls for providers, keeps a session with each, and carries their foreman's post.

mod parts;
mod uploads;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use async_nats::{Client, Event, Message, Subject, Subscriber};
use cmm_runtime::remote::{Departure, Dispatch, Fleet, Foreman, Session, Terms, Visitor};
use cmm_runtime::scheduler::pacing::SILENCE;
use cmm_runtime::{Job, Warning};
use futures_util::StreamExt;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use self::parts::Parts;
use crate::letter::{Farewell, Letter, Need, PartId, kind};
use crate::notices::{Announcement, Offer, Versions, to_json};
use crate::server::{Channel, Events, complaint, confirm, post, subscribe};
use crate::status::{Answer, JobStatus};
use crate::subjects::{self, Id, Zone};
use crate::{Connection, Error, Name};

const TICK: Duration = Duration::from_millis(100);

/// While pulses are due sooner than that, as they are only in a small fleet.
const QUICK_TICK: Duration = Duration::from_millis(20);

/// A job is announced this often, for providers that have missed it or have been sent away.
const ANNOUNCE_EVERY: Duration = Duration::from_secs(2);

/// How long the end of a run waits for the server to take its last messages.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// The most sessions at once, and the most ended ones and warnings that are remembered.
const MOST_SESSIONS: usize = 20_000;
const MOST_WARNINGS: usize = 100;

/// Which providers a job may use, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Quality {
    /// Only those in this zone.
    pub zone: Option<Name>,
    /// Only those with this many steps per second and thread.
    pub min_speed: u64,
    /// How they share the work.
    pub terms: Terms,
}

/// Providers at work on one run. When it is dropped they are sent home, and the job's data leaves the server.
pub struct Engagement {
    fleet: Fleet,
    running: Option<(oneshot::Sender<()>, JoinHandle<Option<Warning>>)>,
}

impl Engagement {
    /// What the run must be given in its options.
    pub fn fleet(&self) -> Fleet {
        self.fleet.clone()
    }

    /// Does what dropping it does, and gives a warning if data may be left on the server.
    pub fn end(&mut self) -> Option<Warning> {
        let (stop, thread) = self.running.take()?;
        drop(stop);
        thread.join().ok()?
    }
}

impl Drop for Engagement {
    fn drop(&mut self) {
        self.end();
    }
}

impl Connection {
    /// Calls for providers for one run of a job.
    pub fn engage(self, job: &Job, quality: &Quality) -> Result<Engagement, Error> {
        let Connection { runtime, client, mut events } = self;
        let (id, zone, wake) = (Id::new(&client), Zone::new(quality.zone.as_ref()), Arc::new(Notify::new()));
        let waker = Arc::clone(&wake);
        let mut consumer = Consumer {
            foreman: Foreman::new(quality.terms, move || waker.notify_one()),
            parts: Parts::new(&client, &zone, &id, job)?,
            // A report holds a snapshot and a text of one microtask at most, or those of a device's lanes.
            most_letter_bytes: job.limits().memory.saturating_mul(2).saturating_add(4 << 30),
            client,
            id,
            zone,
            quality: quality.clone(),
            visits: BTreeMap::new(),
            subjects: HashMap::new(),
            known: HashSet::new(),
            warned: HashSet::new(),
            next_announcement: Instant::now(),
        };
        let ears = runtime.block_on(async {
            let Consumer { client, zone, id, .. } = &consumer;
            let ears = Ears {
                frames: subscribe(client, zone.to_consumer(id, None)).await?,
                offers: subscribe(client, zone.offer(id, None)).await?,
                hellos: subscribe(client, zone.hello()).await?,
                questions: subscribe(client, subjects::STATUS.into()).await?,
                wake,
            };
            consumer.announce(Instant::now());
            confirm(&consumer.client, &mut events).await.map(|()| ears)
        })?;
        let (fleet, (stop, stopped)) = (consumer.foreman.fleet(), oneshot::channel());
        let thread = std::thread::Builder::new().name("cmm network".into()).spawn(move || {
            let warning = runtime.block_on(consumer.serve(ears, events, stopped));
            runtime.shutdown_background();
            warning
        });
        let thread = thread.map_err(|cause| Error::System { what: "a thread cannot be started", cause })?;
        Ok(Engagement { fleet, running: Some((stop, thread)) })
    }
}

struct Ears {
    frames: Subscriber,
    offers: Subscriber,
    hellos: Subscriber,
    questions: Subscriber,
    wake: Arc<Notify>,
}

struct Visit {
    channel: Channel,
    name: Name,
    speed: u64,
    opened: Instant,
    /// The foreman's, once the provider has answered the job.
    session: Option<Session>,
    /// The parts that it has asked for, and whether directly. It gets each once in each way.
    asked: HashSet<(PartId, bool)>,
}

struct Consumer {
    client: Client,
    id: Id,
    zone: Zone,
    quality: Quality,
    foreman: Foreman,
    parts: Parts,
    most_letter_bytes: u64,
    /// By the subject that their frames come on.
    visits: BTreeMap<Subject, Visit>,
    subjects: HashMap<Session, Subject>,
    /// The sessions that have been offered, so that an offer that comes twice opens none again.
    known: HashSet<Id>,
    warned: HashSet<String>,
    next_announcement: Instant,
}

impl Consumer {
    async fn serve(
        mut self,
        mut ears: Ears,
        mut events: Events,
        mut stopped: oneshot::Receiver<()>,
    ) -> Option<Warning> {
        let mut tick = std::pin::pin!(sleep(Duration::ZERO));
        loop {
            tokio::select! {
                _ = &mut stopped => break,
                () = ears.wake.notified() => {}
                () = &mut tick => {
                    let pause = self.tick(Instant::now());
                    tick.set(sleep(pause));
                }
                Some(message) = ears.frames.next() => self.receive(message, Instant::now()),
                Some(message) = ears.offers.next() => self.consider(&message, Instant::now()),
                Some(_) = ears.hellos.next() => self.next_announcement = Instant::now(),
                Some(message) = ears.questions.next() => self.answer(message),
                Some((part, result)) = self.parts.uploaded() => self.pass_on(part, result),
                Some(event) = events.recv() => self.notice(event),
            }
            self.dispatch(Instant::now());
        }
        drop(ears);
        self.visits.into_values().for_each(|visit| visit.channel.close());
        let (is_deleted, _) = tokio::join!(self.parts.delete(), timeout(LAST_WORDS, self.client.flush()));
        let left =
            || format!("the job's inputs may stay in the server's bucket {} until they expire", self.zone.bucket());
        (!is_deleted).then(|| Warning::Fleet(left()))
    }

    fn announce(&mut self, now: Instant) {
        let announcement =
            Announcement { job: self.id.clone(), versions: Versions::OURS, min_speed: self.quality.min_speed };
        post(&self.client, self.zone.jobs(), None, to_json(&announcement));
        self.next_announcement = now + ANNOUNCE_EVERY;
    }

    /// The result is when to call it again.
    fn tick(&mut self, now: Instant) -> Duration {
        if now >= self.next_announcement {
            self.announce(now);
        }
        let (mut lost, mut pause) = (Vec::new(), TICK);
        for (subject, visit) in &mut self.visits {
            if let Some(session) = visit.session {
                visit.channel.link.pulse_every = self.foreman.pulse_interval(session);
                pause = if visit.channel.link.pulse_every < TICK { QUICK_TICK } else { pause };
            }
            visit.channel.flush(now);
            lost.extend(visit.channel.has_ended(SILENCE, now).then(|| subject.clone()));
        }
        lost.iter().for_each(|subject| self.end(subject, Departure::Gone));
        self.foreman.tick(now);
        pause
    }

    fn consider(&mut self, message: &Message, now: Instant) {
        let Ok(Offer { session, name, zone, speed, objection }) = serde_json::from_slice(&message.payload) else {
            return;
        };
        // The server's rights go by the subject, so the name must be the one in it.
        let is_genuine = *message.subject == self.zone.offer(&self.id, Some(&name));
        let fits = (self.quality.zone.is_none() || zone == self.quality.zone) && speed >= self.quality.min_speed;
        if !is_genuine || !fits || !self.foreman.welcomes(&name.to_string(), now) {
            return;
        }
        if let Some(objection) = objection {
            return self.warn_once(format!("provider {name} declines: {:.200}", objection.escape_debug().to_string()));
        }
        if self.known.len() >= MOST_SESSIONS {
            self.known.clear();
        }
        let (to, from) =
            (self.zone.to_provider(&name, &session), self.zone.to_consumer(&self.id, Some((&name, &session))));
        let mut channel = Channel::new(&self.client, to, from, self.most_letter_bytes);
        if self.visits.len() < MOST_SESSIONS && self.known.insert(session) && !self.visits.contains_key(&channel.from) {
            channel.link.send(self.parts.list());
            channel.flush(now);
            let visit = Visit { channel, name, speed, opened: now, session: None, asked: HashSet::new() };
            self.visits.insert(visit.channel.from.clone(), visit);
        }
    }

    fn receive(&mut self, message: Message, now: Instant) {
        let subject = message.subject.clone();
        let Some(visit) = self.visits.get_mut(&subject) else { return };
        visit.channel.receive(message, now);
        if let (true, Some(session)) = (visit.channel.link.take_stirred(), visit.session) {
            self.foreman.stir(session, now);
        }
        while let Some(letter) = self.visits.get_mut(&subject).and_then(|visit| visit.channel.link.letter()) {
            if let Some(departure) = self.read(&subject, &letter, now) {
                return self.end(&subject, departure);
            }
        }
        // The foreman's answer, if it has one, carries the receipt.
        self.dispatch(now);
        let Some(visit) = self.visits.get_mut(&subject) else { return };
        visit.channel.flush(now);
        if visit.channel.has_ended(SILENCE, now) {
            self.end(&subject, Departure::Gone);
        }
    }

    /// Acts on a letter. The result is why the session ends, if it does.
    fn read(&mut self, subject: &Subject, letter: &Letter, now: Instant) -> Option<Departure> {
        let visit = self.visits.get_mut(subject)?;
        let name = visit.name.to_string();
        let session = match visit.session {
            Some(session) => session,
            None if self.foreman.welcomes(&name, now) => {
                let visitor = Visitor { name, speed: visit.speed, round_trip: now - visit.opened };
                let session = *visit.session.insert(self.foreman.arrive(visitor, now));
                self.subjects.insert(session, subject.clone());
                session
            }
            None => return Some(Departure::Gone),
        };
        match letter.kind {
            kind::NEWS => self.foreman.receive(session, &letter.body, now),
            kind::NEED => {
                let Need { parts, direct } = letter.parse()?;
                for part in parts {
                    if self.parts.has(part) && visit.asked.insert((part, direct)) {
                        self.parts.letter(part, direct).into_iter().for_each(|letter| visit.channel.link.send(letter));
                    }
                }
            }
            kind::FAREWELL => {
                return Some(match letter.parse() {
                    Some(Farewell::Crashed(how)) => Departure::Crashed(how),
                    Some(Farewell::Unfit(cause)) => Departure::Unfit(cause),
                    Some(Farewell::Crowded) => {
                        let name = visit.name.clone();
                        self.warn_once(format!(
                            "provider {name} has no memory left beside its other jobs, and is tried again later"
                        ));
                        Departure::Gone
                    }
                    Some(Farewell::Leaving) | None => Departure::Gone,
                });
            }
            kind::TOO_LARGE => return Some(Departure::Crashed("its report is too large to be held here".into())),
            _ => {}
        }
        None
    }

    /// Gives a part to those who have waited for its upload.
    fn pass_on(&mut self, part: PartId, uploaded: Result<(), Error>) {
        if let Err(error) = uploaded {
            self.warn_once(format!("large inputs go from here to each provider, as {error}"));
        }
        for Visit { channel, .. } in self.visits.values_mut().filter(|visit| visit.asked.contains(&(part, false))) {
            self.parts.letter(part, false).into_iter().for_each(|letter| channel.link.send(letter));
            channel.flush(Instant::now());
        }
    }

    fn dispatch(&mut self, now: Instant) {
        for dispatch in self.foreman.dispatches(now) {
            match dispatch {
                Dispatch::Order(session, order) => {
                    if let Some(visit) = self.subjects.get(&session).and_then(|subject| self.visits.get_mut(subject)) {
                        visit.channel.link.send(Letter::new(kind::ORDER, order));
                        visit.channel.flush(now);
                    }
                }
                Dispatch::Dismiss(session) => {
                    self.subjects.get(&session).cloned().iter().for_each(|subject| self.end(subject, Departure::Gone));
                }
            }
        }
    }

    fn end(&mut self, subject: &Subject, departure: Departure) {
        let Some(Visit { channel, session, .. }) = self.visits.remove(subject) else { return };
        channel.close();
        if let Some(session) = session {
            self.subjects.remove(&session);
            self.foreman.depart(session, departure);
        }
    }

    fn answer(&self, question: Message) {
        let (Some(progress), Ok(id)) = (self.foreman.progress(), self.id.to_string().parse()) else { return };
        let cmm_runtime::Progress { round, rounds, finished, microtasks, .. } = progress;
        let (zone, providers) = (self.quality.zone.clone(), self.subjects.len());
        Answer::Job(JobStatus { id, zone, round, rounds, finished, microtasks, providers })
            .give(&self.client, question);
    }

    fn notice(&mut self, event: Event) {
        match event {
            Event::Connected => self.next_announcement = Instant::now(),
            Event::Disconnected => {
                self.foreman.warn(Warning::Fleet("the server is lost; providers go on when it is back".into()));
                self.visits
                    .keys()
                    .cloned()
                    .collect::<Vec<_>>()
                    .iter()
                    .for_each(|subject| self.end(subject, Departure::Gone));
            }
            other => complaint(&other).into_iter().for_each(|complaint| self.warn_once(complaint)),
        }
    }

    fn warn_once(&mut self, text: String) {
        if self.warned.len() < MOST_WARNINGS && self.warned.insert(text.clone()) {
            self.foreman.warn(Warning::Fleet(text));
        }
    }
}
