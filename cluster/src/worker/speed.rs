//! Measures how many steps one thread, or the device, takes in a second.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use cmm_job::{Job, Output};
use cmm_runtime::{CodeCache, DutyCycle, RunConfig, Sink};
use cmm_vm::VerifiedModule;

use crate::common::compile_own;

/// A blend of whole and floating arithmetic, branches and array accesses.
const PROGRAM: &str = include_str!("speed.cmm");

/// Runs get longer until one takes this long. The best of so many such counts, as disturbances only slow one.
const LONG_ENOUGH: Duration = Duration::from_millis(8);
const TRIALS: usize = 3;

struct Discard;

impl Sink for Discard {
    fn output(&mut self, _: Output<'_>) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn module() -> Arc<VerifiedModule> {
    compile_own("speed.cmm", PROGRAM)
}

pub(super) fn measure(mut config: RunConfig) -> Result<f64, Box<dyn std::error::Error>> {
    let module = module();
    (config.threads, config.duty_cycle, config.code) =
        (Some(NonZeroUsize::MIN), DutyCycle::default(), Some(CodeCache::default()));
    let (mut runs, mut speeds) = (if config.engine.is_gpu() { 1 << 12 } else { 1 << 6 }, Vec::new());
    while speeds.len() < TRIALS {
        let mut job = Job::builder(Arc::clone(&module));
        job.options.runs = Some(runs);
        let engines = cmm_runtime::run(&job.build()?, &config, &mut Discard)?.stats.engines;
        match engines.iter().max_by_key(|engine| engine.steps).filter(|engine| engine.busy >= LONG_ENOUGH) {
            Some(engine) => speeds.push(engine.steps as f64 / engine.busy.as_secs_f64()),
            None => runs *= 4,
        }
    }
    Ok(speeds.into_iter().fold(0.0, f64::max))
}
