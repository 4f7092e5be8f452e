//! Where a module's values lie among a lane's words. Both kernels and the host go by this.
//!
//! A lane holds its header, the parameters, the globals, the descriptors of the global arrays, a place for results on
//! their way to the caller, the stack of frames, and then the heap.

use cmm_vm::ir::{Function, Source};
use cmm_vm::{Type, VerifiedModule};

use crate::calls;
use crate::kernel::protocol::{ARRAY_WORDS, FRAME_WORDS, LANE_PARAMETERS, SHARED};

/// The words of stack that a recursive module starts with, above its top level.
const FIRST_RECURSION: u64 = 256;

/// The words that a value of this type takes.
pub(crate) fn width(ty: Type) -> u32 {
    1 + u32::from(ty.is_wide())
}

/// Places values one after the other from `*next` on.
pub(crate) fn place(next: &mut u32, types: &[Type]) -> Vec<u32> {
    types.iter().map(|ty| std::mem::replace(next, *next + width(*ty))).collect()
}

/// A frame holds its header, the addresses of its array parameters' descriptors, its slots, the addresses of its own
/// arrays' descriptors, and those descriptors. All offsets count from its start.
#[derive(Debug)]
pub(crate) struct FrameLayout {
    pub slots: Vec<u32>,
    array_parameters: u32,
    pub own_references: u32,
    pub descriptors: u32,
    pub words: u32,
}

impl FrameLayout {
    fn new(function: &Function) -> FrameLayout {
        let mut next = FRAME_WORDS + function.array_parameters();
        let slots = place(&mut next, function.slots());
        let descriptors = next + function.own_arrays();
        FrameLayout {
            slots,
            array_parameters: function.array_parameters(),
            own_references: next,
            descriptors,
            words: descriptors + function.own_arrays() * ARRAY_WORDS,
        }
    }

    /// The word that holds the address of the descriptor of the function's array with this number.
    pub fn reference(&self, array: u32) -> u32 {
        array.checked_sub(self.array_parameters).map_or(FRAME_WORDS + array, |own| self.own_references + own)
    }

    /// Where that descriptor is, if the array is the frame's own.
    pub fn descriptor(&self, array: u32) -> Option<u32> {
        array.checked_sub(self.array_parameters).map(|own| self.descriptors + own * ARRAY_WORDS)
    }
}

/// The addresses in a lane.
#[derive(Debug)]
pub(crate) struct Layout {
    pub globals: Vec<u32>,
    global_arrays: u32,
    /// The end of the global arrays' descriptors, and the place for results.
    pub globals_end: u32,
    pub first_frame: u32,
    pub frames: Vec<FrameLayout>,
    pub largest_frame: u32,
    /// The words above the innermost frame that must be free: arguments are written before the call is checked.
    pub slack: u32,
    /// Where the stack ends at least. Without recursion that is all it ever needs.
    pub min_stack: u64,
    constants: u32,
}

impl Layout {
    /// Lays a module out. The addresses are right only if `min_stack` is below [`SHARED`].
    pub fn new(verified: &VerifiedModule) -> Layout {
        let (module, functions) = (verified.module(), verified.functions());
        let frames: Vec<_> = functions.iter().map(FrameLayout::new).collect();
        let arguments = |function: &Function| function.array_parameters() + 2 * function.parameters();
        let slack = FRAME_WORDS + functions.iter().map(arguments).max().unwrap_or(0);
        let results = 2 * functions.iter().map(|function| function.results().len() as u32).max().unwrap_or(0);

        let mut global_arrays = Layout::parameter(verified.parameters().len() as u32);
        let globals = place(&mut global_arrays, &module.globals);
        let globals_end = u64::from(global_arrays) + module.global_arrays.len() as u64 * u64::from(ARRAY_WORDS);
        let first_frame = globals_end + u64::from(results);
        let stack = match calls::callees_first(verified) {
            Some(order) => calls::heaviest_chain(verified, &order, |function| frames[function].words.into()),
            None => u64::from(frames[0].words) + FIRST_RECURSION,
        };
        Layout {
            globals,
            global_arrays,
            globals_end: globals_end as u32,
            first_frame: first_frame as u32,
            largest_frame: frames.iter().map(|frame| frame.words).max().unwrap_or(0),
            frames,
            slack,
            min_stack: first_frame + stack + u64::from(slack),
            constants: module.constants.len() as u32,
        }
    }

    /// The address of a parameter. Each takes two words.
    pub const fn parameter(index: u32) -> u32 {
        LANE_PARAMETERS + 2 * index
    }

    /// The address of a global array's descriptor.
    pub fn global_array(&self, index: u32) -> u32 {
        self.global_arrays + index * ARRAY_WORDS
    }

    /// What kernels call a source: the shared buffer starts with a descriptor for each constant, then for each input.
    pub fn source(&self, source: Source) -> u32 {
        let index = match source {
            Source::Constant(index) => index,
            Source::Input(index) => self.constants + index,
        };
        SHARED + index * ARRAY_WORDS
    }

    /// The reverse of [`Layout::source`].
    pub fn source_named(&self, name: u32) -> Source {
        let index = (name - SHARED) / ARRAY_WORDS;
        index.checked_sub(self.constants).map_or(Source::Constant(index), Source::Input)
    }
}
