//! Saves the state at the end of the [set-up](crate::setup), and starts later microtasks from it.
//!
//! Arrays that nothing changes after the set-up simply stay where they are. The others are copied, and put back for each
//! microtask. No steps are charged for that, and a snapshot cannot tell the difference.

use super::Machine;

/// What a machine knows of the set-up for the parameters of its latest microtask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Reuse {
    /// No microtask has run it.
    #[default]
    Unknown,
    /// One microtask has begun it. As that may be the only one, it is saved only if that copies no elements.
    Once,
    /// More than one microtask needs it, so it is saved at its end.
    Wanted,
    /// It is saved.
    Saved,
    /// Its arrays are too large to copy.
    Declined,
}

impl Machine {
    /// Notes that a microtask with these parameters is to start. The state still holds those of the last one.
    pub(super) fn expect_setup(&mut self, parameters: &[u64]) {
        let module = &*self.executable.module;
        let last = &self.state.cells[module.module().globals.len()..];
        self.reuse = match self.reuse {
            _ if !self.executable.code.reuses_setup() => Reuse::Unknown,
            Reuse::Unknown => Reuse::Once,
            _ if !module.setup().is_shared_by(last, parameters) => Reuse::Once,
            Reuse::Once => Reuse::Wanted,
            known => known,
        };
    }

    /// Starts the microtask at the end of the saved set-up, unless it would pause or trap before it got there.
    #[inline]
    pub(super) fn skip_setup(&mut self, target: u64) -> bool {
        let steps = self.state.saved.steps;
        if steps > self.last_step(target) || self.state.restore_setup(&self.executable.module).is_err() {
            self.reuse = Reuse::Wanted;
            return false;
        }
        self.skipped_steps = self.skipped_steps.wrapping_add(steps);
        true
    }

    /// Saves the state, which stands at the end of the set-up, if that is worth its cost.
    pub(super) fn save_setup(&mut self) {
        let (module, state) = (&*self.executable.module, &mut self.state);
        let is_free = || {
            let mut changed = module.setup().arrays.iter().map(|array| state.array_index(module, state.top(), *array));
            changed.all(|index| state.arrays[index].shared || state.arrays[index].size == 0)
        };
        if self.reuse == Reuse::Wanted || (self.reuse == Reuse::Once && is_free()) {
            self.reuse = if state.save_setup(module).is_ok() { Reuse::Saved } else { Reuse::Declined };
        }
    }

    /// The steps that microtasks have been charged for set-ups that they did not have to run. The total may wrap.
    pub fn skipped_steps(&self) -> u64 {
        self.skipped_steps
    }
}
