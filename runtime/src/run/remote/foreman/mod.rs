//! The consumer's side: it seats providers at the scheduler, passes on what they say, and sends away those that stall,
//! crash or lie.

mod news;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::conduct::Conduct;
use super::court::{self, Panel};
use super::fleet::{Event, Fleet, Terms};
use super::leg::Unfinished;
use super::wire::{Manner, Order};
use crate::run::hub::{Command, Hub, Report};
use crate::run::{Progress, RunError, Warning, thread};
use crate::scheduler::{Request, WorkerId, pacing};

/// Beside local cores, providers hear only of rounds that have lasted this long. They would only delay shorter ones.
const LEAST_ROUND: Duration = Duration::from_millis(30);

/// The most characters that are shown of a provider's text.
const MOST_CHARACTERS: usize = 400;

/// One visit of a provider to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Session(pub(super) u64);

/// A session, and its own number for a thread or device.
pub(super) type Seat = (Session, u64);

/// A provider as it arrives.
#[derive(Clone, Debug)]
pub struct Visitor {
    /// Fit to be shown. Providers with one name count as one.
    pub name: String,
    /// Its steps per second and thread, as it says.
    pub speed: u64,
    /// The time there and back.
    pub round_trip: Duration,
}

/// Why a session has ended.
#[derive(Clone, Debug)]
pub enum Departure {
    /// The provider has left or been lost.
    Gone,
    /// Its worker has died, in this way.
    Crashed(String),
    /// It cannot run the job, for this reason.
    Unfit(String),
}

/// What a foreman needs its owner to do.
#[derive(Debug)]
pub enum Dispatch {
    /// Carry these bytes to the session's [`Outpost`](super::Outpost).
    Order(Session, Vec<u8>),
    /// End the session, which the foreman has forgotten.
    Dismiss(Session),
}

struct Visit {
    name: Arc<str>,
    speed: u64,
    round_trip: Duration,
    /// The last round that it has been sent, and whether it has answered. It is sent no other until it has.
    round: Option<(u64, bool)>,
    seats: BTreeMap<u64, Occupant>,
    /// The scheduler's pool for each of its own.
    pools: BTreeMap<u32, u32>,
    warnings: u32,
}

struct Occupant {
    /// None if the seat runs legs.
    worker: Option<WorkerId>,
    sequence: u64,
    /// When it last made progress, or had nothing to do.
    active: Instant,
}

struct Round {
    hub: Arc<Hub>,
    began: Instant,
    workers: BTreeMap<WorkerId, Seat>,
    panel: Option<Panel>,
}

/// Puts providers to work for one run. Its owner tells it what happens, and then carries out its
/// [dispatches](Foreman::dispatches).
pub struct Foreman {
    terms: Terms,
    fleet: Fleet,
    round: Option<Round>,
    visits: BTreeMap<Session, Visit>,
    conduct: HashMap<Arc<str>, Conduct>,
    sessions: u64,
    pools: u32,
    dispatches: Vec<Dispatch>,
    /// Those that wait for a round to carry them.
    warnings: Vec<Warning>,
    /// Since when providers have been too few, and whether the user has been told.
    shortage: Option<(Instant, bool)>,
}

/// The microtasks that end in a report.
pub(super) fn ended_in(report: &Report) -> u64 {
    let counts = report.pieces.iter().map(|piece| piece.to.microtask.saturating_sub(piece.from.microtask));
    counts.fold(0, u64::saturating_add)
}

/// A provider's text, short and without control codes.
fn tamed(text: &str) -> String {
    text.chars().take(MOST_CHARACTERS).map(|character| if character.is_control() { ' ' } else { character }).collect()
}

impl Foreman {
    /// `wake` is called, on any thread and under locks, when there are new dispatches.
    pub fn new(terms: Terms, wake: impl Fn() + Send + Sync + 'static) -> Foreman {
        let fleet = Fleet::new(terms, Box::new(wake));
        let (round, visits, conduct, dispatches, warnings, shortage) = Default::default();
        // The pools of this machine's devices stay far below.
        let pools = thread::POOL + (1 << 16);
        Foreman { terms, fleet, round, visits, conduct, sessions: 0, pools, dispatches, warnings, shortage }
    }

    /// What the run must be given.
    pub fn fleet(&self) -> Fleet {
        self.fleet.clone()
    }

    /// Tells the run's user something.
    pub fn warn(&mut self, warning: Warning) {
        self.warnings.push(warning);
    }

    fn warn_of(&mut self, name: &str, cause: impl AsRef<str>) {
        self.warn(Warning::Provider { name: name.to_owned(), cause: tamed(cause.as_ref()) });
    }

    /// How far the run has come, once it has begun.
    pub fn progress(&self) -> Option<Progress> {
        let hub = &self.round.as_ref()?.hub;
        let (job, shared) = (&hub.job, hub.lock());
        let finished = shared.scheduler.ledger().end() - job.span().start - shared.scheduler.unfinished();
        let microtasks = job.span().end - job.span().start;
        Some(Progress { round: job.round(), rounds: job.rounds(), finished, microtasks, steps: shared.steps() })
    }

    /// How long a session may go without a pulse from here.
    pub fn pulse_interval(&self, session: Session) -> Duration {
        let seats = self.round.as_ref().map_or(0, |round| round.workers.len().max(self.visits.len()));
        let visit = self.visits.get(&session).filter(|visit| !visit.seats.is_empty());
        visit.map_or(pacing::PULSE_EVERY, |visit| pacing::pulse_interval(visit.round_trip, seats))
    }

    /// Whether a provider of this name may work for the run now.
    pub fn welcomes(&self, name: &str, now: Instant) -> bool {
        self.conduct.get(name).is_none_or(|conduct| conduct.is_welcome(now))
    }

    /// A [welcome](Foreman::welcomes) provider has come.
    pub fn arrive(&mut self, Visitor { name, speed, round_trip }: Visitor, now: Instant) -> Session {
        self.sessions += 1;
        let (session, name) = (Session(self.sessions), Arc::from(name));
        self.conduct.entry(Arc::clone(&name)).or_default().sessions += 1;
        let (seats, pools) = Default::default();
        self.visits.insert(session, Visit { name, speed, round_trip, round: None, seats, pools, warnings: 0 });
        self.brief(session, now);
        session
    }

    /// Sends a session the current round, if that is due.
    fn brief(&mut self, session: Session, now: Instant) {
        let (Some(Round { hub, began, panel, .. }), Some(visit)) = (&self.round, self.visits.get_mut(&session)) else {
            return;
        };
        let round = hub.job.round();
        let is_young = self.terms.local && round > 0 && now < *began + LEAST_ROUND;
        if is_young || visit.round.is_some_and(|(sent, answered)| sent == round || !answered) {
            return;
        }
        visit.round = Some((round, false));
        let (wary, snapshot_every) = (self.conduct[&visit.name].wary, self.terms.snapshot_every);
        let manner = Manner { in_legs: panel.is_some(), wary, snapshot_every };
        let order = Order::Round { round, fed: hub.job.fed().unwrap_or_default(), manner };
        self.dispatches.push(Dispatch::Order(session, order.to_bytes()));
    }

    /// Part of a large order or report of this session has crossed, so its seats have not stalled.
    pub fn stir(&mut self, session: Session, now: Instant) {
        let visit = self.visits.get_mut(&session).into_iter();
        visit.flat_map(|visit| visit.seats.values_mut()).for_each(|occupant| occupant.active = now);
    }

    /// A session has ended. Its work goes on elsewhere.
    pub fn depart(&mut self, session: Session, departure: Departure) {
        let Some(Visit { name, seats, .. }) = self.visits.remove(&session) else { return };
        let mut points = Vec::new();
        if let Some(round) = &mut self.round {
            // All hear of it first, so that the work of one is not given to the next.
            let mut shared = round.hub.lock();
            seats.values().filter_map(|seat| seat.worker).for_each(|id| shared.scheduler.give_notice(id));
            drop(shared);
            points.extend(seats.iter().filter_map(|(&seat, occupant)| round.duty((session, seat), occupant)).map(
                |microtask| {
                    let shared = round.hub.lock();
                    let bookmark = shared.scheduler.ledger().bookmark_of(microtask);
                    (microtask, bookmark.map_or(0, |bookmark| bookmark.snapshot.progress().steps))
                },
            ));
            let crashed = matches!(departure, Departure::Crashed(_));
            seats.iter().for_each(|(&seat, occupant)| round.unseat((session, seat), occupant, crashed));
        }
        let conduct = self.conduct.entry(Arc::clone(&name)).or_default();
        conduct.sessions -= 1;
        let warning = match departure {
            Departure::Gone => None,
            Departure::Unfit(cause) => {
                (!std::mem::replace(&mut conduct.dropped, true)).then(|| format!("cannot run the job: {cause}"))
            }
            Departure::Crashed(how) => {
                let was_wary = conduct.wary;
                conduct.crash(&points, &tamed(&how));
                let turns_wary = (conduct.wary && !was_wary && !points.is_empty()).then(|| {
                    format!("goes on with one thread, and saves microtasks only when it leaves, as twice {how}")
                });
                let defeat = conduct.defeat.as_ref();
                let defeat =
                    defeat.map(|defeat| format!("cannot run microtask {}: {}", defeat.microtask, defeat.cause));
                defeat.or(conduct.dropped.then(|| format!("cannot run the job: {how}"))).or(turns_wary)
            }
        };
        warning.into_iter().for_each(|cause| self.warn_of(&name, cause));
    }

    fn dismiss(&mut self, session: Session, departure: Departure) {
        self.depart(session, departure);
        self.dispatches.push(Dispatch::Dismiss(session));
    }

    fn expel(&mut self, session: Session, cause: &str) {
        if let Some(name) = self.visits.get(&session).map(|visit| Arc::clone(&visit.name)) {
            self.drop_provider(&name, cause);
        }
    }

    /// Ends all of a provider's sessions, for the rest of the run.
    fn drop_provider(&mut self, name: &Arc<str>, cause: &str) {
        if !std::mem::replace(&mut self.conduct.entry(Arc::clone(name)).or_default().dropped, true) {
            self.warn_of(name, format!("{cause}, and is dropped"));
        }
        self.round.iter_mut().flat_map(|round| &mut round.panel).for_each(|panel| panel.disbelieve(name));
        let sessions: Vec<_> = self.visits.iter().filter(|(_, visit)| visit.name == *name).map(|(id, _)| *id).collect();
        sessions.into_iter().for_each(|session| self.dismiss(session, Departure::Gone));
    }

    /// What is to be done now. It must be called after every other call, and after each wake.
    pub fn dispatches(&mut self, now: Instant) -> Vec<Dispatch> {
        while self.take_events(now) | self.take_requests() {}
        if let Some(round) = self.round.as_ref().filter(|_| !self.warnings.is_empty()) {
            round.hub.tell(|shared| {
                if !shared.closed {
                    shared.warnings.append(&mut self.warnings);
                }
            });
        }
        std::mem::take(&mut self.dispatches)
    }

    fn take_events(&mut self, now: Instant) -> bool {
        let events = self.fleet.take();
        let any = !events.is_empty();
        for event in events {
            match (event, &mut self.round) {
                (Event::Round(hub), _) => self.begin(hub, now),
                (Event::Command(id, command), Some(Round { panel: Some(panel), .. })) => panel.command(id, command),
                (Event::Ruling { case, report }, Some(Round { hub, panel: Some(panel), .. })) => match report {
                    Ok(report) => panel.rule(case, report),
                    Err(Unfinished::OutOfMemory { microtask }) if panel.bench_of(case).is_some() => {
                        hub.fail(RunError::OutOfMemory { microtask });
                    }
                    Err(_) => {}
                },
                (Event::Command(id, command), Some(round)) => match (round.workers.get(&id).copied(), command) {
                    (Some((session, _)), Command::Dismiss) => self.expel(session, "has reported on work that it lacks"),
                    (Some((session, seat)), mut command) => {
                        if let (Command::Run { begun, .. }, Some(visit)) = (&mut command, self.visits.get(&session)) {
                            let afresh = &self.conduct[&visit.name].afresh;
                            let begun = begun.iter_mut().filter(|begun| afresh.contains(&begun.received.microtask));
                            begun.for_each(|begun| begun.bookmark = None);
                        }
                        self.dispatches.push(Dispatch::Order(session, Order::Command { seat, command }.to_bytes()));
                    }
                    (None, _) => {}
                },
                _ => {}
            }
        }
        any
    }

    fn take_requests(&mut self) -> bool {
        let Some(Round { panel: Some(panel), .. }) = &mut self.round else { return false };
        // A provider that is to be dropped must get no more legs first.
        if panel.requests.is_empty() {
            panel.staff();
        }
        let requests = std::mem::take(&mut panel.requests);
        let any = !requests.is_empty();
        for request in requests {
            match request {
                Request::Order((session, seat), leg) => {
                    self.dispatches.push(Dispatch::Order(session, Order::Leg { seat, leg }.to_bytes()));
                }
                Request::Drop(name, microtask) => {
                    self.drop_provider(
                        &name,
                        &format!("has given a wrong result in the span from microtask {microtask}"),
                    );
                }
            }
        }
        any
    }

    fn begin(&mut self, hub: Arc<Hub>, now: Instant) {
        let earlier = self.round.take().and_then(|round| round.panel);
        let in_legs = self.terms.replicas.get() > 1 || hub.options.pause_after.is_some();
        let panel = in_legs.then(|| court::panel(&hub, &self.fleet, self.terms, earlier));
        self.round = Some(Round { hub, began: now, workers: BTreeMap::new(), panel });
        self.visits.values_mut().for_each(|visit| visit.seats.clear());
        self.conduct.values_mut().for_each(|conduct| (conduct.defeat, conduct.afresh) = Default::default());
        self.brief_all(now);
    }

    fn brief_all(&mut self, now: Instant) {
        self.visits.keys().copied().collect::<Vec<_>>().into_iter().for_each(|session| self.brief(session, now));
    }
}

/// A round that nobody has taken would keep its fleet alive, and that the round.
impl Drop for Foreman {
    fn drop(&mut self) {
        self.fleet.take();
    }
}

impl Round {
    /// The microtask that a seat should be running.
    fn duty(&self, seat: Seat, occupant: &Occupant) -> Option<u64> {
        match occupant.worker {
            Some(id) => self.hub.lock().scheduler.duty(id),
            None => self.panel.as_ref()?.duty(seat),
        }
    }

    fn unseat(&mut self, seat: Seat, occupant: &Occupant, crashed: bool) {
        let Some(id) = occupant.worker else {
            return self.panel.iter_mut().for_each(|panel| panel.leave(seat, crashed));
        };
        self.workers.remove(&id);
        self.hub.tell(|shared| {
            shared.scheduler.leave(id);
            shared.post();
        });
    }
}
