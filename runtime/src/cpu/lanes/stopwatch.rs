//! Times work by the thread's own processor time, which other programs on a busy machine do not lengthen.

use std::time::Duration;
#[cfg(not(unix))]
use std::time::Instant as Clock;

// Windows counts a thread's time in ticks that are longer than a slice.
#[cfg(unix)]
use cpu_time::ThreadTime as Clock;

pub(in crate::cpu) struct Stopwatch(Clock);

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch(Clock::now())
    }

    pub fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }
}
