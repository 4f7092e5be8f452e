//! The message for a trap, with the values of the variables in its line.
//!
//! Optimised code has no variables left. But a microtask does the same every time, so it is run once more, in a
//! translation that shows them.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use cmm_compiler::CheckedProgram;
use cmm_job::{Engine, Item, Job, JobState, Output};
use cmm_runtime::{Outcome, Run, RunConfig, Sink};
use cmm_vm::{Trap, TrapKind, Value, VerifiedModule};

use super::Driver;

/// How long the message may wait for the values, unless the microtask was asked for alone.
const PATIENCE: Duration = Duration::from_secs(5);

/// Keeps the last value of each variable that is shown, in the order in which they first came.
#[derive(Default)]
struct Values {
    shown: Vec<(Vec<u8>, Value)>,
    name: Vec<u8>,
}

impl Sink for Values {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        for item in output.items() {
            match item {
                Item::DebugText(name) => name.clone_into(&mut self.name),
                Item::DebugValue(value) => match self.shown.iter_mut().find(|(name, _)| *name == self.name) {
                    Some((_, last)) => *last = value,
                    None => self.shown.push((self.name.clone(), value)),
                },
                _ => {}
            }
        }
        Ok(())
    }
}

impl Driver {
    /// The trap with its calls, the values in its line if `source` is the job's, and the microtask if there are several.
    pub fn describe_trap(&self, job: &Job, microtask: u64, trap: &Trap, source: Option<&CheckedProgram>) -> String {
        let mut message = trap.kind.to_string();
        if let Some(values) = source.and_then(|source| self.values_at(job, microtask, trap, source)) {
            message += &format!("\n  with {values}");
        }
        message += &trap.stack.to_string();
        if job.microtasks() > 1 || job.rounds() > 1 {
            message += &format!("\n  in {}", job.name_microtask(microtask));
        }
        message
    }

    fn values_at(&self, job: &Job, microtask: u64, trap: &Trap, source: &CheckedProgram) -> Option<String> {
        use TrapKind::{CallDepth, MemoryLimit, OutputLimit, StepLimit};
        let is_limit = matches!(trap.kind, CallDepth | MemoryLimit { .. } | OutputLimit { .. } | StepLimit { .. });
        if is_limit || source.source_hash() != job.module().module().source_hash {
            return None;
        }
        // The variables of a standard module would tell its user nothing.
        let (depth, place) =
            trap.stack.frames.iter().enumerate().find(|(_, frame)| !frame.file.starts_with("<standard>/"))?;
        let module = VerifiedModule::new(source.watching(&place.file, place.line, depth > 0)?).ok()?;
        let left = self.options.timeout.map(|timeout| timeout.saturating_sub(self.started.elapsed()) / 2);
        let config = RunConfig {
            engine: if self.config.engine == Engine::Interp { Engine::Interp } else { Engine::Auto },
            threads: Some(NonZeroUsize::MIN),
            timeout: left.into_iter().chain(job.only().is_none().then_some(PATIENCE)).min(),
            control: self.config.control.clone(),
            ..RunConfig::default()
        };
        let mut values = Values::default();
        let report =
            Run::new(JobState::new(&job.alone_in(Arc::new(module), microtask).ok()?), config).execute(&mut values);
        let is_same = matches!(report.ok()?.outcome, Outcome::Trapped { trap: again, .. } if *again == *trap);
        let shown = values.shown.iter().map(|(name, value)| format!("{} = {value}", String::from_utf8_lossy(name)));
        (is_same && !values.shown.is_empty()).then(|| shown.collect::<Vec<_>>().join(", "))
    }
}
