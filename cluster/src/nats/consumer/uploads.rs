//! Puts one job's large parts into the server's store, one after the other, and removes them however far each has come.

use std::time::{Duration, Instant};

use async_nats::Client;
use async_nats::connection::State;
use bytes::Bytes;
use cmm_protocol::StoredPart;
use cmm_protocol::parts::PartId;
use futures_util::future::try_join_all;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::nats::chunks::{self, ChunkRequests, Upload};
use crate::nats::jetstream::{self, StoreError};

/// How long a job's parts outlive a consumer that could not remove them.
const MAX_AGE: Duration = Duration::from_secs(3600);

/// How long the end of a run waits for their removal, which must follow the chunks that are on their way.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Providers fetch a part while it is stored, and hear this often how far that has come.
const PROGRESS_EVERY: Duration = Duration::from_millis(500);

/// How often an upload that has lost its server looks whether that is back.
const RECONNECT_POLL: Duration = Duration::from_millis(100);

/// What has become of an upload.
pub(super) enum UploadEvent {
    /// The store may hold something of this object from now on.
    Begun(String),
    Stored(StoredPart),
    Failed(PartId, StoreError),
}

pub(super) struct Uploader {
    client: Client,
    bucket: String,
    queue: mpsc::UnboundedSender<(Upload, Bytes)>,
    events: mpsc::UnboundedReceiver<UploadEvent>,
    task: JoinHandle<()>,
    begun: Vec<String>,
}

impl Uploader {
    /// It must be made within a runtime.
    pub fn new(client: &Client, bucket: String, is_of_zone: bool) -> Uploader {
        // Replicas keep each other up to date through a log, from which a zone's data could not be removed.
        let replicas = if is_of_zone { 1 } else { jetstream::REPLICAS };
        let ((queue, mut parts), (sender, events)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (own_client, own_bucket) = (client.clone(), bucket.clone());
        let task = tokio::spawn(async move {
            while let Some((stored @ Upload { part, .. }, bytes)) = parts.recv().await {
                if let Err(error) =
                    upload(&own_client, &own_bucket, replicas, stored, bytes, |event| _ = sender.send(event)).await
                {
                    _ = sender.send(UploadEvent::Failed(part, error));
                }
            }
        });
        Uploader { client: client.clone(), bucket, queue, events, task, begun: Vec::new() }
    }

    /// Queues a part. Its object's name must be one token of a subject, and new.
    pub fn put(&self, part: PartId, object: String, bytes: Bytes) {
        let chunk_bytes = chunks::chunk_bytes(&self.client) as u32;
        _ = self.queue.send((Upload { part, object, chunk_bytes, bytes: 0 }, bytes));
    }

    /// Nothing is lost if this is dropped unfinished.
    pub async fn next_event(&mut self) -> Option<UploadEvent> {
        let event = self.events.recv().await?;
        if let UploadEvent::Begun(object) = &event {
            self.begun.push(object.clone());
        }
        Some(event)
    }

    /// Ends all uploads, and removes what has been stored. The result is false if some may be left.
    pub async fn remove(mut self) -> bool {
        self.task.abort();
        while self.next_event().await.is_some() {}
        let Uploader { client, bucket, begun, .. } = &self;
        let Some(first) = begun.first() else { return true };
        let removal = async {
            // A purge can overtake a chunk inside the server, but another chunk cannot. A refusal shows as much.
            _ = jetstream::publish(client, chunks::subject(bucket, first, "end"), Bytes::new()).await;
            let subjects: Vec<_> = begun.iter().map(|object| chunks::subject(bucket, object, '*')).collect();
            try_join_all(subjects.iter().map(|subjects| jetstream::purge(client, bucket, subjects))).await
        };
        timeout(REMOVAL_TIMEOUT, removal).await.is_ok_and(|purged| purged.is_ok())
    }
}

async fn upload(
    client: &Client,
    bucket: &str,
    replicas: u32,
    mut stored: Upload,
    bytes: Bytes,
    tell: impl Fn(UploadEvent),
) -> Result<(), StoreError> {
    jetstream::make_bucket(client, bucket, MAX_AGE, replicas).await?;
    tell(UploadEvent::Begun(stored.object.clone()));
    let (mut requests, mut told, mut last_start) =
        (ChunkRequests::put(client, bucket, &stored, bytes.clone()), Instant::now(), 0);
    while let Some(reply) = requests.next().await {
        match reply {
            Ok((offset, chunk)) => stored.bytes = offset + chunk.len() as u64,
            // One that has been getting somewhere goes on where it broke off.
            Err(StoreError::Timeout) if std::mem::replace(&mut last_start, stored.bytes) < stored.bytes => {
                while client.connection_state() != State::Connected {
                    sleep(RECONNECT_POLL).await;
                }
                requests = ChunkRequests::put(client, bucket, &stored, bytes.clone());
            }
            Err(error) => return Err(error),
        }
        if stored.bytes == stored.part.size || told.elapsed() >= PROGRESS_EVERY {
            told = Instant::now();
            tell(UploadEvent::Stored(stored.stored()));
        }
    }
    Ok(())
}
