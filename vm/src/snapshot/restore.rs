//! Proves that the state in an untrusted snapshot is one that engines can run safely.

use super::format::{Array, Frame, Slots, StoredState};
use super::{ArrayImage, FrameImage, Image, Progress};
use crate::bytecode::rules::MAX_CALL_DEPTH;
use crate::bytecode::{ArrayRef, InputType};
use crate::ir::{Function, Source};
use crate::{Instance, Type};

type Refusal = &'static str;

/// No run gets this far, and counting on from here cannot overflow.
const MAX_COUNTED: u64 = 1 << 62;

fn require(condition: bool, refusal: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(refusal) }
}

pub(super) fn read<'a>(instance: &Instance, progress: Progress, state: StoredState<'a>) -> Result<Image<'a>, Refusal> {
    let verified = instance.module();
    let module = verified.module();
    require(progress.steps.max(progress.output_bytes) < MAX_COUNTED, "its counts are impossibly high")?;
    require(progress.values <= progress.output_bytes, "it has output more values than bytes")?;
    require(progress.output_bytes <= instance.limits().output, "it is past the output limit")?;

    let depth = state.frames.0.len();
    require((1..=MAX_CALL_DEPTH as usize + 1).contains(&depth), "it has no frames or too many")?;
    let mut memory = Memory { used: 0, limit: instance.memory_limit() };
    let mut frames = Vec::with_capacity(depth);
    let mut callee = 0;
    for (index, stored) in state.frames.0.iter().enumerate() {
        require(stored.function == callee, "a frame is not of the function that was called")?;
        let function = &verified.functions()[callee as usize];
        memory.add(function.frame_bytes)?;
        let innermost = index + 1 == depth;
        let image = frame(function, stored, innermost)?;
        if !innermost {
            callee = function.call_at(image.pc).function;
        }
        frames.push(image);
    }

    let top = &verified.functions()[0];
    let globals = (0..module.global_arrays.len() as u32).map(|index| (top, ArrayRef::Global(index)));
    let own = frames.iter().flat_map(|frame| {
        let function = &verified.functions()[frame.function as usize];
        (function.array_parameters..function.arrays.len() as u32).map(move |index| (function, ArrayRef::Local(index)))
    });
    let mut stored = state.arrays.0.into_iter();
    let arrays = globals
        .chain(own)
        .map(|(function, name)| array(instance, function, name, stored.next().ok_or("it lacks an array")?, &mut memory))
        .collect::<Result<_, _>>()?;
    require(stored.next().is_none(), "it has an array too many")?;

    Ok(Image { progress, frames, globals: slots(&state.globals, &module.globals)?, arrays })
}

/// Counts memory before anything of that size is allocated.
struct Memory {
    used: u64,
    limit: u64,
}

impl Memory {
    fn add(&mut self, bytes: u64) -> Result<(), Refusal> {
        self.used = self.used.saturating_add(bytes);
        require(self.used <= self.limit.min(MAX_COUNTED), "it is past the memory limit")
    }
}

fn frame(function: &Function, stored: &Frame, innermost: bool) -> Result<FrameImage, Refusal> {
    let points = if innermost { &function.stops } else { &function.calls };
    let found = points.binary_search_by_key(&stored.position, |point| point.position);
    let pc = points[found.map_err(|_| "a frame stands where none can stop")?].pc;
    let locals = slots(&stored.locals, &function.slots[..function.locals as usize])?;
    // Code for a function's start assumes this.
    let has_begun = !innermost || pc > 1;
    require(
        has_begun || locals[function.parameters as usize..].iter().all(|bits| *bits == 0),
        "a new frame is not zero",
    )?;
    Ok(FrameImage { function: stored.function, pc, locals })
}

fn slots(stored: &Slots, types: &[Type]) -> Result<Vec<u64>, Refusal> {
    let mut slots = vec![0; types.len()];
    for &(slot, bits) in &stored.0 {
        let ty = types.get(slot as usize).ok_or("it has a value for a slot that does not exist")?;
        require(ty.canonical(bits) == bits, "a value does not fit its slot")?;
        slots[slot as usize] = bits;
    }
    Ok(slots)
}

fn array<'a>(
    instance: &Instance,
    function: &Function,
    name: ArrayRef,
    stored: Array<'a>,
    memory: &mut Memory,
) -> Result<ArrayImage<'a>, Refusal> {
    let verified = instance.module();
    let module = verified.module();
    let layout = verified.layout_of(function, name);
    let (source, fits) = match stored {
        Array::Owned { length, stretches } => {
            require(i32::try_from(length).is_ok(), "an array is too long")?;
            let size = u64::from(length) * u64::from(layout.stride());
            memory.add(size)?;
            let mut end = 0;
            for &(offset, bytes) in &stretches.0 {
                require(offset >= end && offset <= size, "the contents of an array are out of order")?;
                end = offset + bytes.len() as u64;
            }
            require(end <= size, "the contents of an array are longer than it is")?;
            return Ok(ArrayImage::Owned { length, stretches: stretches.0 });
        }
        Array::Constant(index) => {
            let constant = module.constants.get(index as usize);
            let theirs = constant.map(|constant| &module.layouts[constant.layout as usize]);
            (Source::Constant(index), theirs.is_some_and(|theirs| std::ptr::eq(theirs, layout)))
        }
        Array::Input(index) => {
            let ty = module.inputs.get(index as usize).map(|input| input.ty);
            (Source::Input(index), matches!(layout.fields(), &[scalar] if ty == Some(InputType::Array(scalar))))
        }
    };
    // Writes to an array that cannot be shared are not checked, so this rule protects the inputs.
    require(fits && verified.may_share(function, name), "an array is shared with something that it cannot be")?;
    memory.add(instance.source(source).0.len() as u64)?;
    Ok(ArrayImage::Shared(source))
}
