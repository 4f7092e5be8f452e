//! Takes secrets from a URL or a file to the client, and keeps them out of all text.

use std::path::Path;

use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::error::Error;

/// A list of URLs without its users, passwords and tokens.
pub fn without_secrets(urls: &str) -> String {
    split(urls).into_iter().map(|(address, _)| address).collect::<Vec<_>>().join(",")
}

/// The address of each server in a list, and what stands before its `@`. That is cut off by hand: a URL parser would
/// take a password with a `/` or `#` in it for a host or a path, and show it.
fn split(urls: &str) -> Vec<(String, Option<&str>)> {
    let mut servers = Vec::new();
    let mut rest = urls.trim();
    loop {
        let is_scheme = |(scheme, _): &(&str, &str)| scheme.bytes().all(|byte| byte.is_ascii_alphabetic());
        let (scheme, after) = rest.split_once("://").filter(is_scheme).unwrap_or(("nats", rest));
        // A password may hold commas, so only one that a scheme follows is sure to start the next server.
        let next = after
            .match_indices(',')
            .map(|(at, _)| at)
            .find(|at| after[at + 1..].trim_start().split_once("://").as_ref().is_some_and(is_scheme));
        let own = &after[..next.unwrap_or(after.len())];
        let (secret, hosts) = own.rsplit_once('@').map_or((None, own), |(secret, hosts)| (Some(secret), hosts));
        servers.extend(hosts.split(',').map(|host| (format!("{}://{}", scheme.to_lowercase(), host.trim()), secret)));
        match next {
            Some(at) => rest = after[at + 1..].trim_start(),
            None => return servers,
        }
    }
}

/// The servers of a list, and options with the credentials of the file, or else of the first URL that has any.
pub(crate) fn read(urls: &str, file: Option<&Path>) -> Result<(Vec<ServerAddr>, ConnectOptions), Error> {
    let servers = split(urls);
    let addresses = servers.iter().map(|(address, _)| match address.parse::<ServerAddr>() {
        Ok(address) if address.is_websocket() => Err(Error::Url("WebSockets are not supported".into())),
        Ok(address) if address.clone().into_inner().host().is_none() => Err(Error::Url("it has no host".into())),
        parsed => parsed.map_err(|error| Error::Url(error.to_string())),
    });
    let addresses = addresses.collect::<Result<_, _>>()?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let options = match (file, servers.iter().find_map(|(_, secret)| *secret)) {
        (Some(path), _) => from_file(path)?,
        (None, Some(secret)) => match secret.split_once(':') {
            Some((user, password)) => ConnectOptions::with_user_and_password(decoded(user), decoded(password)),
            None => ConnectOptions::with_token(decoded(secret)),
        },
        (None, None) => ConnectOptions::new(),
    };
    Ok((addresses, options))
}

fn from_file(path: &Path) -> Result<ConnectOptions, Error> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::File { path: path.into(), cause })?;
    let text = text.trim_start_matches('\u{feff}').trim();
    let options = match text.split_once(':') {
        _ if text.contains("NATS USER JWT") => ConnectOptions::with_credentials(&format!("{text}\n")).ok(),
        _ if text.contains('\n') => None,
        Some((user, password)) => Some(ConnectOptions::with_user_and_password(user.into(), password.into())),
        None => text.starts_with("SU").then(|| ConnectOptions::with_nkey(text.into())),
    };
    options.ok_or_else(|| Error::Credentials(path.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_secret_is_shown_whatever_it_holds() {
        for (urls, shown) in [
            ("host:4222", "nats://host:4222"),
            ("TLS://me:pw@host", "tls://host"),
            ("token@host", "nats://host"),
            ("nats://me:a/b#c@d,e:f@host:1", "nats://host:1"),
            ("nats://me:pw@a:1, nats://me:pw@b:2,c:3", "nats://a:1,nats://b:2,nats://c:3"),
            ("me:x://y@host", "nats://host"),
        ] {
            assert_eq!(without_secrets(urls), shown);
        }
    }
}
