//! Random modules, with much that no compiler would emit, run and pause on the kernels as on the CPU.

use std::ops::Range;

use cmm_gpu::KernelKind;
use cmm_vm::Limits;
use cmm_vm::bytecode::{Module, Op};
use fastrand::Rng;

use crate::generate;
use crate::snapshots::compare_at_every_pause;
use crate::support::{Job, shortest_slices};

/// Drops each call that does not go to a later function, with its arguments. They are all that an `if` holds.
pub fn remove_recursion(module: &mut Module) {
    for (index, function) in (0..).zip(&mut module.functions) {
        while let Some(end) = function.code.iter().position(|op| matches!(op, Op::Call(call) if call.function <= index))
        {
            let start = function.code[..end].iter().rposition(|op| *op == Op::If).unwrap() + 1;
            function.code.drain(start..=end);
            function.sites.drain(start..=end);
        }
    }
}

fn check(kernel: KernelKind, seeds: Range<u64>) {
    for seed in seeds {
        println!("seed {seed}");
        let (mut rng, mut limits) = (Rng::with_seed(!seed), Limits::default());
        let mut sometimes = |tight| if rng.u8(..10) == 0 { rng.u64(tight) } else { 1 << 30 };
        (limits.steps, limits.memory) = (sometimes(0..3000).min(200_000), sometimes(1000..9000));
        limits.output = sometimes(0..600);

        let mut module = generate::module(seed);
        if kernel == KernelKind::Compiled {
            remove_recursion(&mut module);
        }
        let job = Job::with_debug(module, limits, rng.bool());
        let mut options = shortest_slices(kernel);
        options.interleave = Some(rng.bool());
        let mut executor = job.executor(&options);
        assert_eq!(executor.fallback(), None);
        for stride in [u64::MAX / 2, job.expected(0).steps / 20] {
            compare_at_every_pause(&job, &mut executor, 0, stride);
        }
    }
}

#[test]
fn the_kernel_interpreter_agrees_with_the_cpu() {
    check(KernelKind::Interpreter, 0..40);
}

#[test]
#[ignore = "slow"]
fn the_kernel_interpreter_agrees_with_the_cpu_on_many_more() {
    check(KernelKind::Interpreter, 40..1000);
}

#[test]
#[ignore = "slow"]
fn compiled_kernels_agree_with_the_cpu() {
    check(KernelKind::Compiled, 0..30);
}
