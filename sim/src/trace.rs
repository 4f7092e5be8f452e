//! The file that `cmmc run --trace` writes, and that a scenario replays.

use cmm_job::Job;
use cmm_runtime::TracedCosts;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// A real job's costs and sizes. It holds nothing of the program or its data.
#[derive(Serialize, Deserialize)]
pub struct Trace {
    version: u32,
    /// Steps per second, of the fastest thread.
    pub(crate) speed: u64,
    pub(crate) input_bytes: u64,
    pub(crate) snapshot_bytes: u64,
    pub(crate) rounds: u64,
    /// So many neighbouring microtasks, with their steps and their bytes of output together.
    pub(crate) stretches: Vec<(u64, u64, u64)>,
}

impl Trace {
    /// Of a job that has cost so much.
    pub fn new(job: &Job, TracedCosts { stretches, snapshot_bytes, speed, .. }: TracedCosts) -> Trace {
        let mut size = cmm_job::ByteCounter::default();
        job.write_to(&mut size).expect("counting does not fail");
        let stretches = stretches.iter().map(|stretch| (stretch.microtasks, stretch.steps, stretch.bytes)).collect();
        Trace { version: VERSION, speed, input_bytes: size.0 as u64, snapshot_bytes, rounds: job.rounds(), stretches }
    }

    /// The file's contents.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("it has only numbers") + "\n"
    }

    pub(crate) fn from_json(text: &str) -> Result<Trace, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let malformed = |error| format!("it is not what `cmmc run --trace` writes: {error}");
        match serde_json::from_str(text).map_err(malformed)? {
            Versioned { version: VERSION } => serde_json::from_str(text).map_err(malformed),
            Versioned { version } => {
                Err(format!("it has format version {version}, but this release reads only up to {VERSION}"))
            }
        }
    }
}
