//! A whole job, run by the runtime on threads, gives what its microtasks give one after the other.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;

use cmm_job::named::{Entry, entries};
use cmm_job::{Engine, Item, Output};
use cmm_runtime::{LaneOptions, Outcome, RunConfig, Sink};
use cmm_vm::Value;
use cmm_vm::bytecode::NamedOutput;
use cmm_vm::output::{Key, Record};

use super::Subject;
use super::fault::{Fault, require};
use crate::Choices;
use crate::engines::{End, Stretch};

const PROPERTY: &str = "a job gives what its microtasks give in order";

const MAX_MICROTASKS: u64 = 150;
const STEPS_OF_ALL: u64 = 100_000;

/// Keeps the records, without the notes of which microtask a `debug` comes from and of where a combination ends.
struct Records<'a> {
    outputs: &'a [NamedOutput],
    kept: Vec<u8>,
    /// The pairs of tallies, which a job adds up.
    tallied: Vec<(Key, Item<'static>)>,
}

impl<'a> Records<'a> {
    fn new(outputs: &'a [NamedOutput]) -> Records<'a> {
        Records { outputs, kept: Vec::new(), tallied: Vec::new() }
    }

    fn add(&mut self, output: Output<'_>) {
        if self.outputs.is_empty() {
            return self.keep(output);
        }
        for entry in entries(output) {
            match entry {
                Entry::Pair(key @ (Key::Element(number, _) | Key::Axis(number, _)), item, record) => match item {
                    Item::Wide(sum) => self.tallied.push((key, Item::Wide(sum))),
                    Item::Value(value) if self.outputs[number as usize].is_tally => {
                        self.tallied.push((key, Item::Value(value)))
                    }
                    _ => {
                        Record::Value(Value::Long(key.to_long())).write(&mut self.kept);
                        self.kept.extend(record);
                    }
                },
                Entry::Debug(record) => self.keep(Output::from_joined(record)),
                Entry::EndOfCombination(_) => {}
            }
        }
    }

    fn keep(&mut self, output: Output<'_>) {
        let is_kept = |item: &Item<'_>| !matches!(item, Item::Microtask(_));
        for item in output.items().filter(is_kept) {
            let record = match item {
                Item::Value(value) => Record::Value(value),
                Item::Text(text) => Record::Text(text),
                Item::DebugValue(value) => Record::DebugValue(value),
                Item::DebugText(text) => Record::DebugText(text),
                Item::DebugMark(mark, site) => Record::DebugMark(mark, site),
                Item::Microtask(_) | Item::Wide(_) => unreachable!("nothing is reduced"),
            };
            record.write(&mut self.kept);
        }
    }

    /// The sum of each cell of the tallies of integers, over all combinations, if it is not 0.
    fn whole_sums(&self) -> BTreeMap<(u32, u32), i128> {
        let mut sums = BTreeMap::new();
        for &(key, item) in &self.tallied {
            let Key::Element(output, cell) = key else { continue };
            *sums.entry((output, cell)).or_default() += match item {
                Item::Value(Value::Int(value)) => value.into(),
                Item::Value(Value::Long(value)) => value.into(),
                Item::Wide(sum) => sum,
                _ => 0,
            };
        }
        sums.retain(|_, sum| *sum != 0);
        sums
    }
}

impl Sink for Records<'_> {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        self.add(output);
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
        let outputs = &self.module.module().outputs;
        let mut emitted = Records::new(outputs);
        emitted.add(Output::from_joined(&expected.output));
        expected.output = std::mem::take(&mut emitted.kept);
        let (mut records, mut state, mut story) =
            (Records::new(outputs), None, format!("{count} microtasks, {limits:?}"));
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
        if at.is_none() && !records.tallied.is_empty() {
            let mut plain = Records::new(outputs);
            let config = RunConfig { engine: Engine::Interp, threads: NonZeroUsize::new(1), ..RunConfig::default() };
            cmm_runtime::run(&job, &config, &mut plain).map_err(|error| Fault::new(PROPERTY, error))?;
            let is_same = format!("{:?}", plain.tallied) == format!("{:?}", records.tallied);
            let is_right = is_same && records.whole_sums() == emitted.whole_sums();
            require(PROPERTY, &story, (!is_right).then(|| "a tally has other sums".into()))?;
        }
        require(
            PROPERTY,
            &story,
            Stretch { output: records.kept, steps: report.stats.steps, end }.difference(&expected),
        )?;
        require(PROPERTY, &story, (at != trapped).then(|| format!("microtask {at:?} traps instead of {trapped:?}")))
    }
}
