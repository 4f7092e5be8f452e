//! Ends the process on time, whatever its main thread is waiting for.
//!
//! The runtime stops a job by itself. But compiling, reading a pipe and writing to one can block without end, and
//! nothing needs tidying there: files in the making have no name yet.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use cmm_runtime::Control;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::console;
use crate::failure::{Failure, Result, Status};

/// How long after the deadline the main thread has to end by itself.
const GRACE: Duration = Duration::from_millis(400);

/// How long a last message may wait for standard error.
const LAST_WORDS: Duration = Duration::from_millis(200);

const POLL: Duration = Duration::from_millis(10);

/// Ends the process at once. It skips C's exit handlers, which would take a GPU driver apart under its own threads.
pub fn exit(status: Status) -> ! {
    signal_hook::low_level::exit(status as i32)
}

/// Makes a write past `ulimit -f` fail as on a full disk, where it would otherwise kill the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
}

/// Watches the clock and, once there is a checkpoint, the signals.
pub struct Watchdog {
    shared: Arc<Shared>,
}

struct Shared {
    started: Instant,
    timeout: Option<Duration>,
    signalled: Arc<AtomicBool>,
    /// How to go on from the checkpoint.
    advice: OnceLock<String>,
    /// The job, while it holds work that its checkpoint lacks.
    unsaved: Mutex<Option<Control>>,
}

impl Watchdog {
    /// Starts the clock.
    pub fn start(timeout: Option<Duration>) -> Result<Watchdog> {
        let (signalled, advice, unsaved) = Default::default();
        let watchdog =
            Watchdog { shared: Arc::new(Shared { started: Instant::now(), timeout, signalled, advice, unsaved }) };
        if timeout.is_some() {
            watchdog.spawn()?;
        }
        Ok(watchdog)
    }

    /// From now on, SIGINT and SIGTERM end the process with status 75, and with `advice` on how to go on.
    pub fn catch_signals(&self, advice: String) -> Result<()> {
        if self.shared.advice.set(advice).is_err() {
            return Ok(());
        }
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&self.shared.signalled))
                .map_err(|error| Failure::new(Status::Unavailable, format_args!("cannot catch signals: {error}")))?;
        }
        if self.shared.timeout.is_none() { self.spawn() } else { Ok(()) }
    }

    /// While a job is spared, a signal pauses it, and saving it may take as long as it needs.
    pub fn spare(&self, job: Option<&Control>) {
        *self.shared.unsaved.lock().expect("nothing panics under this lock") = job.cloned();
    }

    /// The time that is left.
    pub fn remaining(&self) -> Option<Duration> {
        self.shared.timeout.map(|timeout| timeout.saturating_sub(self.shared.started.elapsed()))
    }

    pub fn timed_out(&self) -> Failure {
        self.shared.timed_out()
    }

    pub fn paused(&self) -> Failure {
        self.shared.paused()
    }

    fn spawn(&self) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        let spawned = thread::Builder::new().name("watchdog".into()).spawn(move || shared.watch());
        spawned
            .map(drop)
            .map_err(|error| Failure::new(Status::Unavailable, format_args!("cannot start a thread: {error}")))
    }
}

impl Shared {
    fn watch(&self) {
        let mut last_spared = self.started;
        loop {
            thread::sleep(POLL);
            let signalled = self.signalled.load(Ordering::Relaxed);
            let unsaved = self.unsaved.lock().expect("nothing panics under this lock");
            match &*unsaved {
                Some(control) => {
                    last_spared = Instant::now();
                    if signalled {
                        control.pause();
                    }
                }
                None if last_spared.elapsed() < GRACE => {}
                None if signalled => end(self.paused()),
                None if self.timeout.is_some_and(|timeout| self.started.elapsed() >= timeout + GRACE) => {
                    end(self.timed_out())
                }
                None => {}
            }
        }
    }

    fn timed_out(&self) -> Failure {
        let timeout = self.timeout.unwrap_or_default();
        self.advised(Failure::new(Status::Unavailable, format_args!("the timeout of {timeout:?} ran out")))
    }

    fn paused(&self) -> Failure {
        self.advised(Failure::silent(Status::Paused).note("paused: the job is saved"))
    }

    fn advised(&self, failure: Failure) -> Failure {
        self.advice.get().into_iter().fold(failure, Failure::note)
    }
}

fn end(Failure { status, message }: Failure) -> ! {
    // Standard error may be blocked too.
    let _ = thread::Builder::new().spawn(move || {
        console::tell(message);
        exit(status)
    });
    thread::sleep(LAST_WORDS);
    exit(status)
}
