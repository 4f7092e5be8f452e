//! An array of a running microtask: bytes of its own, or a view of a constant or an input.

use super::OutOfMemory;
use crate::Instance;
use crate::ir::Source;
use crate::snapshot::ArrayImage;

/// A buffer up to this size is kept for the array's next use; a larger one goes back to the system.
const KEPT_BYTES: usize = 64 << 10;

/// The engines read the first three fields directly, and write through `address` unless `shared` is set.
#[derive(Default)]
pub(crate) struct Array {
    /// Of the first element.
    pub address: usize,
    pub length: u32,
    pub shared: bool,
    source: Option<Source>,
    /// The bytes of the elements, wherever they are.
    size: usize,
    own: Vec<u8>,
}

impl Array {
    pub fn size(&self) -> u64 {
        self.size as u64
    }

    pub fn bytes<'a>(&'a self, instance: &'a Instance) -> &'a [u8] {
        self.source.map_or(&self.own, |source| instance.source(source).0)
    }

    /// Changes the elements of an array that is not shared.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.own[offset..][..bytes.len()].copy_from_slice(bytes);
        self.refresh(self.length);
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
        self.refresh(0);
    }

    /// Gives the array `length` elements of its own, `size` bytes in all. On failure it is unchanged.
    #[inline]
    pub fn resize(&mut self, instance: &Instance, length: u32, size: u64) -> Result<(), OutOfMemory> {
        let size = usize::try_from(size).map_err(|_| OutOfMemory)?;
        if self.shared || size > self.own.capacity() {
            self.reallocate(instance, size)?;
        }
        self.own.resize(size, 0);
        if self.own.capacity() > KEPT_BYTES && self.own.capacity() / 4 > size {
            self.own.shrink_to(2 * size);
        }
        self.refresh(length);
        Ok(())
    }

    fn reallocate(&mut self, instance: &Instance, size: usize) -> Result<(), OutOfMemory> {
        let kept = &self.source.map_or(&self.own[..], |source| instance.source(source).0)[..self.size.min(size)];
        if size > self.own.capacity() && size / 2 > kept.len() {
            // Fresh zeroed memory costs nothing until it is touched.
            let mut fresh = bytemuck::try_zeroed_vec(size).map_err(|()| OutOfMemory)?;
            fresh[..kept.len()].copy_from_slice(kept);
            self.own = fresh;
            return Ok(());
        }
        let more = size - self.own.len();
        self.own.try_reserve(more).or_else(|_| self.own.try_reserve_exact(more))?;
        if let Some(source) = self.source {
            self.own.extend_from_slice(&instance.source(source).0[..self.size.min(size)]);
        }
        Ok(())
    }

    fn refresh(&mut self, length: u32) {
        (self.address, self.length, self.size) = (self.own.as_mut_ptr().expose_provenance(), length, self.own.len());
        (self.shared, self.source) = (false, None);
    }

    pub fn image(&self) -> ArrayImage<'_> {
        let owned = || ArrayImage::Owned { length: self.length, stretches: vec![(0, &self.own[..])] };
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
