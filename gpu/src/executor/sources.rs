//! The buffer of constants, array inputs and the set-up's tables, which all lanes of a device share.

use cmm_vm::Instance;
use cmm_vm::ir::Source;

use super::codec::describe;
use crate::kernel::protocol::{ARRAY_WORDS, SHARED};
use crate::layout::Layout;
use crate::opencl::{Buffer, Connection};
use crate::{Error, words};

/// Smaller sources are gathered on the host and sent together.
const LARGE_SOURCE: usize = 1 << 16;

/// Addresses count words, in 32 bits.
const MAX_SIZE: u64 = 4 * u32::MAX as u64;

pub(super) struct Sources {
    pub buffer: Buffer,
    pub size: u64,
    /// Where the room for tables starts, in bytes. It lasts to the end.
    tables: u64,
    /// The descriptors that the buffer starts with.
    pub descriptors: Vec<u8>,
}

impl Sources {
    /// Puts the sources on a device that has `available` bytes for them and for `table_room` more.
    pub fn new(
        connection: &Connection,
        instance: &Instance,
        layout: &Layout,
        table_room: u64,
        available: u64,
    ) -> Result<Sources, Error> {
        let module = instance.module().module();
        let constants = (0..module.constants.len() as u32).map(Source::Constant);
        let sources: Vec<_> = constants.chain((0..module.inputs.len() as u32).map(Source::Input)).collect();
        let padded = |source: &Source| instance.source(*source).0.len().next_multiple_of(4);
        let mut descriptors = vec![0; sources.len() * words::size(ARRAY_WORDS)];
        let tables = descriptors.len() as u64 + sources.iter().map(|source| padded(source) as u64).sum::<u64>();
        let (size, available) = (tables + table_room, available.min(MAX_SIZE));
        if size > available {
            return Err(Error::TooLarge { what: "the constants and input arrays", needed: size, available });
        }

        let mut end = descriptors.len();
        for source in &sources {
            let ((bytes, length), name) = (instance.source(*source), layout.source(*source));
            let stride = bytes.len().checked_div(length as usize).unwrap_or(0) as u32;
            describe(&mut descriptors[words::size(name - SHARED)..], length, (end / 4) as u32, name, stride);
            end += padded(source);
        }

        let mut buffer = connection.buffer(size as usize)?;
        let (mut end, mut gathered) = (descriptors.len(), descriptors.clone());
        for source in &sources {
            let bytes = instance.source(*source).0;
            if bytes.len() < LARGE_SOURCE {
                gathered.extend(bytes);
                gathered.resize(gathered.len().next_multiple_of(4), 0);
            } else {
                connection.write(&mut buffer, end - gathered.len(), &std::mem::take(&mut gathered))?;
                connection.write(&mut buffer, end, bytes)?;
            }
            end += padded(source);
        }
        connection.write(&mut buffer, end - gathered.len(), &gathered)?;
        Ok(Sources { buffer, size, tables, descriptors })
    }

    pub fn has_room_for_tables(&self, bytes: u64) -> bool {
        self.tables + bytes <= self.size
    }

    /// Whether a new buffer of `available` bytes at most would have the room.
    pub fn can_take_tables(&self, bytes: u64, available: u64) -> bool {
        self.tables + bytes <= available.min(MAX_SIZE)
    }

    /// Replaces the tables with these, for which there is room, and gives their addresses.
    pub fn write_tables<'a>(
        &mut self,
        connection: &Connection,
        tables: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Vec<u32>, Error> {
        let (mut addresses, mut end) = (Vec::new(), self.tables as usize);
        for bytes in tables {
            connection.write(&mut self.buffer, end, bytes)?;
            addresses.push((end / 4) as u32);
            end += bytes.len().next_multiple_of(4);
        }
        Ok(addresses)
    }
}
