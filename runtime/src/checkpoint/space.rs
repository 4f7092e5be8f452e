//! Streams of bytes that lie in a file as lists of extents, and the free space between them.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use crc32fast::Hasher;

/// Bytes are summed and moved in pieces that stay in the processor's cache between the two.
pub(super) const PIECE: usize = 256 << 10;

pub(super) type Extent = Range<u64>;

/// Bytes that lie in these extents, in this order, and their CRC-32.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Stream {
    pub extents: Vec<Extent>,
    pub checksum: u32,
}

impl Stream {
    pub fn len(&self) -> u64 {
        self.extents.iter().map(|extent| extent.end - extent.start).sum()
    }

    pub fn reader<F: Read + Seek>(&self, file: F) -> Reader<'_, F> {
        Reader { file, current: 0..0, rest: self.extents.iter() }
    }

    /// The checksum of what the file really holds there.
    pub fn sum(&self, file: impl Read + Seek) -> io::Result<u32> {
        let (mut reader, mut hasher) = (self.reader(file), Hasher::new());
        let mut piece = vec![0; self.len().min(PIECE as u64) as usize];
        loop {
            match reader.read(&mut piece)? {
                0 => return Ok(hasher.finalize()),
                length => hasher.update(&piece[..length]),
            }
        }
    }
}

/// Reads a [`Stream`].
#[derive(Debug)]
pub(super) struct Reader<'a, F> {
    file: F,
    current: Extent,
    rest: std::slice::Iter<'a, Extent>,
}

impl<F: Read + Seek> Read for Reader<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(extent) = self.rest.next() else { return Ok(0) };
            self.current = extent.clone();
        }
        let length = (self.current.end - self.current.start).min(buffer.len() as u64) as usize;
        self.file.seek(SeekFrom::Start(self.current.start))?;
        self.file.read_exact(&mut buffer[..length])?;
        self.current.start += length as u64;
        Ok(length)
    }
}

/// The parts of a file that its last commit does not need.
#[derive(Debug)]
pub(super) struct FreeSpace {
    /// In order.
    pub holes: VecDeque<Extent>,
    /// All from here on is free.
    pub end: u64,
}

impl FreeSpace {
    /// What lies between and after the `used` extents, unless two of them overlap.
    pub fn around(used: impl Iterator<Item = Extent>) -> Option<FreeSpace> {
        let mut used: Vec<_> = used.collect();
        used.sort_unstable_by_key(|extent| extent.start);
        let mut space = FreeSpace { holes: VecDeque::new(), end: 0 };
        for extent in used {
            if extent.start < space.end || extent.is_empty() {
                return None;
            }
            space.holes.extend(Some(space.end..extent.start).filter(|hole| !hole.is_empty()));
            space.end = extent.end;
        }
        Some(space)
    }

    /// Takes the first free bytes, `length` at most.
    fn take_some(&mut self, length: u64) -> Extent {
        self.take_whole(self.holes.front().map_or(length, |hole| length.min(hole.end - hole.start)))
    }

    /// Takes the first `length` free bytes that lie together.
    pub fn take_whole(&mut self, length: u64) -> Extent {
        let fitting = self.holes.iter().position(|hole| hole.end - hole.start >= length);
        let free = fitting.map_or(&mut self.end, |index| &mut self.holes[index].start);
        let taken = *free..*free + length;
        *free = taken.end;
        if let Some(index) = fitting.filter(|index| self.holes[*index].is_empty()) {
            self.holes.remove(index);
        }
        taken
    }
}

/// Adds to a [`Stream`], in free space.
pub(super) struct Writer<'a> {
    pub file: &'a File,
    pub space: &'a mut FreeSpace,
    pub stream: &'a mut Stream,
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let extent = self.space.take_some(bytes.len().min(PIECE) as u64);
        let bytes = &bytes[..(extent.end - extent.start) as usize];
        write_at(self.file, extent.start, bytes)?;
        let mut hasher = Hasher::new_with_initial(self.stream.checksum);
        hasher.update(bytes);
        self.stream.checksum = hasher.finalize();
        match self.stream.extents.last_mut() {
            Some(last) if last.end == extent.start => last.end = extent.end,
            _ => self.stream.extents.push(extent),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}
