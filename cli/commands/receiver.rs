//! Takes what a running job gives: output, states to save, warnings and progress.

use std::io::{self, IsTerminal};
use std::path::Path;

use cmm_runtime::checkpoint::{self, Checkpoint};
use cmm_runtime::{Item, Job, Output, Progress, Sink, State, Warning};

use crate::debug::DebugLines;
use crate::failure::{Failure, Result};
use crate::output::Writer;
use crate::progress::Bar;
use crate::{console, output};

/// Where output goes while the job runs.
pub enum Store<'a> {
    Writer(&'a mut Writer),
    Checkpoint(&'a mut Checkpoint, &'a Path),
}

pub struct Receiver<'a> {
    store: Store<'a>,
    debug: Option<DebugLines>,
    bar: Bar,
    /// What the bar must do before output is written, if that goes to the terminal.
    before_output: Option<fn(&mut Bar)>,
    /// Why the runtime was told to stop.
    failure: Option<Failure>,
}

impl<'a> Receiver<'a> {
    pub fn new(job: &Job, store: Store<'a>, options: &output::Options) -> Self {
        let is_stream = options.target.as_deref().is_none_or(|path| path == "-" || path.starts_with("/dev"));
        let reaches_terminal = matches!(store, Store::Writer(_)) && is_stream && io::stdout().is_terminal();
        let is_whole_lines = job.row_width().is_none() && options.format.is_none();
        let before_output =
            reaches_terminal.then_some(if is_whole_lines { Bar::make_room } else { Bar::give_way } as _);
        let debug = job.debugs().then(|| DebugLines::new(job));
        Receiver { store, debug, bar: Bar::new(), before_output, failure: None }
    }

    /// Wipes the bar, and gives the failure that the run was stopped for, if there is one.
    pub fn finish(self) -> Option<Failure> {
        self.failure
    }

    fn stop_unless(&mut self, stored: Result<()>) -> io::Result<()> {
        stored.map_err(|failure| {
            self.failure.get_or_insert(failure);
            io::ErrorKind::Other.into()
        })
    }

    fn tell(&mut self, lines: &str) {
        self.bar.make_room();
        console::tell(lines);
    }
}

impl Sink for Receiver<'_> {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        if let Some(lines) = self.debug.as_mut().map(|debug| debug.lines(output)).filter(|lines| !lines.is_empty()) {
            self.tell(&lines);
        }
        if let Some(prepare) = self.before_output
            && output.items().any(|item| matches!(item, Item::Value(_) | Item::Wide(_) | Item::Text(_)))
        {
            prepare(&mut self.bar);
        }
        let stored = match &mut self.store {
            Store::Writer(writer) => writer.write(output),
            Store::Checkpoint(checkpoint, path) => {
                checkpoint.append(output).map_err(|error| checkpoint_failure(path, error))
            }
        };
        self.stop_unless(stored)
    }

    fn round(&mut self, round: u64) {
        self.debug.iter_mut().for_each(|debug| debug.enter(round));
    }

    fn save(&mut self, state: &State) -> io::Result<()> {
        let Store::Checkpoint(checkpoint, path) = &mut self.store else { return Ok(()) };
        let saved = checkpoint.save(state).map_err(|error| checkpoint_failure(path, error));
        self.stop_unless(saved)
    }

    fn warning(&mut self, warning: &Warning) {
        self.tell(&format!("warning: {warning}\n"));
    }

    fn progress(&mut self, progress: &Progress) {
        self.bar.update(progress);
    }
}

pub fn checkpoint_failure(path: &Path, error: checkpoint::Error) -> Failure {
    match error {
        checkpoint::Error::Read(error) => Failure::reading(path, &error),
        checkpoint::Error::Write(error) => {
            Failure::refused(format_args!("cannot write the checkpoint {}: {error}", path.display()))
        }
        _ => Failure::refused(format_args!("{}: {error}", path.display())),
    }
}
