//! Lanes get the memory that their microtasks need, and only what the device cannot hold goes back to the CPU.

use cmm_gpu::KernelKind;

use crate::support::*;

/// A case of the tour that copies an array of about 1 MB.
const LARGE_COPY: u64 = 5 + 11 * TOUR_CASES;

#[test]
fn lanes_become_fewer_and_larger_when_memory_is_tight() {
    let job = Job::of(TOUR);
    for kernel in KERNELS {
        let mut options = options(kernel);
        options.memory = Some(6 << 20);
        let mut executor = job.executor(&options);
        assert_eq!(executor.lanes(), 64);
        job.submit(&mut executor, LARGE_COPY - 5..LARGE_COPY + 3);
        let mut outcomes = Outcomes::new();
        finish(&mut executor, &mut outcomes);
        assert!(executor.lanes() < 4);
        job.assert_all_expected(&outcomes);
    }
}

#[test]
fn lanes_come_back_after_a_large_microtask() {
    let job = Job::of(TOUR);
    let mut options = options(KernelKind::Interpreter);
    options.memory = Some(6 << 20);
    let mut executor = job.executor(&options);
    let mut outcomes = Outcomes::new();
    job.submit(&mut executor, LARGE_COPY..LARGE_COPY + 1);
    finish(&mut executor, &mut outcomes);
    assert!(executor.lanes() < 4);
    for _ in 0..600 {
        if executor.lanes() < 64 {
            std::thread::sleep(std::time::Duration::from_millis(100));
            job.submit(&mut executor, 0..1);
            finish(&mut executor, &mut outcomes);
        }
    }
    assert_eq!(executor.lanes(), 64);
}

/// Runs microtasks on a device with 100 kB, and checks that only `large` is handed back, and goes on.
fn check_handed_back(job: &Job, kernel: KernelKind, small: u64, large: u64) {
    let mut options = options(kernel);
    options.memory = Some(100_000);
    let mut executor = job.executor(&options);
    job.submit(&mut executor, large..large + 1);
    job.submit(&mut executor, small..small + 1);
    let mut outcomes = Outcomes::new();
    finish(&mut executor, &mut outcomes);
    let Some(Outcome { output, end: End::TooLarge(snapshot), .. }) = outcomes.remove(&large) else {
        panic!("the large microtask is not handed back");
    };
    job.assert_goes_on(&output, &snapshot, &job.expected(large));
    assert_same(&outcomes[&small], &job.expected(small), small);
}

#[test]
fn an_array_that_the_device_cannot_hold_goes_to_the_cpu() {
    for kernel in KERNELS {
        check_handed_back(&Job::of(TOUR), kernel, 5, LARGE_COPY);
    }
}

#[test]
fn a_stack_that_the_device_cannot_hold_goes_to_the_cpu() {
    check_handed_back(&Job::of(RECURSION), KernelKind::Interpreter, 1, 2);
}

#[test]
fn freed_arrays_are_used_again() {
    let mut options = options(KernelKind::Interpreter);
    (options.memory, options.lanes) = (Some(16_000), Some(1));
    Job::of(TOUR).check(&options, 7 + 100 * TOUR_CASES..8 + 100 * TOUR_CASES);
}

#[test]
fn a_huge_array_is_zeroed_over_many_launches() {
    let job = Job::of("int[rangeLowerBound] a; <<a[length(a) / 2];");
    let mut executor = job.executor(&options(KernelKind::Interpreter));
    job.submit(&mut executor, 5_000_000..5_000_001);
    let mut outcomes = Outcomes::new();
    (0..3).for_each(|_| step(&mut executor, &mut outcomes));
    assert_eq!(outcomes[&5_000_000].end, End::Running);
    assert!(executor.snapshots().unwrap()[0].as_bytes().len() < 1000);
    finish(&mut executor, &mut outcomes);
    job.assert_all_expected(&outcomes);
}
