//! What the scheduler and its workers tell each other. `P` is a stretch of results and `S` a snapshot.

use std::ops::Range;
use std::time::Duration;

/// Results as the scheduler sees them: it only measures and joins them.
pub trait Payload {
    /// The memory that they take, in bytes. This must be quick.
    fn size(&self) -> usize;

    /// Adds the results that come straight after.
    fn append(&mut self, next: Self);
}

/// A worker, from its joining to its leaving. One that comes back is a new worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId(pub(crate) u64);

/// Which microtasks a worker takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intake {
    /// Any.
    All,
    /// All but those that a worker has found [too large](Report::too_large).
    Small,
    /// Only those.
    Large,
}

/// What a worker says of itself when it joins.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Workers of one pool are alike, so no microtask is moved between them to make it faster.
    pub pool: u32,
    /// Whether it runs many microtasks at once, as a GPU does. Such a worker sizes its own share, by [`Report::room`].
    pub wide: bool,
    /// Which microtasks it takes.
    pub intake: Intake,
    /// A guess at its steps per second, which stands until it has been measured.
    pub speed: u64,
    /// How long a span should keep it busy: long beside the time that it takes to be given the next.
    pub span_time: Duration,
}

/// A place in the job's output: so many bytes into a microtask's record stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The microtask.
    pub microtask: u64,
    /// The bytes of its stream that come before.
    pub offset: u64,
}

impl Place {
    /// Where a microtask starts, which is where the one before it ends.
    pub const fn start_of(microtask: u64) -> Place {
        Place { microtask, offset: 0 }
    }
}

/// The results from one place to a later one. The microtasks that end in it are finished.
#[derive(Clone, Debug)]
pub struct Piece<P> {
    /// Its start.
    pub from: Place,
    /// Its end.
    pub to: Place,
    /// What lies between.
    pub results: P,
}

/// A snapshot, and how much of its microtask's stream had been written by then.
#[derive(Clone, Debug)]
pub struct Bookmark<S> {
    /// The snapshot.
    pub snapshot: S,
    /// The place where it was taken.
    pub place: Place,
}

/// A microtask that has been begun before.
#[derive(Clone, Debug)]
pub struct Begun<S> {
    /// Where its results have come to. What it writes again before that place must be left out.
    pub received: Place,
    /// Where to go on from. Without one it starts again.
    pub bookmark: Option<Bookmark<S>>,
}

/// The microtasks of a span, in order, until they have taken an allowance of steps. Every honest machine gives the same
/// report for it.
#[derive(Clone, Debug)]
pub struct Leg<S> {
    /// The number that its verdicts carry.
    pub case: u64,
    /// Their numbers.
    pub span: Range<u64>,
    /// Those that are not new, in order.
    pub begun: Vec<Begun<S>>,
    /// The steps.
    pub allowance: u64,
}

/// Which of its microtasks a worker may advance, so that the output waiting for its turn stays bounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Throttle {
    /// All.
    Open,
    /// Only this one, the lowest of the job that is unfinished.
    Only(u64),
    /// None.
    Closed,
}

/// What a worker is to do. Commands must reach it in order.
#[derive(Clone, Debug)]
pub enum Command<S> {
    /// Run these microtasks too, the lowest first.
    Run {
        /// Their numbers.
        span: Range<u64>,
        /// Those that are not new, in order.
        begun: Vec<Begun<S>>,
    },
    /// Give back all but so many microtasks, which is one at least.
    Shed {
        /// How many to keep.
        keep: u64,
    },
    /// Give back everything, with bookmarks for what is running.
    Evacuate,
    /// Send bookmarks for what is running, and go on.
    Snapshot,
    /// Drop the microtasks from this one on: a lower one has failed.
    Cancel(u64),
    /// Keep to this until the next such command.
    Throttle(Throttle),
    /// Drop everything: the worker is no longer counted on, and may join again.
    Dismiss,
}

/// What a worker has done since its last report. Reports may arrive twice or out of order.
#[derive(Clone, Debug)]
pub struct Report<P, S> {
    /// Counts the worker's reports from 0.
    pub sequence: u64,
    /// The time that it worked for.
    pub busy: Duration,
    /// The steps that it took in that time.
    pub steps: u64,
    /// New results. Each [begun](Begun) microtask's results start a piece of their own.
    pub pieces: Vec<Piece<P>>,
    /// The lowest microtask that ended in a failure, which one of the pieces ends with.
    pub failed: Option<u64>,
    /// Bookmarks for microtasks that it has, none past their results.
    pub bookmarks: Vec<Bookmark<S>>,
    /// Whether it answers [`Command::Snapshot`].
    pub snapshotted: bool,
    /// Microtasks that it gives back.
    pub returned: Vec<Range<u64>>,
    /// Microtasks that it gives back because they need a worker with more memory.
    pub too_large: Vec<u64>,
    /// A wide worker is given more while it has fewer unfinished microtasks than this. Another gets spans of this many
    /// at least while there are enough for all, as it runs them side by side.
    pub room: u64,
}

impl<P, S> Default for Report<P, S> {
    fn default() -> Self {
        Report {
            sequence: 0,
            busy: Duration::ZERO,
            steps: 0,
            pieces: Vec::new(),
            failed: None,
            bookmarks: Vec::new(),
            snapshotted: false,
            returned: Vec::new(),
            too_large: Vec::new(),
            room: 1,
        }
    }
}
