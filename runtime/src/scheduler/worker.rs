//! What the scheduler knows of one worker, and how much work suits its measured speed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::ranges::RangeSet;
use super::{Intake, Profile, Report, Throttle};

/// A span is at most this many times the last, as a few cheap microtasks prove little about the next.
const GROWTH: u64 = 16;

/// A span is sized to give about this many bytes of results at most, so that all workers' spans fit the bound.
const SPAN_BYTES: u64 = 512 << 10;

/// Shorter stretches of work say more about the clock than about the worker.
const LEAST_MEASURABLE: Duration = Duration::from_micros(500);

pub(super) struct Worker<P, S> {
    pub profile: Profile,
    /// Its unfinished microtasks.
    pub held: RangeSet,
    pub room: u64,
    /// The microtasks that an ordinary worker needs at once to fill its lanes.
    pub min_span: u64,
    pub throttle: Throttle,
    /// It has been asked to give everything back, and has not yet.
    pub evacuating: bool,
    /// That is so that another microtask can have a turn.
    pub gives_way: bool,
    /// Its last report had a bookmark that was not asked for.
    pub has_saved_unasked: bool,
    /// About the steps that its first microtask has taken, here and elsewhere.
    pub taken: u64,
    /// It is wide, and others have proved faster at what is left.
    pub benched: bool,
    /// It has said that it will leave.
    pub leaving: bool,
    pub owes_snapshots: bool,
    pub next_sequence: u64,
    /// Reports that overtook an earlier one.
    pub early: BTreeMap<u64, Report<P, S>>,
    /// In steps per second.
    pub speed: u64,
    pub measurements: u32,
    /// How many microtasks are thought to take its span time.
    pub span: u64,
    /// The time and the bytes since it last finished a microtask.
    unrewarded: (Duration, u64),
}

impl<P, S> Worker<P, S> {
    pub fn new(profile: Profile) -> Self {
        Worker {
            profile,
            held: RangeSet::default(),
            room: if profile.wide { 0 } else { 1 },
            min_span: 1,
            throttle: Throttle::Open,
            evacuating: false,
            gives_way: false,
            has_saved_unasked: false,
            taken: 0,
            benched: false,
            leaving: false,
            owes_snapshots: false,
            next_sequence: 0,
            early: BTreeMap::new(),
            speed: profile.speed,
            measurements: 0,
            span: 1,
            unrewarded: (Duration::ZERO, 0),
        }
    }

    pub fn is_hungry(&self) -> bool {
        self.held.len() < self.room && !self.evacuating && !self.benched && !self.leaving
    }

    pub fn takes(&self, large: bool) -> bool {
        self.profile.intake != if large { Intake::Small } else { Intake::Large }
    }

    /// Learns from a report.
    pub fn measure(&mut self, busy: Duration, steps: u64, finished: u64, bytes: u64) {
        if busy >= LEAST_MEASURABLE && steps > 0 {
            self.speed = (steps as f64 / busy.as_secs_f64()) as u64;
            self.measurements = self.measurements.saturating_add(1);
        }
        let (time, bytes) = (self.unrewarded.0.saturating_add(busy), self.unrewarded.1.saturating_add(bytes));
        self.unrewarded = if finished == 0 { (time, bytes) } else { (Duration::ZERO, 0) };
        // How many times what was done would fit a span. A microtask that is still running can only make it shorter.
        let by_time = self.profile.span_time.as_secs_f64() / time.as_secs_f64().max(1e-9);
        let times = by_time.min(SPAN_BYTES as f64 / bytes.max(1) as f64);
        let most = if finished == 0 { self.span } else { self.span.saturating_mul(GROWTH) };
        self.span = ((finished.max(1) as f64 * times) as u64).clamp(1, most);
    }

    /// How many microtasks to give it, when so many are free and so many workers could take them.
    pub fn appetite(&self, free: u64, workers: usize) -> u64 {
        let missing = self.room - self.held.len();
        // Spans shrink towards the end of the job, so that all workers end together.
        let share = free.div_ceil(2 * workers as u64);
        let filling = self.min_span.min(free.div_ceil(workers as u64));
        if self.profile.wide { missing } else { self.span.min(share).max(missing).max(filling) }
    }

    /// How many microtasks it should keep, if it has more than its share: they have turned out heavier than those
    /// that its span was sized by, or others have nothing left to do.
    pub fn surplus(&self, others_are_idle: bool) -> Option<u64> {
        let held = self.held.len();
        let keep = match () {
            () if self.profile.wide => held,
            () if held / 2 > self.span.max(self.min_span) => self.span.max(self.min_span),
            () if others_are_idle && held > self.span / 4 => held.div_ceil(2),
            () => held,
        };
        (keep < held).then_some(keep)
    }
}
