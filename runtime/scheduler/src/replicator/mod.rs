//! Has each span run as a [`WorkUnit`] by several providers, and tells the scheduler only what they agree on.
//!
//! The scheduler does not see these providers' workers. It sees *replica slots*: one worker for each unit that can be
//! under way at once. A span that the scheduler gives to a slot becomes a *replicated task*, which idle workers of
//! different providers run until enough of them have given the same report.

mod task_index;
#[cfg(test)]
mod tests;
mod votes;
mod worker_index;

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use self::task_index::{TaskIndex, TaskSummary};
pub use self::votes::Digest;
use self::votes::Votes;
use self::worker_index::WorkerIndex;
use crate::messages::{Command, Payload, SizeFilter, WorkUnit, WorkerId, WorkerProfile, WorkerReport};
use crate::scheduler::Scheduler;

/// The steps of a slot's first unit. Later ones follow its measured speed, but grow by the factor at most.
const FIRST_ALLOWANCE: u64 = 1 << 24;
const MAX_GROWTH: u64 = 8;

/// Slots draw on the same workers, so nothing is gained by a move between them: they are one pool. Their spans take half
/// the least time of a unit, so that most spans end within one.
const SLOT_PROFILE: WorkerProfile = WorkerProfile {
    pool: 0,
    wide: false,
    size_filter: SizeFilter::All,
    speed: 0,
    span_time: Duration::from_millis(125),
    delay: Duration::ZERO,
};

/// A slot that joins many workers gets spans of this time for each of them, so that the rate of messages stays level.
const SPAN_TIME_PER_WORKER: Duration = Duration::from_micros(1200);

/// An idle worker joins a task that has enough workers already if it is this many times as fast as one of them.
const OVERTAKING: u64 = 2;

/// What the replicator needs its driver to do. `K` names a provider's worker.
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum ReplicaAction<K, S> {
    /// The worker is to drop its unit, and to run this one if there is one.
    Assign(K, Option<WorkUnit<S>>),
    /// The provider's report on the unit that starts with this microtask was wrong.
    Reject { provider: Arc<str>, microtask: u64 },
    /// Providers differ on this unit. The consumer is to run it, for [`Replicator::break_tie`].
    BreakTie(WorkUnit<S>),
    /// The providers differ on the unit that starts with this microtask, and there is nobody to settle it.
    Deadlock { providers: Vec<Arc<str>>, microtask: u64 },
}

/// One run of a work unit.
pub struct Vote<P, S> {
    /// The unit's id.
    pub unit: u64,
    /// What the run has given.
    pub report: WorkerReport<P, S>,
    /// The report's hash.
    pub digest: Digest,
    /// How long the slot's next unit should take, if this report counts.
    pub next_unit_time: Duration,
}

/// A report that counts. The driver must give it to the scheduler at once.
pub struct AgreedReport<P, S> {
    /// The slot whose report it is.
    pub slot: WorkerId,
    /// The report.
    pub report: WorkerReport<P, S>,
    /// The providers that gave it.
    pub providers: Vec<Arc<str>>,
}

struct ReplicaSlot<K, S> {
    /// The steps of its next unit.
    allowance: u64,
    task: Option<ReplicatedTask<K, S>>,
}

struct ReplicatedTask<K, S> {
    /// Its allowance is 0 until steps have been reserved for it.
    unit: WorkUnit<S>,
    runners: BTreeSet<K>,
    votes: Votes,
    /// The longest time that a vote has taken.
    busy: Duration,
    /// Whether a tie-break or a deadlock has been announced.
    is_escalated: bool,
}

impl<K: Copy + Ord + Hash, S> ReplicatedTask<K, S> {
    /// Each provider runs a task once at most.
    fn admits(&self, provider: &str, workers: &WorkerIndex<K>) -> bool {
        let mut runners = self.runners.iter().filter_map(|&key| workers.get(key));
        !self.votes.has_voted(provider) && runners.all(|runner| *runner.provider != *provider)
    }

    fn summary(&self, replicas: usize, workers: &WorkerIndex<K>) -> TaskSummary {
        let lead = self.votes.lead();
        let mut speeds: Vec<_> = self.runners.iter().filter_map(|&key| Some(workers.get(key)?.speed)).collect();
        speeds.sort_unstable_by_key(|&speed| Reverse(speed));
        speeds.truncate(replicas.saturating_sub(lead));
        let runners_and_votes = self.runners.len() + lead;
        TaskSummary {
            start: self.unit.span.start,
            runners_and_votes,
            lacks_runners: runners_and_votes < replicas,
            slowest: speeds.pop(),
        }
    }
}

/// Runs the scheduler's spans on providers' workers, and compares their reports. `K` names such a worker.
pub struct Replicator<K, S> {
    replicas: usize,
    can_break_ties: bool,
    slots: FxHashMap<WorkerId, ReplicaSlot<K, S>>,
    /// Each change of a task is followed by [`Replicator::reindex`].
    tasks: TaskIndex,
    workers: WorkerIndex<K>,
    last_unit_id: u64,
    actions: VecDeque<ReplicaAction<K, S>>,
}

impl<K: Copy + Ord + Hash, S: Clone> Replicator<K, S> {
    /// So many providers must agree. If the consumer can run units itself, it settles their differences.
    pub fn new(replicas: usize, can_break_ties: bool) -> Self {
        Replicator {
            replicas,
            can_break_ties,
            slots: FxHashMap::default(),
            tasks: TaskIndex::default(),
            workers: WorkerIndex::new(),
            last_unit_id: 0,
            actions: VecDeque::new(),
        }
    }

    /// Forgets all slots and workers, as the scheduler [restarts](Scheduler::restart).
    pub fn restart(&mut self) {
        *self = Replicator { last_unit_id: self.last_unit_id, ..Replicator::new(self.replicas, self.can_break_ties) };
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<ReplicaAction<K, S>> {
        self.actions.pop_front()
    }

    /// A worker has come, with the speed that its provider claims.
    pub fn join(&mut self, scheduler: &mut Scheduler<impl Payload, S>, key: K, provider: &Arc<str>, speed: u64) {
        self.remove_worker(key);
        let ceiling = self.workers.speed_of_best(self.replicas);
        self.workers.add(key, provider, speed);
        if self.workers.speed_of_best(self.replicas) > ceiling {
            self.workers.reconsider_best(self.replicas);
        }
        self.fit_slots(scheduler);
    }

    /// A worker has gone. If it has crashed, its slot starts again with small spans, which close in on the cause.
    pub fn leave(&mut self, scheduler: &mut Scheduler<impl Payload, S>, key: K, has_crashed: bool) {
        if let Some(slot) = self.remove_worker(key).filter(|_| has_crashed) {
            self.remove_slot(scheduler, slot);
        }
        self.fit_slots(scheduler);
    }

    /// Gives the slot that the worker ran a unit for.
    fn remove_worker(&mut self, key: K) -> Option<WorkerId> {
        let slot = self.workers.remove(key)?.slot?;
        self.task_mut(slot)?.runners.remove(&key);
        self.reindex(slot);
        Some(slot)
    }

    fn task(&self, slot: WorkerId) -> Option<&ReplicatedTask<K, S>> {
        self.slots.get(&slot)?.task.as_ref()
    }

    fn task_mut(&mut self, slot: WorkerId) -> Option<&mut ReplicatedTask<K, S>> {
        self.slots.get_mut(&slot)?.task.as_mut()
    }

    fn reindex(&mut self, slot: WorkerId) {
        if let Some(ReplicaSlot { task, .. }) = self.slots.get(&slot) {
            self.tasks.update(slot, task.as_ref().map(|task| task.summary(self.replicas, &self.workers)));
        }
    }

    /// Forgets the open votes of a provider that is no longer trusted.
    pub fn discard_votes(&mut self, provider: &str) {
        for slot in self.slots.keys().copied().collect::<Vec<_>>() {
            if let Some(task) = self.task_mut(slot) {
                task.votes.discard(provider);
                self.reindex(slot);
            }
        }
    }

    /// The first microtask of a worker's unit, if it has one.
    pub fn current_microtask(&self, key: K) -> Option<u64> {
        Some(self.task(self.workers.get(key)?.slot?)?.unit.span.start)
    }

    /// Keeps as many slots as the workers can fill.
    fn fit_slots(&mut self, scheduler: &mut Scheduler<impl Payload, S>) {
        while !self.workers.suffice(self.slots.len(), self.replicas)
            && let Some(slot) = self.tasks.min_invested()
        {
            self.remove_slot(scheduler, slot);
        }
        while self.workers.suffice(self.slots.len() + 1, self.replicas) {
            let by_fleet = SPAN_TIME_PER_WORKER * (self.slots.len() * self.replicas) as u32;
            let slot =
                scheduler.join(WorkerProfile { span_time: SLOT_PROFILE.span_time.max(by_fleet), ..SLOT_PROFILE });
            self.slots.insert(slot, ReplicaSlot { allowance: FIRST_ALLOWANCE, task: None });
            self.reindex(slot);
        }
    }

    fn remove_slot(&mut self, scheduler: &mut Scheduler<impl Payload, S>, slot: WorkerId) {
        self.close_task(scheduler, slot, 0);
        self.slots.remove(&slot);
        self.tasks.remove(slot);
        scheduler.leave(slot);
    }

    /// Frees a task's workers, and charges the budget with so many steps.
    fn close_task(
        &mut self,
        scheduler: &mut Scheduler<impl Payload, S>,
        slot: WorkerId,
        steps: u64,
    ) -> Option<ReplicatedTask<K, S>> {
        let task = self.slots.get_mut(&slot)?.task.take()?;
        self.reindex(slot);
        scheduler.settle_steps(slot, steps);
        for &key in &task.runners {
            self.workers.assign(key, None);
            self.actions.push_back(ReplicaAction::Assign(key, None));
        }
        Some(task)
    }

    /// Whether this worker of the scheduler is one of the slots.
    pub fn has_slot(&self, id: WorkerId) -> bool {
        self.slots.contains_key(&id)
    }

    /// Takes the scheduler's command for a slot.
    pub fn command(&mut self, scheduler: &mut Scheduler<impl Payload, S>, slot: WorkerId, command: Command<S>) {
        let Some(ReplicaSlot { task, .. }) = self.slots.get_mut(&slot) else { return };
        match command {
            Command::Run { span, partial } => {
                self.last_unit_id += 1;
                *task = Some(ReplicatedTask {
                    unit: WorkUnit { id: self.last_unit_id, span, partial, allowance: 0 },
                    runners: BTreeSet::new(),
                    votes: Votes::default(),
                    busy: Duration::ZERO,
                    is_escalated: false,
                });
                self.reindex(slot);
            }
            Command::Evacuate => {
                if let Some(task) = self.close_task(scheduler, slot, 0) {
                    scheduler.report(slot, WorkerReport { returned: vec![task.unit.span], ..WorkerReport::default() });
                }
            }
            Command::Cancel(from) if task.as_ref().is_some_and(|task| task.unit.span.start >= from) => {
                self.close_task(scheduler, slot, 0);
            }
            // The ledger already has all that has been agreed on.
            Command::Snapshot => scheduler.report(slot, WorkerReport { snapshotted: true, ..WorkerReport::default() }),
            // A unit soon gives back what it has not finished, and its output is bounded.
            Command::Shed { .. } | Command::Throttle(_) | Command::Cancel(_) => {}
            Command::Dismiss => {
                self.remove_slot(scheduler, slot);
                self.fit_slots(scheduler);
            }
        }
    }

    /// Gives idle workers the tasks that lack votes, the lowest microtasks first.
    pub fn assign_workers(&mut self, scheduler: &mut Scheduler<impl Payload, S>) {
        let mut previous = None;
        while self.workers.has_idle()
            && let Some((start, slot)) = self.tasks.next_lacking_runners(previous)
        {
            self.fill_task(scheduler, slot);
            previous = Some((start, slot));
        }
        self.overtake(scheduler);
    }

    /// Gives the workers that are still idle the tasks that wait for much slower ones. The first votes count.
    ///
    /// A provider and a task that did not suit each other are not looked at again until one of them has changed.
    fn overtake(&mut self, scheduler: &mut Scheduler<impl Payload, S>) {
        // No task ends sooner than the fastest providers can end it together.
        let ceiling = self.workers.speed_of_best(self.replicas);
        let outpaced = |speed: u64| speed.min(ceiling) / OVERTAKING;
        while let Some((speed, provider)) = self.workers.take_freed() {
            while let Some(key) = self.workers.idle_worker_of(&provider)
                && let Some(slot) =
                    { self.tasks.slower_than(outpaced(speed)).find(|&slot| self.admits(slot, &provider)) }
            {
                self.assign(key, slot);
            }
        }
        while let Some((slot, TaskSummary { lacks_runners, slowest, .. })) = self.tasks.take_changed() {
            if lacks_runners {
                // A tie-break needs no idle worker, so it may be due although there is none.
                self.fill_task(scheduler, slot);
            } else if let Some(slowest) = slowest {
                let faster = self.workers.idle_by_speed().take_while(|(_, worker)| slowest < outpaced(worker.speed));
                let chosen =
                    faster.filter(|(_, worker)| self.admits(slot, &worker.provider)).map(|(key, _)| key).next();
                if let Some(key) = chosen {
                    self.assign(key, slot);
                }
            }
        }
    }

    fn admits(&self, slot: WorkerId, provider: &str) -> bool {
        self.task(slot).is_some_and(|task| task.admits(provider, &self.workers))
    }

    fn assign(&mut self, key: K, slot: WorkerId) {
        let Some(task) = self.task_mut(slot) else { return };
        task.runners.insert(key);
        let unit = task.unit.clone();
        self.actions.push_back(ReplicaAction::Assign(key, Some(unit)));
        self.workers.assign(key, Some(slot));
        self.reindex(slot);
    }

    /// Finds the runners that a task lacks, or else escalates it.
    fn fill_task(&mut self, scheduler: &mut Scheduler<impl Payload, S>, slot: WorkerId) {
        let Some(ReplicaSlot { allowance, task: Some(task) }) = self.slots.get_mut(&slot) else { return };
        if task.unit.allowance == 0 {
            task.unit.allowance = scheduler.reserve_steps(slot, *allowance);
            if task.unit.allowance == 0 {
                scheduler.pause_if_spent();
                return;
            }
        }
        if task.votes.is_disputed() && self.can_break_ties {
            if !std::mem::replace(&mut task.is_escalated, true) {
                self.actions.push_back(ReplicaAction::BreakTie(task.unit.clone()));
            }
            return;
        }
        let is_stuck = task.votes.is_disputed()
            && task.runners.is_empty()
            && self.workers.providers().all(|provider| task.votes.has_voted(provider));
        if is_stuck && !std::mem::replace(&mut task.is_escalated, true) {
            let providers = task.votes.voters().cloned().collect();
            self.actions.push_back(ReplicaAction::Deadlock { providers, microtask: task.unit.span.start });
        }
        let missing = self.replicas - task.runners.len() - task.votes.lead();
        let admitted = self.workers.idle_by_count().filter(|(_, worker)| task.admits(&worker.provider, &self.workers));
        for key in admitted.take(missing).map(|(key, _)| key).collect::<Vec<_>>() {
            self.assign(key, slot);
        }
    }

    /// A worker has run a unit, whose task may have been closed since.
    pub fn vote<P: Payload>(
        &mut self,
        scheduler: &mut Scheduler<P, S>,
        key: K,
        vote: Vote<P, S>,
    ) -> Option<AgreedReport<P, S>> {
        let worker = self.workers.get(key)?;
        let slot = worker.slot?;
        let task = self.slots.get_mut(&slot)?.task.as_mut().filter(|task| task.unit.id == vote.unit)?;
        task.runners.remove(&key);
        task.busy = task.busy.max(vote.report.busy);
        let is_settled = task.votes.cast(&worker.provider, vote.digest) >= self.replicas;
        self.workers.assign(key, None);
        self.reindex(slot);
        if is_settled { self.settle(scheduler, slot, vote) } else { None }
    }

    /// The consumer has run a unit itself. Its report is final.
    pub fn break_tie<P: Payload>(
        &mut self,
        scheduler: &mut Scheduler<P, S>,
        vote: Vote<P, S>,
    ) -> Option<AgreedReport<P, S>> {
        self.settle(scheduler, self.slot_of(vote.unit)?, vote)
    }

    /// The slot that still waits for the unit with this id.
    pub fn slot_of(&self, unit: u64) -> Option<WorkerId> {
        self.slots.keys().copied().find(|&slot| self.task(slot).is_some_and(|task| task.unit.id == unit))
    }

    fn settle<P: Payload>(
        &mut self,
        scheduler: &mut Scheduler<P, S>,
        slot: WorkerId,
        Vote { mut report, digest, next_unit_time, .. }: Vote<P, S>,
    ) -> Option<AgreedReport<P, S>> {
        let task = self.close_task(scheduler, slot, report.steps)?;
        let (providers, wrong) = task.votes.partition(digest);
        let microtask = task.unit.span.start;
        self.actions.extend(wrong.into_iter().map(|provider| ReplicaAction::Reject { provider, microtask }));
        report.busy = task.busy;
        // A unit that has ended early says little about the speed.
        if report.steps >= task.unit.allowance / 4 {
            let fitting = report.steps as f64 * next_unit_time.as_secs_f64() / report.busy.as_secs_f64();
            let allowance = &mut self.slots.get_mut(&slot)?.allowance;
            *allowance = (fitting as u64).clamp(FIRST_ALLOWANCE / MAX_GROWTH, allowance.saturating_mul(MAX_GROWTH));
        }
        Some(AgreedReport { slot, report, providers })
    }
}
