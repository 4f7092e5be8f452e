//! Makes the first connection to a server, and says in the user's terms why that has failed.

use std::pin::pin;
use std::time::Duration;

use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::error::Error;
use crate::nats::credentials;
use crate::nats::{Events, ServerAddress};

/// How long one address, and all together, may take to let a client in.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(6);

/// A server with `handshake_first` waits for TLS where others greet their client. That way is tried only after this time,
/// as it leaves an error in the log of any other server.
const TLS_FIRST_DELAY: Duration = Duration::from_secs(1);

/// The client takes a server for lost after two pings without an answer.
const PING_EVERY: Duration = Duration::from_secs(10);

/// The messages that may wait for the socket. Links keep far below this while it drains.
const MAX_QUEUED_MESSAGES: usize = 1 << 16;

/// The client's words for a server that has closed the connection without its greeting.
const NO_GREETING: &str = "expected INFO, got nothing";

pub(super) async fn connect(server: &ServerAddress) -> Result<(Client, Events), Error> {
    let (addresses, options) = configure(server)?;
    let wants_tls = server.tls_roots.is_some() || addresses.iter().any(ServerAddr::tls_required);
    let tls_first = if wants_tls { Some(configure(server)?.1.tls_first()) } else { None };
    let cause = match timeout(TIMEOUT, connect_either_way(&addresses, options, tls_first)).await {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(error)) if error.kind() == ConnectErrorKind::AuthorizationViolation => {
            return Err(Error::Unauthorised(credentials::without_secrets(&server.url)));
        }
        Ok(Err(error)) => explain(&error),
        Err(_) => "timed out".to_owned(),
    };
    Err(Error::Connect { server: credentials::without_secrets(&server.url), cause })
}

pub(super) fn configure(server: &ServerAddress) -> Result<(Vec<ServerAddr>, ConnectOptions), Error> {
    let (addresses, mut options) = credentials::read(&server.url, server.credentials.as_deref())?;
    if let Some(path) = &server.tls_roots {
        std::fs::File::open(path).map_err(|cause| Error::File { path: path.clone(), cause })?;
        options = options.add_root_certificates(path.clone()).require_tls(true);
    }
    let options = options
        .connection_timeout(ADDRESS_TIMEOUT)
        .ping_interval(PING_EVERY)
        .client_capacity(MAX_QUEUED_MESSAGES)
        .reconnect_delay_callback(|attempts| Duration::from_millis(100) * attempts.saturating_sub(1).min(10) as u32);
    Ok((addresses, options))
}

/// The error is that of the second way only if the server has had nothing to say to the first.
async fn connect_either_way(
    addresses: &[ServerAddr],
    usual: ConnectOptions,
    tls_first: Option<ConnectOptions>,
) -> Result<(Client, Events), ConnectError> {
    let mut usual = pin!(attempt(addresses, usual));
    let Some(tls_first) = tls_first else { return usual.await };
    let mut tls_first = pin!(async {
        sleep(TLS_FIRST_DELAY).await;
        attempt(addresses, tls_first).await
    });
    let is_mute =
        |error: &ConnectError| error.kind() == ConnectErrorKind::TimedOut || error.to_string().contains(NO_GREETING);
    tokio::select! {
        first = &mut usual => match first {
            Err(error) if is_mute(&error) => tls_first.await,
            first => first,
        },
        second = &mut tls_first => match second {
            Ok(connection) => Ok(connection),
            Err(second) => usual.await.map_err(|first| if is_mute(&first) { second } else { first }),
        },
    }
}

async fn attempt(addresses: &[ServerAddr], options: ConnectOptions) -> Result<(Client, Events), ConnectError> {
    let (sender, events) = mpsc::channel(256);
    let options = options.event_callback(move |event| std::future::ready(_ = sender.try_send(event)));
    Ok((options.connect(addresses).await?, events))
}

/// The client gives most causes only as text.
fn explain(error: &ConnectError) -> String {
    let text = error.to_string();
    // Its own advice names functions of its Rust interface.
    let text = text.split_once("; tls_").map_or(text.as_str(), |(cause, _)| cause);
    let untrusted = "give --tls-ca the certificate of the authority that has signed the server's";
    let advice = [
        (
            "CaUsedAsEndEntity",
            "the server's certificate is marked as an authority's, as plain `openssl req -x509` does; make it again with \
             `-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:HOST`",
        ),
        ("UnknownIssuer", untrusted),
        // That is another authority of the same name.
        ("BadSignature", untrusted),
        (
            "is not valid for",
            "the server's certificate needs that name in its subjectAltName, as DNS:HOST or IP:ADDRESS",
        ),
        (NO_GREETING, "if the server has `handshake_first`, start its URL with tls://"),
    ];
    match advice.iter().find(|(sign, _)| text.contains(sign)) {
        Some((_, advice)) => format!("{text}; {advice}"),
        None => text.to_owned(),
    }
}
