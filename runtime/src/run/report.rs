//! What a run tells its caller, while it goes and when it ends.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use cmm_vm::Trap;

use crate::results::Failure;
use crate::{Engine, FeedError, Job, JobError, Output, State};

/// Receives what a run gives. It is called only on the thread that started the run.
pub trait Sink {
    /// The next output, in the job's order. Reduced rows are held back until the run ends or is saved, so that a job
    /// that traps delivers none.
    fn output(&mut self, output: Output<'_>) -> io::Result<()>;

    /// The round that the calls after this one belong to. Before the last, output holds only debug items.
    fn round(&mut self, _round: u64) {}

    /// Something that the user should know, though the run goes on.
    fn warning(&mut self, _warning: &Warning) {}

    /// How far the job has come, some twenty times a second.
    fn progress(&mut self, _progress: &Progress) {}

    /// A state to keep, [if they were asked for](crate::Options::save_every). Exactly the output before it has been given.
    fn save(&mut self, _state: &State) -> io::Result<()> {
        Ok(())
    }
}

/// How far a job has come, earlier runs included.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The round that it is in, from 0.
    pub round: u64,
    /// All that it has.
    pub rounds: u64,
    /// The microtasks of this round that have ended.
    pub finished: u64,
    /// All that the round runs.
    pub microtasks: u64,
    /// The steps taken.
    pub steps: u64,
}

/// Something that changes a run's speed, but not its results.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum Warning {
    #[error(transparent)]
    Kernel(cmm_gpu::Fallback),
    #[error("the job goes on without {device}: {cause}")]
    DeviceFailed { device: String, cause: cmm_gpu::Error },
    #[error("the job runs on the interpreter, which is slower: {0}")]
    JitFailed(String),
    #[error("this machine is short of memory, so fewer microtasks run at once")]
    ShortOfMemory,
    #[error("there is no memory for a snapshot of microtask {microtask}, so a pause or a move loses its work")]
    Unsaved { microtask: u64 },
    #[error(
        "most of this job's time goes into starting microtasks and folding their output; --grain {better} would be \
         faster, but it changes the results: each microtask then covers {better} items, and draws other random numbers"
    )]
    SmallGrain { better: u64 },
    #[error("provider {name} {cause}")]
    Provider { name: String, cause: String },
    /// About the server, or the providers as a whole.
    #[error("{0}")]
    Fleet(String),
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every microtask has finished.
    Done,
    /// A microtask has trapped, and all lower ones have finished.
    Trapped {
        /// Its number.
        microtask: u64,
        /// What happened, and where.
        trap: Box<Trap>,
    },
    /// It was asked to pause.
    Paused,
}

/// What one engine did in this run. Work that a trap made needless, or that lanes had to start again, is included.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EngineStats {
    /// The engine's name, followed by its device's in brackets if it has one.
    pub name: String,
    /// The microtasks that ended on it.
    pub microtasks: u64,
    /// The steps that it took.
    pub steps: u64,
    /// How long it worked, in all its threads together.
    pub busy: Duration,
}

/// The work done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The steps of the whole job, earlier runs included. After a trap: of that microtask and those below it.
    pub steps: u64,
    /// The engines of this machine that took part.
    pub engines: Vec<EngineStats>,
    /// What lanes did, if the JIT took part on one of its threads.
    pub lanes: Option<super::LaneStats>,
    /// The microtasks that ended on each provider that took part, by its name.
    pub providers: BTreeMap<String, u64>,
    /// How many times a running microtask went from one engine or provider to another.
    pub moved: u64,
}

/// The end of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// The work done.
    pub stats: Stats,
    /// Where the job stands.
    pub state: State,
}

/// Why a run has no outcome.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum RunError {
    /// The sink gave this error.
    #[error(transparent)]
    Sink(io::Error),
    #[error("the reduced rows cannot be kept in a temporary file: {0}")]
    Spool(io::Error),
    #[error("the state to resume from is of another job")]
    ForeignState,
    #[error("the program outputs a text, which --reduce cannot fold")]
    ReducedText,
    #[error(
        "microtask {microtask} outputs part of a row: its last has {values} of {columns} values. \
         --reduce needs whole rows, so check --columns: it counts only what the program outputs, and the names of \
         --each are added by themselves"
    )]
    PartialRow { microtask: u64, values: usize, columns: usize },
    #[error(
        "microtask {microtask} outputs part of a row: its last has {values} of {columns} values. \
         Named columns need whole rows from each microtask, so give --columns a name for each value of a row, or \
         only their number"
    )]
    PartialNamedRow { microtask: u64, values: usize, columns: usize },
    #[error("there are no rows to reduce{of}: over none, only sum and count have a value")]
    NoRows { of: String },
    #[error("the output of round {round} cannot become the input `{name}`: {cause}")]
    Feed { round: u64, name: String, cause: FeedError },
    #[error(transparent)]
    NextRound(JobError),
    #[error("{name} is `{}`, but must be one of {choices}", value.escape_debug())]
    Environment { name: &'static str, value: String, choices: String },
    #[error("--device does not apply to the engine {0}")]
    DeviceWithCpuEngine(Engine),
    #[error("--profile works on the CPU: use it with the engine auto, interp or jit, and without --device")]
    ProfileOnDevice,
    #[error("--profile counts on this machine only: use it without --server")]
    ProfileWithFleet,
    #[error("no provider can run microtask {microtask}: {cause}")]
    Unrunnable { microtask: u64, cause: String },
    #[error("timeout: the job did not finish within {0:?}")]
    Timeout(Duration),
    #[error("the job was cancelled")]
    Cancelled,
    #[error("this machine is out of memory for microtask {microtask}, even with nothing else running")]
    OutOfMemory { microtask: u64 },
    #[error("this machine is out of memory for reducing {columns} columns")]
    RowTooWide { columns: usize },
    #[error("a thread cannot be started: {0}")]
    Thread(io::Error),
    #[error("the JIT is not available: {0}")]
    Jit(String),
    #[error("there is no OpenCL device {number}: this machine has {count}, numbered from 0")]
    NoSuchDevice { number: usize, count: usize },
    #[error("no OpenCL device was found")]
    NoDevice,
    #[error(transparent)]
    Device(#[from] cmm_gpu::Error),
}

impl RunError {
    /// Whether the cause lies outside the job, so that another attempt may succeed.
    pub fn may_pass(&self) -> bool {
        matches!(self, RunError::Sink(_) | RunError::Spool(_)) || self.status() == 4
    }

    /// The exit status on the command line: 2 if the job or a file is at fault, 4 if something ran out or is missing.
    pub fn status(&self) -> u8 {
        use RunError::*;
        match self {
            Sink(_) | Spool(_) | ForeignState | ReducedText | PartialRow { .. } | NoRows { .. } => 2,
            Feed { cause: FeedError::OutOfMemory, .. } => 4,
            Feed { .. } | NextRound(_) | DeviceWithCpuEngine(_) | ProfileOnDevice | ProfileWithFleet => 2,
            Environment { .. } | PartialNamedRow { .. } => 2,
            Timeout(_) | Cancelled | OutOfMemory { .. } | RowTooWide { .. } | Thread(_) | Jit(_) => 4,
            NoSuchDevice { .. } | NoDevice | Device(_) | Unrunnable { .. } => 4,
        }
    }
}

impl Outcome {
    /// Of a job that has ended.
    pub(super) fn at_end(job: &Job, failure: Option<&Failure>) -> Result<Outcome, RunError> {
        match failure.cloned() {
            None => Ok(Outcome::Done),
            Some(Failure::Trap { microtask, trap }) => Ok(Outcome::Trapped { microtask, trap }),
            Some(Failure::Text) => Err(RunError::ReducedText),
            Some(Failure::PartialRow { microtask, values }) => {
                let columns = job.microtask_row_width();
                Err(match job.is_reduced() {
                    true => RunError::PartialRow { microtask, values, columns },
                    false => RunError::PartialNamedRow { microtask, values, columns },
                })
            }
            Some(Failure::NoRows { combination }) => {
                let values = if job.is_overall() { Vec::new() } else { job.assignments(combination) };
                let mut of = if values.is_empty() { String::new() } else { format!(" for {}", values.join(", ")) };
                if job.rounds() > 1 {
                    of += &format!(" in round {}", job.round());
                }
                Err(RunError::NoRows { of })
            }
        }
    }
}
