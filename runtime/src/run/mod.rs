//! Runs a job. The calling thread coordinates: it delivers the output, keeps the time and saves, while workers on
//! other threads, and perhaps on [other machines](remote), drive the scheduler.

mod backlog;
mod budget;
mod code;
mod crew;
mod fold_memory;
mod gpu;
mod grain_hint;
mod hub;
mod lanes;
mod options;
mod outlet;
mod pace;
mod port;
pub mod remote;
mod report;
mod runner;
mod sprint;
#[cfg(test)]
mod tests;
mod thread;
mod tracer;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

pub use code::CodeCache;
pub use lanes::{LaneOptions, LaneStats};
pub use options::{Control, Engine, Options};
pub use pace::Pace;
pub use report::{EngineStats, Outcome, Progress, Report, RunError, Sink, Stats, Warning};
pub use tracer::{Costs, Stretch, Tracer};

use crate::results::Collector;
use crate::{Job, Placement, State};
use crew::{Crew, HEAD_START, Situation};
use hub::Hub;
use outlet::Outlet;
use sprint::Sprint;

/// The coordinator looks at the clock and the [`Control`] at least this often.
const GLANCE: Duration = Duration::from_millis(20);

const PROGRESS_EVERY: Duration = Duration::from_millis(50);

/// A traced job is asked for snapshots after this time, and then ever more seldom, to learn their size.
const FIRST_SAMPLE: Duration = Duration::from_millis(20);

/// A round's output is expected to be as long as the last one's, up to this many bytes.
const MOST_ROOM_AHEAD: usize = 64 << 20;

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
    if options.profiler.is_some() && options.names_a_device() {
        return Err(RunError::ProfileOnDevice);
    }
    if options.profiler.is_some() && options.fleet.is_some() {
        return Err(RunError::ProfileWithFleet);
    }
    let options = &*fold_memory::fit_threads(job, options)?;
    let (started, finished_before, steps_before) = (Instant::now(), state.finished(), state.steps());
    let sprint = if options.lane_options()?.always { None } else { sprint::attempt(&state, options) };
    let State { job, ledger, collector, gathered, ended, placement } = state;
    let hub = match sprint {
        Some(Sprint { ledger, engine, ended, report }) => {
            let hub = Hub::new(&job, options, ledger, None);
            hub.lock().credit(engine.name(), ended, &report);
            hub
        }
        None => Hub::new(&job, options, ledger, None),
    };
    let coordinator = Coordinator {
        crew: Crew::new(&hub),
        hub,
        collector,
        outlet: Outlet::new(sink, gathered),
        started,
        last_save: started,
        last_progress: started,
        finished_before,
        steps_before,
        moved: 0,
        has_judged_grain: false,
        ended,
        placement,
    };
    let report = coordinator.run();
    if let Some(CodeCache(translations)) = &options.code {
        let is_brief = report.as_ref().is_ok_and(|report| report.stats.steps <= sprint::STEPS);
        translations.was_brief.store(is_brief, Ordering::Relaxed);
    }
    report
}

struct Coordinator<'a> {
    /// That of the current round.
    hub: Arc<Hub>,
    crew: Crew,
    collector: Collector,
    outlet: Outlet<'a>,
    started: Instant,
    last_save: Instant,
    last_progress: Instant,
    /// What earlier runs did: the microtasks of the current round, and the steps of all.
    finished_before: u64,
    steps_before: u64,
    /// The moves in this run's earlier rounds.
    moved: u64,
    has_judged_grain: bool,
    ended: bool,
    placement: Option<Placement>,
}

impl Coordinator<'_> {
    fn run(mut self) -> Result<Report, RunError> {
        if !self.ended {
            self.save()?;
            let interruption = self.run_rounds()?;
            if self.collector.failure().is_none() && (interruption.is_none() || self.saves()) {
                self.outlet.release_rows()?;
            }
            self.save()?;
            interruption.map_or(Ok(()), Err)?;
        }
        let outcome =
            if self.ended { Outcome::at_end(&self.hub.job, self.collector.failure())? } else { Outcome::Paused };
        let state = self.state();
        let shared = self.hub.lock();
        let moved = self.moved + shared.scheduler.moved();
        let stats = Stats {
            steps: state.steps(),
            engines: shared.engines.clone(),
            lanes: shared.lanes.clone(),
            providers: shared.providers.clone(),
            moved,
        };
        Ok(Report { outcome, stats, state })
    }

    /// Sees the job through until it ends or has paused. The result is the error that it was paused for, if any.
    fn run_rounds(&mut self) -> Result<Option<RunError>, RunError> {
        loop {
            self.outlet.sink.round(self.hub.job.round());
            let interruption = self.supervise()?;
            self.hub.lock().close();
            self.close_empty_folds()?;
            if !self.ended || self.collector.failure().is_some() || self.hub.job.is_last_round() {
                return Ok(interruption.filter(|_| !self.ended));
            }
            self.begin_next_round()?;
            if interruption.is_some() || self.hub.options.control.wants_pause() {
                return Ok(interruption);
            }
        }
    }

    fn begin_next_round(&mut self) -> Result<(), RunError> {
        let room = Vec::with_capacity(self.outlet.gathered.len().min(MOST_ROOM_AHEAD));
        let fed = std::mem::replace(&mut self.outlet.gathered, room);
        let job = self.hub.job.in_round(self.hub.job.round() + 1, fed).map_err(RunError::NextRound)?;
        let State { job, ledger, collector, .. } = State::at_start_of(job, self.collector.steps());
        self.crew.stand_down();
        let hub = self.hub.successor(&job, ledger);
        self.moved += self.hub.lock().scheduler.moved();
        self.crew.move_to(&hub);
        (self.hub, self.collector, self.finished_before, self.ended) = (hub, collector, 0, false);
        if self.is_save_due() { self.save() } else { Ok(()) }
    }

    /// Sees a round through until it ends or has paused. The result is the error that came up meanwhile, if any.
    fn supervise(&mut self) -> Result<Option<RunError>, RunError> {
        let hub = Arc::clone(&self.hub);
        let (options, span) = (&hub.options, hub.job.span());
        options.fleet.iter().for_each(|fleet| fleet.begin(&hub));
        let works_here = options.fleet.as_ref().is_none_or(|fleet| fleet.uses_local_cores());
        let mut interruption = None;
        let mut save_is_due = false;
        let mut next_sample = options.tracer.as_ref().map(|_| FIRST_SAMPLE);
        let mut patience = Duration::ZERO;
        loop {
            let mut shared = hub.wait(patience);
            assert!(!shared.panicked, "a worker has panicked");
            let late = options.timeout.filter(|&timeout| self.started.elapsed() >= timeout);
            interruption = interruption.or(shared.error.take()).or(late.map(RunError::Timeout));
            if !shared.pausing && (options.control.wants_pause() || (interruption.is_some() && self.saves())) {
                shared.pause();
            }
            if !save_is_due && self.is_save_due() {
                save_is_due = true;
                shared.scheduler.request_snapshots();
            }
            if let Some(due) = next_sample.as_mut().filter(|due| self.started.elapsed() >= **due) {
                *due = 4 * self.started.elapsed();
                shared.scheduler.request_snapshots();
            }
            let results = shared.scheduler.deliver();
            shared.post();
            let paused = shared.pausing && shared.scheduler.is_quiet();
            let (complete, can_save) = (shared.scheduler.ledger().is_complete(), !shared.scheduler.awaits_snapshots());
            let unfinished = shared.scheduler.unfinished();
            let situation = Situation {
                unfinished,
                finished: (shared.scheduler.ledger().end() - span.start - unfinished)
                    .saturating_sub(self.finished_before),
                steps: shared.steps(),
                device_settled: shared.device_settled,
                short_of_memory: shared.short_of_memory,
            };
            let (warnings, pausing) = (std::mem::take(&mut shared.warnings), shared.pausing);
            drop(shared);

            warnings.iter().for_each(|warning| self.outlet.sink.warning(warning));
            patience = GLANCE;
            if works_here && unfinished > 0 && !pausing && self.crew.muster(situation)? {
                patience = HEAD_START;
            }
            if let Some(results) = results {
                self.collector.collect(&hub.job, results, |delivery| self.outlet.take(&hub.job, delivery))?;
                self.outlet.flush()?;
                // They count towards the scheduler's bounds until it is asked for more.
                patience = Duration::ZERO;
            }
            self.ended = complete || self.collector.failure().is_some();
            if options.control.wants_cancel() && !(self.ended && hub.job.is_last_round()) {
                return Err(RunError::Cancelled);
            }
            if self.last_progress.elapsed() >= PROGRESS_EVERY {
                self.last_progress = Instant::now();
                self.outlet.sink.progress(&Progress {
                    round: hub.job.round(),
                    rounds: hub.job.rounds(),
                    finished: self.finished_before + situation.finished,
                    microtasks: span.end - span.start,
                    steps: self.steps_before.saturating_add(situation.steps),
                });
            }
            if self.ended || paused || (interruption.is_some() && !self.saves()) {
                return Ok(interruption);
            }
            if save_is_due && can_save {
                self.outlet.release_rows()?;
                self.save()?;
                save_is_due = false;
            }
            if !self.has_judged_grain && grain_hint::is_long(self.started.elapsed(), situation.steps) {
                self.has_judged_grain = true;
                let engines = hub.lock().engines.clone();
                if let Some(hint) = grain_hint::advise(&hub.job, &engines, options) {
                    self.outlet.sink.warning(&hint);
                }
            }
        }
    }

    /// A reduced job without microtasks still has its rows: one for each combination, or one for all.
    fn close_empty_folds(&mut self) -> Result<(), RunError> {
        let Hub { job, options, .. } = &*self.hub;
        let rows = if job.is_overall() { 1 } else { job.combinations() };
        let count = if job.microtasks() == 0 && job.is_reduced() { rows } else { 0 };
        for combination in 0..count {
            if let Some(timeout) = options.timeout.filter(|&timeout| self.started.elapsed() >= timeout) {
                return Err(RunError::Timeout(timeout));
            }
            if combination % 4096 == 0 && self.last_progress.elapsed() >= PROGRESS_EVERY {
                self.last_progress = Instant::now();
                let (round, rounds, steps) = (job.round(), job.rounds(), self.collector.steps());
                self.outlet.sink.progress(&Progress { round, rounds, finished: 0, microtasks: 0, steps });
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
            self.collector.close(combination, job, |delivery| self.outlet.take(job, delivery))?;
        }
        Ok(())
    }

    fn saves(&self) -> bool {
        self.hub.options.save_every.is_some()
    }

    fn is_save_due(&self) -> bool {
        self.hub.options.save_every.is_some_and(|every| self.last_save.elapsed() >= every)
    }

    fn save(&mut self) -> Result<(), RunError> {
        if self.saves() {
            self.outlet.sink.save(&self.state()).map_err(RunError::Sink)?;
            self.last_save = Instant::now();
        }
        Ok(())
    }

    fn state(&self) -> State {
        let (job, ledger) = (self.hub.job.clone(), self.hub.lock().scheduler.ledger().clone());
        let (collector, gathered) = (self.collector.clone(), self.outlet.gathered.clone());
        State { job, ledger, collector, gathered, ended: self.ended, placement: self.placement.clone() }
    }
}

/// However the run ends, no microtask goes on after it.
impl Drop for Coordinator<'_> {
    fn drop(&mut self) {
        self.hub.clear();
    }
}
