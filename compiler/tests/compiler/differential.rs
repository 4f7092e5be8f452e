//! Runs generated programs with the optimiser and without, on the interpreter and the JIT. All must agree.

use std::ops::Range;
use std::sync::Arc;

use cmm_vm::{Executable, Limits, TrapKind};

use crate::generator;
use crate::harness::{Outcome, interpret, run, verified};

fn limited_to(steps: u64) -> Limits {
    let mut limits = Limits::default();
    limits.steps = steps;
    limits
}

fn ran_out_of_steps(outcome: &Outcome) -> bool {
    outcome.trap.as_ref().is_some_and(|trap| matches!(trap.kind, TrapKind::StepLimit { .. }))
}

fn optimiser_changes_nothing(seeds: Range<u64>) {
    let (mut finished, mut trapped) = (0, 0);
    for seed in seeds.clone() {
        let source = generator::program(seed);
        let plain = interpret(&verified(&source, false), limited_to(200_000));
        // Steps are charged for all the code that a loop holds, so inlining can raise them.
        let optimised =
            interpret(&verified(&source, true), limited_to(if ran_out_of_steps(&plain) { 200_000 } else { 1 << 30 }));
        if ran_out_of_steps(&plain) {
            let agree = plain.output.starts_with(&optimised.output) || optimised.output.starts_with(&plain.output);
            assert!(agree, "seed {seed}:\n{source}");
        } else {
            assert_eq!((&optimised.output, &optimised.trap), (&plain.output, &plain.trap), "seed {seed}:\n{source}");
            *if plain.trap.is_some() { &mut trapped } else { &mut finished } += 1;
        }
    }
    let count = seeds.count();
    assert!(
        finished > count / 2 && trapped > count / 20,
        "of {count} programs, {finished} finished and {trapped} trapped"
    );
}

fn engines_agree(seeds: Range<u64>) {
    for seed in seeds {
        let source = generator::program(seed);
        for optimise in [false, true] {
            let module = verified(&source, optimise);
            let jit = Executable::jit(Arc::clone(&module)).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            let whole = interpret(&module, limited_to(200_000));
            for limits in [limited_to(200_000), limited_to(whole.steps / 2)] {
                let outcomes = (run(&module, jit.clone(), limits), interpret(&module, limits));
                assert_eq!(outcomes.0, outcomes.1, "seed {seed}, optimise: {optimise}, {limits:?}:\n{source}");
            }
        }
    }
}

#[test]
fn the_optimiser_keeps_output_and_traps() {
    optimiser_changes_nothing(0..300);
}

#[test]
fn the_jit_agrees_with_the_interpreter_on_compiled_programs() {
    engines_agree(0..40);
}

#[test]
#[ignore = "slow"]
fn the_optimiser_keeps_output_and_traps_in_many_programs() {
    optimiser_changes_nothing(300..20_000);
}

#[test]
#[ignore = "slow"]
fn the_jit_agrees_with_the_interpreter_on_many_compiled_programs() {
    engines_agree(40..3000);
}
