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
mod reports;
mod source;
mod span;
mod suggest;
mod syntax;
#[doc(hidden)]
pub mod typed;

pub use crate::reports::Diagnostics;
pub use crate::span::{FileId, Span};
pub use format::format;
#[doc(hidden)]
pub use library::{Library, LibraryError};
pub use limits::MAX_SOURCE_BYTES;
pub use render::Colour;
pub use source::{Imports, NoImports, Source, SourceFile, allow_import};

pub use crate::check::Checked;

/// Parses and checks the program whose main file is `main`.
pub fn check(main: Source, imports: &mut dyn Imports) -> Checked {
    let mut session = check::Session::new(imports);
    session.load_main(main);
    session.finish()
}
