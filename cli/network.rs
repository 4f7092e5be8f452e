//! The server, for commands that use it without running a job.

use cmm_cluster::ServerConnection;
use cmm_job::options::ServerOptions;

use crate::failure::{Failure, Result};

pub fn connect(options: &ServerOptions) -> Result<ServerConnection> {
    Ok(cmm::internal::connect(options)?)
}

pub fn failure(error: cmm_cluster::Error) -> Failure {
    Failure::with_status(error.status(), error)
}

/// A message without the secrets that it repeats of a URL on the command line, as when `--server` is forgotten. There
/// is none if it repeats none.
pub fn scrubbed(message: &str) -> Option<String> {
    let mut scrubbed = None;
    for word in crate::command_line::words().filter_map(|word| word.into_string().ok()) {
        let Some((secret, _)) = word.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')) else { continue };
        // A message may cut the word short.
        let starts = secret.char_indices().rev().map(|(at, last)| format!("://{}", &secret[..at + last.len_utf8()]));
        let text: &str = scrubbed.as_deref().unwrap_or(message);
        let is_telling = |start: &String| start.len() == secret.len() + 3 || start[3..].contains(':');
        if let Some(shown) = starts.filter(is_telling).find(|start| text.contains(start)) {
            scrubbed = Some(text.replace(&shown, "://…"));
        }
    }
    scrubbed
}
