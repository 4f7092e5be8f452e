//! Runs the server over standard input and output, and ends it as the protocol says.

use std::future::Future;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use tokio::sync::{Mutex, Notify};
use tower_lsp::jsonrpc::{Error, Id, Request, Response};
use tower_lsp::{ExitedError, LspService};
use tower_service::Service;

use crate::inbox::{Inbox, NOT_A_MESSAGE, NOT_JSON};
use crate::server::Server;

/// How a session ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The client asked for `shutdown` first.
    Orderly,
    /// It did not, or it died.
    Abrupt,
}

#[derive(Default)]
struct Lifecycle {
    is_shut_down: AtomicBool,
    client_died: Notify,
}

/// Serves one client until it leaves.
pub fn serve() -> io::Result<Ending> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let lifecycle = Arc::new(Lifecycle::default());
    let input = Inbox::open()?;
    runtime.block_on(async {
        let (service, socket) = LspService::new(Server::new);
        let service = InOrder { service: Arc::new(Mutex::new(service)), lifecycle: lifecycle.clone() };
        let server = tower_lsp::Server::new(input, tokio::io::stdout(), socket).concurrency_level(1);
        tokio::select! {
            () = server.serve(service) => {}
            () = lifecycle.client_died.notified() => {}
        }
    });
    // A running check is not worth waiting for.
    runtime.shutdown_background();
    Ok(if lifecycle.is_shut_down.load(Ordering::Relaxed) { Ending::Orderly } else { Ending::Abrupt })
}

/// Shows tower-lsp each message only when the one before has been handled. It would otherwise judge a message by the
/// state in which it was read, and drop those that a client sends without waiting for the answer to `initialize`.
struct InOrder {
    service: Arc<Mutex<LspService<Server>>>,
    lifecycle: Arc<Lifecycle>,
}

impl Service<Request> for InOrder {
    type Response = Option<Response>;
    type Error = ExitedError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Self::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request) -> Self::Future {
        let is_shutdown = request.method() == "shutdown";
        match (request.method(), request.id()) {
            (NOT_JSON, _) => return Box::pin(async { Ok(Some(Response::from_error(Id::Null, Error::parse_error()))) }),
            (NOT_A_MESSAGE, _) => {
                return Box::pin(async { Ok(Some(Response::from_error(Id::Null, Error::invalid_request()))) });
            }
            ("initialize", _) => {
                if let Some(process) = request.params().and_then(|params| params["processId"].as_i64()) {
                    tokio::spawn(watch(process, self.lifecycle.clone()));
                }
            }
            // Some clients send `null` or `{}` as its parameters, which tower-lsp refuses.
            ("shutdown", Some(id)) => request = Request::build("shutdown").id(id.clone()).finish(),
            _ => {}
        }
        let (service, lifecycle) = (self.service.clone(), self.lifecycle.clone());
        Box::pin(async move {
            let answer = service.lock().await.call(request);
            let response = answer.await?;
            if is_shutdown && response.as_ref().is_some_and(Response::is_ok) {
                lifecycle.is_shut_down.store(true, Ordering::Relaxed);
            }
            Ok(response)
        })
    }
}

/// Tells when the client's process is gone, in case another one still holds the pipes. A process that cannot be seen
/// from the start is outside our container.
#[cfg(unix)]
async fn watch(process: i64, lifecycle: Arc<Lifecycle>) {
    use rustix::process::{Pid, test_kill_process};
    let Some(process) = i32::try_from(process).ok().filter(|&id| id > 0).and_then(Pid::from_raw) else { return };
    let is_alive = || test_kill_process(process) != Err(rustix::io::Errno::SRCH);
    if is_alive() {
        while is_alive() {
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        }
        lifecycle.client_died.notify_one();
    }
}

#[cfg(not(unix))]
async fn watch(_: i64, _: Arc<Lifecycle>) {}
