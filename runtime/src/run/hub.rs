//! Where the threads of a round meet: the scheduler behind a lock, and all else that they share.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use cmm_vm::snapshot::Snapshot;

use super::budget::Budget;
use super::remote::{Fleet, Uplink};
use super::{EngineStats, LaneStats, Options, RunError, Warning};
use crate::Job;
use crate::results::Results;
use crate::scheduler::{self, Ledger, Scheduler, WorkerId};

pub(super) type Command = scheduler::Command<Snapshot>;
pub(super) type Report = scheduler::Report<Results, Snapshot>;

/// With this many bytes ready the coordinator is woken. Less waits for its next look.
const WORTH_WAKING: usize = 128 << 10;

/// Enough for the JIT to keep the deepest recursion of small frames on it, and for device compilers.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Hub {
    pub job: Job,
    pub options: Options,
    /// On a provider, the way to the consumer's scheduler. The scheduler here then has no work, and only gives out ids.
    pub uplink: Option<Arc<Uplink>>,
    shared: Mutex<Shared>,
    /// Wakes the coordinator.
    bell: Condvar,
}

pub(super) struct Shared {
    pub scheduler: Scheduler<Results, Snapshot>,
    pub mailboxes: BTreeMap<WorkerId, mpsc::Sender<Command>>,
    /// It takes the commands for workers without a mailbox.
    fleet: Option<Fleet>,
    budget: Option<Budget>,
    /// The ports that exist, the workers that share the budget, and the ports that belong to CPU threads.
    pub ports: u64,
    pub sharers: u64,
    pub threads: u64,
    pub engines: Vec<EngineStats>,
    pub lanes: Option<LaneStats>,
    /// The microtasks that have ended on each provider, and the steps of all providers.
    pub providers: BTreeMap<String, u64>,
    pub remote_steps: u64,
    pub warnings: Vec<Warning>,
    pub error: Option<RunError>,
    pub pausing: bool,
    /// Whether a device that was asked for has got its first work, or has failed.
    pub device_settled: bool,
    pub short_of_memory: bool,
    pub panicked: bool,
    pub closed: bool,
    rung: bool,
}

impl Shared {
    /// Sends out what the scheduler has commanded. It must follow every event.
    pub fn post(&mut self) {
        for (id, command) in self.scheduler.commands() {
            match (self.mailboxes.get(&id), &self.fleet) {
                // A worker that has gone has no use for it.
                (Some(mailbox), _) => _ = mailbox.send(command),
                (None, Some(fleet)) if !self.closed => fleet.command(id, command),
                (None, _) => {}
            }
        }
    }

    pub fn pause(&mut self) {
        self.pausing = true;
        self.scheduler.pause();
        self.post();
    }

    /// Sends every worker home.
    pub fn close(&mut self) {
        self.closed = true;
        self.mailboxes.clear();
    }

    /// The steps of this run, in all its rounds.
    pub fn steps(&self) -> u64 {
        self.engines.iter().map(|engine| engine.steps).fold(self.remote_steps, u64::saturating_add)
    }

    /// Reserves one worker's share of the budget of steps, `most` at most. It is 0 while others hold all the rest.
    pub fn reserve(&mut self, most: u64) -> u64 {
        let workers = self.sharers.min(self.scheduler.unfinished());
        self.budget.as_mut().map_or(most, |budget| budget.reserve(most, workers))
    }

    /// Ends a reservation, of which so many steps were taken.
    pub fn settle(&mut self, reserved: u64, taken: u64) {
        self.budget.iter_mut().for_each(|budget| budget.settle(reserved, taken));
    }

    /// Pauses the run if its budget is spent, and tells whether it did.
    pub fn pause_if_spent(&mut self) -> bool {
        let due = self.budget.as_ref().is_some_and(Budget::is_spent) && !self.pausing;
        if due {
            self.pause();
        }
        due
    }

    /// Adds a report's work, in which so many microtasks ended, to an engine's statistics.
    pub fn credit(&mut self, engine: &str, ended: u64, report: &Report) {
        if ended == 0 && report.steps == 0 {
            return;
        }
        let position = self.engines.iter().position(|stats| stats.name == engine).unwrap_or_else(|| {
            self.engines.push(EngineStats { name: engine.to_owned(), microtasks: 0, steps: 0, busy: Duration::ZERO });
            self.engines.len() - 1
        });
        let stats = &mut self.engines[position];
        stats.microtasks += ended;
        stats.steps = stats.steps.saturating_add(report.steps);
        stats.busy += report.busy;
    }

    /// Counts microtasks that have ended on a provider.
    pub fn credit_provider(&mut self, name: &str, ended: u64) {
        match self.providers.get_mut(name) {
            Some(count) => *count = count.saturating_add(ended),
            None => _ = self.providers.insert(name.to_owned(), ended),
        }
    }

    fn needs_coordinator(&self) -> bool {
        let scheduler = &self.scheduler;
        scheduler.is_quiet() && (self.pausing || self.closed || scheduler.unfinished() == 0)
            || scheduler.ready().is_some_and(|bytes| bytes >= WORTH_WAKING)
    }
}

impl Hub {
    pub fn new(
        job: &Job,
        options: &Options,
        ledger: Ledger<Results, Snapshot>,
        uplink: Option<Arc<Uplink>>,
    ) -> Arc<Hub> {
        let shared = Shared {
            scheduler: Scheduler::new(ledger, options.bounds),
            mailboxes: BTreeMap::new(),
            fleet: options.fleet.clone(),
            budget: options.pause_after.map(Budget::new),
            ports: 0,
            sharers: 0,
            threads: 0,
            engines: Vec::new(),
            lanes: None,
            providers: BTreeMap::new(),
            remote_steps: 0,
            warnings: Vec::new(),
            error: None,
            pausing: false,
            device_settled: false,
            short_of_memory: false,
            panicked: false,
            closed: false,
            rung: false,
        };
        Arc::new(Hub {
            job: job.clone(),
            options: options.clone(),
            uplink,
            shared: Mutex::new(shared),
            bell: Condvar::new(),
        })
    }

    /// The hub of the round after this one, which takes over its budget, its statistics and its news.
    pub fn successor(&self, job: &Job, ledger: Ledger<Results, Snapshot>) -> Arc<Hub> {
        let successor = Hub::new(job, &self.options, ledger, self.uplink.clone());
        let (mut old, mut new) = (self.lock(), successor.lock());
        new.budget = old.budget.as_ref().map(Budget::rest);
        (new.engines, new.lanes) = (std::mem::take(&mut old.engines), old.lanes.take());
        (new.providers, new.remote_steps) = (std::mem::take(&mut old.providers), old.remote_steps);
        new.warnings = std::mem::take(&mut old.warnings);
        new.error = old.error.take();
        new.short_of_memory = old.short_of_memory;
        drop(new);
        successor
    }

    /// Sends every worker home, and waits until they have gone.
    pub fn clear(&self) {
        self.lock().close();
        let mut patience = Duration::ZERO;
        while self.wait(patience).ports > 0 {
            patience = Duration::from_secs(1);
        }
    }

    /// A panic is passed on to the coordinator by `panicked`, so poison is of no interest.
    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes something that the coordinator must see, and wakes it.
    pub fn tell(&self, change: impl FnOnce(&mut Shared)) {
        let mut shared = self.lock();
        change(&mut shared);
        self.ring(shared);
    }

    /// Gives the scheduler a worker's report, and wakes the coordinator if that has made work for it.
    pub fn book(&self, mut shared: MutexGuard<'_, Shared>, id: WorkerId, report: Report) {
        let snapshotted = report.snapshotted;
        self.options.tracer.iter().for_each(|tracer| tracer.hear(self.job.round(), id, &report));
        shared.scheduler.report(id, report);
        shared.post();
        if snapshotted || shared.needs_coordinator() {
            self.ring(shared);
        }
    }

    fn ring(&self, mut shared: MutexGuard<'_, Shared>) {
        let already = std::mem::replace(&mut shared.rung, true);
        drop(shared);
        if !already {
            self.bell.notify_one();
        }
    }

    /// Ends the run, unless an earlier error has.
    pub fn fail(&self, error: RunError) {
        self.tell(|shared| _ = shared.error.get_or_insert(error));
    }

    pub fn warn(&self, warning: Warning) {
        self.tell(|shared| shared.warnings.push(warning));
    }

    /// Waits until there is news for the coordinator, or the time is up.
    pub fn wait(&self, most: Duration) -> MutexGuard<'_, Shared> {
        let woken = self.bell.wait_timeout_while(self.lock(), most, |shared| !shared.rung);
        let mut shared = woken.unwrap_or_else(PoisonError::into_inner).0;
        shared.rung = false;
        shared
    }

    /// Starts a thread. Nobody joins it, as it may be in a compiler that cannot be interrupted when the run ends;
    /// the coordinator waits for the ports to go instead.
    pub fn spawn(self: &Arc<Self>, name: &str, work: impl FnOnce(&Arc<Hub>) + Send + 'static) -> Result<(), RunError> {
        let hub = Arc::clone(self);
        let guarded = move || {
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&hub))).is_err() {
                hub.tell(|shared| shared.panicked = true);
            }
        };
        let thread = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES);
        thread.spawn(guarded).map(drop).map_err(RunError::Thread)
    }
}
