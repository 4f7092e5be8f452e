//! Providers: they join, open a session with each job that fits, share their cores out, and leave.

use std::time::Duration;

use cmm_runtime::scheduler::pacing::{self, SILENCE};
use smallvec::SmallVec;

use super::consumer::Seated;
use super::post::{Direction, Message, Pipe, SeatId};
use super::seat::Seat;
use super::{Event, VisitId, World};
use crate::random::{Purpose, Random};
use crate::scenario::{Absence, Group};

pub(super) struct Provider {
    pub group: usize,
    /// In its group.
    number: usize,
    is_present: bool,
    /// Its open sessions.
    visits: Vec<VisitId>,
    /// How many times it has left.
    absences: usize,
    presence: Random,
    pub drops: Random,
}

/// One session of a provider with a job.
pub(super) struct Visit {
    pub job: usize,
    pub provider: usize,
    pub group: usize,
    pub is_open: bool,
    /// In the order of [`Direction`].
    pub pipes: [Pipe; 2],
    pub seats: SmallVec<[Seat; 1]>,
    /// The share of the time that its seats work for.
    pub share: f64,
    round: u64,
    /// That of the seats that the round began with, and their pool. One that takes a dropped one's place has its own.
    pub first_life: u32,
    pub pool: u32,
    /// The consumer's side, in order.
    pub seated: SmallVec<[Seated; 1]>,
}

impl Provider {
    /// It is the provider with this number in all, and with that in its group.
    pub fn new(seed: u64, index: usize, group: usize, number: usize) -> Provider {
        let [presence, drops] = [Purpose::Presence, Purpose::Drops].map(|purpose| Random::new(seed, purpose, index));
        Provider { group, number, is_present: false, visits: Vec::new(), absences: 0, presence, drops }
    }

    pub fn joining_time(&mut self, group: &Group) -> f64 {
        self.presence.between(group.joins.0, group.joins.1)
    }

    fn next_absence(&mut self, group: &Group, now: f64) -> Option<Absence> {
        self.absences += 1;
        let Some(every) = group.leaves_every else {
            return group.absences.get(&self.number)?.get(self.absences - 1).copied();
        };
        let leaves = now + self.presence.exponential(every);
        Some(Absence { leaves, returns: leaves + group.away, is_warned: self.presence.happens(group.warned) })
    }
}

impl World<'_> {
    pub(super) fn join(&mut self, index: usize) {
        let provider = &mut self.providers[index];
        provider.is_present = true;
        if let Some(absence) = provider.next_absence(&self.scenario.groups[provider.group], self.now) {
            self.after((absence.leaves - self.now).max(0.0), Event::Leave(index, absence));
        }
        self.timeline.iter_mut().for_each(|timeline| timeline.arrive(index, self.now));
        (0..self.consumers.len()).for_each(|job| self.offer(index, job));
    }

    /// Opens a session, if both are there and fit.
    pub(super) fn offer(&mut self, index: usize, number: usize) {
        let (provider, consumer) = (&mut self.providers[index], &mut self.consumers[number]);
        let (group, job) = (&self.scenario.groups[provider.group], &self.scenario.jobs[number]);
        if !provider.is_present || !consumer.has_started || consumer.ended.is_some() || job.seats_on(group) == 0 {
            return;
        }
        let (id, site) = (self.visits.len(), group.sites.start + provider.number % group.sites.len());
        let routes = [self.network.route(job.site, site), self.network.route(site, job.site)];
        provider.visits.push(id);
        consumer.visits.push(id);
        let (pipes, pool, seats, seated) =
            (routes.map(Pipe::new), consumer.new_pool(), SmallVec::new(), SmallVec::new());
        self.visits.push(Visit {
            job: number,
            provider: index,
            group: provider.group,
            is_open: true,
            pipes,
            seats,
            share: 1.0,
            round: 0,
            first_life: 0,
            pool,
            seated,
        });
        // The announcement goes out, and the offer comes back.
        self.after(2.0 * self.network.latency(routes[0]), Event::Offered(id));
    }

    pub(super) fn send_job(&mut self, id: VisitId) {
        let (job, consumer) = (&self.scenario.jobs[self.visits[id].job], &self.consumers[self.visits[id].job]);
        let fed = if consumer.round > 0 { consumer.costs.bytes_before(consumer.costs.microtasks()) } else { 0.0 };
        if self.visits[id].is_open {
            self.send(id, Direction::Down, Message::Round(consumer.round), job.input + fed);
        }
    }

    /// Drops a session's seats, and opens new ones.
    pub(super) fn begin_round(&mut self, id: VisitId, round: u64) {
        self.seats_of(id).for_each(|seat| self.catch_up(seat));
        let visit = &mut self.visits[id];
        let count = self.scenario.jobs[visit.job].seats_on(&self.scenario.groups[visit.group]);
        let life = visit.seats.iter().map(|seat| seat.life + 1).max().unwrap_or(0);
        if visit.is_open && (visit.seats.is_empty() || round > visit.round) {
            (visit.seats, visit.round, visit.first_life) = ((0..count).map(|_| Seat::new(life)).collect(), round, life);
            self.seats_of(id).for_each(|seat| self.send(id, Direction::Up, Message::Joined(seat, round), 0.0));
        }
    }

    pub(super) fn seats_of(&self, visit: VisitId) -> std::vec::IntoIter<SeatId> {
        let present = (0..).zip(&self.visits[visit].seats).filter(|(_, seat)| seat.is_present);
        present.map(|(core, seat)| SeatId { visit, core, life: seat.life }).collect::<Vec<_>>().into_iter()
    }

    /// Gives each job on a provider its share of the time.
    pub(super) fn share_out(&mut self, index: usize) {
        let Provider { group, visits, .. } = &self.providers[index];
        if self.consumers.len() == 1 {
            return;
        }
        let demand = |&id: &VisitId| self.visits[id].seats.iter().filter(|seat| seat.has_work()).count();
        let (visits, demands): (_, Vec<_>) = (visits.clone(), visits.iter().map(demand).collect());
        for (id, share) in visits.into_iter().zip(pacing::shares(self.scenario.groups[*group].cores, &demands)) {
            if std::mem::replace(&mut self.visits[id].share, share) != share {
                for seat in self.seats_of(id) {
                    self.catch_up(seat);
                    self.plan(seat);
                }
            }
        }
    }

    /// How long a consumer takes to find that a provider has gone without a word. If only the provider's process has
    /// died, the server answers the next pulse.
    fn time_to_miss(&self, id: VisitId, is_silent: bool) -> f64 {
        let (latency, job) = (self.network.latency(self.visits[id].pipes[0].route()), self.visits[id].job);
        let pulse = pacing::pulse_interval(Duration::from_secs_f64(2.0 * latency), self.consumers[job].seats());
        latency + if is_silent { SILENCE } else { pulse }.as_secs_f64()
    }

    pub(super) fn leave(&mut self, index: usize, absence: Absence) {
        let provider = &mut self.providers[index];
        provider.is_present = false;
        let is_silent = provider.presence.happens(self.scenario.groups[provider.group].silent);
        for id in provider.visits.clone() {
            if absence.is_warned {
                self.seats_of(id).for_each(|seat| self.send(id, Direction::Up, Message::Notice(seat), 0.0));
                self.seats_of(id).for_each(|seat| self.hand_back(seat));
            } else {
                self.cut(id, Direction::Up);
                self.after(self.time_to_miss(id, is_silent), Event::Missed(id));
            }
            self.close(id);
        }
        self.tally.leaves += 1;
        self.timeline.iter_mut().for_each(|timeline| timeline.depart(index, self.now));
        if absence.returns.is_finite() {
            self.after((absence.returns - self.now).max(0.0), Event::Join(index));
        }
    }

    fn hand_back(&mut self, seat: SeatId) {
        self.catch_up(seat);
        self.evacuate(seat);
        self.send(seat.visit, Direction::Up, Message::Left(seat), 0.0);
    }

    /// Ends a session on the provider's side.
    pub(super) fn close(&mut self, id: VisitId) {
        self.seats_of(id).for_each(|seat| self.catch_up(seat));
        let visit = &mut self.visits[id];
        (visit.is_open, visit.seats) = (false, SmallVec::new());
        let provider = visit.provider;
        self.cut(id, Direction::Down);
        self.providers[provider].visits.retain(|&other| other != id);
        self.share_out(provider);
    }

    /// A seat drops its assignment and goes, and another takes its core.
    pub(super) fn drop_seat(&mut self, seat: SeatId) {
        let index = self.visits[seat.visit].provider;
        let provider = &mut self.providers[index];
        let group = &self.scenario.groups[provider.group];
        if provider.drops.happens(group.warned) {
            self.send(seat.visit, Direction::Up, Message::Notice(seat), 0.0);
            self.hand_back(seat);
        } else {
            let is_silent = provider.drops.happens(group.silent);
            self.after(self.time_to_miss(seat.visit, is_silent), Event::Arrival(seat.visit, Message::Left(seat)));
        }
        self.visits[seat.visit].seats[seat.core as usize].is_present = false;
        self.tally.drops += 1;
        self.share_out(index);
        if group.away.is_finite() {
            self.after(group.away, Event::Replace(seat));
        }
    }

    pub(super) fn replace_seat(&mut self, old: SeatId) {
        let visit = &mut self.visits[old.visit];
        if let Some(seat) = visit.seats.get_mut(old.core as usize).filter(|seat| seat.life == old.life) {
            *seat = Seat::new(old.life + 1);
            let joined = Message::Joined(SeatId { life: old.life + 1, ..old }, visit.round);
            self.send(old.visit, Direction::Up, joined, 0.0);
        }
    }
}
