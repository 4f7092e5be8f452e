//! Makes an engine's state canonical, so that equal states give equal snapshots.

use std::borrow::Cow;
use std::ops::Range;

use super::format::{self, Array, Frame, List, Slots, StoredState};
use super::image::Identity;
use super::{ArrayImage, FrameImage, Image};
use crate::bytecode::Layout;
use crate::ir::{Slot, Source};
use crate::{Instance, Scalar, Type, Value, VerifiedModule};

/// An array is cut into chunks of this many bytes, and those that are all zero are left out.
const CHUNK: usize = 256;

pub(super) fn write(instance: &Instance, identity: Identity, image: &Image<'_>) -> Result<Vec<u8>, usize> {
    let verified = instance.module();
    let module = verified.module();
    let innermost = image.frames.len() - 1;
    let frames = image.frames.iter().enumerate().map(|(depth, image)| frame(verified, image, depth == innermost));

    let layouts = image.layouts(verified);
    let contents: Vec<_> = image.arrays.iter().zip(layouts).map(|(array, layout)| contents(array, layout)).collect();
    let arrays = image.arrays.iter().zip(&contents).map(|(array, (bytes, filled))| match *array {
        ArrayImage::Shared(Source::Constant(index)) => Array::Constant(index),
        ArrayImage::Shared(Source::Input(index)) => Array::Input(index),
        ArrayImage::Owned { length, .. } => {
            let stretches = filled.iter().map(|range| (range.start as u64, &bytes[range.clone()]));
            Array::Owned { length, stretches: List(stretches.collect()) }
        }
    });

    let state = StoredState {
        frames: List(frames.collect()),
        globals: slots(0..module.globals.len() as Slot, &module.globals, &image.globals),
        arrays: List(arrays.collect()),
    };
    format::seal(identity, image.progress, &state)
}

fn frame(module: &VerifiedModule, image: &FrameImage, innermost: bool) -> Frame {
    let function = &module.functions()[image.function as usize];
    let (points, locals) = if innermost {
        (&function.stops, slots(function.live_at(image.pc), &function.slots, &image.locals))
    } else {
        (&function.calls, slots(function.live_across_call(image.pc), &function.slots, &image.locals))
    };
    // Just after a safepoint and just before the next statement are one state; the first name for it is taken.
    let point = points[points.partition_point(|point| point.pc < image.pc)];
    assert_eq!(point.pc, image.pc, "an engine stops only where a snapshot can stand");
    Frame { function: image.function, position: point.position, locals }
}

fn slots(live: impl Iterator<Item = Slot>, types: &[Type], bits: &[u64]) -> Slots {
    let slots = live.map(|slot| (slot, types[slot as usize].canonical(bits[slot as usize])));
    List(slots.filter(|(_, bits)| *bits != 0).collect())
}

/// All bytes of an array of its own, with one pattern for NaN, and the stretches of them that are not zero. They are
/// copied only if that pattern changes them.
fn contents<'a>(array: &ArrayImage<'a>, layout: &Layout) -> (Cow<'a, [u8]>, Vec<Range<usize>>) {
    let ArrayImage::Owned { length, stretches } = array else { return Default::default() };
    let size = *length as usize * layout.stride() as usize;
    let mut bytes = match stretches[..] {
        [(0, all)] if all.len() == size => Cow::Borrowed(all),
        _ => {
            let mut bytes = vec![0; size];
            for (offset, stretch) in stretches {
                bytes[*offset as usize..][..stretch.len()].copy_from_slice(stretch);
            }
            Cow::Owned(bytes)
        }
    };
    let (filled, stride) = (filled_stretches(&bytes), layout.stride() as usize);
    let fields = layout.fields().iter().zip(layout.offsets());
    for (&scalar, &offset) in fields.filter(|(scalar, _)| !scalar.slot_type().is_integer()) {
        for stretch in &filled {
            let first = stretch.start + (offset as usize + stride - stretch.start % stride) % stride;
            let part = bytes.get(first..stretch.end).unwrap_or_default();
            let has_nan = match scalar {
                Scalar::Float => any_field(part, stride, |bits| f32::from_le_bytes(bits).is_nan()),
                _ => any_field(part, stride, |bits| f64::from_le_bytes(bits).is_nan()),
            };
            for start in (first..if has_nan { stretch.end } else { 0 }).step_by(stride) {
                let canonical = Value::unpack(scalar, &bytes[start..]).map_or(0, Value::to_bits).to_le_bytes();
                if bytes[start..][..scalar.size()] != canonical[..scalar.size()] {
                    bytes.to_mut()[start..][..scalar.size()].copy_from_slice(&canonical[..scalar.size()]);
                }
            }
        }
    }
    (bytes, filled)
}

/// Tests the first `N` bytes of each stride. It never ends early, which lets the loop over plain arrays be vectorised.
fn any_field<const N: usize>(bytes: &[u8], stride: usize, test: impl Fn([u8; N]) -> bool) -> bool {
    let fields = bytes.as_chunks::<N>().0.iter();
    if stride == N {
        fields.fold(false, |found, field| found | test(*field))
    } else {
        fields.step_by(stride / N).any(|field| test(*field))
    }
}

/// Fields are aligned to their size, so none lies in two chunks.
fn filled_stretches(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (index, chunk) in bytes.chunks(CHUNK).enumerate().filter(|(_, chunk)| **chunk != [0; CHUNK][..chunk.len()]) {
        let (start, end) = (index * CHUNK, index * CHUNK + chunk.len());
        match found.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => found.push(start..end),
        }
    }
    found
}
