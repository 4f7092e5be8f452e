//! The connection to the server.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::{Client, ClientError, ConnectErrorKind, Event, Message, StatusCode, Subject, Subscriber};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::link::Link;
use crate::subjects::{self, Id};
use crate::{Error, credentials};

/// How long one address, and all together, may take to let a client in or to answer it.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(6);

/// The client takes a server for lost after two pings without an answer.
const PING_EVERY: Duration = Duration::from_secs(10);

/// The messages that may wait for the socket. Links keep far below this while it drains.
const OUTBOX: usize = 1 << 16;

/// Where a server is, and how to get in. It has no `Debug`, as it holds secrets.
#[derive(Clone)]
pub struct Server {
    /// One URL, or several between commas.
    pub url: String,
    /// A file with credentials, which take the place of those in the URL.
    pub credentials: Option<PathBuf>,
    /// A file with the certificates to trust. With it, TLS is required.
    pub tls_roots: Option<PathBuf>,
}

/// A connection, which is made again whenever it is lost.
pub struct Connection {
    pub(crate) runtime: Runtime,
    pub(crate) client: Client,
    pub(crate) events: Events,
}

pub(crate) type Events = mpsc::Receiver<Event>;

impl Connection {
    /// Connects, or fails within seconds.
    pub fn open(server: &Server) -> Result<Connection, Error> {
        let (addresses, mut options) = credentials::read(&server.url, server.credentials.as_deref())?;
        if let Some(path) = &server.tls_roots {
            std::fs::File::open(path).map_err(|cause| Error::File { path: path.clone(), cause })?;
            options = options.add_root_certificates(path.clone()).require_tls(true);
        }
        let (teller, events) = mpsc::channel(256);
        let options = options
            .connection_timeout(ADDRESS_PATIENCE)
            .ping_interval(PING_EVERY)
            .client_capacity(OUTBOX)
            .reconnect_delay_callback(|attempts| Duration::from_millis(100) * attempts.saturating_sub(1).min(10) as u32)
            .event_callback(move |event| std::future::ready(_ = teller.try_send(event)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::System { what: "the network cannot be used", cause })?;
        let cause = match runtime.block_on(async { timeout(PATIENCE, options.connect(addresses)).await }) {
            Ok(Ok(client)) => return Ok(Connection { runtime, client, events }),
            Ok(Err(error)) if error.kind() == ConnectErrorKind::AuthorizationViolation => {
                "authorization failed: the credentials are wrong or missing".to_owned()
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "timed out".to_owned(),
        };
        // A name that is still being looked up must not be waited for.
        runtime.shutdown_background();
        Err(Error::Connect { server: credentials::without_secrets(&server.url), cause })
    }
}

/// What the user must know of an event, as it does not pass by itself.
pub(crate) fn complaint(event: &Event) -> Option<String> {
    match event {
        Event::ServerError(error) => Some(format!("the server says: {error}")),
        Event::ClientError(ClientError::Other(cause))
            if *cause == ConnectErrorKind::AuthorizationViolation.to_string() =>
        {
            Some("the server no longer takes these credentials".into())
        }
        Event::ClientError(ClientError::Other(cause)) if cause.contains("TLS") => {
            Some(format!("the server cannot be reached again: {cause}"))
        }
        _ => None,
    }
}

pub(crate) async fn subscribe(client: &Client, subject: String) -> Result<Subscriber, Error> {
    client.subscribe(subject).await.map_err(|_| Error::Silent)
}

/// Waits until the server has taken all that has been sent, and fails if it has refused any of that.
pub(crate) async fn confirm(client: &Client, events: &mut Events) -> Result<(), Error> {
    let subject = subjects::echo(&Id::new(client));
    let mut echo = subscribe(client, subject.clone()).await?;
    client.publish(subject, Bytes::new()).await.map_err(|_| Error::Silent)?;
    // A refusal comes before the echo, but through a task of its own, which needs a moment.
    let echoed = echo.next().then(|_| tokio::time::sleep(Duration::from_millis(1)));
    unless_refused(events, async { timeout(PATIENCE, echoed).await.map_err(|_| Error::Silent) }).await
}

/// The server answers nothing that it refuses, but says so apart.
pub(crate) async fn unless_refused<T>(
    events: &mut Events,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let refusal = async {
        loop {
            match events.recv().await {
                Some(Event::ServerError(error)) => return Error::Rights(error.to_string()),
                Some(_) => {}
                None => return Error::Silent,
            }
        }
    };
    tokio::select! {
        biased;
        error = refusal => Err(error),
        result = work => result,
    }
}

/// Sends a message, unless the server is away or far behind: whoever keeps the time must never wait for it.
pub(crate) fn post(client: &Client, subject: impl Into<Subject>, reply: Option<&Subject>, payload: Bytes) {
    if client.connection_state() == State::Connected {
        let publish = async {
            match reply {
                Some(reply) => client.publish_with_reply(subject.into(), reply.clone(), payload).await,
                None => client.publish(subject.into(), payload).await,
            }
        };
        _ = tokio::task::unconstrained(publish).now_or_never();
    }
}

/// Answers a request. Its sender chooses where, but must not borrow this client's rights over jobs or the store.
pub(crate) fn reply(client: &Client, request: &Message, payload: Bytes) {
    let is_inbox = |subject: &&Subject| !subject.starts_with('$') && !subject.starts_with(subjects::ZONES);
    request.reply.iter().filter(is_inbox).for_each(|subject| post(client, subject.clone(), None, payload.clone()));
}

/// A [`Link`] between two subjects. Its frames name their sender's subject for replies, where the server says at once
/// when nobody listens at the other end.
pub(crate) struct Channel {
    pub link: Link,
    pub from: Subject,
    to: Subject,
    client: Client,
    is_deserted: bool,
}

impl Channel {
    pub fn new(client: &Client, to: String, from: String, most_letter_bytes: u64) -> Channel {
        let link = Link::new(&to, &from, client.max_payload(), most_letter_bytes, Instant::now());
        Channel { link, from: from.into(), to: to.into(), client: client.clone(), is_deserted: false }
    }

    pub fn receive(&mut self, message: Message, now: Instant) {
        self.is_deserted |= message.status == Some(StatusCode::NO_RESPONDERS);
        self.link.receive(message.payload, now);
    }

    /// Sends the frames that are due.
    pub fn flush(&mut self, now: Instant) {
        while let Some(frame) = self.link.frame(now) {
            post(&self.client, self.to.clone(), Some(&self.from), frame);
        }
    }

    pub fn has_ended(&self, patience: Duration, now: Instant) -> bool {
        self.is_deserted || self.link.has_ended(patience, now)
    }

    pub fn close(self) {
        post(&self.client, self.to, None, self.link.close(Instant::now()));
    }
}
