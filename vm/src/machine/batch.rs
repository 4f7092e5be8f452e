//! Runs many microtasks back to back. The JIT goes from one to the next in machine code, so a cheap one costs no call.

use super::reuse::Reuse;
use super::{Machine, Stop};
use crate::Setup;
use crate::state::Exit;
use crate::state::{BatchCursor, Counts};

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

/// A batch that is being run.
struct Cursor<'a> {
    batch: &'a Batch<'a>,
    /// The parameters of one microtask.
    width: usize,
    /// Whether skipped set-ups count towards the batch's limits on steps.
    counts_setups: bool,
    /// The steps in `end` that do not count towards them.
    uncounted: u64,
    /// The microtasks from the running one up to this one are known to have the same set-up.
    sharing_until: usize,
    end: BatchEnd,
}

impl<'a> Cursor<'a> {
    fn row(&self, microtask: usize) -> &'a [u64] {
        &self.batch.parameters[microtask * self.width..][..self.width]
    }

    /// What is left of a limit on the batch's steps.
    fn rest_of(&self, limit: u64) -> u64 {
        limit.saturating_sub(self.end.steps - self.uncounted)
    }

    /// How many microtasks after the running one have the same set-up.
    #[inline]
    fn sharers(&mut self, setup: &Setup) -> usize {
        let (running, count) = (self.end.finished, self.batch.count);
        if setup.parameters.is_empty() {
            self.sharing_until = count;
        } else if self.sharing_until <= running {
            let differs = |other: &usize| !setup.is_shared_by(self.row(running), self.row(*other));
            self.sharing_until = (running + 1..count).find(differs).unwrap_or(count);
        }
        self.sharing_until - running - 1
    }
}

impl Machine {
    /// Does what [`Machine::start`] and [`Machine::run`] would for each microtask, until one does not simply finish.
    pub fn run_batch(&mut self, batch: &Batch<'_>) -> BatchEnd {
        self.run_microtasks(batch, true)
    }

    /// Like [`Machine::run_batch`], for a host whose `allowance` and `enough` only stand for time: they leave out the
    /// [skipped steps](Machine::skipped_steps), which take none. Where the batch ends then depends on the machine's past.
    pub fn run_slice(&mut self, batch: &Batch<'_>) -> BatchEnd {
        self.run_microtasks(batch, false)
    }

    fn run_microtasks(&mut self, batch: &Batch<'_>, counts_setups: bool) -> BatchEnd {
        let width = self.executable.module.parameters().len();
        assert_eq!(batch.parameters.len(), batch.count * width, "each microtask needs a row of parameters");
        let end = BatchEnd { finished: 0, steps: 0, output: self.output().len(), stop: None };
        let mut cursor = Cursor { batch, width, counts_setups, uncounted: 0, sharing_until: 0, end };
        loop {
            let stop = self.run_some(&mut cursor);
            if !matches!(stop, Stop::Finished) {
                return BatchEnd { stop: Some(stop), ..cursor.end };
            }
            let progress = self.progress();
            cursor.end.finished += 1;
            cursor.end.steps += progress.steps;
            cursor.end.output = self.output().len();
            let is_whole = batch.row <= 1 || progress.values == batch.row || progress.values.is_multiple_of(batch.row);
            let has_steps = cursor.rest_of(batch.enough.min(batch.allowance)) > 0;
            if cursor.end.finished >= batch.count || !has_steps || cursor.end.output >= batch.output || !is_whole {
                return cursor.end;
            }
        }
    }

    /// Runs the next microtask, and as many more as the engine will. All but the last are added to the cursor, and so
    /// are the uncounted steps of the last.
    #[inline]
    fn run_some(&mut self, cursor: &mut Cursor<'_>) -> Stop {
        let batch = cursor.batch;
        self.start(cursor.row(cursor.end.finished));
        let sharers = cursor.sharers(self.executable.module.setup());
        if sharers > 0 && self.reuse == Reuse::Once {
            self.reuse = Reuse::Wanted;
        }
        let setup_steps = if self.reuse == Reuse::Saved { self.state.saved.steps } else { 0 };
        let uncounted = if cursor.counts_setups { 0 } else { setup_steps };
        let target = |cursor: &Cursor<'_>| cursor.rest_of(batch.allowance).saturating_add(uncounted);
        if let Some(stop) = self.prepare(target(cursor)) {
            return stop;
        }
        let runs_setup = self.state.halt > 0;
        if runs_setup || sharers == 0 || !self.executable.code.runs_batches() {
            cursor.uncounted += if runs_setup { 0 } else { uncounted };
            let exit = self.enter_engine();
            return self.conclude(exit);
        }

        let enough = cursor.rest_of(batch.enough.min(batch.allowance)).saturating_add(uncounted);
        let counted = setup_steps - uncounted;
        let batch_cursor = BatchCursor {
            parameters: batch.parameters[cursor.end.finished * cursor.width..].as_ptr().expose_provenance(),
            left: sharers,
            enough: enough.min(self.state.horizon - counted + 1),
            setup_steps: counted,
            output: batch.output,
            row: if batch.row > 1 { batch.row } else { 0 },
            before: Counts::default(),
        };
        let alone = std::mem::replace(&mut self.state.batch_cursor, batch_cursor);
        let mut exit = self.enter_engine();
        let batch_cursor = std::mem::replace(&mut self.state.batch_cursor, alone);
        let finished = sharers - batch_cursor.left;
        if finished > 0 {
            // The state has counted the uncounted steps only once, and they now stand for the running microtask's.
            let before = Counts { steps: batch_cursor.before.steps - uncounted, ..batch_cursor.before };
            self.skipped_steps = self.skipped_steps.wrapping_add(finished as u64 * setup_steps);
            cursor.uncounted += finished as u64 * uncounted;
            cursor.end.finished += finished;
            cursor.end.steps += before.steps + finished as u64 * uncounted;
            cursor.end.output = before.used;
            self.state.single_out(before, cursor.row(cursor.end.finished));
            let last = self.last_step(target(cursor));
            let is_early = matches!(exit, Exit::Safepoint) && self.state.steps() <= last;
            self.state.set_horizon(last);
            if is_early {
                self.state.set_pc(self.state.top().pc + 1);
                exit = self.enter_engine();
            }
        }
        cursor.uncounted += uncounted;
        self.conclude(exit)
    }
}
