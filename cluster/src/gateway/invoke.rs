//! `/invoke`: requests as on `cmm.invoke`, and the replies that are kept for clients who may come back for them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode, header};
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::timeout;

use super::response::{Response, respond, with_header};
use crate::common::lock;
use crate::provider::failure_reply;
use crate::provider::network::MAX_REQUEST_BYTES;

const MAX_RUNNING: usize = 256;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// A reply may come this long after its request's own timeout.
const GRACE: Duration = Duration::from_secs(5);

/// Replies are kept for this long, unless they pass these bounds together. Then the oldest go.
const KEPT_FOR: Duration = Duration::from_secs(3600);
const MAX_KEPT: usize = 10_000;
const MAX_KEPT_BYTES: usize = 256 << 20;

const MAX_ID_BYTES: usize = 128;

const JSON: &str = "application/json";

/// Has a request run, and gives the reply. There is none if nobody takes it.
pub(super) type Invoker = Box<dyn Fn(Bytes) -> BoxFuture<'static, Option<Bytes>> + Send + Sync>;

#[derive(Clone)]
struct Reply {
    status: StatusCode,
    json: Bytes,
    made: Instant,
}

struct Kept {
    request: blake3::Hash,
    reply: watch::Receiver<Option<Reply>>,
}

pub(super) struct Invocations {
    invoker: Invoker,
    timeout_of: fn(&[u8]) -> Duration,
    running: Arc<Semaphore>,
    kept: Mutex<HashMap<String, Kept>>,
}

impl Reply {
    /// The gateway's own, in the form of a provider's.
    fn failure(status: StatusCode, message: &str) -> Reply {
        let exit_status = if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS { 4 } else { 2 };
        Reply { status, json: failure_reply(exit_status, message).into(), made: Instant::now() }
    }

    fn of_provider(json: Bytes) -> Reply {
        #[derive(Deserialize)]
        struct Form {
            error: Option<Failure>,
        }
        #[derive(Deserialize)]
        struct Failure {
            status: u8,
        }
        let status = match serde_json::from_slice::<Form>(&json).map(|form| form.error.map(|error| error.status)) {
            Ok(None) => StatusCode::OK,
            Ok(Some(1 | 2)) => StatusCode::BAD_REQUEST,
            Ok(Some(3)) => StatusCode::UNPROCESSABLE_ENTITY,
            Ok(Some(_)) => StatusCode::SERVICE_UNAVAILABLE,
            Err(_) => return Reply::failure(StatusCode::BAD_GATEWAY, "the provider's reply makes no sense"),
        };
        Reply { status, json, made: Instant::now() }
    }

    /// Whether the same request may fare better later.
    fn is_transient(&self) -> bool {
        self.status.is_server_error()
    }
}

impl Invocations {
    pub fn new(invoker: Invoker, timeout_of: fn(&[u8]) -> Duration) -> Invocations {
        Invocations { invoker, timeout_of, running: Arc::new(Semaphore::new(MAX_RUNNING)), kept: Mutex::default() }
    }

    pub async fn answer(&self, request: Request<Incoming>, id: Option<&str>) -> Response {
        let reply = match (request.method(), id) {
            (_, Some(id)) if id.len() > MAX_ID_BYTES => {
                Reply::failure(StatusCode::BAD_REQUEST, &format!("an id may have {MAX_ID_BYTES} bytes at most"))
            }
            _ if request.uri().query().is_some() => Reply::failure(
                StatusCode::BAD_REQUEST,
                "a request's URL takes no query; an id goes into its path, as /invoke/ID",
            ),
            (&Method::POST, _) => self.post(request.into_body(), id).await.unwrap_or_else(|failure| failure),
            (&Method::GET, Some(id)) => self.get(id),
            _ => {
                let cause =
                    "send a request with POST /invoke or POST /invoke/ID, and fetch its reply with GET /invoke/ID";
                let response = respond(StatusCode::METHOD_NOT_ALLOWED, JSON, failure_reply(2, cause));
                return with_header(response, header::ALLOW, if id.is_some() { "GET, POST" } else { "POST" });
            }
        };
        respond(reply.status, JSON, reply.json)
    }

    fn get(&self, id: &str) -> Reply {
        match lock(&self.kept).get(id).map(|kept| kept.reply.borrow().clone()) {
            Some(Some(reply)) => reply,
            Some(None) => {
                Reply { status: StatusCode::ACCEPTED, json: r#"{"running":true}"#.into(), made: Instant::now() }
            }
            None => Reply::failure(StatusCode::NOT_FOUND, "no request has this id, or its reply is no longer kept"),
        }
    }

    async fn post(&self, body: Incoming, id: Option<&str>) -> Result<Reply, Reply> {
        let too_many =
            || Reply::failure(StatusCode::TOO_MANY_REQUESTS, "the gateway has too many requests; send this one later");
        let place = Arc::clone(&self.running).try_acquire_owned().map_err(|_| too_many())?;
        let json = read(body).await?;
        let Some(id) = id else { return Ok(self.run(json, place).await) };
        let mut reply = self.start_or_find(id, json, place)?;
        let reply = reply.wait_for(Option::is_some).await.ok().and_then(|reply| reply.clone());
        reply.ok_or_else(|| Reply::failure(StatusCode::SERVICE_UNAVAILABLE, "the gateway is leaving"))
    }

    /// A request with an id runs on without its client, and only once however often it is sent.
    fn start_or_find(
        &self,
        id: &str,
        json: Bytes,
        place: OwnedSemaphorePermit,
    ) -> Result<watch::Receiver<Option<Reply>>, Reply> {
        let (request, mut kept) = (blake3::hash(&json), lock(&self.kept));
        match kept.get(id).filter(|kept| !kept.reply.borrow().as_ref().is_some_and(Reply::is_transient)) {
            Some(earlier) if earlier.request == request => Ok(earlier.reply.clone()),
            Some(_) => Err(Reply::failure(StatusCode::CONFLICT, "another request has this id; choose a new one")),
            None => {
                let ((sender, reply), running) = (watch::channel(None), self.run(json, place));
                tokio::spawn(async move { sender.send(Some(running.await)) });
                kept.insert(id.to_owned(), Kept { request, reply: reply.clone() });
                Ok(reply)
            }
        }
    }

    fn run(&self, json: Bytes, place: OwnedSemaphorePermit) -> impl Future<Output = Reply> + use<> {
        let (most, running) = ((self.timeout_of)(&json), (self.invoker)(json));
        async move {
            let reply = match timeout(most.saturating_add(GRACE), running).await {
                Ok(Some(reply)) => Reply::of_provider(reply),
                Ok(None) => {
                    Reply::failure(StatusCode::SERVICE_UNAVAILABLE, "no provider takes requests; start `cmmc provide`")
                }
                Err(_) => Reply::failure(StatusCode::GATEWAY_TIMEOUT, &format!("no reply has come within {most:?}")),
            };
            drop(place);
            reply
        }
    }

    /// Drops the replies that are too old, or too many.
    pub fn expire(&self) {
        let mut kept = lock(&self.kept);
        let made = |kept: &Kept| kept.reply.borrow().as_ref().map(|reply| (reply.made, reply.json.len()));
        let mut newest_first: Vec<_> = kept.values().filter_map(made).collect();
        newest_first.sort_unstable_by(|one, other| other.cmp(one));
        let mut bytes = 0;
        let first_to_go = (1..).zip(newest_first).find(|(count, (made, size))| {
            bytes += size;
            *count > MAX_KEPT || bytes > MAX_KEPT_BYTES || made.elapsed() > KEPT_FOR
        });
        if let Some((_, (limit, _))) = first_to_go {
            kept.retain(|_, kept| made(kept).is_none_or(|(made, _)| made > limit));
        }
    }
}

async fn read(body: Incoming) -> Result<Bytes, Reply> {
    match timeout(BODY_TIMEOUT, Limited::new(body, MAX_REQUEST_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Reply::failure(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("a request may have {MAX_REQUEST_BYTES} bytes at most"),
        )),
        Ok(Err(_)) => Err(Reply::failure(StatusCode::BAD_REQUEST, "the request has broken off")),
        Err(_) => Err(Reply::failure(StatusCode::REQUEST_TIMEOUT, "the request has not arrived in time")),
    }
}
