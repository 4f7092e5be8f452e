//! What a tab must pass before it gets work. It also shows which features its engine has, and how fast that is.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use cmm_job::{Engine, Job, parse};
use cmm_protocol::Workload;
use cmm_runtime::WorkUnitRunner;
use cmm_scheduler::{Digest, WorkUnit};
use cmm_vm::VerifiedModule;
use cmm_vm::snapshot::Snapshot;
use cmm_wasm::{Features, RunError, Runner};
use tokio::time::timeout;

use super::loaded::LoadedJob;
use super::socket::{Tab, TabWorker};
use crate::common::{compile_own, random_bytes};
use crate::worker::speed;

static TRIAL: LazyLock<Arc<VerifiedModule>> = LazyLock::new(|| compile_own("trial.cmm", include_str!("trial.cmm")));
static SPEED: LazyLock<Arc<VerifiedModule>> = LazyLock::new(speed::module);

/// The best first. An engine that lacks a feature refuses the module, and one whose `madd` rounds twice gets the sums wrong.
const FEATURES: [Features; 3] = [
    Features { has_simd: true, has_fused_madd: true },
    Features { has_simd: true, has_fused_madd: false },
    Features { has_simd: false, has_fused_madd: false },
];

const TRIAL_RUNS: u64 = 4;
const TIMEOUT: Duration = Duration::from_secs(30);

/// The speed is the best of so many slices of this length, as an engine's first code is slow.
const SPEED_SLICES: usize = 4;
const SPEED_SLICE: Duration = Duration::from_millis(12);

/// What is known of a tab that has passed.
#[derive(Clone, Copy)]
pub(super) struct Fitness {
    pub features: Features,
    /// In steps per second and worker.
    pub speed: u64,
    pub round_trip: Duration,
}

/// Compiles what trials need, so that the first visitor need not wait for that.
pub(super) fn prepare() {
    tokio::task::spawn_blocking(|| [&TRIAL, &SPEED].map(LazyLock::force));
}

/// The error is for the visitor.
pub(super) async fn hold(tab: &Tab) -> Result<Fitness, String> {
    let trial = async {
        let (job, unit, expected) = tokio::task::spawn_blocking(new_trial).await.expect("the trial's program runs");
        let (mut worker, mut cause) = (TabWorker { tab: tab.clone(), number: 0 }, String::new());
        for features in FEATURES {
            cause = match run(&mut worker, &job, &unit, features).await {
                Ok(digest) if digest == expected => {
                    return measure(&mut worker, features).await.map_err(|error| error.to_string());
                }
                Ok(_) => "its sums differ from those of other machines".into(),
                Err(error) => error.to_string(),
            };
        }
        Err(cause)
    };
    timeout(TIMEOUT, trial).await.unwrap_or_else(|_| Err("it has not finished its trial sums".into()))
}

/// Each has its own random numbers, so that the answers of another are of no use.
fn new_trial() -> (Job, WorkUnit<Snapshot>, Digest) {
    let mut job = Job::builder(Arc::clone(&TRIAL));
    (job.options.runs, job.options.seed) = (Some(TRIAL_RUNS), Some(u64::from_le_bytes(random_bytes())));
    let job = job.build().expect("the program has no inputs");
    let mut unit = WorkUnit { id: 0, span: job.span(), partial: Vec::new(), allowance: u64::MAX };
    let interpret = |unit: &WorkUnit<Snapshot>| {
        WorkUnitRunner::new(Engine::Interp).run(&job, unit.clone()).expect("the program needs little memory")
    };
    // It ends within the last microtask, so a snapshot is compared too.
    let steps = interpret(&unit).steps;
    unit.allowance = steps - steps / TRIAL_RUNS / 2;
    let digest = Job::digest(&interpret(&unit));
    (job, unit, digest)
}

async fn load(worker: &TabWorker, job: &Job, features: Features) -> Result<Runner, RunError> {
    let loaded = LoadedJob::new(job.clone(), features).expect("the program is small");
    for request in loaded.requests {
        worker.tab.broadcast(request).await.ok_or(RunError::Gone)?;
    }
    Ok(Runner::new(job, loaded.program))
}

async fn run(
    worker: &mut TabWorker,
    job: &Job,
    unit: &WorkUnit<Snapshot>,
    features: Features,
) -> Result<Digest, RunError> {
    let mut runner = load(worker, job, features).await?;
    runner.begin_unit(unit);
    loop {
        if let Some(report) = runner.work_on_unit(worker, unit.allowance, TIMEOUT).await? {
            return Ok(Job::digest(&report));
        }
    }
}

async fn measure(worker: &mut TabWorker, features: Features) -> Result<Fitness, RunError> {
    let mut job = Job::builder(Arc::clone(&SPEED));
    (job.options.runs, job.options.reduce) = (Some(1 << 30), parse::reducers("sum").expect("it is a reducer"));
    let job = job.build().expect("the program has no inputs");
    let mut runner = load(worker, &job, features).await?;
    runner.assign(job.span(), Vec::new());
    let (mut steps, mut round_trip) = (1, Duration::MAX);
    for _ in 0..SPEED_SLICES {
        steps = runner.work(worker, SPEED_SLICE).await?.steps.max(steps);
    }
    // A slice without work takes only the way there and back.
    runner.restart();
    for _ in 0..2 {
        let asked = Instant::now();
        runner.work(worker, Duration::ZERO).await?;
        round_trip = round_trip.min(asked.elapsed());
    }
    Ok(Fitness { features, speed: (steps as f64 / SPEED_SLICE.as_secs_f64()) as u64, round_trip })
}
