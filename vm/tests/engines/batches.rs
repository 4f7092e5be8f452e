//! A batch of microtasks ends exactly as the same microtasks do one by one.

use cmm_vm::{Batch, BatchEnd, Machine, Stop};
use fastrand::Rng;

use crate::generate;
use crate::harness::{IDENTITY, Seed, Subject, limits, seeds};

fn one_by_one(machine: &mut Machine, batch: &Batch<'_>) -> BatchEnd {
    let width = batch.parameters.len() / batch.count;
    let mut end = BatchEnd { finished: 0, steps: 0, output: 0, stop: None };
    while end.finished < batch.count {
        machine.start(&batch.parameters[end.finished * width..][..width]);
        match machine.run(batch.allowance - end.steps) {
            Stop::Finished => end.finished += 1,
            stop => return BatchEnd { stop: Some(stop), ..end },
        }
        end.steps += machine.progress().steps;
        end.output = machine.output().len();
        let is_whole = machine.progress().values.is_multiple_of(batch.row);
        if end.steps >= batch.enough.min(batch.allowance) || end.output >= batch.output || !is_whole {
            break;
        }
    }
    end
}

#[test]
fn a_batch_ends_as_its_microtasks_do_one_by_one() {
    let mut several = 0;
    let seeds = seeds(300);
    for seed in seeds.clone() {
        let _seed = Seed(seed);
        let mut rng = Rng::with_seed(!seed);
        let mut sometimes = |tight| if rng.u8(..3) == 0 { rng.u64(tight) } else { 1 << 30 };
        let limits = limits(sometimes(0..20_000).min(200_000), sometimes(1000..9000), sometimes(0..600));
        let (allowance, enough, output) = (sometimes(1..50_000), sometimes(1..50_000), sometimes(1..2000) as usize);
        let subject = Subject::new(generate::module(seed), limits, rng.u8(..8) == 0);
        let count = rng.usize(1..12);
        let parameters: Vec<_> = (0..count * subject.parameters().len()).map(|_| rng.u64(..4)).collect();
        let row = if rng.u8(..4) == 0 { rng.u64(2..5) } else { 1 };
        let batch = Batch { parameters: &parameters, count, allowance, enough, output, row };

        let mut plain = subject.machine(0);
        let expected = one_by_one(&mut plain, &batch);
        several += usize::from(expected.finished > 1);
        for engine in 0..subject.engines.len() {
            let mut machine = subject.machine(engine);
            assert_eq!(machine.run_batch(&batch), expected);
            assert_eq!((machine.output(), machine.progress()), (plain.output(), plain.progress()));
            if expected.stop == Some(Stop::Paused) {
                assert_eq!(machine.snapshot(IDENTITY), plain.snapshot(IDENTITY));
            }
        }
    }
    assert!(several >= seeds.count() / 16, "only {several} batches finished more than one microtask");
}
