//! How each part of a job gets to a provider that lacks it: over its link, or through the server's store.

use std::collections::HashMap;
use std::sync::Arc;

use async_nats::Client;
use bytes::Bytes;
use cmm_job::Job;
use cmm_protocol::ConsumerMessage;
use cmm_protocol::discovery::Id;
use cmm_protocol::parts::{self, PartId};
use tokio::task::JoinSet;

use super::uploads::ObjectUploader;
use crate::error::Error;
use crate::subjects::ZoneSubjects;

/// Larger parts go through the store, so that they leave the consumer once however many providers need them.
const MAX_DIRECT_BYTES: usize = 256 << 10;

enum UploadState {
    NotStarted,
    Uploading,
    Stored,
    /// The store has refused it.
    Refused,
}

pub(super) struct JobParts {
    uploader: Arc<ObjectUploader>,
    job: Id,
    /// In order.
    ids: Arc<[PartId]>,
    parts: HashMap<PartId, (Bytes, UploadState)>,
    uploads: JoinSet<(PartId, Result<(), Error>)>,
}

impl JobParts {
    pub fn new(client: &Client, zone: &ZoneSubjects, id: &Id, job: &Job) -> Result<JobParts, Error> {
        let parts = parts::split(job).map_err(|cause| Error::System { what: "the job cannot be sent", cause })?;
        Ok(JobParts {
            uploader: Arc::new(ObjectUploader::new(client, zone)),
            job: id.clone(),
            ids: parts.iter().map(|(id, _)| *id).collect(),
            parts: parts.into_iter().map(|(id, bytes)| (id, (bytes, UploadState::NotStarted))).collect(),
            uploads: JoinSet::new(),
        })
    }

    pub fn ids(&self) -> Arc<[PartId]> {
        Arc::clone(&self.ids)
    }

    /// The message that gives a provider a part, unless that must wait for an [upload](JobParts::next_upload).
    pub fn message(&mut self, part: PartId, direct: bool) -> Option<ConsumerMessage> {
        // No two jobs share an object, so that neither can delete or replace it under the other's providers.
        let object = format!("{}-{}", self.job, blake3::Hash::from(part.hash));
        let (bytes, state) = self.parts.get_mut(&part)?;
        match state {
            _ if direct || bytes.len() <= MAX_DIRECT_BYTES => Some(ConsumerMessage::Part(bytes.clone())),
            UploadState::Refused => Some(ConsumerMessage::Part(bytes.clone())),
            UploadState::Stored => Some(ConsumerMessage::PartStored { part, object }),
            UploadState::Uploading => None,
            UploadState::NotStarted => {
                *state = UploadState::Uploading;
                let (uploader, bytes) = (Arc::clone(&self.uploader), bytes.clone());
                self.uploads.spawn(async move { (part, uploader.put(object, bytes).await) });
                None
            }
        }
    }

    /// The next part whose upload ends, if any is under way.
    pub async fn next_upload(&mut self) -> Option<(PartId, Result<(), Error>)> {
        let (part, result) = self.uploads.join_next().await?.ok()?;
        self.parts.get_mut(&part)?.1 = if result.is_ok() { UploadState::Stored } else { UploadState::Refused };
        Some((part, result))
    }

    /// Takes the job's parts out of the store. The result is false if some may be left there, to expire.
    pub async fn delete(mut self) -> bool {
        self.uploads.shutdown().await;
        self.uploader.remove().await
    }
}
