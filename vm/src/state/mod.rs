//! The state of a microtask on a CPU, which the interpreter and the JIT both work on.

mod array;
mod batch_cursor;
mod buffer;
mod exit;
#[cfg(feature = "jit")]
mod native;
mod saved_setup;
mod services;

use std::sync::Arc;

pub(crate) use self::array::Array;
pub(crate) use self::batch_cursor::{BatchCursor, Counts};
pub(crate) use self::buffer::OutputBuffer;
pub(crate) use self::exit::Exit;
pub use self::exit::OutOfMemory;
use self::saved_setup::SavedSetup;
use crate::bytecode::ArrayRef;
use crate::bytecode::rules::MAX_CALL_DEPTH;
use crate::ir::{Function, Operand, Pc, Source};
use crate::snapshot::{FrameImage, Image, Progress};
use crate::{Instance, TrapKind, VerifiedModule};

/// Only arrays this low in the table keep their buffers when their frame ends, so that deep recursion leaves none behind.
pub(crate) const ARRAYS_THAT_KEEP_BUFFERS: usize = 64;

/// An open call. Its part of [`State::slots`] holds the function's slots, then the handle of each of its arrays.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub function: u32,
    /// The call that it waits at; for the innermost frame, the next instruction, kept only while no engine runs.
    pub pc: Pc,
    pub base: usize,
    /// The interpreter's own note of the call that made this frame, or 0.
    pub caller: usize,
}

/// An array's distance in bytes from the start of [`State::arrays`]. Unlike an address, it lasts when the table grows.
pub(crate) type Handle = u64;

pub(crate) const fn handle(index: usize) -> Handle {
    (index * size_of::<Array>()) as Handle
}

/// The handle of a constant or global array.
pub(crate) fn fixed_handle(module: &VerifiedModule, array: ArrayRef) -> Option<Handle> {
    match array {
        ArrayRef::Constant(index) => Some(handle(index as usize)),
        ArrayRef::Global(index) => Some(handle(module.module().constants.len() + index as usize)),
        ArrayRef::Local(_) => None,
    }
}

/// The slots at the end of a frame in which the interpreter puts constants for handlers that take none.
pub(crate) const SCRATCH_SLOTS: usize = 2;

/// The entries of [`State::slots`] that a frame takes.
#[inline]
pub(crate) fn frame_length(function: &Function) -> usize {
    function.slots().len() + function.arrays().len() + SCRATCH_SLOTS
}

/// Why an instruction was not carried out.
pub(crate) enum Obstacle {
    Trap(TrapKind),
    OutOfMemory,
    /// The host must have a turn first.
    Yield,
}

impl From<OutOfMemory> for Obstacle {
    fn from(_: OutOfMemory) -> Self {
        Obstacle::OutOfMemory
    }
}

pub(crate) struct State {
    pub instance: Arc<Instance>,
    /// The steps left to the horizon. It is negative only once a safepoint has passed that, and then the engine stops.
    pub fuel: i64,
    /// The step count at which the fuel is 0.
    pub horizon: u64,
    /// The steps of bulk work that the fuel did not cover, since the host last had a turn.
    pub excess_steps: u64,
    /// What the frames and arrays count towards the limit.
    pub memory: u64,
    pub memory_limit: u64,
    /// The globals, then the parameters.
    pub cells: Vec<u64>,
    pub frames: Vec<Frame>,
    /// It always reaches `headroom` past the innermost frame, so that arguments can be put in place before a call.
    pub slots: Vec<u64>,
    pub headroom: usize,
    /// The constants, the global arrays, then each frame's own. Those from `arrays_used` on are empty.
    pub arrays: Vec<Array>,
    pub arrays_used: usize,
    pub output: OutputBuffer,
    pub batch_cursor: BatchCursor,
    /// If it is not 0, the engine stops with [`Exit::Halted`](Exit::Halted) when the top level gets here. It is
    /// the [end of a set-up](crate::setup::end), and changes only while no call is open.
    pub halt: Pc,
    pub saved: SavedSetup,
    #[cfg(feature = "jit")]
    pub native: native::Native,
    /// How many of `arrays` are constants.
    constants: usize,
}

impl State {
    pub fn new(instance: Arc<Instance>) -> State {
        let verified = instance.module();
        let module = verified.module();
        let constants = module.constants.len();
        let mut arrays = Vec::new();
        arrays.resize_with(constants + module.global_arrays.len(), Array::default);
        for (index, array) in (0..).zip(&mut arrays[..constants]) {
            array.share(&instance, Source::Constant(index));
        }
        let cells = vec![0; module.globals.len() + verified.parameters().len()];
        let parameters = cells.as_ptr().wrapping_add(module.globals.len()).expose_provenance();
        State {
            fuel: 0,
            horizon: 0,
            excess_steps: 0,
            memory: 0,
            memory_limit: instance.memory_limit(),
            cells,
            batch_cursor: BatchCursor { parameters, ..BatchCursor::default() },
            halt: 0,
            saved: SavedSetup::default(),
            frames: Vec::new(),
            slots: Vec::new(),
            headroom: verified.functions()[1..].iter().map(frame_length).max().unwrap_or(0),
            arrays_used: arrays.len(),
            arrays,
            output: OutputBuffer::new(instance.limits().output),
            #[cfg(feature = "jit")]
            native: Default::default(),
            constants,
            instance,
        }
    }

    /// Drops the last microtask's frames, and takes on the next one's parameters and counts.
    #[inline]
    pub fn begin(&mut self, module: &VerifiedModule, parameters: &[u64], progress: Progress) {
        let cells = &mut self.cells[module.module().globals.len()..];
        assert_eq!(cells.len(), parameters.len(), "a microtask needs a value for each of the module's parameters");
        // These are a few words, for which a call of memset or memcpy would cost more than the microtask.
        cells.iter_mut().zip(parameters).for_each(|(cell, value)| *cell = std::hint::black_box(*value));
        self.frames.clear();
        (self.fuel, self.horizon, self.halt) = (0, progress.steps, 0);
        self.output.set_counts(progress.values, progress.output_bytes);
    }

    /// Empties the arrays and globals, as they are before the top level's frame is made.
    #[inline]
    pub fn reset(&mut self, module: &VerifiedModule) {
        self.drop_setup();
        self.release_arrays(self.constants);
        self.arrays_used += module.module().global_arrays.len();
        let globals = &mut self.cells[..module.module().globals.len()];
        globals.iter_mut().for_each(|global| *global = std::hint::black_box(0));
        self.memory = 0;
    }

    /// Empties the arrays and so many globals, in the frame of a top level that is to start again.
    #[cfg(feature = "jit")]
    pub fn forget(&mut self, globals: usize) {
        let used = self.arrays_used;
        self.release_arrays(self.constants);
        self.arrays_used = used;
        self.cells[..globals].fill(0);
    }

    #[inline]
    pub fn progress(&self) -> Progress {
        Progress { steps: self.steps(), values: self.output.values, output_bytes: self.output.counted() }
    }

    #[inline]
    pub fn steps(&self) -> u64 {
        self.horizon.wrapping_sub(self.fuel as u64)
    }

    /// Makes the first safepoint that takes the count past `last` stop the engine.
    #[inline]
    pub fn set_horizon(&mut self, last: u64) {
        let steps = self.steps();
        let fuel = last.saturating_sub(steps).min(1 << 62);
        (self.fuel, self.horizon, self.excess_steps) = (fuel as i64, steps + fuel, 0);
    }

    /// Adds steps away from a safepoint.
    #[inline]
    pub fn charge(&mut self, steps: u64) {
        let covered = steps.min(self.fuel as u64);
        self.fuel -= covered as i64;
        self.horizon += steps - covered;
        self.excess_steps += steps - covered;
    }

    #[inline]
    pub fn top(&self) -> Frame {
        *self.frames.last().expect("a microtask is running")
    }

    #[inline]
    pub fn set_pc(&mut self, pc: Pc) {
        self.frames.last_mut().expect("a microtask is running").pc = pc;
    }

    /// The bits of an operand in the frame at `base`.
    #[inline]
    pub fn read(&self, base: usize, operand: Operand) -> u64 {
        match operand {
            Operand::Slot(slot) => self.slots[base + slot as usize],
            Operand::Constant(_, bits) => bits,
        }
    }

    /// Where in `arrays` an array of a frame stands.
    #[inline]
    pub fn array_index(&self, module: &VerifiedModule, frame: Frame, array: ArrayRef) -> usize {
        let handle = match array {
            ArrayRef::Local(index) => {
                self.slots[frame.base + module.functions()[frame.function as usize].slots().len() + index as usize]
            }
            _ => fixed_handle(module, array).unwrap_or_default(),
        };
        handle as usize / size_of::<Array>()
    }

    /// Checks that `needed` bytes are within the memory limit.
    #[inline]
    pub fn check_memory(&self, needed: u64) -> Result<(), Obstacle> {
        let limit = self.memory_limit;
        if needed > limit { Err(Obstacle::Trap(TrapKind::MemoryLimit { needed, limit })) } else { Ok(()) }
    }

    /// Opens the frame of the top level, or of the call that the innermost frame stands at, within the limits.
    /// Its parameters keep what their slots hold.
    #[inline]
    pub fn enter(&mut self, module: &VerifiedModule, index: u32) -> Result<usize, Obstacle> {
        let function = &module.functions()[index as usize];
        if self.frames.len() > MAX_CALL_DEPTH as usize {
            return Err(Obstacle::Trap(TrapKind::CallDepth));
        }
        self.check_memory(self.memory + function.frame_bytes())?;
        let base = self.push_frame(module, index, 0)?;
        function.starts_zero().iter().for_each(|slot| self.slots[base + *slot as usize] = 0);
        Ok(base)
    }

    /// Adds a frame that is known to be within the limits, and binds its arrays. Its own are the next in the table.
    #[inline]
    pub fn push_frame(&mut self, module: &VerifiedModule, index: u32, pc: Pc) -> Result<usize, OutOfMemory> {
        let function = &module.functions()[index as usize];
        let caller = self.frames.last().map(|frame| (*frame, &module.functions()[frame.function as usize]));
        let base = caller.map_or(0, |(frame, function)| frame.base + frame_length(function));
        let own = self.arrays_used..self.arrays_used + function.own_arrays() as usize;
        let slots = base + frame_length(function) + self.headroom;
        if slots > self.slots.len() || own.end > self.arrays.len() || self.frames.len() == self.frames.capacity() {
            self.grow(slots, own.end)?;
        }
        if !function.arrays().is_empty() {
            let mut slot = base + function.slots().len();
            if let Some((frame, caller)) = caller {
                for array in &caller.call_at(frame.pc).arrays {
                    self.slots[slot] = handle(self.array_index(module, frame, *array));
                    slot += 1;
                }
            }
            self.arrays_used = own.end;
            own.zip(&mut self.slots[slot..]).for_each(|(index, slot)| *slot = handle(index));
        }
        self.memory += function.frame_bytes();
        self.frames.push(Frame { function: index, pc, base, caller: 0 });
        Ok(base)
    }

    #[cold]
    fn grow(&mut self, slots: usize, arrays: usize) -> Result<(), OutOfMemory> {
        fn reach<T: Default>(table: &mut Vec<T>, length: usize) -> Result<(), OutOfMemory> {
            if length > table.len() {
                let length = length + length / 2;
                table.try_reserve_exact(length - table.len())?;
                table.resize_with(length, T::default);
            }
            Ok(())
        }
        self.frames.try_reserve(1)?;
        reach(&mut self.slots, slots)?;
        reach(&mut self.arrays, arrays)
    }

    /// Ends the innermost frame, which is of this function.
    #[inline]
    pub fn pop_frame(&mut self, function: &Function) {
        self.frames.pop();
        self.memory -= function.frame_bytes();
        self.release_arrays(self.arrays_used - function.own_arrays() as usize);
    }

    /// Empties the arrays from `first` on.
    #[inline]
    pub fn release_arrays(&mut self, first: usize) {
        for index in first..self.arrays_used {
            let array = &mut self.arrays[index];
            self.memory -= array.size();
            if index - self.constants < ARRAYS_THAT_KEEP_BUFFERS {
                array.clear();
            } else {
                *array = Array::default();
            }
        }
        self.arrays_used = first;
    }

    pub fn image(&self) -> Image<'_> {
        let module = self.instance.module();
        let frames = self.frames.iter().map(|&Frame { function, pc, base, .. }| {
            let locals = module.functions()[function as usize].locals() as usize;
            FrameImage { function, pc, locals: self.slots[base..][..locals].to_vec() }
        });
        Image {
            progress: self.progress(),
            frames: frames.collect(),
            globals: self.cells[..module.module().globals.len()].to_vec(),
            arrays: self.arrays[self.constants..self.arrays_used].iter().map(Array::image).collect(),
        }
    }

    /// Takes on a checked image, after a reset.
    pub fn load(&mut self, module: &VerifiedModule, image: &Image<'_>) -> Result<(), OutOfMemory> {
        self.cells[..image.globals.len()].copy_from_slice(&image.globals);
        for frame in &image.frames {
            let base = self.push_frame(module, frame.function, frame.pc)?;
            self.slots[base..][..frame.locals.len()].copy_from_slice(&frame.locals);
        }
        for ((array, stored), layout) in
            self.arrays[self.constants..].iter_mut().zip(&image.arrays).zip(image.layouts(module))
        {
            let loaded = array.load(&self.instance, layout.stride(), stored);
            self.memory += array.size();
            loaded?;
        }
        Ok(())
    }
}
