//! What the scheduler knows of one worker, and how much work suits its measured speed.

use std::time::Duration;

use crate::messages::{SizeFilter, Throttle, WorkerProfile};
use crate::ranges::RangeSet;

/// A span is at most this many times the last, as a few cheap microtasks prove little about the next.
const GROWTH: u64 = 16;

/// A span is sized to give about this many bytes of results at most, so that all workers' spans fit the bound.
const SPAN_BYTES: u64 = 512 << 10;

/// Shorter stretches of work say more about the clock than about the worker.
const MIN_MEASURABLE: Duration = Duration::from_micros(500);

pub(crate) struct Worker {
    pub profile: WorkerProfile,
    /// Its unfinished microtasks.
    pub held: RangeSet,
    pub capacity: u64,
    /// The microtasks that an ordinary worker needs at once to fill its lanes.
    pub min_span: u64,
    pub throttle: Throttle,
    /// It has been asked to give everything back, and has not yet.
    pub evacuating: bool,
    /// It is evacuating so that another microtask can have a turn.
    pub is_yielding: bool,
    /// Its last report had a resume point that was not asked for.
    pub has_saved_unasked: bool,
    /// About the steps that its first microtask has taken, here and elsewhere.
    pub steps_taken: u64,
    /// It is wide and gets no more work, as others have proved faster at what is left.
    pub is_parked: bool,
    /// It has said that it will leave.
    pub is_draining: bool,
    pub owes_snapshots: bool,
    /// In steps per second.
    pub speed: u64,
    pub measurements: u32,
    /// The microtasks that it has lately finished in a second, rounded down.
    pub rate: u32,
    /// How many microtasks are thought to take its span time.
    pub span: u64,
    /// The time and the bytes since it last finished a microtask.
    since_last_end: (Duration, u64),
}

impl Worker {
    pub fn new(profile: WorkerProfile) -> Self {
        Worker {
            profile,
            held: RangeSet::default(),
            capacity: if profile.wide { 0 } else { 1 },
            min_span: 1,
            throttle: Throttle::Open,
            evacuating: false,
            is_yielding: false,
            has_saved_unasked: false,
            steps_taken: 0,
            is_parked: false,
            is_draining: false,
            owes_snapshots: false,
            speed: profile.speed,
            measurements: 0,
            rate: 0,
            span: 1,
            since_last_end: (Duration::ZERO, 0),
        }
    }

    pub fn wants_work(&self) -> bool {
        self.held.len() < self.capacity && !self.evacuating && !self.is_parked && !self.is_draining
    }

    pub fn takes(&self, large: bool) -> bool {
        self.profile.size_filter != if large { SizeFilter::Small } else { SizeFilter::Large }
    }

    /// Learns from a report.
    pub fn measure(&mut self, busy: Duration, steps: u64, finished: u64, bytes: u64) {
        if busy >= MIN_MEASURABLE && steps > 0 {
            self.speed = (steps as f64 / busy.as_secs_f64()) as u64;
            self.measurements = self.measurements.saturating_add(1);
        }
        let (time, bytes) = (self.since_last_end.0.saturating_add(busy), self.since_last_end.1.saturating_add(bytes));
        self.since_last_end = if finished == 0 { (time, bytes) } else { (Duration::ZERO, 0) };
        self.rate = (finished as f64 / time.max(MIN_MEASURABLE).as_secs_f64()) as u32;
        // How many times what was done would fit a span. A microtask that is still running can only make it shorter.
        let by_time = self.profile.span_time.as_secs_f64() / time.as_secs_f64().max(1e-9);
        let times = by_time.min(SPAN_BYTES as f64 / bytes.max(1) as f64);
        let most = if finished == 0 { self.span } else { self.span.saturating_mul(GROWTH) };
        self.span = ((finished.max(1) as f64 * times) as u64).clamp(1, most);
    }

    /// How many microtasks to give it, when so many are free and so many workers could take them.
    pub fn span_size(&self, free: u64, workers: usize) -> u64 {
        let missing = self.capacity - self.held.len();
        // Spans shrink towards the end of the job, so that all workers end together.
        let share = free.div_ceil(2 * workers as u64);
        let filling = self.min_span.min(free.div_ceil(workers as u64));
        // A few microtasks past a whole number of gangs would take as long as one more gang.
        let whole_gangs = self.span.min(share) / self.min_span * self.min_span;
        if self.profile.wide { missing } else { whole_gangs.max(missing).max(filling) }
    }

    /// How many microtasks it should keep, if it has more than its share: they have turned out heavier than those
    /// that its span was sized by, or others have nothing left to do.
    pub fn surplus(&self, others_are_idle: bool) -> Option<u64> {
        let held = self.held.len();
        let span = self.span.max(self.min_span);
        let keep = if self.profile.wide {
            held
        } else if held / 2 > span {
            span
        } else if others_are_idle && held > self.span / 4 {
            held.div_ceil(2)
        } else {
            held
        };
        (keep < held).then_some(keep)
    }
}
