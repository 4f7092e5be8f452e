//! Where a scenario's text and the files that it names come from.

use std::fmt::Display;
use std::ops::Range;

use toml::Spanned;

/// Reads the files that a scenario names. An error says why one cannot be read, and names it.
pub trait Files {
    /// A whole file.
    fn text(&mut self, name: &str) -> Result<String, String>;
    /// The numbers in one column of a table.
    fn column(&mut self, name: &str, column: &str) -> Result<Vec<f64>, String>;
}

/// A mistake, at these bytes of the text.
pub(super) struct SpannedError(pub Range<usize>, pub String);

impl SpannedError {
    pub(super) fn at<T>(place: &Spanned<T>, cause: impl Display) -> SpannedError {
        SpannedError(place.span(), cause.to_string())
    }
}
