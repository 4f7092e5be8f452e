//! A job of a scenario.

use std::sync::Arc;
use std::time::Duration;

use cmm_protocol::sharing::has_room_for;
use cmm_protocol::timing::REPORT_BYTES;
use toml::Spanned;

use super::source::{Files, SpannedError};
use super::values::{CostModel, Distribution};
use super::{Group, Map, file};
use crate::Trace;
use crate::costs::CumulativeCosts;
use crate::random::Random;

/// Each takes memory of its own.
const MAX_DRAWN: u64 = 10_000_000;

/// Above this many steps, a `double` could no longer tell one slice of work from the next.
const MAX_STEPS: f64 = 1e20;

const MAX_REPLICAS: f64 = 100.0;

/// About those of a small program, and of a few variables.
const INPUT_BYTES: f64 = 1000.0;
const SNAPSHOT_BYTES: f64 = 100.0;

enum Work {
    Known(Arc<CumulativeCosts>),
    Drawn { microtasks: u64, distribution: Distribution, output: f64 },
}

pub(crate) struct Job {
    pub name: String,
    work: Work,
    pub rounds: u64,
    pub input: f64,
    pub snapshot: f64,
    /// What one running microtask takes.
    memory: f64,
    zone: Option<String>,
    pub replicas: usize,
    pub snapshot_every: Option<Duration>,
    pub site: usize,
    pub starts: f64,
    pub(super) traced_speed: Option<f64>,
}

impl Job {
    pub(super) fn new(
        place: &Spanned<file::Job>,
        number: usize,
        map: &Map,
        files: &mut dyn Files,
    ) -> Result<Job, SpannedError> {
        let job = place.get_ref();
        let read = |name: &Spanned<String>| {
            let text = files.text(name.get_ref()).map_err(|cause| SpannedError::at(name, cause))?;
            Trace::from_json(&text).map_err(|cause| SpannedError::at(name, format_args!("{}: {cause}", name.get_ref())))
        };
        let trace = job.trace.as_ref().map(read).transpose()?;
        let sites = map.find(&job.site, place)?;
        if sites.len() > 1 {
            return Err(SpannedError::at(place, "a job's site cannot have copies"));
        }
        if job.replicas.is_some_and(|replicas| replicas.0 > MAX_REPLICAS) {
            return Err(SpannedError::at(place, format_args!("there can be {MAX_REPLICAS} replicas at most")));
        }
        let traced = |part: fn(&Trace) -> u64| trace.as_ref().map(|trace| part(trace) as f64);
        let snapshot =
            job.snapshot.map(|size| size.0).or(traced(|trace| trace.snapshot_bytes)).unwrap_or(SNAPSHOT_BYTES);
        let job = Job {
            name: job.name.clone().unwrap_or_else(|| format!("job {}", number + 1)),
            work: work(place, trace.as_ref())?,
            rounds: job.rounds.map(|rounds| rounds.0).or(traced(|trace| trace.rounds.max(1))).unwrap_or(1.0) as u64,
            input: job.input.map(|size| size.0).or(traced(|trace| trace.input_bytes)).unwrap_or(INPUT_BYTES),
            snapshot,
            memory: job.memory.map_or(snapshot, |size| size.0),
            zone: job.zone.clone(),
            replicas: job.replicas.map_or(1, |replicas| replicas.0 as usize),
            snapshot_every: job.snapshot_every.map(|every| Duration::from_secs_f64(every.0)),
            site: sites.start,
            starts: job.starts.map_or(0.0, |time| time.0),
            traced_speed: traced(|trace| trace.speed).filter(|&speed| speed > 0.0),
        };
        match job.expected_steps() > MAX_STEPS {
            true => Err(SpannedError::at(place, format_args!("a job can have {MAX_STEPS:e} steps at most"))),
            false => Ok(job),
        }
    }

    pub(super) fn admits(&self, group: &Group) -> bool {
        self.zone.is_none() || self.zone == group.zone
    }

    /// How many of a provider's cores can work for it.
    pub fn workers_on(&self, group: &Group) -> usize {
        let is_allowed = self.admits(group) && has_room_for(self.input as u64, group.memory as u64);
        if is_allowed { group.cores.min(((group.memory - self.input) / self.memory.max(1.0)) as usize) } else { 0 }
    }

    pub fn costs(&self, mut random: Random) -> Arc<CumulativeCosts> {
        match self.work {
            Work::Known(ref costs) => Arc::clone(costs),
            Work::Drawn { microtasks, distribution, output } => {
                Arc::new(CumulativeCosts::new((0..microtasks).map(|_| {
                    let steps = match distribution {
                        Distribution::Uniform { min, max } => random.between(min.0, max.0),
                        Distribution::Exponential { mean } => random.exponential(mean.0),
                        Distribution::Lognormal { mean, sigma } => random.lognormal(mean.0, sigma.0),
                    };
                    (1, steps.round(), output)
                })))
            }
        }
    }

    /// Of one round.
    pub(super) fn expected_steps(&self) -> f64 {
        match self.work {
            Work::Known(ref costs) => costs.steps(),
            Work::Drawn { microtasks, distribution: Distribution::Uniform { min, max }, .. } => {
                microtasks as f64 * (min.0 + max.0) / 2.0
            }
            Work::Drawn {
                microtasks,
                distribution: Distribution::Exponential { mean } | Distribution::Lognormal { mean, .. },
                ..
            } => microtasks as f64 * mean.0,
        }
    }

    /// About how many reports one round sends early, as they are full.
    pub(super) fn full_reports(&self) -> f64 {
        let (microtasks, bytes) = match self.work {
            Work::Known(ref costs) => (costs.microtasks(), costs.bytes_before(costs.microtasks())),
            Work::Drawn { microtasks, output, .. } => (microtasks, microtasks as f64 * output),
        };
        (bytes / REPORT_BYTES as f64).min(microtasks as f64)
    }

    pub(super) fn has_chance(&self) -> bool {
        matches!(self.work, Work::Drawn { .. })
    }
}

fn work(place: &Spanned<file::Job>, trace: Option<&Trace>) -> Result<Work, SpannedError> {
    let file::Job { microtasks, steps, output, .. } = place.get_ref();
    let output = output.map(|size| size.0);
    let (written, steps) = match (trace, microtasks, steps) {
        (Some(Trace { stretches, .. }), None, None) => {
            let count = stretches.iter().try_fold(0_u64, |sum, (count, ..)| sum.checked_add(*count));
            if !count.is_some_and(|count| (1..1 << 63).contains(&count)) {
                return Err(SpannedError::at(place, "its trace has no microtasks, or more than a job can"));
            }
            let each = |&(count, steps, bytes): &(u64, u64, u64)| {
                (count, steps as f64 / count as f64, output.unwrap_or(bytes as f64 / count as f64))
            };
            return Ok(Work::Known(Arc::new(CumulativeCosts::new(stretches.iter().map(each)))));
        }
        (Some(_), ..) => {
            return Err(SpannedError::at(place, "a job has a `trace`, or `microtasks` and `steps`, but not both"));
        }
        (None, Some(microtasks), Some(steps)) => (microtasks, steps),
        (None, None, _) => return Err(SpannedError::at(place, "missing field `microtasks`")),
        (None, _, None) => return Err(SpannedError::at(place, "missing field `steps`")),
    };
    let (microtasks, output) = (written.get_ref().0 as u64, output.unwrap_or(0.0));
    match steps.get_ref() {
        CostModel::Profile(parts) if parts.len() as u64 > microtasks => {
            Err(SpannedError::at(steps, "the list is longer than the job"))
        }
        CostModel::Profile(parts) => {
            let start = |part: usize| (u128::from(microtasks) * part as u128 / parts.len() as u128) as u64;
            let stretches =
                parts.iter().enumerate().map(|(part, steps)| (start(part + 1) - start(part), steps.0, output));
            Ok(Work::Known(Arc::new(CumulativeCosts::new(stretches))))
        }
        CostModel::Drawn(_) if microtasks > MAX_DRAWN => {
            Err(SpannedError::at(written, format_args!("steps can be drawn for {MAX_DRAWN} microtasks at most")))
        }
        CostModel::Drawn(distribution) => Ok(Work::Drawn { microtasks, distribution: *distribution, output }),
    }
}
