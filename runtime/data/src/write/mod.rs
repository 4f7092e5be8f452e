//! Writes a job's output in a file format.

mod array;
mod colormap;
mod error;
mod list;
mod npy;
mod numbers;
mod picture;
mod rows;
mod shape;

use std::convert::identity;
use std::io::{self, Write};
use std::path::PathBuf;

use cmm_job::Output;

pub use self::array::Finished;
use self::array::{Array, ArrayKind};
pub use self::colormap::Colormap;
pub use self::error::WriteError;
pub use self::list::JsonList;
pub use self::picture::Palette;
use self::rows::{RowFormat, Rows};
pub use self::shape::OutputLayout;

/// Formatted text waits in memory up to this size, and never past the end of a call.
const BUFFER: usize = 64 << 10;

/// A format for output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[allow(missing_docs, reason = "the names say it, and help would show the comments")]
pub enum Format {
    Text,
    Csv,
    Tsv,
    Json,
    Npy,
    Png,
}

/// Turns output into a file's bytes: rows of text as they come, and an array once the job has ended.
pub struct Encoder(Form);

enum Form {
    Rows(Rows),
    Array(Array),
}

impl Encoder {
    /// Fails if the format cannot take output of this shape. A large array waits for the end in `scratch_folder`.
    pub fn new(
        format: Format,
        palette: Option<Palette>,
        shape: OutputLayout,
        scratch_folder: PathBuf,
    ) -> Result<Encoder, WriteError> {
        Ok(Encoder(match format {
            Format::Text => Form::Rows(Rows::new(RowFormat::Text, shape)),
            Format::Csv => Form::Rows(Rows::new(RowFormat::Csv, shape)),
            Format::Tsv => Form::Rows(Rows::new(RowFormat::Tsv, shape)),
            Format::Json => Form::Rows(Rows::new(RowFormat::Json, shape)),
            Format::Npy => Form::Array(Array::new(ArrayKind::npy(&shape), shape, scratch_folder)),
            Format::Png => Form::Array(Array::new(ArrayKind::picture(&shape, palette)?, shape, scratch_folder)),
        }))
    }

    /// Takes the next output.
    pub fn add(&mut self, output: Output<'_>, out: &mut dyn Write) -> Result<(), WriteError> {
        match &mut self.0 {
            Form::Rows(rows) => Ok(write_rows(rows, output, out)?),
            Form::Array(array) => array.add(output),
        }
    }

    /// Checks that the format keeps every digit of the output so far. If not, [`finish`](Self::finish) writes CSV.
    pub fn check_exact(&self) -> Result<(), WriteError> {
        match &self.0 {
            Form::Rows(_) => Ok(()),
            Form::Array(array) => array.check_exact(),
        }
    }

    /// Checks that the output fills the format's rows. If not, [`finish`](Self::finish) leaves out the last of them.
    pub fn check_whole(&self) -> Result<(), WriteError> {
        match &self.0 {
            Form::Rows(_) => Ok(()),
            Form::Array(array) => array.check_whole(),
        }
    }

    /// Writes what is left.
    pub fn finish(self, out: &mut dyn Write) -> io::Result<Finished> {
        let mut rows = match self.0 {
            Form::Rows(rows) => rows,
            // No array holds these values, but they may have taken hours to compute.
            Form::Array(array) if array.check_exact().is_err() => {
                let (mut spool, shape) = array.into_output();
                let mut rows = Rows::new(RowFormat::Csv, shape);
                spool.replay(identity, |output| write_rows(&mut rows, output, out))?;
                rows
            }
            Form::Array(array) => return array.write(&mut io::BufWriter::new(out)),
        };
        rows.end();
        drain(&mut rows, out).map(|()| Finished::default())
    }
}

fn write_rows(rows: &mut Rows, output: Output<'_>, out: &mut dyn Write) -> io::Result<()> {
    for item in output.items() {
        rows.item(item);
        if rows.bytes.len() >= BUFFER {
            drain(rows, out)?;
        }
    }
    drain(rows, out)
}

fn drain(rows: &mut Rows, out: &mut dyn Write) -> io::Result<()> {
    let written = out.write_all(&rows.bytes).and_then(|()| out.flush());
    rows.bytes.clear();
    written
}
