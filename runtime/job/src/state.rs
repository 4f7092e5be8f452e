//! How far a job has come: all that is needed, beside the job and the output delivered so far, to go on anywhere.

use std::io::{self, Write};

use cmm_scheduler::Ledger;
use cmm_vm::snapshot::Snapshot;

use crate::codec::{DecodeError, Reader, Writer, require};
use crate::error::JobError;
use crate::job::Job;
use crate::options::ServerOptions;
use crate::placement::{Placement, PlacementError};
use crate::reduce::{Reduction, Windows};
use crate::results::{ResultCollector, Results, encode};
use crate::version::Version;

/// The results that have not been delivered yet, and the snapshots of the microtasks that were running.
#[derive(Clone, Debug)]
pub struct JobState {
    /// The round that the rest is of.
    pub job: Job,
    /// The results that wait for earlier ones, and the snapshots.
    pub ledger: Ledger<Results, Snapshot>,
    /// What the delivered results have left open.
    pub collector: ResultCollector,
    /// What the delivered results have given of the next round's input.
    pub gathered: Vec<u8>,
    /// Whether the run has come to its end, and delivered all that there is.
    pub ended: bool,
    /// A job of version 1 has none, as its stored form has no room for one.
    pub placement: Option<Placement>,
}

impl JobState {
    /// The state of a job that has not begun.
    pub fn new(job: &Job) -> JobState {
        JobState::at_start_of(job.clone(), 0)
    }

    /// The state of a round that so many steps have led up to.
    pub fn at_start_of(job: Job, steps: u64) -> JobState {
        let (ledger, collector) = (Ledger::for_span(job.span()), ResultCollector::new(&job, steps));
        let placement = (job.version() != Version::V1).then(Placement::default);
        JobState { job, ledger, collector, gathered: Vec::new(), ended: false, placement }
    }

    /// The start of the stage after this one, which has ended: the round's next pass if one is given, and otherwise the
    /// next round, which takes all that has been gathered.
    pub fn next_stage(self, next_pass: Option<Job>) -> Result<JobState, JobError> {
        let JobState { job, collector, gathered, placement, .. } = self;
        Ok(match next_pass {
            Some(job) => {
                JobState { ledger: Ledger::for_span(job.span()), job, collector, gathered, ended: false, placement }
            }
            None => JobState {
                placement,
                ..JobState::at_start_of(job.in_round(job.round() + 1, gathered)?, collector.steps())
            },
        })
    }

    /// The start of [one microtask](Job::alone) of this round, with the same placement.
    pub fn alone(&self, microtask: u64, debug: bool) -> Result<JobState, JobError> {
        Ok(JobState { placement: self.placement.clone(), ..JobState::new(&self.job.alone(microtask, debug)?) })
    }

    /// The zone and replicas that the job keeps, unless it is of version 1.
    pub fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }

    /// Gives the placement for a run on providers, and keeps it for later runs. Leave to go to any zone is not kept.
    pub fn place(&mut self, options: &ServerOptions) -> Result<Placement, PlacementError> {
        let placement = Placement::resolve(options, self.placement())?;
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
        if self.job.pass() > 0 {
            return self.collector.steps();
        }
        let waiting = self.ledger.chunks().map(|chunk| chunk.results.steps());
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
        self.ledger.resume_points().map(|resume_point| &resume_point.snapshot)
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
        writer.put((self.ended, encode::position(self.ledger.delivered()), self.ledger.end()))?;
        if self.job.version() >= Version::V3 {
            writer.put(self.job.pass())?;
            self.job.reduction().map_or(&Windows::default(), Reduction::windows).write(writer)?;
        }
        self.collector.write(writer, self.job.version())?;
        writer.list(self.ledger.chunks(), encode::write_chunk)?;
        let resume_points: Vec<_> = self.ledger.resume_points().collect();
        writer.list(resume_points, encode::write_resume_point)?;
        self.placement.as_ref().map_or(Ok(()), |placement| placement.write(writer))
    }

    /// Reads and checks what [`JobState::write_to`] wrote for this job. The bytes need not be trusted.
    pub fn from_bytes(job: &Job, bytes: &[u8]) -> Result<JobState, DecodeError> {
        let (mut reader, version) = Reader::new(bytes, Version::NEWEST as u32)?;
        require(version == job.version() as u32, "the state's version is not its job's")?;
        require(reader.get::<[u8; 32]>()? == job.hash(), "the state is of another job")?;
        let (round, fed, gathered): (u64, &[u8], &[u8]) = reader.get()?;
        require(round < job.rounds() && (round > 0 || job.round() == 0), "the state is of another round")?;
        let job = &if round == 0 { job.clone() } else { job.in_round(round, fed.to_vec())? };
        let whole = job.feeds().map_or(gathered.is_empty(), |(_, scalar)| gathered.len().is_multiple_of(scalar.size()));
        require(whole, "the next round's input is not an array of its type")?;
        let (ended, delivered, end) = (reader.get()?, encode::read_position(&mut reader)?, reader.get()?);
        let is_within = delivered.microtask >= job.span().start && end <= job.span().end;
        require(is_within, "the state has microtasks that the job does not run")?;
        let job = &match job.version() {
            Version::V1 | Version::V2 => job.clone(),
            Version::V3 => {
                let (pass, windows) = (reader.get()?, Windows::read(&mut reader)?);
                job.in_pass(pass, windows).ok_or(DecodeError::Malformed("a pass that the job cannot have"))?
            }
        };
        let collector = ResultCollector::read(&mut reader, job)?;
        let chunks = reader.list(|reader| encode::read_chunk(reader, job))?;
        let resume_points = reader.list(|reader| encode::read_resume_point(reader, job))?;
        let placement = (job.version() != Version::V1).then(|| Placement::read(&mut reader)).transpose()?;
        reader.finish()?;
        let ledger = Ledger::from_parts(delivered, end, chunks, resume_points)
            .ok_or(DecodeError::Malformed("its results and snapshots do not fit together"))?;
        Ok(JobState { job: job.clone(), ledger, collector, gathered: gathered.to_vec(), ended, placement })
    }
}
