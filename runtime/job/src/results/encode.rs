//! The stored forms of results, resume points and the collector. Their tags are fixed for good.

use std::io;
use std::sync::Arc;

use cmm_scheduler::{OutputPosition, ResultChunk, ResumePoint};
use cmm_vm::snapshot::{Identity, Snapshot};

use super::ResultCollector;
use super::parts::{JobFailure, ResultPart, Results};
use crate::codec::{ByteCounter, DecodeError, Reader, Writer, require};
use crate::job::Job;
use crate::output::Output;
use crate::packed::Packed;
use crate::reduce::{Cell, Fold, Windows};
use crate::version::Version;

pub(crate) fn position(position: OutputPosition) -> (u64, u64) {
    (position.microtask, position.offset)
}

pub(crate) fn read_position(reader: &mut Reader<'_>) -> Result<OutputPosition, DecodeError> {
    reader.get().map(|(microtask, offset)| OutputPosition { microtask, offset })
}

pub(crate) fn write_chunk(writer: &mut Writer<'_>, chunk: &ResultChunk<Results>) -> io::Result<()> {
    writer.put((position(chunk.from), position(chunk.to)))?;
    chunk.results.write(writer)
}

pub(crate) fn read_chunk(reader: &mut Reader<'_>, job: &Job) -> Result<ResultChunk<Results>, DecodeError> {
    Ok(ResultChunk { from: read_position(reader)?, to: read_position(reader)?, results: Results::read(reader, job)? })
}

pub(crate) fn write_resume_point(writer: &mut Writer<'_>, point: &ResumePoint<Snapshot>) -> io::Result<()> {
    writer.put((position(point.position), point.snapshot.as_bytes()))
}

pub(crate) fn read_resume_point(reader: &mut Reader<'_>, job: &Job) -> Result<ResumePoint<Snapshot>, DecodeError> {
    let position = read_position(reader)?;
    Ok(ResumePoint { snapshot: read_snapshot(reader.get()?, job, position.microtask)?, position })
}

/// Checks a snapshot of one microtask of this round of a job. Engines can go on safely from what this accepts.
pub fn read_snapshot(bytes: &[u8], job: &Job, microtask: u64) -> Result<Snapshot, DecodeError> {
    let snapshot = Snapshot::from_bytes(bytes.to_vec())?;
    let identity = Identity { job: job.round_hash(), microtask };
    require(snapshot.identity() == identity, "a snapshot is of another job or microtask")?;
    snapshot.image(job.instance())?;
    Ok(snapshot)
}

impl Results {
    /// Writes their stored form.
    pub fn write_to(&self, target: &mut impl io::Write) -> io::Result<()> {
        self.write(&mut Writer::unversioned(target))
    }

    /// Writes bytes that are the same for equal results, on whichever engine they were folded.
    pub fn write_for_comparison(&self, target: &mut impl io::Write) -> io::Result<()> {
        let mut writer = Writer::unversioned(target);
        writer.is_for_comparison = true;
        self.write(&mut writer)
    }

    /// The bytes of their stored form.
    pub fn stored_size(&self) -> usize {
        let mut counter = ByteCounter::default();
        self.write_to(&mut counter).expect("counting does not fail");
        counter.0
    }

    /// Reads and checks results of this round of a job. The bytes need not be trusted.
    pub fn from_bytes(bytes: &[u8], job: &Job) -> Result<Results, DecodeError> {
        let mut reader = Reader::unversioned(bytes);
        let results = Results::read(&mut reader, job)?;
        reader.finish().map(|()| results)
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put(self.steps)?;
        writer.list(&self.parts, |writer, part| match part {
            ResultPart::Stream(bytes) => writer.put((0_u8, &bytes[..])),
            &ResultPart::Packed(scalar, ref buffer) => {
                writer.put((0_u8, &Packed { scalar, bytes: &buffer.0 }.to_records()?[..]))
            }
            ResultPart::Rows(bytes) => writer.put((1_u8, &bytes[..])),
            ResultPart::Fold(fold) => writer.put(2_u8).and_then(|()| fold.write(writer)),
            ResultPart::Loose(cells, combination) => {
                writer.put(3_u8).and_then(|()| writer.list(cells, Cell::write)).and_then(|()| writer.put(combination))
            }
            ResultPart::Close(combination) => writer.put((4_u8, combination)),
            ResultPart::JobFailure(failure) => writer.put(5_u8).and_then(|()| JobFailure::write(writer, failure)),
            ResultPart::Narrowed(windows) => writer.put(6_u8).and_then(|()| windows.write(writer)),
        })
    }

    pub(crate) fn read(reader: &mut Reader<'_>, job: &Job) -> Result<Results, DecodeError> {
        let mut results = Results { steps: reader.get()?, ..Results::default() };
        reader.list(|reader| {
            results.push(match (reader.get::<u8>()?, job.reduction()) {
                (0, _) => ResultPart::Stream(output(reader)?),
                (1, Some(_)) => ResultPart::Rows(output(reader)?),
                (2, Some(reduction)) => ResultPart::Fold(Fold::read(reader, reduction)?),
                (3, Some(_)) => ResultPart::Loose(reader.list(Cell::read)?, combination(reader, job)?),
                (4, Some(_)) => ResultPart::Close(combination(reader, job)?),
                (5, _) => ResultPart::JobFailure(JobFailure::read(reader, job)?),
                (6, _) if job.has_quantiles() => ResultPart::Narrowed(Windows::read(reader)?),
                _ => return Err(DecodeError::Malformed("results of a kind that the job cannot have")),
            });
            Ok(())
        })?;
        Ok(results)
    }
}

impl ResultCollector {
    pub(crate) fn write(&self, writer: &mut Writer<'_>, version: Version) -> io::Result<()> {
        writer.put(self.steps)?;
        self.fold.iter().try_for_each(|fold| fold.write(writer))?;
        writer.list(&self.row, Cell::write)?;
        writer.list(&self.failure, JobFailure::write)?;
        if version >= Version::V3 {
            writer.put((self.row_bytes, &self.held))?;
            self.narrowed.write(writer)?;
            writer.list(&self.closed, |writer, fold| fold.write(writer))?;
        }
        Ok(())
    }

    pub(crate) fn read(reader: &mut Reader<'_>, job: &Job) -> Result<ResultCollector, DecodeError> {
        let mut collector = ResultCollector {
            steps: reader.get()?,
            fold: job.reduction().map(|reduction| Fold::read(reader, reduction)).transpose()?,
            row: reader.list(Cell::read)?,
            failure: reader.list(|reader| JobFailure::read(reader, job))?.pop(),
            ..ResultCollector::default()
        };
        if job.version() >= Version::V3 {
            (collector.row_bytes, collector.held) = (reader.get()?, output(reader)?.to_vec());
            collector.narrowed = Windows::read(reader)?;
            let reduction = || job.reduction().ok_or(DecodeError::Malformed("folds of a job that has none"));
            collector.closed = reader.list(|reader| Fold::read(reader, reduction()?))?;
            collector.closed_size = collector.closed.iter().map(Fold::heap_size).sum();
        }
        Ok(collector)
    }
}

impl JobFailure {
    fn write(writer: &mut Writer<'_>, failure: &JobFailure) -> io::Result<()> {
        match failure {
            JobFailure::Trap { microtask, trap } => writer.put((0_u8, microtask, trap)),
            JobFailure::Text => writer.put(1_u8),
            JobFailure::PartialRow { microtask, values } => writer.put((2_u8, microtask, values)),
            JobFailure::NoRows { combination } => writer.put((3_u8, combination)),
            JobFailure::NoValues { combination, name } => writer.put((4_u8, combination, name)),
            JobFailure::NanInHistogram { combination } => writer.put((5_u8, combination)),
            JobFailure::ShapesDiffer { name } => writer.put((6_u8, name)),
            JobFailure::TooManyElements { name, limit } => writer.put((7_u8, name, limit)),
            JobFailure::PassesDiffer => writer.put(8_u8),
        }
    }

    fn read(reader: &mut Reader<'_>, job: &Job) -> Result<JobFailure, DecodeError> {
        Ok(match reader.get::<u8>()? {
            0 => JobFailure::Trap { microtask: reader.get()?, trap: Box::new(reader.trap()?) },
            1 => JobFailure::Text,
            2 => JobFailure::PartialRow { microtask: reader.get()?, values: reader.get()? },
            3 => JobFailure::NoRows { combination: combination(reader, job)? },
            4 => JobFailure::NoValues { combination: combination(reader, job)?, name: output_name(reader, job)? },
            5 => JobFailure::NanInHistogram { combination: combination(reader, job)? },
            6 => JobFailure::ShapesDiffer { name: output_name(reader, job)? },
            7 => JobFailure::TooManyElements { name: output_name(reader, job)?, limit: reader.get()? },
            8 => JobFailure::PassesDiffer,
            _ => return Err(DecodeError::Malformed("an unknown kind of failure")),
        })
    }
}

fn output(reader: &mut Reader<'_>) -> Result<Arc<[u8]>, DecodeError> {
    let output = Output::from_bytes(reader.get()?).ok_or(DecodeError::Malformed("output that cannot be read"))?;
    Ok(output.as_bytes().into())
}

fn output_name(reader: &mut Reader<'_>, job: &Job) -> Result<String, DecodeError> {
    let name: &str = reader.get()?;
    let is_known = job.module().module().outputs.iter().any(|output| output.name == name);
    require(is_known, "an output that the job does not have").map(|()| name.to_owned())
}

fn combination(reader: &mut Reader<'_>, job: &Job) -> Result<u64, DecodeError> {
    let combination = reader.get()?;
    require(combination < job.combinations().max(1), "a combination that the job does not have").map(|()| combination)
}
