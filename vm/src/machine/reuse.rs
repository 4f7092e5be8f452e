//! Saves the state at the end of the [set-up](crate::setup), and starts later microtasks from it.
//!
//! Arrays that nothing changes after the set-up simply stay where they are. The others are copied, and put back for each
//! microtask. No steps are charged for that, and a snapshot cannot tell the difference.

use super::array::SavedArray;
use super::state::{Frame, State};
use super::{Machine, OutOfMemory};
use crate::VerifiedModule;

/// A set-up is not saved if that needs larger copies than this. They would double a large microtask's memory, and
/// putting them back is seldom much faster than computing them.
const MAX_COPIED_BYTES: usize = 64 << 20;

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

/// What a microtask can change of the state at the end of the set-up.
#[derive(Default)]
pub(crate) struct SavedSetup {
    pub steps: u64,
    memory: u64,
    arrays_used: usize,
    locals: Vec<u64>,
    globals: Vec<u64>,
    /// The address of `globals`, for machine code.
    pub globals_address: usize,
    /// Each with its place in [`State::arrays`].
    arrays: Vec<(usize, SavedArray)>,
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

impl State {
    fn save_setup(&mut self, module: &VerifiedModule) -> Result<(), OutOfMemory> {
        let (mut arrays, mut room) = (Vec::new(), MAX_COPIED_BYTES);
        for array in &module.setup().arrays {
            let index = self.array_index(module, self.top(), *array);
            arrays.push((index, self.arrays[index].save(&mut room)?));
        }
        let steps = self.steps();
        let saved = &mut self.saved;
        self.slots[..module.functions()[0].locals() as usize].clone_into(&mut saved.locals);
        self.cells[..module.module().globals.len()].clone_into(&mut saved.globals);
        saved.globals_address = saved.globals.as_ptr().expose_provenance();
        (saved.steps, saved.memory, saved.arrays_used, saved.arrays) = (steps, self.memory, self.arrays_used, arrays);
        Ok(())
    }

    /// Frees the copies of a set-up that will not be used again.
    #[inline]
    pub(super) fn drop_setup(&mut self) {
        self.saved.arrays.clear();
    }

    /// Makes the top level's frame, at the end of the set-up. The arrays are as the last microtask has left them.
    fn restore_setup(&mut self, module: &VerifiedModule) -> Result<(), OutOfMemory> {
        self.release_arrays(self.saved.arrays_used);
        self.restore_arrays_and_globals()?;
        self.slots[..self.saved.locals.len()].copy_from_slice(&self.saved.locals);
        self.frames.push(Frame { function: 0, pc: module.setup().end, base: 0, caller: 0 });
        (self.horizon, self.memory) = (self.saved.steps, self.saved.memory);
        Ok(())
    }

    pub(crate) fn restore_arrays_and_globals(&mut self) -> Result<(), OutOfMemory> {
        for (index, saved) in &self.saved.arrays {
            let array = &mut self.arrays[*index];
            self.memory -= array.size();
            let restored = array.restore(&self.instance, saved);
            self.memory += array.size();
            restored?;
        }
        for &global in &self.instance.module().setup().globals {
            self.cells[global as usize] = self.saved.globals[global as usize];
        }
        Ok(())
    }
}
