//! Has each span run as a [leg](Leg) by several providers, and tells the scheduler only what they agree on.
//!
//! The scheduler sees *benches*: as many workers as there can be legs at once. Each span that a bench is given becomes
//! a case, which idle seats of different providers are sent to until enough of them have given one report.

mod docket;
mod seats;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use self::docket::{Docket, Standing};
use self::seats::Seats;
use super::ballot::{Ballot, Digest};
use super::{Command, Intake, Leg, Profile, Report, WorkerId};

/// The steps of a bench's first leg. Later ones follow its measured speed, but grow by this factor at most.
const FIRST_ALLOWANCE: u64 = 1 << 24;
const GROWTH: u64 = 8;

/// Half the least time of a leg, so that most spans end within one.
const SPAN_TIME: Duration = Duration::from_millis(125);

/// A seat joins a case that has enough already if it is this many times as fast as one of them.
const OVERTAKING: u64 = 2;

/// What a panel needs of the run around it.
pub trait Court {
    /// A thread of a provider.
    type Seat: Copy + Ord + Hash;
    /// What the scheduler has for results.
    type Results;
    /// And for snapshots.
    type Snapshot: Clone;

    /// Adds a worker to the scheduler, whose commands are then for [`Panel::command`].
    fn join(&mut self, profile: Profile) -> WorkerId;
    /// Takes it away.
    fn leave(&mut self, id: WorkerId);
    /// Gives the scheduler a report, for which these providers have voted.
    fn book(&mut self, id: WorkerId, report: Verdict<Self>, voters: &[Arc<str>]);
    /// Equal for two reports of a leg exactly if they say the same.
    fn digest(report: &Verdict<Self>) -> Digest;
    /// How long a leg should take that ends like this one.
    fn leg_time(&self, report: &Verdict<Self>) -> Duration;

    /// Reserves steps for a leg, `most` at most, from the run's budget.
    fn reserve(&mut self, most: u64) -> u64 {
        most
    }
    /// Ends a reservation, of which so many steps were taken.
    fn settle(&mut self, _reserved: u64, _taken: u64) {}
    /// Whether the consumer can run a leg itself, whose word is final.
    fn has_referee(&self) -> bool {
        false
    }
    /// Has it do so, for [`Panel::rule`].
    fn refer(&mut self, _leg: Leg<Self::Snapshot>) {}
    /// These providers differ on the leg from this microtask, and there is nobody to settle it.
    fn announce_deadlock(&mut self, _voters: &str, _microtask: u64) {}
}

type Verdict<C> = Report<<C as Court>::Results, <C as Court>::Snapshot>;

/// What the panel needs its driver to do.
pub enum Request<C: Court> {
    /// The seat is to drop its leg, and run this one.
    Order(C::Seat, Option<Leg<C::Snapshot>>),
    /// This provider's report of a leg from this microtask on was wrong.
    Drop(Arc<str>, u64),
}

struct Bench<C: Court> {
    allowance: u64,
    sequence: u64,
    case: Option<Case<C>>,
}

struct Case<C: Court> {
    /// Its allowance is 0 while the run's budget of steps has none for it.
    leg: Leg<C::Snapshot>,
    runners: BTreeSet<C::Seat>,
    ballot: Ballot,
    /// The longest that a vote has taken.
    busy: Duration,
    /// Whether this machine runs it, or the user has been told that nobody can.
    is_referred: bool,
}

impl<C: Court> Case<C> {
    /// A provider has one say in it.
    fn admits(&self, provider: &str, seats: &Seats<C::Seat>) -> bool {
        let mut runners = self.runners.iter().filter_map(|&seat| seats.get(seat));
        !self.ballot.has_voted(provider) && runners.all(|runner| *runner.provider != *provider)
    }

    fn standing(&self, replicas: usize, seats: &Seats<C::Seat>) -> Standing {
        let lead = self.ballot.lead();
        let mut speeds: Vec<_> = self.runners.iter().filter_map(|&seat| Some(seats.get(seat)?.speed)).collect();
        speeds.sort_unstable_by_key(|&speed| Reverse(speed));
        speeds.truncate(replicas.saturating_sub(lead));
        let stake = self.runners.len() + lead;
        Standing { start: self.leg.span.start, stake, is_lacking: stake < replicas, pace: speeds.pop() }
    }
}

/// That of one round.
pub struct Panel<C: Court> {
    /// The run around it.
    pub court: C,
    replicas: usize,
    benches: HashMap<WorkerId, Bench<C>>,
    /// Each change of a case is followed by [`Panel::refile`].
    docket: Docket,
    seats: Seats<C::Seat>,
    /// No two cases of a run have the same number.
    cases: u64,
    /// Its driver takes these after each call.
    pub requests: Vec<Request<C>>,
}

impl<C: Court> Panel<C> {
    /// So many providers must agree. It follows the panel of the round before, if there is one.
    pub fn new(court: C, replicas: usize, earlier: Option<&Self>) -> Self {
        let (benches, docket, requests) = Default::default();
        let cases = earlier.map_or(0, |panel| panel.cases);
        Panel { court, replicas, benches, docket, seats: Seats::new(), cases, requests }
    }

    /// A seat has come. Its speed is the one that its provider claims.
    pub fn join(&mut self, seat: C::Seat, provider: &Arc<str>, speed: u64) {
        self.unseat(seat);
        let ceiling = self.seats.speed_of_best(self.replicas);
        self.seats.add(seat, provider, speed);
        if self.seats.speed_of_best(self.replicas) > ceiling {
            self.seats.reconsider_best(self.replicas);
        }
        self.fit_benches();
    }

    /// A seat has gone. If it has crashed, its bench starts again with small spans, which close in on the cause.
    pub fn leave(&mut self, seat: C::Seat, crashed: bool) {
        self.unseat(seat).filter(|_| crashed).into_iter().for_each(|id| self.dissolve(id));
        self.fit_benches();
    }

    /// Gives the bench that it ran for.
    fn unseat(&mut self, seat: C::Seat) -> Option<WorkerId> {
        let id = self.seats.remove(seat)?.bench?;
        self.benches.get_mut(&id)?.case.as_mut()?.runners.remove(&seat);
        self.refile(id);
        Some(id)
    }

    fn refile(&mut self, id: WorkerId) {
        if let Some(Bench { case, .. }) = self.benches.get(&id) {
            self.docket.file(id, case.as_ref().map(|case| case.standing(self.replicas, &self.seats)));
        }
    }

    /// Forgets the open votes of a provider that has been dropped.
    pub fn disbelieve(&mut self, provider: &str) {
        self.benches.values_mut().flat_map(|bench| &mut bench.case).for_each(|case| case.ballot.strike_out(provider));
        self.benches.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.refile(id));
    }

    /// The first microtask of a seat's leg.
    pub fn duty(&self, seat: C::Seat) -> Option<u64> {
        Some(self.benches[&self.seats.get(seat)?.bench?].case.as_ref()?.leg.span.start)
    }

    fn fit_benches(&mut self) {
        while !self.seats.suffice(self.benches.len(), self.replicas)
            && let Some(id) = self.docket.least_at_stake()
        {
            self.dissolve(id);
        }
        while self.seats.suffice(self.benches.len() + 1, self.replicas) {
            // Benches draw on the same seats, so nothing is gained by a move between them.
            let id =
                self.court.join(Profile { pool: 0, wide: false, intake: Intake::All, speed: 0, span_time: SPAN_TIME });
            self.benches.insert(id, Bench { allowance: FIRST_ALLOWANCE, sequence: 0, case: None });
            self.refile(id);
        }
    }

    fn dissolve(&mut self, id: WorkerId) {
        self.close_case(id, 0);
        self.benches.remove(&id);
        self.docket.remove(id);
        self.court.leave(id);
    }

    /// Frees a case's seats, and settles its share of the budget, of which so many steps were taken.
    fn close_case(&mut self, id: WorkerId, steps: u64) -> Option<Case<C>> {
        let case = self.benches.get_mut(&id)?.case.take()?;
        self.refile(id);
        self.court.settle(case.leg.allowance, steps);
        for &seat in &case.runners {
            self.seats.assign(seat, None);
            self.requests.push(Request::Order(seat, None));
        }
        Some(case)
    }

    /// Takes the scheduler's command for a bench.
    pub fn command(&mut self, id: WorkerId, command: Command<C::Snapshot>) {
        let Some(bench) = self.benches.get_mut(&id) else { return };
        match command {
            Command::Run { span, begun } => {
                self.cases += 1;
                let leg = Leg { case: self.cases, span, begun, allowance: 0 };
                let (runners, ballot, busy) = Default::default();
                bench.case = Some(Case { leg, runners, ballot, busy, is_referred: false });
                self.refile(id);
            }
            Command::Evacuate => {
                if let Some(case) = self.close_case(id, 0) {
                    self.report(id, Report { returned: vec![case.leg.span], ..Report::default() }, &[]);
                }
            }
            Command::Cancel(from) if bench.case.as_ref().is_some_and(|case| case.leg.span.start >= from) => {
                self.close_case(id, 0);
            }
            // The ledger has all that has been agreed on.
            Command::Snapshot => self.report(id, Report { snapshotted: true, ..Report::default() }, &[]),
            // A leg soon gives back what it has not finished, and its output is bounded.
            Command::Shed { .. } | Command::Throttle(_) | Command::Cancel(_) => {}
            Command::Dismiss => {
                self.dissolve(id);
                self.fit_benches();
            }
        }
    }

    fn report(&mut self, id: WorkerId, report: Verdict<C>, voters: &[Arc<str>]) {
        let Some(bench) = self.benches.get_mut(&id) else { return };
        bench.sequence += 1;
        self.court.book(id, Report { sequence: bench.sequence - 1, ..report }, voters);
    }

    /// Sends idle seats to the cases that lack votes, the lowest microtasks first.
    pub fn staff(&mut self) {
        let mut place = None;
        while self.seats.has_idle()
            && let Some((start, id)) = self.docket.lacking(place)
        {
            self.staff_case(id);
            place = Some((start, id));
        }
        self.overtake();
    }

    /// Sends the seats that are still idle to cases that wait for much slower ones. The first votes count.
    ///
    /// A provider and a case that did not suit each other are not looked at again until one of them has changed.
    fn overtake(&mut self) {
        // No case ends sooner than the fastest providers can end it together.
        let ceiling = self.seats.speed_of_best(self.replicas);
        let outpaced = |speed: u64| speed.min(ceiling) / OVERTAKING;
        while let Some((speed, provider)) = self.seats.take_freed() {
            while let Some(seat) = self.seats.idle_seat(&provider) {
                let lagging = self.docket.slower_than(outpaced(speed)).find(|&id| self.admits(id, &provider));
                let Some(id) = lagging else { break };
                self.send(seat, id);
            }
        }
        while let Some((id, Standing { is_lacking, pace, .. })) = self.docket.take_changed() {
            if is_lacking {
                // A dispute may be for the referee, which takes no seat.
                self.staff_case(id);
            } else if let Some(pace) = pace {
                let rivals = self.seats.rivals().take_while(|(_, rival)| pace < outpaced(rival.speed));
                let rival = rivals.filter(|(_, rival)| self.admits(id, &rival.provider)).map(|(seat, _)| seat).next();
                rival.into_iter().for_each(|seat| self.send(seat, id));
            }
        }
    }

    fn admits(&self, id: WorkerId, provider: &str) -> bool {
        self.benches[&id].case.as_ref().is_some_and(|case| case.admits(provider, &self.seats))
    }

    fn send(&mut self, seat: C::Seat, id: WorkerId) {
        let Some(Bench { case: Some(case), .. }) = self.benches.get_mut(&id) else { return };
        case.runners.insert(seat);
        self.requests.push(Request::Order(seat, Some(case.leg.clone())));
        self.seats.assign(seat, Some(id));
        self.refile(id);
    }

    fn staff_case(&mut self, id: WorkerId) {
        let Some(Bench { allowance, case: Some(case), .. }) = self.benches.get_mut(&id) else { return };
        if case.leg.allowance == 0 {
            case.leg.allowance = self.court.reserve(*allowance);
            if case.leg.allowance == 0 {
                return;
            }
        }
        if case.ballot.is_disputed() && self.court.has_referee() {
            if !std::mem::replace(&mut case.is_referred, true) {
                self.court.refer(case.leg.clone());
            }
            return;
        }
        let is_stuck = case.ballot.is_disputed()
            && case.runners.is_empty()
            && self.seats.providers().all(|provider| case.ballot.has_voted(provider));
        if is_stuck && !std::mem::replace(&mut case.is_referred, true) {
            let names = case.ballot.voters().map(|name| &**name).collect::<Vec<_>>().join(", ");
            self.court.announce_deadlock(&names, case.leg.span.start);
        }
        let missing = self.replicas - case.runners.len() - case.ballot.lead();
        let offers = self.seats.offers().filter(|(_, member)| case.admits(&member.provider, &self.seats));
        let chosen: Vec<_> = offers.take(missing).map(|(seat, _)| seat).collect();
        chosen.into_iter().for_each(|seat| self.send(seat, id));
    }

    /// A seat has run the leg of a case, which may have been closed since.
    pub fn vote(&mut self, seat: C::Seat, number: u64, report: Verdict<C>) {
        let Some(member) = self.seats.get(seat) else { return };
        let Some(id) = member.bench else { return };
        let case = self.benches.get_mut(&id).and_then(|bench| bench.case.as_mut());
        let Some(case) = case.filter(|case| case.leg.case == number) else { return };
        case.runners.remove(&seat);
        case.busy = case.busy.max(report.busy);
        let digest = C::digest(&report);
        let is_settled = case.ballot.cast(&member.provider, digest) >= self.replicas;
        self.seats.assign(seat, None);
        if is_settled { self.settle(id, digest, report) } else { self.refile(id) }
    }

    /// This machine has run the leg of a case.
    pub fn rule(&mut self, number: u64, report: Verdict<C>) {
        if let Some(id) = self.bench_of(number) {
            self.settle(id, C::digest(&report), report);
        }
    }

    /// The bench whose open case has this number.
    pub fn bench_of(&self, number: u64) -> Option<WorkerId> {
        let is_it = |bench: &Bench<C>| bench.case.as_ref().is_some_and(|case| case.leg.case == number);
        self.benches.iter().find(|(_, bench)| is_it(bench)).map(|(id, _)| *id)
    }

    fn settle(&mut self, id: WorkerId, truth: Digest, mut report: Verdict<C>) {
        let Some(case) = self.close_case(id, report.steps) else { return };
        let (right, wrong) = case.ballot.divide(truth);
        self.requests.extend(wrong.into_iter().map(|provider| Request::Drop(provider, case.leg.span.start)));
        report.busy = case.busy;
        if let Some(bench) = self.benches.get_mut(&id).filter(|_| report.steps >= case.leg.allowance / 4) {
            let time = self.court.leg_time(&report);
            let fitting = report.steps as f64 * time.as_secs_f64() / report.busy.as_secs_f64();
            bench.allowance = (fitting as u64).clamp(FIRST_ALLOWANCE / GROWTH, bench.allowance.saturating_mul(GROWTH));
        }
        self.report(id, report, &right);
    }
}
