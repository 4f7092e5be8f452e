//! Turns a round's output into the next round's input array, by the rules of inputs: each value must fit.

use cmm_vm::{Scalar, Value};

use crate::job::Version;
use crate::{Item, Output, spelling};

/// Why output cannot become an input array.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum FeedError {
    #[error("its element {index} would be {value}, which the type {scalar} cannot hold")]
    DoesNotFit { index: usize, value: String, scalar: Scalar },
    #[error("it holds a text, which only a char[] can take")]
    Text,
    #[error("it has more than {} values", i32::MAX)]
    TooLong,
    #[error("this machine is out of memory")]
    OutOfMemory,
}

/// Packs `output` onto `elements`. What comes from `debug(…)` is put onto `aside`.
pub(crate) fn feed(
    output: Output<'_>,
    scalar: Scalar,
    version: Version,
    elements: &mut Vec<u8>,
    aside: &mut Vec<u8>,
) -> Result<(), FeedError> {
    let mut rest = output.as_bytes();
    // The shortest records have two bytes.
    elements.try_reserve(rest.len().div_ceil(2) * scalar.size().max(2)).map_err(|_| FeedError::OutOfMemory)?;
    loop {
        rest = match scalar.size() {
            1 => copy_run::<2>(rest, scalar, elements),
            4 => copy_run::<5>(rest, scalar, elements),
            _ => copy_run::<9>(rest, scalar, elements),
        };
        let mut items = Output(rest).items();
        let Some(item) = items.next() else { break };
        let misfit = |value| FeedError::DoesNotFit { index: elements.len() / scalar.size(), value, scalar };
        match item {
            Item::Value(value) => {
                convert(value, scalar, version).ok_or_else(|| misfit(value.to_string()))?.pack(elements)
            }
            Item::Wide(sum) => {
                convert_whole(sum, scalar, version).ok_or_else(|| misfit(sum.to_string()))?.pack(elements)
            }
            Item::Text(text) if scalar == Scalar::Char => elements.extend_from_slice(text),
            Item::Text(_) => return Err(FeedError::Text),
            _ => aside.extend_from_slice(&rest[..rest.len() - items.rest().len()]),
        }
        rest = items.rest();
    }
    i32::try_from(elements.len() / scalar.size()).map(drop).map_err(|_| FeedError::TooLong)
}

/// Packs the leading records that have the array's own type, and gives what follows them.
fn copy_run<'a, const RECORD: usize>(stream: &'a [u8], scalar: Scalar, elements: &mut Vec<u8>) -> &'a [u8] {
    let records = stream.as_chunks::<RECORD>().0;
    let count = records.iter().take_while(|record| record[0] == scalar as u8).count();
    let start = elements.len();
    elements.resize(start + count * (RECORD - 1), 0);
    for (element, record) in elements[start..].chunks_exact_mut(RECORD - 1).zip(records) {
        element.copy_from_slice(&record[1..]);
    }
    &stream[count * RECORD..]
}

fn convert(value: Value, scalar: Scalar, version: Version) -> Option<Value> {
    let floating = match value {
        Value::Bool(value) => return convert_whole(value.into(), scalar, version),
        Value::Char(value) => return convert_whole(value.into(), scalar, version),
        Value::Int(value) => return convert_whole(value.into(), scalar, version),
        Value::Long(value) => return convert_whole(value.into(), scalar, version),
        Value::Float(value) => f64::from(value),
        Value::Double(value) => value,
    };
    match scalar {
        Scalar::Double => Some(Value::Double(floating)),
        Scalar::Float => {
            ((floating as f32).is_finite() == floating.is_finite()).then_some(Value::Float(floating as f32))
        }
        _ => convert_whole((floating.fract() == 0.0).then_some(floating as i128)?, scalar, version),
    }
}

/// A whole number in a type that holds it. Only a job of version 1 rounds it for a floating type.
pub(crate) fn convert_whole(value: i128, scalar: Scalar, version: Version) -> Option<Value> {
    match (version, scalar) {
        (Version::V1, Scalar::Float) => Some(Value::Float(value as f32)),
        (Version::V1, Scalar::Double) => Some(Value::Double(value as f64)),
        _ => spelling::whole(value, scalar).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_converted_only_to_a_type_that_holds_it() {
        use Value::*;
        for (value, scalar, expected) in [
            (Double(-3.0), Scalar::Int, Some(Int(-3))),
            (Double(0.1), Scalar::Float, Some(Float(0.1))),
            (Double(f64::INFINITY), Scalar::Float, Some(Float(f32::INFINITY))),
            (Bool(true), Scalar::Double, Some(Double(1.0))),
            (Int(1), Scalar::Bool, Some(Bool(true))),
            (Int(255), Scalar::Char, Some(Char(255))),
            (Int(16_777_218), Scalar::Float, Some(Float(16_777_218.0))),
            (Int(16_777_217), Scalar::Float, None),
            (Long(i64::MAX), Scalar::Double, None),
            (Float(0.5), Scalar::Long, None),
            (Double(f64::NAN), Scalar::Int, None),
            (Double(f64::INFINITY), Scalar::Long, None),
            (Double(2.0_f64.powi(63)), Scalar::Long, None),
            (Double(1e39), Scalar::Float, None),
            (Long(1 << 31), Scalar::Int, None),
            (Int(-1), Scalar::Char, None),
            (Int(2), Scalar::Bool, None),
        ] {
            assert_eq!(convert(value, scalar, Version::NEWEST), expected, "{value} as {scalar}");
        }
    }

    #[test]
    fn a_job_of_version_1_rounds_an_integer_once() {
        // Through a double this would become a tie, and round down.
        let rounded = convert(Value::Long((1 << 60) + (1 << 36) + 1), Scalar::Float, Version::V1);
        assert_eq!(rounded, Some(Value::Float(((1_i64 << 60) + (1 << 37)) as f32)));
    }
}
