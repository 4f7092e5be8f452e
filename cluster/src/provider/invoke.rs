//! Answers requests on `cmm.invoke`, each in a worker process that is kept for the next.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use cmm_protocol::CloseReason;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::context::ProviderContext;
use super::network::Request;
use super::process::WorkerProcess;
use super::requests::Turn;
use super::session::JobWorker;
use crate::common::{lock, to_json};
use crate::module_id::ModuleId;
use crate::pipe::{FromWorker, ToWorker};

/// A request that takes longer than this claims its share of the threads, and has its time watched.
const BRIEF: Duration = Duration::from_millis(20);

/// How long past its timeout a worker may take to say so, and how long a request may delay a provider that leaves.
const GRACE: Duration = Duration::from_secs(1);

/// A worker that has had no request for this long gives its memory back.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) const LEAVING: &str = "the provider is leaving; send the request again";

pub(super) const UNAVAILABLE: u8 = 4;

/// The reply to a request that has failed with this exit status.
pub fn failure_reply(status: u8, message: &str) -> Vec<u8> {
    to_json(&serde_json::json!({"error": {"status": status, "message": message}})).into()
}

/// The worker processes that answer requests.
#[derive(Default)]
pub(super) struct InvokePool {
    /// The last used last.
    idle: Mutex<Vec<(WorkerProcess, Instant)>>,
}

impl InvokePool {
    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<(WorkerProcess, Instant)>> {
        lock(&self.idle)
    }

    pub fn stop_idle_workers(&self, now: Instant) {
        self.idle().retain(|(process, used)| process.is_alive() && now < *used + IDLE_TIMEOUT);
    }

    pub async fn answer(
        self: Arc<Self>,
        provider: Arc<ProviderContext>,
        Request { json, max_reply_bytes, reply, abandoned }: Request,
        turn: watch::Receiver<Turn>,
        mut leaving: watch::Receiver<()>,
    ) {
        let arrived = Instant::now();
        let late = async {
            sleep(BRIEF).await;
            let most = (provider.config.timeout_of)(&json);
            sleep((most + GRACE).saturating_sub(BRIEF)).await;
            format!("the timeout of {most:?} ran out")
        };
        let capped = async {
            let Some(most) = provider.config.max_request_time else { return std::future::pending().await };
            sleep(most).await;
            format!("the provider's owner allows a request {most:?} at most; `cmmc run --server` has no such limit")
        };
        let left = async {
            _ = leaving.changed().await;
            sleep(GRACE).await;
            LEAVING.to_owned()
        };
        let answer = tokio::select! {
            biased;
            reply = self.run_in_turns(&provider, &json, max_reply_bytes, turn, arrived) => reply,
            cause = late => Err(cause),
            cause = capped => Err(cause),
            cause = left => Err(cause),
            () = abandoned => return,
        };
        reply(answer.unwrap_or_else(|cause| failure_reply(UNAVAILABLE, &cause).into()));
    }

    /// Runs a request from its start in each of its turns, until one is long enough.
    async fn run_in_turns(
        &self,
        provider: &Arc<ProviderContext>,
        request: &Bytes,
        max_reply_bytes: usize,
        mut turn: watch::Receiver<Turn>,
        arrived: Instant,
    ) -> Result<Bytes, String> {
        while turn.wait_for(|turn| *turn != Turn::Wait).await.is_ok_and(|turn| *turn == Turn::Run) {
            tokio::select! {
                biased;
                reply = self.run(provider, request, max_reply_bytes, arrived) => return reply,
                _ = turn.wait_for(|turn| *turn != Turn::Run) => {}
            }
        }
        Err("the provider has too many requests; send this one again later".into())
    }

    async fn run(
        &self,
        provider: &Arc<ProviderContext>,
        request: &Bytes,
        max_reply_bytes: usize,
        arrived: Instant,
    ) -> Result<Bytes, String> {
        let kept = std::iter::from_fn(|| self.idle().pop()).map(|(process, _)| process).find(WorkerProcess::is_alive);
        let mut process = kept.map_or_else(|| WorkerProcess::start(provider), Ok)?;
        process.send(ToWorker::Invoke { waited: arrived.elapsed(), max_reply_bytes, request: request.clone() });
        let mut is_brief = true;
        let reply = loop {
            let heard = if is_brief { timeout(BRIEF, process.next()).await.ok() } else { Some(process.next().await) };
            match heard {
                None => {
                    is_brief = false;
                    process.demand(provider.settings.threads.get());
                }
                Some(Ok(FromWorker::NeedModule(hash))) => {
                    process.send(
                        match provider.networks.module(ModuleId(hash.into()), provider.settings.memory).await {
                            Ok(module) => ToWorker::Module(module.into()),
                            Err(error) => ToWorker::NoModule(error.status(), error.to_string()),
                        },
                    );
                }
                Some(Ok(FromWorker::Reply(reply))) => break reply,
                Some(Ok(_)) => {}
                Some(Err(CloseReason::Crashed(cause) | CloseReason::Unfit(cause))) => {
                    return Err(format!("the provider failed: {cause}"));
                }
                Some(Err(CloseReason::ShortOfMemory | CloseReason::Left)) => {
                    return Err("the provider is short of memory".into());
                }
            }
        };
        if !is_brief {
            process.demand(0);
        }
        self.idle().push((process, Instant::now()));
        Ok(reply)
    }
}
