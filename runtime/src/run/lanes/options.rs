//! How lanes are set from outside, and what a run tells about them.

use std::fmt;

use crate::RunError;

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
    pub(in crate::run) fn from_environment() -> Result<LaneOptions, RunError> {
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

/// What lanes did on this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneStats {
    /// The microtasks that ended in them.
    pub microtasks: u64,
    /// The steps that they took.
    pub steps: u64,
    /// The steps that they would have taken, had every lane always been at work.
    pub capacity: u64,
    /// The width of their registers.
    pub bits: u32,
    /// The most lanes that a thread had.
    pub lanes: usize,
    /// Why scalar code was last chosen over them, if it was.
    pub objection: Option<String>,
}

impl LaneStats {
    pub(in crate::run) fn add(&mut self, later: LaneStats) {
        self.microtasks += later.microtasks;
        self.steps = self.steps.saturating_add(later.steps);
        self.capacity = self.capacity.saturating_add(later.capacity);
        (self.bits, self.lanes) = (self.bits.max(later.bits), self.lanes.max(later.lanes));
        self.objection = later.objection.or(self.objection.take());
    }
}

impl fmt::Display for LaneStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lanes == 0 {
            return write!(f, "not used, as {}", self.objection.as_deref().unwrap_or(TOO_SHORT));
        }
        let full = 100.0 * self.steps as f64 / self.capacity.max(self.steps).max(1) as f64;
        write!(f, "{} microtasks, {} at once in {} bits, {full:.0}% full", self.microtasks, self.lanes, self.bits)?;
        self.objection.iter().try_for_each(|objection| write!(f, "; scalar code took over at times, as {objection}"))
    }
}

const TOO_SHORT: &str = "the job has too few microtasks, or is too short, to repay compiling them";
