//! Runs short enough for Oclgrind, which checks each of a kernel's accesses to memory but is a thousand times slower.

use cmm_gpu::{KernelKind, Options};

use crate::snapshots::compare_at_every_pause;
use crate::support::*;

/// Eight lanes in one tile, or three side by side.
fn layouts(kernel: KernelKind) -> [Options; 2] {
    [(true, 8), (false, 3)].map(|(interleave, lanes)| {
        let mut options = options(kernel);
        (options.interleave, options.lanes) = (Some(interleave), Some(lanes));
        options
    })
}

#[test]
fn a_few_lanes_run_and_resume_the_whole_language() {
    let job = Job::of(TOUR);
    for options in KERNELS.into_iter().flat_map(layouts) {
        job.check(&options, 0..TOUR_CASES);
        let mut executor = job.executor(&options);
        for case in [1, 3, 7] {
            assert!(compare_at_every_pause(&job, &mut executor, case, job.expected(case).steps / 5) > 1);
        }
    }
}

#[test]
fn a_few_lanes_recurse() {
    for options in layouts(KernelKind::Interpreter) {
        Job::of(RECURSION).check(&options, 0..2);
    }
}
