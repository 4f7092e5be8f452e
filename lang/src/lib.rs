//! The front end of C--: source text to typed tree and diagnostics.

mod source;
#[doc(hidden)]
pub mod typed;

pub use source::{FileId, Imports, NoImports, Source, SourceFile, Span};

/// The largest source file, in bytes.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// What checking a program found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The typed tree, unless there are errors.
    pub program: Option<typed::Program>,
    /// The errors and warnings.
    pub diagnostics: Diagnostics,
}

/// The errors and warnings of one program.
#[derive(Clone, Debug)]
pub struct Diagnostics(String);

/// Whether rendered messages carry terminal colour codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    /// Plain text.
    Never,
    /// ANSI codes.
    Always,
}

impl Diagnostics {
    /// Whether there is neither an error nor a warning.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The messages, each with its place and source line.
    pub fn render(&self, _colour: Colour) -> String {
        self.0.clone()
    }
}

/// Parses and checks the program whose main file is `main`.
pub fn check(main: Source, _imports: &mut dyn Imports) -> Checked {
    Checked {
        program: None,
        diagnostics: Diagnostics(format!("error: {}: the checker is not written yet\n", main.name)),
    }
}
