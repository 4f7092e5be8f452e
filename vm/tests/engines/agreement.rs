//! On generated modules, the engines agree with each other, and a paused run with an unbroken one.

use cmm_vm::bytecode::Module;
use fastrand::Rng;

use crate::generate;
use crate::harness::{Seed, Subject, limits, seeds};

#[test]
fn engines_agree_on_output_traps_steps_and_snapshots() {
    let mut finished = 0;
    let seeds = seeds(250);
    for seed in seeds.clone() {
        let _seed = Seed(seed);
        let mut rng = Rng::with_seed(!seed);
        let mut sometimes = |tight| if rng.u8(..10) == 0 { rng.u64(tight) } else { 1 << 30 };
        let limits = limits(sometimes(0..3000).min(200_000), sometimes(1000..9000), sometimes(0..600));
        let subject = Subject::new(generate::module(seed), limits, rng.bool());
        let unbroken = subject.run();
        finished += usize::from(unbroken.trap.is_none());

        let mut targets: Vec<_> = (0..5).map(|_| rng.u64(..=unbroken.progress.steps)).collect();
        targets.sort_unstable();
        let (one_way, snapshots) = subject.run_pausing(&targets, |stage| stage);
        let (other_way, other_snapshots) = subject.run_pausing(&targets, |stage| stage + 1);
        assert_eq!(one_way, unbroken);
        assert_eq!(other_way, unbroken);
        assert_eq!(snapshots, other_snapshots);
    }
    assert!(finished >= seeds.count() / 8, "only {finished} of the generated programs ran to their end");
}

#[test]
fn a_module_survives_being_written_and_read() {
    for seed in seeds(50) {
        let module = generate::module(seed);
        let read = Module::from_bytes(&module.to_bytes()).unwrap();
        // NaN constants make the modules themselves unequal.
        assert_eq!(format!("{read:?}"), format!("{module:?}"));
    }
}
