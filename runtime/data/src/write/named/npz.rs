//! Results as NumPy arrays, alone or in an archive.

use std::io::{self, Write};

use cmm_job::named::{Collected, NamedArray};
use cmm_job::{CommonType, Item, Output};
use cmm_vm::Scalar;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::write::error::WriteError;
use crate::write::npy;
use crate::write::numbers::number;

/// The type of an array's elements.
enum Element {
    Number(Scalar),
    /// So many code points.
    Text(usize),
}

impl Element {
    /// The one that holds all items unchanged, or else the cause. `declared` is for none.
    fn of(output: Output<'_>, declared: Scalar) -> Result<Element, String> {
        let (mut common, mut longest, mut has_numbers) = (CommonType::default(), None, false);
        for item in output.items() {
            common.add(item);
            match item {
                Item::Text(text) => longest = longest.max(Some(code_points(text).count().max(1))),
                _ => has_numbers = true,
            }
        }
        match (longest, has_numbers) {
            (Some(_), true) => Err("has both texts and numbers".into()),
            (Some(length), false) => Ok(Element::Text(length)),
            (None, false) => Ok(Element::Number(declared)),
            (None, true) => common
                .scalar()
                .map(Element::Number)
                .map_err(|integer| format!("needs float64, which would round {integer}")),
        }
    }
}

/// A byte that is not UTF-8 becomes a lone surrogate, as in JSON.
fn code_points(text: &[u8]) -> impl Iterator<Item = u32> {
    text.utf8_chunks().flat_map(|chunk| {
        chunk.valid().chars().map(u32::from).chain(chunk.invalid().iter().map(|&byte| 0xDC00 + u32::from(byte)))
    })
}

pub fn check(result: &Collected) -> Result<(), WriteError> {
    Element::of(result.output(), result.info.scalar).map(drop).map_err(|cause| {
        WriteError::advised(
            format_args!("a NumPy array has one type, and `{}` {cause}", result.info.name),
            "JSON keeps every value",
        )
    })
}

pub fn write_array(output: Output<'_>, declared: Scalar, shape: &[usize], out: &mut impl Write) -> io::Result<()> {
    let element = Element::of(output, declared).map_err(io::Error::other)?;
    let dtype = match element {
        Element::Number(scalar) => npy::dtype(scalar).to_owned(),
        Element::Text(length) => format!("<U{length}"),
    };
    npy::write_header(&dtype, &shape.iter().map(|&length| length as u64).collect::<Vec<_>>(), out)?;
    let mut bytes = Vec::new();
    for item in output.items() {
        match (&element, item) {
            (&Element::Text(length), Item::Text(text)) => {
                bytes.extend(code_points(text).chain(std::iter::repeat(0)).take(length).flat_map(u32::to_le_bytes));
            }
            (&Element::Number(scalar), _) if let Some(value) = number(item) => {
                npy::widened(value, scalar).pack(&mut bytes)
            }
            _ => {}
        }
        if bytes.len() >= crate::write::rows::BUFFER {
            out.write_all(&bytes)?;
            bytes.clear();
        }
    }
    out.write_all(&bytes)
}

/// The entries are not compressed, as those of `numpy.savez` are not.
pub fn write_archive(arrays: &[NamedArray], out: &mut impl Write) -> io::Result<()> {
    let mut archive = ZipWriter::new_stream(&mut *out);
    for array in arrays {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        archive.start_file(format!("{}.npy", array.name), options)?;
        write_array(array.output(), array.scalar, &array.shape, &mut archive)?;
    }
    archive.finish()?;
    out.flush()
}
