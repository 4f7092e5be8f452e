//! Steps, limits and sizes come out as the format says, with the right values worked out here.

use cmm_vm::bytecode::{ArrayRef, BinaryOp, Call, Function, Layout, Module, Op};
use cmm_vm::output::{Record, Records};
use cmm_vm::{Limits, Scalar, TrapKind, Type, Value};

use crate::harness::{Outcome, Subject, function, limits, module};

const ADD: Op = Op::Binary(BinaryOp::Add);
const OUTPUT: Op = Op::Output(Scalar::Int);

fn run(module: Module, limits: Limits) -> Outcome {
    Subject::new(module, limits, false).run()
}

fn ints(outcome: &Outcome) -> Vec<i32> {
    let int = |record| if let Record::Value(Value::Int(value)) = record { value } else { panic!("{record:?}") };
    Records::new(&outcome.output).map(int).collect()
}

fn call(results: Vec<u32>) -> Op {
    Op::Call(Box::new(Call { function: 1, arrays: vec![], results }))
}

/// Runs `body` so many times, counting in local 0: eight instructions more.
fn repeat(times: i32, body: Vec<Op>) -> Vec<Op> {
    let end = [
        Op::Get(0),
        Op::I32(1),
        ADD,
        Op::Set(0),
        Op::Get(0),
        Op::I32(times),
        Op::Binary(BinaryOp::Lt),
        Op::BrIf(0),
        Op::End,
    ];
    [vec![Op::Loop], body, end.to_vec()].concat()
}

/// Outputs the depth that it reaches. Each frame of function 1 counts (1 local + 2 operands + 2) · 8 = 40 bytes.
fn recursion(depth: i32) -> Module {
    let down = [Op::Get(0), Op::I32(1), Op::Binary(BinaryOp::Gt), Op::If, Op::Get(0), Op::I32(-1), ADD, call(vec![0])];
    let up = [Op::Get(0), Op::I32(1), ADD, Op::Set(0), Op::End, Op::Get(0), Op::Return];
    let callee =
        Function { parameters: 1, results: vec![Type::I32], ..function(&[Type::I32], [&down[..], &up].concat()) };
    module(vec![function(&[Type::I32], vec![Op::I32(depth), call(vec![0]), Op::Get(0), OUTPUT]), callee])
}

#[test]
fn a_safepoint_charges_one_more_than_the_instructions_that_it_leads_to() {
    let counting = || module(vec![function(&[Type::I32], [repeat(1000, vec![]), vec![Op::Get(0), OUTPUT]].concat())]);
    assert_eq!(run(counting(), limits(9003, 100, 100)).progress.steps, 3 + 1000 * 9);
    let stopped = run(counting(), limits(9002, 100, 100));
    assert_eq!((stopped.trap.unwrap().kind, stopped.progress.steps), (TrapKind::StepLimit { limit: 9002 }, 9003));

    let subject = Subject::new(counting(), Limits::default(), false);
    for engine in 0..2 {
        let snapshots = subject.run_pausing(&[0, 12, 22], |_| engine).1;
        assert_eq!(snapshots.iter().map(|snapshot| snapshot.progress().steps).collect::<Vec<_>>(), [3, 12, 30]);
        assert!(snapshots[2].as_bytes().len() < 64);
    }
}

#[test]
fn calls_nest_exactly_as_deep_as_the_format_says() {
    assert_eq!(ints(&run(recursion(100_000), Limits::default())), [100_000]);
    let trap = run(recursion(100_001), Limits::default()).trap.unwrap();
    assert_eq!((trap.kind, trap.stack.frames.len(), trap.stack.omitted), (TrapKind::CallDepth, 20, 100_001 - 20));
}

#[test]
fn frames_count_towards_the_memory_limit() {
    let needed = 32 + 50_000 * 40;
    assert_eq!(ints(&run(recursion(50_000), limits(u64::MAX, needed, 100))), [50_000]);
    let trap = run(recursion(50_000), limits(u64::MAX, needed - 1, 100)).trap.unwrap();
    assert_eq!(trap.kind, TrapKind::MemoryLimit { needed, limit: needed - 1 });
    let at_once = run(recursion(1), limits(u64::MAX, 31, 100));
    assert_eq!(
        (at_once.trap.unwrap().kind, at_once.progress.steps),
        (TrapKind::MemoryLimit { needed: 32, limit: 31 }, 0)
    );
}

#[test]
fn a_deep_recursion_goes_on_after_pauses() {
    let subject = Subject::new(recursion(90_000), Limits::default(), false);
    assert_eq!(subject.run_pausing(&[1000, 400_000, 1_000_000], |stage| stage + 1).0, subject.run());
}

#[test]
fn output_stops_exactly_at_its_limit_and_outlasts_the_buffer() {
    let counting = || module(vec![function(&[Type::I32], repeat(300_000, vec![Op::Get(0), OUTPUT]))]);
    assert_eq!(ints(&run(counting(), limits(u64::MAX, 100, 1_200_000))), (0..300_000).collect::<Vec<_>>());
    let stopped = run(counting(), limits(u64::MAX, 100, 1_199_999));
    assert_eq!(ints(&stopped).len(), 299_999);
    assert_eq!(stopped.trap.unwrap().kind, TrapKind::OutputLimit { limit: 1_199_999 });
}

#[test]
fn a_huge_array_of_zeros_costs_steps_but_no_space_in_a_snapshot() {
    let array = ArrayRef::Global(0);
    let start = vec![Op::I32(50_000_000), Op::Resize(array), Op::I32(49_999_999), Op::I32(7), Op::Store(array, 0)];
    let code = [start, repeat(1, vec![Op::I32(49_999_999), Op::Load(array, 0), OUTPUT])].concat();
    let layouts = vec![Layout::new(vec![Scalar::Int])];
    let module = Module { layouts, global_arrays: vec![0], ..module(vec![function(&[Type::I32], code)]) };
    let (outcome, snapshots) = Subject::new(module, Limits::default(), false).run_pausing(&[100], |stage| stage);
    assert_eq!((ints(&outcome), outcome.progress.steps), (vec![7], 6 + 200_000_000 / 16 + 12));
    assert!(snapshots[0].as_bytes().len() < 400);
}

#[test]
fn a_loop_too_large_for_one_unit_of_machine_code_runs() {
    let locals = vec![Type::I32; 3001];
    let body = (1..3001)
        .flat_map(|local| [Op::Get(local), Op::I32(local as i32), ADD, Op::Set(local), Op::Get(local), OUTPUT]);
    let outcome = run(module(vec![function(&locals, repeat(3, body.collect()))]), Limits::default());
    assert_eq!(ints(&outcome), (1..4).flat_map(|round| (1..3001).map(move |local| round * local)).collect::<Vec<_>>());
}

#[test]
fn a_call_with_thousands_of_arguments_and_results_runs() {
    const COUNT: u32 = 5000;
    let types = vec![Type::I32; COUNT as usize];
    let doubled = (0..COUNT).flat_map(|local| [Op::Get(local), Op::Get(local), ADD]).chain([Op::Return]);
    let callee = Function { parameters: COUNT, results: types.clone(), ..function(&types, doubled.collect()) };
    let arguments = (0..COUNT).flat_map(|local| [Op::Get(local), Op::I32(local as i32), ADD]);
    let code = arguments.chain([call((0..COUNT).collect()), Op::Get(1), OUTPUT, Op::Get(COUNT - 1), OUTPUT]);
    let outcome = run(module(vec![function(&types, code.collect()), callee]), Limits::default());
    assert_eq!(ints(&outcome), [2, 9998]);
}
