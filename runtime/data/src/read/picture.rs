//! Reads the pixels of a PNG picture, by row with the channels interleaved.

use std::io::{self, Cursor, Read};

use cmm_vm::{Scalar, Value};
use png::{BitDepth, Decoder, DecodingError, Limits, Transformations};

use super::array::{Elements, LoadedArray, PictureSize, ReadError};

pub const MAGIC: &[u8] = b"\x89PNG";

/// The most pixels. A plain picture shrinks ten-thousandfold, so a file's size is no limit.
const MAX_PIXELS: u64 = 1 << 27;

/// The largest file, in bytes.
const MAX_BYTES: u64 = 1 << 30;

/// Deflate makes at most this many bytes from one.
const MAX_INFLATION: u64 = 1032;

/// The 16-bit levels from one 8-bit level to the next: 65,535 / 255.
const LEVELS_PER_STEP: u16 = 257;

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
    let (bytes, size) = decode(file)?;
    let mut elements = Elements::new(scalar);
    if size.max == u16::MAX {
        elements.reserve(bytes.len() / 2)?;
        bytes.as_chunks().0.iter().for_each(|pair| level(u16::from_be_bytes(*pair)).pack(&mut elements.bytes));
    } else {
        elements.reserve(bytes.len())?;
        bytes.into_iter().for_each(|byte| level(byte.into()).pack(&mut elements.bytes));
    }
    Ok(LoadedArray { picture: Some(size), ..elements.into() })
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

fn decode(file: Vec<u8>) -> Result<(Vec<u8>, PictureSize), ReadError> {
    let max_bits = file.len() as u64 * 8 * MAX_INFLATION;
    let mut decoder = Decoder::new_with_limits(Cursor::new(file), Limits { bytes: MAX_BYTES as usize });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);

    let info = decoder.read_header_info().map_err(damaged)?;
    let (width, height) = info.size();
    let pixels = u64::from(width) * u64::from(height);
    if pixels > MAX_PIXELS {
        return Err(ReadError::File(format!(
            "it claims {width} by {height} pixels, and the limit is {MAX_PIXELS} in all"
        )));
    }
    if pixels * info.bits_per_pixel() as u64 > max_bits {
        return Err(ReadError::File(format!("it is cut short: it claims {width} by {height} pixels, and holds fewer")));
    }

    let mut reader = decoder.read_info().map_err(damaged)?;
    let mut levels = Vec::new();
    let length = reader.output_buffer_size().ok_or_else(ReadError::too_long)?;
    levels.try_reserve_exact(length).map_err(io::Error::from)?;
    levels.resize(length, 0);
    let frame = reader.next_frame(&mut levels).map_err(damaged)?;
    levels.truncate(frame.buffer_size());
    let max = if frame.bit_depth == BitDepth::Sixteen { u16::MAX } else { u8::MAX.into() };
    Ok((
        levels,
        PictureSize { width: frame.width, height: frame.height, channels: frame.color_type.samples() as u32, max },
    ))
}

fn damaged(error: DecodingError) -> ReadError {
    match error {
        DecodingError::IoError(_) => ReadError::file("the picture is cut short"),
        _ => ReadError::File(format!("the picture is damaged: {error}")),
    }
}
