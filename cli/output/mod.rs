//! Writes a job's output: where it goes, and what is kept of it after a failure.

mod destination;
pub mod extension;
mod options;
mod protected;

use std::io::{self, IsTerminal};

use cmm_data::write::{Encoder, Finished, Format, OutputLayout, Settings, WriteError};
use cmm_job::{Columns, Job, Output};
use cmm_vm::VerifiedModule;

pub use self::destination::{Destination, is_stream};
pub use self::options::Options;
pub use self::protected::Protected;
use crate::console;
use crate::failure::{Failure, Result};

/// A destination that has been checked, and the format to use there.
pub struct Target {
    destination: Destination,
    settings: Settings,
}

impl Target {
    pub fn open(options: &Options) -> Result<Target> {
        let settings = options.settings()?;
        let is_binary = matches!(settings.format, Format::Npy | Format::Npz | Format::Png);
        if is_binary && options.path().is_none() && io::stdout().is_terminal() {
            return Err(Failure::refused("this format is not for a terminal: add -o FILE"));
        }
        let destination = options.path().map_or(Ok(Destination::standard_output()), Destination::open)?;
        Ok(Target { destination, settings })
    }

    /// Whether the columns only give the width of a picture of a named output, so that they are no part of the job.
    pub fn takes_as_width(&self, module: &VerifiedModule, columns: Option<&Columns>) -> bool {
        self.settings.format == Format::Png
            && !module.module().outputs.is_empty()
            && matches!(columns, Some(Columns::Count(1..)))
    }

    /// Fails if the format cannot take the job's output. `columns` are given if they are not the job's own.
    pub fn start(self, job: &Job, columns: Option<&Columns>) -> Result<Writer> {
        let Target { destination, settings } = self;
        let own = OutputLayout::from(job);
        let layout =
            columns.map_or(own.clone(), |columns| OutputLayout { picture: own.picture, ..OutputLayout::from(columns) });
        let encoder = Encoder::new(job, &settings, layout, destination.scratch_folder());
        Ok(Writer { encoder: encoder.map_err(|error| failure(&destination, error))?, destination })
    }
}

/// Takes output as it comes.
pub struct Writer {
    encoder: Encoder,
    destination: Destination,
}

impl Writer {
    pub fn write(&mut self, output: Output<'_>) -> Result<()> {
        let mut written = self.encoder.add(output, &mut self.destination.stream());
        // Only beside a file is there a place for output that no array holds, and so a reason to go on.
        if !self.destination.is_file() {
            written = written.and_then(|()| self.encoder.check_exact());
        }
        written.map_err(|error| failure(&self.destination, error))
    }

    /// Ends the output of a job that is done. If it does not fit its array, `FILE.partial` keeps what can be kept.
    pub fn finish(mut self) -> Result<()> {
        if let Err(error) = self.encoder.end().map_err(|(error, _)| error).and_then(|()| self.encoder.check_whole()) {
            let failure = failure(&self.destination, error);
            return Err(if self.destination.is_file() { self.fail(failure) } else { failure });
        }
        let Finished { beside, .. } = write_rest(self.encoder, &mut self.destination)?;
        let is_file = self.destination.is_file();
        self.destination.commit_output()?;
        if is_file {
            return Destination::standard_output().write(&beside);
        }
        console::tell(beside);
        Ok(())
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
        let form = self.encoder.end().err().map_or(String::new(), |(_, instead)| format!(", as {instead}"));
        if write_rest(self.encoder, &mut self.destination)?.is_empty {
            return Ok(None);
        }
        let path = self.destination.commit_partial()?;
        Ok(path.map(|path| format!("note: the output so far is in {}{form}", path.display())))
    }
}

fn write_rest(encoder: Encoder, destination: &mut Destination) -> Result<Finished> {
    let finished = encoder.finish(&mut destination.stream());
    let finished = finished.map_err(|error| destination.failure(&error))?;
    if let Some(warning) = &finished.warning {
        console::tell(format!("warning: {warning}\n"));
    }
    Ok(finished)
}

fn failure(destination: &Destination, error: WriteError) -> Failure {
    match error {
        WriteError::Io(error) => destination.failure(&error),
        WriteError::Unfit { cause, advice: None } => Failure::refused(cause),
        WriteError::Unfit { cause, advice: Some(advice) } => {
            Failure::refused(cause).note(format_args!("note: {advice}"))
        }
    }
}
