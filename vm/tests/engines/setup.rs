//! A microtask that starts from a saved set-up cannot be told from one that has run it.

use cmm_vm::bytecode::{ArrayRef, BinaryOp, Call, Function, Layout, Op};
use cmm_vm::ir::{Parameter, Pc};
use cmm_vm::snapshot::{Progress, Snapshot};
use cmm_vm::{Batch, Limits, Machine, Scalar, Stop, Type};
use fastrand::Rng;

use crate::batches::one_by_one;
use crate::generate;
use crate::harness::{IDENTITY, Seed, Subject, function, limits, module, seeds};

/// All that a host can see of a machine that has stopped.
#[derive(Debug, PartialEq)]
struct Observation {
    stop: Stop,
    output: Vec<u8>,
    progress: Progress,
    snapshot: Option<Snapshot>,
}

fn observe(machine: &mut Machine, stop: Stop) -> Observation {
    let snapshot = (stop == Stop::Paused).then(|| machine.snapshot(IDENTITY));
    let output = machine.output().to_vec();
    machine.clear_output();
    Observation { stop, output, progress: machine.progress(), snapshot }
}

fn run(machine: &mut Machine, target: u64) -> Observation {
    let stop = machine.run(target);
    observe(machine, stop)
}

fn split_subject(seed: u64, rng: &mut Rng) -> Subject {
    let mut sometimes = |tight| if rng.u8(..6) == 0 { rng.u64(tight) } else { 1 << 30 };
    let limits = limits(sometimes(0..6000).min(30_000), sometimes(1000..9000), sometimes(0..2000));
    Subject::new(generate::split_module(seed), limits, rng.u8(..8) == 0)
}

/// The parameters of some microtasks, whose inputs change now and then.
fn rows(subject: &Subject, count: usize, rng: &mut Rng) -> Vec<Vec<u64>> {
    let mut input = 0;
    let row = || {
        input = if rng.u8(..8) == 0 { rng.u64(..3) } else { input };
        let parameters = subject.instance.module().parameters().iter();
        parameters.map(|parameter| if let Parameter::Input(_) = parameter { input } else { rng.u64(..20) }).collect()
    };
    std::iter::repeat_with(row).take(count).collect()
}

fn setup_steps(subject: &Subject, parameters: &[u64]) -> u64 {
    let mut machine = subject.machine(0);
    machine.start_until(parameters, subject.instance.module().setup().end);
    machine.run_until(u64::MAX);
    machine.progress().steps
}

#[test]
fn a_used_machine_runs_a_microtask_as_a_new_one_does() {
    let mut reusing = 0;
    let seeds = seeds(150);
    for seed in seeds.clone() {
        let _seed = Seed(seed);
        let mut rng = Rng::with_seed(!seed);
        let subject = split_subject(seed, &mut rng);
        let mut used = subject.machine(rng.usize(..));
        for parameters in rows(&subject, 12, &mut rng) {
            let mut new = subject.machine(0);
            new.start(&parameters);
            used.start(&parameters);
            assert_eq!((used.progress(), used.is_suspended()), (Progress::default(), false));
            let setup = setup_steps(&subject, &parameters);
            let mut target = match rng.u8(..8) {
                0 => rng.u64(..=setup),
                1 => (setup + rng.u64(..4)).saturating_sub(1),
                2 => setup + rng.u64(..2000),
                _ => u64::MAX,
            };
            loop {
                let expected = run(&mut new, target);
                assert_eq!(run(&mut used, target), expected);
                let Some(snapshot) = expected.snapshot else { break };
                match rng.u8(..5) {
                    0 => break,
                    1 => used.resume(&parameters, &snapshot.image(&subject.instance).unwrap()).unwrap(),
                    2 => used.set_executable(rng.choice(&subject.engines).unwrap().clone()),
                    _ => {}
                }
                target = if rng.bool() { target + rng.u64(..1000) } else { u64::MAX };
            }
        }
        reusing += usize::from(used.skipped_steps() > 0);
    }
    assert!(reusing >= seeds.count() / 3, "only {reusing} machines reused a set-up");
}

#[test]
fn batches_that_share_a_setup_end_as_their_microtasks_do_alone() {
    let mut reusing = 0;
    let seeds = seeds(150);
    for seed in seeds.clone() {
        let _seed = Seed(seed);
        let mut rng = Rng::with_seed(!seed);
        let subject = split_subject(seed, &mut rng);
        let mut machines: Vec<_> = (0..subject.engines.len()).map(|engine| subject.machine(engine)).collect();
        for _ in 0..4 {
            let rows = rows(&subject, rng.usize(1..10), &mut rng);
            let mut sometimes = |tight| if rng.u8(..3) == 0 { rng.u64(tight) } else { u64::MAX };
            let (allowance, enough, output) = (sometimes(1..30_000), sometimes(1..30_000), sometimes(1..9000) as usize);
            let batch = Batch { parameters: &rows.concat(), count: rows.len(), allowance, enough, output, row: 1 };
            let (expected, mut plain) = one_by_one(&subject, &batch);
            let stop = expected.0.stop.clone().unwrap_or(Stop::Finished);
            let last = Observation { output: expected.1, ..observe(&mut plain, stop.clone()) };
            for machine in &mut machines {
                assert_eq!(machine.run_batch(&batch), expected.0);
                assert_eq!(observe(machine, stop.clone()), last);
            }
        }
        reusing += usize::from(machines.iter().all(|machine| machine.skipped_steps() > 0));
    }
    assert!(reusing >= seeds.count() / 3, "only {reusing} machines reused a set-up");
}

#[test]
fn a_slice_charges_skipped_steps_but_does_not_spend_its_allowance_on_them() {
    let mut beyond = 0;
    let seeds = seeds(100);
    for seed in seeds.clone() {
        let _seed = Seed(seed);
        let mut rng = Rng::with_seed(!seed);
        let subject = split_subject(seed, &mut rng);
        let mut machine = subject.machine(rng.usize(..));
        for _ in 0..4 {
            let rows = rows(&subject, rng.usize(1..10), &mut rng);
            let (allowance, parameters) = (rng.u64(1..40_000), rows.concat());
            let batch =
                Batch { parameters: &parameters, count: rows.len(), allowance, enough: allowance, output: !0, row: 1 };
            let before = machine.skipped_steps();
            let end = machine.run_slice(&batch);
            let skipped = machine.skipped_steps() - before;
            if end.stop.is_none() && end.finished < rows.len() {
                assert!(end.steps - skipped >= allowance, "the slice has ended early");
            }
            beyond += usize::from(end.finished > 1 && end.steps > allowance);

            // An exact batch with the skipped steps added to its allowance gets just as far.
            let count = end.finished + usize::from(end.stop.is_some());
            let (parameters, allowance) = (&rows[..count].concat(), allowance + skipped);
            let (expected, mut plain) =
                one_by_one(&subject, &Batch { parameters, count, allowance, enough: allowance, ..batch });
            assert_eq!(end, expected.0);
            let stop = end.stop.unwrap_or(Stop::Finished);
            let last = Observation { output: expected.1, ..observe(&mut plain, stop.clone()) };
            assert_eq!(observe(&mut machine, stop), last);
        }
    }
    assert!(beyond >= seeds.count() / 10, "only {beyond} slices got past their allowance");
}

/// The starts of the top level's blocks that no jump crosses.
fn cuts(subject: &Subject) -> Vec<Pc> {
    let top = &subject.instance.module().functions()[0];
    let jumps = (0..).zip(top.code()).filter_map(|(pc, instr)| Some(pc..instr.target()?));
    let spans: Vec<_> = jumps.chain(top.loops().iter().cloned()).collect();
    let is_crossed = |pc| spans.iter().any(|span| span.start < pc && pc < span.end);
    top.block_starts().iter().copied().filter(|pc| !is_crossed(*pc)).collect()
}

#[test]
fn a_microtask_halts_at_any_cut_and_goes_on_from_there_on_any_engine() {
    let mut halted = 0;
    let seeds = seeds(100);
    for seed in seeds.clone() {
        let _seed = Seed(seed);
        let mut rng = Rng::with_seed(!seed);
        let subject = split_subject(seed, &mut rng);
        let (parameters, end) = (subject.parameters(), rng.choice(cuts(&subject)).unwrap());
        let mut plain = subject.machine(0);
        plain.start(&parameters);
        let expected = run(&mut plain, u64::MAX);
        for engine in 0..subject.engines.len() {
            let mut first = subject.machine(engine);
            first.start_until(&parameters, end);
            let stop = loop {
                match first.run_until(first.progress().steps + rng.u64(..2000)) {
                    Some(Stop::Paused) => {}
                    stop => break stop,
                }
            };
            if let Some(stop) = stop {
                assert_eq!(observe(&mut first, stop), expected);
                continue;
            }
            halted += 1;
            let (image, mut second) = (first.image(), subject.machine(engine + 1));
            assert_eq!(image.frames.iter().map(|frame| frame.pc).collect::<Vec<_>>(), [end]);
            second.resume(&parameters, &image).unwrap();
            let rest = run(&mut second, u64::MAX);
            assert_eq!(Observation { output: [first.output(), &rest.output].concat(), ..rest }, expected);
            assert_eq!(run(&mut first, u64::MAX), expected);
        }
    }
    assert!(halted >= seeds.count() / 3, "only {halted} microtasks came to their cut");
}

#[test]
fn only_arrays_that_the_rest_can_reach_with_a_write_count_as_changed() {
    let [read, written, filled] = [0, 1, 2].map(ArrayRef::Global);
    let call = |function, arrays: &[ArrayRef]| {
        Op::Call(Box::new(Call { function, arrays: arrays.to_vec(), results: Vec::new() }))
    };
    let procedure =
        |arrays, code| Function { arrays: vec![0; arrays], array_parameters: arrays as u32, ..function(&[], code) };
    let [first, second] = [0, 1].map(ArrayRef::Local);
    let grow = procedure(1, vec![Op::Length(first), Op::I32(1), Op::Binary(BinaryOp::Add), Op::Resize(first)]);
    let grow_second = procedure(2, vec![Op::Length(first), Op::SetGlobal(1), call(1, &[second])]);
    let setup =
        [call(1, &[read]), call(1, &[written]), call(1, &[filled]), Op::I32(1), Op::SetGlobal(0), Op::Loop, Op::End];
    let rest = [Op::Seed, Op::Drop, call(2, &[read, written])];
    let mut module = module(vec![function(&[], [&setup[..], &rest].concat()), grow, grow_second]);
    (module.layouts, module.global_arrays) = (vec![Layout::new(vec![Scalar::Int])], vec![0; 3]);
    module.globals = vec![Type::I32; 2];
    let subject = Subject::new(module, Limits::default(), false);
    let setup = subject.instance.module().setup();
    assert_eq!((setup.end, &setup.arrays[..], &setup.globals[..]), (6, &[written][..], &[1][..]));
}
