//! Collects the packed elements of an array input.

use std::fmt::Display;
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
    pub fn file(cause: impl Display) -> ReadError {
        ReadError::File(cause.to_string())
    }

    pub fn at(line: u64, cause: impl Display) -> ReadError {
        ReadError::Line { line, cause: cause.to_string() }
    }

    pub fn too_long() -> ReadError {
        ReadError::File(format!("it holds more than {MAX_ELEMENTS} elements, the most that an array can"))
    }
}

/// A line that the rules settle, but perhaps not as it was meant, and how it was read.
pub type Doubt = (u64, String);

/// What a file gave.
pub struct Loaded {
    pub elements: Elements,
    pub picture: Option<Size>,
    pub doubts: Vec<Doubt>,
}

impl From<Elements> for Loaded {
    fn from(elements: Elements) -> Loaded {
        Loaded { elements, picture: None, doubts: Vec::new() }
    }
}

/// The size of a picture.
#[derive(Clone, Copy)]
pub struct Size {
    pub width: u32,
    pub height: u32,
    pub channels: u32,
    /// The highest level that its depth allows.
    pub max: u16,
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

    /// Makes room for exactly this many more.
    pub fn reserve(&mut self, count: usize) -> Result<(), ReadError> {
        Ok(self.bytes.try_reserve_exact(count.saturating_mul(self.scalar.size())).map_err(io::Error::from)?)
    }

    #[cfg(test)]
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.bytes.chunks(self.scalar.size()).filter_map(|bytes| Value::unpack(self.scalar, bytes))
    }
}
