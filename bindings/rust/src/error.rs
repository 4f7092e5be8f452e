//! Why there is no program, job or output.

use std::{fmt, io};

use cmm_job::{Explain, Spelling};
use cmm_lang::editing::Severity;
use cmm_lang::{Colour, Diagnostics};
use cmm_runtime::{RunError, checkpoint};

use crate::driver::DriverError;
use crate::{Job, TrapKind};

/// Why a call has failed.
///
/// ```
/// let job = cmm::compile("<<1;\n<<6 / rangeLowerBound;")?.job().range(-3..3).build()?;
/// let Err(cmm::Error::Trap(trap)) = job.run(&cmm::Options::new()) else { panic!() };
/// assert_eq!((trap.kind(), trap.line(), trap.microtask()), (&cmm::TrapKind::DivisionByZero, 2, 3));
/// # Ok::<(), cmm::Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source has mistakes.
    #[error(transparent)]
    Compile(Box<CompileError>),
    /// An input or an option is refused, stored bytes are damaged, or the output does not fit what was asked of it.
    #[error("{0}")]
    Refused(String),
    /// A microtask has broken a rule or passed a limit.
    #[error(transparent)]
    Trap(Box<Trap>),
    /// A device, a server or memory is missing or has run out. Another attempt may succeed.
    #[error("{0}")]
    Unavailable(String),
    /// A file cannot be read or written, or the receiver of a stream has given this error.
    #[error(transparent)]
    Io(io::Error),
    /// The [timeout](crate::Options::timeout) has run out.
    #[error("the timeout has run out")]
    Timeout,
    /// The run was [cancelled](crate::Control::cancel).
    #[error("the job was cancelled")]
    Cancelled,
    /// The run was [paused](crate::Control::pause). This job goes on from where it stopped.
    #[error("the job is paused")]
    Paused(Box<Job>),
}

impl Error {
    pub(crate) fn refused(cause: impl fmt::Display) -> Error {
        Error::Refused(cause.to_string())
    }

    pub(crate) fn out_of_memory(what: &str) -> Error {
        Error::Unavailable(format!("this machine is out of memory for {what}"))
    }

    pub(crate) fn of_file(path: &std::path::Path, error: &io::Error) -> Error {
        Error::Io(io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }
}

#[doc(hidden)]
impl From<DriverError<Error>> for Error {
    fn from(error: DriverError<Error>) -> Error {
        match error {
            DriverError::Client(error) => error,
            DriverError::Checkpoint(path, checkpoint::Error::Read(error) | checkpoint::Error::Write(error)) => {
                Error::of_file(&path, &error)
            }
            DriverError::Run(RunError::Timeout(_)) => Error::Timeout,
            DriverError::Run(RunError::Cancelled) => Error::Cancelled,
            _ if error.status() == 2 => Error::Refused(error.explain(Spelling::Keywords)),
            _ => Error::Unavailable(error.explain(Spelling::Keywords)),
        }
    }
}

/// The mistakes in a source. It is shown as `cmmc check` shows them.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CompileError {
    message: String,
    file: String,
    line: u32,
}

impl CompileError {
    pub(crate) fn new(diagnostics: &Diagnostics) -> CompileError {
        let first = diagnostics.list().iter().find(|diagnostic| diagnostic.severity == Severity::Error);
        let place = first.map(|first| (diagnostics.file(first.span), first.span.start));
        let (file, line) = place.map(|(file, offset)| (file.name().to_owned(), file.line(offset))).unwrap_or_default();
        CompileError { message: diagnostics.render(Colour::Never).trim_end().to_owned(), file, line }
    }

    /// The file of the first mistake. That of a text is `source`.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line of the first mistake, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }
}

/// The end of the lowest microtask that has broken a rule. It is the same on every engine, and is shown with its calls.
/// If the program was compiled here, the values of the variables in its line are shown too.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Trap {
    pub(crate) trap: cmm_vm::Trap,
    pub(crate) microtask: u64,
    pub(crate) message: String,
}

impl Trap {
    /// What has gone wrong.
    pub fn kind(&self) -> &TrapKind {
        &self.trap.kind
    }

    /// The file of the innermost call.
    pub fn file(&self) -> &str {
        self.trap.stack.frames.first().map_or("", |frame| &frame.file)
    }

    /// Its line, from 1, or 0 if the module does not say.
    pub fn line(&self) -> u32 {
        self.trap.stack.frames.first().map_or(0, |frame| frame.line)
    }

    /// The microtask's number, which [`JobBuilder::only`](crate::JobBuilder::only) takes.
    pub fn microtask(&self) -> u64 {
        self.microtask
    }
}
