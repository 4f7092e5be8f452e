//! The server and the swarm, for commands that use them without running a job.

use std::net::SocketAddr;
use std::path::Path;

use clap::{ArgGroup, Args};
use cmm_cluster::{KEY_PREFIX, ListenAddress, Network};

use crate::failure::{Failure, Result};
use crate::options::{ForServer, TableFlags};

/// The flags of a command that needs a server, a swarm or both.
#[derive(Args)]
#[command(group(ArgGroup::new("network").args(["server", "swarm"]).required(true).multiple(true)))]
pub struct Flags {
    #[command(flatten)]
    options: TableFlags<ForServer>,
}

impl Flags {
    pub fn network(&self) -> Result<Network> {
        self.options.check()?;
        Ok(Network::new(&self.options.server))
    }
}

/// The flag of a command that stays in a swarm.
#[derive(Args)]
pub struct ListenFlag {
    /// Where the swarm's members reach it: PORT, or ADDRESS:PORT for one interface [default: a free port, on all]
    #[arg(long, value_name = "[ADDRESS:]PORT", value_delimiter = ',', requires = "swarm")]
    listen: Vec<ListenAddress>,
}

impl ListenFlag {
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.listen.iter().map(|address| address.or_any()).collect()
    }
}

pub fn failure(error: cmm_cluster::Error) -> Failure {
    Failure::with_status(error.status(), error)
}

/// Fails if a file that was given as a program holds a swarm's key, which the compiler's messages would repeat.
pub fn refuse_key(path: &Path, bytes: &[u8]) -> Result<()> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut starts =
        bytes.split(|byte| *byte == b'\n').filter_map(|line| line.trim_ascii_start().get(..KEY_PREFIX.len()));
    if starts.any(|start| start.eq_ignore_ascii_case(KEY_PREFIX.as_bytes())) {
        let cause = "this is a swarm's key, not a program; it goes after --swarm";
        return Err(Failure::refused(format_args!("{}: {cause}", path.display())));
    }
    Ok(())
}

/// A message without the digits of a swarm's key, which a misplaced argument can bring into it, if it has one.
fn without_key(message: &str) -> Option<String> {
    // A key that has lost its first letters in copying is as secret.
    let start = KEY_PREFIX.trim_start_matches("cmm-");
    let (before, after) = message.split_once(start)?;
    let rest = after.trim_start_matches(|digit: char| digit.is_ascii_hexdigit() || digit == '…');
    Some(format!("{before}{start}…{}", without_key(rest).as_deref().unwrap_or(rest)))
}

/// A message without such a key, and without the secrets that it repeats of a URL on the command line, as when `--server`
/// is forgotten. There is none if it has neither.
pub fn scrubbed(message: &str) -> Option<String> {
    let mut scrubbed = without_key(message);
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
