//! Who is on the server: each provider and consumer answers for itself.

use std::time::Duration;

use async_nats::{Client, Subscriber};
use bytes::Bytes;
use cmm_job::Name;
use cmm_protocol::status::StatusReply;
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::error::Error;
use crate::nats::subjects;
use crate::nats::{Server, confirm, publish, subscribe};
use crate::status::Status;

/// Answers are awaited until there has been none for the first of these times, or for the second in all.
const QUIET: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(3);

/// The answers to one request.
struct StatusReplies {
    answers: Subscriber,
    deadline: Instant,
}

impl StatusReplies {
    async fn ask(client: &Client) -> Result<StatusReplies, Error> {
        let inbox = client.new_inbox();
        let answers = subscribe(client, inbox.clone()).await?;
        publish(client, subjects::STATUS, Some(&inbox.into()), Bytes::new());
        Ok(StatusReplies { answers, deadline: Instant::now() + LONGEST })
    }

    async fn gather(mut self) -> Status {
        let mut status = Status::default();
        self.deadline = Instant::now() + LONGEST;
        while let Some(reply) = self.next().await {
            match reply {
                StatusReply::Provider(provider) => status.providers.push(provider),
                StatusReply::Job(job) => status.jobs.push(job),
            }
        }
        status
    }

    async fn next(&mut self) -> Option<StatusReply> {
        while let Ok(Some(message)) = timeout_at(self.deadline.min(Instant::now() + QUIET), self.answers.next()).await
            && message.status.is_none()
            && Instant::now() < self.deadline
        {
            if let Ok(reply) = serde_json::from_slice(&message.payload) {
                return Some(reply);
            }
        }
        None
    }
}

impl Server {
    /// Asks all providers and consumers how they stand.
    pub async fn status(&mut self) -> Result<Status, Error> {
        let replies = StatusReplies::ask(&self.client).await?;
        confirm(&self.client, &mut self.events).await?;
        Ok(replies.gather().await)
    }
}

/// The same without knowing whether the server allows that.
pub(crate) async fn gather(client: &Client) -> Result<Status, Error> {
    Ok(StatusReplies::ask(client).await?.gather().await)
}

/// The zones that providers serve. There is no answer if one serves the zone that is wanted, or none can be asked.
pub(super) async fn other_zones(client: Client, wanted: Name) -> Option<Vec<Name>> {
    let (mut replies, mut zones) = (StatusReplies::ask(&client).await.ok()?, Vec::new());
    while let Some(reply) = replies.next().await {
        match reply {
            StatusReply::Provider(provider) if provider.zone.as_ref() == Some(&wanted) => return None,
            StatusReply::Provider(provider) => zones.extend(provider.zone),
            StatusReply::Job(_) => {}
        }
    }
    Some(zones)
}
