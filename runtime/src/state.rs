//! How far a job has come: all that is needed, beside the job and the output delivered so far, to go on anywhere.

use std::io::{self, Write};

use cmm_vm::snapshot::Snapshot;

use crate::Job;
use crate::results::{Collector, Results};
use crate::scheduler::{Bookmark, Ledger, Piece, Place};
use crate::wire::{DecodeError, Reader, Writer, require};

/// The version of a state's stored form.
const VERSION: u32 = 1;

/// The results that have not been delivered yet, and the snapshots of the microtasks that were running.
#[derive(Clone, Debug)]
pub struct State {
    /// The round that the rest is of.
    pub(crate) job: Job,
    pub(crate) ledger: Ledger<Results, Snapshot>,
    pub(crate) collector: Collector,
    /// What the delivered results have given of the next round's input.
    pub(crate) gathered: Vec<u8>,
    /// Whether the run has come to its end, and delivered all that there is.
    pub(crate) ended: bool,
}

impl State {
    /// The state of a job that has not begun.
    pub fn new(job: &Job) -> State {
        State::at_start_of(job.clone(), 0)
    }

    /// The state of a round that so many steps have led up to.
    pub(crate) fn at_start_of(job: Job, steps: u64) -> State {
        let (ledger, collector) = (Ledger::for_span(job.span()), Collector::new(&job, steps));
        State { job, ledger, collector, gathered: Vec::new(), ended: false }
    }

    /// The job, in the round that it has come to.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// The steps that the job has taken and need not take again.
    pub fn steps(&self) -> u64 {
        let waiting = self.ledger.pieces().map(|piece| piece.results.steps());
        let running = self.snapshots().map(|snapshot| snapshot.progress().steps);
        waiting.chain(running).fold(self.collector.steps(), u64::saturating_add)
    }

    /// How many microtasks of this round have ended.
    pub fn finished(&self) -> u64 {
        let unfinished: u64 = self.ledger.unfinished().map(|range| range.end - range.start).sum();
        self.ledger.end() - self.job.span().start - unfinished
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
        let writer = &mut Writer::new(target, VERSION)?;
        writer.put((
            self.job.hash(),
            self.job.round(),
            self.job.fed().unwrap_or_default(),
            self.gathered.as_slice(),
        ))?;
        writer.put((self.ended, self.ledger.delivered().pair(), self.ledger.end()))?;
        self.collector.write(writer)?;
        writer.list(self.ledger.pieces(), Piece::write)?;
        let bookmarks: Vec<_> = self.ledger.bookmarks().collect();
        writer.list(bookmarks, Bookmark::write)
    }

    /// Reads and checks what [`State::write_to`] wrote for this job. The bytes need not be trusted.
    pub fn from_bytes(job: &Job, bytes: &[u8]) -> Result<State, DecodeError> {
        let (mut reader, _) = Reader::new(bytes, VERSION)?;
        require(reader.get::<[u8; 32]>()? == job.hash(), "the state is of another job")?;
        let (round, fed, gathered): (u64, &[u8], &[u8]) = reader.get()?;
        require(round < job.rounds() && (round > 0 || job.round() == 0), "the state is of another round")?;
        let job = &if round == 0 { job.clone() } else { job.in_round(round, fed.to_vec())? };
        let whole = job.feeds().map_or(gathered.is_empty(), |(_, scalar)| gathered.len().is_multiple_of(scalar.size()));
        require(whole, "the next round's input is not an array of its type")?;
        let (ended, delivered, end) = (reader.get()?, Place::read(&mut reader)?, reader.get()?);
        let is_within = delivered.microtask >= job.span().start && end <= job.span().end;
        require(is_within, "the state has microtasks that the job does not run")?;
        let collector = Collector::read(&mut reader, job)?;
        let pieces = reader.list(|reader| Piece::read(reader, job))?;
        let bookmarks = reader.list(|reader| Bookmark::read(reader, job))?;
        reader.finish()?;
        let ledger = Ledger::from_parts(delivered, end, pieces, bookmarks)
            .ok_or(DecodeError::Malformed("its results and snapshots do not fit together"))?;
        Ok(State { job: job.clone(), ledger, collector, gathered: gathered.to_vec(), ended })
    }
}
