//! Runs short enough for Oclgrind, which checks each of a kernel's accesses to memory but is thousands of times slower.

use std::time::Duration;

use cmm_gpu::{KernelKind, Options};

use crate::snapshots::compare_at_every_pause;
use crate::support::*;

/// Its lanes start from a template, with a table in the shared buffer and an array of their own.
const SETUP: &str = "
    >>int n;
    char[n + 43] table;
    long[n + 5] own;
    for (int i; i < length(table); i++) { table[i] := char(i); own[i % 5] += i; }
    own[rangeLowerBound % 5] += table[42 - rangeLowerBound];
    <<own, table;";

fn few_lanes(kernel: KernelKind, interleave: bool) -> Options {
    let mut options = options(kernel);
    (options.interleave, options.lanes) = (Some(interleave), Some(4));
    options.slice = Duration::from_micros(100);
    options
}

fn run_and_resume(interleave: bool) {
    let job = Job::of(TOUR);
    for kernel in KERNELS {
        let mut executor = job.executor(&few_lanes(kernel, interleave));
        assert_eq!(executor.kernel(), kernel);
        job.submit(&mut executor, 0..TOUR_CASES);
        let mut outcomes = Outcomes::new();
        finish(&mut executor, &mut outcomes);
        assert_eq!(outcomes.len() as u64, TOUR_CASES);
        job.assert_all_expected(&outcomes);
        for case in [0, 3] {
            assert!(compare_at_every_pause(&job, &mut executor, case, job.expected(case).steps / 5) > 1);
        }
    }
    Job::of(RECURSION).check(&few_lanes(KernelKind::Interpreter, interleave), 1..2);
}

#[test]
fn a_few_interleaved_lanes_run_and_resume_the_whole_language() {
    run_and_resume(true);
}

#[test]
fn a_few_separate_lanes_run_and_resume_the_whole_language() {
    run_and_resume(false);
    // The host adds tables to a buffer that it has begun, which the other test's check for uninitialised values loses.
    for kernel in KERNELS {
        Job::of(SETUP).check(&few_lanes(kernel, false), 0..6);
    }
}
