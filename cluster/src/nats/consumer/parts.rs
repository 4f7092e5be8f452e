//! How each part of a job gets to a provider that lacks it: over its link, or through the server's store.

use std::collections::HashMap;

use async_nats::Client;
use bytes::Bytes;
use cmm_protocol::discovery::Id;
use cmm_protocol::parts::PartId;
use cmm_protocol::{BULK_BYTES, ConsumerMessage, ConsumerSession, PartRequest, StoredPart};

use super::uploads::{UploadEvent, Uploader};
use crate::consumer::AnnouncedJob;
use crate::nats::jetstream::StoreError;
use crate::nats::subjects::ZoneSubjects;

/// A part goes straight to providers until it has taken this many bytes, and then through the store, so that it leaves the
/// consumer only once more. One that is no bulk is never worth storing.
const MAX_DIRECT_BYTES: usize = 256 << 10;

enum UploadState {
    /// So many bytes of it have gone straight to providers.
    NotStarted(usize),
    /// Some or all of it may be there.
    Started(Option<StoredPart>),
    Failed,
}

pub(super) struct JobParts {
    uploader: Uploader,
    job: Id,
    parts: HashMap<PartId, (Bytes, UploadState)>,
}

impl JobParts {
    pub fn new(client: &Client, zone: &ZoneSubjects, job: &AnnouncedJob) -> JobParts {
        JobParts {
            uploader: Uploader::new(client, zone.bucket(), zone.is_named()),
            job: job.id.clone(),
            parts: job.parts.iter().map(|(id, bytes)| (*id, (bytes.clone(), UploadState::NotStarted(0)))).collect(),
        }
    }

    /// Gives a provider what there is of a part. The rest follows as its [upload](JobParts::next_upload) goes on.
    pub fn answer(&mut self, request: PartRequest, session: &mut ConsumerSession) {
        let Some((bytes, state)) = self.parts.get_mut(&request.part) else { return };
        match state {
            _ if request.direct || bytes.len() < BULK_BYTES => session.send_part(request, bytes),
            UploadState::NotStarted(sent) if *sent + bytes.len() <= MAX_DIRECT_BYTES => {
                *sent += bytes.len();
                session.send_part(request, bytes);
            }
            UploadState::Failed => session.send_part(request, bytes),
            UploadState::Started(Some(stored)) => session.send(ConsumerMessage::PartStored(stored.clone())),
            UploadState::Started(None) => {}
            UploadState::NotStarted(_) => {
                *state = UploadState::Started(None);
                // No two jobs share an object, so that neither can delete or replace it under the other's providers.
                let object = format!("{}-{}", self.job, blake3::Hash::from(request.part.hash));
                self.uploader.put(request.part, object, bytes.clone());
            }
        }
    }

    /// The next part whose upload has come further or has failed.
    pub async fn next_upload(&mut self) -> Option<(PartId, Result<StoredPart, StoreError>)> {
        let (part, result) = loop {
            match self.uploader.next_event().await? {
                UploadEvent::Begun(_) => {}
                UploadEvent::Stored(stored) => break (stored.part, Ok(stored)),
                UploadEvent::Failed(part, error) => break (part, Err(error)),
            }
        };
        let state = result.as_ref().map_or(UploadState::Failed, |stored| UploadState::Started(Some(stored.clone())));
        self.parts.get_mut(&part)?.1 = state;
        Some((part, result))
    }

    /// Takes the job's parts out of the store. The result is false if some may be left there, to expire.
    pub async fn delete(self) -> bool {
        self.uploader.remove().await
    }
}
