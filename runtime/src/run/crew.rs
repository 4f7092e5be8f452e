//! Decides which threads and devices a run starts, and when.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::code::Translations;
use super::gpu::Garage;
use super::hub::Hub;
use super::{Engine, RunError, gpu, thread};
use crate::scheduler::Intake;

/// The first thread works alone for this long, in which a tiny job ends without the cost of starting the others.
pub(super) const HEAD_START: Duration = Duration::from_micros(200);

/// `auto` looks for GPUs once a job has run for the first of these times, and seems to need the second.
const WATCHED: Duration = Duration::from_millis(250);
const WORTH_A_GPU: Duration = Duration::from_secs(3);

/// A GPU needs this many microtasks to beat a CPU, of this many steps each to repay their way there and back.
const GPU_MICROTASKS: u64 = 1024;
const GPU_STEPS_EACH: u64 = 256;

/// What the crew goes by.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    pub unfinished: u64,
    /// In this run.
    pub finished: u64,
    pub steps: u64,
    pub device_settled: bool,
    pub short_of_memory: bool,
}

pub(super) struct Crew {
    hub: Arc<Hub>,
    translations: Arc<Translations>,
    garage: Garage,
    threads: usize,
    wanted: Option<usize>,
    /// When the first thread was started.
    since: Option<Instant>,
    head_start: Duration,
    /// The steps of this run's earlier rounds.
    earlier_steps: u64,
    has_looked_for_devices: bool,
}

impl Crew {
    pub fn new(hub: &Arc<Hub>) -> Crew {
        Crew {
            hub: Arc::clone(hub),
            translations: hub.options.code.clone().unwrap_or_default().0,
            garage: Garage::default(),
            threads: 0,
            wanted: None,
            since: None,
            head_start: HEAD_START,
            earlier_steps: 0,
            has_looked_for_devices: false,
        }
    }

    /// Ends a round. Devices are waited for, so that all that have not failed are there for the next.
    pub fn stand_down(&self) {
        if self.has_looked_for_devices {
            self.hub.clear();
        }
    }

    /// Goes on to the next round, with the code and the devices of the one before.
    pub fn move_to(&mut self, hub: &Arc<Hub>) {
        let mut shared = hub.lock();
        shared.device_settled = self.has_looked_for_devices && self.garage.is_empty();
        self.earlier_steps = shared.steps();
        let was_long = self.since.take().is_some_and(|since| since.elapsed() > 2 * HEAD_START);
        self.head_start = if was_long { Duration::ZERO } else { HEAD_START };
        (self.hub, self.threads) = (Arc::clone(hub), 0);
    }

    /// Starts what is due, and tells whether more will be after the [`HEAD_START`].
    pub fn muster(&mut self, situation: Situation) -> Result<bool, RunError> {
        let situation = Situation { steps: situation.steps.saturating_sub(self.earlier_steps), ..situation };
        let options = &self.hub.options;
        let named = options.names_a_device();
        let elapsed = self.since.map_or(Duration::ZERO, |since| since.elapsed());
        let worthwhile =
            options.engine == Engine::Auto && options.profiler.is_none() && is_worth_a_gpu(situation, elapsed);
        if (named || worthwhile) && !std::mem::replace(&mut self.has_looked_for_devices, true) {
            let garage = self.garage.clone();
            let started = self.hub.spawn("cmm devices", move |hub| gpu::bring_up(hub, &garage));
            if named {
                started?;
            }
        }
        self.garage.send_out(&self.hub)?;
        if named && !situation.device_settled {
            return Ok(false);
        }
        if self.threads == 0 {
            self.since = Some(Instant::now());
            self.start_thread()?;
        }
        if elapsed < self.head_start {
            return Ok(situation.unfinished > 1);
        }
        let wanted = *self.wanted.get_or_insert_with(|| self.hub.options.cores());
        while self.threads < wanted && (self.threads as u64) < situation.unfinished && !situation.short_of_memory {
            if self.start_thread().is_err() {
                // The system allows no more, and those that run can do the job.
                self.wanted = Some(self.threads);
                break;
            }
        }
        Ok(false)
    }

    fn start_thread(&mut self) -> Result<(), RunError> {
        let intake = if self.hub.options.engine.is_gpu() { Intake::Large } else { Intake::All };
        let translations = Arc::clone(&self.translations);
        self.hub.spawn("cmm worker", move |hub| thread::work(hub, &translations, intake))?;
        self.threads += 1;
        Ok(())
    }
}

fn is_worth_a_gpu(Situation { unfinished, finished, steps, .. }: Situation, elapsed: Duration) -> bool {
    let remaining = elapsed.as_secs_f64() * unfinished as f64 / finished.max(1) as f64;
    elapsed >= WATCHED
        && remaining >= WORTH_A_GPU.as_secs_f64()
        && unfinished >= GPU_MICROTASKS
        && steps / finished.max(1) >= GPU_STEPS_EACH
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_brought_up_only_for_a_long_job_of_many_weighty_microtasks() {
        let after_a_second = |finished, unfinished, steps| {
            let situation = Situation { unfinished, finished, steps, device_settled: false, short_of_memory: false };
            is_worth_a_gpu(situation, Duration::from_secs(1))
        };
        assert!(after_a_second(10_000, 1_000_000, 1 << 30));
        assert!(after_a_second(0, 5000, 1 << 30));
        assert!(!after_a_second(600_000, 400_000, 1 << 30), "it is nearly done");
        assert!(!after_a_second(1, 100, 1 << 30), "too few lanes would be busy");
        assert!(!after_a_second(100_000_000, 900_000_000, 1 << 30), "the microtasks are trivial");
    }
}
