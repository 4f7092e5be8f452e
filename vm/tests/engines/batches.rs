//! A batch of microtasks ends exactly as the same microtasks do one by one.

use cmm_vm::{Batch, BatchEnd, Machine, Stop};
use fastrand::Rng;

use crate::generate;
use crate::harness::{IDENTITY, Seed, Subject, limits, seeds};

/// Gives each microtask a new machine. The results are the batch's end and output, and the last machine.
pub fn one_by_one(subject: &Subject, batch: &Batch<'_>) -> ((BatchEnd, Vec<u8>), Machine) {
    let width = batch.parameters.len() / batch.count;
    let mut end = BatchEnd { finished: 0, steps: 0, output: 0, stop: None };
    let mut output = Vec::new();
    loop {
        let mut machine = subject.machine(0);
        machine.start(&batch.parameters[end.finished * width..][..width]);
        let stop = machine.run(batch.allowance - end.steps);
        output.extend(machine.output());
        if stop != Stop::Finished {
            return ((BatchEnd { stop: Some(stop), ..end }, output), machine);
        }
        end.finished += 1;
        end.steps += machine.progress().steps;
        end.output = output.len();
        let is_whole = machine.progress().values.is_multiple_of(batch.row);
        let has_steps = end.steps < batch.enough.min(batch.allowance);
        if end.finished == batch.count || !has_steps || end.output >= batch.output || !is_whole {
            return ((end, output), machine);
        }
    }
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

        let ((expected, output), plain) = one_by_one(&subject, &batch);
        several += usize::from(expected.finished > 1);
        for engine in 0..subject.engines.len() {
            let mut machine = subject.machine(engine);
            assert_eq!(machine.run_batch(&batch), expected);
            assert_eq!((machine.output(), machine.progress()), (&output[..], plain.progress()));
            if expected.stop == Some(Stop::Paused) {
                assert_eq!(machine.snapshot(IDENTITY), plain.snapshot(IDENTITY));
            }
        }
    }
    assert!(several >= seeds.count() / 16, "only {several} batches finished more than one microtask");
}
