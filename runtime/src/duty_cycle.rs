//! Holds workers to a share of the time, by a rest after each slice of work.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// A smaller share would leave a worker silent for so long that it seems to hang.
const MIN_SHARE: f64 = 0.001;

/// The share of the time that each worker may work for. It starts at 1, and any thread can change it.
#[derive(Clone, Debug)]
pub struct DutyCycle(Arc<AtomicU64>);

impl Default for DutyCycle {
    fn default() -> Self {
        DutyCycle(Arc::new(AtomicU64::new(1_f64.to_bits())))
    }
}

impl DutyCycle {
    /// Sets the share, up to 1.
    pub fn set(&self, share: f64) {
        let share = if share.is_nan() { 1.0 } else { share.clamp(MIN_SHARE, 1.0) };
        self.0.store(share.to_bits(), Ordering::Relaxed);
    }

    /// Whether workers never rest.
    pub(crate) fn is_full(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 1_f64.to_bits()
    }

    /// How long to rest after so much work.
    pub(crate) fn rest_after(&self, busy: Duration) -> Duration {
        busy.mul_f64(1.0 / f64::from_bits(self.0.load(Ordering::Relaxed)) - 1.0)
    }
}
