//! Decodes a JPEG picture, and turns it upright.

use std::io;

use cmm_job::excerpt;
use exif::{In, Tag};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::array::{PictureSize, ReadError};
use super::picture_limits::{check_claim, zeroed};

pub const MAGIC: &[u8] = b"\xFF\xD8\xFF";

/// A block of 8 by 8 levels takes a bit at least, and however a picture is subsampled, it has a block for 128 pixels.
const MAX_PIXELS_PER_BYTE: u64 = 8 * 128;

/// The most scans in a progressive picture. Each costs a pass over all of it, and usual files have ten.
const MAX_SCANS: usize = 100;

/// Bits that are all ones, as a scan spells them. No Huffman code is, and no block has as many bits between two codes.
const GUARD: [[u8; 2]; 16] = [[0xFF, 0]; 16];

/// Gives the levels by row, as a photo viewer shows them.
pub fn decode(mut file: Vec<u8>) -> Result<(Vec<u8>, PictureSize), ReadError> {
    // Only strict mode refuses what it cannot decode, and only the code without SIMD is the same on every machine.
    let options = DecoderOptions::default().set_strict_mode(true).set_use_unsafe(false).jpeg_set_max_scans(MAX_SCANS);
    let options = options.set_max_width(u16::MAX.into()).set_max_height(u16::MAX.into());
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&file), options);
    decoder.decode_headers().map_err(damaged)?;
    let info = decoder.info().expect("the headers are decoded");

    let refuse = |what: &str| Err(ReadError::File(format!("the JPEG picture {what}; save it as RGB or grey PNG")));
    let colours = match info.components {
        _ if info.pixel_density != 8 => return refuse(&format!("has {} bits for a level, not 8", info.pixel_density)),
        _ if info.height == 0 => return refuse("does not state its height"),
        1 => ColorSpace::Luma,
        3 => ColorSpace::RGB,
        4 => return refuse("is in CMYK, whose colours depend on a printer's profile"),
        count => return refuse(&format!("has {count} channels")),
    };
    let (width, height, channels) = (info.width.into(), info.height.into(), info.components.into());
    check_claim(width, height, file.len() as u64 * MAX_PIXELS_PER_BYTE)?;

    if info.sof.is_progressive() {
        guard_scans(&mut file)?;
    }
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&file), options.jpeg_set_out_colorspace(colours));
    let mut levels = zeroed(width as usize * height as usize * channels as usize)?;
    decoder.decode_into(&mut levels).map_err(damaged)?;
    let size = PictureSize { width, height, channels, max: u8::MAX.into() };
    match info.exif_data.and_then(orientation) {
        Some(orientation @ 2..=8) => upright(&levels, size, orientation),
        _ => Ok((levels, size)),
    }
}

/// Where a progressive scan ends too soon, the library makes up the rest from zeros, even in strict mode. With a guard
/// after each scan it fails there instead, and a sound scan never reads that far.
fn guard_scans(file: &mut Vec<u8>) -> Result<(), ReadError> {
    const START_OF_SCAN: u8 = 0xDA;
    const END_OF_PICTURE: u8 = 0xD9;
    // Stuffed bytes, fill bytes and restart markers belong to a scan.
    let is_marker = |pair: &[u8]| pair[0] == 0xFF && !matches!(pair[1], 0 | 0xFF | 0xD0..=0xD7);
    let (mut ends, mut at, mut previous) = (Vec::new(), 2, 0);
    while let Some(distance) = file.get(at..).and_then(|rest| rest.windows(2).position(is_marker)) {
        if previous == START_OF_SCAN {
            ends.push(at + file[at..at + distance].iter().rposition(|byte| *byte != 0xFF).map_or(0, |last| last + 1));
        }
        match file[at + distance + 1..] {
            [marker, high, low, ..] if marker != END_OF_PICTURE && ends.len() <= MAX_SCANS => {
                (at, previous) = (at + distance + 2 + usize::from(u16::from_be_bytes([high, low])), marker);
            }
            _ => break,
        }
    }
    file.try_reserve_exact(ends.len() * GUARD.as_flattened().len()).map_err(io::Error::from)?;
    for end in ends.into_iter().rev() {
        file.splice(end..end, GUARD.as_flattened().iter().copied());
    }
    Ok(())
}

fn damaged(error: DecodeErrors) -> ReadError {
    match error {
        _ if error.is_recoverable_eof() => ReadError::file("the picture is cut short"),
        _ => {
            let cause = excerpt(error.to_string().replace('"', "").trim());
            ReadError::File(format!("the picture is damaged, or is a rare kind of JPEG: {cause}"))
        }
    }
}

/// Like viewers, it passes over whatever else is wrong with the EXIF data.
fn orientation(exif: Vec<u8>) -> Option<u32> {
    let read = exif::Reader::new().continue_on_error(true).read_raw(exif);
    let exif = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
    exif.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0)
}

/// Mirrors and turns the stored picture as an EXIF orientation asks.
fn upright(levels: &[u8], stored: PictureSize, orientation: u32) -> Result<(Vec<u8>, PictureSize), ReadError> {
    let is_transposed = orientation >= 5;
    let (reverses_columns, reverses_rows) =
        (matches!(orientation, 2 | 3 | 7 | 8), matches!(orientation, 3 | 4 | 6 | 7));
    let shown =
        if is_transposed { PictureSize { width: stored.height, height: stored.width, ..stored } } else { stored };
    let [width, height, channels] = [stored.width, stored.height, stored.channels].map(|count| count as usize);

    let mut turned = zeroed(levels.len())?;
    for (y, row) in turned.chunks_exact_mut(shown.width as usize * channels).enumerate() {
        for (x, pixel) in row.chunks_exact_mut(channels).enumerate() {
            let (column, row) = if is_transposed { (y, x) } else { (x, y) };
            let column = if reverses_columns { width - 1 - column } else { column };
            let row = if reverses_rows { height - 1 - row } else { row };
            pixel.copy_from_slice(&levels[(row * width + column) * channels..][..channels]);
        }
    }
    Ok((turned, shown))
}
