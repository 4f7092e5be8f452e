//! The buffer of constants and array inputs, which all lanes of a device share.

use cmm_vm::Instance;
use cmm_vm::ir::Source;

use super::codec::describe;
use crate::kernel::protocol::{ARRAY_WORDS, SHARED};
use crate::layout::Layout;
use crate::opencl::{Buffer, Connection};
use crate::{Error, words};

/// Smaller sources are gathered on the host and sent together.
const LARGE_SOURCE: usize = 1 << 16;

pub(super) struct Sources {
    pub buffer: Buffer,
    pub size: u64,
    /// The descriptors that the buffer starts with.
    pub descriptors: Vec<u8>,
}

impl Sources {
    /// Puts the sources on a device that has `available` bytes for them.
    pub fn new(
        connection: &Connection,
        instance: &Instance,
        layout: &Layout,
        available: u64,
    ) -> Result<Sources, Error> {
        let module = instance.module().module();
        let constants = (0..module.constants.len() as u32).map(Source::Constant);
        let sources: Vec<_> = constants.chain((0..module.inputs.len() as u32).map(Source::Input)).collect();
        let padded = |source: &Source| instance.source(*source).0.len().next_multiple_of(4);
        let mut descriptors = vec![0; sources.len() * words::size(ARRAY_WORDS)];
        let size = descriptors.len() as u64 + sources.iter().map(|source| padded(source) as u64).sum::<u64>();
        let available = available.min(4 * u64::from(u32::MAX));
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
        Ok(Sources { buffer, size, descriptors })
    }
}
