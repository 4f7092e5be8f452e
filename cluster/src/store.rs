//! The server's object store: the large parts of running jobs, which expire, and submitted modules, which stay.

use std::fmt;
use std::io::Write;
use std::time::Duration;

use async_nats::Client;
use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::jetstream::object_store::{Config, GetErrorKind, ObjectMetadata, ObjectStore};
use async_nats::jetstream::{self, ErrorCode};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::error::Error;
use crate::module_id::ModuleId;
use crate::server::{ServerConnection, unless_refused};

const MODULES: &str = "cmm-modules";

/// The largest module, in bytes.
const MAX_MODULE_BYTES: u64 = 1 << 30;

const CHUNK_BYTES: usize = 512 << 10;

/// How long the next chunk may take.
const TIMEOUT: Duration = Duration::from_secs(15);

impl ServerConnection {
    /// Stores a module's bytes for good.
    pub fn submit(&mut self, module: &[u8]) -> Result<ModuleId, Error> {
        let id = ModuleId(blake3::hash(module));
        self.runtime.block_on(unless_refused(&mut self.events, async {
            // Storing it again would pull it from under those who are reading it.
            if self::module(&self.client, id, MAX_MODULE_BYTES).await.is_err() {
                put_module(&self.client, id, module).await?;
            }
            Ok(id)
        }))
    }

    /// The bytes that were submitted with this id.
    pub fn module(&mut self, id: ModuleId) -> Result<Vec<u8>, Error> {
        self.runtime.block_on(unless_refused(&mut self.events, module(&self.client, id, MAX_MODULE_BYTES)))
    }
}

pub(crate) async fn module(client: &Client, id: ModuleId, max_bytes: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match get(client, MODULES, &id.to_string(), max_bytes.min(MAX_MODULE_BYTES), &mut bytes).await? {
        None => Err(Error::UnknownModule(id)),
        Some(hash) if hash != id.0 => Err(Error::DamagedModule(id)),
        Some(_) => Ok(bytes),
    }
}

async fn put_module(client: &Client, id: ModuleId, mut bytes: &[u8]) -> Result<(), Error> {
    let bucket = open_or_create(client, Config { bucket: MODULES.into(), ..Config::default() }).await?;
    let metadata = ObjectMetadata { name: id.to_string(), chunk_size: Some(chunk_bytes(client)), ..Default::default() };
    bucket.put(metadata, &mut bytes).await.map(drop).map_err(failed)
}

pub(crate) fn chunk_bytes(client: &Client) -> usize {
    CHUNK_BYTES.min(client.max_payload())
}

/// A bucket that an administrator has made keeps its own settings.
pub(crate) async fn open_or_create(client: &Client, config: Config) -> Result<ObjectStore, Error> {
    match open(client, &config.bucket).await? {
        Some(bucket) => Ok(bucket),
        None => jetstream::new(client.clone()).create_object_store(config).await.map_err(failed),
    }
}

/// Copies an object, and gives the hash of its bytes. The result is none if there is no such object.
pub(crate) async fn get(
    client: &Client,
    bucket: &str,
    name: &str,
    max_bytes: u64,
    target: &mut (impl Write + Send),
) -> Result<Option<blake3::Hash>, Error> {
    let Some(bucket) = open(client, bucket).await? else { return Ok(None) };
    let mut object = match timeout(TIMEOUT, bucket.get(name)).await.map_err(|_| Error::Silent)? {
        Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(None),
        found => found.map_err(failed)?,
    };
    let (mut hasher, mut chunk) = (blake3::Hasher::new(), vec![0; CHUNK_BYTES]);
    while hasher.count() < object.info().size as u64 {
        let count = timeout(TIMEOUT, object.read(&mut chunk)).await.map_err(|_| Error::Silent)?.map_err(failed)?;
        if count == 0 {
            break;
        }
        if hasher.update(&chunk[..count]).count() > max_bytes {
            return Err(Error::Store(format!("the object is larger than {max_bytes} bytes")));
        }
        target.write_all(&chunk[..count]).map_err(|cause| Error::System { what: "an object cannot be kept", cause })?;
    }
    Ok(Some(hasher.finalize()))
}

async fn open(client: &Client, bucket: &str) -> Result<Option<ObjectStore>, Error> {
    let context = jetstream::new(client.clone());
    // The object store's own error does not tell a missing bucket from a missing JetStream.
    match context.get_stream(format!("OBJ_{bucket}")).await {
        Ok(_) => context.get_object_store(bucket).await.map(Some).map_err(failed),
        Err(error) => match error.kind() {
            GetStreamErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND => Ok(None),
            _ => Err(failed(error)),
        },
    }
}

pub(crate) fn failed(cause: impl fmt::Display) -> Error {
    Error::Store(cause.to_string())
}
