//! How a job is to be run. Nothing here changes its output, trap or steps.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cmm_vm::Profiler;

use super::gpu::Launcher;
use super::remote::Fleet;
use super::{CodeCache, LaneOptions, Pace, RunError, Tracer};
use crate::ParseError;

/// More threads than this would only take memory.
const MOST_THREADS: usize = 1024;

/// What runs the microtasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// The fastest that there is on every core, and GPUs too if the job is long enough.
    #[default]
    Auto,
    /// The interpreter.
    Interp,
    /// The JIT.
    Jit,
    /// The module as an OpenCL kernel.
    Gpu,
    /// The OpenCL kernel interpreter.
    GpuInterp,
}

impl Engine {
    pub(super) fn name(self) -> &'static str {
        ["auto", "interp", "jit", "gpu", "gpu-interp"][self as usize]
    }

    /// Whether it runs on an OpenCL device.
    pub fn is_gpu(self) -> bool {
        matches!(self, Engine::Gpu | Engine::GpuInterp)
    }
}

impl FromStr for Engine {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Engine, ParseError> {
        let all = [Engine::Auto, Engine::Interp, Engine::Jit, Engine::Gpu, Engine::GpuInterp];
        let known = all.into_iter().find(|engine| engine.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| ParseError::new(text, "one of auto, interp, jit, gpu and gpu-interp"))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Lets any thread stop a run. A request stays, so a later run needs a new one.
#[derive(Clone, Debug, Default)]
pub struct Control {
    pause: Arc<AtomicBool>,
    cancel: Arc<AtomicBool>,
}

impl Control {
    /// Asks the run to end with a state to resume from.
    pub fn pause(&self) {
        self.pause.store(true, Ordering::Relaxed);
    }

    /// Asks the run to end at once, with [`RunError::Cancelled`](crate::RunError::Cancelled).
    pub fn cancel(&self) {
        self.cancel.store(true, Ordering::Relaxed);
    }

    pub(super) fn wants_pause(&self) -> bool {
        self.pause.load(Ordering::Relaxed)
    }

    pub(super) fn wants_cancel(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }
}

/// The settings of one run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The engine.
    pub engine: Engine,
    /// The most microtasks to run on the CPU at once, if not one for each core.
    pub threads: Option<NonZeroUsize>,
    /// A position in [`cmm_gpu::devices`]. With [`Engine::Auto`] that device works from the start.
    pub device: Option<usize>,
    /// The most memory to use on a device, if it is to be less than the device allows.
    pub device_memory: Option<u64>,
    /// How long the run may take.
    pub timeout: Option<Duration>,
    /// Pauses once the job has taken so many more steps.
    pub pause_after: Option<u64>,
    /// How often [`Sink::save`](crate::Sink::save) is called, beside at the start and the end. Without this it never is.
    pub save_every: Option<Duration>,
    /// Counts where the steps go. It must be of the job's module, and keeps the run on the CPU.
    pub profiler: Option<Profiler>,
    /// Records what the microtasks cost.
    pub tracer: Option<Tracer>,
    /// Stops the run from outside.
    pub control: Control,
    /// Other machines that take part.
    pub fleet: Option<Fleet>,
    /// Holds the work to a share of the time.
    pub pace: Option<Pace>,
    /// Where the module's code is kept for later runs.
    pub code: Option<CodeCache>,
    /// How lanes are used, if not as the environment says.
    pub lanes: Option<LaneOptions>,
    /// Whether the process ends in good order if an allocation fails. If not, a run keeps further from the limit.
    pub exits_when_out_of_memory: bool,
    pub(crate) launcher: Launcher,
    pub(crate) bounds: crate::scheduler::Bounds,
}

impl Options {
    /// How many threads the run may start.
    pub fn cores(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from).min(MOST_THREADS)
    }

    pub(super) fn lane_options(&self) -> Result<LaneOptions, RunError> {
        self.lanes.map_or_else(LaneOptions::from_environment, Ok)
    }

    /// Whether a device is to take part from the start.
    pub(super) fn names_a_device(&self) -> bool {
        self.engine.is_gpu() || self.device.is_some()
    }
}
