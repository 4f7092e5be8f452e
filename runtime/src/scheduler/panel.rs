//! Has each span run as a [leg](Leg) by several providers, and tells the scheduler only what they agree on.
//!
//! The scheduler sees *benches*: as many workers as there can be legs at once. Each span that a bench is given becomes
//! a case, which idle seats of different providers are sent to until enough of them have given one report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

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
    type Seat: Copy + Ord;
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

struct Member {
    provider: Arc<str>,
    speed: u64,
    bench: Option<WorkerId>,
}

/// That of one round.
pub struct Panel<C: Court> {
    /// The run around it.
    pub court: C,
    replicas: usize,
    benches: BTreeMap<WorkerId, Bench<C>>,
    members: BTreeMap<C::Seat, Member>,
    /// No two cases of a run have the same number.
    cases: u64,
    /// Its driver takes these after each call.
    pub requests: Vec<Request<C>>,
}

impl<C: Court> Panel<C> {
    /// So many providers must agree. It follows the panel of the round before, if there is one.
    pub fn new(court: C, replicas: usize, earlier: Option<&Self>) -> Self {
        let (benches, members, requests) = Default::default();
        Panel { court, replicas, benches, members, cases: earlier.map_or(0, |panel| panel.cases), requests }
    }

    /// A seat has come. Its speed is the one that its provider claims.
    pub fn join(&mut self, seat: C::Seat, provider: &Arc<str>, speed: u64) {
        self.members.insert(seat, Member { provider: Arc::clone(provider), speed, bench: None });
        self.fit_benches();
    }

    /// A seat has gone. If it has crashed, its bench starts again with small spans, which close in on the cause.
    pub fn leave(&mut self, seat: C::Seat, crashed: bool) {
        let id = self.members.remove(&seat).and_then(|member| member.bench);
        if let Some(case) = id.and_then(|id| self.benches.get_mut(&id)?.case.as_mut()) {
            case.runners.remove(&seat);
        }
        id.filter(|_| crashed).into_iter().for_each(|id| self.dissolve(id));
        self.fit_benches();
    }

    /// Forgets the open votes of a provider that has been dropped.
    pub fn disbelieve(&mut self, provider: &str) {
        self.benches.values_mut().flat_map(|bench| &mut bench.case).for_each(|case| case.ballot.strike_out(provider));
    }

    /// The first microtask of a seat's leg.
    pub fn duty(&self, seat: C::Seat) -> Option<u64> {
        Some(self.benches[&self.members.get(&seat)?.bench?].case.as_ref()?.leg.span.start)
    }

    fn fit_benches(&mut self) {
        let mut seats = BTreeMap::<&str, usize>::new();
        self.members.values().for_each(|member| *seats.entry(&member.provider).or_default() += 1);
        // A provider gives each leg one seat at most.
        let fits = |legs: &usize| seats.values().map(|count| count.min(legs)).sum::<usize>() >= legs * self.replicas;
        let wanted = (1..=self.members.len() / self.replicas).rev().find(fits).unwrap_or(0);
        while self.benches.len() > wanted {
            let stake = |bench: &Bench<C>| bench.case.as_ref().map(|case| case.runners.len() + case.ballot.lead());
            let least = self.benches.iter().min_by_key(|(_, bench)| stake(bench)).map(|(id, _)| *id);
            least.into_iter().for_each(|id| self.dissolve(id));
        }
        while self.benches.len() < wanted {
            // Benches draw on the same seats, so nothing is gained by a move between them.
            let id =
                self.court.join(Profile { pool: 0, wide: false, intake: Intake::All, speed: 0, span_time: SPAN_TIME });
            self.benches.insert(id, Bench { allowance: FIRST_ALLOWANCE, sequence: 0, case: None });
        }
    }

    fn dissolve(&mut self, id: WorkerId) {
        self.close_case(id, 0);
        self.benches.remove(&id);
        self.court.leave(id);
    }

    /// Frees a case's seats, and settles its share of the budget, of which so many steps were taken.
    fn close_case(&mut self, id: WorkerId, steps: u64) -> Option<Case<C>> {
        let case = self.benches.get_mut(&id)?.case.take()?;
        self.court.settle(case.leg.allowance, steps);
        for &seat in &case.runners {
            self.members.entry(seat).and_modify(|member| member.bench = None);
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
        let replicas = self.replicas;
        let lacking = self.benches.iter().filter_map(|(id, bench)| {
            let case = bench.case.as_ref().filter(|case| case.runners.len() + case.ballot.lead() < replicas)?;
            Some((case.leg.span.start, *id))
        });
        for (_, id) in lacking.collect::<BTreeSet<_>>() {
            self.staff_case(id, replicas);
        }
        self.overtake(replicas);
    }

    /// Sends the seats that are still idle to cases that wait for much slower ones. The first votes count.
    fn overtake(&mut self, replicas: usize) {
        let slowest = self.members.values().filter(|member| member.bench.is_some()).map(|member| member.speed).min();
        let is_rival =
            |member: &Member| member.bench.is_none() && slowest.is_some_and(|it| it < member.speed / OVERTAKING);
        let rivals = self.members.iter().filter(|(_, member)| is_rival(member));
        let rivals: BTreeSet<_> = rivals.map(|(seat, member)| (member.speed, *seat)).collect();
        for (speed, seat) in rivals.into_iter().rev() {
            let provider = &self.members[&seat].provider;
            let lags = |case: &Case<C>| {
                let runners = || case.runners.iter().map(|runner| &self.members[runner]);
                let peers = runners().filter(|runner| runner.speed >= speed / OVERTAKING).count();
                let is_new = !case.ballot.has_voted(provider) && runners().all(|runner| runner.provider != *provider);
                is_new && peers < case.runners.len() && peers + case.ballot.lead() < replicas
            };
            let cases = self.benches.iter_mut().filter_map(|(id, bench)| Some((*id, bench.case.as_mut()?)));
            if let Some((id, case)) = cases.filter(|(_, case)| lags(case)).min_by_key(|(_, case)| case.leg.span.start) {
                case.runners.insert(seat);
                self.requests.push(Request::Order(seat, Some(case.leg.clone())));
                self.members.entry(seat).and_modify(|member| member.bench = Some(id));
            }
        }
    }

    fn staff_case(&mut self, id: WorkerId, replicas: usize) {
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
        let running: BTreeSet<_> = case.runners.iter().map(|seat| &self.members[seat].provider).collect();
        let is_new = |member: &Member| !running.contains(&member.provider) && !case.ballot.has_voted(&member.provider);
        let mut idle = BTreeMap::<&str, (usize, u64, C::Seat)>::new();
        for (seat, member) in self.members.iter().filter(|(_, member)| member.bench.is_none() && is_new(member)) {
            idle.entry(&member.provider).or_insert((0, member.speed, *seat)).0 += 1;
        }
        let is_stuck = case.ballot.is_disputed() && running.is_empty() && !self.members.values().any(is_new);
        if is_stuck && !std::mem::replace(&mut case.is_referred, true) {
            let names = case.ballot.voters().map(|name| &**name).collect::<Vec<_>>().join(", ");
            self.court.announce_deadlock(&names, case.leg.span.start);
        }
        // Those with the most idle seats come first, which leaves the most choice for other cases.
        let idle: BTreeSet<_> = idle.into_values().collect();
        for (.., seat) in idle.into_iter().rev().take(replicas - case.runners.len() - case.ballot.lead()) {
            self.members.entry(seat).and_modify(|member| member.bench = Some(id));
            case.runners.insert(seat);
            self.requests.push(Request::Order(seat, Some(case.leg.clone())));
        }
    }

    /// A seat has run the leg of a case, which may have been closed since.
    pub fn vote(&mut self, seat: C::Seat, number: u64, report: Verdict<C>) {
        let Some(member) = self.members.get_mut(&seat) else { return };
        let Some(id) = member.bench else { return };
        let case = self.benches.get_mut(&id).and_then(|bench| bench.case.as_mut());
        let Some(case) = case.filter(|case| case.leg.case == number) else { return };
        member.bench = None;
        case.runners.remove(&seat);
        case.busy = case.busy.max(report.busy);
        let digest = C::digest(&report);
        if case.ballot.cast(&member.provider, digest) >= self.replicas {
            self.settle(id, digest, report);
        }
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
