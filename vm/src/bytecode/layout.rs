//! Where the fields of an array's element lie in memory.

use crate::Scalar;

/// An array's element: one scalar, or the flattened fields of a struct.
///
/// Fields lie widest first, otherwise in order, and the element is padded with zeros to a multiple of its widest field.
/// So every field is aligned, which GPUs need.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    fields: Vec<Scalar>,
    offsets: Vec<u32>,
    stride: u32,
}

impl Layout {
    /// Lays out these fields. The verifier accepts 1 to [`MAX_FIELDS`](super::rules::MAX_FIELDS) of them.
    pub fn new(fields: Vec<Scalar>) -> Layout {
        let mut offsets = vec![0; fields.len()];
        let mut end = 0usize;
        for size in [8, 4, 1] {
            for (offset, _) in offsets.iter_mut().zip(&fields).filter(|(_, field)| field.size() == size) {
                *offset = end as u32;
                end += size;
            }
        }
        let widest = fields.iter().map(|field| field.size()).max().unwrap_or(1);
        Layout { stride: end.next_multiple_of(widest) as u32, fields, offsets }
    }

    /// The fields, in the order of their numbers.
    pub fn fields(&self) -> &[Scalar] {
        &self.fields
    }

    /// Each field's distance in bytes from the start of its element.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The bytes that an element takes.
    pub fn stride(&self) -> u32 {
        self.stride
    }
}
