//! The front end of C--: source text to typed tree and diagnostics.
//!
//! It does no I/O: the host supplies the main file, and imported ones through [`Imports`].
//!
//! ```
//! use cmm_lang::{NoImports, Source, check};
//!
//! let checked = check(Source::new("sum.cmm", "int total; total = 1;"), &mut NoImports);
//! assert!(checked.program.is_none());
//! assert!(checked.diagnostics.to_string().contains("sum.cmm:1"));
//! ```

mod check;
mod diagnostic;
#[doc(hidden)]
pub mod editing;
mod eval;
mod format;
mod library;
mod limits;
mod render;
mod source;
mod syntax;
#[doc(hidden)]
pub mod typed;

pub use diagnostic::Diagnostics;
pub use format::format;
#[doc(hidden)]
pub use library::{Library, LibraryError};
pub use limits::MAX_SOURCE_BYTES;
pub use render::Colour;
pub use source::{FileId, Imports, NoImports, Source, SourceFile, Span, allow_import};

/// What checking a program found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The typed tree, unless there are errors.
    pub program: Option<typed::Program>,
    /// The errors and warnings.
    pub diagnostics: Diagnostics,
}

/// Parses and checks the program whose main file is `main`.
pub fn check(main: Source, imports: &mut dyn Imports) -> Checked {
    let mut session = check::Session::new(imports);
    session.load_main(main);
    session.finish()
}
