//! A job's consumer: it seats providers at the real scheduler, and carries that one's commands out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cmm_runtime::scheduler::{
    Bounds, Court, Digest, Handicap, Intake, Ledger, Panel, Profile, Request, Scheduler, WorkerId, pacing,
};

use super::post::{Bytes, Command, Direction, Message, Report, SeatId};
use super::{VisitId, World};
use crate::costs::Costs;
use crate::scenario::{Job, Scenario, Switch};

/// The scheduler of one round. Simulated providers never lie.
pub(super) struct Desk {
    scheduler: Scheduler<Bytes, f64>,
    leg_time: Duration,
}

impl Court for Desk {
    type Seat = SeatId;
    type Results = Bytes;
    type Snapshot = f64;

    fn join(&mut self, profile: Profile) -> WorkerId {
        self.scheduler.join(profile)
    }

    fn leave(&mut self, id: WorkerId) {
        self.scheduler.leave(id);
    }

    fn book(&mut self, id: WorkerId, report: Report, _: &[Arc<str>]) {
        self.scheduler.report(id, report);
    }

    fn digest(_: &Report) -> Digest {
        Digest::default()
    }

    fn leg_time(&self, report: &Report) -> Duration {
        if report.bookmarks.is_empty() { pacing::REPORT_TIME } else { self.leg_time }
    }
}

pub(super) struct Consumer {
    pub costs: Arc<Costs>,
    pub round: u64,
    /// Without replicas, only its desk is used.
    panel: Panel<Desk>,
    seats: HashMap<WorkerId, SeatId>,
    /// The providers that serve it, or have.
    pub visits: Vec<VisitId>,
    pub has_started: bool,
    pub ended: Option<f64>,
    /// In the rounds before this one.
    earlier_moves: u64,
    pools: u32,
}

/// What a consumer knows of a seat.
#[derive(Clone, Copy)]
pub(super) struct Seated {
    seat: SeatId,
    /// None under replicas.
    worker: Option<WorkerId>,
}

fn panel(scenario: &Scenario, job: &Job, costs: &Costs, earlier: Option<&Panel<Desk>>) -> Panel<Desk> {
    let seats = |group| (group, job.seats_on(group) * group.count);
    let add = |(count, speed), (group, seats): (&crate::scenario::Group, usize)| {
        (count + seats as u64, speed + seats as f64 * group.speed)
    };
    let handicap = Handicap {
        ignores_speed: !scenario.has(Switch::BySpeed),
        whole_shares: (!scenario.has(Switch::SmallSpans) && job.replicas == 1)
            .then(|| scenario.groups.iter().map(seats).fold((0, 0.0), add)),
        never_moves: !scenario.has(Switch::Reactive),
    };
    let scheduler = Scheduler::new(Ledger::new(costs.microtasks()), Bounds::default()).with_handicap(handicap);
    let leg_time =
        job.snapshot_every.unwrap_or_else(|| pacing::snapshot_interval(Duration::ZERO, job.snapshot as usize));
    Panel::new(Desk { scheduler, leg_time }, job.replicas, earlier)
}

impl Consumer {
    pub fn new(scenario: &Scenario, job: &Job, costs: Arc<Costs>) -> Consumer {
        let (panel, seats) = (panel(scenario, job, &costs, None), HashMap::new());
        Consumer {
            costs,
            round: 0,
            panel,
            seats,
            visits: Vec::new(),
            has_started: false,
            ended: None,
            earlier_moves: 0,
            pools: 0,
        }
    }

    pub fn moves(&self) -> u64 {
        self.earlier_moves + self.panel.court.scheduler.moved()
    }

    pub fn seats(&self) -> usize {
        self.seats.len()
    }

    pub fn new_pool(&mut self) -> u32 {
        self.pools = self.pools.wrapping_add(1);
        self.pools
    }
}

impl World<'_> {
    /// A provider's message has come.
    pub(super) fn hear(&mut self, id: VisitId, message: Message) {
        let visit = &mut self.visits[id];
        let (job, consumer) = (visit.job, &mut self.consumers[visit.job]);
        let find = |seated: &[Seated], seat| seated.binary_search_by_key(&seat, |seated| seated.seat);
        let worker = |seated: &[Seated], seat| seated[find(seated, seat).ok()?].worker;
        match message {
            _ if consumer.ended.is_some() => return,
            Message::Joined(seat, round) if round == consumer.round => {
                let speed = self.scenario.groups[visit.group].speed as u64;
                let worker = (self.scenario.jobs[job].replicas == 1).then(|| {
                    let round_trip = Duration::from_secs_f64(2.0 * self.network.latency(visit.pipes[0].route()));
                    let span_time = pacing::span_time(round_trip, consumer.seats.len());
                    let pool = if seat.life == visit.first_life { visit.pool } else { consumer.new_pool() };
                    consumer.panel.court.join(Profile { pool, wide: false, intake: Intake::All, speed, span_time })
                });
                match worker {
                    Some(worker) => _ = consumer.seats.insert(worker, seat),
                    None => consumer.panel.join(seat, &visit.provider.to_string().into(), speed),
                }
                let (Ok(place) | Err(place)) = find(&visit.seated, seat);
                visit.seated.insert(place, Seated { seat, worker });
            }
            Message::Report(seat, report) => worker(&visit.seated, seat)
                .into_iter()
                .zip([*report])
                .for_each(|(id, report)| consumer.panel.court.scheduler.report(id, report)),
            Message::Verdict(seat, case, report) => consumer.panel.vote(seat, case, *report),
            Message::Notice(seat) => {
                worker(&visit.seated, seat).into_iter().for_each(|id| consumer.panel.court.scheduler.give_notice(id))
            }
            Message::Left(seat) => match find(&visit.seated, seat).map(|place| visit.seated.remove(place).worker) {
                Ok(Some(worker)) => {
                    consumer.seats.remove(&worker);
                    consumer.panel.court.leave(worker);
                }
                Ok(None) => consumer.panel.leave(seat, false),
                Err(_) => {}
            },
            _ => {}
        }
        self.dispatch(job);
    }

    /// The consumer has found that a provider is gone.
    pub(super) fn miss(&mut self, id: VisitId) {
        let seats: Vec<_> = self.visits[id].seated.iter().map(|seated| seated.seat).collect();
        for message in [Message::Notice, Message::Left] {
            seats.iter().for_each(|&seat| self.hear(id, message(seat)));
        }
        self.visits[id].seated.shrink_to_fit();
    }

    fn dispatch(&mut self, number: usize) {
        let job = &self.scenario.jobs[number];
        let mut orders = std::mem::take(&mut self.orders);
        let Consumer { panel, seats, .. } = &mut self.consumers[number];
        // The consumer writes its output at once, which the second call says.
        while panel.court.scheduler.ready().is_some() {
            let size = panel.court.scheduler.deliver().map_or(0.0, |results| results.0);
            (size > 0.0).then(|| panel.court.scheduler.deliver());
        }
        if job.replicas == 1 {
            let commands = panel.court.scheduler.commands();
            orders
                .extend(commands.filter_map(|(worker, command)| Some(Message::Command(*seats.get(&worker)?, command))));
        } else {
            while let commands @ [_, ..] = &panel.court.scheduler.commands().collect::<Vec<_>>()[..] {
                commands.iter().for_each(|(bench, command)| panel.command(*bench, command.clone()));
            }
            panel.staff();
            let order =
                |request| if let Request::Order(seat, leg) = request { Some(Message::Leg(seat, leg)) } else { None };
            orders.extend(panel.requests.drain(..).filter_map(order));
        }
        let is_complete = panel.court.scheduler.ledger().is_complete();
        for order in orders.drain(..) {
            let (seat, begun) = match &order {
                Message::Command(seat, Command::Run { begun, .. }) => (*seat, &begun[..]),
                Message::Leg(seat, Some(leg)) => (*seat, &leg.begun[..]),
                Message::Command(_, Command::Dismiss) => panic!("a simulated provider keeps to the protocol"),
                Message::Command(seat, _) | Message::Leg(seat, _) => (*seat, &[][..]),
                _ => continue,
            };
            let bytes = job.snapshot * begun.iter().filter(|begun| begun.bookmark.is_some()).count() as f64;
            self.send(seat.visit, Direction::Down, order, bytes);
        }
        self.orders = orders;
        if is_complete {
            self.end_round(number);
        }
    }

    fn end_round(&mut self, number: usize) {
        let (job, consumer) = (&self.scenario.jobs[number], &mut self.consumers[number]);
        consumer.visits.iter().for_each(|&id| self.visits[id].seated.clear());
        consumer.visits.retain(|&id| self.visits[id].is_open);
        let visits = consumer.visits.clone();
        if consumer.round + 1 == job.rounds {
            consumer.ended = Some(self.now);
            self.unfinished -= 1;
            for id in visits {
                self.cut(id, Direction::Up);
                self.close(id);
            }
            return;
        }
        (consumer.round, consumer.earlier_moves) = (consumer.round + 1, consumer.moves());
        consumer.panel = panel(self.scenario, job, &consumer.costs, Some(&consumer.panel));
        consumer.seats.clear();
        let (round, fed) = (consumer.round, consumer.costs.bytes_before(consumer.costs.microtasks()));
        visits.into_iter().for_each(|id| self.send(id, Direction::Down, Message::Round(round), fed));
    }
}
