//! Submitted modules, which stay in the server's object store.

use std::time::Duration;

use async_nats::Client;
use async_nats::jetstream::object_store::{GetErrorKind, ObjectMetadata, ObjectStore};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::error::Error;
use crate::module_id::{MAX_MODULE_BYTES, ModuleId};
use crate::nats::chunks::{self, chunk_bytes};
use crate::nats::jetstream::{self, StoreError};
use crate::nats::{Server, unless_refused};

const MODULES: &str = "cmm-modules";

/// How long the next chunk may take.
const TIMEOUT: Duration = Duration::from_secs(10);

impl Server {
    /// Stores a module's bytes for good.
    pub async fn submit(&mut self, id: ModuleId, bytes: &[u8]) -> Result<(), Error> {
        unless_refused(&mut self.events, async {
            // Storing it again would pull it from under those who are reading it.
            match module(&self.client, id, MAX_MODULE_BYTES).await {
                Err(Error::UnknownModule(..) | Error::DamagedModule(_) | Error::Store(StoreError::Other(_))) => {
                    Ok(put_module(&self.client, id, bytes).await?)
                }
                found => found.map(drop),
            }
        })
        .await
    }

    /// The bytes that were submitted with this id.
    pub async fn module(&mut self, id: ModuleId) -> Result<Vec<u8>, Error> {
        unless_refused(&mut self.events, module(&self.client, id, MAX_MODULE_BYTES)).await
    }
}

pub(crate) async fn module(client: &Client, id: ModuleId, max_bytes: u64) -> Result<Vec<u8>, Error> {
    match get_module(client, id, max_bytes.min(MAX_MODULE_BYTES)).await? {
        None => Err(Error::UnknownModule("the server", id)),
        Some(bytes) if blake3::hash(&bytes) != id.0 => Err(Error::DamagedModule(id)),
        Some(bytes) => Ok(bytes),
    }
}

async fn bucket(client: &Client) -> Result<ObjectStore, StoreError> {
    async_nats::jetstream::new(client.clone()).get_object_store(MODULES).await.map_err(StoreError::other)
}

async fn put_module(client: &Client, id: ModuleId, mut bytes: &[u8]) -> Result<(), StoreError> {
    jetstream::make_bucket(client, MODULES, Duration::ZERO, jetstream::REPLICAS).await?;
    let probe = bytes[..bytes.len().min(chunk_bytes(client))].to_vec();
    let metadata = ObjectMetadata { name: id.to_string(), chunk_size: Some(chunk_bytes(client)), ..Default::default() };
    let Err(error) = bucket(client).await?.put(metadata, &mut bytes).await else { return Ok(()) };
    // The library does not say why, but one more chunk shows it.
    let subject = chunks::subject(MODULES, &id.to_string(), "probe");
    jetstream::publish(client, subject.clone(), probe.into()).await?;
    jetstream::purge(client, MODULES, &subject).await?;
    Err(StoreError::other(error))
}

async fn get_module(client: &Client, id: ModuleId, max_bytes: u64) -> Result<Option<Vec<u8>>, StoreError> {
    if !jetstream::has_bucket(client, MODULES).await? {
        return Ok(None);
    }
    let bucket = bucket(client).await?;
    let mut object = match timeout(TIMEOUT, bucket.get(id.to_string())).await.map_err(|_| StoreError::Timeout)? {
        Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(None),
        found => found.map_err(StoreError::other)?,
    };
    let mut bytes = Vec::new();
    while bytes.len() < object.info().size {
        let read = timeout(TIMEOUT, object.read_buf(&mut bytes)).await.map_err(|_| StoreError::Timeout)?;
        if read.map_err(StoreError::other)? == 0 {
            break;
        }
        if bytes.len() as u64 > max_bytes {
            return Err(StoreError::other(format!("the module is larger than {max_bytes} bytes")));
        }
    }
    Ok(Some(bytes))
}
