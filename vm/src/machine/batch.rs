//! Runs many microtasks back to back. The JIT goes from one to the next in machine code, so a cheap one costs no call.

use super::state::State;
use super::{Exit, Machine, Stop};

/// Microtasks to run in order from their start, and when to end early.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The parameters of each, as for [`Machine::start`], one row after another.
    pub parameters: &'a [u64],
    /// How many there are, at least one.
    pub count: usize,
    /// A microtask pauses at the first safepoint where they have taken this many steps together.
    pub allowance: u64,
    /// No other starts once they have taken this many.
    pub enough: u64,
    /// No other starts once the machine holds this many bytes of output.
    pub output: usize,
    /// No other starts after one whose output is not whole rows of this many values.
    pub row: u64,
}

/// How far a [`Batch`] came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BatchEnd {
    /// How many microtasks have finished.
    pub finished: usize,
    /// Their steps.
    pub steps: u64,
    /// Where their output ends in [`Machine::output`].
    pub output: usize,
    /// Why the next one stopped, if it was begun. The machine then holds it, as after [`Machine::run`].
    pub stop: Option<Stop>,
}

/// Lets an engine start further microtasks by itself. Their steps and output then count on as if they were one, which
/// can only make the engine stop early: it decides no trap of a limit, and the counts are set right when it is back.
#[derive(Default)]
#[cfg_attr(not(feature = "jit"), allow(dead_code, reason = "only machine code reads most of it"))]
pub(crate) struct Sequel {
    /// The address of the running microtask's parameters. Those of the next follow them.
    pub parameters: usize,
    /// How many more may be started.
    pub left: usize,
    pub enough: u64,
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

impl Machine {
    /// Does what [`Machine::start`] and [`Machine::run`] would for each microtask, until one does not simply finish.
    pub fn run_batch(&mut self, batch: &Batch<'_>) -> BatchEnd {
        let width = self.executable.module.parameters().len();
        assert_eq!(batch.parameters.len(), batch.count * width, "each microtask needs a row of parameters");
        let mut end = BatchEnd { finished: 0, steps: 0, output: self.output().len(), stop: None };
        loop {
            let stop = self.run_some(batch, width, &mut end);
            if !matches!(stop, Stop::Finished) {
                return BatchEnd { stop: Some(stop), ..end };
            }
            let progress = self.progress();
            end.finished += 1;
            end.steps += progress.steps;
            end.output = self.output().len();
            let is_whole = batch.row <= 1 || progress.values == batch.row || progress.values.is_multiple_of(batch.row);
            let has_steps = end.steps < batch.enough.min(batch.allowance);
            if end.finished >= batch.count || !has_steps || end.output >= batch.output || !is_whole {
                return end;
            }
        }
    }

    /// Runs the next microtask, and as many more as the engine will. All but the last are added to `end`.
    #[inline]
    fn run_some(&mut self, batch: &Batch<'_>, width: usize, end: &mut BatchEnd) -> Stop {
        let rows = &batch.parameters[end.finished * width..];
        self.start(&rows[..width]);
        if let Some(stop) = self.prepare(batch.allowance - end.steps) {
            return stop;
        }
        let left = if self.executable.code.runs_sequels() { batch.count - end.finished - 1 } else { 0 };
        if left == 0 {
            let exit = self.enter_engine();
            return self.conclude(exit);
        }

        let sequel = Sequel {
            parameters: rows.as_ptr().expose_provenance(),
            left,
            enough: batch.enough.min(batch.allowance).saturating_sub(end.steps),
            output: batch.output,
            row: if batch.row > 1 { batch.row } else { 0 },
            before: Counts::default(),
        };
        let alone = std::mem::replace(&mut self.state.sequel, sequel);
        let mut exit = self.enter_engine();
        let sequel = std::mem::replace(&mut self.state.sequel, alone);
        let finished = left - sequel.left;
        if finished > 0 {
            end.finished += finished;
            end.steps += sequel.before.steps;
            end.output = sequel.before.used;
            self.state.single_out(sequel.before, &rows[finished * width..][..width]);
            let last = self.last_step(batch.allowance - end.steps);
            let is_early = matches!(exit, Exit::Safepoint) && self.state.steps() <= last;
            self.state.set_horizon(last);
            if is_early {
                self.state.set_pc(self.state.top().pc + 1);
                exit = self.enter_engine();
            }
        }
        self.conclude(exit)
    }
}

impl State {
    /// Makes the counts and parameters those of the running microtask alone.
    fn single_out(&mut self, before: Counts, parameters: &[u64]) {
        self.horizon = self.horizon.wrapping_sub(before.steps);
        let counted = (before.used as u64).wrapping_sub(before.values).wrapping_add(before.correction);
        self.output.set_counts(self.output.values - before.values, self.output.counted() - counted);
        let globals = self.cells.len() - parameters.len();
        self.cells[globals..].copy_from_slice(parameters);
    }
}
