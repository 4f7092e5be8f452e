//! Collects the packed elements of an array input.

use std::io;

use cmm_vm::{Scalar, Value};

/// The most elements in an array.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

/// Why a file gives no array.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A fault of the file as a whole.
    #[error("{0}")]
    File(String),
    #[error("{line}: {cause}")]
    Line { line: u64, cause: String },
}

impl ReadError {
    pub fn too_long() -> ReadError {
        ReadError::File(format!("it holds more than {MAX_ELEMENTS} elements, the most that an array can"))
    }
}

/// An array that grows as it is read.
pub struct Elements {
    pub scalar: Scalar,
    pub bytes: Vec<u8>,
}

impl Elements {
    pub fn new(scalar: Scalar) -> Elements {
        Elements { scalar, bytes: Vec::new() }
    }

    pub fn push(&mut self, value: Value) -> Result<(), ReadError> {
        let size = self.scalar.size();
        if self.bytes.len() as u64 == MAX_ELEMENTS as u64 * size as u64 {
            return Err(ReadError::too_long());
        }
        self.bytes.try_reserve(size).map_err(io::Error::from)?;
        value.pack(&mut self.bytes);
        Ok(())
    }

    #[cfg(test)]
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.bytes.chunks(self.scalar.size()).filter_map(|bytes| Value::unpack(self.scalar, bytes))
    }
}
