//! Which microtasks an executor runs, holds and drops.

use cmm_gpu::{Executor, KernelKind};

use crate::support::*;

/// Microtasks from 100,000 on never end.
fn job() -> Job {
    Job::of("<<rangeLowerBound; while (rangeLowerBound >= 100000) { <<1; }")
}

fn executor(job: &Job) -> Executor {
    let mut options = shortest_slices(KernelKind::Interpreter);
    options.lanes = Some(4);
    job.executor(&options)
}

#[test]
fn a_lane_runs_many_short_microtasks_in_a_launch() {
    let job = job();
    let mut options = options(KernelKind::Interpreter);
    (options.lanes, options.slice) = (Some(4), std::time::Duration::from_secs(60));
    let mut executor = job.executor(&options);
    let (mut outcomes, mut next, mut launches) = (Outcomes::new(), 0, 0);
    while outcomes.len() < 5000 {
        let end = 5000.min(next + executor.wanted() as u64);
        job.submit(&mut executor, next..end);
        step(&mut executor, &mut outcomes);
        (next, launches) = (end, launches + 1);
    }
    assert!(launches < 30, "{launches} launches");
    finish(&mut executor, &mut outcomes);
    job.assert_all_expected(&outcomes);
}

#[test]
fn a_low_microtask_runs_although_endless_ones_fill_the_lanes() {
    let job = job();
    let mut executor = executor(&job);
    let mut outcomes = Outcomes::new();
    job.submit(&mut executor, 100_000..100_010);
    step(&mut executor, &mut outcomes);
    job.submit(&mut executor, 5..6);
    step(&mut executor, &mut outcomes);
    assert_eq!(outcomes[&5].end, End::Finished);
    assert_eq!(executor.pending(), 10);
}

#[test]
fn cancelling_drops_running_and_waiting_microtasks() {
    let job = job();
    let mut executor = executor(&job);
    job.submit(&mut executor, 100_000..100_010);
    step(&mut executor, &mut Outcomes::new());
    executor.cancel_above(100_006);
    assert_eq!(executor.pending(), 7);
    executor.cancel_above(100_001);
    let mut outcomes = Outcomes::new();
    step(&mut executor, &mut outcomes);
    assert!(outcomes.keys().eq(&[100_000, 100_001]));
}

#[test]
fn held_microtasks_wait_and_then_go_on() {
    let job = job();
    let mut executor = executor(&job);
    job.submit(&mut executor, 100_000..100_003);
    step(&mut executor, &mut Outcomes::new());
    job.submit(&mut executor, 100_003..100_004);
    for (last, expected) in [(Some(100_000), 1), (None, 4)] {
        executor.hold_above(last);
        assert_eq!(executor.run_slice().unwrap().reports().len(), expected);
    }
}
