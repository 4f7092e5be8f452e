//! A stopped microtask as the engine has it: the records of its frames, its globals and its arrays.

use bytes::BufMut;
use cmm_vm::Instance;
use cmm_vm::bytecode::ArrayRef;
use cmm_vm::bytecode::rules::MAX_CALL_DEPTH;
use cmm_vm::ir::{Function, Instr, Pc};
use cmm_vm::snapshot::{ArrayImage, FrameImage, Image, Progress};

use crate::layout::{Layout, array, frame};
use crate::wire::{Reader, ReplyError, WriteRequest, require};

/// No array of an engine has more bytes. It is told this for one that has, and so finds that it is out of memory.
const TOO_MANY_BYTES: u64 = u32::MAX as u64;

/// Writes an image that [`Snapshot::image`](cmm_vm::snapshot::Snapshot::image) has checked.
pub(crate) fn write(request: &mut Vec<u8>, instance: &Instance, layout: &Layout, image: &Image<'_>) {
    let module = instance.module();
    let (mut own_arrays, mut passed) = (layout.top_level_arrays, Vec::new());
    request.put_u32_le(image.frames.len() as u32);
    for FrameImage { function: index, pc, locals } in &image.frames {
        let function = &module.functions()[*index as usize];
        [*index, *pc, own_arrays, 0].into_iter().for_each(|word| request.put_u32_le(word));
        locals.iter().for_each(|bits| request.put_u64_le(*bits));
        passed.iter().for_each(|descriptor| request.put_u64_le(u64::from(*descriptor)));
        let descriptor = |name: &ArrayRef| match *name {
            ArrayRef::Local(local) => match local.checked_sub(function.array_parameters()) {
                Some(own) => own_arrays.wrapping_add(own * array::BYTES),
                None => passed[local as usize],
            },
            fixed => layout.fixed_array(0, fixed).unwrap_or_default(),
        };
        passed = match &function.code()[*pc as usize] {
            Instr::Call(call) => call.arrays.iter().map(descriptor).collect(),
            _ => Vec::new(),
        };
        own_arrays = own_arrays.wrapping_add(function.own_arrays().wrapping_mul(array::BYTES));
    }
    image.globals.iter().for_each(|bits| request.put_u64_le(*bits));
    let has_room = image.arrays.len() as u64 * u64::from(array::BYTES) <= u64::from(layout.arrays_end - layout.arrays);
    request.put_u8(has_room.into());
    request.put_u32_le(image.arrays.len() as u32);
    for (array, element) in image.arrays.iter().zip(image.layouts(module)) {
        match array {
            ArrayImage::Shared(source) => request.put_u32_le(layout.source(*source)),
            ArrayImage::Owned { length, stretches } => {
                let size = (u64::from(*length) * u64::from(element.stride())).min(TOO_MANY_BYTES);
                [0, *length, size as u32, stretches.len() as u32].into_iter().for_each(|word| request.put_u32_le(word));
                for (offset, bytes) in stretches {
                    request.put_u32_le(*offset as u32);
                    request.put_sized(bytes);
                }
            }
        }
    }
}

/// The function with this number, and its instruction at `pc`.
pub(crate) fn place(instance: &Instance, function: u32, pc: Pc) -> Result<(&Function, &Instr), ReplyError> {
    let function = instance.module().functions().get(function as usize);
    let found = function.and_then(|function| Some((function, function.code().get(pc as usize)?)));
    found.ok_or(ReplyError::Malformed("a frame stands outside the program"))
}

/// Reads an image that a snapshot can be made of. Only that snapshot shows whether an engine can go on from it.
pub(crate) fn read<'a>(
    reader: &mut Reader<'a>,
    instance: &Instance,
    layout: &Layout,
    progress: Progress,
) -> Result<Image<'a>, ReplyError> {
    let words = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect::<Vec<_>>();
    let depth = reader.word()?;
    require((1..=MAX_CALL_DEPTH + 1).contains(&depth), "a state has no frames or too many")?;
    let mut frames = Vec::new();
    for is_innermost in (1..=depth).map(|number| number == depth) {
        let (index, pc) = (reader.word()?, reader.word()?);
        let (function, instr) = place(instance, index, pc)?;
        let can_stand = match is_innermost {
            true => pc > 0 && function.statement_start(pc) == pc,
            false => matches!(instr, Instr::Call(_)),
        };
        require(can_stand, "a frame stands where none can stop")?;
        let rest = &reader.take(frame::size(function) as usize - 8)?[frame::HEAD_BYTES as usize - 8..];
        frames.push(FrameImage { function: index, pc, locals: words(&rest[..8 * function.locals() as usize]) });
    }
    let globals = words(reader.take(8 * instance.module().module().globals.len())?);
    let mut image = Image { progress, frames, globals, arrays: Vec::new() };
    let mut arrays = Vec::new();
    for element in image.layouts(instance.module()) {
        arrays.push(match reader.word()? {
            0 => {
                let (length, bytes) = (reader.word()?, reader.sized()?);
                require(
                    u64::from(length) * u64::from(element.stride()) == bytes.len() as u64,
                    "an array's size is wrong",
                )?;
                ArrayImage::Owned { length, stretches: vec![(0, bytes)] }
            }
            source => ArrayImage::Shared(layout.source_at(source).ok_or(ReplyError::Malformed("an unknown source"))?),
        });
    }
    image.arrays = arrays;
    Ok(image)
}
