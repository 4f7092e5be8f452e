//! The choice of an engine.

use std::fmt;
use std::str::FromStr;

use crate::text::{ParseError, choose};

/// What runs the microtasks on this machine.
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
    /// The program as an OpenCL kernel.
    Gpu,
    /// The OpenCL kernel interpreter.
    GpuInterp,
}

#[doc(hidden)]
impl Engine {
    pub const ALL: [Engine; 5] = [Engine::Auto, Engine::Interp, Engine::Jit, Engine::Gpu, Engine::GpuInterp];

    pub fn name(self) -> &'static str {
        match self {
            Engine::Auto => "auto",
            Engine::Interp => "interp",
            Engine::Jit => "jit",
            Engine::Gpu => "gpu",
            Engine::GpuInterp => "gpu-interp",
        }
    }

    /// Whether it runs on a device.
    pub fn is_gpu(self) -> bool {
        matches!(self, Engine::Gpu | Engine::GpuInterp)
    }
}

impl FromStr for Engine {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Engine, ParseError> {
        choose(text, &Engine::ALL, Engine::name)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
