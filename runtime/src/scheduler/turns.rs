//! Lets the last long microtasks take turns, when they are more than the workers but fewer than twice as many.
//!
//! Run to their ends, 17 such microtasks would take 16 workers as long as 32. With turns they all end at about one time.

use std::collections::BTreeSet;

use super::worker::Worker;

/// A microtask gives way once it leads a waiting one by this part of its own steps, and by so many spans' time.
const LEAD_PARTS: u64 = 16;
const LEAD_SPANS: f64 = 4.0;

/// One that has taken this many times the usual steps is of the long kind that a job ends with, and never gives way.
const OUTLIER: f64 = 1.1;

#[derive(Default)]
pub(super) struct Turns {
    /// Those that have given way, by their steps.
    resting: BTreeSet<(u64, u64)>,
    /// How many microtasks have ended, and their steps.
    ended: (u64, f64),
}

impl Turns {
    pub fn note_ends(&mut self, microtasks: u64, steps: u64) {
        self.ended = (self.ended.0 + microtasks, self.ended.1 + steps as f64);
    }

    pub fn resting(&self) -> u64 {
        self.resting.len() as u64
    }

    pub fn rest(&mut self, microtask: u64, steps: u64) {
        self.resting.insert((steps, microtask));
    }

    /// Takes the resting microtask that is furthest behind.
    pub fn wake(&mut self) -> Option<u64> {
        self.resting.pop_first().map(|(_, microtask)| microtask)
    }

    /// The steps of the resting microtask that so many others come before.
    pub fn steps_of_resting(&self, place: usize) -> Option<u64> {
        self.resting.iter().nth(place).map(|&(steps, _)| steps)
    }

    /// Whether a worker's microtask should give way to one that has taken so many steps.
    pub fn should_give_way<P, S>(&self, worker: &Worker<P, S>, waiting: u64) -> bool {
        let least_lead = worker.speed as f64 * worker.profile.span_time.as_secs_f64() * LEAD_SPANS;
        let is_usual = self.ended.0 == 0 || (worker.taken as f64) < OUTLIER * self.ended.1 / self.ended.0 as f64;
        is_usual && worker.taken.saturating_sub(waiting) > (worker.taken / LEAD_PARTS).max(least_lead as u64)
    }
}
