//! How far an engine has come in a batch of microtasks.

use super::State;

/// Lets an engine start further microtasks by itself. Their steps and output then count on as if they were one, which
/// can only make the engine stop early: it decides no trap of a limit, and the counts are set right when it is back.
#[derive(Default)]
#[cfg_attr(not(feature = "jit"), allow(dead_code, reason = "only machine code reads most of it"))]
pub(crate) struct BatchCursor {
    /// The address of the running microtask's parameters. Those of the next follow them.
    pub parameters: usize,
    /// How many more may be started.
    pub left: usize,
    pub enough: u64,
    /// The steps to add for each set-up that is skipped. `enough` is low enough that the fuel covers them.
    pub setup_steps: u64,
    pub output: usize,
    /// The values in a row, or 0 if it has just one.
    pub row: u64,
    pub before: Counts,
}

/// The state's counts when the running microtask started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub steps: u64,
    pub values: u64,
    pub used: usize,
    pub correction: u64,
}

impl State {
    /// Makes the counts and parameters those of the running microtask alone.
    pub fn single_out(&mut self, before: Counts, parameters: &[u64]) {
        self.horizon = self.horizon.wrapping_sub(before.steps);
        let counted = (before.used as u64).wrapping_sub(before.values).wrapping_add(before.correction);
        self.output.set_counts(self.output.values - before.values, self.output.counted() - counted);
        let globals = self.cells.len() - parameters.len();
        self.cells[globals..].copy_from_slice(parameters);
    }
}
