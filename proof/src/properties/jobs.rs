//! A whole job, run by the runtime on threads, gives what its microtasks give one after the other.

use std::io;
use std::num::NonZeroUsize;

use cmm_job::{Engine, Item, Output};
use cmm_runtime::{LaneOptions, Outcome, RunConfig, Sink};

use super::Subject;
use super::fault::{Fault, require};
use crate::Choices;
use crate::engines::{End, Stretch};

const PROPERTY: &str = "a job gives what its microtasks give in order";

const MAX_MICROTASKS: u64 = 150;
const STEPS_OF_ALL: u64 = 100_000;

/// Keeps the records, without the notes of which microtask a `debug` comes from.
#[derive(Default)]
struct Records(Vec<u8>);

impl Sink for Records {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        use cmm_vm::output::Record;
        for item in output.items() {
            let record = match item {
                Item::Value(value) => Record::Value(value),
                Item::Text(text) => Record::Text(text),
                Item::DebugValue(value) => Record::DebugValue(value),
                Item::DebugText(text) => Record::DebugText(text),
                Item::DebugMark(mark, site) => Record::DebugMark(mark, site),
                Item::Microtask(_) => continue,
                Item::Wide(_) => unreachable!("nothing is reduced"),
            };
            record.write(&mut self.0);
        }
        Ok(())
    }
}

impl Subject<'_> {
    /// With `in_lanes`, the JIT uses them wherever it can.
    pub(super) fn check_job(&self, in_lanes: bool) -> Result<(), Fault> {
        let mut choices = Choices::about(self.settings, "the job");
        let mut limits = if choices.chance(20) { self.tight_limits(&mut choices) } else { self.limits };
        limits.steps = limits.steps.min(STEPS_OF_ALL);
        let count = 1 + choices.below((STEPS_OF_ALL / (self.expected[0].steps + 1)).min(MAX_MICROTASKS));

        let mut expected = Stretch::default();
        let mut trapped = None;
        for (number, stretch) in (0..).zip(self.run(&self.interpreter, limits, count)) {
            expected.output.extend(stretch.output);
            expected.steps += stretch.steps;
            expected.end = stretch.end;
            if expected.end != End::Finished {
                trapped = Some(number);
                break;
            }
        }
        if trapped.is_none() && choices.chance(50) {
            limits.steps = u64::MAX;
        }

        let job = self.work.job(&self.module, limits, count as i64).map_err(|error| Fault::new(PROPERTY, error))?;
        let (mut records, mut state, mut story) = (Records::default(), None, format!("{count} microtasks, {limits:?}"));
        let report = loop {
            let config = RunConfig {
                engine: choices.weighted(&[(4, Engine::Jit), (1, Engine::Interp)]),
                threads: NonZeroUsize::new(choices.pick(&[1, 1, 2, 3])),
                pause_after: choices.chance(30).then(|| 1 + choices.below(expected.steps)),
                lanes: in_lanes.then(|| LaneOptions { max_bits: choices.pick(&[0, 128, 256, 512, 512]), always: true }),
                ..RunConfig::default()
            };
            let RunConfig { engine, threads, lanes, pause_after, .. } = &config;
            story += &format!(", {engine} on {threads:?} threads with {lanes:?} until {pause_after:?}");
            let report = match state.take() {
                Some(state) => cmm_runtime::resume(state, &config, &mut records),
                None => cmm_runtime::run(&job, &config, &mut records),
            };
            match report.map_err(|error| Fault::new(PROPERTY, error))? {
                report if report.outcome == Outcome::Paused => state = Some(report.state),
                report => break report,
            }
        };
        let (end, at) = match report.outcome {
            Outcome::Trapped { microtask, trap } => (End::Trapped(trap), Some(microtask)),
            _ => (End::Finished, None),
        };
        require(PROPERTY, &story, Stretch { output: records.0, steps: report.stats.steps, end }.difference(&expected))?;
        require(PROPERTY, &story, (at != trapped).then(|| format!("microtask {at:?} traps instead of {trapped:?}")))
    }
}
