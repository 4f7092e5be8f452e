//! What a provider tells its owner.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One line of a provider's log.
#[derive(Serialize, Deserialize)]
pub enum LogLine {
    /// What the provider is doing.
    Note(String),
    /// Something that has gone wrong, and does not stop it.
    Warning(String),
}

impl fmt::Display for LogLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LogLine::Note(text) => f.write_str(text),
            LogLine::Warning(text) => write!(f, "warning: {text}"),
        }
    }
}
