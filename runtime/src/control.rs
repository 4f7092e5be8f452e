//! Stopping a run from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Lets any thread stop a run. A request stays, so a later run needs a new one.
#[derive(Clone, Debug, Default)]
pub struct Control {
    pause: Arc<AtomicBool>,
    cancel: Arc<AtomicBool>,
}

impl Control {
    /// Asks the run to end with a state to resume from.
    pub fn pause(&self) {
        self.pause.store(true, Ordering::Relaxed);
    }

    /// Asks the run to end at once, with [`RunError::Cancelled`](crate::RunError::Cancelled).
    pub fn cancel(&self) {
        self.cancel.store(true, Ordering::Relaxed);
    }

    pub(crate) fn wants_pause(&self) -> bool {
        self.pause.load(Ordering::Relaxed)
    }

    pub(crate) fn wants_cancel(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }
}
