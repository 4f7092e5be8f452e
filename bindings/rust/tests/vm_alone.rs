//! The interface of `cmm-vm`, beside whole jobs of the same programs. It is here as that crate has no compiler.

#![allow(unsafe_code, reason = "an allocator that counts")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use cmm_vm::{Error, Item, Limits, Program, Scalar, Task, TaskBuilder, TrapKind, Value};

thread_local!(static HELD: Cell<isize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const WALK: &str = "
>>int k;
>>long[] xs := {1};
for (int i := rangeLowerBound; i < rangeUpperBound; i++) { <<random(1000) * k + xs[i % length(xs)]; }";

fn walk() -> TaskBuilder {
    let program = Program::from_bytes(&cmm::compile(WALK).unwrap().to_bytes()).unwrap();
    let elements = [5_i64, 6].map(i64::to_le_bytes).concat();
    program
        .task()
        .input("k", Value::Int(3))
        .unwrap()
        .array("xs", Scalar::Long, elements)
        .unwrap()
        .range(500..1000)
        .seed(9)
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, cause: &str) {
    let error = result.err();
    assert!(matches!(&error, Some(Error::Refused(message)) if message.contains(cause)), "{cause}: {error:?}");
}

fn slice(task: &mut Task, steps: u64, numbers: &mut Vec<i64>) -> Result<bool, Error> {
    task.run(steps, |item| numbers.push(if let Item::Value(Value::Long(number)) = item { number } else { panic!() }))
}

#[test]
fn a_task_that_moves_at_every_slice_gives_its_piece_of_the_job() {
    let job =
        cmm::compile(WALK).unwrap().job().input("k", 3).input("xs", [5, 6]).range(0..2000).grain(500).seed(9).only(1);
    let expected = job.build().unwrap().run(&cmm::Options::new()).unwrap();
    let (work, mut numbers, mut moves) = (walk(), Vec::new(), 0);
    let mut task = work.resume(&work.start().unwrap().snapshot().unwrap()).unwrap();
    while !slice(&mut task, 1000, &mut numbers).unwrap() {
        (task, moves) = (work.resume(&task.snapshot().unwrap()).unwrap(), moves + 1);
    }
    assert_eq!(slice(&mut task, 1000, &mut numbers), Ok(true));
    assert!(moves > 5 && numbers == expected.to_vec::<i64>().unwrap() && task.steps() == expected.steps());
    assert_refused(task.snapshot(), "has ended");
}

#[test]
fn mistakes_are_errors() {
    let mut task = walk().start().unwrap();
    slice(&mut task, 1000, &mut Vec::new()).unwrap();
    let snapshot = task.snapshot().unwrap();
    assert_refused(walk().seed(1).resume(&snapshot), "another task");
    assert_refused(walk().array("xs", Scalar::Long, vec![0; 16]).unwrap().resume(&snapshot), "another task");
    assert_refused(walk().resume(&snapshot[1..]), "not a snapshot");
    assert_refused(walk().input("k", Value::Long(1)), "has the type int, not long");
    assert_refused(walk().input("n", Value::Int(1)), "no input `n`");
    assert_refused(walk().array("xs", Scalar::Long, vec![0; 9]).unwrap().start(), "`xs`");
    assert_refused(walk().range(0..1 << 31).start(), "rangeUpperBound cannot hold 2147483648");
    for (source, cause) in [(">>int unused;", "`unused` is missing"), ("<<rangeLowerBound;", "needs a range")] {
        assert_refused(Program::from_bytes(&cmm::compile(source).unwrap().to_bytes()).unwrap().task().start(), cause);
    }
    let mut limits = Limits::default();
    limits.steps = 100;
    let ended = slice(&mut walk().limits(limits).start().unwrap(), 1000, &mut Vec::new());
    assert!(matches!(ended, Err(Error::Trap(trap)) if trap.kind == TrapKind::StepLimit { limit: 100 }));
}

#[test]
fn an_idle_vm_holds_under_64_kb() {
    let module = cmm::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/primes.cmm")).unwrap().to_bytes();
    let before = HELD.get();
    let mut task = Program::from_bytes(&module).unwrap().task().range(0..1_000_000).start().unwrap();
    let loaded = HELD.get() - before;
    assert_eq!(task.run(100_000, |_| {}), Ok(false));
    let paused = HELD.get() - before;
    println!("loaded: {loaded} bytes; paused: {paused} bytes");
    assert!(0 < loaded && loaded < paused && paused < 64_000);
}
