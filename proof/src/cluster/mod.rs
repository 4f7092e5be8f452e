//! A consumer and its providers on a fake clock. They run a real job through the protocol's own state machines, down to
//! the bytes of each frame, over a network that loses, delays, doubles and forges what it is told to.

mod consumer;
mod network;
mod provider;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cmm_job::{InputValue, Job};
use cmm_lang::{NoImports, Source};
use cmm_protocol::RemoteOptions;
use cmm_vm::{Scalar, Value, VerifiedModule};

pub use self::consumer::{Consumer, Ending};
pub use self::network::{Faults, Network};
pub use self::provider::{Harm, Provider};
use crate::Choices;

/// How far the clock moves at a time.
const TICK: Duration = Duration::from_millis(20);

/// The microtasks have very different lengths, give output all along, and draw random numbers. One may trap.
const PROGRAM: &str = "
>>int length; >>int trap_at; >>long[] xs;
long x := xs[rangeLowerBound % 4] + random(long);
for (int i; i < length * (1 + rangeLowerBound * 5 % 7); i++) {
    x := x * 6364136223846793005 + 1442695040888963407;
    if (i % length = 0) { <<x; }
}
<<x / (rangeLowerBound - trap_at), x;
";

static MODULE: LazyLock<Arc<VerifiedModule>> = LazyLock::new(|| {
    let compiled = cmm_compiler::compile(Source::new("job.cmm", PROGRAM), &mut NoImports, Default::default());
    Arc::new(VerifiedModule::new(compiled.expect("it compiles").module).expect("it is sound"))
});

/// A job of so many microtasks, whose loops have 1 to 7 times `length` iterations. It may have rounds, a reduction or a
/// trap.
pub fn job(microtasks: u64, length: i32, choices: &mut Choices<'_>) -> Job {
    let mut job = Job::builder(MODULE.clone());
    let trap_at = if choices.chance(15) { choices.below(microtasks) as i32 } else { -1 };
    for (name, value) in [("length", length), ("trap_at", trap_at)] {
        job.input(name, InputValue::Scalar(Value::Int(value))).expect("the program has it");
    }
    job.input("xs", InputValue::Array(Scalar::Long, (0..2000).map(|byte| byte as u8).collect()))
        .expect("the program has it");
    job.options.range = format!("0..{microtasks}").parse().ok();
    match choices.below(4) {
        0 if microtasks > 1 => (job.options.rounds, job.options.feed) = (Some(2), Some("xs".into())),
        1 => {
            job.options.reduce = {
                let reducers = choices.pick(&["sum", "argmin", "var+quantile:0.3+hist:0..9:3"]);
                vec![reducers.parse().expect("these are reducers")]
            }
        }
        _ => {}
    }
    job.build().expect("it is a job")
}

/// All the machines of one run.
#[allow(missing_docs, reason = "the fields' types say it")]
pub struct Cluster<'a> {
    pub now: Duration,
    pub consumer: Consumer,
    pub providers: Vec<Provider>,
    pub network: Network<'a>,
}

impl<'a> Cluster<'a> {
    /// The providers have these speeds in steps per second, and the names `0`, `1` and so on.
    pub fn new(job: &Job, options: RemoteOptions, speeds: &[u64], choices: Choices<'a>) -> Cluster<'a> {
        let providers = speeds.iter().enumerate().map(|(number, &speed)| Provider::new(number, speed)).collect();
        let consumer = Consumer::new(job, RemoteOptions { uses_local_cores: false, ..options });
        Cluster { now: Duration::ZERO, consumer, providers, network: Network::new(choices) }
    }

    /// Lets a moment pass.
    pub fn tick(&mut self) {
        self.now += TICK;
        self.network.now = self.now;
        self.providers.iter_mut().for_each(|provider| provider.tick(&mut self.network));
        self.consumer.tick(&mut self.network);
    }

    /// Runs until the job has ended or the condition holds, but no longer than `limit` from now.
    pub fn run_until(&mut self, limit: Duration, mut condition: impl FnMut(&Cluster<'_>) -> bool) {
        let deadline = self.now + limit;
        while self.now < deadline && self.consumer.ending.is_none() && !condition(self) {
            self.tick();
        }
    }
}
