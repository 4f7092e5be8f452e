//! Holds the output for the formats that must know all of it before their first byte.

use std::convert::identity;
use std::io;
use std::path::PathBuf;

use cmm_job::{CommonType, Item, Output, quoted};
use cmm_runtime::Spool;
use cmm_vm::{Scalar, Value};

use super::error::WriteError;

/// How many values are handed on at a time.
const BATCH: usize = 8 << 10;

/// The values so far, each in its own type.
pub struct Numbers {
    spool: Spool,
    common: CommonType,
    count: u64,
}

impl Numbers {
    /// What does not stay in memory waits in this folder.
    pub fn new(folder: PathBuf) -> Numbers {
        Numbers { spool: Spool::new(folder), common: CommonType::default(), count: 0 }
    }

    /// The type that holds them all, or else an integer that stands against `double`.
    pub fn scalar(&self) -> Result<Scalar, i128> {
        self.common.scalar()
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Adds output, which must hold no text.
    pub fn push(&mut self, output: Output<'_>) -> Result<(), WriteError> {
        for item in output.items() {
            if let Item::Text(text) = item {
                let cause =
                    format!("the program outputs the text {}, but .npy and .png hold only numbers", quoted(text));
                return Err(WriteError::advised(cause, "a char[] is one text; a single char counts as a number"));
            }
            self.common.add(item);
            self.count += u64::from(number(item).is_some());
        }
        Ok(self.spool.push(output)?)
    }

    /// Hands the first `count` values to `take`, a batch at a time. A sum that no `long` holds comes as a `double`.
    pub fn replay(&mut self, count: u64, mut take: impl FnMut(&[Value]) -> io::Result<()>) -> io::Result<()> {
        let (mut left, mut batch) = (count, Vec::with_capacity(BATCH));
        self.spool.replay(identity, |output| {
            let mut values = output.items().filter_map(number);
            loop {
                batch.clear();
                batch.extend(values.by_ref().take(left.min(BATCH as u64) as usize));
                if batch.is_empty() {
                    return Ok(());
                }
                left -= batch.len() as u64;
                take(&batch)?;
            }
        })
    }

    /// The output as it came.
    pub fn into_spool(self) -> Spool {
        self.spool
    }
}

#[inline]
pub fn number(item: Item<'_>) -> Option<Value> {
    match item {
        Item::Value(value) => Some(value),
        Item::Wide(sum) => Some(Value::Double(sum as f64)),
        _ => None,
    }
}

#[inline]
pub fn as_double(value: Value) -> f64 {
    match value {
        Value::Bool(value) => u8::from(value).into(),
        Value::Char(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Long(value) => value as f64,
        Value::Float(value) => value.into(),
        Value::Double(value) => value,
    }
}
