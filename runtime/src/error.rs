//! Why a run has no outcome.

use std::time::Duration;
use std::{fmt, io};

use cmm_job::results::FeedError;
use cmm_job::{Engine, Explain, Job, JobError, Spelling};
use cmm_vm::device::DeviceError;

/// Why a run has no outcome.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum RunError {
    /// The sink gave this error.
    Sink(io::Error),
    Spool(io::Error),
    ReducedText,
    PartialRow {
        microtask: u64,
        values: usize,
        columns: usize,
    },
    PartialNamedRow {
        microtask: u64,
        values: usize,
        columns: usize,
    },
    NoRows {
        of: String,
    },
    NoValues {
        name: String,
        of: String,
    },
    NanInHistogram {
        of: String,
    },
    ShapesDiffer(String),
    TooManyElements {
        name: String,
        limit: usize,
    },
    PassesDiffer,
    Feed {
        round: u64,
        name: String,
        cause: FeedError,
    },
    NextRound(JobError),
    Environment {
        name: &'static str,
        value: String,
        choices: String,
    },
    DeviceWithCpuEngine(Engine),
    ProfileOnDevice,
    ProfileWithProviders,
    Unrunnable {
        microtask: u64,
        cause: String,
    },
    /// The providers that the run depends on cannot be reached, for this reason.
    Unreachable(String),
    Timeout(Duration),
    Cancelled,
    OutOfMemory {
        microtask: u64,
    },
    RowTooWide {
        columns: usize,
    },
    Thread(io::Error),
    Jit(String),
    Device(DeviceError),
}

impl Explain for RunError {
    fn explain(&self, spelling: Spelling) -> String {
        use RunError::*;
        let [reduce, columns, each, device, profile] =
            ["reduce", "columns", "each", "device", "profile"].map(|name| spelling.option(name));
        match self {
            Sink(error) => error.to_string(),
            Spool(error) => format!("the reduced rows cannot be kept in a temporary file: {error}"),
            ReducedText => format!("the program outputs a text, which {reduce} cannot fold"),
            PartialRow { microtask, values, columns: width } => format!(
                "microtask {microtask} outputs part of a row: its last has {values} of {width} values. {reduce} needs \
                 whole rows, so check {columns}: it counts only what the program outputs, and the names of {each} are \
                 added by themselves"
            ),
            PartialNamedRow { microtask, values, columns: width } => format!(
                "microtask {microtask} outputs part of a row: its last has {values} of {width} values. Named columns \
                 need whole rows from each microtask, so give {columns} a name for each value of a row, or only their \
                 number"
            ),
            NoRows { of } => format!("there are no rows to reduce{of}: over none, only sum and count have a value"),
            NoValues { name, of } => {
                format!("`{name}` has no values to reduce{of}: over none, only sum, count and hist have one")
            }
            NanInHistogram { of } => {
                format!("a value{of} is NaN, which lies neither in a histogram nor below or above it")
            }
            ShapesDiffer(name) => {
                format!("`{name}` has not had one shape throughout, which it needs to be folded element by element")
            }
            TooManyElements { name, limit } => {
                format!("`{name}` has more than {limit} elements, the most that {reduce} folds")
            }
            PassesDiffer => {
                "a quantile has not become exact, as microtasks gave other values when they were run again".into()
            }
            Feed { round, name, cause } => {
                format!("the output of round {round} cannot become the input `{name}`: {cause}")
            }
            NextRound(error) => error.explain(spelling),
            Environment { name, value, choices } => {
                format!("{name} is `{}`, but must be one of {choices}", value.escape_debug())
            }
            DeviceWithCpuEngine(engine) => format!("{device} does not apply to the engine {engine}"),
            ProfileOnDevice => {
                format!("{profile} works on the CPU: use it with the engine auto, interp or jit, and without {device}")
            }
            ProfileWithProviders => format!("{profile} counts on this machine only: use it without providers"),
            Unreachable(cause) => cause.clone(),
            Unrunnable { microtask, cause } => format!("no provider can run microtask {microtask}: {cause}"),
            Timeout(timeout) => format!("timeout: the job did not finish within {timeout:?}"),
            Cancelled => "the job was cancelled".to_owned(),
            OutOfMemory { microtask } => {
                format!("this machine is out of memory for microtask {microtask}, even with nothing else running")
            }
            RowTooWide { columns } => format!("this machine is out of memory for reducing {columns} columns"),
            Thread(error) => format!("a thread cannot be started: {error}"),
            Jit(cause) => format!("the JIT is not available: {cause}"),
            Device(error) => error.to_string(),
        }
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.explain(Spelling::default()))
    }
}

impl std::error::Error for RunError {}

impl RunError {
    pub(crate) fn feeding(job: &Job, cause: FeedError) -> RunError {
        let name = job.feeds().map_or("", |(name, _)| name).to_owned();
        RunError::Feed { round: job.round(), name, cause }
    }

    /// Whether the cause lies outside the job, so that another attempt may succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self, RunError::Sink(_) | RunError::Spool(_)) || self.status() == 4
    }

    /// The exit status on the command line: 2 if the job or a file is at fault, 4 if something ran out or is missing.
    pub fn status(&self) -> u8 {
        use RunError::*;
        match self {
            Sink(_) | Spool(_) | ReducedText | PartialRow { .. } | PartialNamedRow { .. } | NoRows { .. } => 2,
            NoValues { .. } | NanInHistogram { .. } | ShapesDiffer(_) | TooManyElements { .. } => 2,
            Feed { cause: FeedError::OutOfMemory, .. } | PassesDiffer => 4,
            Feed { .. } | NextRound(_) | DeviceWithCpuEngine(_) | ProfileOnDevice | ProfileWithProviders => 2,
            Environment { .. } => 2,
            Timeout(_) | Cancelled | OutOfMemory { .. } | RowTooWide { .. } | Thread(_) | Jit(_) => 4,
            Device(_) | Unrunnable { .. } | Unreachable(_) => 4,
        }
    }
}
