//! The bytes of a real job's [`ToProvider`] and [`Envelope`]. They are never stored: both sides agree on a
//! [version](crate::discovery::Versions) before they exchange any.
//!
//! Results and snapshots travel in their stored forms. Reading checks them against the job, so neither side need trust
//! the other.

use std::borrow::Cow;
use std::cell::Cell;
use std::convert::Infallible;
use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use cmm_job::results::{Results, read_snapshot};
use cmm_job::{DecodeError, Job};
use cmm_scheduler::{Command, Digest, PartialTask, ResultChunk, ResumePoint, WorkUnit, WorkerReport};
use cmm_vm::snapshot::Snapshot;
use serde::{Serialize, Serializer};

use crate::work::{Envelope, Instruction, ToConsumer, ToProvider};
use crate::workload::{Report, Workload};

const UNREADABLE: DecodeError = DecodeError::Malformed("it is cut short or holds an impossible value");
const TOO_LONG: DecodeError = DecodeError::Malformed("bytes follow its end");

impl Workload for Job {
    type Results = Results;
    type Snapshot = Snapshot;

    fn snapshot_steps(snapshot: &Snapshot) -> u64 {
        snapshot.progress().steps
    }

    fn snapshot_size(snapshot: &Snapshot) -> usize {
        snapshot.as_bytes().len()
    }

    fn digest(report: &Report<Job>) -> Digest {
        let mut hasher = blake3::Hasher::new();
        // A text that cannot be reduced voids the whole job, and where it is noticed depends on the engine.
        if !report.chunks.last().is_some_and(|chunk| chunk.results.ends_in_text()) {
            // A unit that has failed may have run on for a while.
            let steps = if report.failed.is_some() { 0 } else { report.steps };
            let Ok(head) = map_report(report, |_| Ok(()), encode_snapshot);
            let head = WorkerReport { busy: Duration::ZERO, steps, ..head };
            postcard::to_io(&head, &mut hasher).expect("a hasher takes any bytes");
            for chunk in &report.chunks {
                chunk.results.write_for_comparison(&mut hasher).expect("a hasher takes any bytes");
            }
        }
        hasher.finalize().into()
    }
}

/// The input of a job's current stage, for [`ToProvider::StartRound`]. A fed array alone is not copied.
pub fn round_input(job: &Job) -> Bytes {
    struct Fed(Job);
    impl AsRef<[u8]> for Fed {
        fn as_ref(&self) -> &[u8] {
            self.0.fed().unwrap_or_default()
        }
    }
    match job.stage_input() {
        Cow::Borrowed(_) => Bytes::from_owner(Fed(job.clone())),
        Cow::Owned(input) => input.into(),
    }
}

/// The stage of a job that a [`ToProvider::StartRound`] names: to the protocol, each pass is a round of its own. `job` is
/// the first stage.
pub fn job_in_round(job: &Job, round: u64, input: Bytes) -> Result<Job, DecodeError> {
    job.in_stage(round, input.into())
}

/// The bytes of a consumer's message.
pub fn encode_to_provider(message: &ToProvider<Snapshot>) -> Vec<u8> {
    let Ok(encoded) = map_to_provider(message, encode_snapshot);
    postcard::to_stdvec(&encoded).expect("writing to a Vec does not fail")
}

/// Reads a consumer's message. `job` is the round that the provider is in.
pub fn decode_to_provider(bytes: &[u8], job: &Job) -> Result<ToProvider<Snapshot>, DecodeError> {
    let (raw, rest): (ToProvider<&[u8]>, _) = postcard::take_from_bytes(bytes).map_err(|_| UNREADABLE)?;
    if !rest.is_empty() {
        return Err(TOO_LONG);
    }
    let message = map_to_provider(&raw, |point| read_snapshot(point.snapshot, job, point.position.microtask))?;
    if let ToProvider::Instruct { instruction, .. } = &message {
        match instruction {
            Instruction::Command(Command::Run { span, partial })
            | Instruction::WorkUnit(Some(WorkUnit { span, partial, .. })) => check_work(span, partial, job)?,
            Instruction::Command(Command::Cancel(0) | Command::Shed { keep: 0 } | Command::Dismiss) => {
                return Err(DecodeError::Malformed("a command that no dispatcher sends"));
            }
            _ => {}
        }
    }
    Ok(message)
}

fn check_work(span: &Range<u64>, partial: &[PartialTask<Snapshot>], job: &Job) -> Result<(), DecodeError> {
    if span.is_empty() || span.start < job.span().start || span.end > job.span().end {
        return Err(DecodeError::Malformed("no such span"));
    }
    let mut rest = span.clone();
    for PartialTask { received, resume_point } in partial {
        let start = resume_point.as_ref().map_or(*received, |point| point.position);
        if !rest.contains(&received.microtask) || start.microtask != received.microtask || start > *received {
            return Err(DecodeError::Malformed("a partial task does not fit its span"));
        }
        rest.start = received.microtask + 1;
    }
    Ok(())
}

/// A provider's message, ready to be written. It can be large, so neither its results nor its snapshots are copied.
pub struct EncodedEnvelope<'a> {
    /// With the lengths of the results, whose bytes follow it.
    head: Envelope<usize, Blob<'a>>,
    chunks: &'a [ResultChunk<Results>],
}

impl<'a> EncodedEnvelope<'a> {
    /// Prepares a message.
    pub fn new(envelope: &'a Envelope<Results, Snapshot>) -> Self {
        let Ok(head) = map_envelope(envelope, measure_results, encode_snapshot);
        EncodedEnvelope { head, chunks: envelope.message.chunks() }
    }

    /// How many bytes it has.
    pub fn size(&self) -> usize {
        let head: usize = postcard::serialize_with_flavor(&self.head, postcard::ser_flavors::Size::default())
            .expect("counting does not fail");
        head + self.head.message.chunks().iter().map(|chunk| chunk.results).sum::<usize>()
    }

    /// Writes its bytes.
    pub fn write_to(&self, mut target: impl Write) -> io::Result<()> {
        write_with_results(&self.head, self.chunks, &mut target)
    }

    /// Its bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size());
        self.write_to(&mut bytes).expect("writing to a Vec does not fail");
        bytes
    }
}

fn write_with_results(
    head: &impl Serialize,
    chunks: &[ResultChunk<Results>],
    target: &mut impl Write,
) -> io::Result<()> {
    postcard::to_io(head, &mut *target).map_err(io::Error::other)?;
    chunks.iter().try_for_each(|chunk| chunk.results.write_to(target))
}

/// Reads a provider's message. `job` is the round that the consumer is in. A report on another round cannot be checked
/// and is of no use, so it gives nothing.
pub fn decode_envelope(bytes: &[u8], job: &Job) -> Result<Option<Envelope<Results, Snapshot>>, DecodeError> {
    let (mut raw, rest): (Envelope<usize, &[u8]>, _) = postcard::take_from_bytes(bytes).map_err(|_| UNREADABLE)?;
    match &mut raw.message {
        _ if raw.round == job.stage() => {}
        ToConsumer::Report { .. } | ToConsumer::UnitReport { .. } => return Ok(None),
        // Its sender still waits to hear that it has come.
        ToConsumer::Saved { resume_points, .. } => resume_points.clear(),
        _ => {}
    }
    let rest = Cell::new(rest);
    let results = |length: &usize| {
        let (own, later) = rest.get().split_at_checked(*length).ok_or(UNREADABLE)?;
        rest.set(later);
        Results::from_bytes(own, job)
    };
    let mut envelope =
        map_envelope(&raw, results, |point| read_snapshot(point.snapshot, job, point.position.microtask))?;
    if let ToConsumer::UnitReport { report, digest, .. } = &mut envelope.message {
        *digest = Some(Job::digest(report));
    }
    if rest.get().is_empty() { Ok(Some(envelope)) } else { Err(TOO_LONG) }
}

/// Bytes that are written in one piece, and read as a `&[u8]`.
struct Blob<'a>(&'a [u8]);

impl Serialize for Blob<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

fn measure_results(results: &Results) -> Result<usize, Infallible> {
    Ok(results.stored_size())
}

fn encode_snapshot(point: &ResumePoint<Snapshot>) -> Result<Blob<'_>, Infallible> {
    Ok(Blob(point.snapshot.as_bytes()))
}

// The functions below copy a message, with its results and snapshots converted.

fn map_to_provider<'a, S, T, E>(
    message: &'a ToProvider<S>,
    snapshot: impl Fn(&'a ResumePoint<S>) -> Result<T, E>,
) -> Result<ToProvider<T>, E> {
    let map_partial = |partial: &'a [PartialTask<S>]| {
        let map_task = |task: &'a PartialTask<S>| {
            let resume_point = task.resume_point.as_ref().map(|point| map_point(point, &snapshot)).transpose()?;
            Ok(PartialTask { received: task.received, resume_point })
        };
        partial.iter().map(map_task).collect::<Result<Vec<_>, E>>()
    };
    let (worker, instruction) = match message {
        &ToProvider::StartRound { round, ref input, settings } => {
            return Ok(ToProvider::StartRound { round, input: input.clone(), settings });
        }
        ToProvider::SnapshotsReceived => return Ok(ToProvider::SnapshotsReceived),
        ToProvider::ReportEvery(time) => return Ok(ToProvider::ReportEvery(*time)),
        ToProvider::Instruct { worker, instruction } => (*worker, instruction),
    };
    let instruction = match instruction {
        Instruction::WorkUnit(None) => Instruction::WorkUnit(None),
        Instruction::WorkUnit(Some(WorkUnit { id, span, partial, allowance })) => {
            let partial = map_partial(partial)?;
            Instruction::WorkUnit(Some(WorkUnit { id: *id, span: span.clone(), partial, allowance: *allowance }))
        }
        Instruction::Command(command) => Instruction::Command(match *command {
            Command::Run { ref span, ref partial } => {
                Command::Run { span: span.clone(), partial: map_partial(partial)? }
            }
            Command::Shed { keep } => Command::Shed { keep },
            Command::Evacuate => Command::Evacuate,
            Command::Snapshot => Command::Snapshot,
            Command::Cancel(from) => Command::Cancel(from),
            Command::Throttle(throttle) => Command::Throttle(throttle),
            Command::Dismiss => Command::Dismiss,
        }),
    };
    Ok(ToProvider::Instruct { worker, instruction })
}

fn map_envelope<'a, P, S, Q, T, E>(
    envelope: &'a Envelope<P, S>,
    results: impl Fn(&'a P) -> Result<Q, E>,
    snapshot: impl Fn(&'a ResumePoint<S>) -> Result<T, E>,
) -> Result<Envelope<Q, T>, E> {
    use ToConsumer::*;
    let message = match envelope.message {
        Joined { worker, pool, wide, size_filter } => Joined { worker, pool, wide, size_filter },
        Report { worker, ref report } => Report { worker, report: map_report(report, results, snapshot)? },
        UnitProgress { worker } => UnitProgress { worker },
        UnitReport { worker, unit, ref report, .. } => {
            UnitReport { worker, unit, report: map_report(report, results, snapshot)?, digest: None }
        }
        Draining { worker } => Draining { worker },
        Left { worker } => Left { worker },
        OutOfMemory { microtask } => OutOfMemory { microtask },
        Failed(ref cause) => Failed(cause.clone()),
        Warning(ref text) => Warning(text.clone()),
        Saved { worker, ref resume_points, occasion } => {
            let points = resume_points.iter().map(|point| map_point(point, &snapshot));
            Saved { worker, resume_points: points.collect::<Result<_, E>>()?, occasion }
        }
    };
    Ok(Envelope { round: envelope.round, message })
}

fn map_report<'a, P, S, Q, T, E>(
    report: &'a WorkerReport<P, S>,
    results: impl Fn(&'a P) -> Result<Q, E>,
    snapshot: impl Fn(&'a ResumePoint<S>) -> Result<T, E>,
) -> Result<WorkerReport<Q, T>, E> {
    let WorkerReport { busy, steps, failed, snapshotted, capacity, .. } = *report;
    let map_chunk = |chunk: &'a ResultChunk<P>| {
        Ok(ResultChunk { from: chunk.from, to: chunk.to, results: results(&chunk.results)? })
    };
    Ok(WorkerReport {
        chunks: report.chunks.iter().map(map_chunk).collect::<Result<_, E>>()?,
        resume_points: report
            .resume_points
            .iter()
            .map(|point| map_point(point, &snapshot))
            .collect::<Result<_, E>>()?,
        returned: report.returned.clone(),
        too_large: report.too_large.clone(),
        busy,
        steps,
        failed,
        snapshotted,
        capacity,
    })
}

fn map_point<'a, S, T, E>(
    point: &'a ResumePoint<S>,
    snapshot: impl Fn(&'a ResumePoint<S>) -> Result<T, E>,
) -> Result<ResumePoint<T>, E> {
    Ok(ResumePoint { snapshot: snapshot(point)?, position: point.position })
}
