//! A simulated job's results and snapshots, which are only sizes.

use cmm_protocol::{Report, Workload};
use cmm_scheduler::{Digest, Payload};

/// The workload of every simulated job.
pub(super) struct Simulated;

#[derive(Clone)]
pub(super) struct Results {
    pub bytes: f64,
    /// 0 if they are right. Two providers that lie never tell the same lie.
    pub lie: u64,
}

#[derive(Clone)]
pub(super) struct Snapshot {
    /// Those that its microtask has taken.
    pub steps: f64,
    pub bytes: f64,
    /// As for results.
    pub lie: u64,
}

impl Payload for Results {
    fn size(&self) -> usize {
        // The scheduler adds sizes up, and compares them only with limits far below this.
        self.bytes.min((1_u64 << 40) as f64) as usize
    }

    fn append(&mut self, next: Results) {
        self.bytes += next.bytes;
    }
}

impl Workload for Simulated {
    type Results = Results;
    type Snapshot = Snapshot;

    fn snapshot_steps(snapshot: &Snapshot) -> u64 {
        snapshot.steps as u64
    }

    fn snapshot_size(snapshot: &Snapshot) -> usize {
        snapshot.bytes as usize
    }

    fn digest(report: &Report<Simulated>) -> Digest {
        let in_results = report.chunks.iter().map(|chunk| chunk.results.lie);
        let lie = in_results.chain(report.resume_points.iter().map(|point| point.snapshot.lie)).max().unwrap_or(0);
        let mut digest = Digest::default();
        digest[..8].copy_from_slice(&lie.to_le_bytes());
        digest
    }
}

/// The bytes of a report's results, and of its snapshots.
pub(super) fn bytes_of(report: &Report<Simulated>) -> (f64, f64) {
    let results = report.chunks.iter().fold(0.0, |sum, chunk| sum + chunk.results.bytes);
    (results, report.resume_points.iter().fold(0.0, |sum, point| sum + point.snapshot.bytes))
}
