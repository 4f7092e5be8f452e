//! Where things stand in the linear memory. The engine's scripts are told these addresses, and have none of their own.
//!
//! After the cells and tables come the constants, and then the heap, which the scripts manage.

use cmm_vm::bytecode::ArrayRef;
use cmm_vm::bytecode::rules::MAX_CALL_DEPTH;
use cmm_vm::ir::{Function, Instr, Source};
use cmm_vm::{Instance, Type, VerifiedModule};

use crate::target::TooLarge;

/// A value in memory: at this address, or this far into a record.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub offset: u32,
    pub ty: Type,
}

/// Declares a module of places with eight bytes each, and a list of them by name.
macro_rules! cells {
    ($($(#[$doc:meta])* $constant:ident $name:literal: $ty:ident,)+) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "they only count the constants")]
        enum Number { $($constant,)+ }
        $($(#[$doc])* pub const $constant: Place = Place { offset: 8 * (Number::$constant as u32 + 1), ty: Type::$ty };)+
        pub const ALL: &[(&str, Place)] = &[$(($name, $constant),)+];
    };
}

/// What the code and the scripts tell each other. Counts of bytes and steps are `f64`, which both can add exactly.
pub(crate) mod cell {
    use super::{Place, Type};

    cells! {
        /// The frames that the code has open may count so many bytes. Past that, it leaves a call to the scripts.
        CEILING "ceiling": I32,
        /// The same, as far as the native stack and the limit on open calls go.
        CALL_CEILING "callCeiling": I32,
        /// The limit on memory, less the frames that the scripts hold.
        MEMORY_ROOM "memoryRoom": F64,
        ARRAY_BYTES "arrayBytes": F64,
        /// The first descriptor that no frame uses.
        ARRAY_TOP "arrayTop": I32,
        /// The steps of bulk work that the fuel did not cover.
        EXCESS "excess": F64,
        /// Why the code has stopped, with the fuel at that moment, and what a trap needs beside its place.
        STATUS "status": I32,
        FUEL "fuel": I32,
        DETAIL "detail": I64,
        LENGTH_DETAIL "lengthDetail": I32,
        /// Where the next frame is saved, and where the one stands that is to go on.
        UNWOUND "unwound": I32,
        FRAME "frame": I32,
        /// Where the next record goes. Up to the room, any scalar fits.
        OUT "out": I32,
        OUT_ROOM "outRoom": I32,
        /// The running microtask's values, and the bytes that it may still output.
        VALUES "values": I32,
        OUTPUT_LEFT "outputLeft": F64,
        /// Whether the top level stops at the end of its set-up.
        HALT "halt": I32,
        /// Whether a batch starts its microtasks from the saved set-up, and the fuel that this costs each.
        HAS_SETUP "hasSetup": I32,
        SETUP_FUEL "setupFuel": I32,
        /// The microtasks that a batch has yet to start. So many of the last have their parameters in a table.
        LEFT "left": I32,
        LISTED "listed": I32,
        TABLE "table": I32,
        /// A batch ends once the output has come this far, or after a microtask that leaves part of a row of this width.
        OUT_ENOUGH "outEnough": I32,
        ROW "row": I32,
        /// The fuel with which the batch's last microtask began, and where the output of those before it ends. Gangs are
        /// given the first, as the fuel below which no more start.
        START_FUEL "startFuel": I32,
        FINISHED_OUT "finishedOut": I32,
    }
}

/// The descriptor of an array.
pub(crate) mod array {
    use super::{Place, Type};

    const fn word(number: u32) -> Place {
        Place { offset: 4 * number, ty: Type::I32 }
    }

    /// The address of its elements, their number and their bytes.
    pub const DATA: Place = word(0);
    pub const LENGTH: Place = word(1);
    pub const SIZE: Place = word(2);
    /// The descriptor of the constant or input that it is shared with, or 0.
    pub const SOURCE: Place = word(3);
    /// Memory of its own, which it keeps for its next use. Sixteen spare bytes follow the capacity.
    pub const BUFFER: Place = word(4);
    pub const CAPACITY: Place = word(5);
    pub const BYTES: u32 = 24;
}

/// The record of a saved frame: a head, its locals, and the descriptor of each array that it was passed.
pub(crate) mod frame {
    use super::{Function, Place, Type};

    pub const FUNCTION: Place = Place { offset: 0, ty: Type::I32 };
    pub const PC: Place = Place { offset: 4, ty: Type::I32 };
    /// The descriptor of its first own array.
    pub const OWN_ARRAYS: Place = Place { offset: 8, ty: Type::I32 };
    pub const HEAD_BYTES: u32 = 16;

    pub fn local(function: &Function, slot: u32) -> Place {
        Place { offset: HEAD_BYTES + 8 * slot, ty: function.slots()[slot as usize] }
    }

    pub fn passed_array(function: &Function, index: u32) -> Place {
        Place { offset: HEAD_BYTES + 8 * (function.locals() + index), ty: Type::I32 }
    }

    pub fn size(function: &Function) -> u32 {
        passed_array(function, function.array_parameters()).offset
    }
}

/// Why the code has stopped. The scripts know the first five, and take all others for traps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// A frame that waits at a call leaves the status as its callee has set it.
    Unchanged,
    Safepoint,
    /// The innermost frame has not begun, as it passes the ceiling.
    Ceiling,
    SetupEnd,
    PartialRow,
    /// The instruction says which of its traps it is, unless that is the next.
    Trap,
    MemoryLimit,
    /// Only the scripts find these two.
    StepLimit,
    CallDepth,
}

/// The frames that are open on the native stack count at most so many bytes, which keeps that stack to some 300 KB.
pub(crate) const NATIVE_FRAME_BYTES: u32 = 12 << 10;

/// The microtasks of a gang, and the bytes of records that each may write. Each has room for twice as many.
pub(crate) const LANES: u8 = 4;
pub(crate) const LANE_OUTPUT_BYTES: u32 = 2 << 10;

/// A recursion whose frames have more arrays than this together counts as out of memory.
const MAX_DESCRIPTORS: u64 = 1 << 20;

/// A module whose tables and constants take more is refused.
const MAX_STATIC_BYTES: u64 = 256 << 20;

pub(crate) struct Layout {
    pub globals: u32,
    /// The globals at the end of the set-up.
    pub saved_globals: u32,
    /// The parameters of the running microtask, those of the next, and what each further one adds.
    pub parameters: u32,
    pub next_parameters: u32,
    pub parameter_steps: u32,
    /// Arguments and results that do not cross in registers.
    pub transfer: u32,
    pub unwound: u32,
    /// The frame that is to go on, and the top level's at the end of the set-up.
    pub resumed_frame: u32,
    pub saved_frame: u32,
    pub lane_output: u32,
    /// The descriptors of the constants, then of the inputs.
    sources: u32,
    constants: u32,
    inputs: u32,
    /// A descriptor for each array that must be put back after the set-up.
    pub saved_arrays: u32,
    /// The descriptors of the global arrays, then of each frame's own.
    pub arrays: u32,
    pub top_level_arrays: u32,
    pub arrays_end: u32,
    pub constant_data: Vec<u32>,
    pub heap: u32,
}

impl Layout {
    pub fn new(instance: &Instance) -> Result<Layout, TooLarge> {
        let verified = instance.module();
        let (module, functions) = (verified.module(), verified.functions());
        let mut end = 8 * (cell::ALL.len() as u64 + 1);
        let mut reserve = |count: usize, bytes: u32| {
            let start = end.next_multiple_of(16);
            end = start.saturating_add((count as u64).saturating_mul(bytes.into()));
            start as u32
        };
        let most = |measure: fn(&Function) -> u32| functions.iter().map(measure).max().unwrap_or(0);
        let largest_frame = most(frame::size);
        let transferred =
            most(|function| (function.parameters() + function.array_parameters()).max(function.results().len() as u32));
        let (globals, parameters) = (module.globals.len(), verified.parameters().len());
        let descriptors = module.global_arrays.len() + open_arrays(verified) as usize;
        let arrays = reserve(descriptors, array::BYTES);
        let layout = Layout {
            globals: reserve(globals, 8),
            saved_globals: reserve(globals, 8),
            parameters: reserve(parameters, 8),
            next_parameters: reserve(parameters, 8),
            parameter_steps: reserve(parameters, 8),
            transfer: reserve(transferred as usize, 8),
            unwound: reserve(1, NATIVE_FRAME_BYTES + 2 * largest_frame),
            resumed_frame: reserve(1, largest_frame),
            saved_frame: reserve(1, largest_frame),
            lane_output: reserve(LANES.into(), 2 * LANE_OUTPUT_BYTES),
            sources: reserve(module.constants.len() + module.inputs.len(), array::BYTES),
            constants: module.constants.len() as u32,
            inputs: module.inputs.len() as u32,
            saved_arrays: reserve(verified.setup().arrays.len(), array::BYTES),
            arrays,
            top_level_arrays: arrays.wrapping_add((module.global_arrays.len() as u32).wrapping_mul(array::BYTES)),
            arrays_end: arrays.wrapping_add((descriptors as u32).wrapping_mul(array::BYTES)),
            constant_data: module.constants.iter().map(|constant| reserve(constant.bytes.len(), 1)).collect(),
            heap: reserve(0, 0),
        };
        if end > MAX_STATIC_BYTES { Err(TooLarge) } else { Ok(layout) }
    }

    /// The address of the descriptor of a constant or an input.
    pub fn source(&self, source: Source) -> u32 {
        let number = match source {
            Source::Constant(index) => index,
            Source::Input(index) => self.constants + index,
        };
        self.sources + number * array::BYTES
    }

    /// The source with this descriptor, if it is one.
    pub fn source_at(&self, address: u32) -> Option<Source> {
        let offset = address.checked_sub(self.sources).filter(|offset| offset % array::BYTES == 0)?;
        match (offset / array::BYTES).checked_sub(self.constants) {
            None => Some(Source::Constant(offset / array::BYTES)),
            Some(index) => (index < self.inputs).then_some(Source::Input(index)),
        }
    }

    /// The address of the descriptor of an array, unless that depends on the frame.
    pub fn fixed_array(&self, function: usize, name: ArrayRef) -> Option<u32> {
        match name {
            ArrayRef::Constant(index) => Some(self.source(Source::Constant(index))),
            ArrayRef::Global(index) => Some(self.arrays + index * array::BYTES),
            ArrayRef::Local(index) => (function == 0).then(|| self.top_level_arrays + index * array::BYTES),
        }
    }

    pub fn global(&self, module: &VerifiedModule, index: u32) -> Place {
        Place { offset: self.globals + 8 * index, ty: module.module().globals[index as usize] }
    }
}

/// How many arrays the open frames can have together, at most.
fn open_arrays(module: &VerifiedModule) -> u64 {
    let own = || module.functions().iter().map(|function| u64::from(function.own_arrays()));
    if is_recursive(module) {
        let deepest = own().skip(1).max().unwrap_or(0) * (u64::from(MAX_CALL_DEPTH) + 1);
        own().sum::<u64>() + deepest.min(MAX_DESCRIPTORS)
    } else {
        own().sum()
    }
}

pub(crate) fn callees(function: &Function) -> impl Iterator<Item = usize> + '_ {
    function.code().iter().filter_map(|instr| match instr {
        Instr::Call(call) => Some(call.function as usize),
        _ => None,
    })
}

/// Whether functions are left once those that nobody calls have been taken away again and again.
fn is_recursive(module: &VerifiedModule) -> bool {
    let functions = module.functions();
    let mut callers = vec![0_usize; functions.len()];
    functions.iter().flat_map(callees).for_each(|callee| callers[callee] += 1);
    let mut uncalled: Vec<_> = (0..functions.len()).filter(|index| callers[*index] == 0).collect();
    let mut left = functions.len();
    while let Some(index) = uncalled.pop() {
        left -= 1;
        for callee in callees(&functions[index]) {
            callers[callee] -= 1;
            uncalled.extend((callers[callee] == 0).then_some(callee));
        }
    }
    left > 0
}
