//! Who is on the server: each provider and consumer answers for itself.

use std::time::Duration;

use bytes::Bytes;
use cmm_protocol::status::{JobStatus, ProviderStatus, StatusReply};
use futures_util::StreamExt;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use crate::error::Error;
use crate::server::{ServerConnection, confirm, publish, subscribe};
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
