//! Decodes a PNG picture.

use std::io::Cursor;

use ::png::{BitDepth, Decoder, DecodingError, Limits, Transformations};

use super::array::{PictureSize, ReadError};
use super::picture_limits::{MAX_BYTES, check_claim, zeroed};

pub const MAGIC: &[u8] = b"\x89PNG";

/// Deflate makes at most this many bytes from one.
pub const MAX_INFLATION: u64 = 1032;

/// Gives the levels by row. One of 16 bits is two bytes, the high one first.
pub fn decode(file: Vec<u8>) -> Result<(Vec<u8>, PictureSize), ReadError> {
    let max_bits = file.len() as u64 * 8 * MAX_INFLATION;
    let mut decoder = Decoder::new_with_limits(Cursor::new(file), Limits { bytes: MAX_BYTES as usize });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);

    let info = decoder.read_header_info().map_err(damaged)?;
    check_claim(info.width, info.height, max_bits / info.bits_per_pixel() as u64)?;

    let mut reader = decoder.read_info().map_err(damaged)?;
    let mut levels = zeroed(reader.output_buffer_size().ok_or_else(ReadError::too_long)?)?;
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
