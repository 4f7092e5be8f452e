//! The jobs that visitors work on. Each is read and translated once, however many they are.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use cmm_job::Job;
use cmm_protocol::parts::PartId;
use cmm_wasm::{Features, Program, RoundSettings};
use tokio::sync::OnceCell;

use crate::common::lock;
use crate::provider::cache::CachedPart;

/// What a page calls a job: the name of its program's file, without the folders.
pub(super) fn program_name(job: &Job) -> String {
    let file = job.module().module().files.iter().find(|file| !file.built_in);
    file.and_then(|file| file.name.rsplit(['/', '\\']).next()).unwrap_or("a program").chars().take(100).collect()
}

/// A job in its first round, as a tab is sent it.
pub(super) struct LoadedJob {
    pub job: Job,
    pub program: Arc<Program>,
    /// The requests that load the program and the inputs.
    pub requests: [Bytes; 2],
}

impl LoadedJob {
    pub fn new(job: Job, features: Features) -> Result<LoadedJob, cmm_wasm::TooLarge> {
        let program = Program::new(job.instance(), features)?;
        let round = program.round_request(job.instance(), &RoundSettings::of(&job), None);
        let requests = [Bytes::copy_from_slice(program.load_request()), round.into()];
        Ok(LoadedJob { job, program: Arc::new(program), requests })
    }

    fn read(parts: &[Arc<CachedPart>], features: Features) -> Result<LoadedJob, Box<dyn Error>> {
        let mut bytes = Vec::new();
        for part in parts {
            let start = bytes.len();
            bytes.try_reserve_exact(part.id.size as usize)?;
            bytes.resize(start + part.id.size as usize, 0);
            part.read_at(0, &mut bytes[start..])?;
        }
        let job = Job::from_bytes(&bytes)?;
        drop(bytes);
        Ok(LoadedJob::new(job, features)?)
    }
}

/// It is filled by the first who asks, and lasts for as long as anyone holds it.
pub(super) type SharedJob = OnceCell<Result<LoadedJob, String>>;

type Key = (Vec<PartId>, Features);

#[derive(Default)]
pub(super) struct LoadedJobs(Mutex<HashMap<Key, Weak<SharedJob>>>);

impl LoadedJobs {
    /// The job that these parts make. The cell has been filled.
    pub async fn get(&self, parts: Vec<Arc<CachedPart>>, features: Features) -> Arc<SharedJob> {
        let shared = {
            let mut jobs = lock(&self.0);
            jobs.retain(|_, job| job.strong_count() > 0);
            let entry = jobs.entry((parts.iter().map(|part| part.id).collect(), features)).or_default();
            let shared = entry.upgrade().unwrap_or_default();
            *entry = Arc::downgrade(&shared);
            shared
        };
        let read = move || LoadedJob::read(&parts, features).map_err(|error| error.to_string());
        let load = async || tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.to_string()));
        shared.get_or_init(load).await;
        shared
    }
}
