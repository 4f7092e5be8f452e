//! Advises a larger grain when a long job spends most of its time starting microtasks and folding their output.
//!
//! The run's statistics give a microtask's mean steps and time. They cannot tell a program's real work from what it
//! repeats in every piece, such as clearing and outputting a histogram. So a few pieces run again on the interpreter,
//! first apart and then as one, and the steps that joining them saves are the fixed steps of a microtask.

use std::sync::Arc;
use std::time::Duration;

use cmm_job::{Engine, Job};
use cmm_protocol::Report;
use cmm_vm::Executable;

use crate::cpu::{Code, Runner};
use crate::stats::EngineStats;
use crate::warning::Warning;

/// A job is long once it has passed both of these. The steps rule out one that has only waited, as for a kernel to build.
const LONG_TIME: Duration = Duration::from_secs(2);
const LONG_STEPS: u64 = 1_000_000_000;

/// What an engine does for a microtask outside its code takes about as long as this many steps.
const START_STEPS: f64 = 40.0;

/// A step's usual time in scalar machine code, and the least that it takes in any code.
const STEP_NANOS: f64 = 0.2;
const MIN_STEP_NANOS: f64 = 0.01;

/// Microtasks that take less than this have too little to gain for a change of their results.
const MIN_MICROTASK_NANOS: f64 = 4.0;

/// The advised grain gives a microtask this many times more work than overhead.
const WORK_PER_OVERHEAD: f64 = 20.0;

/// The advised grain is at least this many times the job's, and leaves at least so many microtasks to share out.
const MIN_FACTOR: u64 = 10;
const MIN_MICROTASKS: u64 = 100;

/// The sample takes a fraction of a second.
const MAX_SAMPLE_PIECES: u64 = 256;
const MAX_SAMPLE_STEPS: u64 = 40_000_000;

/// The mean cost of a job's microtasks.
#[derive(Clone, Copy, Debug)]
struct MeanCost {
    nanos: f64,
    steps: f64,
    /// Those of the steps that do not grow with the grain.
    fixed_steps: f64,
}

/// Whether a run has gone on for long enough to be advised.
pub(super) fn is_long(elapsed: Duration, steps: u64) -> bool {
    elapsed >= LONG_TIME && steps >= LONG_STEPS
}

/// The advice for a job that these engines have worked on, if there is any.
pub(super) fn advise(job: &Job, engines: &[EngineStats]) -> Option<Warning> {
    let grain = job.adjustable_grain()?;
    let max_factor = job.pieces().min((job.span().end - job.span().start) / MIN_MICROTASKS);
    let microtasks: u64 = engines.iter().map(|engine| engine.microtasks).sum();
    if max_factor < MIN_FACTOR || microtasks == 0 {
        return None;
    }
    let steps = engines.iter().map(|engine| engine.steps as f64).sum::<f64>() / microtasks as f64;
    let nanos = engines.iter().map(|engine| engine.busy.as_nanos() as f64).sum::<f64>() / microtasks as f64;
    let cost = MeanCost { nanos, steps, fixed_steps: fixed_steps(job, steps)? };
    Some(Warning::SmallGrain { better: grain.checked_mul(factor(cost, max_factor)?)? })
}

/// The power of ten, up to `max_factor`, by which the grain should grow, if most of the time is overhead.
fn factor(MeanCost { nanos, steps, fixed_steps }: MeanCost, max_factor: u64) -> Option<u64> {
    let work = (steps - fixed_steps).max(1.0);
    // Set-up that runs once for many microtasks is charged to each in steps, but takes none of their time.
    let is_repeated = nanos >= fixed_steps * MIN_STEP_NANOS;
    let overhead = START_STEPS + if is_repeated { fixed_steps } else { 0.0 };
    if overhead <= work || nanos < MIN_MICROTASK_NANOS.max(2.0 * work * STEP_NANOS) {
        return None;
    }
    let wanted = (WORK_PER_OVERHEAD * overhead / work).log10().ceil() as u32;
    Some(10_u64.pow(wanted.min(max_factor.checked_ilog10()?))).filter(|&factor| factor >= MIN_FACTOR)
}

/// Measures the steps that a microtask takes whatever its grain, if microtasks of `mean_steps` are short enough for that.
fn fixed_steps(job: &Job, mean_steps: f64) -> Option<f64> {
    let affordable = (MAX_SAMPLE_STEPS as f64 / 2.0 / mean_steps) as u64;
    let count = affordable.min(MAX_SAMPLE_PIECES).min(job.pieces() - 1);
    if count < 2 {
        return None;
    }
    let steps = |joined| steps_of(&job.sample(count, joined).ok()?);
    Some(steps(false)?.saturating_sub(steps(true)?) as f64 / (count - 1) as f64)
}

/// Interprets a job on this thread. It gives nothing for one that fails or is too long for a sample.
fn steps_of(job: &Job) -> Option<u64> {
    let code = Code { engine: Engine::Interp, executable: Executable::interpreter(Arc::clone(job.module())) };
    let (mut runner, mut steps) = (Runner::new(job, code), 0_u64);
    runner.assign(job.span(), Vec::new());
    while !runner.is_idle() {
        let mut report = Report::<Job>::default();
        runner.work(MAX_SAMPLE_STEPS.checked_sub(steps).filter(|left| *left > 0)?, true, &mut report, &mut 0).ok()?;
        if report.failed.is_some() {
            return None;
        }
        steps = steps.saturating_add(report.steps);
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::support::job;

    const HISTOGRAM: &str =
        "int[100] bins; for (int i := rangeLowerBound; i < rangeUpperBound; i++) { bins[random(100)]++; } <<bins;";

    #[test]
    fn a_larger_grain_is_advised_only_where_overhead_takes_most_of_the_time() {
        for (why, [nanos, steps, fixed_steps], max_factor, expected) in [
            ("a trivial loop", [10.0, 30.0, 15.0], 1 << 30, Some(100)),
            ("the same, but cheap to start", [1.0, 30.0, 15.0], 1 << 30, None),
            ("a histogram for each piece", [400.0, 1050.0, 1000.0], 1 << 30, Some(1000)),
            ("the same in a job with few pieces", [400.0, 1050.0, 1000.0], 999, Some(100)),
            ("the same with too few", [400.0, 1050.0, 1000.0], 9, None),
            ("slow steps of real work", [2000.0, 1000.0, 30.0], 1 << 30, None),
            ("a time that the work explains", [30.0, 300.0, 200.0], 1 << 30, None),
            ("set-up that runs once", [150.0, 1e6 + 200.0, 1e6], 1 << 30, None),
            ("set-up that runs each time", [2e5, 1e6 + 200.0, 1e6], 1 << 30, Some(1_000_000)),
        ] {
            assert_eq!(factor(MeanCost { nanos, steps, fixed_steps }, max_factor), expected, "{why}");
        }
    }

    /// The grain that is advised if each microtask has taken as many steps as the first, and a microsecond.
    fn advised(source: &str, settings: &str) -> Option<u64> {
        let job = job(source, settings);
        let steps = steps_of(&job.alone(0, false).unwrap()).unwrap();
        let engine = EngineStats { name: String::new(), microtasks: 1, steps, busy: Duration::from_micros(1) };
        advise(&job, &[engine]).map(|warning| match warning {
            Warning::SmallGrain { better } => better,
            other => panic!("{other:?}"),
        })
    }

    #[test]
    fn the_sample_tells_a_piece_s_own_steps_from_those_of_its_items() {
        assert_eq!(advised(HISTOGRAM, "runs=1000000000 columns=100 reduce=sum"), Some(1000));
        assert_eq!(advised(HISTOGRAM, "range=-5..1e9 grain=2"), Some(2000));
        assert_eq!(advised(HISTOGRAM, "runs=1000000000 grain=1000"), None);
        let busy = HISTOGRAM.replace("bins[random(100)]++;", "for (int j; j < 30; j++) { bins[random(100)]++; }");
        assert_eq!(advised(&busy, "runs=1000000000"), None);
    }

    #[test]
    fn a_job_that_cannot_or_will_not_take_another_grain_is_not_advised() {
        assert_eq!(advised("<<rangeLowerBound;", "range=0..1e9"), None);
        assert_eq!(advised("<<rangeUpperBoundD;", "range=0..1 grain=1e-9"), None);
        for settings in ["runs=1000000000 grain=1", "runs=1000000000 only=0", "runs=999"] {
            assert_eq!(advised(HISTOGRAM, settings), None, "{settings}");
        }
    }
}
