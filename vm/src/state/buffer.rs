//! Where a machine gathers output records until its host takes them.

use super::exit::OutOfMemory;
use crate::Value;
use crate::output::Record;

/// With this much waiting, the machine stops before it outputs more.
const FULL: usize = 256 << 10;

/// A quick write stores a tag and eight bytes, whatever the value's size.
const QUICK_WRITE: usize = 9;

/// While `used` is below `room`, engines write a scalar's record themselves: at `address + used`, adding its size to
/// `used` and one to `values`. `room` is low enough that this passes neither the buffer's end nor the output limit.
#[derive(Default)]
pub(crate) struct OutputBuffer {
    pub address: usize,
    pub used: usize,
    pub room: usize,
    /// Of the current microtask.
    pub values: u64,
    /// Makes `used - values` the bytes that count towards the limit, which holds on through quick writes.
    pub correction: u64,
    limit: u64,
    bytes: Vec<u8>,
}

impl OutputBuffer {
    pub fn new(limit: u64) -> Self {
        OutputBuffer { limit, ..Default::default() }
    }

    #[inline]
    pub fn records(&self) -> &[u8] {
        &self.bytes[..self.used]
    }

    pub fn is_full(&self) -> bool {
        self.used >= FULL
    }

    /// What the microtask's output counts towards its limit.
    #[inline]
    pub fn counted(&self) -> u64 {
        (self.used as u64).wrapping_sub(self.values).wrapping_add(self.correction)
    }

    #[inline]
    pub fn set_counts(&mut self, values: u64, counted: u64) {
        self.values = values;
        self.correction = counted.wrapping_add(values).wrapping_sub(self.used as u64);
        let allowed = self.limit.saturating_sub(counted).saturating_sub(QUICK_WRITE as u64).min(FULL as u64);
        self.room = (self.used + allowed as usize).min(self.bytes.len().saturating_sub(QUICK_WRITE)).min(FULL);
    }

    #[inline]
    pub fn clear(&mut self) {
        let counted = self.counted();
        self.used = 0;
        if self.bytes.len() > 4 * FULL {
            self.bytes = Vec::new();
        }
        self.set_counts(self.values, counted);
    }

    /// Writes a scalar of the output if that needs no further thought.
    #[inline(always)]
    pub fn quick_write(&mut self, value: Value) -> bool {
        let record = self.bytes.get_mut(self.used..).and_then(|rest| rest.first_chunk_mut::<QUICK_WRITE>());
        let Some([tag, bits @ ..]) = record.filter(|_| self.used < self.room) else { return false };
        (*tag, *bits) = (value.scalar() as u8, value.to_bits().to_le_bytes());
        self.used += 1 + value.scalar().size();
        self.values += 1;
        true
    }

    /// Writes any record. If it is part of the output, `counted` is what it adds towards the limit.
    pub fn write(&mut self, record: Record<'_>, counted: Option<u64>) -> Result<(), OutOfMemory> {
        let counts = (self.values + u64::from(counted.is_some()), self.counted() + counted.unwrap_or(0));
        let text = if let Record::Text(text) | Record::DebugText(text) = record { text.len() } else { 0 };
        let needed = self.used + text + 2 * QUICK_WRITE;
        if needed > self.bytes.len() {
            let size = needed.max((2 * self.bytes.len()).clamp(256, FULL + 2 * QUICK_WRITE));
            self.bytes.try_reserve_exact(size - self.bytes.len())?;
            self.bytes.resize(size, 0);
        }
        record.write_with(|part| {
            self.bytes[self.used..][..part.len()].copy_from_slice(part);
            self.used += part.len();
        });
        self.address = self.bytes.as_mut_ptr().expose_provenance();
        self.set_counts(counts.0, counts.1);
        Ok(())
    }
}
