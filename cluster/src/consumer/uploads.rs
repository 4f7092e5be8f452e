//! The objects that one job puts into the server's store, and their removal, however far each has come.
//!
//! The library's `put` tells where it has written an object's chunks only once it has succeeded, so those of an upload
//! that is cut short could not be removed. This writes the same messages, on subjects that follow from the name.

use std::sync::Mutex;
use std::time::Duration;

use async_nats::Client;
use async_nats::jetstream::object_store::Config;
use async_nats::jetstream::{self, Context};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bytes::Bytes;
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::timeout;

use crate::error::Error;
use crate::store::{chunk_bytes, failed, open_or_create};
use crate::subjects::ZoneSubjects;

/// How long a job's parts outlive a consumer that could not remove them.
const MAX_AGE: Duration = Duration::from_secs(3600);

/// How long the end of a run waits for their removal, which must follow the chunks that are on their way.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct ObjectUploader {
    client: Client,
    bucket: String,
    /// The objects of which the store may hold something.
    begun: Mutex<Vec<String>>,
}

impl ObjectUploader {
    pub fn new(client: &Client, zone: &ZoneSubjects) -> ObjectUploader {
        ObjectUploader { client: client.clone(), bucket: zone.bucket(), begun: Mutex::default() }
    }

    /// Stores an object. Its name must be one token of a subject, and new.
    pub async fn put(&self, name: String, bytes: Bytes) -> Result<(), Error> {
        let config = Config { bucket: self.bucket.clone(), max_age: MAX_AGE, ..Config::default() };
        open_or_create(&self.client, config).await?;
        self.begun.lock().expect("nothing panics under this lock").push(name.clone());
        let [chunks, description] = self.subjects(&name);
        let (context, step) = (jetstream::new(self.client.clone()), chunk_bytes(&self.client));
        for chunk in bytes.chunks(step) {
            publish(&context, &chunks, bytes.slice_ref(chunk)).await?;
        }
        let (size, count) = (bytes.len(), bytes.len().div_ceil(step));
        let info = json!({ "name": name, "bucket": self.bucket, "nuid": name, "size": size, "chunks": count });
        publish(&context, &description, info.to_string().into()).await
    }

    /// Removes all that has been stored, once no upload sends any more. The result is false if some may be left.
    pub async fn remove(&self) -> bool {
        let names = self.begun.lock().expect("nothing panics under this lock").clone();
        let subjects: Vec<_> = names.iter().flat_map(|name| self.subjects(name)).collect();
        let Some(first) = subjects.first() else { return true };
        let mut context = jetstream::new(self.client.clone());
        context.set_timeout(REMOVAL_TIMEOUT);
        let removal = async {
            // A purge can overtake a chunk inside the server, but another chunk cannot. A refusal shows as much.
            _ = publish(&context, first, Bytes::new()).await;
            let stream = context.get_stream_no_info(format!("OBJ_{}", self.bucket)).await.ok()?;
            try_join_all(subjects.iter().map(|subject| stream.purge().filter(subject).into_future())).await.ok()
        };
        timeout(REMOVAL_TIMEOUT, removal).await.is_ok_and(|purged| purged.is_some())
    }

    /// Those of an object's chunks and of its description.
    fn subjects(&self, name: &str) -> [String; 2] {
        [format!("$O.{}.C.{name}", self.bucket), format!("$O.{}.M.{}", self.bucket, URL_SAFE.encode(name))]
    }
}

/// Waits until the store has taken the message.
async fn publish(context: &Context, subject: &str, payload: Bytes) -> Result<(), Error> {
    let ack = context.publish(subject.to_owned(), payload).await.map_err(failed)?;
    ack.await.map(drop).map_err(failed)
}
