//! Microtasks that start from a set-up which the host has run do what they do on the CPU.

use std::ops::Range;

use cmm_gpu::KernelKind;
use cmm_vm::Limits;
use fastrand::Rng;

use crate::generate;
use crate::generated::remove_recursion;
use crate::snapshots::compare_at_every_pause;
use crate::support::*;

/// It has a table, one that a procedure reads, and an array that some microtasks write to and lengthen. Its set-up
/// ends at the head of a loop.
const TABLES: &str = "
    >>int k;
    long[3000] squares;
    char[7] letters;
    int[40] counts;
    procedure long sum(long[] values, int first, int count) {
        long total;
        for (int i; i < count; i++) { total += values[(first + i * i) % length(values)] ^ shl(total, 3); }
        for (int i; i < count; i++) { total -= values[(first + 7 * i) % length(values)] ^ ushr(total, 5); }
        return total;
    }
    for (int i; i < 3000; i++) { squares[i] := i * i + k; counts[i % 40] += i; letters[i % 7] := char(97 + i % 26); }
    long bias := sum(squares, 1, 20);
    for (int round; round < 30; round++) {
        int mine := rangeLowerBound;
        if (mine % 3 = 0) { counts[round] += mine; }
        if (mine % 50 = round) { resize(counts, 1000); }
        <<sum(squares, mine, round) + bias + counts[mine % 40];
    }
    <<letters, length(counts);";

#[test]
fn each_combination_has_its_own_tables_and_its_microtasks_their_own_copies() {
    let mut job = Job::of(TABLES);
    job.input = Box::new(|microtask, _| microtask / 100);
    for kernel in KERNELS {
        let mut executor = job.executor(&shortest_slices(kernel));
        assert_eq!(executor.fallback(), None);
        let mut outcomes = Outcomes::new();
        job.submit(&mut executor, 0..300);
        finish(&mut executor, &mut outcomes);
        assert_eq!((outcomes.len(), executor.skipped_setups()), (300, 300));
        job.assert_all_expected(&outcomes);

        // The last set-up is still there, but a pause before its end needs a lane to run it.
        let steps = job.expected(299).steps;
        for (target, skipped) in [(steps / 3, 300), (steps - 2000, 301)] {
            executor.set_target(Some(target));
            job.submit(&mut executor, 299..300);
            outcomes.clear();
            finish(&mut executor, &mut outcomes);
            assert_same(&outcomes[&299], &job.on_cpu(299, None, target), 299);
            assert_eq!(executor.skipped_setups(), skipped);
        }
    }
}

#[test]
fn a_sweep_with_a_microtask_for_each_setup_leaves_them_to_the_lanes() {
    let mut job = Job::of(TABLES);
    job.input = Box::new(|microtask, _| microtask);
    let mut executor = job.executor(&options(KernelKind::Interpreter));
    let mut outcomes = Outcomes::new();
    job.submit(&mut executor, 0..20);
    finish(&mut executor, &mut outcomes);
    assert_eq!((outcomes.len(), executor.skipped_setups()), (20, 0));
    job.assert_all_expected(&outcomes);
}

#[test]
fn a_setup_that_never_ends_can_be_paused() {
    let job = Job::of(">>int k; long x; while (k = 0) { x := x * 3 + 1; } <<x + rangeLowerBound;");
    let mut executor = job.executor(&options(KernelKind::Interpreter));
    let mut outcomes = Outcomes::new();
    job.submit(&mut executor, 0..64);
    step(&mut executor, &mut outcomes);
    assert!(outcomes.is_empty(), "the lanes wait for the host");
    executor.set_target(Some(1000));
    finish(&mut executor, &mut outcomes);
    assert_same(&outcomes[&63], &job.on_cpu(63, None, 1000), 63);
}

fn check(kernel: KernelKind, seeds: Range<u64>) {
    let mut skipping = 0;
    for seed in seeds.clone() {
        println!("seed {seed}");
        let (mut rng, mut limits) = (Rng::with_seed(!seed), Limits::default());
        let mut sometimes = |tight| if rng.u8(..6) == 0 { rng.u64(tight) } else { 1 << 30 };
        (limits.steps, limits.memory) = (sometimes(0..6000).min(30_000), sometimes(1000..9000));
        let mut module = generate::split_module(seed);
        if kernel == KernelKind::Compiled {
            remove_recursion(&mut module);
        }
        let mut job = Job::with_debug(module, limits, rng.bool());
        job.input = Box::new(|microtask, _| microtask / 8);
        let mut options = shortest_slices(kernel);
        (options.interleave, options.lanes) = (Some(rng.bool()), Some(4));
        let mut executor = job.executor(&options);
        assert_eq!(executor.fallback(), None);

        let mut outcomes = Outcomes::new();
        job.submit(&mut executor, 0..16);
        let target = if rng.bool() { rng.u64(..job.expected(0).steps + 2) } else { u64::MAX };
        executor.set_target(Some(target));
        finish(&mut executor, &mut outcomes);
        assert_eq!(outcomes.len(), 16);
        for (&microtask, outcome) in &outcomes {
            assert_same(outcome, &job.on_cpu(microtask, None, target), microtask);
        }
        compare_at_every_pause(&job, &mut executor, 15, job.expected(15).steps / 4);
        skipping += usize::from(executor.skipped_setups() > 0);
    }
    assert!(skipping >= seeds.count() / 4, "only {skipping} jobs started from the host's set-up");
}

#[test]
fn generated_setups_agree_on_the_kernel_interpreter() {
    check(KernelKind::Interpreter, 0..30);
}

#[test]
#[ignore = "slow"]
fn generated_setups_agree_on_both_kernels_at_length() {
    check(KernelKind::Interpreter, 30..500);
    check(KernelKind::Compiled, 0..20);
}
