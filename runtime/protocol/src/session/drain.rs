//! How long a provider that leaves waits for a job's work to be handed back.

use std::time::Duration;

/// It gives up when nothing has moved from its worker process or to the consumer for this long.
const TIMEOUT: Duration = Duration::from_millis(1400);

/// A worker says nothing while it writes a snapshot, and a busy machine gives it little time. So its running counts as
/// movement, for as long as its memory would take at this rate.
const MIN_BYTES_PER_SECOND: f64 = 20e6;

/// What a worker process has used.
#[derive(Clone, Copy, Debug)]
pub struct WorkerUsage {
    /// Its time on the processors so far, in any unit.
    pub ticks: u64,
    /// The bytes of memory that it holds.
    pub memory: u64,
}

pub(super) struct DrainTimer {
    started: Duration,
    last_movement: Duration,
    ticks: u64,
}

impl DrainTimer {
    pub fn new(now: Duration) -> DrainTimer {
        DrainTimer { started: now, last_movement: now, ticks: 0 }
    }

    pub fn note_movement(&mut self, now: Duration) {
        self.last_movement = now;
    }

    pub fn note_usage(&mut self, WorkerUsage { ticks, memory }: WorkerUsage, now: Duration) {
        let has_run = std::mem::replace(&mut self.ticks, ticks) < ticks;
        if has_run && now.saturating_sub(self.started).as_secs_f64() < memory as f64 / MIN_BYTES_PER_SECOND {
            self.last_movement = now;
        }
    }

    pub fn deadline(&self) -> Duration {
        self.last_movement + TIMEOUT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_worker_is_waited_for_while_it_runs_and_may_have_much_to_save() {
        let tenths_waited = |memory: u64, running_tenths: u64| {
            let mut timer = DrainTimer::new(Duration::ZERO);
            (1..).find(|&tenths| {
                let now = Duration::from_millis(100 * tenths);
                timer.note_usage(WorkerUsage { ticks: tenths.min(running_tenths), memory }, now);
                now > timer.deadline()
            })
        };
        assert_eq!(tenths_waited(5_000_000, u64::MAX), Some(17));
        assert_eq!(tenths_waited(200_000_000, 0), Some(15));
        assert_eq!(tenths_waited(200_000_000, 50), Some(65));
        assert_eq!(tenths_waited(200_000_000, u64::MAX), Some(114));
    }
}
