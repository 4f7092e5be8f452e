//! The properties hold of generated programs. A failing one is shrunk before it is shown.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use cmm_proof::checker::Checker;
use cmm_proof::properties::{Fate, Scope, Verdict};
use cmm_proof::{Case, Shrinker};
use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::{Config, TestRunner};

/// The numbered cases from this one on, which `campaign run` checks too.
#[derive(Debug)]
struct Cases(Cell<u64>, Scope);

/// A case, and once it has failed, the search for a smaller one.
struct Tree {
    case: Case,
    shrinker: Option<Shrinker>,
}

impl Strategy for Cases {
    type Tree = Tree;
    type Value = Case;

    fn new_tree(&self, _: &mut TestRunner) -> NewTree<Self> {
        Ok(Tree { case: Case::of_scope(self.0.replace(self.0.get() + 1), self.1), shrinker: None })
    }
}

impl Tree {
    fn advance(&mut self, failed: bool) -> bool {
        self.shrinker.iter_mut().for_each(|shrinker| shrinker.judge(failed));
        let shrinker = self.shrinker.get_or_insert_with(|| Shrinker::new(self.case.clone()));
        let candidate = shrinker.candidate();
        self.case = candidate.clone().unwrap_or_else(|| shrinker.best().clone());
        candidate.is_some()
    }
}

impl ValueTree for Tree {
    type Value = Case;

    fn current(&self) -> Case {
        self.case.clone()
    }

    fn simplify(&mut self) -> bool {
        self.advance(true)
    }

    fn complicate(&mut self) -> bool {
        self.advance(false)
    }
}

/// Checks the programs with these numbers, and gives their verdicts.
fn check(scope: Scope, numbers: Range<u32>) -> Vec<Verdict> {
    let config = Config {
        cases: numbers.len() as u32,
        failure_persistence: None,
        max_shrink_iters: 5000,
        max_shrink_time: 60_000,
        ..Config::default()
    };
    let state = RefCell::new((Checker::new(env!("CARGO_BIN_EXE_campaign"), scope), Vec::new()));
    let mut runner = TestRunner::new(config);
    let result = runner.run(&Cases(Cell::new(numbers.start.into()), scope), |case| {
        let (checker, verdicts) = &mut *state.borrow_mut();
        match checker.check(&case).unwrap() {
            Verdict::Failed(fault) => return Err(TestCaseError::fail(fault.to_string())),
            verdict => verdicts.push(verdict),
        }
        Ok(())
    });
    if let Err(error) = result {
        panic!("{error}\n{runner}");
    }
    // Shrinking makes programs that the front end rejects, but the generator must not.
    let verdicts = state.into_inner().1;
    assert_eq!(verdicts.iter().find(|verdict| matches!(verdict, Verdict::Rejected(_))), None);
    verdicts
}

fn percent(verdicts: &[Verdict], wanted: impl Fn(Fate, u64) -> bool) -> usize {
    let fits = |verdict: &&Verdict| matches!(verdict, Verdict::Passed { fate, steps } if wanted(*fate, *steps));
    100 * verdicts.iter().filter(fits).count() / verdicts.len()
}

#[test]
fn the_evaluator_and_the_cpu_engines_agree_on_programs_that_mostly_run_long_enough() {
    let verdicts = check(Scope::Cpu, 0..600);
    assert!(percent(&verdicts, |fate, _| fate == Fate::Finished) > 65);
    assert!(percent(&verdicts, |fate, _| fate == Fate::Trapped) > 5);
    assert!(percent(&verdicts, |fate, _| fate == Fate::Undecided) < 5);
    assert!(percent(&verdicts, |_, steps| steps >= 100) > 50);
}

#[test]
fn pauses_splits_and_formatting_change_nothing() {
    check(Scope::CpuFull, 2000..2150);
}

#[test]
fn lanes_agree_on_split_jobs_whose_microtasks_part_ways() {
    assert!(percent(&check(Scope::Lanes, 0..400), |_, _| true) > 55);
}

#[test]
fn webassembly_agrees_with_and_without_a_fused_madd() {
    check(Scope::Wasm, 0..150);
}

#[test]
fn the_lanes_of_webassembly_agree() {
    assert!(percent(&check(Scope::WasmLanes, 0..50), |_, _| true) > 50);
}

#[test]
fn the_kernel_interpreter_agrees() {
    check(Scope::GpuInterp, 0..60);
}

#[test]
fn compiled_kernels_agree() {
    assert!(percent(&check(Scope::Gpu, 0..6), |_, _| true) >= 50);
}
