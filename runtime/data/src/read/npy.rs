//! Reads a NumPy array of any real type and any shape, by row.

use std::io::{self, Read};

use cmm_job::InputShape;
use cmm_job::convert::Exact;
use cmm_vm::Scalar;
use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::array::{Elements, LoadedArray, MAX_ELEMENTS, ReadError};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limit, in bytes.
const MAX_HEADER: usize = 10_000;

/// So much of a file holds its header, with the mark, the version and the length before it.
pub const START_BYTES: usize = MAGIC.len() + 6 + MAX_HEADER;

/// How many elements are read at a time. Memory so follows what the file holds, not what it claims.
const BATCH: usize = 8 << 10;

/// Reads the array from `source`, which begins with `start` and has at most `size` bytes, if that is known.
pub fn read(start: &[u8], mut source: impl Read, size: Option<u64>, scalar: Scalar) -> Result<LoadedArray, ReadError> {
    vet_header(start)?;
    let header = NpyHeader::from_reader(&mut source).map_err(|_| damaged_header())?;
    let encoding = Encoding::of(&header.dtype())?;
    let count =
        usize::try_from(header.len()).ok().filter(|count| *count <= MAX_ELEMENTS).ok_or_else(ReadError::too_long)?;
    let cut_short =
        || ReadError::File(format!("it is cut short: its header claims {count} elements, and it holds fewer"));
    if size.is_some_and(|size| size < count as u64 * encoding.size as u64) {
        return Err(cut_short());
    }

    let mut elements = Elements::new(scalar);
    let mut buffer = vec![0; BATCH * encoding.size];
    for first in (0..count).step_by(BATCH) {
        let batch = &mut buffer[..BATCH.min(count - first) * encoding.size];
        source.read_exact(batch).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(),
            _ => error.into(),
        })?;
        for (bytes, index) in batch.chunks_exact(encoding.size).zip(first..) {
            let number = encoding.decode(bytes);
            elements.push(number.to_value(scalar).map_err(|why| {
                ReadError::File(format!("`{number}` at {:?} {}", position(&header, index), why.explain(scalar)))
            })?)?;
        }
    }
    let elements = if header.order() == Order::Fortran { by_row(&header, &elements)? } else { elements };
    Ok(LoadedArray::new(elements, InputShape::Axes(header.shape().iter().map(|&length| length as usize).collect())))
}

fn damaged_header() -> ReadError {
    ReadError::file("its .npy header is damaged")
}

/// The library trusts a header's length, its nesting and the product of its shape, so those are looked at first.
fn vet_header(start: &[u8]) -> Result<(), ReadError> {
    let length_size = if start.get(MAGIC.len()) == Some(&1) { 2 } else { 4 };
    let after_version = start.get(MAGIC.len() + 2..).unwrap_or_default();
    let (length, rest) = after_version.split_at_checked(length_size).ok_or_else(damaged_header)?;
    let length = length.iter().rev().fold(0, |length, byte| length << 8 | usize::from(*byte));
    let text = String::from_utf8_lossy(rest.get(..length).filter(|_| length <= MAX_HEADER).ok_or_else(damaged_header)?);
    if text.matches(['{', '[', '(']).count() > 2 {
        return Err(ReadError::file("it holds records, dates or nested fields, not plain numbers"));
    }
    let (shape, _) = text.split_once('(').and_then(|(_, rest)| rest.split_once(')')).ok_or_else(damaged_header)?;
    let mut product = 1u64;
    for extent in shape.split(',').map(str::trim).filter(|extent| !extent.is_empty()) {
        let extent: u64 = extent.parse().map_err(|_| damaged_header())?;
        product = product.checked_mul(extent.max(1)).ok_or_else(ReadError::too_long)?;
    }
    Ok(())
}

/// How the file stores an element.
struct Encoding {
    kind: TypeChar,
    size: usize,
    is_big_endian: bool,
}

impl Encoding {
    fn of(dtype: &DType) -> Result<Encoding, ReadError> {
        let refuse = |why: &str| Err(ReadError::File(format!("its elements have the type {}, {why}", dtype.descr())));
        let DType::Plain(ty) = dtype else { return refuse("which is not a number") };
        match (ty.type_char(), ty.size_field()) {
            (kind @ (TypeChar::Bool | TypeChar::Int | TypeChar::Uint | TypeChar::Float), size @ (1 | 2 | 4 | 8)) => {
                Ok(Encoding { kind, size: size as usize, is_big_endian: ty.endianness() == Endianness::Big })
            }
            (TypeChar::Float, _) => refuse("whose layout depends on the machine; save them with astype('float64')"),
            (TypeChar::Complex, _) => refuse("which is complex; save them with view('float64') for pairs of parts"),
            _ => refuse("which is not a number"),
        }
    }

    #[inline]
    fn decode(&self, bytes: &[u8]) -> Exact {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (TypeChar::Float, 2) => Exact::Floating(f16::from_bits(bits as u16).to_f64()),
            (TypeChar::Float, 4) => Exact::Floating(f32::from_bits(bits as u32).into()),
            (TypeChar::Float, _) => Exact::Floating(f64::from_bits(bits)),
            (TypeChar::Int, _) => Exact::Whole(((bits << unused) as i64 >> unused).into()),
            (TypeChar::Bool, _) => Exact::Whole((bits != 0).into()),
            _ => Exact::Whole(bits.into()),
        }
    }
}

/// The indices of the element that the file stores at `index`.
fn position(header: &NpyHeader, index: usize) -> Vec<u64> {
    header.shape().iter().zip(header.strides()).map(|(extent, stride)| index as u64 / stride % extent).collect()
}

/// Reorders elements that the file stores by column.
fn by_row(header: &NpyHeader, stored: &Elements) -> Result<Elements, ReadError> {
    let axes = header.shape().iter().zip(header.strides()).rev().filter(|(extent, _)| **extent > 1);
    let axes: Vec<_> = axes.map(|(extent, stride)| (*extent as usize, *stride as usize)).collect();
    let (count, size) = (header.len() as usize, stored.scalar.size());
    let mut elements = Elements::new(stored.scalar);
    elements.reserve(count)?;
    for index in 0..count {
        let along = |(rest, at), (extent, stride): &(usize, usize)| (rest / extent, at + rest % extent * stride);
        let (_, at): (usize, usize) = axes.iter().fold((index, 0), along);
        elements.bytes.extend_from_slice(&stored.bytes[at * size..][..size]);
    }
    Ok(elements)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(descr: &str, order_and_shape: &str, data: &[u8], scalar: Scalar) -> String {
        let header = format!("{{'descr': {descr}, 'fortran_order': {order_and_shape}, }}\n");
        let file = [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat();
        match read(&file, &file[..], None, scalar) {
            Ok(loaded) => loaded.elements.values().map(|value| value.to_string()).collect::<Vec<_>>().join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn elements_come_by_row_in_any_order_and_type() {
        assert_eq!(numbers("'|i1'", "True, 'shape': (2, 3)", &[1, 4, 2, 5, 3, 250], Scalar::Int), "1 2 3 4 5 -6");
        assert_eq!(numbers("'>u2'", "False, 'shape': ()", &[255, 1], Scalar::Long), "65281");
        let halves = [0x3C00u16, 0xC100, 1, 0x7C00].map(u16::to_le_bytes).concat();
        assert_eq!(numbers("'<f2'", "False, 'shape': (4,)", &halves, Scalar::Float), "1.0 -2.5 5.9604645e-8 inf");
    }

    #[test]
    fn a_value_that_does_not_fit_is_named_with_its_position() {
        let data = [1.0, 2.0, 1e300, 0.5f64].map(f64::to_le_bytes).concat();
        let read = |scalar| numbers("'<f8'", "False, 'shape': (2, 2)", &data, scalar);
        assert_eq!(read(Scalar::Float), "`1e300` at [1, 0] is too large for a float");
        assert!(read(Scalar::Long).starts_with("`1e300` at [1, 0] does not fit a long"));
    }

    #[test]
    fn a_header_is_not_believed() {
        let nested = "[".repeat(4000) + &"]".repeat(4000);
        for (descr, shape, cause) in [
            ("'<f8'", "(2000000000,)", "it is cut short"),
            ("'<f8'", "(1000000, 1000000)", "it holds more than"),
            ("'<f8'", "(0, 4294967296, 4294967296)", "it holds more than"),
            ("'<f8'", "(-1,)", "its .npy header is damaged"),
            ("'<f8', 'x': '()'", "(4294967296, 4294967296)", "it holds records"),
            ("'<f8', 'x': ')'", "(4294967296, 4294967296)", "it holds more than"),
            (&nested, "(1,)", "it holds records"),
            ("'|O'", "(1,)", "its elements have the type '|O'"),
        ] {
            let message = numbers(descr, &format!("False, 'shape': {shape}"), &[0; 8], Scalar::Double);
            assert!(message.starts_with(cause), "{shape} gives {message}");
        }
    }
}
