//! The pieces that stored jobs and states are made of: bincode's standard encoding of integers, strings and bytes.
//!
//! Lists are read an element at a time and bytes are borrowed, so a forged length allocates nothing.

use std::io::{self, Write};

use bincode::error::EncodeError;
use bincode::{BorrowDecode, Encode};
use cmm_vm::snapshot::SnapshotError;
use cmm_vm::{Trap, VerifyError};

use crate::error::JobError;

/// What a decoded trap may allocate: more than the largest source, which its texts come from.
const TRAP_BYTES: usize = 128 << 20;

/// Why bytes are not a stored job or state.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// They have a format version that this release does not know. The second number is the newest that it does.
    #[error("the job has format version {0}, but this release reads only up to version {1}")]
    UnknownVersion(u32, u32),
    /// They are cut short or make no sense.
    #[error("the stored job is malformed: {0}")]
    Malformed(&'static str),
    /// The module in them is refused.
    #[error(transparent)]
    Module(#[from] VerifyError),
    /// The job in them does not fit its module.
    #[error("the stored job is invalid: {0}")]
    Job(#[from] JobError),
    /// A snapshot in them is refused.
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
}

/// Refuses the bytes unless a rule holds.
pub(crate) fn require(holds: bool, otherwise: &'static str) -> Result<(), DecodeError> {
    if holds { Ok(()) } else { Err(DecodeError::Malformed(otherwise)) }
}

pub(crate) struct Writer<'a> {
    target: &'a mut dyn Write,
    /// Whether the bytes are only compared, and never read. Equal values must then give equal bytes, at any cost.
    pub is_for_comparison: bool,
}

impl<'a> Writer<'a> {
    /// Starts with the version.
    pub fn new(target: &'a mut dyn Write, version: u32) -> io::Result<Self> {
        let mut writer = Writer::unversioned(target);
        writer.put(version)?;
        Ok(writer)
    }

    /// For bytes that must stay the same when the version changes.
    pub fn unversioned(target: &'a mut dyn Write) -> Self {
        Writer { target, is_for_comparison: false }
    }

    pub fn put(&mut self, value: impl Encode) -> io::Result<()> {
        match bincode::encode_into_std_write(value, &mut self.target, bincode::config::standard()) {
            Ok(_) => Ok(()),
            Err(EncodeError::Io { inner, .. }) => Err(inner),
            Err(other) => Err(io::Error::other(other)),
        }
    }

    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut put: impl FnMut(&mut Self, T) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut items = items.into_iter();
        self.put(items.len() as u64)?;
        items.try_for_each(|item| put(self, item))
    }
}

pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Reads the version, which must be one from 1 to `newest`.
    pub fn new(bytes: &'a [u8], newest: u32) -> Result<(Self, u32), DecodeError> {
        let mut reader = Reader(bytes);
        match reader.get()? {
            version if (1..=newest).contains(&version) => Ok((reader, version)),
            other => Err(DecodeError::UnknownVersion(other, newest)),
        }
    }

    /// For bytes whose version has been agreed on.
    pub fn unversioned(bytes: &'a [u8]) -> Self {
        Reader(bytes)
    }

    /// Reads a value that owns no memory.
    pub fn get<T: BorrowDecode<'a, ()> + Copy>(&mut self) -> Result<T, DecodeError> {
        self.decode(bincode::config::standard())
    }

    pub fn trap(&mut self) -> Result<Trap, DecodeError> {
        self.decode(bincode::config::standard().with_limit::<TRAP_BYTES>())
    }

    fn decode<T: BorrowDecode<'a, ()>>(&mut self, config: impl bincode::config::Config) -> Result<T, DecodeError> {
        let (value, length) = bincode::borrow_decode_from_slice(self.0, config)
            .map_err(|_| DecodeError::Malformed("it is cut short or holds an impossible value"))?;
        self.0 = &self.0[length..];
        Ok(value)
    }

    /// Reads a position in `choices`.
    pub fn choice<T: Copy>(&mut self, choices: &[T]) -> Result<T, DecodeError> {
        choices.get(usize::from(self.get::<u8>()?)).copied().ok_or(DecodeError::Malformed("an unknown tag"))
    }

    pub fn list<T>(&mut self, mut get: impl FnMut(&mut Self) -> Result<T, DecodeError>) -> Result<Vec<T>, DecodeError> {
        let count: u64 = self.get()?;
        (0..count).map(|_| get(self)).collect()
    }

    pub fn finish(self) -> Result<(), DecodeError> {
        require(self.0.is_empty(), "bytes follow its end")
    }
}

/// Counts the bytes that are written to it.
#[derive(Default)]
pub struct ByteCounter(pub usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
