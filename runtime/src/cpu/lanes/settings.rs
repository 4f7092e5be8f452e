//! How lanes are set from outside.

use crate::error::RunError;

/// Settings for tests and measurements. None changes a job's output, trap or steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneOptions {
    /// The widest registers to use. With 0 there are no lanes, and vectorised loops keep to 128 bits.
    pub max_bits: u32,
    /// Whether to use lanes, and wide registers in loops, wherever they can run, however slowly.
    pub always: bool,
}

impl LaneOptions {
    /// As `CMM_VECTOR_BITS` and `CMM_LANES` say.
    pub(crate) fn from_environment() -> Result<LaneOptions, RunError> {
        fn choose<T: Copy>(name: &'static str, default: T, choices: &[(&str, T)]) -> Result<T, RunError> {
            let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(default) };
            let chosen = choices.iter().find(|(spelling, _)| value.eq_ignore_ascii_case(spelling));
            chosen.map(|(_, meaning)| *meaning).ok_or_else(|| RunError::Environment {
                name,
                value: value.to_string_lossy().into_owned(),
                choices: choices.iter().map(|(spelling, _)| *spelling).collect::<Vec<_>>().join(", "),
            })
        }
        Ok(LaneOptions {
            max_bits: choose("CMM_VECTOR_BITS", u32::MAX, &[("0", 0), ("128", 128), ("256", 256), ("512", 512)])?,
            always: choose("CMM_LANES", false, &[("auto", false), ("always", true)])?,
        })
    }
}
