//! Where and how a job runs.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cmm_job::options::{self, AllOptions, RunOptions, ServerOptions};

use crate::driver::ExecutorHandle;
use crate::floating::in_standard_mode;
use crate::{Engine, Error, Progress, Server, Swarm};

/// Stops runs from any thread. A request stays, so a later run needs a new control.
///
/// ```
/// use cmm::{Control, Error, Options};
///
/// let endless = cmm::compile("while (true) {}")?.job().build()?;
/// let control = Control::new();
/// let options = Options::new().control(&control);
/// let run = std::thread::spawn(move || endless.run(&options));
/// control.cancel();
/// assert!(matches!(run.join().unwrap(), Err(Error::Cancelled)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Control(pub(crate) cmm_runtime::Control);

impl Control {
    /// One that has asked for nothing.
    pub fn new() -> Control {
        Control::default()
    }

    /// Makes the run end with [`Error::Paused`], which holds the job as it stands.
    pub fn pause(&self) {
        self.0.pause();
    }

    /// Makes the run end with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

type Listener<T> = Option<Arc<dyn Fn(&T) + Send + Sync>>;

/// Where and how to run jobs. Nothing here changes their output.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) run: RunOptions,
    pub(crate) server: ServerOptions,
    pub(crate) executor: Option<ExecutorHandle>,
    pub(crate) control: Control,
    /// Whether somebody could pause the run through its control, though it has no checkpoint.
    pub(crate) may_pause: bool,
    pub(crate) on_progress: Listener<Progress>,
    pub(crate) on_warning: Listener<str>,
}

impl Options {
    /// On all of this machine, to the end.
    pub fn new() -> Options {
        Options::default()
    }

    /// Sets any option that says where or how a job runs, by its keyword and as the command line takes it.
    ///
    /// ```
    /// let options = cmm::Options::new().option("timeout", "10ms")?;
    /// assert!(matches!(cmm::compile("while (true) {}")?.job().build()?.run(&options), Err(cmm::Error::Timeout)));
    /// # Ok::<(), cmm::Error>(())
    /// ```
    pub fn option(self, name: &str, value: &str) -> Result<Self, Error> {
        let row = options::find(name).filter(|row| !row.is_of_job);
        let row = row.ok_or_else(|| Error::Refused(format!("a run has no option {}", cmm_job::quoted(name))))?;
        let mut all = AllOptions { run: self.run, server: self.server, ..AllOptions::default() };
        in_standard_mode(|| row.set_keyword(&mut all, value)).map_err(Error::Refused)?;
        Ok(Options { run: all.run, server: all.server, ..self })
    }

    /// Chooses the engine.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.run.engine = Some(engine);
        self
    }

    /// Uses so many threads, up to 1,024. The default, 0, is one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.run.threads = NonZeroUsize::new(threads);
        self
    }

    /// Uses this OpenCL device, as `cmmc devices` numbers them.
    pub fn device(mut self, device: usize) -> Self {
        self.run.device = Some(device);
        self
    }

    /// Uses the providers of a server too, in place of any earlier server and its options.
    pub fn server(self, server: Server) -> Self {
        // Without an earlier server, what `option` has set is meant for this one. A swarm's zone must not get lost either.
        let kept = match (&self.server.server, &self.server.swarm) {
            (None, _) => self.server,
            (Some(_), Some(_)) => ServerOptions { creds: None, tls_ca: None, ..self.server },
            (Some(_), None) => ServerOptions::default(),
        };
        Options { server: server.0.or(kept), ..self }
    }

    /// Uses the providers of a swarm too, in place of any earlier swarm and its peers.
    pub fn swarm(mut self, swarm: Swarm) -> Self {
        if self.server.swarm.is_some() {
            self.server.peer.clear();
        }
        Options { server: swarm.0.or(self.server), ..self }
    }

    /// Ends a run with [`Error::Timeout`] after this time.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.run.timeout = Some(timeout);
        self
    }

    /// Pauses a run once it has taken so many steps.
    pub fn pause_after(mut self, steps: u64) -> Self {
        self.run.pause_after = Some(steps);
        self
    }

    /// Saves the job in this file every 30 s, at a pause or a timeout, and at its end. If the file holds the same job
    /// already, the run goes on from there. Any other file is refused and left alone.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.checkpoint = Some(path.into());
        self
    }

    /// Lets this control stop runs.
    pub fn control(self, control: &Control) -> Self {
        Options { control: control.clone(), may_pause: true, ..self }
    }

    /// Calls this some twenty times a second, on the thread that runs the job.
    ///
    /// ```
    /// let control = cmm::Control::new();
    /// let options = cmm::Options::new().control(&control).on_progress(move |progress| {
    ///     if progress.steps > 1_000_000 {
    ///         control.pause();
    ///     }
    /// });
    /// let ended = cmm::compile("while (true) {}")?.job().build()?.run(&options);
    /// assert!(matches!(ended, Err(cmm::Error::Paused(_))));
    /// # Ok::<(), cmm::Error>(())
    /// ```
    pub fn on_progress(self, listener: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Options { on_progress: Some(Arc::new(listener)), ..self }
    }

    /// Calls this with each [warning](crate::Output::warnings) as it comes, on the thread that runs the job.
    pub fn on_warning(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Options { on_warning: Some(Arc::new(listener)), ..self }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("run", &self.run).field("server", &self.server).finish_non_exhaustive()
    }
}
