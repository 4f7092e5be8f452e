//! State shared by a run's threads: the dispatcher, and the queues that its actions go to.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cmm_job::Job;
use cmm_protocol::{Action, ConnectionId, Dispatcher, Instruction, Report, ToProvider};
use cmm_scheduler::{Ledger, Scheduler, WorkUnit, WorkerId, WorkerProfile};
use cmm_vm::snapshot::Snapshot;

use crate::config::RunConfig;
use crate::error::RunError;
use crate::monitor::WorkerMonitor;
use crate::sink::Progress;
use crate::warning::Warning;
use crate::workers::{Inbox, Supervisor};

/// With this many bytes of results ready, the coordinator is woken. Less waits for its next look.
const WORTH_WAKING: usize = 128 << 10;

/// What a run needs a transport to do.
pub enum Outgoing {
    /// Carry a message to the provider on the connection with this number.
    Message(u64, ToProvider<Snapshot>),
    /// Close the connection with this number, which the run has already forgotten.
    Close(u64),
}

/// The dispatcher behind a lock. Workers, transports and the coordinator all reach it through [`RunContext::with`].
pub(super) struct RunContext {
    state: Mutex<RunState>,
    pub monitor: Arc<WorkerMonitor>,
    /// The dispatcher's times count from here.
    pub started: Instant,
}

pub(super) struct RunState {
    pub dispatcher: Dispatcher<Job>,
    /// The round that the dispatcher is in.
    pub job: Job,
    pub transports: Vec<Box<dyn Fn(Outgoing) + Send>>,
    /// The work units that providers differ on, until the coordinator has started threads for them.
    pub tie_breaks: Vec<WorkUnit<Snapshot>>,
    /// For each transport, the last two members of a [`Progress`].
    pub transfers: HashMap<usize, [u64; 2]>,
    inboxes: HashMap<WorkerId, Inbox>,
}

impl RunState {
    /// Tells all workers of this machine to leave, and stops listening to those of providers.
    pub fn end_round(&mut self) {
        self.dispatcher.end_round();
        self.inboxes.clear();
        self.tie_breaks.clear();
    }

    /// How many microtasks of this round have ended.
    pub fn finished(&self) -> u64 {
        let scheduler = self.dispatcher.scheduler();
        scheduler.ledger().end() - self.job.span().start - scheduler.unfinished()
    }

    /// How far the run has come, if so many microtasks have ended and steps have been taken.
    pub fn progress(&self, finished: u64, steps: u64) -> Progress {
        let (job, microtasks) = (&self.job, self.job.span().end - self.job.span().start);
        let [transferred, to_transfer] = [0, 1].map(|member| self.transfers.values().map(|bytes| bytes[member]).sum());
        Progress { round: job.round(), rounds: job.rounds(), finished, microtasks, steps, transferred, to_transfer }
    }

    fn needs_coordinator(&self) -> bool {
        let scheduler = self.dispatcher.scheduler();
        let has_stopped = scheduler.is_idle() && (scheduler.is_pausing() || scheduler.unfinished() == 0);
        has_stopped || scheduler.ready().is_some_and(|bytes| bytes >= WORTH_WAKING) || !self.tie_breaks.is_empty()
    }
}

impl RunContext {
    pub fn new(job: &Job, config: &RunConfig, started: Instant) -> Arc<RunContext> {
        let limits = super::fold_memory::buffer_limits(job, config.buffer_limits);
        let scheduler = Scheduler::new(Ledger::for_span(job.span()), limits).with_step_budget(config.pause_after);
        let mut dispatcher = Dispatcher::new(scheduler, config.remote.clone());
        if job.rounds() > 1 && config.remote.uses_local_cores {
            dispatcher.expect_rounds();
        }
        if let Some(tracer) = config.tracer.clone() {
            dispatcher.observe(move |round, worker, report| tracer.record(round, worker, report));
        }
        let (job, inboxes) = (job.clone(), HashMap::new());
        let state = RunState {
            dispatcher,
            job,
            transports: Vec::new(),
            tie_breaks: Vec::new(),
            transfers: HashMap::new(),
            inboxes,
        };
        Arc::new(RunContext { state: Mutex::new(state), monitor: Arc::default(), started })
    }

    /// The state, to look at. A panic reaches the coordinator through the monitor, so poison is of no interest.
    pub fn read(&self) -> impl Deref<Target = RunState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `change` with the state and the time. Then it carries out the dispatcher's actions, and wakes the
    /// coordinator if there is work for it.
    pub fn with<T>(&self, change: impl FnOnce(&mut RunState, Duration) -> T) -> T {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let (now, awaited_snapshots) = (self.started.elapsed(), state.dispatcher.scheduler().awaits_snapshots());
        let result = change(&mut state, now);
        while let Some(action) = state.dispatcher.poll_action(now) {
            self.carry_out(&mut state, action);
        }
        let has_snapshots = awaited_snapshots && !state.dispatcher.scheduler().awaits_snapshots();
        let wakes = state.dispatcher.round().is_some() && (has_snapshots || state.needs_coordinator());
        drop(state);
        if wakes {
            self.monitor.wake();
        }
        result
    }

    fn carry_out(&self, state: &mut RunState, action: Action<Snapshot>) {
        match action {
            // A worker that has gone has no use for its command.
            Action::Command(id, command) => {
                _ = state.inboxes.get(&id).map(|inbox| inbox.send(Instruction::Command(command)))
            }
            Action::Transmit(ConnectionId { transport, number }, message) => {
                state.transports[transport](Outgoing::Message(number, message));
            }
            Action::Close(ConnectionId { transport, number }) => state.transports[transport](Outgoing::Close(number)),
            Action::BreakTie(unit) => state.tie_breaks.push(unit),
            Action::Warn(warning) => self.monitor.warn(Warning::Remote(warning)),
            Action::Fail { microtask, cause } => self.monitor.fail(RunError::Unrunnable { microtask, cause }),
        }
    }
}

impl Supervisor for RunContext {
    fn add_worker(&self, round: u64, profile: WorkerProfile, inbox: Inbox) -> Option<WorkerId> {
        self.with(|state, _| {
            let id =
                (state.dispatcher.round() == Some(round)).then(|| state.dispatcher.scheduler_mut().join(profile))?;
            state.inboxes.insert(id, inbox);
            Some(id)
        })
    }

    fn remove_worker(&self, id: WorkerId) {
        self.with(|state, _| {
            state.inboxes.remove(&id);
            state.dispatcher.scheduler_mut().leave(id);
        });
    }

    fn handle_report(&self, id: WorkerId, report: Report<Job>) {
        self.with(|state, _| state.dispatcher.handle_report(id, report));
    }

    fn reserve_steps(&self, id: WorkerId, max_steps: u64) -> u64 {
        self.with(|state, _| {
            // A worker of an earlier round must take nothing from this one.
            let is_current = state.inboxes.contains_key(&id);
            if is_current { state.dispatcher.scheduler_mut().reserve_steps(id, max_steps) } else { 0 }
        })
    }

    fn pause_if_spent(&self) -> bool {
        self.with(|state, _| state.dispatcher.round().is_some() && state.dispatcher.scheduler_mut().pause_if_spent())
    }
}
