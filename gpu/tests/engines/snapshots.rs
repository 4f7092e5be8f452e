//! Microtasks move between the CPU and the kernels, and every engine writes the same snapshot.

use cmm_gpu::{Executor, KernelKind};

use crate::support::*;

/// Pauses a microtask every `stride` steps, compares the device's snapshot with the CPU's, and resumes from that.
pub fn compare_at_every_pause(job: &Job, executor: &mut Executor, microtask: u64, stride: u64) -> usize {
    let (mut from, mut target) = (None, 0);
    for pauses in 0.. {
        let expected = job.on_cpu(microtask, from.as_ref(), target);
        match from {
            Some(snapshot) => job.resume(executor, snapshot),
            None => job.submit(executor, microtask..microtask + 1),
        }
        executor.set_target(Some(target));
        let mut outcomes = Outcomes::new();
        finish(executor, &mut outcomes);
        assert_same(&outcomes[&microtask], &expected, microtask);
        let End::Paused(snapshot) = expected.end else { return pauses };
        (from, target) = (Some(snapshot), expected.steps + stride);
    }
    unreachable!("every case ends")
}

#[test]
fn a_pause_gives_the_bytes_that_the_cpu_writes() {
    let job = Job::of(TOUR);
    for kernel in KERNELS {
        let mut executor = job.executor(&options(kernel));
        let stride = |case| job.expected(case).steps / 60;
        let pauses = (0..TOUR_CASES).map(|case| compare_at_every_pause(&job, &mut executor, case, stride(case)));
        assert!(pauses.sum::<usize>() > 200);
    }
}

#[test]
fn a_pause_deep_in_a_recursion_gives_them_too() {
    let job = Job::of(RECURSION);
    let mut executor = job.executor(&options(KernelKind::Interpreter));
    for (case, stride) in [(0, 500), (1, 50), (2, 200_000)] {
        assert!(compare_at_every_pause(&job, &mut executor, case, stride) > 2);
    }
}

#[test]
fn copies_taken_between_any_two_launches_go_on_on_the_cpu() {
    let job = Job::of(TOUR);
    let expected: Vec<_> = (0..TOUR_CASES).map(|case| job.expected(case)).collect();
    for kernel in KERNELS {
        let mut executor = job.executor(&shortest_slices(kernel));
        job.submit(&mut executor, 0..TOUR_CASES);
        let (mut outcomes, mut copies) = (Outcomes::new(), 0);
        while executor.pending() > 0 {
            step(&mut executor, &mut outcomes);
            for snapshot in executor.snapshots().unwrap() {
                let case = snapshot.identity().microtask;
                job.assert_goes_on(&outcomes[&case].output, &snapshot, &expected[case as usize]);
                copies += 1;
            }
        }
        assert!(copies > 100);
        job.assert_all_expected(&outcomes);
    }
}

#[test]
fn suspended_microtasks_go_back_and_forth_between_the_kernels() {
    let job = Job::of(TOUR);
    let mut executors = KERNELS.map(|kernel| job.executor(&shortest_slices(kernel)));
    let mut outcomes = Outcomes::new();
    job.submit(&mut executors[0], 0..TOUR_CASES);
    // Bulk work starts over on each move, so the stays must grow for the microtasks to end.
    for stay in 1.. {
        (0..stay).for_each(|_| step(&mut executors[0], &mut outcomes));
        let snapshots = executors[0].suspend().unwrap();
        assert_eq!(executors[0].pending(), 0);
        if snapshots.is_empty() {
            assert!(stay > 5);
            break;
        }
        executors.reverse();
        snapshots.into_iter().for_each(|snapshot| job.resume(&mut executors[0], snapshot));
    }
    assert_eq!(outcomes.len() as u64, TOUR_CASES);
    job.assert_all_expected(&outcomes);
}

#[test]
fn a_snapshot_of_another_program_is_refused() {
    let End::Paused(snapshot) = Job::of(TOUR).on_cpu(1, None, 1000).end else { panic!("it does not pause") };
    let job = Job::of(RECURSION);
    let refusal = job.executor(&options(KernelKind::Interpreter)).resume(snapshot, &job.parameters(1));
    assert!(matches!(refusal, Err(cmm_gpu::Error::Snapshot(_))), "{refusal:?}");
}
