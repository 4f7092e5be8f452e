//! Puts a worker process under its owner's limits, before it opens anything from a consumer.

use std::io::{self, Write};

use crate::pipe::WorkerSettings;

/// Holds the process to low priority and to its memory, and gives the pipe to its provider.
#[cfg(unix)]
pub(super) fn confine(settings: &WorkerSettings) -> io::Result<impl Write + Send + 'static> {
    use std::os::fd::AsFd;

    use rustix::process::{self, Resource, Rlimit};

    const NICENESS: i32 = 10;
    /// The system counts each thread's whole stack, of which little is ever used.
    const STACK_BYTES: u64 = 9 << 20;
    const OTHER_THREADS: u64 = 3;

    // On Linux a priority is a thread's, and passes to those that it starts.
    process::setpriority_process(None, process::getpriority_process(None)?.max(NICENESS))?;
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"cmmc-worker")?;
    let stacks = (settings.threads.get() as u64 + OTHER_THREADS) * STACK_BYTES;
    // A core file would leave a consumer's data on the owner's disk.
    for (resource, most) in [(Resource::Data, settings.memory.saturating_add(stacks)), (Resource::Core, 0)] {
        let most = Some(most.min(process::getrlimit(resource).current.unwrap_or(i64::MAX as u64)));
        process::setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    // Whatever a device's driver prints must not pass for a message.
    let pipe = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(pipe)
}

#[cfg(not(unix))]
pub(super) fn confine(_: &WorkerSettings) -> io::Result<impl Write + Send + 'static> {
    Err::<io::Sink, _>(io::Error::other("this system cannot hold a worker to its limits"))
}
