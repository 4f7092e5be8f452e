//! Chooses between scalar code and kinds of lane code by their measured speed. It has no clock: it is told how long
//! things took.

use std::time::Duration;

/// A shorter stretch of work says more about the clock than about the code.
const MIN_MEASURED: Duration = Duration::from_micros(700);
/// Compiling lane code may take this share of the time that the job is expected to need.
const COMPILING_SHARE: f64 = 0.07;
/// A job that has been run again, or in another round, is expected to need this many times what it has so far.
const REPEATS: f64 = 10.0;
/// Compiling a variant of that may take this share of the time that it is hoped to save.
const SHARE_OF_GAIN: f64 = 0.4;
/// Trying a slower kind again may lose this share of the time, and half as much after each trial that it loses.
const TRIAL_SHARE: f64 = 0.04;
const MAX_HALVINGS: i32 = 3;
/// Microtasks are taken out of their lanes only once these have been the slower so many times in a row. They cannot go
/// back, and one slow measurement may only mean that the thread was not running.
const MEASUREMENTS_BEFORE_LEAVING: u32 = 4;

/// A kind of code, by its number.
pub(super) type Kind = usize;
pub(super) const SCALAR: Kind = 0;

/// Work that has not been measured yet.
#[derive(Clone, Debug, Default)]
struct PendingWork {
    steps: u64,
    /// The steps that full lanes would have taken.
    steps_at_full: f64,
    time: Duration,
}

#[derive(Clone, Debug, Default)]
struct SpeedRecord {
    /// In steps per second, when there is a microtask for every lane.
    speed: Option<f64>,
    /// The same with the microtasks that it has had.
    actual_speed: f64,
    pending: PendingWork,
    /// How long it ran the last time that it was in use, and all the time worked when that ended.
    last_duration: Duration,
    left_at: Duration,
    /// Its measurements in a row that were below the best speed of another kind.
    losses: u32,
    /// The stints in a row that it ended as the slower.
    lost_trials: i32,
}

#[derive(Clone, Debug)]
pub(super) struct CodeSelector {
    records: Vec<SpeedRecord>,
    /// The kind that worked last.
    last: Kind,
    worked: Duration,
    finished: u64,
    setup: Option<Duration>,
    is_repeated: bool,
}

impl Default for CodeSelector {
    fn default() -> Self {
        CodeSelector {
            records: vec![SpeedRecord::default()],
            last: SCALAR,
            worked: Duration::ZERO,
            finished: 0,
            setup: None,
            is_repeated: false,
        }
    }
}

impl CodeSelector {
    /// Adds a kind, which is tried next.
    pub fn add(&mut self) {
        self.records.push(SpeedRecord::default());
    }

    /// A kind has taken so many steps, in which so many microtasks ended.
    pub fn note(&mut self, kind: Kind, steps: u64, finished: u64, time: Duration) {
        self.note_filled(kind, steps, finished, time, 1.0);
    }

    /// The same, where the span had microtasks for only this share of the lanes. That is not held against the kind.
    pub fn note_filled(&mut self, kind: Kind, steps: u64, finished: u64, time: Duration, fill: f64) {
        if kind != self.last {
            let last = &mut self.records[self.last];
            last.left_at = self.worked;
            last.lost_trials = if last.losses > 0 { (last.lost_trials + 1).min(MAX_HALVINGS) } else { 0 };
            (self.records[kind].last_duration, self.records[kind].losses, self.last) = (Duration::ZERO, 0, kind);
        }
        (self.worked, self.finished) = (self.worked + time, self.finished + finished);
        let rival =
            (0..self.records.len()).filter(|other| *other != kind).map(|other| self.speed(other)).fold(0.0, f64::max);
        let record = &mut self.records[kind];
        let is_new_stint = record.last_duration <= record.pending.time;
        record.pending.steps = record.pending.steps.saturating_add(steps);
        record.pending.steps_at_full += steps as f64 / fill;
        record.pending.time += time;
        record.last_duration += time;
        if record.pending.time >= MIN_MEASURED {
            let PendingWork { steps, steps_at_full, time } = std::mem::take(&mut record.pending);
            let (speed, full_speed) = (steps as f64 / time.as_secs_f64(), steps_at_full / time.as_secs_f64());
            let earlier = record.speed.filter(|_| !is_new_stint).map(|full| (record.actual_speed, full));
            let (earlier, earlier_full) = earlier.unwrap_or((speed, full_speed));
            record.actual_speed = 0.75 * earlier + 0.25 * speed;
            record.speed = Some(0.75 * earlier_full + 0.25 * full_speed);
            record.losses = if speed < rival { record.losses + 1 } else { 0 };
        }
    }

    /// In steps per second, or 0 before it has been measured.
    pub fn speed(&self, kind: Kind) -> f64 {
        self.records[kind].speed.unwrap_or(0.0)
    }

    pub fn fastest(&self) -> Kind {
        (0..self.records.len()).max_by(|a, b| self.speed(*a).total_cmp(&self.speed(*b))).unwrap_or(SCALAR)
    }

    /// The kind to go on with, where no microtask is in a lane.
    pub fn choice(&self) -> Kind {
        let is_unmeasured = |kind: &Kind| {
            let record = &self.records[*kind];
            record.speed.is_none() || *kind == self.last && record.last_duration < MIN_MEASURED
        };
        let fastest = self.fastest();
        let is_due = |kind: &Kind| {
            let record = &self.records[*kind];
            let loss = record.last_duration.as_secs_f64() * (1.0 - self.speed(*kind) / self.speed(fastest)).max(0.1);
            let allowed = (self.worked - record.left_at).as_secs_f64() * TRIAL_SHARE / 2_f64.powi(record.lost_trials);
            *kind != self.last && *kind != fastest && loss <= allowed
        };
        let kinds = || 0..self.records.len();
        kinds().find(is_unmeasured).or_else(|| kinds().find(is_due)).unwrap_or(fastest)
    }

    /// The kind for so many microtasks, given the lanes of each kind. If they are too few for the [choice](Self::choice),
    /// it is the measured kind that would end them soonest.
    pub fn choice_for(&self, microtasks: u64, lanes: impl Fn(Kind) -> u64) -> Kind {
        // A gang takes as long however few of its lanes have work.
        let time = |kind: Kind| microtasks.next_multiple_of(lanes(kind)) as f64 / self.speed(kind);
        let (kind, scalar) = (self.choice(), self.speed(SCALAR));
        let share = if self.speed(kind) > scalar { scalar / self.speed(kind) } else { 0.5 };
        if microtasks as f64 >= share * lanes(kind) as f64 {
            return kind;
        }
        (0..self.records.len()).min_by(|a, b| time(*a).total_cmp(&time(*b))).unwrap_or(SCALAR)
    }

    /// Whether the microtasks that are in lanes would do better on scalar code.
    pub fn should_leave_lanes(&self) -> bool {
        let last = &self.records[self.last];
        last.losses >= MEASUREMENTS_BEFORE_LEAVING && self.speed(SCALAR) > last.actual_speed
    }

    /// All the time so far may have gone into the set-up, which lanes will have to run too, and says nothing of the rest.
    pub fn note_setup(&mut self) {
        if self.setup.is_none() && self.records.len() == 1 {
            *self = CodeSelector { setup: Some(self.worked), ..CodeSelector::default() };
        }
    }

    /// What it knows so far is of an earlier run or round.
    pub fn note_repeat(&mut self) {
        self.is_repeated = true;
    }

    /// In seconds, when so many microtasks are left. What has been done counts too, as a job of many rounds, or one that
    /// is run again, does not show what is to come.
    fn expected_time(&self, remaining: u64) -> f64 {
        let repeats = if self.is_repeated { REPEATS } else { 1.0 };
        self.worked.as_secs_f64() * (repeats + remaining as f64 / self.finished.max(1) as f64)
    }

    /// Whether to compile the first lane code, at this cost, when so many microtasks are left.
    pub fn repays_lanes(&self, cost: Duration, remaining: u64) -> bool {
        let cost = cost + self.setup.unwrap_or_default();
        let is_known = self.records[SCALAR].speed.is_some() && 3 * self.worked >= cost;
        is_known && cost.as_secs_f64() <= COMPILING_SHARE * self.expected_time(remaining)
    }

    /// Whether to compile code that may save this share of a kind's time.
    pub fn repays_variant(&self, kind: Kind, saving: f64, cost: Duration, remaining: u64) -> bool {
        let gain = 1.0 - (1.0 - saving) * self.speed(self.fastest()) / self.speed(kind);
        let is_measured = self.records.iter().all(|record| record.speed.is_some());
        is_measured && cost.as_secs_f64() <= SHARE_OF_GAIN * gain * self.expected_time(remaining)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLICE: Duration = Duration::from_millis(2);

    /// Runs slices on the kinds that the selector chooses, and counts those of each.
    fn run(selector: &mut CodeSelector, speeds: &[u64], slices: usize) -> Vec<usize> {
        let mut counts = vec![0; speeds.len()];
        for _ in 0..slices {
            let kind = selector.choice();
            selector.note(kind, speeds[kind], 1, SLICE);
            counts[kind] += 1;
        }
        counts
    }

    fn with_kinds(count: usize) -> CodeSelector {
        let mut selector = CodeSelector::default();
        (1..count).for_each(|_| selector.add());
        selector
    }

    #[test]
    fn the_fastest_kind_gets_nearly_all_the_time() {
        for (speeds, fastest) in [([100, 500, 300], 1), ([100, 20, 90], 0), ([100, 20, 900], 2)] {
            let counts = run(&mut with_kinds(3), &speeds, 1000);
            assert!(counts[fastest] >= 930 && counts.iter().all(|count| *count >= 2), "{speeds:?}: {counts:?}");
        }
    }

    #[test]
    fn a_kind_that_has_lost_takes_over_once_the_work_suits_it() {
        let mut selector = with_kinds(2);
        run(&mut selector, &[100, 50], 1000);
        assert!(run(&mut selector, &[100, 400], 1000)[1] >= 850);
    }

    #[test]
    fn one_slow_measurement_does_not_empty_the_lanes() {
        let mut selector = with_kinds(2);
        selector.note(SCALAR, 100, 0, SLICE);
        for steps in [0, 400, 0, 0, 0, 400, 10, 10, 10] {
            selector.note(1, steps, 0, SLICE);
            assert!(!selector.should_leave_lanes());
        }
        selector.note(1, 10, 0, SLICE);
        assert!(selector.should_leave_lanes());
    }

    #[test]
    fn a_short_span_does_not_make_the_widest_kind_seem_slow() {
        let mut selector = with_kinds(3);
        run(&mut selector, &[10, 60, 120], 30);
        (0..20).for_each(|_| selector.note_filled(2, 30, 0, SLICE, 0.25));
        assert!(selector.fastest() == 2 && !selector.should_leave_lanes());
        // One microtask is left, and scalar code would run it faster.
        (0..20).for_each(|_| selector.note_filled(2, 4, 0, SLICE, 0.25));
        assert!(selector.should_leave_lanes());
    }

    #[test]
    fn microtasks_that_are_too_few_to_try_a_wider_kind_stay_in_the_narrower() {
        let (mut selector, lanes) = (with_kinds(2), |kind| [1, 16, 32][kind]);
        run(&mut selector, &[10, 60], 2);
        selector.add();
        assert_eq!([16, 15, 3, 2].map(|microtasks| selector.choice_for(microtasks, lanes)), [2, 1, 1, SCALAR]);
    }

    #[test]
    fn only_a_job_with_enough_ahead_repays_compiling() {
        let (mut selector, cost) = (CodeSelector::default(), Duration::from_millis(5));
        assert!(!selector.repays_lanes(cost, u64::MAX), "nothing is known yet");
        selector.note(SCALAR, 1000, 100, SLICE);
        assert!(selector.repays_lanes(cost, 10_000));
        assert!(!selector.repays_lanes(cost, 1000));
        assert!(!selector.repays_lanes(10 * cost, u64::MAX), "the estimate rests on too little");
        selector.note_setup();
        selector.note(SCALAR, 1000, 10_000, SLICE);
        assert!(!selector.repays_lanes(cost, 100_000), "the first microtasks were slow only for their set-up");
    }

    #[test]
    fn a_variant_is_compiled_only_if_it_could_be_the_fastest() {
        let (mut selector, cost) = (with_kinds(2), Duration::from_millis(5));
        run(&mut selector, &[100, 60], 2);
        assert!(!selector.repays_variant(1, 0.3, cost, u64::MAX));
        assert!(selector.repays_variant(1, 0.6, cost, 1000));
        assert!(!selector.repays_variant(1, 0.6, cost, 10));
    }
}
