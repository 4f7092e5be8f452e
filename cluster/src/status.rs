//! Who is on the server: each provider and consumer answers for itself.

use std::time::Duration;

use async_nats::{Client, Message};
use bytes::Bytes;
use cmm_job::Name;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use crate::error::Error;
use crate::server::{ServerConnection, confirm, publish, reply, subscribe, to_json};
use crate::subjects;

/// Answers are awaited until there has been none for the first of these times, or for the second in all.
const QUIET: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(3);

/// All that have answered, in order of name.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The providers.
    pub providers: Vec<ProviderStatus>,
    /// The running jobs.
    pub jobs: Vec<JobStatus>,
}

/// What a provider says of itself.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProviderStatus {
    /// Its name.
    pub name: Name,
    /// Its zone, if it is in one.
    pub zone: Option<Name>,
    /// The threads that it offers.
    pub threads: usize,
    /// The steps per second of each, or of its device, under its limit on the processor.
    pub speed: u64,
    /// How many threads are busy.
    pub load: usize,
    /// How many jobs it serves.
    pub jobs: usize,
    /// Its engine.
    pub engine: Name,
    /// The bytes of memory that its jobs may take.
    pub memory: u64,
    /// False while its owner needs the machine.
    pub available: bool,
}

/// What a consumer says of its job. There is nothing of the program or its data.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobStatus {
    /// A random name, which lasts for one run.
    pub id: Name,
    /// The zone that it is kept to, if any.
    pub zone: Option<Name>,
    /// The round that it is in, from 0.
    pub round: u64,
    /// All that it has.
    pub rounds: u64,
    /// The microtasks of this round that have ended.
    pub finished: u64,
    /// All that the round runs.
    pub microtasks: u64,
    /// How many providers serve it.
    pub providers: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StatusReply {
    Provider(ProviderStatus),
    Job(JobStatus),
}

impl StatusReply {
    pub fn send(&self, client: &Client, request: Message) {
        reply(client, &request, to_json(self));
    }
}

impl ServerConnection {
    /// Asks all providers and consumers how they stand.
    pub fn status(&mut self) -> Result<Status, Error> {
        let ServerConnection { runtime, client, events } = self;
        runtime.block_on(async {
            let inbox = client.new_inbox();
            let mut answers = subscribe(client, inbox.clone()).await?;
            publish(client, subjects::STATUS, Some(&inbox.into()), Bytes::new());
            confirm(client, events).await?;
            let (mut status, last) = (Status::default(), Instant::now() + LONGEST);
            while let Ok(Some(message)) = timeout_at(last.min(Instant::now() + QUIET), answers.next()).await
                && message.status.is_none()
                && Instant::now() < last
            {
                match serde_json::from_slice(&message.payload) {
                    Ok(StatusReply::Provider(provider)) => status.providers.push(provider),
                    Ok(StatusReply::Job(job)) => status.jobs.push(job),
                    Err(_) => {}
                }
            }
            status.providers.sort_by(|one, other| one.name.cmp(&other.name));
            status.jobs.sort_by(|one, other| one.id.cmp(&other.id));
            Ok(status)
        })
    }
}
