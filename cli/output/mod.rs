//! Writes a job's output: where it goes, and in what form.

mod array;
mod colormap;
mod destination;
pub mod extension;
mod list;
mod npy;
mod numbers;
mod options;
mod picture;
mod protected;
mod rows;
mod shape;

use std::io::{self, IsTerminal};

use cmm_runtime::Output;

use self::array::{Array, Layout};
pub use self::destination::{Destination, is_stream};
pub use self::list::JsonList;
use self::options::Format;
pub use self::options::Options;
use self::picture::Palette;
pub use self::protected::Protected;
use self::rows::{Rows, Syntax};
pub use self::shape::Shape;
use crate::failure::{Failure, Result};

/// Formatted text waits in memory up to this size, and never past the end of a call.
const BUFFER: usize = 64 << 10;

/// A destination that has been checked, and the format to use there.
pub struct Target {
    destination: Destination,
    format: Format,
    palette: Option<Palette>,
}

impl Target {
    pub fn open(options: &Options) -> Result<Target> {
        let format = options.chosen_format()?;
        if matches!(format, Format::Npy | Format::Png) && options.path().is_none() && io::stdout().is_terminal() {
            return Err(Failure::refused("this format is not for a terminal: add -o FILE"));
        }
        let destination = options.path().map_or(Ok(Destination::standard_output()), Destination::open)?;
        Ok(Target { destination, format, palette: options.palette() })
    }

    /// Fails if the format cannot take output of this shape.
    pub fn start(self, shape: Shape) -> Result<Writer> {
        let Target { destination, format, palette } = self;
        let form = match format {
            Format::Text => Form::Rows(Rows::new(Syntax::Text, shape)),
            Format::Csv => Form::Rows(Rows::new(Syntax::Csv, shape)),
            Format::Tsv => Form::Rows(Rows::new(Syntax::Tsv, shape)),
            Format::Json => Form::Rows(Rows::new(Syntax::Json, shape)),
            Format::Npy => Form::Array(Array::new(Layout::npy(&shape), shape, &destination)),
            Format::Png => Form::Array(Array::new(Layout::picture(&shape, palette)?, shape, &destination)),
        };
        Ok(Writer { form, destination })
    }
}

/// Takes output as it comes.
pub struct Writer {
    form: Form,
    destination: Destination,
}

enum Form {
    Rows(Rows),
    Array(Array),
}

impl Writer {
    pub fn write(&mut self, output: Output<'_>) -> Result<()> {
        match &mut self.form {
            Form::Rows(rows) => write_rows(rows, output, &mut self.destination),
            Form::Array(array) => array.add(output, &self.destination),
        }
    }

    /// Ends the output of a job that is done. If it does not fit its array, `FILE.partial` keeps what can be kept.
    pub fn finish(mut self) -> Result<()> {
        if let Form::Array(array) = &self.form
            && let Err(failure) = array.check_exact().and(array.check_whole())
        {
            return Err(if self.destination.is_file() { self.fail(failure) } else { failure });
        }
        self.form.end(&mut self.destination)?;
        self.destination.commit_output()
    }

    /// Ends the output of a job that has failed, and adds to the failure where that output is.
    pub fn fail(self, mut failure: Failure) -> Failure {
        match self.finish_partial() {
            Ok(note) => return note.into_iter().fold(failure, Failure::note),
            Err(unwritten) => failure.message += &unwritten.message,
        }
        failure
    }

    /// Gives a note that says where the output went, if not where it was meant to.
    fn finish_partial(mut self) -> Result<Option<String>> {
        let is_csv = matches!(&self.form, Form::Array(array) if array.check_exact().is_err());
        if !self.form.end(&mut self.destination)? {
            return Ok(None);
        }
        let form = if is_csv { ", as CSV" } else { "" };
        let path = self.destination.commit_partial()?;
        Ok(path.map(|path| format!("note: the output so far is in {}{form}", path.display())))
    }
}

impl Form {
    /// Writes what is left. Gives false if the output makes no file.
    fn end(self, destination: &mut Destination) -> Result<bool> {
        match self {
            Form::Rows(mut rows) => {
                rows.end();
                drain(&mut rows, destination).map(|()| true)
            }
            // No array holds these values, but they may have taken hours to compute.
            Form::Array(array) if array.check_exact().is_err() => {
                let (mut spool, shape) = array.into_output();
                let (mut rows, name) = (Rows::new(Syntax::Csv, shape), destination.name().to_owned());
                let unreadable = |error| Failure::writing(&name, &error);
                spool.replay(unreadable, |output| write_rows(&mut rows, output, destination))?;
                Form::Rows(rows).end(destination)
            }
            Form::Array(array) => array.write(destination),
        }
    }
}

fn write_rows(rows: &mut Rows, output: Output<'_>, destination: &mut Destination) -> Result<()> {
    for item in output.items() {
        rows.item(item);
        if rows.bytes.len() >= BUFFER {
            drain(rows, destination)?;
        }
    }
    drain(rows, destination)
}

fn drain(rows: &mut Rows, destination: &mut Destination) -> Result<()> {
    let written = destination.write(&rows.bytes);
    rows.bytes.clear();
    written
}
