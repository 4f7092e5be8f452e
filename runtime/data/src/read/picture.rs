//! Reads the pixels of a picture, by row with the channels interleaved.

use std::io::Read;

use cmm_job::InputShape;
use cmm_vm::{Scalar, Value};

use super::array::{Elements, LoadedArray, PictureSize, ReadError};
use super::picture_limits::MAX_BYTES;
use super::{jpeg, png};

/// The 16-bit levels from one 8-bit level to the next: 65,535 / 255.
const LEVELS_PER_STEP: u16 = 257;

/// Whether a file starts as one of the formats that are read.
pub fn is_picture(start: &[u8]) -> bool {
    start.starts_with(png::MAGIC) || start.starts_with(jpeg::MAGIC)
}

/// Gives the levels from 0 to 65,535 if the picture has 16 bits, and else from 0 to 255.
pub fn read(source: impl Read, scalar: Scalar) -> Result<LoadedArray, ReadError> {
    let level: fn(u16) -> Value = match scalar {
        Scalar::Int => |level| Value::Int(level.into()),
        Scalar::Long => |level| Value::Long(level.into()),
        Scalar::Float => |level| Value::Float(level.into()),
        Scalar::Double => |level| Value::Double(level.into()),
        Scalar::Bool | Scalar::Char => {
            return Err(ReadError::file("a picture goes into an array of int, long, float or double"));
        }
    };
    let mut file = Vec::new();
    if source.take(MAX_BYTES + 1).read_to_end(&mut file)? as u64 > MAX_BYTES {
        return Err(ReadError::File(format!("it is larger than {} GiB, the limit for a picture", MAX_BYTES >> 30)));
    }
    let (bytes, size) = if file.starts_with(png::MAGIC) { png::decode(file) } else { jpeg::decode(file) }?;
    let mut elements = Elements::new(scalar);
    if size.max == u16::MAX {
        elements.reserve(bytes.len() / 2)?;
        bytes.as_chunks().0.iter().for_each(|pair| level(u16::from_be_bytes(*pair)).pack(&mut elements.bytes));
    } else {
        elements.reserve(bytes.len())?;
        bytes.into_iter().for_each(|byte| level(byte.into()).pack(&mut elements.bytes));
    }
    let [height, width, channels] = [size.height, size.width, size.channels].map(|count| count as usize);
    Ok(LoadedArray {
        picture: Some(size),
        ..LoadedArray::new(elements, InputShape::Picture { height, width, channels })
    })
}

/// Brings a picture's levels to the scale of 0 to 255. It fails if that needs fractions which their type cannot hold.
pub fn scale_to_255(elements: &mut Elements, size: PictureSize) -> Result<(), String> {
    if size.max != u16::MAX {
        return Ok(());
    }
    let scalar = elements.scalar;
    for bytes in elements.bytes.chunks_exact_mut(scalar.size()) {
        let scaled = match Value::unpack(scalar, bytes).expect("a chunk is one element") {
            Value::Float(level) => Value::Float(level / f32::from(LEVELS_PER_STEP)),
            Value::Double(level) => Value::Double(level / f64::from(LEVELS_PER_STEP)),
            level if level.to_bits().is_multiple_of(LEVELS_PER_STEP.into()) => {
                Value::from_bits(scalar, level.to_bits() / u64::from(LEVELS_PER_STEP))
            }
            level => {
                return Err(format!(
                    "the picture has 16 bits, and its level {level} is no whole number on the scale of 0 to 255"
                ));
            }
        };
        bytes.copy_from_slice(&scaled.to_bits().to_le_bytes()[..scalar.size()]);
    }
    Ok(())
}
