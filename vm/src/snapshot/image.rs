//! A stopped microtask in the verified form's terms: what an engine hands over to make a snapshot, and gets back.

use crate::VerifiedModule;
use crate::bytecode::Layout;
use crate::ir::{Pc, Source};

/// How far a microtask has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The steps that it has taken.
    pub steps: u64,
    /// The values and texts that it has output.
    pub values: u64,
    /// What those count towards the output limit.
    pub output_bytes: u64,
}

/// The whole state of a stopped microtask. Dead locals, the high halves of narrow slots and the bits of NaNs may be
/// anything on the way in; a snapshot makes them canonical.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image<'a> {
    /// How far it has come.
    pub progress: Progress,
    /// The frames, outermost first.
    pub frames: Vec<FrameImage>,
    /// The bits of each global.
    pub globals: Vec<u64>,
    /// The global arrays, then the own arrays of each frame. What an array parameter refers to follows from the call
    /// that the frame below waits at.
    pub arrays: Vec<ArrayImage<'a>>,
}

impl Image<'_> {
    /// The layout of each of its arrays.
    pub fn layouts<'m>(&self, verified: &'m VerifiedModule) -> impl Iterator<Item = &'m Layout> {
        let own = self.frames.iter().flat_map(|frame| {
            let function = &verified.functions()[frame.function as usize];
            &function.arrays[function.array_parameters as usize..]
        });
        let module = verified.module();
        module.global_arrays.iter().chain(own).map(|layout| &module.layouts[*layout as usize])
    }
}

/// A frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameImage {
    /// Its function.
    pub function: u32,
    /// For the innermost frame, the next instruction to run: the one after a safepoint, or a
    /// [`statement_start`](crate::ir::Function::statement_start). For the others, the call that they wait at.
    pub pc: Pc,
    /// The bits of each local.
    pub locals: Vec<u64>,
}

/// An array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArrayImage<'a> {
    /// It is still shared.
    Shared(Source),
    /// It has elements of its own.
    Owned {
        /// How many.
        length: u32,
        /// Stretches of its bytes, each with its offset, in order and apart. All other bytes are zero.
        /// An engine may simply hand over all bytes as one stretch.
        stretches: Vec<(u64, &'a [u8])>,
    },
}

/// Which microtask of which job a snapshot is of. The VM only stores these; the host must compare them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The job's hash.
    pub job: [u8; 32],
    /// The microtask's number.
    pub microtask: u64,
}
