//! What the scheduler and its workers tell each other. `P` stands for results and `S` for a snapshot.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Results as the scheduler sees them: it only measures and joins them.
pub trait Payload {
    /// The memory that they take, in bytes. This must be quick.
    fn size(&self) -> usize;

    /// The part of that which a longer span would not add to.
    fn fixed_size(&self) -> usize {
        0
    }

    /// Adds the results that come straight after.
    fn append(&mut self, next: Self);
}

/// A worker, from its joining to its leaving. One that comes back is a new worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkerId(pub u64);

/// Which microtasks a worker takes, by the memory that they need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SizeFilter {
    /// Any.
    All,
    /// All but those that a worker has found [too large](WorkerReport::too_large).
    Small,
    /// Only those that a worker has found too large.
    Large,
}

/// What a worker says of itself when it joins.
#[derive(Clone, Copy, Debug)]
pub struct WorkerProfile {
    /// Workers of one pool are alike, so no microtask is moved between them to make it faster.
    pub pool: u64,
    /// Whether it runs many microtasks at once, as a GPU does. Such a worker sizes its own share, by
    /// [`WorkerReport::capacity`].
    pub wide: bool,
    /// Which microtasks it takes.
    pub size_filter: SizeFilter,
    /// A guess at its steps per second, which stands until it has been measured.
    pub speed: u64,
    /// How long a span should keep it busy. This is long beside the time that it takes to be given the next span.
    pub span_time: Duration,
    /// The time that a command takes to reach it, and its report to come back.
    pub delay: Duration,
}

/// A position in the job's output: so many bytes into what one microtask has written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OutputPosition {
    /// The microtask.
    pub microtask: u64,
    /// The bytes of its output that come before.
    pub offset: u64,
}

impl OutputPosition {
    /// Where a microtask starts, which is where the one before it ends.
    pub const fn start_of(microtask: u64) -> OutputPosition {
        OutputPosition { microtask, offset: 0 }
    }
}

/// The results from one position to a later one. The microtasks that end in it are finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResultChunk<P> {
    /// Its start.
    pub from: OutputPosition,
    /// Its end.
    pub to: OutputPosition,
    /// What lies between.
    pub results: P,
}

/// A snapshot, and how much output its microtask had written by then.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResumePoint<S> {
    /// The snapshot.
    pub snapshot: S,
    /// The position at which it was taken.
    pub position: OutputPosition,
}

/// A microtask that has run before without finishing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartialTask<S> {
    /// How far its output has been received. What it writes again before that position must be left out.
    pub received: OutputPosition,
    /// Where to go on from. Without this it starts again.
    pub resume_point: Option<ResumePoint<S>>,
}

/// Work whose end is fixed: the microtasks of a span, in order, until they have taken an allowance of steps. Every
/// honest machine gives the same report for it, so reports can be compared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkUnit<S> {
    /// The number that its reports carry. No two units of a run have the same.
    pub id: u64,
    /// The microtasks.
    pub span: Range<u64>,
    /// Those of them that have run before, in order.
    pub partial: Vec<PartialTask<S>>,
    /// The steps.
    pub allowance: u64,
}

/// Which of its microtasks a worker may advance, so that the output waiting for its turn stays bounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Throttle {
    /// All.
    Open,
    /// Only this one, the lowest of the job that is unfinished.
    Only(u64),
    /// None.
    Closed,
}

/// What a worker is to do. Commands must reach it in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command<S> {
    /// Run these microtasks too, the lowest first.
    Run {
        /// Their numbers.
        span: Range<u64>,
        /// Those of them that have run before, in order.
        partial: Vec<PartialTask<S>>,
    },
    /// Give back all but so many microtasks, which is one at least.
    Shed {
        /// How many to keep.
        keep: u64,
    },
    /// Give back everything, with resume points for what is running.
    Evacuate,
    /// Send resume points for what is running, and go on.
    Snapshot,
    /// Drop the microtasks from this one on: a lower one has failed.
    Cancel(u64),
    /// Keep to this until the next such command.
    Throttle(Throttle),
    /// Drop everything and leave: the worker has reported on work that it does not have.
    Dismiss,
}

/// What a worker has done since its last report. Reports must reach the scheduler in order, and once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerReport<P, S> {
    /// The time that it worked for.
    pub busy: Duration,
    /// The steps that it took in that time.
    pub steps: u64,
    /// New results. Those of each [partial task](PartialTask) start a chunk of their own.
    pub chunks: Vec<ResultChunk<P>>,
    /// The lowest microtask that ended in a failure, which one of the chunks ends with.
    pub failed: Option<u64>,
    /// Resume points for microtasks that it has, none past their results.
    pub resume_points: Vec<ResumePoint<S>>,
    /// Whether it answers [`Command::Snapshot`].
    pub snapshotted: bool,
    /// Microtasks that it gives back.
    pub returned: Vec<Range<u64>>,
    /// Microtasks that it gives back because they need a worker with more memory.
    pub too_large: Vec<u64>,
    /// How many microtasks it runs side by side. A wide worker is given more while it has fewer than this. Another
    /// gets spans of at least this many, while there are enough for all.
    pub capacity: u64,
}

/// Why a worker has made snapshots that come apart from its reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SnapshotOccasion {
    /// They answer [`Command::Snapshot`].
    Asked,
    /// They are its first, so nobody knew what they would cost.
    First,
    /// It has worked for many times as long as its last ones took.
    Interval,
}

impl<P, S> WorkerReport<P, S> {
    /// How many microtasks end in it.
    pub fn finished(&self) -> u64 {
        let counts = self.chunks.iter().map(|chunk| chunk.to.microtask.saturating_sub(chunk.from.microtask));
        counts.fold(0, u64::saturating_add)
    }
}

impl<P, S> Default for WorkerReport<P, S> {
    fn default() -> Self {
        WorkerReport {
            busy: Duration::ZERO,
            steps: 0,
            chunks: Vec::new(),
            failed: None,
            resume_points: Vec::new(),
            snapshotted: false,
            returned: Vec::new(),
            too_large: Vec::new(),
            capacity: 1,
        }
    }
}
