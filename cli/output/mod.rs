//! Writes a job's output: where it goes, and in what form.

mod destination;
mod options;
mod rows;

use std::path::Path;

use cmm_runtime::{Item, Output};

pub use self::destination::{Destination, is_same_file};
pub use self::options::Options;
pub use self::rows::Shape;
use self::rows::{Rows, Syntax};
use crate::failure::{Failure, Result};

/// The values of `--format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Csv,
    Json,
    #[value(hide = true)]
    Npy,
    #[value(hide = true)]
    Png,
}

/// A destination that has been checked, and the syntax to use there.
pub struct Target {
    destination: Destination,
    syntax: Syntax,
}

impl Target {
    pub fn open(options: &Options) -> Result<Target> {
        let path = options.target.as_deref().filter(|path| *path != "-");
        let extension = path.and_then(Path::extension).and_then(|extension| extension.to_str());
        let format = options.format.or_else(|| clap::ValueEnum::from_str(extension?, true).ok());
        let syntax = match format.unwrap_or(Format::Text) {
            Format::Text => Syntax::Text,
            Format::Csv => Syntax::Csv,
            Format::Json => Syntax::Json,
            Format::Npy | Format::Png => {
                return Err(Failure::refused("this release writes text, CSV and JSON, not .npy or .png"));
            }
        };
        Ok(Target { destination: path.map_or(Ok(Destination::standard_output()), Destination::open)?, syntax })
    }

    pub fn writer(self, shape: Shape) -> Writer {
        Writer { rows: Rows::new(self.syntax, shape), destination: self.destination }
    }
}

/// Formats output as it comes.
pub struct Writer {
    rows: Rows,
    destination: Destination,
}

impl Writer {
    /// Formatted output waits in memory up to this size, and never past the end of a call.
    const BUFFER: usize = 64 << 10;

    pub fn write(&mut self, output: Output<'_>) -> Result<()> {
        for item in output.items() {
            match item {
                Item::Value(value) => self.rows.value(value),
                Item::Wide(sum) => self.rows.integer(sum),
                Item::Text(text) => self.rows.text(text),
                _ => continue,
            }
            if self.rows.bytes.len() >= Self::BUFFER {
                self.flush()?;
            }
        }
        self.flush()
    }

    /// Ends the output of a job that is done.
    pub fn finish(mut self) -> Result<()> {
        self.end()?;
        self.destination.commit()
    }

    /// Ends the output of a job that has trapped. A note says where it went, if not where it was meant to.
    pub fn finish_partial(mut self) -> Result<Option<String>> {
        self.end()?;
        Ok(self.destination.commit_partial()?.map(|path| format!("note: the output so far is in {}", path.display())))
    }

    fn end(&mut self) -> Result<()> {
        self.rows.end();
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        let written = self.destination.write(&self.rows.bytes);
        self.rows.bytes.clear();
        written
    }
}
