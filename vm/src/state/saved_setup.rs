//! The state at the end of the set-up, as it is kept for later microtasks.

use super::array::SavedArray;
use super::exit::OutOfMemory;
use super::{Frame, State};
use crate::VerifiedModule;

/// A set-up is not saved if that needs larger copies than this. They would double a large microtask's memory, and
/// putting them back is seldom much faster than computing them.
const MAX_COPIED_BYTES: usize = 64 << 20;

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

impl State {
    pub fn save_setup(&mut self, module: &VerifiedModule) -> Result<(), OutOfMemory> {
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
    pub fn drop_setup(&mut self) {
        self.saved.arrays.clear();
    }

    /// Makes the top level's frame, at the end of the set-up. The arrays are as the last microtask has left them.
    pub fn restore_setup(&mut self, module: &VerifiedModule) -> Result<(), OutOfMemory> {
        self.release_arrays(self.saved.arrays_used);
        self.restore_arrays_and_globals()?;
        self.slots[..self.saved.locals.len()].copy_from_slice(&self.saved.locals);
        self.frames.push(Frame { function: 0, pc: module.setup().end, base: 0, caller: 0 });
        (self.horizon, self.memory) = (self.saved.steps, self.saved.memory);
        Ok(())
    }

    pub fn restore_arrays_and_globals(&mut self) -> Result<(), OutOfMemory> {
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
