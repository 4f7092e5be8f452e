//! Errors and warnings, and the collection of them that a check returns.

use std::fmt;

use crate::limits::MAX_MESSAGES;
use crate::render::{self, Colour};
use crate::source::{SourceFile, Span};
use crate::typed::Program;

/// Whether a message refuses the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// One message: the place, the cause and, where there is one, the fix.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Whether it is an error.
    pub severity: Severity,
    /// The marked text.
    pub span: Span,
    /// The cause.
    pub message: String,
    /// What stands under the marked text.
    pub label: String,
    /// A second place that explains the first.
    pub related: Option<(Span, &'static str)>,
    /// What to do about it, in words.
    pub help: Option<String>,
    /// The same as an edit, where no choice is left.
    pub fix: Option<Box<Fix>>,
}

/// An edit that removes an error.
#[derive(Clone, Debug)]
pub struct Fix {
    /// What is replaced. It may be empty.
    pub span: Span,
    /// What takes its place.
    pub text: String,
}

impl Diagnostic {
    pub(crate) fn error(span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity: Severity::Error, span, message, label: String::new(), related: None, help: None, fix: None }
    }

    pub(crate) fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    pub(crate) fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    pub(crate) fn related(self, span: Span, label: &'static str) -> Self {
        Self { related: Some((span, label)), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    pub(crate) fn maybe_help(self, help: Option<String>) -> Self {
        Self { help, ..self }
    }

    pub(crate) fn fix(self, span: Span, text: impl Into<String>) -> Self {
        Self { fix: Some(Box::new(Fix { span, text: text.into() })), ..self }
    }

    /// Says how C-- spells what stands at `span`.
    pub(crate) fn respelt(self, span: Span, spelling: &str) -> Self {
        self.help(format!("write `{spelling}`")).fix(span, spelling)
    }
}

/// A piece of source for a message to quote, or `stand_in` if it is too long for that.
pub(crate) fn abridged<'a>(source: &'a str, stand_in: &'a str) -> &'a str {
    const LONGEST: usize = 40;
    if source.len() > LONGEST || source.contains(char::is_control) { stand_in } else { source }
}

/// Proof that an error was reported, so that what depends on the faulty part can stay silent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reported(());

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
