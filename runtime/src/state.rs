//! How far a job has come: all that is needed, beside the job and the output delivered so far, to go on anywhere.

use std::io::{self, Write};

use cmm_vm::snapshot::{Identity, Snapshot};

use crate::Job;
use crate::results::{Collector, Results};
use crate::scheduler::{Bookmark, Ledger, Piece, Place};
use crate::wire::{DecodeError, Reader, Writer, require};

/// The results that have not been delivered yet, and the snapshots of the microtasks that were running.
#[derive(Clone, Debug)]
pub struct State {
    pub(crate) job: Job,
    pub(crate) ledger: Ledger<Results, Snapshot>,
    pub(crate) collector: Collector,
    /// Whether the run has come to its end, and delivered all that there is.
    pub(crate) ended: bool,
}

impl State {
    /// The state of a job that has not begun.
    pub fn new(job: &Job) -> State {
        State { job: job.clone(), ledger: Ledger::new(job.microtasks()), collector: Collector::new(job), ended: false }
    }

    /// The steps that the job has taken and need not take again.
    pub fn steps(&self) -> u64 {
        let waiting = self.ledger.pieces().map(|piece| piece.results.steps());
        let running = self.snapshots().map(|snapshot| snapshot.progress().steps);
        waiting.chain(running).fold(self.collector.steps(), u64::saturating_add)
    }

    /// How many microtasks have ended.
    pub fn finished(&self) -> u64 {
        self.ledger.end() - self.ledger.unfinished().map(|range| range.end - range.start).sum::<u64>()
    }

    /// Whether the job has ended, perhaps in a trap. Resuming it then gives the same outcome and no more output.
    pub fn is_final(&self) -> bool {
        self.ended
    }

    /// The snapshots of the microtasks that were running, in order.
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.ledger.bookmarks().map(|bookmark| &bookmark.snapshot)
    }

    /// Writes it in a form that every later release reads. Only the snapshots in it have checksums.
    pub fn write_to(&self, target: &mut impl Write) -> io::Result<()> {
        let pair = |place: Place| (place.microtask, place.offset);
        let writer = &mut Writer::new(target)?;
        writer.put((self.job.hash(), self.ended, pair(self.ledger.delivered()), self.ledger.end()))?;
        self.collector.write(writer)?;
        writer.list(self.ledger.pieces(), |writer, piece| {
            writer.put((pair(piece.from), pair(piece.to)))?;
            piece.results.write(writer)
        })?;
        let bookmarks: Vec<_> = self.ledger.bookmarks().collect();
        writer.list(bookmarks, |writer, bookmark| writer.put((pair(bookmark.place), bookmark.snapshot.as_bytes())))
    }

    /// Reads and checks what [`State::write_to`] wrote for this job. The bytes need not be trusted.
    pub fn from_bytes(job: &Job, bytes: &[u8]) -> Result<State, DecodeError> {
        let place = |reader: &mut Reader<'_>| reader.get().map(|(microtask, offset)| Place { microtask, offset });
        let mut reader = Reader::new(bytes)?;
        require(reader.get::<[u8; 32]>()? == job.hash(), "the state is of another job")?;
        let (ended, delivered, end) = (reader.get()?, place(&mut reader)?, reader.get()?);
        require(end <= job.microtasks(), "the state has more microtasks than the job")?;
        let collector = Collector::read(&mut reader, job)?;
        let pieces = reader.list(|reader| {
            Ok(Piece { from: place(reader)?, to: place(reader)?, results: Results::read(reader, job)? })
        })?;
        let bookmarks = reader.list(|reader| {
            let (place, snapshot) = (place(reader)?, Snapshot::from_bytes(reader.get::<&[u8]>()?.to_vec())?);
            let identity = Identity { job: job.hash(), microtask: place.microtask };
            require(snapshot.identity() == identity, "a snapshot is of another job or microtask")?;
            snapshot.image(job.instance())?;
            Ok(Bookmark { snapshot, place })
        })?;
        reader.finish()?;
        let ledger = Ledger::from_parts(delivered, end, pieces, bookmarks)
            .ok_or(DecodeError::Malformed("its results and snapshots do not fit together"))?;
        Ok(State { job: job.clone(), ledger, collector, ended })
    }
}
