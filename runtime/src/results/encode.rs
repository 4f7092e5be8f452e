//! The stored forms of results, bookmarks and the collector. Their tags are fixed for good.

use std::io;
use std::sync::Arc;

use cmm_vm::snapshot::{Identity, Snapshot};

use super::{Collector, Failure, Part, Results};
use crate::reduce::{Cell, Fold};
use crate::scheduler::{Bookmark, Piece, Place};
use crate::wire::{DecodeError, Reader, Writer, require};
use crate::{Job, Output};

impl Place {
    pub(crate) fn pair(self) -> (u64, u64) {
        (self.microtask, self.offset)
    }

    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Place, DecodeError> {
        reader.get().map(|(microtask, offset)| Place { microtask, offset })
    }
}

impl Piece<Results> {
    pub(crate) fn write(writer: &mut Writer<'_>, piece: &Self) -> io::Result<()> {
        writer.put((piece.from.pair(), piece.to.pair()))?;
        piece.results.write(writer)
    }

    pub(crate) fn read(reader: &mut Reader<'_>, job: &Job) -> Result<Self, DecodeError> {
        Ok(Piece { from: Place::read(reader)?, to: Place::read(reader)?, results: Results::read(reader, job)? })
    }
}

impl Bookmark<Snapshot> {
    pub(crate) fn write(writer: &mut Writer<'_>, bookmark: &Self) -> io::Result<()> {
        writer.put((bookmark.place.pair(), bookmark.snapshot.as_bytes()))
    }

    /// Engines can go on safely from what this accepts.
    pub(crate) fn read(reader: &mut Reader<'_>, job: &Job) -> Result<Self, DecodeError> {
        let (place, snapshot) = (Place::read(reader)?, Snapshot::from_bytes(reader.get::<&[u8]>()?.to_vec())?);
        let identity = Identity { job: job.round_hash(), microtask: place.microtask };
        require(snapshot.identity() == identity, "a snapshot is of another job or microtask")?;
        snapshot.image(job.instance())?;
        Ok(Bookmark { snapshot, place })
    }
}

impl Results {
    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put(self.steps)?;
        writer.list(&self.parts, |writer, part| match part {
            Part::Stream(bytes) => writer.put((0_u8, &bytes[..])),
            Part::Rows(bytes) => writer.put((1_u8, &bytes[..])),
            Part::Fold(fold) => writer.put(2_u8).and_then(|()| fold.write(writer)),
            Part::Loose(cells, combination) => {
                writer.put(3_u8).and_then(|()| writer.list(cells, Cell::write)).and_then(|()| writer.put(combination))
            }
            Part::Close(combination) => writer.put((4_u8, combination)),
            Part::Failure(failure) => writer.put(5_u8).and_then(|()| Failure::write(writer, failure)),
        })
    }

    pub fn read(reader: &mut Reader<'_>, job: &Job) -> Result<Results, DecodeError> {
        let mut results = Results { steps: reader.get()?, ..Results::default() };
        reader.list(|reader| {
            results.push(match (reader.get::<u8>()?, job.reduction()) {
                (0, _) => Part::Stream(output(reader)?),
                (1, Some(_)) => Part::Rows(output(reader)?),
                (2, Some(reduction)) => Part::Fold(Fold::read(reader, reduction)?),
                (3, Some(_)) => Part::Loose(reader.list(Cell::read)?, combination(reader, job)?),
                (4, Some(_)) => Part::Close(combination(reader, job)?),
                (5, _) => Part::Failure(Failure::read(reader, job)?),
                _ => return Err(DecodeError::Malformed("results of a kind that the job cannot have")),
            });
            Ok(())
        })?;
        Ok(results)
    }
}

impl Collector {
    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put(self.steps)?;
        self.fold.iter().try_for_each(|fold| fold.write(writer))?;
        writer.list(&self.row, Cell::write)?;
        writer.list(&self.failure, Failure::write)
    }

    pub fn read(reader: &mut Reader<'_>, job: &Job) -> Result<Collector, DecodeError> {
        Ok(Collector {
            steps: reader.get()?,
            fold: job.reduction().map(|reduction| Fold::read(reader, reduction)).transpose()?,
            row: reader.list(Cell::read)?,
            failure: reader.list(|reader| Failure::read(reader, job))?.pop(),
        })
    }
}

impl Failure {
    fn write(writer: &mut Writer<'_>, failure: &Failure) -> io::Result<()> {
        match failure {
            Failure::Trap { microtask, trap } => writer.put((0_u8, microtask, trap)),
            Failure::Text => writer.put(1_u8),
            Failure::PartialRow { microtask, values } => writer.put((2_u8, microtask, values)),
            Failure::NoRows { combination } => writer.put((3_u8, combination)),
        }
    }

    fn read(reader: &mut Reader<'_>, job: &Job) -> Result<Failure, DecodeError> {
        Ok(match reader.get::<u8>()? {
            0 => Failure::Trap { microtask: reader.get()?, trap: Box::new(reader.trap()?) },
            1 => Failure::Text,
            2 => Failure::PartialRow { microtask: reader.get()?, values: reader.get()? },
            3 => Failure::NoRows { combination: combination(reader, job)? },
            _ => return Err(DecodeError::Malformed("an unknown kind of failure")),
        })
    }
}

fn output(reader: &mut Reader<'_>) -> Result<Arc<[u8]>, DecodeError> {
    let output = Output::from_bytes(reader.get()?).ok_or(DecodeError::Malformed("output that cannot be read"))?;
    Ok(output.as_bytes().into())
}

fn combination(reader: &mut Reader<'_>, job: &Job) -> Result<u64, DecodeError> {
    let combination = reader.get()?;
    require(combination < job.combinations().max(1), "a combination that the job does not have").map(|()| combination)
}
