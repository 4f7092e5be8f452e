//! Puts a worker process under its owner's limits, before it opens anything from a consumer.

use std::fs::File;
use std::io;

use crate::log::LogLine;
use crate::pipe::WorkerSettings;

/// Has the system hold the process to low priority and to its memory. The result has a line for the owner on each limit
/// that the system refuses, as macOS does the one on memory. The provider watches that anyway.
#[cfg(unix)]
pub(super) fn confine(settings: &WorkerSettings) -> Vec<LogLine> {
    use rustix::process::{self, Resource, Rlimit};

    const NICENESS: i32 = 10;
    /// The system counts each thread's whole stack, of which little is ever used.
    const STACK_BYTES: u64 = 9 << 20;
    const OTHER_THREADS: u64 = 3;

    let limit = |resource, most: u64| {
        let most = Some(most.min(process::getrlimit(resource).current.unwrap_or(i64::MAX as u64)));
        process::setrlimit(resource, Rlimit { current: most, maximum: most })
    };
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"cmmc-worker");
    // On Linux a priority is a thread's, and passes to those that it starts.
    let priority =
        process::getpriority_process(None).and_then(|now| process::setpriority_process(None, now.max(NICENESS)));
    let stacks = (settings.threads.get() as u64 + OTHER_THREADS) * STACK_BYTES;
    let memory = limit(Resource::Data, settings.memory.saturating_add(stacks));
    // A core file would leave a consumer's data on the owner's disk.
    let core_files = limit(Resource::Core, 0);
    let refusal = |outcome: rustix::io::Result<()>, text: &str| Some(format!("{text}: {}", outcome.err()?));
    let lines = [
        refusal(priority, "the system does not lower a worker's priority").map(LogLine::Warning),
        refusal(memory, "a worker's memory is only checked ten times a second, as the system does not limit it")
            .map(LogLine::Note),
        refusal(core_files, "the system does not turn a worker's core files off").map(LogLine::Warning),
    ];
    lines.into_iter().flatten().collect()
}

/// The provider starts the process at low priority, and watches its memory.
#[cfg(windows)]
pub(super) fn confine(_: &WorkerSettings) -> Vec<LogLine> {
    Vec::new()
}

/// Gives the pipe to the provider, and turns standard output into standard error: whatever a device's driver prints must
/// not pass for a message.
#[cfg(unix)]
pub(super) fn take_output_pipe() -> io::Result<File> {
    let pipe = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(pipe.into())
}

#[cfg(windows)]
#[allow(unsafe_code, reason = "the standard library cannot redirect the C library's standard output")]
pub(super) fn take_output_pipe() -> io::Result<File> {
    let pipe = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?;
    // SAFETY: it takes no pointer. It closes only the first handle of the pipe, which nothing else owns or has borrowed, as
    // `Stdout` asks the system for its handle at each use.
    match unsafe { libc::dup2(2, 1) } {
        0 => Ok(pipe.into()),
        _ => Err(io::Error::other("its standard output cannot be redirected")),
    }
}
