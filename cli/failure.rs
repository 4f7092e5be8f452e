//! Why a command did not succeed: an exit status and what to tell the user.

use std::fmt::Display;
use std::io;
use std::path::Path;

use cmm::internal::DriverError;
use cmm_data::read::FileError;
use cmm_job::{Explain, JobError, Spelling};
use cmm_runtime::checkpoint;

/// The exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Done = 0,
    CompileError = 1,
    /// Bad arguments, or a file that is damaged or cannot be read or written.
    Refused = 2,
    Trap = 3,
    /// A device, a server, memory or time ran out or is unavailable.
    Unavailable = 4,
    Paused = 75,
}

/// The early end of a command.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    /// Whole lines for standard error. It is empty if all has been said.
    pub message: String,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(status: Status, cause: impl Display) -> Failure {
        Failure { status, message: format!("error: {cause}\n") }
    }

    /// For a library's error, whose status is 2 or 4.
    pub fn with_status(status: u8, cause: impl Display) -> Failure {
        Failure::new(if status == Status::Refused as u8 { Status::Refused } else { Status::Unavailable }, cause)
    }

    pub fn silent(status: Status) -> Failure {
        Failure { status, message: String::new() }
    }

    pub fn refused(cause: impl Display) -> Failure {
        Failure::new(Status::Refused, cause)
    }

    pub fn reading(path: &Path, error: &io::Error) -> Failure {
        let status = if error.kind() == io::ErrorKind::OutOfMemory { Status::Unavailable } else { Status::Refused };
        Failure::new(status, format_args!("cannot read {}: {error}", path.display()))
    }

    /// A reader that has closed its pipe has all that it wants, so that is no error.
    pub fn writing(target: impl Display, error: &io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::silent(Status::Done),
            _ => Failure::refused(format_args!("cannot write {target}: {error}")),
        }
    }

    /// Adds a line.
    pub fn note(mut self, note: impl Display) -> Failure {
        self.message += &format!("{note}\n");
        self
    }
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Failure {
        Failure::refused(error.explain(Spelling::Flags))
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Failure {
        Failure::new(if error.is_out_of_memory() { Status::Unavailable } else { Status::Refused }, error)
    }
}

impl From<DriverError<Failure>> for Failure {
    fn from(error: DriverError<Failure>) -> Failure {
        match error {
            DriverError::Client(failure) => failure,
            DriverError::Checkpoint(path, checkpoint::Error::Read(error)) => Failure::reading(&path, &error),
            DriverError::OtherJob(_) => Failure::refused(error.explain(Spelling::Flags))
                .note("note: `cmmc inspect` shows that job; to start this one, name another file or remove that one"),
            _ => Failure::with_status(error.status(), error.explain(Spelling::Flags)),
        }
    }
}
