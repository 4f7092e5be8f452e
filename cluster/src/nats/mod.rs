//! A NATS server, at which consumers and providers meet.

mod chunks;
mod connect;
pub(crate) mod consumer;
mod credentials;
pub(crate) mod jetstream;
pub(crate) mod provider;
pub(crate) mod requests;
pub(crate) mod status;
pub(crate) mod store;
mod subjects;

use std::path::PathBuf;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, ClientError, ConnectErrorKind, Event, Message, StatusCode, Subject, Subscriber};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

pub use self::credentials::without_secrets;
use self::jetstream::StoreError;
use crate::common::{LinkEnds, new_id};
use crate::error::Error;

/// How long the server may take to answer.
const TIMEOUT: Duration = Duration::from_secs(6);

/// Where a server is, and how to get in. It has no `Debug`, as it holds secrets.
#[derive(Clone)]
pub(crate) struct ServerAddress {
    /// One URL, or several between commas.
    pub url: String,
    /// A file with credentials, which take the place of those in the URL.
    pub credentials: Option<PathBuf>,
    /// A file with the certificates to trust. With it, TLS is required.
    pub tls_roots: Option<PathBuf>,
}

/// A connection, which is made again whenever it is lost.
pub(crate) struct Server {
    pub client: Client,
    events: Events,
}

type Events = mpsc::Receiver<Event>;

impl ServerAddress {
    /// Reads the URL and the files, without connecting.
    pub fn check(&self) -> Result<(), Error> {
        connect::configure(self).map(drop)
    }

    /// Connects, or fails within seconds.
    pub async fn connect(&self) -> Result<Server, Error> {
        let (client, events) = connect::connect(self).await?;
        Ok(Server { client, events })
    }
}

/// What the user must know of an event, as it does not pass by itself.
fn lasting_problem(event: &Event) -> Option<String> {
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

async fn subscribe(client: &Client, subject: String) -> Result<Subscriber, Error> {
    client.subscribe(subject).await.map_err(|_| Error::Silent)
}

/// Waits until the server has taken all that has been sent, and fails if it has refused any of that.
async fn confirm(client: &Client, events: &mut Events) -> Result<(), Error> {
    let subject = subjects::echo(&new_id());
    let mut echo = subscribe(client, subject.clone()).await?;
    client.publish(subject, Bytes::new()).await.map_err(|_| Error::Silent)?;
    // A refusal comes before the echo, but through a task of its own, which needs a moment.
    let echoed = echo.next().then(|_| tokio::time::sleep(Duration::from_millis(1)));
    unless_refused(events, async { timeout(TIMEOUT, echoed).await.map_err(|_| Error::Silent) }).await
}

/// The server answers nothing that it refuses, but says so apart.
async fn unless_refused<T>(events: &mut Events, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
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
fn publish(client: &Client, subject: impl Into<Subject>, reply: Option<&Subject>, payload: Bytes) {
    if client.connection_state() == State::Connected {
        let sending = async {
            match reply {
                Some(reply) => client.publish_with_reply(subject.into(), reply.clone(), payload).await,
                None => client.publish(subject.into(), payload).await,
            }
        };
        _ = tokio::task::unconstrained(sending).now_or_never();
    }
}

/// Answers a request. Its sender chooses where, but must not borrow this client's rights over jobs or the store.
fn reply(client: &Client, request: &Message, payload: Bytes) {
    let is_inbox = |subject: &&Subject| !subject.starts_with('$') && !subject.starts_with(subjects::ZONES);
    if let Some(subject) = request.reply.as_ref().filter(is_inbox) {
        publish(client, subject.clone(), None, payload);
    }
}

/// The two subjects of a link.
#[derive(Clone)]
struct LinkSubjects {
    /// The one that this end listens on.
    pub own: Subject,
    pub other: Subject,
}

impl LinkSubjects {
    pub fn ends(&self, client: &Client) -> LinkEnds {
        LinkEnds { own: self.own.to_string(), other: self.other.to_string(), max_frame_bytes: client.max_payload() }
    }

    /// Sends a frame. It names this end's subject for replies, where the server says at once if [nobody
    /// listens](is_unheard) at the other end.
    pub fn send(&self, client: &Client, frame: Bytes) {
        publish(client, self.other.clone(), Some(&self.own), frame);
    }

    /// Sends the frame that closes the link, to which no reply is wanted.
    pub fn send_last(&self, client: &Client, frame: Bytes) {
        publish(client, self.other.clone(), None, frame);
    }
}

/// Whether this is the server's word that nobody has received a message.
fn is_unheard(message: &Message) -> bool {
    message.status == Some(StatusCode::NO_RESPONDERS)
}
