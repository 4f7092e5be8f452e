//! Where the threads of a round meet: the scheduler behind a lock, and a port through which each worker talks to it.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use cmm_vm::snapshot::Snapshot;

use super::budget::Budget;
use super::{EngineStats, Options, RunError, Warning};
use crate::Job;
use crate::results::Results;
use crate::scheduler::{self, Intake, Ledger, Profile, Scheduler, WorkerId};

pub(super) type Command = scheduler::Command<Snapshot>;
pub(super) type Report = scheduler::Report<Results, Snapshot>;

/// With this many bytes ready the coordinator is woken. Less waits for its next look.
const WORTH_WAKING: usize = 128 << 10;

/// Enough for the JIT to keep the deepest recursion of small frames on it, and for device compilers.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Hub {
    pub job: Job,
    pub options: Options,
    shared: Mutex<Shared>,
    /// Wakes the coordinator.
    bell: Condvar,
}

pub(super) struct Shared {
    pub scheduler: Scheduler<Results, Snapshot>,
    mailboxes: BTreeMap<WorkerId, mpsc::Sender<Command>>,
    budget: Option<Budget>,
    /// The ports that exist, those of them that share the budget, and those that belong to CPU threads.
    pub ports: u64,
    sharers: u64,
    threads: u64,
    pub engines: Vec<EngineStats>,
    pub warnings: Vec<Warning>,
    pub error: Option<RunError>,
    pub pausing: bool,
    /// Whether a device that was asked for has got its first work, or has failed.
    pub device_settled: bool,
    pub short_of_memory: bool,
    pub panicked: bool,
    closed: bool,
    rung: bool,
}

impl Shared {
    /// Sends out what the scheduler has commanded. It must follow every event.
    pub fn post(&mut self) {
        for (id, command) in self.scheduler.commands() {
            // A worker that has gone has no use for it.
            self.mailboxes.get(&id).map(|mailbox| mailbox.send(command));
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
        self.engines.iter().map(|engine| engine.steps).fold(0, u64::saturating_add)
    }

    fn needs_coordinator(&self) -> bool {
        let scheduler = &self.scheduler;
        scheduler.is_quiet() && (self.pausing || self.closed || scheduler.unfinished() == 0)
            || scheduler.ready().is_some_and(|bytes| bytes >= WORTH_WAKING)
    }
}

impl Hub {
    pub fn new(job: &Job, options: &Options, ledger: Ledger<Results, Snapshot>) -> Arc<Hub> {
        let shared = Shared {
            scheduler: Scheduler::new(ledger, options.bounds),
            mailboxes: BTreeMap::new(),
            budget: options.pause_after.map(Budget::new),
            ports: 0,
            sharers: 0,
            threads: 0,
            engines: Vec::new(),
            warnings: Vec::new(),
            error: None,
            pausing: false,
            device_settled: false,
            short_of_memory: false,
            panicked: false,
            closed: false,
            rung: false,
        };
        Arc::new(Hub { job: job.clone(), options: options.clone(), shared: Mutex::new(shared), bell: Condvar::new() })
    }

    /// The hub of the round after this one, which takes over its budget, its statistics and its news.
    pub fn successor(&self, job: &Job, ledger: Ledger<Results, Snapshot>) -> Arc<Hub> {
        let successor = Hub::new(job, &self.options, ledger);
        let (mut old, mut new) = (self.lock(), successor.lock());
        new.budget = old.budget.as_ref().map(Budget::rest);
        new.engines = std::mem::take(&mut old.engines);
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

    /// Adds a worker, unless the run is over.
    pub fn join(self: &Arc<Self>, profile: Profile) -> Option<Port> {
        let mut shared = self.lock();
        if shared.closed {
            return None;
        }
        let (mailbox, commands) = mpsc::channel();
        let id = shared.scheduler.join(profile);
        shared.mailboxes.insert(id, mailbox);
        shared.ports += 1;
        shared.sharers += u64::from(profile.intake != Intake::Large);
        shared.threads += u64::from(!profile.wide);
        shared.post();
        Some(Port { hub: Arc::clone(self), id, profile, commands, sequence: 0, reserved: 0, retired: false })
    }
}

/// The run is over for this worker.
pub(super) struct Dismissed;

/// A worker's connection. When it is dropped the worker leaves, and its microtasks go on elsewhere.
pub(super) struct Port {
    hub: Arc<Hub>,
    id: WorkerId,
    profile: Profile,
    commands: mpsc::Receiver<Command>,
    sequence: u64,
    /// The steps of the budget that it holds.
    reserved: u64,
    /// Whether it no longer counts among the threads.
    retired: bool,
}

impl Port {
    /// The next command. If `wait` is not set, there may be none.
    pub fn command(&self, wait: bool) -> Result<Option<Command>, Dismissed> {
        let command = match wait {
            true => self.commands.recv().map_err(|_| mpsc::TryRecvError::Disconnected),
            false => self.commands.try_recv(),
        };
        match command {
            Ok(Command::Dismiss) => unreachable!("a worker in this process keeps to the protocol"),
            Ok(command) => Ok(Some(command)),
            Err(mpsc::TryRecvError::Empty) => Ok(None),
            Err(mpsc::TryRecvError::Disconnected) => Err(Dismissed),
        }
    }

    /// How many steps the worker may take before its next report, `most` at most. If it is 0, the worker should only
    /// go on to a safepoint, and then call [`Port::out_of_steps`].
    pub fn allowance(&mut self, most: u64) -> u64 {
        if self.hub.options.pause_after.is_none() {
            return most;
        }
        let shared = &mut *self.hub.lock();
        let workers = shared.sharers.min(shared.scheduler.unfinished());
        self.reserved = shared.budget.as_mut().map_or(most, |budget| budget.reserve(most, workers));
        self.reserved
    }

    /// Pauses the run if its budget is spent, or else gives the others a moment to use or return their shares.
    pub fn out_of_steps(&self) {
        let mut shared = self.hub.lock();
        if shared.budget.as_ref().is_some_and(Budget::is_spent) && !shared.pausing {
            shared.pause();
        } else {
            drop(shared);
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// Reports work that an engine did, in which so many microtasks ended.
    pub fn report(&mut self, engine: &str, ended: u64, mut report: Report) {
        report.sequence = self.sequence;
        self.sequence += 1;
        let mut shared = self.hub.lock();
        let reserved = std::mem::take(&mut self.reserved);
        shared.budget.iter_mut().for_each(|budget| budget.settle(reserved, report.steps));
        if ended > 0 || report.steps > 0 {
            let position = shared.engines.iter().position(|stats| stats.name == engine).unwrap_or_else(|| {
                shared.engines.push(EngineStats { name: engine.to_owned(), microtasks: 0, steps: 0 });
                shared.engines.len() - 1
            });
            let stats = &mut shared.engines[position];
            stats.microtasks += ended;
            stats.steps = stats.steps.saturating_add(report.steps);
        }
        let snapshotted = report.snapshotted;
        shared.scheduler.report(self.id, report);
        shared.post();
        if snapshotted || shared.needs_coordinator() {
            self.hub.ring(shared);
        }
    }

    /// For a thread that found no memory: gives its place up if other threads remain, and tells whether it did.
    pub fn retire(&mut self) -> bool {
        self.hub.tell(|shared| {
            self.retired = shared.threads > 1;
            shared.threads -= u64::from(self.retired);
            if self.retired && !std::mem::replace(&mut shared.short_of_memory, true) {
                shared.warnings.push(Warning::ShortOfMemory);
            }
        });
        self.retired
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.hub.tell(|shared| {
            shared.ports -= 1;
            shared.sharers -= u64::from(self.profile.intake != Intake::Large);
            shared.threads -= u64::from(!self.profile.wide && !self.retired);
            shared.budget.iter_mut().for_each(|budget| budget.settle(self.reserved, 0));
            shared.mailboxes.remove(&self.id);
            if !std::thread::panicking() {
                shared.scheduler.leave(self.id);
                shared.post();
            }
        });
    }
}
