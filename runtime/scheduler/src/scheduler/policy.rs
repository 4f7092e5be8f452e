//! Decides, after each event, who is given work, who gives some back and who waits.

use super::Scheduler;
use crate::messages::{Command, Payload, SizeFilter, Throttle, WorkerId};
use crate::worker::Worker;

/// Work moves only to workers that are this many times as fast, which repays the move and outweighs noise.
const WORTH_MOVING: f64 = 1.5;

/// The last microtasks leave a wide worker once each can have an ordinary one, unless those are this much slower. A
/// whole device is then free again, and a pause need not wait for it.
const WORTH_FREEING: f64 = 0.4;

/// Work moves only once the worker's speed has been measured this often, so that one slow start does not trigger it.
const TRUSTED_MEASUREMENTS: u32 = 3;

/// At most this many idle workers are weighed against a busy one.
const MAX_CANDIDATES: u64 = 256;

/// Rules to switch off, so that a simulation can show what each gives. Real jobs have none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ablation {
    /// All workers count as equally fast.
    pub ignores_speed: bool,
    /// Each gets its whole share at once, and keeps it. These are the workers that share, and their speeds together.
    pub whole_shares: Option<(u64, f64)>,
    /// No running microtask is moved to a faster worker.
    pub never_moves: bool,
}

/// How the undelivered results stand to their limits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BufferPressure {
    Low,
    /// Too many results wait for lower microtasks.
    OutOfOrder,
    /// Too many results wait for the driver to write them.
    SlowOutput,
}

impl<P: Payload, S: Clone> Scheduler<P, S> {
    /// A worker's share is reconsidered only when it reports, so the cost of an event does not grow with the fleet.
    pub(super) fn plan(&mut self, reporter: Option<WorkerId>) {
        if self.is_pausing {
            return;
        }
        let pressure = match self.ledger.ready() {
            Some(ready) if ready > self.limits.ready => BufferPressure::SlowOutput,
            _ if self.ledger.size() + self.bytes_being_written > self.limits.waiting => BufferPressure::OutOfOrder,
            _ => BufferPressure::Low,
        };
        if pressure != BufferPressure::Low {
            self.end_rotation();
        }
        if pressure != BufferPressure::SlowOutput {
            while self.assign(true, pressure) || self.assign(false, pressure) || self.resume_one() {}
        }
        if pressure == BufferPressure::OutOfOrder {
            self.prioritise_lowest();
        }
        if let Some(id) = reporter.filter(|_| self.ablation.whole_shares.is_none()) {
            self.rebalance(id);
            if pressure == BufferPressure::Low {
                self.rotate(id);
            }
        }
        if pressure == BufferPressure::Low {
            while let Some(&id) = self.workers.index().throttled.first() {
                self.throttle(id, pressure);
            }
        } else {
            let leader = self.workers.busy().next().map(|(id, _)| id);
            reporter.into_iter().chain(leader).for_each(|id| self.throttle(id, pressure));
        }
    }

    fn steps_of(&self, microtask: u64) -> u64 {
        self.origins.get(&microtask).map_or(0, |origin| origin.steps)
    }

    /// Frees a suspended microtask if a worker wants it, and tells whether it did.
    fn resume_one(&mut self) -> bool {
        let is_wanted = self
            .workers
            .wanting_work(SizeFilter::All)
            .chain(self.workers.wanting_work(SizeFilter::Small))
            .next()
            .is_some();
        let woken = is_wanted.then(|| self.rotation.resume_next()).flatten();
        woken.map(|microtask| self.free[0].insert(microtask..microtask + 1)).is_some()
    }

    /// Frees all suspended microtasks, so that the lowest runs first again.
    pub(super) fn end_rotation(&mut self) {
        while let Some(microtask) = self.rotation.resume_next() {
            self.free[0].insert(microtask..microtask + 1);
        }
    }

    /// Has a worker's microtask yield to one that waits and is well behind it.
    fn rotate(&mut self, id: WorkerId) {
        let Some(worker) = self.workers.get(id).filter(|worker| worker.has_saved_unasked && !worker.evacuating) else {
            return;
        };
        // Each that is on its way back makes room for one.
        let (served, free) = (self.workers.index().evacuating, &self.free[0]);
        let is_due =
            worker.held.len() == 1 && self.unassigned() < self.workers.index().ordinary && served <= MAX_CANDIDATES;
        let waiting = || match served.checked_sub(free.len()) {
            None => free.lowest().map(|lowest| self.steps_of(lowest)),
            Some(position) => self.rotation.steps_of_suspended(position as usize),
        };
        if is_due
            && !self.ablation.never_moves
            && waiting().is_some_and(|steps| self.rotation.should_yield(worker, steps))
        {
            self.evacuate(id, false);
            self.workers.change(id, |worker| worker.is_yielding = true);
        }
    }

    /// The lowest unfinished microtask, unless that is suspended.
    fn lowest(&self) -> Option<u64> {
        let held = self.workers.index().busy.first().map(|(lowest, _)| *lowest);
        self.free.iter().filter_map(|free| free.lowest()).chain(held).min()
    }

    /// Gives the lowest free span of one kind to a worker, and tells whether it did.
    fn assign(&mut self, large: bool, pressure: BufferPressure) -> bool {
        let free = &self.free[usize::from(large)];
        let Some(first) = free.first() else { return false };
        if pressure == BufferPressure::OutOfOrder && Some(first.start) != self.lowest() {
            return false;
        }
        let special = if large { SizeFilter::Large } else { SizeFilter::Small };
        // A distant worker gets nothing that nearer ones would have finished before it could answer.
        let is_too_far =
            |worker: &Worker| !large && self.workers.index().would_finish_within(worker.profile.delay, free.len());
        let wanting = self.workers.wanting_work(SizeFilter::All).chain(self.workers.wanting_work(special));
        let chosen = wanting.zip(0..).find(|((_, worker), passed)| *passed == MAX_CANDIDATES || !is_too_far(worker));
        let Some(((id, worker), _)) = chosen else { return false };
        let (whole, pool) = (self.ledger.end(), worker.profile.pool);
        let count = match self.ablation.whole_shares {
            None => worker.span_size(free.len(), self.workers.len()),
            Some((workers, _)) if self.ablation.ignores_speed => whole.div_ceil(workers.max(1)),
            Some((_, together)) => ((whole as f64 * worker.profile.speed as f64 / together).ceil() as u64).max(1),
        };
        let span = first.start..first.end.min(first.start.saturating_add(count));
        self.free[usize::from(large)].remove(span.clone());
        let steps_taken = self.steps_of(span.start);
        self.workers.change(id, |worker| {
            worker.held.insert(span.clone());
            worker.steps_taken = steps_taken;
        });
        let origins = self.origins.range_mut(span.clone());
        self.moved += origins.filter_map(|(_, origin)| origin.pool.take_if(|origin| *origin != pool)).count() as u64;
        self.commands.push((id, Command::Run { partial: self.ledger.partial_in(span.clone()), span }));
        true
    }

    /// While only the lowest microtask may go on, sees to it that a fitting worker has it.
    fn prioritise_lowest(&mut self) {
        let lowest = self.lowest();
        match self.free.iter().position(|free| free.lowest() == lowest) {
            Some(_) if self.workers.index().evacuating > 0 => {}
            Some(kind) => {
                let furthest = self.workers.busy().rev().find(|(_, worker)| worker.takes(kind == 1));
                if let Some((id, _)) = furthest {
                    self.evacuate(id, false);
                }
            }
            None => {
                // A single lane is far slower than any ordinary worker.
                let lasting = self.ledger.size() > self.limits.waiting && self.workers.index().ordinary > 0;
                let leader = self.workers.busy().next().filter(|(_, worker)| worker.profile.wide && lasting);
                if let Some((id, _)) = leader {
                    self.evacuate(id, true);
                }
            }
        }
    }

    /// Takes work from a worker that has too much, or that idle workers would do faster.
    fn rebalance(&mut self, id: WorkerId) {
        let Some(worker) = self.workers.get(id).filter(|worker| !worker.evacuating) else { return };
        if let Some(keep) = worker.surplus(self.workers.wanting_work(SizeFilter::All).any(|(other, _)| other != id)) {
            return self.commands.push((id, Command::Shed { keep }));
        }
        // One that has just run out of work does not wait for the slowest to report.
        let slowest = self.workers.index().by_speed.first().filter(|_| worker.held.is_empty());
        self.move_to_faster(slowest.map_or(id, |&(_, slowest)| slowest));
    }

    fn move_to_faster(&mut self, id: WorkerId) {
        let Some(worker) = self.workers.get(id).filter(|worker| !worker.held.is_empty()) else { return };
        // The fastest are kept for the work that is on its way back.
        let reserved = self.workers.index().evacuating.min(MAX_CANDIDATES) as usize;
        let idle = self.workers.wanting_work(SizeFilter::All).filter(|&(other, _)| other != id);
        // Steps differ in cost between programs, so a guess is only as good as others' guesses have proved.
        let ratio = if worker.profile.wide { 1.0 } else { self.best_speed_ratio };
        let expected_speed = |candidate: &Worker| match candidate.measurements {
            0 => (candidate.profile.speed as f64 * ratio) as u64,
            _ => candidate.speed,
        };
        let candidates: Vec<_> = (idle.skip(reserved).take(worker.held.len().min(MAX_CANDIDATES) as usize))
            .filter(|(_, candidate)| candidate.profile.pool != worker.profile.pool && candidate.held.is_empty())
            .filter(|(_, candidate)| {
                !self.workers.index().would_finish_within(candidate.profile.delay, worker.held.len())
            })
            .map(|(id, candidate)| (id, expected_speed(candidate)))
            .collect();
        let together: f64 = candidates.iter().map(|&(_, speed)| speed as f64).sum();
        let is_wide = worker.profile.wide;
        let worth = if is_wide && candidates.len() as u64 == worker.held.len() { WORTH_FREEING } else { WORTH_MOVING };
        let is_outpaced = worker.measurements >= TRUSTED_MEASUREMENTS && together > worth * worker.speed as f64;
        if is_outpaced && self.unassigned() == 0 && !self.ablation.never_moves && !self.ablation.ignores_speed {
            // The work goes to the fastest, so they must rank by the speeds that it was taken back for. Otherwise it
            // could return to this worker, and be taken from it again without end.
            for (candidate, speed) in candidates {
                self.workers.change(candidate, |candidate| candidate.speed = speed);
            }
            self.evacuate(id, is_wide);
        }
    }

    fn evacuate(&mut self, id: WorkerId, park: bool) {
        let asked_before = self.workers.change(id, |worker| {
            worker.is_parked |= park;
            std::mem::replace(&mut worker.evacuating, true)
        });
        if asked_before == Some(false) {
            self.commands.push((id, Command::Evacuate));
        }
    }

    fn throttle(&mut self, id: WorkerId, pressure: BufferPressure) {
        let lowest = self.lowest();
        let changed = self.workers.change(id, |worker| {
            let leading = lowest.filter(|_| worker.held.lowest() == lowest);
            let throttle = match (pressure, leading) {
                (BufferPressure::Low, _) => Throttle::Open,
                (BufferPressure::OutOfOrder, Some(lowest)) if worker.profile.wide => Throttle::Only(lowest),
                // It works in order, so all that it writes can be delivered at once.
                (BufferPressure::OutOfOrder, Some(_)) => Throttle::Open,
                _ => Throttle::Closed,
            };
            (std::mem::replace(&mut worker.throttle, throttle) != throttle).then_some(Command::Throttle(throttle))
        });
        self.commands.extend(changed.flatten().map(|command| (id, command)));
    }
}
