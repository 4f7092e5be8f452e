//! Lets the last long microtasks take turns, when they are more than the workers but fewer than twice as many.
//!
//! Run to their ends, 17 such microtasks would take 16 workers as long as 32. With turns they all end at about one time.

use std::collections::BTreeSet;

use crate::worker::Worker;

/// A microtask yields once it leads a waiting one by a sixteenth of its own steps, and by four spans' time.
const LEAD_PARTS: u64 = 16;
const LEAD_SPANS: f64 = 4.0;

/// One that has taken this many times the usual steps is of the long kind that a job ends with, and never yields.
const OUTLIER: f64 = 1.1;

#[derive(Default)]
pub(crate) struct Rotation {
    /// Those that have yielded, by their steps.
    suspended: BTreeSet<(u64, u64)>,
    /// How many microtasks have ended, and their steps.
    ended: (u64, f64),
}

impl Rotation {
    pub fn note_ends(&mut self, microtasks: u64, steps: u64) {
        self.ended = (self.ended.0 + microtasks, self.ended.1 + steps as f64);
    }

    pub fn suspended(&self) -> u64 {
        self.suspended.len() as u64
    }

    pub fn suspend(&mut self, microtask: u64, steps: u64) {
        self.suspended.insert((steps, microtask));
    }

    /// Takes the suspended microtask that is furthest behind.
    pub fn resume_next(&mut self) -> Option<u64> {
        self.suspended.pop_first().map(|(_, microtask)| microtask)
    }

    /// The steps of the suspended microtask that so many others come before.
    pub fn steps_of_suspended(&self, position: usize) -> Option<u64> {
        self.suspended.iter().nth(position).map(|&(steps, _)| steps)
    }

    /// Whether a worker's microtask should yield to one that has taken so many steps.
    pub fn should_yield(&self, worker: &Worker, waiting: u64) -> bool {
        let min_lead = worker.speed as f64 * worker.profile.span_time.as_secs_f64() * LEAD_SPANS;
        let is_usual = self.ended.0 == 0 || (worker.steps_taken as f64) < OUTLIER * self.ended.1 / self.ended.0 as f64;
        is_usual && worker.steps_taken.saturating_sub(waiting) > (worker.steps_taken / LEAD_PARTS).max(min_lead as u64)
    }
}
