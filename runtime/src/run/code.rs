//! Gives the CPU threads of a run their code: it is translated once, by the first that needs it.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use cmm_vm::Executable;

use super::hub::Hub;
use super::{Engine, RunError, Warning};

/// From this many instructions on, compiling takes long enough that `auto` interprets in the meantime.
const LARGE_MODULE: usize = 20_000;

/// A module translated for [`Engine::Interp`] or [`Engine::Jit`].
#[derive(Clone)]
pub(super) struct Code {
    pub engine: Engine,
    pub executable: Executable,
}

impl Code {
    fn new(engine: Engine, executable: Executable, hub: &Hub) -> Code {
        match &hub.options.profiler {
            Some(profiler) => Code { engine, executable: executable.profiled(profiler) },
            None => Code { engine, executable },
        }
    }

    /// The steps between two looks at the scheduler's commands: about ten milliseconds.
    pub fn slice(&self) -> u64 {
        if self.engine == Engine::Jit { 1 << 25 } else { 1 << 22 }
    }
}

/// Keeps a module's code from one run to the next. All those runs must be of one module on one engine.
#[derive(Clone, Default)]
pub struct CodeCache(pub(super) Arc<Translations>);

impl fmt::Debug for CodeCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CodeCache")
    }
}

#[derive(Default)]
pub(super) struct Translations {
    /// The error is why the JIT, which was asked for, has failed.
    first: OnceLock<Result<Code, String>>,
    /// What the JIT has compiled while the interpreter ran.
    better: OnceLock<Code>,
    /// Whether the last run would have ended within a sprint.
    pub was_brief: AtomicBool,
    #[cfg(feature = "jit")]
    pub lanes: Arc<super::lanes::LaneCache>,
}

impl Translations {
    /// The code to start with. If there can be none, the run has been told why.
    pub fn first(self: &Arc<Self>, hub: &Arc<Hub>) -> Option<Code> {
        self.first.get_or_init(|| self.translate(hub)).clone().map_err(|cause| hub.fail(RunError::Jit(cause))).ok()
    }

    /// The best code that is ready, if the last run was brief.
    pub fn for_a_sprint(&self) -> Option<Code> {
        let first = self.first.get().filter(|_| self.was_brief.load(Ordering::Relaxed))?.as_ref().ok()?;
        Some(self.better().unwrap_or(first).clone())
    }

    /// Faster code, once there is some.
    pub fn better(&self) -> Option<&Code> {
        self.better.get()
    }

    fn translate(self: &Arc<Self>, hub: &Arc<Hub>) -> Result<Code, String> {
        let module = hub.job.module();
        let interpret = || Code::new(Engine::Interp, Executable::interpreter(Arc::clone(module)), hub);
        let try_compile = |hub: &Hub| compile(hub).map_err(|cause| hub.warn(Warning::JitFailed(cause))).ok();
        let size: usize = module.functions().iter().map(|function| function.code().len()).sum();
        match hub.options.engine {
            Engine::Jit => compile(hub),
            Engine::Interp => Ok(interpret()),
            _ if !cfg!(feature = "jit") => Ok(interpret()),
            _ if size < LARGE_MODULE => Ok(try_compile(hub).unwrap_or_else(interpret)),
            _ => {
                let translations = Arc::clone(self);
                hub.spawn("cmm compiler", move |hub| _ = try_compile(hub).map(|code| translations.better.set(code)))
                    .unwrap_or_else(|error| hub.warn(Warning::JitFailed(error.to_string())));
                Ok(interpret())
            }
        }
    }
}

#[cfg(feature = "jit")]
fn compile(hub: &Hub) -> Result<Code, String> {
    // Options that make no sense end the run when its threads start.
    let wide = hub.options.lane_options().map(|lanes| cmm_vm::WideLoops::new(lanes.max_bits, lanes.always));
    let executable = Executable::jit_with(Arc::clone(hub.job.module()), wide.unwrap_or_default());
    let executable = executable.map_err(|error| error.to_string())?;
    Ok(Code::new(Engine::Jit, executable, hub))
}

#[cfg(not(feature = "jit"))]
fn compile(_: &Hub) -> Result<Code, String> {
    Err("this build was made without the feature `jit`".to_owned())
}
