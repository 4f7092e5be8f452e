//! Writes the output as a NumPy array.

use std::io::{self, Write};

use cmm_vm::Scalar;
use npyz::{DType, WriteOptions, WriterBuilder};

use super::spool::Spool;

/// Writes the first values of `spool` as an array of this shape. Gives a warning, if there is cause.
pub fn write(spool: &mut Spool, shape: &[u64], out: &mut impl Write) -> io::Result<Option<String>> {
    let dtype = match spool.scalar() {
        Scalar::Bool => "|b1",
        Scalar::Char => "|u1",
        Scalar::Int => "<i4",
        Scalar::Long => "<i8",
        Scalar::Float => "<f4",
        Scalar::Double => "<f8",
    };
    let dtype = DType::Plain(dtype.parse().expect("these are NumPy's names"));
    WriteOptions::new_header_only().dtype(dtype).shape(shape).writer(&mut *out).write_header_only()?;
    spool.replay(shape.iter().product(), |batch| out.write_all(batch))?;
    let warning = "an array has one type, here float64, which rounds integers above 2^53; CSV keeps every digit";
    Ok(spool.has_rounded().then(|| warning.into()))
}
