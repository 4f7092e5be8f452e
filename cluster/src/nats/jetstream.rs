//! Requests to the server's JetStream, which keeps the store, and what their failures mean.
//!
//! The library's errors do not tell a missing JetStream from a full or a slow one, so these are made by hand.

use std::time::Duration;

use async_nats::{Client, Message, Request, RequestErrorKind};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

/// An answer may queue behind a window of chunks on a slow line.
const TIMEOUT: Duration = Duration::from_secs(10);

/// How many servers of a cluster keep a bucket, if it has that many.
pub(crate) const REPLICAS: u32 = 3;

/// The server's numbers for its errors.
const STREAM_NOT_FOUND: u32 = 10059;
const STREAM_EXISTS: u32 = 10058;
const NOT_ENABLED: [u32; 2] = [10039, 10076];
const NOT_CLUSTERED: u32 = 10074;
const NO_PEERS: u32 = 10005;
const NO_RESOURCES: [u32; 4] = [10002, 10023, 10028, 10047];
const STORE_FAILED: u32 = 10077;
const UNAVAILABLE: [u32; 3] = [10008, 10009, 10118];

/// Why the store cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum StoreError {
    #[error("the server has no store: it needs JetStream, as with `nats-server -js`, also for this account")]
    NotEnabled,
    #[error(
        "the server's store has not answered within {TIMEOUT:?}: the line may be too slow, or a server that keeps it lost"
    )]
    Timeout,
    #[error("the server's store is full ({0})")]
    Full(String),
    #[error("the server's store is unavailable ({0}): a server of its cluster may be lost")]
    Unavailable(String),
    #[error("the server's store has failed: {0}")]
    Other(String),
}

impl StoreError {
    pub(crate) fn other(cause: impl ToString) -> StoreError {
        StoreError::Other(cause.to_string())
    }
}

/// What the server says of a request that it refuses.
#[derive(Deserialize)]
struct Refusal {
    #[serde(default)]
    err_code: u32,
    #[serde(default)]
    description: String,
}

impl From<Refusal> for StoreError {
    fn from(Refusal { err_code: code, description }: Refusal) -> StoreError {
        let is_over_limit =
            code == STORE_FAILED && (description.contains("maximum") || description.contains("no space"));
        match code {
            _ if NOT_ENABLED.contains(&code) => StoreError::NotEnabled,
            _ if NO_RESOURCES.contains(&code) || is_over_limit => StoreError::Full(description),
            _ if UNAVAILABLE.contains(&code) || code == NO_PEERS => StoreError::Unavailable(description),
            _ => StoreError::Other(description),
        }
    }
}

/// Gives the answer, whatever it says.
pub(crate) async fn request(client: &Client, subject: String, payload: Bytes) -> Result<Message, StoreError> {
    // The API is always served. A bucket's own subjects are served only while it has a leader.
    let is_api = subject.starts_with("$JS.API.STREAM.INFO.");
    let answer = client.send_request(subject, Request::new().payload(payload).timeout(Some(TIMEOUT))).await;
    answer.map_err(|error| match error.kind() {
        RequestErrorKind::TimedOut => StoreError::Timeout,
        RequestErrorKind::NoResponders if is_api => StoreError::NotEnabled,
        RequestErrorKind::NoResponders => StoreError::Unavailable("no server answers for the bucket".into()),
        _ => StoreError::other(error),
    })
}

/// Gives the refusal, if the answer is one.
async fn ask(client: &Client, subject: String, payload: Bytes) -> Result<Option<Refusal>, StoreError> {
    #[derive(Deserialize)]
    struct Answer {
        error: Option<Refusal>,
    }
    let answer = request(client, subject, payload).await?;
    Ok(serde_json::from_slice::<Answer>(&answer.payload).map_err(StoreError::other)?.error)
}

fn body(value: &Value) -> Bytes {
    value.to_string().into()
}

/// Adds a message to a bucket, and waits until that has it.
pub(crate) async fn publish(client: &Client, subject: String, payload: Bytes) -> Result<(), StoreError> {
    ask(client, subject, payload).await?.map_or(Ok(()), |refusal| Err(refusal.into()))
}

/// Removes a bucket's messages with these subjects.
pub(crate) async fn purge(client: &Client, bucket: &str, subjects: &str) -> Result<(), StoreError> {
    publish(client, format!("$JS.API.STREAM.PURGE.OBJ_{bucket}"), body(&json!({ "filter": subjects }))).await
}

pub(crate) async fn has_bucket(client: &Client, bucket: &str) -> Result<bool, StoreError> {
    match ask(client, format!("$JS.API.STREAM.INFO.OBJ_{bucket}"), Bytes::new()).await? {
        None => Ok(true),
        Some(refusal) if refusal.err_code == STREAM_NOT_FOUND => Ok(false),
        Some(refusal) => Err(refusal.into()),
    }
}

/// Makes a bucket of the object store, in which nothing expires if `max_age` is zero. One that an administrator has made
/// keeps its own settings.
pub(crate) async fn make_bucket(
    client: &Client,
    bucket: &str,
    max_age: Duration,
    mut replicas: u32,
) -> Result<(), StoreError> {
    if has_bucket(client, bucket).await? {
        return Ok(());
    }
    loop {
        let config = json!({
            "name": format!("OBJ_{bucket}"),
            "subjects": [format!("$O.{bucket}.C.>"), format!("$O.{bucket}.M.>")],
            "max_age": max_age.as_nanos() as u64,
            "num_replicas": replicas,
            "discard": "new",
            "allow_rollup_hdrs": true,
            "allow_direct": true,
        });
        let Some(refusal) = ask(client, format!("$JS.API.STREAM.CREATE.OBJ_{bucket}"), body(&config)).await? else {
            return Ok(());
        };
        match refusal.err_code {
            // Another client has been quicker.
            STREAM_EXISTS => return Ok(()),
            NOT_CLUSTERED if replicas > 1 => replicas = 1,
            code if replicas > 1 && (code == NO_PEERS || NO_RESOURCES.contains(&code)) => replicas -= 1,
            _ => return Err(refusal.into()),
        }
    }
}
