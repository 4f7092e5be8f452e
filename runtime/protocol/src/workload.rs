//! What the protocol needs to know of results and snapshots. A real job has real ones, and the simulator only sizes.

use cmm_scheduler::{Digest, Payload, WorkerReport};

/// A kind of job.
pub trait Workload {
    /// The results of consecutive microtasks.
    type Results: Payload;
    /// The state of a microtask that has not ended.
    type Snapshot: Clone;

    /// The steps that the snapshot's microtask has taken.
    fn snapshot_steps(snapshot: &Self::Snapshot) -> u64;

    /// The bytes that a snapshot takes on the network.
    fn snapshot_size(snapshot: &Self::Snapshot) -> usize;

    /// A hash that is equal for two reports of a work unit exactly if they say the same.
    fn digest(report: &Report<Self>) -> Digest;
}

/// A worker's report on a workload.
pub type Report<W> = WorkerReport<<W as Workload>::Results, <W as Workload>::Snapshot>;

/// The bytes of all snapshots in a report.
pub(crate) fn snapshot_bytes<W: Workload>(report: &Report<W>) -> usize {
    report.resume_points.iter().map(|point| W::snapshot_size(&point.snapshot)).fold(0, usize::saturating_add)
}
