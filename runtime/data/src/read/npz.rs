//! Reads one array of an `.npz` file, which is a ZIP archive of `.npy` files.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use cmm_job::quoted;
use cmm_vm::Scalar;
use zip::{CompressionMethod, ZipArchive};

use super::array::{LoadedArray, ReadError, listed};
use super::npy;
use super::png::MAX_INFLATION;

/// The largest archive that comes through a pipe, in bytes. Its index is at its end, so it is held in memory.
const MAX_PIPED_BYTES: u64 = 2 << 30;

/// Whether a file starts as a ZIP archive does, with a member or without any.
pub fn is_archive(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06")
}

/// As [`read`], from a source that cannot seek.
pub fn read_piped(source: impl Read, name: Option<&str>, scalar: Scalar) -> Result<LoadedArray, ReadError> {
    let mut bytes = Vec::new();
    if source.take(MAX_PIPED_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_PIPED_BYTES {
        let limit = MAX_PIPED_BYTES >> 30;
        return Err(ReadError::File(format!("it is larger than {limit} GiB, the limit for an archive in a pipe")));
    }
    read(Cursor::new(bytes), name, scalar)
}

/// Reads the array with this name, or the only one.
pub fn read(mut source: impl Read + Seek, name: Option<&str>, scalar: Scalar) -> Result<LoadedArray, ReadError> {
    let file_bytes = source.seek(SeekFrom::End(0))?;
    let mut archive = ZipArchive::new(BufReader::new(source)).map_err(|_| {
        ReadError::file("it is an .npz file, a workbook or another archive, and is damaged or cut short")
    })?;
    let names: Vec<_> = archive.file_names().filter_map(|member| member.strip_suffix(".npy")).collect();
    let name = choose(&names, name)?.to_owned();
    let in_array = |cause: &dyn std::fmt::Display| ReadError::File(format!("the array {}: {cause}", quoted(&name)));

    let member = archive.by_name(&format!("{name}.npy")).map_err(|error| {
        in_array(&format_args!("it cannot be unpacked ({error}); save it with numpy.savez or savez_compressed"))
    })?;
    let inflation = if member.compression() == CompressionMethod::Stored { 1 } else { MAX_INFLATION };
    let size = member.size();
    if size > member.compressed_size().min(file_bytes).saturating_mul(inflation) {
        return Err(in_array(&format_args!("it is cut short: it claims {size} bytes, and holds fewer")));
    }
    read_member(member, size, scalar).map_err(|error| match error {
        ReadError::Io(error) if error.kind() == io::ErrorKind::OutOfMemory => error.into(),
        ReadError::Io(error) => in_array(&format_args!("it is damaged: {error}")),
        error => in_array(&error),
    })
}

fn read_member(mut member: impl Read, size: u64, scalar: Scalar) -> Result<LoadedArray, ReadError> {
    let mut start = Vec::new();
    member.by_ref().take(npy::START_BYTES as u64).read_to_end(&mut start)?;
    let mut whole = Cursor::new(&start).chain(member);
    let loaded = npy::read(&start, &mut whole, Some(size), scalar)?;
    // The library compares the checksum only once it is asked for a byte past the end.
    match whole.read(&mut [0])? {
        0 => Ok(loaded),
        _ => Err(ReadError::file("it is damaged: it holds more than its header claims")),
    }
}

/// Letter case counts only where it tells two names apart, as for the columns of a table.
fn choose<'a>(names: &[&'a str], wanted: Option<&str>) -> Result<&'a str, ReadError> {
    if names.is_empty() {
        let advice = "save a table as CSV, or arrays with numpy.savez";
        return Err(ReadError::File(format!("it is a workbook or another archive without NumPy arrays; {advice}")));
    }
    let mut found = names.to_vec();
    match wanted {
        Some(wanted) if names.contains(&wanted) => found.retain(|name| *name == wanted),
        Some(wanted) => found.retain(|name| name.to_lowercase() == wanted.to_lowercase()),
        None => {}
    }
    match (&found[..], wanted) {
        ([name], _) => Ok(name),
        (_, Some(wanted)) => Err(ReadError::File(format!("it has no array {}, but {}", quoted(wanted), listed(names)))),
        (_, None) => Err(ReadError::File(format!("it holds the arrays {}; name one: @FILE:NAME", listed(names)))),
    }
}
