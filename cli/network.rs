//! The server and the swarm, for commands that use them without running a job.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use clap::{ArgGroup, Args};
use cmm_cluster::Network;

use crate::failure::{Failure, Result};
use crate::options::{ForServer, TableFlags};

/// What stands before the digits of a swarm's key.
pub const KEY_START: &str = "cmm-swarm-key-1:";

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

/// A port on all IPv4 addresses, one address with a free port, or both.
pub fn listening_address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    let port =
        text.strip_prefix(':').unwrap_or(text).parse().map(|port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)));
    let address = text.parse::<IpAddr>().map(|address| SocketAddr::new(address, 0));
    let found = port.ok().or(address.ok()).or(text.parse().ok());
    found.ok_or_else(|| "expected a port such as 4711, or an address such as 192.0.2.7:4711 or [::]:4711".into())
}

pub fn failure(error: cmm_cluster::Error) -> Failure {
    Failure::with_status(error.status(), error)
}

/// A message without the digits of a swarm's key, which a misplaced argument can bring into it, if it has one.
fn without_key(message: &str) -> Option<String> {
    let (before, after) = message.split_once(KEY_START)?;
    let rest = after.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
    Some(format!("{before}{KEY_START}…{}", without_key(rest).as_deref().unwrap_or(rest)))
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
