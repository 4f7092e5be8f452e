//! A checkpoint's bytes in memory, for hosts that keep them elsewhere than in a file.

use std::io::{self, Cursor};

use cmm_job::{Job, JobState, Output};

use super::error::Error;
use super::format::{HEADER_BYTES, Header, Index};
use super::space::Stream;
use super::store;

/// What a sealed file holds after a save of this state, which follows this output.
pub fn to_bytes(state: &JobState, output: Output<'_>) -> Vec<u8> {
    let mut bytes = vec![0; HEADER_BYTES];
    let mut add = |write: &dyn Fn(&mut Vec<u8>) -> io::Result<()>| {
        let start = bytes.len();
        write(&mut bytes).expect("writing to a Vec does not fail");
        let extents = Some(start as u64..bytes.len() as u64).filter(|extent| !extent.is_empty()).into_iter().collect();
        Stream { extents, checksum: crc32fast::hash(&bytes[start..]) }
    };
    let append = |bytes: &mut Vec<u8>, more: &[u8]| io::Write::write_all(bytes, more);
    let output = output.as_bytes();
    let index = Index {
        job: add(&|bytes| state.job().write_to(bytes)),
        output: add(&|bytes| append(bytes, &(output.len() as u64).to_le_bytes()).and_then(|()| append(bytes, output))),
        state: add(&|bytes| state.write_to(bytes)),
    };
    let Stream { mut extents, checksum } = add(&|bytes| append(bytes, &index.to_bytes()));
    let version = state.job().version() as u32;
    let header =
        Header { version, index: extents.remove(0), index_checksum: checksum, seal: Some(crc32fast::hash(&[])) };
    bytes[..HEADER_BYTES].copy_from_slice(&header.to_bytes());
    bytes
}

/// Checks the bytes of a checkpoint, and gives its state and the [bytes](Output::from_bytes) of the output before that.
pub fn from_bytes(bytes: &[u8]) -> Result<(JobState, Vec<u8>), Error> {
    let source = &mut Cursor::new(bytes);
    let (_, index, _, [job, state]) = store::check(source)?;
    let state = JobState::from_bytes(&Job::from_bytes(&job)?, &state)?;
    let (mut pieces, mut output) = (super::Replay::new(&index.output, source), Vec::new());
    while let Some(piece) = pieces.next_output()? {
        output.extend_from_slice(piece.as_bytes());
    }
    Ok((state, output))
}
