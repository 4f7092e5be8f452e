//! Writes the output as a NumPy array.

use std::io::{self, Write};

use cmm_vm::{Scalar, Value};
use npyz::{DType, WriteOptions, WriterBuilder};

use super::numbers::{Numbers, as_double};

/// Writes the first of the numbers as an array of this shape, and of a type that holds them all.
pub fn write(numbers: &mut Numbers, scalar: Scalar, shape: &[u64], out: &mut impl Write) -> io::Result<()> {
    write_header(dtype(scalar), shape, out)?;
    let mut bytes = Vec::new();
    numbers.replay(shape.iter().product(), |batch| {
        bytes.clear();
        for &value in batch {
            widened(value, scalar).pack(&mut bytes);
        }
        out.write_all(&bytes)
    })
}

pub fn dtype(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "|b1",
        Scalar::Char => "|u1",
        Scalar::Int => "<i4",
        Scalar::Long => "<i8",
        Scalar::Float => "<f4",
        Scalar::Double => "<f8",
    }
}

pub fn write_header(dtype: &str, shape: &[u64], out: &mut impl Write) -> io::Result<()> {
    let dtype = DType::Plain(dtype.parse().expect("these are NumPy's names"));
    WriteOptions::new_header_only().dtype(dtype).shape(shape).writer(out).write_header_only().map(drop)
}

#[inline]
pub fn widened(value: Value, scalar: Scalar) -> Value {
    match scalar {
        _ if value.scalar() == scalar => value,
        Scalar::Double => Value::Double(as_double(value)),
        Scalar::Float => Value::Float(as_double(value) as f32),
        // An integer that is widened is an `int` at most, which a `double` holds.
        _ => Value::from_bits(scalar, as_double(value) as i64 as u64),
    }
}
