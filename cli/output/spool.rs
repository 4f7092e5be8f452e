//! Holds the output, packed in one type, for the formats that must know all of it before their first byte.

use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use cmm_vm::{Scalar, Value};
use tempfile::SpooledTempFile;

/// More than this many bytes go to a file without a name.
const IN_MEMORY: usize = 8 << 20;

/// How many bytes move at a time. It is a multiple of every type's size.
const BATCH: usize = 64 << 10;

/// The values so far, in the narrowest type that holds them all.
pub struct Spool {
    folder: PathBuf,
    stored: SpooledTempFile,
    recent: Vec<u8>,
    scalar: Option<Scalar>,
    count: u64,
    has_rounded: bool,
}

impl Spool {
    pub fn new(folder: PathBuf) -> Spool {
        let stored = SpooledTempFile::new_in(IN_MEMORY, &folder);
        Spool { folder, stored, recent: Vec::new(), scalar: None, count: 0, has_rounded: false }
    }

    /// With no values, it is NumPy's default.
    pub fn scalar(&self) -> Scalar {
        self.scalar.unwrap_or(Scalar::Double)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether an integer has lost digits by becoming a `double`.
    pub fn has_rounded(&self) -> bool {
        self.has_rounded
    }

    #[inline]
    pub fn push(&mut self, value: Value) -> io::Result<()> {
        let value = if self.scalar == Some(value.scalar()) { value } else { self.unify(value)? };
        value.pack(&mut self.recent);
        self.count += 1;
        if self.recent.len() >= BATCH { self.store() } else { Ok(()) }
    }

    /// Adds a sum that no `long` holds.
    pub fn push_wide(&mut self, sum: i128) -> io::Result<()> {
        self.has_rounded |= sum as f64 as i128 != sum;
        self.push(Value::Double(sum as f64))
    }

    /// Hands the first `count` values to `take`, packed, a batch at a time.
    pub fn replay(&mut self, count: u64, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        self.store()?;
        self.stored.rewind()?;
        let mut left = count * self.scalar().size() as u64;
        let mut buffer = vec![0; BATCH];
        while left > 0 {
            let batch = &mut buffer[..left.min(BATCH as u64) as usize];
            self.stored.read_exact(batch)?;
            left -= batch.len() as u64;
            take(batch)?;
        }
        Ok(())
    }

    fn store(&mut self) -> io::Result<()> {
        self.stored.write_all(&self.recent)?;
        self.recent.clear();
        Ok(())
    }

    /// Brings `value` and the earlier ones to one type. The earlier ones are so rewritten four times at most.
    fn unify(&mut self, value: Value) -> io::Result<Value> {
        let earlier = self.scalar.unwrap_or(value.scalar());
        let common = match (earlier.min(value.scalar()), earlier.max(value.scalar())) {
            (Scalar::Int | Scalar::Long, Scalar::Float) => Scalar::Double,
            (_, wider) => wider,
        };
        if common != earlier {
            let mut wider = Spool::new(self.folder.clone());
            (wider.scalar, wider.has_rounded) = (Some(common), self.has_rounded);
            self.replay(self.count, |batch| unpack(earlier, batch).try_for_each(|value| wider.push(value)))?;
            *self = wider;
        }
        self.scalar = Some(common);
        Ok(match (value, common) {
            (Value::Long(whole), Scalar::Double) => {
                self.has_rounded |= whole as f64 as i128 != i128::from(whole);
                Value::Double(whole as f64)
            }
            _ if value.scalar() == common => value,
            (_, Scalar::Double) => Value::Double(as_double(value)),
            (_, Scalar::Float) => Value::Float(as_double(value) as f32),
            _ => Value::from_bits(common, as_double(value) as i64 as u64),
        })
    }
}

/// The values in a batch.
pub fn unpack(scalar: Scalar, batch: &[u8]) -> impl Iterator<Item = Value> {
    batch.chunks_exact(scalar.size()).filter_map(move |bytes| Value::unpack(scalar, bytes))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn spooled(values: &[Value]) -> (Vec<Value>, bool) {
        let mut spool = Spool::new(std::env::temp_dir());
        values.iter().for_each(|value| spool.push(*value).unwrap());
        let (scalar, mut read) = (spool.scalar(), Vec::new());
        let take = |batch: &[u8]| {
            read.extend(unpack(scalar, batch));
            Ok(())
        };
        spool.replay(spool.count(), take).unwrap();
        (read, spool.has_rounded())
    }

    #[test]
    fn mixed_values_take_the_narrowest_type_that_holds_them() {
        use Value::*;
        let whole = [Bool(true), Char(200), Int(-3), Long(i64::MAX), Int(-4)];
        assert_eq!(spooled(&whole), ([1, 200, -3, i64::MAX, -4].map(Long).into(), false));
        assert_eq!(spooled(&[Char(7), Float(0.5)]), (vec![Float(7.0), Float(0.5)], false));
        assert_eq!(spooled(&[Float(0.5), Int(16_777_217)]), (vec![Double(0.5), Double(16_777_217.0)], false));
        assert_eq!(spooled(&[Long(i64::MAX), Float(0.5)]), (vec![Double(2f64.powi(63)), Double(0.5)], true));
    }
}
