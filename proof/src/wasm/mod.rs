//! Holds the WebAssembly engine to the interpreter on a whole job. A work unit's report has its output, its steps, its trap
//! and the bytes of its snapshot, so units of random lengths compare all of these, and each goes on from the last.

mod forgery;
mod node;

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cmm_job::Job;
use cmm_job::results::{Delivery, ResultCollector};
use cmm_protocol::{Report, Workload};
use cmm_runtime::WorkUnitRunner;
use cmm_scheduler::{PartialTask, WorkUnit};
use cmm_vm::snapshot::Snapshot;
use cmm_wasm::{Features, Program, RoundSettings, Runner};
use futures_util::FutureExt;

pub use self::forgery::forge_replies;
use self::node::Node;

/// A job is cut into about so many units.
const UNITS: u64 = 4;

/// Checks the job's round with a fused `madd` and without. The result is how many microtasks have ended in lanes.
pub fn check(job: &Job, seed: u64) -> Result<u64, String> {
    static NODE: Mutex<Option<Node>> = Mutex::new(None);
    let kept = NODE.lock().expect("no check panics").take();
    let mut node = kept.map_or_else(Node::start, Ok).map_err(|error| format!("Node cannot be started: {error}"))?;
    let (mut random, mut in_lanes) = (fastrand::Rng::with_seed(seed), 0);
    let whole = interpret(job, || u64::MAX)?;
    let steps = whole.iter().map(|(_, report)| report.steps).sum::<u64>();
    for has_fused_madd in [false, true] {
        let features = Features { has_simd: has_fused_madd || random.u8(..4) > 0, has_fused_madd };
        let program = Arc::new(Program::new(job.instance(), features).map_err(|error| error.to_string())?);
        let round = program.round_request(job.instance(), &RoundSettings::of(job), None);
        node.send(program.load_request()).and_then(|()| node.send(&round)).map_err(|error| error.to_string())?;
        let mut engine = Subject { runner: Runner::new(job, program), node: &mut node, random: random.fork() };
        let cut = interpret(job, || 1 + random.u64(..=2 * steps / UNITS))?;
        let checked = whole.iter().chain(&cut).try_for_each(|(unit, expected)| engine.check_unit(unit, expected));
        checked.and_then(|()| engine.check_span(job, &whole)).map_err(|error| format!("{features:?}: {error}"))?;
        in_lanes += node.ended_in_lanes().map_err(|error| error.to_string())?;
    }
    *NODE.lock().expect("no check panics") = Some(node);
    Ok(in_lanes)
}

type UnitAndReport = (WorkUnit<Snapshot>, Report<Job>);

/// The units with these allowances that the round falls into, and the interpreter's report on each.
fn interpret(job: &Job, mut allowance: impl FnMut() -> u64) -> Result<Vec<UnitAndReport>, String> {
    let (runner, mut units) = (WorkUnitRunner::new(cmm_job::Engine::Interp), Vec::new());
    let (mut span, mut partial) = (job.span(), Vec::new());
    while !span.is_empty() {
        let unit = WorkUnit { id: 0, span, partial, allowance: allowance() };
        let report = runner.run(job, unit.clone()).map_err(|error| error.to_string())?;
        span = report.returned.first().filter(|_| report.failed.is_none()).cloned().unwrap_or_default();
        let points = report.resume_points.iter().cloned();
        partial = points.map(|point| PartialTask { received: point.position, resume_point: Some(point) }).collect();
        units.push((unit, report));
    }
    Ok(units)
}

struct Subject<'a> {
    runner: Runner,
    node: &'a mut Node,
    random: fastrand::Rng,
}

impl Subject<'_> {
    /// With no time, a slice ends at its first chance.
    fn slice_time(&mut self) -> Duration {
        Duration::from_millis(if self.random.bool() { 0 } else { 50 })
    }

    fn check_unit(&mut self, unit: &WorkUnit<Snapshot>, expected: &Report<Job>) -> Result<(), String> {
        self.runner.begin_unit(unit);
        let report = loop {
            let time = self.slice_time();
            if let Some(report) = at_once(self.runner.work_on_unit(self.node, unit.allowance, time))? {
                break report;
            }
        };
        if Job::digest(&report) == Job::digest(expected) {
            return Ok(());
        }
        let as_long = Report::<Job> { busy: report.busy, ..expected.clone() };
        let (span, allowance, is_resumed) = (&unit.span, unit.allowance, !unit.partial.is_empty());
        Err(format!("{span:?} for {allowance} steps (resumed: {is_resumed}) gives {}", difference(&report, &as_long)))
    }

    /// Under the scheduler's commands, the engine need not count as exactly while it works.
    fn check_span(&mut self, job: &Job, whole: &[UnitAndReport]) -> Result<(), String> {
        let mut reports = Vec::new();
        self.runner.restart();
        self.runner.assign(job.span(), Vec::new());
        while !self.runner.is_idle() {
            let time = self.slice_time();
            reports.push(at_once(self.runner.work(self.node, time))?);
        }
        let (got, expected) = (collected(job, reports.iter()), collected(job, whole.iter().map(|(_, report)| report)));
        if got == expected {
            return Ok(());
        }
        Err(format!("the whole span gives {}", difference(&got, &expected)))
    }
}

/// Shows both from a little before the first place where they differ.
fn difference(got: &impl Debug, expected: &impl Debug) -> String {
    let [got, expected] = [format!("{got:?}"), format!("{expected:?}")];
    let same = got.chars().zip(expected.chars()).take_while(|(one, other)| one == other).count();
    let [got, expected] =
        [got, expected].map(|text| text.chars().skip(same.saturating_sub(200)).take(800).collect::<String>());
    format!("\n{got}\ninstead of\n{expected}")
}

fn at_once<T>(work: impl Future<Output = Result<T, cmm_wasm::RunError>>) -> Result<T, String> {
    work.now_or_never().expect("Node is waited for on this thread").map_err(|error| error.to_string())
}

/// What a job makes of reports: its failure, or else its steps, its stream and its reduced rows.
fn collected<'a>(job: &Job, reports: impl Iterator<Item = &'a Report<Job>>) -> (String, [Vec<u8>; 2]) {
    let (mut collector, mut stream, mut rows) = (ResultCollector::new(job, 0), Vec::new(), Vec::new());
    for chunk in reports.flat_map(|report| &report.chunks) {
        let Ok(()) = collector.collect(job, chunk.results.clone(), |delivery| {
            match delivery {
                Delivery::Stream(bytes) => stream.extend_from_slice(bytes),
                Delivery::Rows(bytes) => rows.extend_from_slice(bytes),
                Delivery::Packed(_) => unreachable!("no recorder here packs"),
            }
            Ok::<_, Infallible>(())
        });
    }
    (
        collector.failure().map_or_else(|| format!("{} steps", collector.steps()), |failure| format!("{failure:?}")),
        [stream, rows],
    )
}
