//! Running microtasks back to back, as the JIT does in machine code, is the same as starting each on its own.

use cmm_vm::snapshot::Identity;
use cmm_vm::{Batch, Executable, Machine, Stop};

use super::Subject;
use super::fault::{Fault, require};
use crate::Choices;
use crate::engines::{Cpu, End, JOB, Stretch};

const PROPERTY: &str = "a batch does what its microtasks do alone";

const MAX_MICROTASKS: u64 = 24;
const STEPS_OF_ALL: u64 = 5000;

impl Subject<'_> {
    pub(super) fn batches_agree(&self, jit: &Executable) -> Result<(), Fault> {
        let mut choices = Choices::about(self.settings, "the batches");
        let count = (STEPS_OF_ALL / (self.expected[0].steps + 1)).min(MAX_MICROTASKS);
        let mut limits = if choices.chance(40) { self.tight_limits(&mut choices) } else { self.limits };
        limits.steps = limits.steps.min(STEPS_OF_ALL);
        // Limits that each microtask just keeps to, but that any two together pass.
        if choices.chance(25) {
            limits.steps = limits.steps.min(self.expected[0].steps + choices.below(3));
            limits.output = limits.output.min(self.expected[0].output.len() as u64);
        }
        let instance = self.instance(limits);
        let rows: Vec<_> = (0..count).map(|microtask| self.parameters(microtask)).collect();
        let mut machines = [jit, &self.interpreter].map(|engine| Machine::new(instance.clone(), engine.clone()));
        let mut alone = Cpu::new(&instance, &self.interpreter);

        let mut next = 0;
        while next < rows.len() {
            let mut sometimes = |bound| if choices.chance(30) { 1 + choices.below(bound) } else { u64::MAX };
            let batch = Batch {
                parameters: &rows[next..].concat(),
                count: rows.len() - next,
                allowance: sometimes(STEPS_OF_ALL),
                enough: sometimes(STEPS_OF_ALL),
                output: sometimes(500) as usize,
                row: choices.pick(&[1, 1, 2, 3]),
            };
            let circumstances = format!("{limits:?}, from microtask {next}, {batch:?}");
            let [(got, got_stretch), (end, stretch)] = machines.each_mut().map(|machine| {
                machine.clear_output();
                let end = machine.run_batch(&batch);
                let identity = Identity { job: JOB, microtask: (next + end.finished) as u64 };
                let (steps, stop) = match &end.stop {
                    Some(Stop::Trapped(trap)) => (machine.progress().steps, End::Trapped(trap.clone())),
                    Some(Stop::Paused) => (machine.progress().steps, End::Paused(machine.snapshot(identity))),
                    _ => (0, End::Finished),
                };
                (end.clone(), Stretch { output: machine.output().to_vec(), steps: end.steps + steps, end: stop })
            });
            // Where an engine yields is its own affair.
            if [&got, &end].iter().any(|end| end.stop == Some(Stop::Yielded)) {
                return Ok(());
            }
            require(PROPERTY, &circumstances, got_stretch.difference(&stretch))?;
            require(PROPERTY, &circumstances, (got != end).then(|| format!("{got:?} instead of {end:?}")))?;

            let mut expected = Stretch::default();
            for _ in 0..end.finished + usize::from(end.stop.is_some()) {
                let one = alone.start(next as u64, &rows[next], batch.allowance - expected.steps);
                expected.output.extend(one.output);
                (expected.steps, expected.end, next) = (expected.steps + one.steps, one.end, next + 1);
            }
            require(PROPERTY, &circumstances, stretch.difference(&expected))?;
        }
        Ok(())
    }
}
