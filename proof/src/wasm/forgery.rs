//! A browser may send anything. Whatever its host accepts must be something that a consumer can read and take in.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cmm_job::Job;
use cmm_job::results::{ResultCollector, Results};
use cmm_wasm::{Engine, Features, Program, RoundSettings, RunError, Runner};
use futures_util::FutureExt;

use super::node::Node;

const MAX_SLICES: usize = 20;

/// Keeps the engine's replies the first time, and from then on gives them again with one changed.
struct Forger {
    node: Option<Node>,
    replies: Vec<Bytes>,
    next: usize,
    forged: usize,
    random: fastrand::Rng,
}

impl Engine for Forger {
    async fn exchange(&mut self, request: Vec<u8>) -> Option<Bytes> {
        if let Some(node) = &mut self.node {
            self.replies.push(node.exchange(request).await?);
        }
        let mut reply = self.replies.get(self.next)?.to_vec();
        for _ in 0..if self.node.is_none() && self.next == self.forged { self.random.u8(1..3) } else { 0 } {
            // Counts and kinds stand near either end.
            let (near, any) = (self.random.usize(..reply.len().min(64)), self.random.usize(..reply.len()));
            let at = self.random.choice([near, reply.len() - 1 - near, any])?;
            let bit = 1 << self.random.u8(..8);
            reply[at] = self.random.choice([reply[at] ^ bit, reply[at].wrapping_add(1), 0, 0x7F, 0xFF])?;
        }
        self.next += 1;
        Some(reply.into())
    }
}

/// Runs the start of a job so many times with a forged reply, and gives how many were refused. It panics at a fault.
pub fn forge_replies(job: &Job, forgeries: usize) -> usize {
    let program = Arc::new(Program::new(job.instance(), Features::default()).expect("the program is small"));
    let mut node = Node::start().expect("Node is installed");
    let round = program.round_request(job.instance(), &RoundSettings::of(job), None);
    node.send(program.load_request()).and_then(|()| node.send(&round)).expect("Node runs");
    let random = fastrand::Rng::with_seed(1);
    let mut forger = Forger { node: Some(node), replies: Vec::new(), next: 0, forged: 0, random };
    let run = |forger: &mut Forger| work(job, Arc::clone(&program), forger).now_or_never().expect("nothing waits");
    run(&mut forger).expect("honest replies are accepted");
    forger.node = None;
    let is_refused = |_: &usize| {
        (forger.next, forger.forged) = (0, forger.random.usize(..forger.replies.len()));
        run(&mut forger).is_err()
    };
    (0..forgeries).filter(is_refused).count()
}

async fn work(job: &Job, program: Arc<Program>, engine: &mut impl Engine) -> Result<(), RunError> {
    let (mut runner, mut collector) = (Runner::new(job, program), ResultCollector::new(job, 0));
    runner.assign(job.span(), Vec::new());
    for _ in 0..MAX_SLICES {
        if runner.is_idle() {
            break;
        }
        for chunk in runner.work(engine, Duration::ZERO).await?.chunks {
            let mut bytes = Vec::new();
            chunk.results.write_to(&mut bytes).expect("a Vec takes all");
            let Ok(results) = Results::from_bytes(&bytes, job) else { return Err(RunError::Gone) };
            let Ok(()) = collector.collect(job, results, |_| Ok::<_, Infallible>(()));
        }
        runner.resume_point(engine).await?;
    }
    Ok(())
}
