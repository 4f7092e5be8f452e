//! What keeps a picture's header from claiming more memory than it needs.

use std::io;

use super::array::ReadError;

/// The most pixels. A plain picture shrinks ten-thousandfold, so a file's size is no limit.
const MAX_PIXELS: u64 = 1 << 27;

/// The largest file, in bytes.
pub const MAX_BYTES: u64 = 1 << 30;

/// Checks the size in a header against the limit, and against the most pixels that its file has room for.
pub fn check_claim(width: u32, height: u32, room: u64) -> Result<(), ReadError> {
    let claim = format!("it claims {width} by {height} pixels");
    match u64::from(width) * u64::from(height) {
        pixels if pixels > MAX_PIXELS => Err(ReadError::File(format!("{claim}, and the limit is {MAX_PIXELS} in all"))),
        pixels if pixels > room => Err(ReadError::File(format!("it is cut short: {claim}, and holds fewer"))),
        _ => Ok(()),
    }
}

/// Room for so many bytes of levels.
pub fn zeroed(length: usize) -> Result<Vec<u8>, ReadError> {
    let mut levels = Vec::new();
    levels.try_reserve_exact(length).map_err(io::Error::from)?;
    levels.resize(length, 0);
    Ok(levels)
}
