//! How long a provider that leaves waits for a job's work to be handed back.

use std::time::{Duration, Instant};

use super::machine::Usage;

/// It gives up when nothing has moved from its worker or to the consumer for this long.
const PATIENCE: Duration = Duration::from_millis(1400);

/// A worker says nothing while it writes a snapshot, and a busy machine gives it little time. So its running counts as
/// movement, for as long as its memory would take at this rate.
const SLOWEST_BYTES_PER_SECOND: f64 = 20e6;

pub(super) struct Leaving {
    began: Instant,
    moved: Instant,
    ticks: u64,
}

impl Leaving {
    pub fn new(now: Instant) -> Leaving {
        Leaving { began: now, moved: now, ticks: 0 }
    }

    pub fn note_movement(&mut self, now: Instant) {
        self.moved = now;
    }

    pub fn note_worker(&mut self, Usage { ticks, memory }: Usage, now: Instant) {
        let has_run = std::mem::replace(&mut self.ticks, ticks) < ticks;
        if has_run && (now - self.began).as_secs_f64() < memory as f64 / SLOWEST_BYTES_PER_SECOND {
            self.moved = now;
        }
    }

    pub fn is_overdue(&self, now: Instant) -> bool {
        now > self.moved + PATIENCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_worker_is_waited_for_while_it_runs_and_may_have_much_to_save() {
        let tenths_waited = |memory: u64, running_tenths: u64| {
            let began = Instant::now();
            let mut leaving = Leaving::new(began);
            (1..).find(|&tenths| {
                let now = began + Duration::from_millis(100 * tenths);
                leaving.note_worker(Usage { ticks: tenths.min(running_tenths), memory }, now);
                leaving.is_overdue(now)
            })
        };
        assert_eq!(tenths_waited(5_000_000, u64::MAX), Some(17));
        assert_eq!(tenths_waited(200_000_000, 0), Some(15));
        assert_eq!(tenths_waited(200_000_000, 50), Some(65));
        assert_eq!(tenths_waited(200_000_000, u64::MAX), Some(114));
    }
}
