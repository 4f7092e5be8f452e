//! Reads a checkpoint's output back.

use std::io::{BufReader, Read, Seek};

use cmm_job::Output;

use super::error::Error;
use super::{space, store};

/// Reads a checkpoint's output, in the pieces that it was added in.
#[derive(Debug)]
pub struct Replay<'a, F> {
    reader: BufReader<space::Reader<'a, F>>,
    left: u64,
    piece: Vec<u8>,
    /// Where there are no locks, another run may have written over the output since it was added.
    read: crc32fast::Hasher,
    checksum: u32,
}

impl<'a, F: Read + Seek> Replay<'a, F> {
    pub(super) fn new(output: &'a space::Stream, file: F) -> Self {
        let reader = BufReader::with_capacity(space::PIECE, output.reader(file));
        Replay { reader, left: output.len(), piece: Vec::new(), read: Default::default(), checksum: output.checksum }
    }

    /// The next piece, if there is one.
    pub fn next_output(&mut self) -> Result<Option<Output<'_>>, Error> {
        if self.left == 0 {
            return Ok(None);
        }
        let mut length = [0; 8];
        self.left = self.left.checked_sub(length.len() as u64).ok_or(Error::MalformedOutput)?;
        self.reader.read_exact(&mut length).map_err(Error::Read)?;
        self.read.update(&length);
        let length = u64::from_le_bytes(length);
        self.left = self.left.checked_sub(length).ok_or(Error::MalformedOutput)?;
        self.piece.clear();
        store::read_onto(&mut self.piece, &mut self.reader, length).map_err(Error::Read)?;
        self.read.update(&self.piece);
        if self.left == 0 && self.read.clone().finalize() != self.checksum {
            return Err(Error::Damaged("output"));
        }
        Output::from_bytes(&self.piece).map(Some).ok_or(Error::MalformedOutput)
    }
}
