//! One run of a scenario: a clock, and the events that are still to come.

mod consumer;
mod post;
mod provider;
mod seat;
mod span;

use std::collections::VecDeque;

use self::consumer::Consumer;
use self::post::{Direction, Message, SeatId};
use self::provider::{Provider, Visit};
use crate::calendar::Calendar;
use crate::network::Network;
use crate::random::{Purpose, Random};
use crate::report::{Outcome, Tally, Timeline};
use crate::scenario::{Absence, Scenario};

/// A run is given up once it has taken this many times its jobs' steps, or providers have left so often.
const MOST_WASTE: f64 = 100.0;
const MOST_LEAVES: u64 = 1_000_000;

/// Why a simulated job does not end.
#[derive(Debug, thiserror::Error)]
#[error("with the seed {seed}, `{job}` does not end: {cause}")]
pub struct Stuck {
    seed: u64,
    job: String,
    cause: &'static str,
}

type VisitId = usize;

enum Event {
    Start(usize),
    Join(usize),
    Leave(usize, Absence),
    /// A provider's offer has reached the consumer.
    Offered(VisitId),
    Arrival(VisitId, Message),
    /// A seat's plan with this number is due.
    Due(SeatId, u32),
    /// The consumer finds that a provider is gone.
    Missed(VisitId),
    /// A new seat takes this one's core.
    Replace(SeatId),
}

pub(crate) struct World<'a> {
    scenario: &'a Scenario,
    seed: u64,
    now: f64,
    calendar: Calendar<Event>,
    /// The events of this very moment.
    immediate: VecDeque<Event>,
    network: Network<'a, (VisitId, Direction)>,
    providers: Vec<Provider>,
    consumers: Vec<Consumer>,
    visits: Vec<Visit>,
    unfinished: usize,
    /// Kept only for its room.
    orders: Vec<Message>,
    tally: Tally,
    timeline: Option<Timeline>,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, seed: u64, draws_timeline: bool) -> World<'a> {
        let members = scenario
            .groups
            .iter()
            .enumerate()
            .flat_map(|(group, members)| (0..members.count).map(move |number| (group, number)));
        let providers = members.enumerate().map(|(index, (group, number))| Provider::new(seed, index, group, number));
        let consumers =
            scenario.jobs.iter().enumerate().map(|(number, job)| {
                Consumer::new(scenario, job, job.costs(Random::new(seed, Purpose::Costs, number)))
            });
        let (immediate, visits, orders) = Default::default();
        let mut world = World {
            scenario,
            seed,
            now: 0.0,
            calendar: Calendar::new(),
            immediate,
            network: Network::new(&scenario.map),
            providers: providers.collect(),
            consumers: consumers.collect(),
            visits,
            unfinished: scenario.jobs.len(),
            orders,
            tally: Tally::new(scenario),
            timeline: None,
        };
        world.timeline = draws_timeline.then(|| Timeline::new(world.providers.len(), world.lower_bound()));
        world
    }

    fn after(&mut self, delay: f64, event: Event) {
        if delay == 0.0 {
            return self.immediate.push_back(event);
        }
        self.calendar.add(self.now + delay, event);
    }

    pub fn run(mut self) -> Result<Outcome, Stuck> {
        for (index, group) in self.providers.iter().map(|provider| provider.group).enumerate().collect::<Vec<_>>() {
            let time = self.providers[index].joining_time(&self.scenario.groups[group]);
            self.after(time, Event::Join(index));
        }
        self.scenario.jobs.iter().enumerate().for_each(|(number, job)| self.after(job.starts, Event::Start(number)));
        let needed = self.needed_steps(true);
        while self.unfinished > 0 {
            if !self.advance() {
                return Err(self.stuck("too few of the providers that fit it are left"));
            }
            if self.tally.leaves > MOST_LEAVES {
                return Err(self.stuck("its providers have left a million times, which is the most that is simulated"));
            }
            if self.tally.steps > MOST_WASTE * needed {
                return Err(self.stuck("its providers leave before their work is saved"));
            }
        }
        // Sums of many fractions are not exact, and a late clock is coarse.
        let noise = needed * 1e-9 + self.tally.messages as f64 * self.now * f64::EPSILON * self.fastest();
        let lost = Some(self.tally.steps - needed).filter(|lost| *lost > noise).map_or(0.0, f64::round);
        Ok(Outcome {
            seed: self.seed,
            completion: self.now,
            lower_bound: self.lower_bound(),
            lost,
            migrations: self.consumers.iter().map(Consumer::moves).sum(),
            jobs: self.consumers.iter().filter_map(|consumer| consumer.ended).collect(),
            links: self.network.carried(),
            tally: self.tally,
            timeline: self.timeline,
        })
    }

    /// Lets the next thing happen, and tells whether there was one.
    fn advance(&mut self) -> bool {
        let event = match self.immediate.pop_front() {
            Some(event) => event,
            None => {
                let next = self.calendar.next_time();
                // The links are shared out again only once all has happened that happens now.
                let end = if next == Some(self.now) { None } else { self.network.next_end() };
                if let Some(end) = end.filter(|&end| next.is_none_or(|next| end <= next)) {
                    self.now = end;
                    self.network.finish().into_iter().for_each(|(id, direction)| self.carried(id, direction));
                    return true;
                }
                let Some((time, event)) = self.calendar.take() else { return false };
                self.now = time;
                event
            }
        };
        match event {
            Event::Start(job) => {
                self.consumers[job].has_started = true;
                (0..self.providers.len()).for_each(|provider| self.offer(provider, job));
            }
            Event::Join(provider) => self.join(provider),
            Event::Leave(provider, absence) => self.leave(provider, absence),
            Event::Offered(id) => self.send_job(id),
            Event::Arrival(id, Message::Round(round)) => self.begin_round(id, round),
            Event::Arrival(_, Message::Command(seat, command)) => self.obey(seat, command),
            Event::Arrival(_, Message::Leg(seat, leg)) => self.run_leg(seat, leg),
            Event::Arrival(id, news) => self.hear(id, news),
            Event::Due(seat, plan) => self.act(seat, plan),
            Event::Missed(id) => self.miss(id),
            Event::Replace(seat) => self.replace_seat(seat),
        }
        true
    }

    fn needed_steps(&self, with_replicas: bool) -> f64 {
        let times =
            |job: &crate::scenario::Job| job.rounds as f64 * if with_replicas { job.replicas as f64 } else { 1.0 };
        self.scenario.jobs.iter().zip(&self.consumers).map(|(job, consumer)| times(job) * consumer.costs.steps()).sum()
    }

    /// The larger of all steps over all speed, and the longest microtask on the fastest core.
    fn lower_bound(&self) -> f64 {
        let together: f64 =
            self.scenario.groups.iter().map(|group| (group.count * group.cores) as f64 * group.speed).sum();
        let longest = self.consumers.iter().map(|consumer| consumer.costs.longest()).fold(0.0, f64::max);
        (self.needed_steps(false) / together).max(longest / self.fastest())
    }

    fn fastest(&self) -> f64 {
        self.scenario.groups.iter().map(|group| group.speed).fold(0.0, f64::max)
    }

    fn stuck(&self, cause: &'static str) -> Stuck {
        let job = self.consumers.iter().position(|consumer| consumer.ended.is_none()).unwrap_or(0);
        Stuck { seed: self.seed, job: self.scenario.jobs[job].name.escape_debug().to_string(), cause }
    }
}
