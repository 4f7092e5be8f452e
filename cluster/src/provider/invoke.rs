//! Answers requests on `cmm.invoke`, each in a worker process that is kept for the next.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_nats::Message;
use bytes::Bytes;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::process::{Input, Process};
use super::{Call, Provider};
use crate::letter::{Farewell, Letter, kind};
use crate::notices::to_json;
use crate::server::reply;
use crate::worker::Invocation;
use crate::{Error, store};

/// The most requests that run at once, and that a provider holds.
const MOST_RUNNING: usize = 16;
pub(super) const MOST_HELD: usize = 256;

/// A request that takes longer than this claims its share of the threads, and has its time watched.
const BRIEF: Duration = Duration::from_millis(20);

/// How long past its timeout a worker may take to say so, and how long a request may delay a provider that leaves.
const GRACE: Duration = Duration::from_secs(1);

/// A worker that has had no request for this long gives its memory back.
const IDLE_LIFE: Duration = Duration::from_secs(20);

const UNAVAILABLE: u8 = 4;

/// The reply to a request that has failed with this exit status.
pub fn failure_reply(status: u8, message: &str) -> Vec<u8> {
    to_json(&serde_json::json!({"error": {"status": status, "message": message}})).into()
}

pub(super) struct Invokers {
    places: Semaphore,
    /// The last used last.
    idle: Mutex<Vec<(Process, Instant)>>,
}

impl Invokers {
    pub fn new() -> Invokers {
        Invokers { places: Semaphore::new(MOST_RUNNING), idle: Mutex::default() }
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<(Process, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn retire_the_idle(&self, now: Instant) {
        self.idle().retain(|(process, used)| process.is_alive() && now < *used + IDLE_LIFE);
    }

    pub fn refuse(provider: &Provider, request: Message) {
        let refusal = failure_reply(UNAVAILABLE, "the provider has too many requests; send this one again later");
        reply(&provider.client, &request, refusal.into());
    }

    pub async fn answer(self: Arc<Self>, provider: Arc<Provider>, request: Message, mut calls: watch::Receiver<Call>) {
        if request.reply.is_none() {
            return;
        }
        let arrived = Instant::now();
        let late = async {
            sleep(BRIEF).await;
            let most = (provider.provision.timeout_of)(&request.payload);
            sleep((most + GRACE).saturating_sub(BRIEF)).await;
            format!("the timeout of {most:?} ran out")
        };
        let called_away = async {
            _ = calls.changed().await;
            sleep(GRACE).await;
            "the provider is leaving; send the request again".to_owned()
        };
        let answer = tokio::select! {
            biased;
            reply = self.run(&provider, &request.payload, arrived) => reply,
            cause = late => Err(cause),
            cause = called_away => Err(cause),
        };
        reply(&provider.client, &request, answer.unwrap_or_else(|cause| failure_reply(UNAVAILABLE, &cause).into()));
    }

    async fn run(&self, provider: &Arc<Provider>, request: &[u8], arrived: Instant) -> Result<Bytes, String> {
        let _place = self.places.acquire().await;
        let kept = std::iter::from_fn(|| self.idle().pop()).map(|(process, _)| process).find(Process::is_alive);
        let mut process = kept.map_or_else(|| Process::start(provider), Ok)?;
        process.send(Input::Letter(Invocation::letter(request, arrived.elapsed(), provider.client.max_payload())));
        let mut is_brief = true;
        let reply = loop {
            let heard = if is_brief { timeout(BRIEF, process.next()).await.ok() } else { Some(process.next().await) };
            match heard {
                None => {
                    is_brief = false;
                    process.demand(provider.settings.threads.get());
                }
                Some(Ok(Letter { kind: kind::MODULE, body })) => match module(provider, &body).await {
                    Ok(module) => process.send(Input::Letter(Letter::new(kind::MODULE, module))),
                    Err(error) => {
                        process.send(Input::Letter(Letter::json(kind::FAREWELL, &(error.status(), error.to_string()))));
                    }
                },
                Some(Ok(letter)) => break letter.body,
                Some(Err(Farewell::Crashed(cause) | Farewell::Unfit(cause))) => {
                    return Err(format!("the provider failed: {cause}"));
                }
                Some(Err(Farewell::Crowded | Farewell::Leaving)) => {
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

async fn module(provider: &Provider, id: &[u8]) -> Result<Vec<u8>, Error> {
    let id = String::from_utf8_lossy(id).parse().map_err(|cause: &str| Error::Worker(cause.into()))?;
    store::module(&provider.client, id, provider.settings.memory).await
}
