//! On one module, WebAssembly does what the interpreter does, whether the job is reduced or not.

use cmm_job::parse;

use super::Subject;
use super::fault::Fault;
use crate::{Choices, wasm};

const PROPERTY: &str = "WebAssembly does what the interpreter does";

const MAX_MICROTASKS: u64 = 150;
const STEPS_OF_ALL: u64 = 100_000;

/// Between them they have each kind of summary, and some reducers that have none.
const REDUCERS: &[&str] =
    &["sum", "mean", "min+max", "mean+std", "argmin", "argmax", "count", "sum+max", "quantile:0.5", "hist:-4..4:8"];

impl Subject<'_> {
    /// The result is how many microtasks have ended in lanes.
    pub(super) fn check_wasm(&self) -> Result<usize, Fault> {
        let (mut choices, mut in_lanes) = (Choices::about(self.settings, "WebAssembly"), 0);
        for round in 0..3 {
            let mut limits = if round == 1 { self.tight_limits(&mut choices) } else { self.limits };
            let most = (STEPS_OF_ALL / (self.expected[0].steps + 1)).min(MAX_MICROTASKS);
            let count = if round == 0 && most < 8 { 1 } else { 1 + choices.below(most) };
            // Only the first microtasks are known to end.
            if count > 1 {
                limits.steps = limits.steps.min(STEPS_OF_ALL);
            }
            let builder = self.work.builder(&self.module, limits, count as i64);
            let mut builder = builder.map_err(|error| Fault::new(PROPERTY, error))?;
            if round == 2 && self.module.module().outputs.is_empty() {
                builder.options.reduce = parse::reducers(choices.pick(REDUCERS)).expect("they are reducers");
                builder.options.columns = parse::columns(choices.pick(&["1", "1", "2", "3"])).ok();
                builder.debug = false;
            }
            let story = format!("{count} microtasks, {limits:?}, reduced by {:?}", builder.options.reduce);
            // A program may have nothing that can be reduced.
            let Ok(job) = builder.build() else { continue };
            let checked = wasm::check(&job, choices.bits());
            in_lanes += checked.map_err(|difference| Fault::new(PROPERTY, format!("{story}: {difference}")))?;
        }
        Ok(in_lanes as usize)
    }
}
