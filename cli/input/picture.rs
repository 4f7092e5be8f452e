//! Reads the pixels of a PNG picture, from 0 to 255, by row with the channels interleaved.

use std::io::{self, Cursor, Read};

use cmm_vm::{Scalar, Value};
use png::{Decoder, DecodingError, Limits, Transformations};

use super::array::{Elements, Loaded, ReadError, Size};

pub const MAGIC: &[u8] = b"\x89PNG";

/// The most pixels. A plain picture shrinks ten-thousandfold, so a file's size is no limit.
const MAX_PIXELS: u64 = 1 << 27;

/// The largest file, in bytes.
const MAX_BYTES: u64 = 1 << 30;

/// Deflate makes at most this many bytes from one.
const MOST_INFLATION: u64 = 1032;

pub fn read(source: impl Read, scalar: Scalar) -> Result<Loaded, ReadError> {
    let level: fn(u8) -> Value = match scalar {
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
    let (levels, size) = decode(file)?;
    let mut elements = Elements::new(scalar);
    elements.reserve(levels.len())?;
    levels.into_iter().for_each(|byte| level(byte).pack(&mut elements.bytes));
    Ok(Loaded { picture: Some(size), ..elements.into() })
}

fn decode(file: Vec<u8>) -> Result<(Vec<u8>, Size), ReadError> {
    let most_bits = file.len() as u64 * 8 * MOST_INFLATION;
    let mut decoder = Decoder::new_with_limits(Cursor::new(file), Limits { bytes: MAX_BYTES as usize });
    decoder.set_transformations(Transformations::normalize_to_color8());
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
    if pixels * info.bits_per_pixel() as u64 > most_bits {
        return Err(ReadError::File(format!("it is cut short: it claims {width} by {height} pixels, and holds fewer")));
    }

    let mut reader = decoder.read_info().map_err(damaged)?;
    let mut levels = Vec::new();
    let length = reader.output_buffer_size().ok_or_else(ReadError::too_long)?;
    levels.try_reserve_exact(length).map_err(io::Error::from)?;
    levels.resize(length, 0);
    let frame = reader.next_frame(&mut levels).map_err(damaged)?;
    levels.truncate(frame.buffer_size());
    Ok((levels, Size { width: frame.width, height: frame.height, channels: frame.color_type.samples() as u32 }))
}

fn damaged(error: DecodingError) -> ReadError {
    match error {
        DecodingError::IoError(_) => ReadError::file("the picture is cut short"),
        _ => ReadError::File(format!("the picture is damaged: {error}")),
    }
}
