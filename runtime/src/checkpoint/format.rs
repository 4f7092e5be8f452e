//! The bytes of a checkpoint's header and index. `docs/formats.md` describes them.

use cmm_job::Version;

use super::error::Error;
use super::space::{Extent, Stream};

/// The first bytes of a checkpoint.
pub const MAGIC: [u8; 4] = *b"\xC2cmk";

/// The version of the checkpoint format that this release writes for a new job. A checkpoint has its job's version.
pub const FORMAT_VERSION: u32 = Version::NEWEST as u32;

/// The header lies within one sector, so one write changes all of it or none.
pub(super) const HEADER_BYTES: usize = 40;

/// The start of the file. Writing it commits a save.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Header {
    pub version: u32,
    pub index: Extent,
    pub index_checksum: u32,
    /// If no run is writing to the file or was killed while it did: the checksum of the holes, and the promise that
    /// nothing follows the last extent. Every byte of such a file is checked.
    pub seal: Option<u32>,
}

impl Header {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, self.version.to_le_bytes()].concat();
        write_extent(&mut bytes, &self.index);
        for word in [self.index_checksum, self.seal.is_some().into(), self.seal.unwrap_or(0)] {
            bytes.extend(word.to_le_bytes());
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Header, Error> {
        let mut fields = FieldReader(bytes.strip_prefix(&MAGIC).ok_or(Error::NotACheckpoint)?);
        let version = fields.u32().ok_or(Error::Truncated)?;
        if !(1..=FORMAT_VERSION).contains(&version) {
            return Err(Error::UnknownVersion(version));
        }
        if bytes.len() < HEADER_BYTES {
            return Err(Error::Truncated);
        }
        let mut read = || {
            let (index, index_checksum, is_sealed, seal) =
                (fields.extent()?, fields.u32()?, fields.u32()?, fields.u32()?);
            Some(Header { version, index, index_checksum, seal: (is_sealed == 1).then_some(seal) })
        };
        // Writing it again also compares its checksum.
        read().filter(|header| header.to_bytes() == bytes).ok_or(Error::Damaged("header"))
    }
}

/// Where the parts of a checkpoint lie.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Index {
    pub job: Stream,
    pub output: Stream,
    pub state: Stream,
}

impl Index {
    pub fn streams(&self) -> [&Stream; 3] {
        [&self.job, &self.output, &self.state]
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for stream in self.streams() {
            bytes.extend(stream.checksum.to_le_bytes());
            bytes.extend((stream.extents.len() as u64).to_le_bytes());
            stream.extents.iter().for_each(|extent| write_extent(&mut bytes, extent));
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Index> {
        let mut fields = FieldReader(bytes);
        let index = Index { job: fields.stream()?, output: fields.stream()?, state: fields.stream()? };
        fields.0.is_empty().then_some(index)
    }
}

fn write_extent(bytes: &mut Vec<u8>, extent: &Extent) {
    bytes.extend(extent.start.to_le_bytes());
    bytes.extend((extent.end - extent.start).to_le_bytes());
}

/// The bytes that are still to be read.
struct FieldReader<'a>(&'a [u8]);

impl FieldReader<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_le_bytes)
    }

    fn extent(&mut self) -> Option<Extent> {
        let start = self.u64()?;
        Some(start..start.checked_add(self.u64()?)?)
    }

    fn stream(&mut self) -> Option<Stream> {
        let checksum = self.u32()?;
        Some(Stream { checksum, extents: (0..self.u64()?).map(|_| self.extent()).collect::<Option<_>>()? })
    }
}
