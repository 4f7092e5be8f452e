//! On one module, a kernel does what the interpreter does, and microtasks move between the two.

use std::time::Duration;

use cmm_gpu::{Executor, Fallback, KernelKind, Options};

use super::Subject;
use super::fault::{Fault, require};
use crate::Choices;
use crate::engines::{Cpu, End, JOB, drain};

const RUNS: &str = "the device runs the module";

/// Enough lanes side by side that they go different ways, and more microtasks than lanes.
const LANES: u32 = 8;
const MAX_MICROTASKS: u64 = 12;
const STEPS_OF_ALL: u64 = 200_000;

impl Subject<'_> {
    /// Gives false if the module is recursive and so cannot have the kernel that is asked for.
    pub(super) fn check_device(&self, kernel: KernelKind) -> Result<bool, Fault> {
        let mut choices = Choices::about(self.settings, "the device");
        let mut limits = if choices.chance(25) { self.tight_limits(&mut choices) } else { self.limits };
        limits.steps = limits.steps.min(STEPS_OF_ALL);
        let instance = self.instance(limits);

        let mut options = Options::new(kernel);
        options.cache = None;
        options.build_timeout = Duration::MAX;
        options.interleave = Some(choices.chance(75));
        options.lanes = Some(LANES);
        options.slice = choices.pick(&[Duration::ZERO, options.slice]);
        let devices = cmm_gpu::devices().map_err(|error| Fault::new(RUNS, error))?;
        let device = devices.iter().find(|device| device.unusable().is_none());
        let device = device.ok_or_else(|| Fault::new(RUNS, "there is no usable OpenCL device"))?;
        let mut executor =
            Executor::new(device, instance.clone(), JOB, &options).map_err(|error| Fault::new(RUNS, error))?;
        match executor.fallback() {
            None => {}
            Some(Fallback::Recursive) => return Ok(false),
            Some(fallback) => return Err(Fault::new("the kernel builds", fallback)),
        }

        let count = (STEPS_OF_ALL / (self.expected[0].steps + 1)).clamp(1, MAX_MICROTASKS);
        let expected = self.run(&self.interpreter, limits, count);
        executor.submit(0, expected.len(), &(0..count).flat_map(|number| self.parameters(number)).collect::<Vec<_>>());
        let got = drain(&mut executor, None).map_err(|error| Fault::new(RUNS, error))?;
        for (number, expected) in (0..).zip(&expected) {
            let circumstances = format_args!("microtask {number}, {limits:?}");
            require("the kernel does what the interpreter does", circumstances, got[&number].difference(expected))?;
        }

        let (mut cpu, parameters) = (Cpu::new(&instance, &self.interpreter), self.parameters(0));
        let stride = expected[0].steps / 3 + 1;
        let mut target = choices.below(stride);
        let mut expected = cpu.start(0, &parameters, target);
        executor.submit(0, 1, &parameters);
        loop {
            let got = drain(&mut executor, Some(target)).map_err(|error| Fault::new(RUNS, error))?;
            let circumstances = format_args!("target {target}, {limits:?}");
            require(
                "the kernel pauses and goes on as the interpreter does",
                circumstances,
                got[&0].difference(&expected),
            )?;
            let End::Paused(snapshot) = expected.end else { return Ok(true) };
            executor.resume(snapshot, &parameters).map_err(|error| Fault::new(RUNS, error))?;
            target = expected.steps + choices.below(stride);
            expected = cpu.go_on(target);
        }
    }
}
