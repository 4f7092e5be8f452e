//! Writes a job's output in a file format.

mod array;
mod colormap;
mod error;
mod named;
mod npy;
mod numbers;
mod picture;
mod plot;
mod reply;
mod rows;
mod settings;
mod shape;

use std::convert::identity;
use std::io::{self, Write};
use std::path::PathBuf;

use cmm_job::{Job, Output};

pub use self::array::Finished;
use self::array::{Array, ArrayKind};
pub use self::colormap::Colormap;
pub use self::error::WriteError;
use self::named::{Named, Selection, StreamedTable};
pub use self::picture::Palette;
pub use self::reply::JsonReply;
use self::rows::{RowFormat, Rows};
pub use self::settings::{Format, Settings};
pub use self::shape::OutputLayout;

/// Turns output into a file's bytes: rows of text as they come, and all else once the job has ended.
pub struct Encoder(Form);

enum Form {
    Rows(Rows),
    Table(StreamedTable),
    Array(Array),
    Named(Box<Named>),
}

impl Encoder {
    /// Fails if the format cannot take this job's output. A large array waits for the end in `scratch_folder`.
    pub fn new(
        job: &Job,
        settings: &Settings,
        shape: OutputLayout,
        scratch_folder: PathBuf,
    ) -> Result<Encoder, WriteError> {
        let selection = Selection::new(job, settings, &shape)?;
        let syntax = match settings.format {
            Format::Text => Some(RowFormat::Text),
            Format::Csv => Some(RowFormat::Csv),
            Format::Tsv => Some(RowFormat::Tsv),
            Format::Json if !job.has_named_outputs() => Some(RowFormat::Json),
            _ => None,
        };
        Ok(Encoder(match (job.has_named_outputs(), syntax, settings.format) {
            (true, Some(syntax), _) if let Some(table) = StreamedTable::new(job, &selection, syntax) => {
                Form::Table(table)
            }
            (false, Some(syntax), _) => Form::Rows(Rows::new(syntax, shape)),
            (false, _, Format::Npy) => Form::Array(Array::new(ArrayKind::npy(&shape), shape, scratch_folder)),
            (false, _, Format::Png) => {
                Form::Array(Array::new(ArrayKind::picture(&shape, settings.palette)?, shape, scratch_folder))
            }
            _ => Form::Named(Box::new(Named::new(job, settings, selection, shape, scratch_folder))),
        }))
    }

    /// Takes the next output.
    pub fn add(&mut self, output: Output<'_>, out: &mut dyn Write) -> Result<(), WriteError> {
        match &mut self.0 {
            Form::Rows(rows) => Ok(rows.write(output, out)?),
            Form::Table(table) => Ok(table.add(output, out)?),
            Form::Array(array) => array.add(output),
            Form::Named(named) => Ok(named.add(output)?),
        }
    }

    /// Checks that the format keeps every digit of the output so far, if that is known before the end.
    pub fn check_exact(&self) -> Result<(), WriteError> {
        if let Form::Array(array) = &self.0 { array.check_exact() } else { Ok(()) }
    }

    /// Ends the output. If the format cannot hold that, this tells why, and the format that [`finish`](Self::finish)
    /// writes instead: the values may have taken hours to compute.
    pub fn end(&mut self) -> Result<(), (WriteError, &'static str)> {
        match &mut self.0 {
            Form::Rows(_) | Form::Table(_) => Ok(()),
            Form::Array(array) => array.check_exact().map_err(|error| (error, "CSV")),
            Form::Named(named) => named.end().map_err(|error| (error, "JSON")),
        }
    }

    /// Checks that the ended output fills the format's rows. If not, [`finish`](Self::finish) leaves out the last of them.
    pub fn check_whole(&self) -> Result<(), WriteError> {
        match &self.0 {
            Form::Rows(_) | Form::Table(_) => Ok(()),
            Form::Array(array) => array.check_whole(),
            Form::Named(named) => named.check_whole(),
        }
    }

    /// Writes what is left.
    pub fn finish(self, out: &mut dyn Write) -> io::Result<Finished> {
        let mut rows = match self.0 {
            Form::Rows(rows) | Form::Table(StreamedTable { rows, .. }) => rows,
            Form::Array(array) if array.check_exact().is_err() => {
                let (mut spool, shape) = array.into_output();
                let mut rows = Rows::new(RowFormat::Csv, shape);
                spool.replay(identity, |output| rows.write(output, out))?;
                rows
            }
            Form::Array(array) => return array.write(&mut io::BufWriter::new(out)),
            Form::Named(named) => return named.finish(out),
        };
        rows.end();
        rows.drain(out).map(|()| Finished::default())
    }
}
