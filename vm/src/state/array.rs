//! An array of a running microtask: bytes of its own, or a view of a constant or an input.

use super::exit::OutOfMemory;
use crate::Instance;
use crate::ir::Source;
use crate::snapshot::ArrayImage;

/// A buffer up to this size is kept for the array's next use; a larger one goes back to the system.
const KEPT_BYTES: usize = 64 << 10;

/// An array that changes by up to this many bytes keeps zeros ready past its end, for programs that append: at least as
/// many, and more as it grows.
const READY_BYTES: usize = 256;
const MAX_READY_BYTES: usize = 2048;

/// The engines read the public fields directly, and write through `address` unless `shared` is set. They may also
/// resize the array, by setting `length` and `size`, while `size` stays below `room`, if they zero what they cut off.
#[derive(Default)]
pub(crate) struct Array {
    /// Of the first element.
    pub address: usize,
    pub length: u32,
    pub shared: bool,
    /// The bytes of the elements, wherever they are.
    pub size: usize,
    /// The length of `own` without the padding, or 0.
    pub room: usize,
    pub source: Option<Source>,
    /// The elements unless they are shared, and then only zeros.
    own: Vec<u8>,
}

/// What an array held at one moment.
pub(super) enum SavedArray {
    Shared(Source),
    /// The elements start with `bytes`, and are zero after them.
    Owned {
        length: u32,
        size: usize,
        bytes: Vec<u8>,
    },
}

impl Array {
    /// So many zeros follow an array's room, so that machine code can zero elements in whole vectors.
    pub const PADDING: usize = 32;

    pub fn size(&self) -> u64 {
        self.size as u64
    }

    pub fn bytes<'a>(&'a self, instance: &'a Instance) -> &'a [u8] {
        self.source.map_or_else(|| &self.own[..self.size], |source| instance.source(source).0)
    }

    /// Changes the elements of an array that is not shared.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.own[offset..][..bytes.len()].copy_from_slice(bytes);
        self.refresh(self.length, self.size);
    }

    /// The instance must outlive this use of the array, as `address` then points into it.
    pub fn share(&mut self, instance: &Instance, source: Source) {
        self.clear();
        let (bytes, length) = instance.source(source);
        (self.address, self.length, self.size) = (bytes.as_ptr().expose_provenance(), length, bytes.len());
        (self.shared, self.source) = (true, Some(source));
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.own.capacity() > KEPT_BYTES {
            self.own = Vec::new();
        }
        self.own.clear();
        self.refresh(0, 0);
    }

    /// Gives the array `length` elements of its own, `size` bytes in all. On failure it is unchanged.
    #[inline]
    pub fn resize(&mut self, instance: &Instance, length: u32, size: u64) -> Result<(), OutOfMemory> {
        let size = usize::try_from(size).map_err(|_| OutOfMemory)?;
        // An array's first length is mostly its last.
        let creeps = self.size > 0 && size.abs_diff(self.size) <= READY_BYTES;
        let ready = if creeps { size.clamp(READY_BYTES, MAX_READY_BYTES) } else { 0 };
        let padded = size.checked_add(Array::PADDING + 1).ok_or(OutOfMemory)?;
        if self.shared || padded > self.own.capacity() {
            self.reallocate(instance, size, padded)?;
        }
        if padded > self.own.len() {
            self.own.resize((padded + ready).min(self.own.capacity()), 0);
        } else if size < self.size {
            self.cut(size, padded + ready);
        }
        self.refresh(length, size);
        Ok(())
    }

    fn cut(&mut self, size: usize, kept: usize) {
        self.own.truncate(kept);
        let end = self.size.min(self.own.len());
        self.own[size..end].fill(0);
        if self.own.capacity() > KEPT_BYTES && self.own.capacity() / 4 > size {
            self.own.shrink_to(2 * size);
        }
    }

    fn reallocate(&mut self, instance: &Instance, size: usize, padded: usize) -> Result<(), OutOfMemory> {
        let kept = &self.bytes(instance)[..self.size.min(size)];
        if padded > self.own.capacity() && size / 2 > kept.len() {
            // Fresh zeroed memory costs nothing until it is touched.
            let mut fresh = bytemuck::try_zeroed_vec(padded).map_err(|()| OutOfMemory)?;
            fresh[..kept.len()].copy_from_slice(kept);
            self.own = fresh;
            return Ok(());
        }
        let more = padded - self.own.len();
        self.own.try_reserve(more).or_else(|_| self.own.try_reserve_exact(more))?;
        if let Some(source) = self.source {
            self.own.extend_from_slice(&instance.source(source).0[..self.size.min(size)]);
        }
        Ok(())
    }

    fn refresh(&mut self, length: u32, size: usize) {
        (self.address, self.length, self.size) = (self.own.as_mut_ptr().expose_provenance(), length, size);
        (self.shared, self.source, self.room) = (false, None, self.own.len().saturating_sub(Array::PADDING));
    }

    /// Copies the array, and takes the bytes for that from `room`.
    pub(super) fn save(&self, room: &mut usize) -> Result<SavedArray, OutOfMemory> {
        if let Some(source) = self.source {
            return Ok(SavedArray::Shared(source));
        }
        let elements = &self.own[..self.size];
        // Zeros at the end are left out if there are many, since a fresh array has them at no cost.
        let zeros = elements.rchunks(READY_BYTES).take_while(|chunk| **chunk == [0; READY_BYTES][..chunk.len()]);
        let filled = self.size - zeros.map(<[u8]>::len).sum::<usize>();
        let kept = if filled <= self.size / 2 { &elements[..filled] } else { elements };
        *room = room.checked_sub(kept.len()).ok_or(OutOfMemory)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(kept.len())?;
        bytes.extend_from_slice(kept);
        Ok(SavedArray::Owned { length: self.length, size: self.size, bytes })
    }

    pub(super) fn restore(&mut self, instance: &Instance, saved: &SavedArray) -> Result<(), OutOfMemory> {
        match *saved {
            SavedArray::Shared(source) => self.share(instance, source),
            SavedArray::Owned { size: 0, .. } => self.clear(),
            SavedArray::Owned { length, size, ref bytes } => {
                if self.shared || bytes.len() < size {
                    self.clear();
                }
                self.resize(instance, length, size as u64)?;
                self.write(0, bytes);
            }
        }
        Ok(())
    }

    pub fn image(&self) -> ArrayImage<'_> {
        let owned = || ArrayImage::Owned { length: self.length, stretches: vec![(0, &self.own[..self.size])] };
        self.source.map_or_else(owned, ArrayImage::Shared)
    }

    /// Fills an empty array.
    pub fn load(&mut self, instance: &Instance, stride: u32, image: &ArrayImage<'_>) -> Result<(), OutOfMemory> {
        match image {
            ArrayImage::Shared(source) => self.share(instance, *source),
            ArrayImage::Owned { length, stretches } => {
                self.resize(instance, *length, u64::from(*length) * u64::from(stride))?;
                stretches.iter().for_each(|(offset, bytes)| self.write(*offset as usize, bytes));
            }
        }
        Ok(())
    }
}
