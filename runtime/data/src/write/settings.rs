//! What the user chooses about an output file.

use super::picture::Palette;

/// A format for output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[allow(missing_docs, reason = "the names say it, and help would show the comments")]
pub enum Format {
    Text,
    Csv,
    Tsv,
    Json,
    Npy,
    Npz,
    Png,
    Svg,
}

/// What the user has chosen.
pub struct Settings {
    /// The file's format.
    pub format: Format,
    /// The colours of a picture or a heat map.
    pub palette: Option<Palette>,
    /// The one named output or result to write.
    pub select: Option<String>,
}
