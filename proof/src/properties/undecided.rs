//! Where the evaluator has given up, the plain and the optimised module are held to each other.

use super::Subject;
use super::fault::{Fault, require};
use crate::engines::Cpu;

/// Many times what the evaluator got through.
const STEPS: u64 = 5_000_000;

impl Subject<'_> {
    /// Output and trap are compared if both modules end, and otherwise the output as far as both get.
    pub(super) fn agrees_with_plain(&self, plain: &Self, microtask: u64) -> Result<(), Fault> {
        let mut limits = self.limits;
        limits.steps = STEPS;
        let [optimised, plain] = [self, plain].map(|subject| {
            let mut cpu = Cpu::new(&subject.instance(limits), &subject.interpreter);
            cpu.start(microtask, &subject.parameters(microtask), u64::MAX).trace()
        });
        let circumstances = format_args!("microtask {microtask}");
        require("the optimised module does what the plain one does", circumstances, optimised.contradiction(&plain))
    }
}
