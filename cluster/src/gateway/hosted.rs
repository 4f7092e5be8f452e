//! A job on a tab: it drives a [`SharedHost`] with a task for each of the tab's Web Workers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use cmm_job::Job;
use cmm_protocol::{CloseReason, HostAction, HostSettings, ToConsumer, WorkerUsage, codec};
use cmm_scheduler::WorkerId;
use cmm_wasm::{RoundSettings, RunError, Runner};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};

use super::loaded::{LoadedJob, program_name};
use super::shared_host::SharedHost;
use super::site::Site;
use super::socket::{MAX_WORKERS, TabWorker};
use super::visitor::{Stage, Visitor};
use super::worker::Worker;
use crate::pipe::{FromWorker, ToWorker};
use crate::provider::cache::CachedPart;
use crate::provider::session::JobWorker;

/// What a session has in place of a worker process.
pub(super) struct TabJob {
    host: Arc<SharedHost>,
    input: mpsc::UnboundedSender<ToWorker>,
    task: JoinHandle<CloseReason>,
    end: Option<CloseReason>,
}

impl TabJob {
    pub fn start(site: Arc<Site>, visitor: Arc<Visitor>, parts: Vec<Arc<CachedPart>>) -> TabJob {
        let host = Arc::new(SharedHost::new());
        let ((input, inputs), own_host) = (mpsc::unbounded_channel(), Arc::clone(&host));
        let task = tokio::spawn(async move {
            let shared = site.loaded.get(parts, visitor.fitness.features).await;
            match shared.get().expect("it has been filled") {
                Ok(loaded) => {
                    let Err(reason) = JobTask::new(&visitor, &own_host, loaded).run(inputs).await;
                    reason
                }
                Err(cause) => CloseReason::Unfit(cause.clone()),
            }
        });
        TabJob { host, input, task, end: None }
    }
}

impl JobWorker for TabJob {
    fn send(&self, message: ToWorker) {
        if let ToWorker::Work(bytes) = &message {
            self.host.backlog.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        }
        _ = self.input.send(message);
    }

    async fn next(&mut self) -> Result<FromWorker, CloseReason> {
        loop {
            if let Some(next) = self.host.take_message().map(Ok).or_else(|| self.end.clone().map(Err)) {
                return next;
            }
            tokio::select! {
                () = self.host.has_message.notified() => {}
                end = &mut self.task => self.end = Some(end.unwrap_or_else(|error| CloseReason::Crashed(error.to_string()))),
            }
        }
    }

    fn backlog(&self) -> u64 {
        self.host.backlog.load(Ordering::Relaxed)
    }

    fn take_has_read(&self) -> bool {
        false
    }

    fn usage(&self) -> Option<WorkerUsage> {
        None
    }
}

impl Drop for TabJob {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct JobTask<'a> {
    visitor: &'a Arc<Visitor>,
    host: &'a Arc<SharedHost>,
    loaded: &'a LoadedJob,
    /// In the current round.
    job: Job,
    /// The most workers in this round. There are none before the first, or once they are to leave.
    max_workers: u8,
    settings: HostSettings,
    is_leaving: bool,
    /// Each gives its number among the tab's workers.
    tasks: JoinSet<Result<u8, RunError>>,
    /// The workers by those numbers. One that is handing its work back has no id here.
    workers: HashMap<u8, Option<WorkerId>>,
}

impl<'a> JobTask<'a> {
    fn new(visitor: &'a Arc<Visitor>, host: &'a Arc<SharedHost>, loaded: &'a LoadedJob) -> Self {
        let (job, tasks, workers) = (loaded.job.clone(), JoinSet::new(), HashMap::new());
        JobTask {
            visitor,
            host,
            loaded,
            job,
            max_workers: 0,
            settings: HostSettings::default(),
            is_leaving: false,
            tasks,
            workers,
        }
    }

    async fn run(
        mut self,
        mut inputs: mpsc::UnboundedReceiver<ToWorker>,
    ) -> Result<std::convert::Infallible, CloseReason> {
        let program = program_name(&self.job);
        self.visitor.activity.send_modify(|activity| {
            (activity.stage, activity.problem, activity.program) = (Stage::Working, None, Some(program));
        });
        for request in self.loaded.requests.clone() {
            self.visitor.tab.broadcast(request).await.ok_or(CloseReason::Left)?;
        }
        let mut wishes = self.visitor.tab.wishes.clone();
        while !(self.is_leaving && self.tasks.is_empty()) {
            tokio::select! {
                input = inputs.recv(), if !self.is_leaving => match input {
                    Some(ToWorker::Work(bytes)) => self.receive(bytes).await?,
                    _ => (self.is_leaving, self.max_workers) = (true, 0),
                },
                Some(ended) = self.tasks.join_next() => {
                    self.end_worker(ended.map_err(|error| CloseReason::Crashed(error.to_string()))?)?;
                }
                changed = wishes.changed() => changed.map_err(|_| CloseReason::Left)?,
            }
            let cores = wishes.borrow().cores;
            self.keep_workers(cores.min(self.max_workers));
        }
        Err(CloseReason::Left)
    }

    async fn receive(&mut self, bytes: Bytes) -> Result<(), CloseReason> {
        let unfit = |error: cmm_job::DecodeError| CloseReason::Unfit(error.to_string());
        self.host.backlog.fetch_sub(bytes.len() as u64, Ordering::Relaxed);
        let message = codec::decode_to_provider(&bytes, &self.job).map_err(unfit)?;
        self.host.with(|host, now| host.handle_message(message, now));
        if let Some(HostAction::StartRound { round, input, settings }) = self.host.take_next_round() {
            self.tasks.shutdown().await;
            self.workers.clear();
            let LoadedJob { job: first, program, .. } = self.loaded;
            self.job = codec::job_in_round(first, round, input).map_err(unfit)?;
            let request =
                program.round_request(self.job.instance(), &RoundSettings::of(&self.job), Some(first.instance()));
            self.visitor.tab.broadcast(request.into()).await.ok_or(CloseReason::Left)?;
            (self.settings, self.max_workers) = (settings, if settings.safe_mode { 1 } else { MAX_WORKERS });
        }
        Ok(())
    }

    /// Starts workers, or has some hand their work back.
    fn keep_workers(&mut self, count: u8) {
        for id in self.workers.iter_mut().filter(|(number, _)| **number >= count).filter_map(|(_, id)| id.take()) {
            self.host.drain_worker(id);
        }
        for number in 0..count {
            if !self.workers.contains_key(&number)
                && let Some((id, instructions)) = self.host.add_worker(self.job.stage())
            {
                let runner = Runner::new(&self.job, Arc::clone(&self.loaded.program));
                let engine = TabWorker { tab: self.visitor.tab.clone(), number };
                let worker = Worker::new(
                    Arc::clone(self.visitor),
                    Arc::clone(self.host),
                    id,
                    instructions,
                    runner,
                    engine,
                    self.settings,
                );
                self.tasks.spawn(async move { worker.serve().await.map(|()| number) });
                self.workers.insert(number, Some(id));
            }
        }
    }

    fn end_worker(&mut self, ended: Result<u8, RunError>) -> Result<(), CloseReason> {
        match ended {
            Ok(number) => _ = self.workers.remove(&number),
            // All of a tab's workers have as much, so the consumer sends the tab away until that microtask has ended.
            Err(RunError::OutOfMemory(microtask)) => {
                self.host.with(|host, _| host.transmit(ToConsumer::OutOfMemory { microtask }));
                self.visitor.count(|activity| activity.problem = Some("it has too little memory".into()));
            }
            Err(RunError::Gone) => return Err(CloseReason::Left),
            Err(RunError::Reply(error)) => return Err(CloseReason::Unfit(error.to_string())),
        }
        Ok(())
    }
}
