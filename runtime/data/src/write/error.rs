//! Why output cannot be written.

use std::fmt::Display;
use std::io;

use cmm_job::{ResultInfo, excerpt};

/// Why output cannot be written.
#[derive(Debug)]
pub enum WriteError {
    /// The destination or a temporary file has failed.
    Io(io::Error),
    /// The format cannot hold this output.
    Unfit {
        /// Why not.
        cause: String,
        /// What the user can do.
        advice: Option<&'static str>,
    },
}

impl WriteError {
    pub(super) fn unfit(cause: impl Display) -> WriteError {
        WriteError::Unfit { cause: cause.to_string(), advice: None }
    }

    pub(super) fn advised(cause: impl Display, advice: &'static str) -> WriteError {
        WriteError::Unfit { cause: cause.to_string(), advice: Some(advice) }
    }
}

impl From<WriteError> for io::Error {
    fn from(error: WriteError) -> io::Error {
        match error {
            WriteError::Io(error) => error,
            WriteError::Unfit { cause, .. } => io::Error::other(cause),
        }
    }
}

impl From<io::Error> for WriteError {
    fn from(error: io::Error) -> WriteError {
        WriteError::Io(error)
    }
}

/// The names of results, for a message.
pub(super) fn list(results: &[&ResultInfo]) -> String {
    const SHOWN: usize = 12;
    let mut names = results.iter().filter(|result| !result.is_outside_bins()).map(|result| excerpt(&result.name));
    let shown = names.by_ref().take(SHOWN).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
