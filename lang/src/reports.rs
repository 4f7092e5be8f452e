//! Gathers a program's errors and warnings.

use std::fmt;

use crate::diagnostic::{Diagnostic, Reported};
use crate::limits::MAX_MESSAGES;
use crate::render;
use crate::render::Colour;
use crate::source::SourceFile;
use crate::span::Span;
use crate::typed::Program;

/// Collects messages up to the limit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reports {
    list: Vec<Diagnostic>,
    errors: usize,
    warnings: usize,
}

impl Reports {
    pub fn error(&mut self, diagnostic: Diagnostic) -> Reported {
        self.errors += 1;
        if self.errors <= MAX_MESSAGES {
            self.list.push(diagnostic);
        }
        Reported(())
    }

    pub fn warn(&mut self, diagnostic: Diagnostic) {
        self.warnings += 1;
        if self.warnings <= MAX_MESSAGES {
            self.list.push(diagnostic);
        }
    }

    /// Fails if there is any error.
    pub fn clean(&self) -> Result<(), Reported> {
        if self.errors > 0 { Err(Reported(())) } else { Ok(()) }
    }

    /// Fails once there are more errors than are shown, when looking for more is wasted work.
    pub fn has_room(&self) -> Result<(), Reported> {
        if self.errors > MAX_MESSAGES { Err(Reported(())) } else { Ok(()) }
    }

    pub fn finish(mut self, files: &[SourceFile]) -> Diagnostics {
        self.list.sort_by_key(|diagnostic| (diagnostic.span.file, diagnostic.span.start));
        let files = if self.list.is_empty() { Vec::new() } else { files.to_vec() };
        Diagnostics { reports: self, files }
    }
}

/// The errors and warnings of one program. They display as they render without colour.
#[derive(Clone, Debug)]
pub struct Diagnostics {
    reports: Reports,
    files: Vec<SourceFile>,
}

impl Diagnostics {
    /// The one error by which a later stage refuses a checked program.
    #[doc(hidden)]
    pub fn refusal(program: &Program, span: Span, message: &str, help: &str) -> Self {
        let mut reports = Reports::default();
        reports.error(Diagnostic::error(span, message).help(help));
        reports.finish(&program.files)
    }

    /// Each message, in the order of their places.
    #[doc(hidden)]
    pub fn list(&self) -> &[Diagnostic] {
        &self.reports.list
    }

    /// The file in which a message has a place.
    #[doc(hidden)]
    pub fn file(&self, span: Span) -> &SourceFile {
        &self.files[span.file.0 as usize]
    }

    /// Whether there is neither an error nor a warning.
    pub fn is_empty(&self) -> bool {
        self.reports.list.is_empty()
    }

    /// The messages in the order of their places, each with its source line: at most 50 errors and 50 warnings.
    pub fn render(&self, colour: Colour) -> String {
        let mut text = render::render(&self.reports.list, &self.files, colour);
        for (count, kind) in [(self.reports.errors, "errors"), (self.reports.warnings, "warnings")] {
            if count > MAX_MESSAGES {
                text += &format!("There are more {kind} than these {MAX_MESSAGES}.\n");
            }
        }
        text
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.render(Colour::Never).trim_end())
    }
}

impl std::error::Error for Diagnostics {}
