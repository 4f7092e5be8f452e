//! Shows the values of `debug(…)` on standard error, a line for each statement.

use std::sync::Arc;

use cmm_runtime::{Item, Job, Output};
use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::DebugMark;

use crate::console;

/// Puts the debug records of a job's output together.
pub struct DebugLines {
    module: Arc<VerifiedModule>,
    microtask: u64,
    /// The values of the statement so far.
    values: String,
    /// How many braces are open in them.
    depth: usize,
}

impl DebugLines {
    pub fn new(job: &Job) -> DebugLines {
        DebugLines { module: Arc::clone(job.module()), microtask: 0, values: String::new(), depth: 0 }
    }

    pub fn show(&mut self, output: Output<'_>) {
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
        console::tell(lines);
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
        // A program's text must not steer the terminal.
        for character in format!("{file}:{line}: microtask {}:{}", self.microtask, self.values).chars() {
            if character.is_control() {
                lines.extend(character.escape_debug());
            } else {
                lines.push(character);
            }
        }
        lines.push('\n');
        self.values.clear();
        self.depth = 0;
    }
}
