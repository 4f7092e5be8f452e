//! An errand: one leg of a job, as bytes that any process with the job and this release can run.

use std::ops::ControlFlow;
use std::sync::mpsc;

use super::leg::Unfinished;
use super::wire::{News, Order, Parcel};
use crate::run::hub::Hub;
use crate::run::{CodeCache, Engine, Options, RunError};
use crate::scheduler::Ledger;
use crate::wire::{Reader, Writer, require};
use crate::{DecodeError, Job};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Why an errand has no answer.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum ErrandError {
    #[error("the job comes from release {0}, but this worker has release {RELEASE}")]
    Release(String),
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("the worker has panicked")]
    Panic,
}

pub(super) fn write(job: &Job, order: &Order<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let head = (RELEASE, job.round(), job.fed().unwrap_or_default());
    Writer::unversioned(&mut bytes).put(head).expect("writing to a Vec does not fail");
    bytes.append(&mut order.to_bytes());
    bytes
}

/// Runs the errands of one job, on any number of threads at once.
pub struct ErrandRunner {
    /// In its first round.
    job: Job,
    options: Options,
    code: CodeCache,
}

impl ErrandRunner {
    /// The engine must be one for the CPU.
    pub fn new(job: Job, engine: Engine) -> ErrandRunner {
        ErrandRunner { job, options: Options { engine, ..Options::default() }, code: CodeCache::default() }
    }

    /// Gives the answer for the [letterbox](super::Letterbox).
    pub fn run(&self, errand: &[u8]) -> Result<Vec<u8>, ErrandError> {
        let mut reader = Reader::unversioned(errand);
        let release: &str = reader.get()?;
        if release != RELEASE {
            return Err(ErrandError::Release(release.to_owned()));
        }
        let (round, fed): (u64, &[u8]) = reader.get()?;
        require(round < self.job.rounds(), "a round that the job does not have")?;
        let job = match round {
            0 => self.job.clone(),
            _ => self.job.in_round(round, fed.to_vec()).map_err(DecodeError::from)?,
        };
        let Order::Leg { seat, leg: Some(leg) } = Order::read(reader.rest(), &job)? else {
            return Err(DecodeError::Malformed("it is no errand").into());
        };
        let (hub, case) = (Hub::new(&job, &self.options, Ledger::new(0), None), leg.case);
        let (code, (sender, ran)) = (self.code.clone(), mpsc::channel());
        // The caller's thread may have too little stack.
        hub.spawn("cmm worker", move |hub| {
            let Some(first) = code.0.first(hub) else { return };
            let code = code.0.better().cloned().unwrap_or(first);
            _ = sender.send(leg.run::<()>(&hub.job, code, |_| ControlFlow::Continue(())));
        })?;
        let report = match ran.recv() {
            Ok(Ok(report)) => report,
            Ok(Err(Unfinished::OutOfMemory { microtask })) => return Err(RunError::OutOfMemory { microtask }.into()),
            _ => return Err(hub.lock().error.take().map_or(ErrandError::Panic, ErrandError::Run)),
        };
        let news = News::Verdict { seat, case, steps: report.steps, busy: report.busy, report };
        let mut answer = Vec::new();
        Parcel { round, news }.write_to(&mut answer).expect("writing to a Vec does not fail");
        Ok(answer)
    }
}
