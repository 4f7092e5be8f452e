//! How the arrays that lanes own lie in memory: each field of an element is a row with a value for every lane, so that
//! a uniform index is a plain vector load. A byte takes four, as no gather or scatter is narrower.

use crate::bytecode::Layout;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rows {
    lanes: usize,
    /// The bytes of the wider fields, which a layout puts first.
    words: usize,
    /// How many fields of one byte follow them.
    bytes: usize,
}

impl Rows {
    pub fn new(layout: &Layout, lanes: usize) -> Rows {
        let sizes = || layout.fields().iter().map(|field| field.size());
        Rows { lanes, words: sizes().filter(|size| *size > 1).sum(), bytes: sizes().filter(|size| *size == 1).count() }
    }

    /// The bytes that one element takes for all lanes.
    pub fn element_bytes(self) -> usize {
        (self.words + 4 * self.bytes) * self.lanes
    }

    /// Where the row of the field at this offset starts within an element.
    pub fn offset(self, field: u32) -> usize {
        let field = field as usize;
        (field.min(self.words) + 4 * field.saturating_sub(self.words)) * self.lanes
    }
}
