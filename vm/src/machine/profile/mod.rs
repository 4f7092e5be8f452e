//! Finds where a job's steps go, without changing its output, its traps, its steps or its pauses.
//!
//! A machine first runs on a slow engine that counts every instruction. Once that has taken long enough to be felt, the
//! real engine does most of the work, and the counting one runs short bursts at irregular distances.

mod shares;
mod trace;

use std::sync::{Arc, Mutex, PoisonError};

pub use shares::{Profile, Share};
use trace::Counts;

use super::{Code, Executable};
use crate::VerifiedModule;
use crate::state::Exit;
use crate::state::State;

/// The steps that a machine counts one by one before it starts to sample.
const EXACT_STEPS: u64 = 1 << 24;
/// The steps of a burst, and the most between two bursts.
const BURST_STEPS: u64 = 1 << 12;
const MAX_SKIPPED_STEPS: u64 = 1 << 19;

/// What one machine has seen.
struct Record {
    exact: Counts,
    /// The bursts, which stand for the skipped steps too.
    bursts: Counts,
    skipped: u64,
}

/// Gathers the profile of all machines that run an executable made by [`Executable::profiled`].
#[derive(Clone)]
pub struct Profiler {
    module: Arc<VerifiedModule>,
    records: Arc<Mutex<Vec<Arc<Mutex<Record>>>>>,
}

impl Profiler {
    /// A profiler that has seen nothing of this module yet.
    pub fn new(module: Arc<VerifiedModule>) -> Profiler {
        Profiler { module, records: Arc::default() }
    }

    /// Where the steps so far have gone.
    pub fn profile(&self) -> Profile {
        let (mut exact, mut bursts, mut skipped) = (Counts::new(&self.module), Counts::new(&self.module), 0);
        for record in lock(&self.records).iter() {
            let record = lock(record);
            exact.add(&record.exact);
            bursts.add(&record.bursts);
            skipped += record.skipped;
        }
        shares::profile(&self.module, &exact, &bursts, skipped)
    }

    fn new_record(&self) -> Arc<Mutex<Record>> {
        let record = Record { exact: Counts::new(&self.module), bursts: Counts::new(&self.module), skipped: 0 };
        let record = Arc::new(Mutex::new(record));
        lock(&self.records).push(Arc::clone(&record));
        record
    }
}

impl std::fmt::Debug for Profiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profiler").finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Executable {
    /// This executable, reporting to a profiler of the same module.
    pub fn profiled(self, profiler: &Profiler) -> Executable {
        assert!(Arc::ptr_eq(&self.module, &profiler.module), "the profiler is of another module");
        Executable { code: Code::Profiled(Box::new(Sampler::new(self.code, profiler.clone()))), module: self.module }
    }
}

#[derive(Clone, Copy)]
enum Phase {
    Exact,
    Burst,
    Skip,
}

/// An engine that takes turns between counting and a real engine.
pub(super) struct Sampler {
    engine: Code,
    profiler: Profiler,
    record: Option<Arc<Mutex<Record>>>,
    phase: Phase,
    /// The steps that are left of the phase.
    left: u64,
    /// The state of the generator of distances, which keeps the bursts out of step with the program's own rhythm.
    random: u64,
}

/// Each machine has a clone, and each clone a record of its own.
impl Clone for Sampler {
    fn clone(&self) -> Sampler {
        Sampler::new(self.engine.clone(), self.profiler.clone())
    }
}

impl Sampler {
    fn new(engine: Code, profiler: Profiler) -> Sampler {
        Sampler { engine, profiler, record: None, phase: Phase::Exact, left: EXACT_STEPS, random: 1 }
    }

    #[inline(never)]
    pub fn run(&mut self, state: &mut State) -> Exit {
        let record = Arc::clone(self.record.get_or_insert_with(|| self.profiler.new_record()));
        let mut record = lock(&record);
        let last = state.horizon;
        loop {
            let (before, excess_steps) = (state.steps(), state.excess_steps);
            state.set_horizon(last.min(before.saturating_add(self.left)));
            let exit = self.take_turn(state, &mut record);
            self.left = self.left.saturating_sub(state.steps() - before);
            if self.left == 0 {
                self.next_phase();
            }
            let excess_steps = excess_steps + state.excess_steps;
            let is_at_safepoint = matches!(exit, Exit::Safepoint);
            let goes_on = is_at_safepoint && state.steps() <= last;
            if goes_on || !is_at_safepoint {
                state.set_horizon(last);
            }
            state.excess_steps = excess_steps;
            if !goes_on {
                return exit;
            }
            state.set_pc(state.top().pc + 1);
        }
    }

    fn take_turn(&mut self, state: &mut State, record: &mut Record) -> Exit {
        let module = &*self.profiler.module;
        match self.phase {
            Phase::Exact => trace::run(module, state, &mut record.exact, None),
            Phase::Burst => trace::run(module, state, &mut record.bursts, Some(&mut record.exact)),
            Phase::Skip => {
                let before = state.steps();
                let exit = loop {
                    match self.engine.run(state) {
                        // Served here, so that its steps are seen. If it fails, it fails again for the machine.
                        Exit::Serve if state.serve(module).is_ok() => {}
                        exit => break exit,
                    }
                };
                // Bulk work that outlasts the phase would drown out the bursts' proportions.
                let excess = if state.frames.is_empty() { 0 } else { state.excess_steps };
                record.exact.charge_recent_bulk_work(module, state, excess);
                record.skipped += state.steps() - before - excess;
                exit
            }
        }
    }

    fn next_phase(&mut self) {
        (self.phase, self.left) = match self.phase {
            Phase::Exact | Phase::Skip => (Phase::Burst, BURST_STEPS),
            Phase::Burst => {
                self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                (Phase::Skip, 1 + (self.random >> 32) % MAX_SKIPPED_STEPS)
            }
        };
    }
}
