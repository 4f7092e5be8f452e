//! On one module, the JIT does what the interpreter does: to the end, at limits, at pauses and after them.

use std::sync::Arc;

use cmm_vm::{Executable, WideLoops};

use super::Subject;
use super::fault::{Fault, require};
use crate::Choices;
use crate::engines::{Cpu, End, Stretch};

/// Runs are repeated with other limits or pauses until they have taken about so many steps, or this often.
const REPEATED_STEPS: u64 = 100_000;
const MAX_REPEATS: u64 = 8;

impl Subject<'_> {
    /// Batches, and going on after a pause, make the JIT compile again, so they are only checked if `dear` is set.
    pub fn check_jit(&self, dear: bool) -> Result<(), Fault> {
        let wide = WideLoops::new(Choices::about(self.settings, "the registers").pick(&[128, 256, 512]), true);
        let jit = Executable::jit_with(Arc::clone(&self.module), wide);
        let jit = jit.map_err(|error| Fault::new("the JIT compiles", error))?;
        self.whole_runs_agree(&jit)?;
        self.limits_agree(&jit)?;
        self.pauses_agree(&jit)?;
        if dear {
            self.batches_agree(&jit)?;
            self.profiling_changes_nothing(if self.settings.is_multiple_of(8) { &jit } else { &self.interpreter })?;
            self.migration_changes_nothing(&jit)?;
        }
        Ok(())
    }

    fn repeats(&self) -> u64 {
        (REPEATED_STEPS / (self.expected[0].steps + 1)).clamp(1, MAX_REPEATS)
    }

    fn whole_runs_agree(&self, jit: &Executable) -> Result<(), Fault> {
        let mut limits = self.limits;
        // Guards that compare a loop's steps with those left can only pass for a very long loop if there is no limit.
        if self.expected.iter().all(|stretch| stretch.steps <= limits.steps) && self.settings.is_multiple_of(2) {
            limits.steps = u64::MAX;
        }
        let stretches = self.run(jit, limits, self.expected.len() as u64);
        stretches.iter().zip(&self.expected).enumerate().try_for_each(|(number, (got, expected))| {
            let circumstances = format_args!("microtask {number}");
            require("the JIT does what the interpreter does", circumstances, got.difference(expected))
        })
    }

    fn limits_agree(&self, jit: &Executable) -> Result<(), Fault> {
        let mut choices = Choices::about(self.settings, "the limits");
        (0..self.repeats()).try_for_each(|_| {
            let limits = self.tight_limits(&mut choices);
            let [got, expected] = [jit, &self.interpreter].map(|engine| self.run(engine, limits, 1).remove(0));
            require(
                "the JIT meets limits as the interpreter does",
                format_args!("{limits:?}"),
                got.difference(&expected),
            )
        })
    }

    fn pauses_agree(&self, jit: &Executable) -> Result<(), Fault> {
        let mut choices = Choices::about(self.settings, "the pauses");
        let (instance, parameters) = (self.instance(self.limits), self.parameters(0));
        let mut cpus = [jit, &self.interpreter].map(|engine| Cpu::new(&instance, engine));
        (0..self.repeats()).try_for_each(|_| {
            let target = choices.below(self.expected[0].steps + 1);
            let [got, expected] = cpus.each_mut().map(|cpu| cpu.start(0, &parameters, target));
            if let End::Paused(snapshot) = &expected.end {
                snapshot.image(&instance).map_err(|error| Fault::new("a snapshot fits its own job", error))?;
            }
            require(
                "the JIT pauses as the interpreter does",
                format_args!("target {target}"),
                got.difference(&expected),
            )
        })
    }

    /// Each stretch is compared with that of an interpreter that never leaves its machine, and all with an unbroken run.
    fn migration_changes_nothing(&self, jit: &Executable) -> Result<(), Fault> {
        const PROPERTY: &str = "pausing and changing engine changes nothing";
        let mut choices = Choices::about(self.settings, "the migration");
        let (instance, parameters, whole) = (self.instance(self.limits), self.parameters(0), &self.expected[0]);
        let mut targets: Vec<_> = (0..choices.between(1, 4)).map(|_| choices.below(whole.steps + 1)).collect();
        targets.sort_unstable();
        targets.push(u64::MAX);

        let mut steady = Cpu::new(&instance, &self.interpreter);
        let mut moving = Cpu::new(&instance, choices.pick(&[jit, &self.interpreter]));
        let mut expected = steady.start(0, &parameters, targets[0]);
        let mut got = moving.start(0, &parameters, targets[0]);
        let mut output = Vec::new();
        for (stage, &target) in targets[1..].iter().chain([&u64::MAX]).enumerate() {
            require(PROPERTY, format_args!("stage {stage} of {targets:?}"), got.difference(&expected))?;
            output.extend_from_slice(&got.output);
            let End::Paused(snapshot) = &expected.end else { break };
            got = match choices.among(&[Some(jit), Some(jit), Some(&self.interpreter), None]).flatten() {
                Some(engine) => {
                    moving = Cpu::new(&instance, engine);
                    moving.resume(snapshot, &parameters, target)
                }
                None => moving.go_on(target),
            };
            expected = steady.go_on(target);
        }
        require(PROPERTY, format_args!("after {targets:?}"), Stretch { output, ..got }.difference(whole))
    }
}
