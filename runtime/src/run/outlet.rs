//! Passes output on to the sink in large chunks, and holds reduced rows back until they are certain. Before the last
//! round it gathers the next round's input instead.

use std::io::{self, Read, Seek, Write};

use tempfile::SpooledTempFile;

use super::{RunError, Sink};
use crate::results::{Delivery, feed};
use crate::{Job, Output};

/// Smaller deliveries are gathered into chunks of about this size.
const CHUNK_BYTES: usize = 64 << 10;

/// More rows than this are held in a temporary file.
const HELD_IN_MEMORY: usize = 16 << 20;

pub(super) struct Outlet<'a> {
    pub sink: &'a mut dyn Sink,
    /// The next round's input so far.
    pub gathered: Vec<u8>,
    stream: Vec<u8>,
    rows: Vec<u8>,
    /// Earlier rows, in chunks of these lengths.
    held: SpooledTempFile,
    lengths: Vec<usize>,
}

impl<'a> Outlet<'a> {
    pub fn new(sink: &'a mut dyn Sink, gathered: Vec<u8>) -> Self {
        let held = SpooledTempFile::new(HELD_IN_MEMORY);
        Outlet { sink, gathered, stream: Vec::new(), rows: Vec::new(), held, lengths: Vec::new() }
    }

    pub fn take(&mut self, job: &Job, delivery: Delivery<'_>) -> Result<(), RunError> {
        if let Some((name, scalar)) = job.feeds() {
            let (Delivery::Stream(bytes) | Delivery::Rows(bytes)) = delivery;
            return feed(Output(bytes), scalar, &mut self.gathered, &mut self.stream).map_err(|cause| RunError::Feed {
                round: job.round(),
                name: name.to_owned(),
                cause,
            });
        }
        match delivery {
            Delivery::Stream(bytes) if bytes.len() >= CHUNK_BYTES => {
                self.flush()?;
                give(self.sink, bytes)?;
            }
            Delivery::Stream(bytes) => {
                self.stream.extend_from_slice(bytes);
                if self.stream.len() >= CHUNK_BYTES {
                    self.flush()?;
                }
            }
            Delivery::Rows(bytes) => {
                self.rows.extend_from_slice(bytes);
                if self.rows.len() >= CHUNK_BYTES {
                    self.held.write_all(&self.rows).map_err(RunError::Spool)?;
                    self.lengths.push(self.rows.len());
                    self.rows.clear();
                }
            }
        }
        Ok(())
    }

    /// Gives the sink all but the reduced rows.
    pub fn flush(&mut self) -> Result<(), RunError> {
        give(self.sink, &self.stream)?;
        self.stream.clear();
        Ok(())
    }

    pub fn drop_rows(&mut self) {
        self.held = SpooledTempFile::new(HELD_IN_MEMORY);
        self.lengths.clear();
        self.rows.clear();
        self.gathered.clear();
    }

    /// Gives the sink the reduced rows.
    pub fn release_rows(&mut self) -> Result<(), RunError> {
        let mut held = std::mem::replace(&mut self.held, SpooledTempFile::new(HELD_IN_MEMORY));
        held.seek(io::SeekFrom::Start(0)).map_err(RunError::Spool)?;
        let mut chunk = Vec::new();
        for length in self.lengths.drain(..) {
            chunk.resize(length, 0);
            held.read_exact(&mut chunk).map_err(RunError::Spool)?;
            give(self.sink, &chunk)?;
        }
        give(self.sink, &std::mem::take(&mut self.rows))
    }
}

fn give(sink: &mut dyn Sink, bytes: &[u8]) -> Result<(), RunError> {
    if bytes.is_empty() { Ok(()) } else { sink.output(Output(bytes)).map_err(RunError::Sink) }
}
