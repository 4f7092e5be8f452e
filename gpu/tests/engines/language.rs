//! Output, traps and steps are the CPU's, however lanes are laid out and launches are cut.

use std::collections::HashSet;
use std::mem::discriminant;

use cmm_gpu::KernelKind;
use cmm_vm::{Limits, TrapKind};

use crate::support::{End, Job, KERNELS, Outcomes, RECURSION, TOUR, TOUR_CASES, compile, options, shortest_slices};

fn traps(outcomes: &Outcomes) -> impl Iterator<Item = &TrapKind> {
    outcomes.values().filter_map(|outcome| match &outcome.end {
        End::Trapped(trap) => Some(&trap.kind),
        _ => None,
    })
}

#[test]
fn many_interleaved_lanes_run_the_whole_language() {
    for kernel in KERNELS {
        let outcomes = Job::of(TOUR).check(&options(kernel), 0..6 * TOUR_CASES);
        assert_eq!(traps(&outcomes).map(discriminant).collect::<HashSet<_>>().len(), 5);
    }
}

#[test]
fn lanes_laid_out_for_the_device_run_the_whole_language() {
    for kernel in KERNELS {
        let mut options = options(kernel);
        (options.interleave, options.lanes) = (None, None);
        Job::of(TOUR).check(&options, 0..3 * TOUR_CASES);
    }
}

#[test]
fn the_shortest_launches_change_nothing() {
    for kernel in KERNELS {
        Job::of(TOUR).check(&shortest_slices(kernel), 0..2 * TOUR_CASES);
    }
}

#[test]
fn recursion_goes_to_the_full_depth() {
    let outcomes = Job::of(RECURSION).check(&options(KernelKind::Interpreter), 0..4);
    assert!(traps(&outcomes).eq([&TrapKind::CallDepth]));
}

fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

/// Checks the tour under the limits, and that some of its cases end in the trap that `is_it` tells.
fn check_tour_traps(limits: Limits, is_it: fn(&TrapKind) -> bool) {
    for kernel in KERNELS {
        let outcomes = Job::new(compile(TOUR), limits).check(&options(kernel), 0..TOUR_CASES);
        assert!(traps(&outcomes).any(is_it), "{limits:?}");
    }
}

#[test]
fn the_step_limit_traps_at_the_same_safepoint() {
    for steps in [0, 1500] {
        check_tour_traps(limits(|limits| limits.steps = steps), |kind| matches!(kind, TrapKind::StepLimit { .. }));
    }
}

#[test]
fn the_output_limit_traps_at_the_same_value() {
    for output in [0, 4045] {
        check_tour_traps(limits(|limits| limits.output = output), |kind| matches!(kind, TrapKind::OutputLimit { .. }));
    }
}

#[test]
fn the_memory_limit_traps_at_the_same_allocation() {
    let top_level = Job::of(TOUR).instance.module().functions()[0].frame_bytes();
    for memory in [0, top_level, top_level + 500] {
        check_tour_traps(limits(|limits| limits.memory = memory), |kind| matches!(kind, TrapKind::MemoryLimit { .. }));
    }
}

#[test]
fn the_memory_limit_counts_frames_from_the_first() {
    for memory in [0, 100_000] {
        let job = Job::new(compile(RECURSION), limits(|limits| limits.memory = memory));
        let outcomes = job.check(&options(KernelKind::Interpreter), 2..4);
        assert_eq!(traps(&outcomes).filter(|kind| matches!(kind, TrapKind::MemoryLimit { .. })).count(), 2);
    }
}
