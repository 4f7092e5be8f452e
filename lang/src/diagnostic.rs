//! Errors and warnings, and the collection of them that a check returns.

use crate::span::Span;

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
pub(crate) struct Reported(pub(crate) ());
