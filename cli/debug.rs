//! Puts the values of `debug(…)` into words, a line for each statement.

use std::sync::Arc;

use cmm_job::{Item, Job, Output};
use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::DebugMark;

use crate::console;

/// Puts the debug records of a job's output together.
pub struct DebugLines {
    module: Arc<VerifiedModule>,
    /// The current round, in a job that has several.
    round: Option<u64>,
    microtask: u64,
    /// The values of the statement so far.
    values: String,
    /// How many braces are open in them.
    depth: usize,
}

impl DebugLines {
    pub fn new(job: &Job) -> DebugLines {
        let (module, round) = (Arc::clone(job.module()), (job.rounds() > 1).then_some(0));
        DebugLines { module, round, microtask: 0, values: String::new(), depth: 0 }
    }

    pub fn enter(&mut self, round: u64) {
        self.round = self.round.and(Some(round));
    }

    /// The lines that end in this output.
    pub fn lines(&mut self, output: Output<'_>) -> String {
        let mut lines = String::new();
        for item in output.items() {
            match item {
                Item::Microtask(number) => self.microtask = number,
                Item::DebugValue(value) => self.add(&value.to_string()),
                Item::DebugText(text) => self.add(&String::from_utf8_lossy(text)),
                Item::DebugMark(DebugMark::Open, _) => {
                    self.add("{");
                    self.depth += 1;
                }
                Item::DebugMark(DebugMark::Close, _) => {
                    self.values.push('}');
                    self.depth = self.depth.saturating_sub(1);
                }
                Item::DebugMark(DebugMark::End, site) => self.end_line(site, &mut lines),
                _ => {}
            }
        }
        lines
    }

    fn add(&mut self, text: &str) {
        self.values += match self.depth {
            0 => " ",
            _ if self.values.ends_with('{') => "",
            _ => ", ",
        };
        self.values += text;
    }

    fn end_line(&mut self, site: u32, lines: &mut String) {
        let module = self.module.module();
        let place = module.sites.get(site as usize).map(|site| (&module.files[site.file as usize].name, site.line));
        let (file, line) = place.map_or(("?", 0), |(file, line)| (file.as_str(), line));
        let round = self.round.map_or(String::new(), |round| format!("round {round}, "));
        *lines += &console::printable(&format!("{file}:{line}: {round}microtask {}:{}", self.microtask, self.values));
        lines.push('\n');
        self.values.clear();
        self.depth = 0;
    }
}
