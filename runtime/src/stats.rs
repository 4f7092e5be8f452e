//! What the engines and providers did in a run.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// What one engine did in this run. Work that a trap made needless, or that lanes had to start again, is included.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EngineStats {
    /// The engine's name, followed by its device's in brackets if it has one.
    pub name: String,
    /// The microtasks that ended on it.
    pub microtasks: u64,
    /// The steps that it took.
    pub steps: u64,
    /// How long it worked, in all its threads together.
    pub busy: Duration,
}

/// The work done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The steps of the whole job, earlier runs included. After a trap: of that microtask and those below it.
    pub steps: u64,
    /// The engines of this machine that took part.
    pub engines: Vec<EngineStats>,
    /// What lanes did, if the JIT took part on one of its threads.
    pub lanes: Option<LaneStats>,
    /// The microtasks that ended on each provider that took part, by its name.
    pub providers: BTreeMap<String, u64>,
    /// How many times a running microtask went from one engine or provider to another.
    pub moved: u64,
}

/// What lanes did on this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneStats {
    /// The microtasks that ended in them.
    pub microtasks: u64,
    /// The steps that they took.
    pub steps: u64,
    /// The steps that they would have taken, had every lane always been at work.
    pub capacity: u64,
    /// The width of their registers.
    pub bits: u32,
    /// The most lanes that a thread had.
    pub lanes: usize,
    /// Why scalar code was last chosen over them, if it was.
    pub objection: Option<String>,
}

impl LaneStats {
    pub(crate) fn add(&mut self, later: LaneStats) {
        self.microtasks += later.microtasks;
        self.steps = self.steps.saturating_add(later.steps);
        self.capacity = self.capacity.saturating_add(later.capacity);
        (self.bits, self.lanes) = (self.bits.max(later.bits), self.lanes.max(later.lanes));
        self.objection = later.objection.or(self.objection.take());
    }
}

impl fmt::Display for LaneStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lanes == 0 {
            return write!(f, "not used, as {}", self.objection.as_deref().unwrap_or(TOO_SHORT));
        }
        let full = 100.0 * self.steps as f64 / self.capacity.max(self.steps).max(1) as f64;
        write!(f, "{} microtasks, {} at once in {} bits, {full:.0}% full", self.microtasks, self.lanes, self.bits)?;
        match &self.objection {
            Some(objection) => write!(f, "; scalar code took over at times, as {objection}"),
            None => Ok(()),
        }
    }
}

const TOO_SHORT: &str = "the job has too few microtasks, or is too short, to repay compiling them";
