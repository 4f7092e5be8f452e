//! Runs a module to its end on the CPU engines, in one go or with pauses.

use std::sync::Arc;

use cmm_vm::bytecode::{Function, Module, Op, Site, SourceFile};
use cmm_vm::snapshot::{Identity, Progress, Snapshot};
use cmm_vm::{Executable, Instance, Limits, Machine, Stop, Trap, Type, VerifiedModule};

pub const IDENTITY: Identity = Identity { job: [7; 32], microtask: 3 };

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub output: Vec<u8>,
    pub trap: Option<Box<Trap>>,
    pub progress: Progress,
}

pub struct Subject {
    pub instance: Arc<Instance>,
    /// The interpreter, then the JIT if it is built.
    pub engines: Vec<Executable>,
}

impl Subject {
    pub fn new(module: Module, limits: Limits, debug: bool) -> Subject {
        let module = Arc::new(VerifiedModule::new(module).unwrap());
        let engines = vec![
            Executable::interpreter(Arc::clone(&module)),
            #[cfg(feature = "jit")]
            Executable::jit(Arc::clone(&module)).unwrap(),
        ];
        Subject { instance: Arc::new(Instance::new(module, |_| None, limits, debug).unwrap()), engines }
    }

    pub fn machine(&self, engine: usize) -> Machine {
        Machine::new(Arc::clone(&self.instance), self.engines[engine % self.engines.len()].clone())
    }

    pub fn parameters(&self) -> Vec<u64> {
        vec![0; self.instance.module().parameters().len()]
    }

    /// Runs on every engine, and gives the outcome that they must agree on.
    pub fn run(&self) -> Outcome {
        let mut outcomes = (0..self.engines.len()).map(|engine| self.run_pausing(&[], |_| engine).0);
        let first = outcomes.next().unwrap();
        outcomes.for_each(|outcome| assert_eq!(outcome, first));
        first
    }

    /// Pauses at each of these step counts, and goes on from the snapshot's bytes on the engine for that stage.
    pub fn run_pausing(&self, targets: &[u64], engine: impl Fn(usize) -> usize) -> (Outcome, Vec<Snapshot>) {
        let mut machine = self.machine(engine(0));
        machine.start(&self.parameters());
        let (mut output, mut snapshots) = (Vec::new(), Vec::new());
        loop {
            let stop = machine.run(targets.get(snapshots.len()).copied().unwrap_or(u64::MAX));
            output.extend_from_slice(machine.output());
            machine.clear_output();
            let trap = match stop {
                Stop::Finished => None,
                Stop::Trapped(trap) => Some(trap),
                Stop::Yielded => continue,
                Stop::OutOfMemory => panic!("the host is out of memory"),
                Stop::Paused => {
                    let snapshot = Snapshot::from_bytes(machine.snapshot(IDENTITY).as_bytes().to_vec()).unwrap();
                    machine = self.machine(engine(snapshots.len() + 1));
                    machine.resume(&self.parameters(), &snapshot.image(&self.instance).unwrap()).unwrap();
                    snapshots.push(snapshot);
                    continue;
                }
            };
            return (Outcome { output, trap, progress: machine.progress() }, snapshots);
        }
    }
}

pub fn limits(steps: u64, memory: u64, output: u64) -> Limits {
    let mut limits = Limits::default();
    (limits.steps, limits.memory, limits.output) = (steps, memory, output);
    limits
}

pub fn function(locals: &[Type], code: Vec<Op>) -> Function {
    Function { locals: locals.to_vec(), sites: vec![0; code.len()], code, ..Function::default() }
}

pub fn module(functions: Vec<Function>) -> Module {
    Module {
        functions,
        files: vec![SourceFile { name: "made.cmm".into(), built_in: false }],
        sites: vec![Site { file: 0, line: 1, procedure: None, caller: None, axis: None }],
        ..Module::default()
    }
}

/// The seeds of a randomised test: so many, or the range in `CMM_SEEDS` (such as `0..1000000`) for a long campaign.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    std::env::var("CMM_SEEDS").map_or(0..count, |range| {
        let (start, end) = range.split_once("..").expect("CMM_SEEDS is written A..B");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

/// Names the seed if the test fails while this is alive.
pub struct Seed(pub u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("to run this alone: CMM_SEEDS={}..{}", self.0, self.0 + 1);
        }
    }
}
