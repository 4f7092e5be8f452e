//! How far a job has come: all that is needed, beside the job and the output delivered so far, to go on anywhere.

use std::io::{self, Write};

use cmm_vm::snapshot::Snapshot;

use crate::job::Version;
use crate::results::{Collector, Results};
use crate::scheduler::{Bookmark, Ledger, Piece, Place};
use crate::wire::{DecodeError, Reader, Writer, require};
use crate::{Job, JobError, Placement, PlacementError, PlacementRequest};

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
    /// A job of version 1 has none, as its stored form has no room for one.
    pub(crate) placement: Option<Placement>,
}

impl State {
    /// The state of a job that has not begun.
    pub fn new(job: &Job) -> State {
        State::at_start_of(job.clone(), 0)
    }

    /// The state of a round that so many steps have led up to.
    pub(crate) fn at_start_of(job: Job, steps: u64) -> State {
        let (ledger, collector) = (Ledger::for_span(job.span()), Collector::new(&job, steps));
        let placement = (job.version() != Version::V1).then(Placement::default);
        State { job, ledger, collector, gathered: Vec::new(), ended: false, placement }
    }

    /// The start of [one microtask](Job::alone) of this round, with the same placement.
    pub fn alone(&self, microtask: u64, debug: bool) -> Result<State, JobError> {
        Ok(State { placement: self.placement.clone(), ..State::new(&self.job.alone(microtask, debug)?) })
    }

    /// The zone and replicas that the job keeps, unless it is of version 1.
    pub fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }

    /// Gives the placement for a run on providers, and keeps it for later runs. Leave to go to any zone is not kept.
    pub fn place(&mut self, request: &PlacementRequest) -> Result<Placement, PlacementError> {
        let placement = request.resolve(self.placement())?;
        if let Some(kept) = &mut self.placement {
            kept.zone = placement.zone.clone().or(kept.zone.take());
            kept.replicas = placement.replicas;
        }
        Ok(placement)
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
        let writer = &mut Writer::new(target, self.job.version() as u32)?;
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
        writer.list(bookmarks, Bookmark::write)?;
        self.placement.as_ref().map_or(Ok(()), |placement| placement.write(writer))
    }

    /// Reads and checks what [`State::write_to`] wrote for this job. The bytes need not be trusted.
    pub fn from_bytes(job: &Job, bytes: &[u8]) -> Result<State, DecodeError> {
        let (mut reader, version) = Reader::new(bytes, Version::NEWEST as u32)?;
        require(version == job.version() as u32, "the state's version is not its job's")?;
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
        let placement = (job.version() != Version::V1).then(|| Placement::read(&mut reader)).transpose()?;
        reader.finish()?;
        let ledger = Ledger::from_parts(delivered, end, pieces, bookmarks)
            .ok_or(DecodeError::Malformed("its results and snapshots do not fit together"))?;
        Ok(State { job: job.clone(), ledger, collector, gathered: gathered.to_vec(), ended, placement })
    }
}
