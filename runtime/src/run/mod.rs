//! Runs a job on this machine. The calling thread coordinates: it delivers the output, keeps the time and saves,
//! while workers on other threads drive the scheduler.

mod backlog;
mod budget;
mod code;
mod crew;
mod gpu;
mod hub;
mod options;
mod outlet;
mod report;
mod runner;
#[cfg(test)]
mod tests;
mod thread;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use options::{Control, Engine, Options};
pub use report::{EngineStats, Outcome, Progress, Report, RunError, Sink, Stats, Warning};

use crate::results::Collector;
use crate::{Job, State};
use crew::{Crew, HEAD_START, Situation};
use hub::Hub;
use outlet::Outlet;

/// The coordinator looks at the clock and the [`Control`] at least this often.
const ROUND: Duration = Duration::from_millis(20);

const PROGRESS_EVERY: Duration = Duration::from_millis(50);

/// Runs a job from its start.
pub fn run(job: &Job, options: &Options, sink: &mut dyn Sink) -> Result<Report, RunError> {
    resume(job, State::new(job), options, sink)
}

/// Goes on with a job from a state, on any engine. The sink is given the output that follows that state.
pub fn resume(job: &Job, state: State, options: &Options, sink: &mut dyn Sink) -> Result<Report, RunError> {
    if !state.job.is_same_as(job) {
        return Err(RunError::ForeignState);
    }
    if options.device.is_some() && matches!(options.engine, Engine::Interp | Engine::Jit) {
        return Err(RunError::DeviceWithCpuEngine(options.engine));
    }
    let started = Instant::now();
    let before = Progress { finished: state.finished(), microtasks: job.microtasks(), steps: state.steps() };
    let State { ledger, collector, ended, .. } = state;
    let hub = Hub::new(job, options, ledger);
    Coordinator { hub, collector, outlet: Outlet::new(sink), started, before, ended }.run()
}

struct Coordinator<'a> {
    hub: Arc<Hub>,
    collector: Collector,
    outlet: Outlet<'a>,
    started: Instant,
    /// What earlier runs did.
    before: Progress,
    ended: bool,
}

impl Coordinator<'_> {
    fn run(mut self) -> Result<Report, RunError> {
        let mut interruption = None;
        if !self.ended {
            self.save()?;
            interruption = self.supervise()?;
            self.hub.lock().close();
            self.close_empty_combinations()?;
            if self.collector.failure().is_none() && (interruption.is_none() || self.saves()) {
                self.outlet.release_rows()?;
            }
            self.save()?;
        }
        if let Some(error) = interruption.filter(|_| !self.ended) {
            return Err(error);
        }
        let outcome =
            if self.ended { Outcome::at_end(&self.hub.job, self.collector.failure())? } else { Outcome::Paused };
        let state = self.state();
        let shared = self.hub.lock();
        let stats = Stats { steps: state.steps(), engines: shared.engines.clone(), moved: shared.scheduler.moved() };
        Ok(Report { outcome, stats, state })
    }

    /// Sees the job through until it ends or has paused. The result is the error that it was paused for, if any.
    fn supervise(&mut self) -> Result<Option<RunError>, RunError> {
        let hub = Arc::clone(&self.hub);
        let options = &hub.options;
        let mut crew = Crew::new(&hub);
        let mut interruption = None;
        let (mut last_save, mut last_progress) = (self.started, self.started);
        let mut save_is_due = false;
        let mut patience = Duration::ZERO;
        loop {
            let mut shared = hub.wait(patience);
            assert!(!shared.panicked, "a worker has panicked");
            let late = options.timeout.filter(|&timeout| self.started.elapsed() >= timeout);
            interruption = interruption.or(shared.error.take()).or(late.map(RunError::Timeout));
            if !shared.pausing && (options.control.wants_pause() || (interruption.is_some() && self.saves())) {
                shared.pause();
            }
            if !save_is_due && options.save_every.is_some_and(|every| last_save.elapsed() >= every) {
                save_is_due = true;
                shared.scheduler.request_snapshots();
            }
            let results = shared.scheduler.deliver();
            shared.post();
            let paused = shared.pausing && shared.scheduler.is_quiet();
            let (complete, can_save) = (shared.scheduler.ledger().is_complete(), !shared.scheduler.awaits_snapshots());
            let unfinished = shared.scheduler.unfinished();
            let situation = Situation {
                unfinished,
                finished: (shared.scheduler.ledger().end() - unfinished).saturating_sub(self.before.finished),
                steps: shared.engines.iter().map(|engine| engine.steps).fold(0, u64::saturating_add),
                device_settled: shared.device_settled,
                short_of_memory: shared.short_of_memory,
            };
            let (warnings, pausing) = (std::mem::take(&mut shared.warnings), shared.pausing);
            drop(shared);

            warnings.iter().for_each(|warning| self.outlet.sink.warning(warning));
            patience = ROUND;
            if unfinished > 0 && !pausing && crew.muster(situation)? {
                patience = HEAD_START;
            }
            if let Some(results) = results {
                self.collector.collect(&hub.job, results, |delivery| self.outlet.take(delivery))?;
                self.outlet.flush()?;
                // They count towards the scheduler's bounds until it is asked for more.
                patience = Duration::ZERO;
            }
            self.ended = complete || self.collector.failure().is_some();
            if options.control.wants_cancel() && !self.ended {
                return Err(RunError::Cancelled);
            }
            if self.ended || paused || (interruption.is_some() && !self.saves()) {
                return Ok(interruption.filter(|_| !self.ended));
            }
            if save_is_due && can_save {
                self.outlet.release_rows()?;
                self.save()?;
                (last_save, save_is_due) = (Instant::now(), false);
            }
            if last_progress.elapsed() >= PROGRESS_EVERY {
                last_progress = Instant::now();
                let Progress { finished, microtasks, steps } = self.before;
                let (finished, steps) = (finished + situation.finished, steps.saturating_add(situation.steps));
                self.outlet.sink.progress(&Progress { finished, microtasks, steps });
            }
        }
    }

    /// A reduced job whose range is empty has no microtasks, and yet a row for each combination.
    fn close_empty_combinations(&mut self) -> Result<(), RunError> {
        let Hub { job, options, .. } = &*self.hub;
        let count = if job.pieces() == 0 && job.is_reduced() { job.combinations() } else { 0 };
        for combination in 0..count {
            if let Some(timeout) = options.timeout.filter(|&timeout| self.started.elapsed() >= timeout) {
                return Err(RunError::Timeout(timeout));
            }
            if options.control.wants_cancel() {
                return Err(RunError::Cancelled);
            }
            if options.control.wants_pause() {
                // A state has no place for half of this, so the next run does it all.
                self.outlet.drop_rows();
                self.ended = false;
            }
            if !self.ended || self.collector.failure().is_some() {
                break;
            }
            self.collector.close(combination, job, |delivery| self.outlet.take(delivery))?;
        }
        Ok(())
    }

    fn saves(&self) -> bool {
        self.hub.options.save_every.is_some()
    }

    fn save(&mut self) -> Result<(), RunError> {
        if self.saves() { self.outlet.sink.save(&self.state()).map_err(RunError::Sink) } else { Ok(()) }
    }

    fn state(&self) -> State {
        let ledger = self.hub.lock().scheduler.ledger().clone();
        State { job: self.hub.job.clone(), ledger, collector: self.collector.clone(), ended: self.ended }
    }
}

/// However the run ends, no microtask goes on after it.
impl Drop for Coordinator<'_> {
    fn drop(&mut self) {
        self.hub.lock().close();
        let mut patience = Duration::ZERO;
        while self.hub.wait(patience).ports > 0 {
            patience = ROUND;
        }
    }
}
