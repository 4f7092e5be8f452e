//! The command line as a client of the driver: it writes the output, and shows warnings, progress and `debug(…)`.

use std::io::{self, IsTerminal};

use cmm::internal::{Client, Providers};
use cmm_job::{Item, Job, Output, Spelling};
use cmm_runtime::{Control, Progress};

use crate::debug::DebugLines;
use crate::failure::{Failure, Result};
use crate::output::Writer;
use crate::progress::Bar;
use crate::watchdog::Watchdog;
use crate::{console, output};

pub struct Terminal<'a> {
    pub writer: Writer,
    watchdog: &'a Watchdog,
    /// For a job with a checkpoint: what pauses it, and the advice on how to go on.
    pub pausing: Option<(Control, String)>,
    /// What to show once browsers can join.
    pub announcement: Option<String>,
    debug: Option<DebugLines>,
    bar: Bar,
    /// What the bar must do before output is written, if that goes to the terminal.
    before_output: Option<fn(&mut Bar)>,
}

impl<'a> Terminal<'a> {
    pub fn new(job: &Job, writer: Writer, options: &output::Options, watchdog: &'a Watchdog) -> Self {
        let is_stream = options.target.as_deref().is_none_or(|path| path == "-" || path.starts_with("/dev"));
        let is_whole_lines = job.row_width().is_none() && !job.has_named_outputs() && options.format.is_none();
        let before_output = (is_stream && io::stdout().is_terminal()).then_some(if is_whole_lines {
            Bar::make_room
        } else {
            Bar::give_way
        } as _);
        Terminal { writer, watchdog, pausing: None, announcement: None, debug: None, bar: Bar::new(), before_output }
    }

    /// Shows the values of `debug(…)`, if this job gives them.
    pub fn show_debug(&mut self, job: &Job) {
        self.debug = job.debugs().then(|| DebugLines::new(job));
    }

    fn tell(&mut self, lines: &str) {
        self.bar.make_room();
        console::tell(lines);
    }
}

impl Client for Terminal<'_> {
    type Error = Failure;
    const SPELLING: Spelling = Spelling::Flags;

    fn output(&mut self, output: Output<'_>) -> Result<()> {
        if let Some(prepare) = self.before_output
            && output.items().any(|item| matches!(item, Item::Value(_) | Item::Wide(_) | Item::Text(_)))
        {
            prepare(&mut self.bar);
        }
        self.writer.write(output)
    }

    fn preview(&mut self, round: u64, output: Output<'_>) {
        let Some(debug) = &mut self.debug else { return };
        debug.enter(round);
        let lines = debug.lines(output);
        if !lines.is_empty() {
            self.tell(&lines);
        }
    }

    fn warning(&mut self, message: String) {
        self.tell(&format!("warning: {message}\n"));
    }

    fn progress(&mut self, progress: &Progress) {
        self.bar.update(progress);
    }

    fn starting(&mut self, providers: Option<Providers>) -> Result<()> {
        console::tell(self.announcement.take().unwrap_or_default());
        if let Some(providers) = providers {
            self.watchdog.hold(providers)?;
        }
        let Some((control, advice)) = &self.pausing else { return Ok(()) };
        self.watchdog.spare(Some(control));
        self.watchdog.catch_signals(advice.clone())
    }

    fn stopped(&mut self) {
        self.bar.give_way();
        self.watchdog.release();
        self.watchdog.spare(None);
    }
}
