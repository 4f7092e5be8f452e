//! Collects the packed elements of an array input.

use std::fmt::Display;
use std::io;

use cmm_job::{InputShape, quoted};
use cmm_vm::{Scalar, Value};

/// The most elements in an array.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

/// The most names that a message lists.
const LISTED_NAMES: usize = 12;

/// Why a file gives no array.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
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
    /// The message without the line's number, for a text that comes from no file.
    pub fn cause(self) -> String {
        match self {
            ReadError::Line { cause, .. } => cause,
            other => other.to_string(),
        }
    }

    pub(super) fn file(cause: impl Display) -> ReadError {
        ReadError::File(cause.to_string())
    }

    pub(super) fn at(line: u64, cause: impl Display) -> ReadError {
        ReadError::Line { line, cause: cause.to_string() }
    }

    pub(super) fn too_long() -> ReadError {
        ReadError::File(format!("it holds more than {MAX_ELEMENTS} elements, the most that an array can"))
    }
}

/// The names of a file's columns or arrays, as a message lists them.
pub fn listed(names: &[&str]) -> String {
    let mut listed: Vec<_> = names.iter().take(LISTED_NAMES).map(quoted).collect();
    listed.extend((names.len() > LISTED_NAMES).then(|| format!("and {} more", names.len() - LISTED_NAMES)));
    listed.join(", ")
}

/// A line that the rules settle, but perhaps not as it was meant, and how it was read.
pub type LineWarning = (u64, String);

/// What a file gave.
pub struct LoadedArray {
    /// Its values, by row.
    pub elements: Elements,
    /// How they were arranged.
    pub shape: InputShape,
    /// Its size, if it is a picture.
    pub picture: Option<PictureSize>,
    pub(super) warnings: Vec<LineWarning>,
}

impl LoadedArray {
    pub(super) fn new(elements: Elements, shape: InputShape) -> LoadedArray {
        LoadedArray { elements, shape, picture: None, warnings: Vec::new() }
    }
}

/// A list, which has one dimension.
impl From<Elements> for LoadedArray {
    fn from(elements: Elements) -> LoadedArray {
        let shape = InputShape::Axes(vec![elements.bytes.len() / elements.scalar.size()]);
        LoadedArray::new(elements, shape)
    }
}

/// The size of a picture.
#[derive(Clone, Copy)]
pub struct PictureSize {
    /// The pixels in a row.
    pub width: u32,
    /// The rows.
    pub height: u32,
    /// The values in a pixel.
    pub channels: u32,
    /// The highest level that its depth allows.
    pub max: u16,
}

/// An array that grows as it is read.
pub struct Elements {
    /// The type of each.
    pub scalar: Scalar,
    /// The values, [packed](Value::pack).
    pub bytes: Vec<u8>,
}

impl Elements {
    /// An empty one.
    pub fn new(scalar: Scalar) -> Elements {
        Elements { scalar, bytes: Vec::new() }
    }

    pub(super) fn push(&mut self, value: Value) -> Result<(), ReadError> {
        let size = self.scalar.size();
        if self.bytes.len() as u64 == MAX_ELEMENTS as u64 * size as u64 {
            return Err(ReadError::too_long());
        }
        self.bytes.try_reserve(size).map_err(io::Error::from)?;
        value.pack(&mut self.bytes);
        Ok(())
    }

    /// Makes room for exactly this many more.
    pub(super) fn reserve(&mut self, count: usize) -> Result<(), ReadError> {
        Ok(self.bytes.try_reserve_exact(count.saturating_mul(self.scalar.size())).map_err(io::Error::from)?)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = Value> {
        self.bytes.chunks(self.scalar.size()).filter_map(|bytes| Value::unpack(self.scalar, bytes))
    }
}
