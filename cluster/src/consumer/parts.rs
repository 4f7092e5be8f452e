//! A job in parts, each known by its hash, and how each gets to a provider that lacks it.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use async_nats::Client;
use bytes::Bytes;
use cmm_runtime::Job;
use tokio::task::JoinSet;

use super::uploads::Uploads;
use crate::Error;
use crate::letter::{Letter, MOST_PARTS, PartId, Stored, kind};
use crate::subjects::{Id, Zone};

/// A module or array of this many bytes is a part of its own, which other jobs can share.
const LEAST_PART: usize = 1 << 10;

/// Larger parts go through the store, so that they leave the consumer once however many providers need them.
const MOST_DIRECT: usize = 256 << 10;

enum Whereabouts {
    Here,
    Uploading,
    Stored,
    /// The store has refused it.
    Refused,
}

pub(super) struct Parts {
    store: Arc<Uploads>,
    job: Id,
    /// In order. Joined, they are the stored job.
    list: Vec<PartId>,
    parts: HashMap<PartId, (Bytes, Whereabouts)>,
    uploads: JoinSet<(PartId, Result<(), Error>)>,
}

/// Starts a new part at each large write, which is how a job writes its module and each array.
#[derive(Default)]
struct Cutter {
    parts: Vec<Vec<u8>>,
    was_large: bool,
}

impl Write for Cutter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_large = bytes.len() >= LEAST_PART;
        let cuts = (std::mem::replace(&mut self.was_large, is_large) || is_large) && self.parts.len() < MOST_PARTS;
        if cuts || self.parts.is_empty() {
            self.parts.push(Vec::new());
        }
        let last = self.parts.len() - 1;
        self.parts[last].try_reserve(bytes.len())?;
        self.parts[last].write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Parts {
    pub fn new(client: &Client, zone: &Zone, id: &Id, job: &Job) -> Result<Parts, Error> {
        let mut cutter = Cutter::default();
        job.write_to(&mut cutter).map_err(|cause| Error::System { what: "the job cannot be sent", cause })?;
        let list: Vec<_> = cutter.parts.iter().map(|bytes| PartId::of(bytes)).collect();
        let parts = list.iter().zip(cutter.parts).map(|(id, bytes)| (*id, (bytes.into(), Whereabouts::Here))).collect();
        let store = Arc::new(Uploads::new(client, zone));
        Ok(Parts { store, job: id.clone(), list, parts, uploads: JoinSet::new() })
    }

    /// The letter that opens a session.
    pub fn list(&self) -> Letter {
        Letter::json(kind::JOB, &self.list)
    }

    pub fn has(&self, id: PartId) -> bool {
        self.parts.contains_key(&id)
    }

    /// The letter that gives a provider a part, unless that must wait for an [upload](Parts::uploaded).
    pub fn letter(&mut self, id: PartId, direct: bool) -> Option<Letter> {
        let object = self.object(id);
        let (bytes, whereabouts) = self.parts.get_mut(&id)?;
        match whereabouts {
            _ if direct || bytes.len() <= MOST_DIRECT => Some(Letter::new(kind::PART, bytes.clone())),
            Whereabouts::Refused => Some(Letter::new(kind::PART, bytes.clone())),
            Whereabouts::Stored => Some(Letter::json(kind::STORED, &Stored { part: id, object })),
            Whereabouts::Uploading => None,
            Whereabouts::Here => {
                *whereabouts = Whereabouts::Uploading;
                let (store, bytes) = (Arc::clone(&self.store), bytes.clone());
                self.uploads.spawn(async move { (id, store.put(object, bytes).await) });
                None
            }
        }
    }

    /// The next part whose upload ends, if any is under way.
    pub async fn uploaded(&mut self) -> Option<(PartId, Result<(), Error>)> {
        let (id, result) = self.uploads.join_next().await?.ok()?;
        self.parts.get_mut(&id)?.1 = if result.is_ok() { Whereabouts::Stored } else { Whereabouts::Refused };
        Some((id, result))
    }

    /// Takes the job's parts out of the store. The result is false if some may be left there, to expire.
    pub async fn delete(mut self) -> bool {
        self.uploads.shutdown().await;
        self.store.remove().await
    }

    /// No two jobs share an object, so that neither can delete or replace it under the other's providers.
    fn object(&self, id: PartId) -> String {
        format!("{}-{}", self.job, blake3::Hash::from(id.hash))
    }
}
