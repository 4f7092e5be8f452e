//! The task for one Web Worker: it takes instructions, has the engine there work for a slice, and reports.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_job::Job;
use cmm_protocol::{HostSettings, Instruction, Report};
use cmm_scheduler::{Command, Throttle, WorkUnit, WorkerId};
use cmm_vm::snapshot::Snapshot;
use cmm_wasm::{RunError, Runner};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::mpsc::error::TryRecvError;

use super::shared_host::SharedHost;
use super::socket::TabWorker;
use super::visitor::Visitor;

/// A slice lasts so many round trips, as the worker is idle for one after it. An instruction waits for its end.
const ROUND_TRIPS: u32 = 25;
const MIN_SLICE: Duration = Duration::from_millis(40);
const MAX_SLICE: Duration = Duration::from_millis(500);

/// A browser sends some 50 MB in a second, and snapshots should take 5% of its time at most.
const WORK_PER_SNAPSHOT_BYTE: Duration = Duration::from_nanos(400);

pub(super) struct Worker {
    visitor: Arc<Visitor>,
    host: Arc<SharedHost>,
    id: WorkerId,
    instructions: UnboundedReceiver<Instruction<Snapshot>>,
    runner: Runner,
    engine: TabWorker,
    /// The number and the allowance of the work unit under way, and when it began.
    unit: Option<(u64, u64, Instant)>,
    /// When it last sent a snapshot, unless the user has said how often it should.
    saved: Option<Instant>,
    /// What a slice has lately taken beside its work.
    round_trip: Duration,
    is_throttled: bool,
    /// Whether the page counts it among the cores in use.
    is_busy: bool,
}

impl Worker {
    pub fn new(
        visitor: Arc<Visitor>,
        host: Arc<SharedHost>,
        id: WorkerId,
        instructions: UnboundedReceiver<Instruction<Snapshot>>,
        runner: Runner,
        engine: TabWorker,
        settings: HostSettings,
    ) -> Worker {
        let round_trip = visitor.fitness.round_trip;
        let saved = settings.snapshot_every.is_none().then(Instant::now);
        Worker {
            visitor,
            host,
            id,
            instructions,
            runner,
            engine,
            unit: None,
            saved,
            round_trip,
            is_throttled: false,
            is_busy: false,
        }
    }

    /// Works until its instructions end.
    pub async fn serve(mut self) -> Result<(), RunError> {
        loop {
            self.host.wait_for_room().await;
            let next = if self.unit.is_none() && (self.is_throttled || self.runner.is_idle()) {
                self.host.with(|host, _| host.worker_waits(self.id));
                self.wait().await
            } else if self.host.with(|host, now| host.worker_continues(self.id, now)) && self.unit.is_none() {
                self.save_if_due().await?;
                continue;
            } else {
                self.instructions.try_recv()
            };
            match next {
                Ok(Instruction::Command(command)) => self.follow(command).await?,
                Ok(Instruction::WorkUnit(unit)) => self.begin_unit(unit),
                Err(TryRecvError::Empty) => self.run_slice().await?,
                Err(TryRecvError::Disconnected) => {
                    self.host.with(|host, _| host.remove_worker(self.id));
                    return Ok(());
                }
            }
        }
    }

    /// The host learns what a snapshot costs only from the first, which in a short microtask could cost more than its work.
    async fn save_if_due(&mut self) -> Result<(), RunError> {
        let interval =
            WORK_PER_SNAPSHOT_BYTE.saturating_mul(self.runner.snapshot_bytes().try_into().unwrap_or(u32::MAX));
        if self.saved.is_some_and(|saved| saved.elapsed() < interval) {
            let report = Report::<Job> { snapshotted: true, ..Report::<Job>::default() };
            self.host.with(|host, _| host.handle_report(self.id, report));
            return Ok(());
        }
        self.saved = self.saved.map(|_| Instant::now());
        self.follow(Command::Snapshot).await
    }

    /// The page goes on counting it as busy through the short wait between two spans.
    async fn wait(&mut self) -> Result<Instruction<Snapshot>, TryRecvError> {
        let next = match tokio::time::timeout(MAX_SLICE, self.instructions.recv()).await {
            Ok(next) => next,
            Err(_) => {
                self.set_busy(false);
                self.instructions.recv().await
            }
        };
        next.ok_or(TryRecvError::Disconnected)
    }

    fn set_busy(&mut self, is_busy: bool) {
        let change = isize::from(is_busy) - isize::from(std::mem::replace(&mut self.is_busy, is_busy));
        self.visitor.activity.send_if_modified(|activity| {
            activity.busy = activity.busy.saturating_add_signed(change);
            change != 0
        });
    }

    fn begin_unit(&mut self, unit: Option<WorkUnit<Snapshot>>) {
        self.unit = unit.as_ref().map(|unit| (unit.id, unit.allowance, Instant::now()));
        match unit {
            Some(unit) => self.runner.begin_unit(&unit),
            None => self.runner.restart(),
        }
    }

    async fn follow(&mut self, command: Command<Snapshot>) -> Result<(), RunError> {
        if self.unit.is_some() {
            self.begin_unit(None);
        }
        let mut report = Report::<Job>::default();
        if matches!(command, Command::Snapshot | Command::Evacuate) {
            match self.runner.resume_point(&mut self.engine).await {
                // A state that is too large to send is lost only if the microtask must leave.
                Err(RunError::OutOfMemory(_)) => {}
                point => report.resume_points.extend(point?),
            }
        }
        match command {
            Command::Run { span, partial } => self.runner.assign(span, partial),
            Command::Shed { keep } => report.returned.extend(self.runner.shed(keep)),
            Command::Cancel(from) => self.runner.cancel(from),
            Command::Throttle(throttle) => self.is_throttled = throttle == Throttle::Closed,
            Command::Snapshot => report.snapshotted = true,
            Command::Evacuate | Command::Dismiss => report.returned.extend(self.runner.shed(0)),
        }
        if report.snapshotted || !report.returned.is_empty() {
            self.host.with(|host, _| host.handle_report(self.id, report));
        }
        Ok(())
    }

    async fn run_slice(&mut self) -> Result<(), RunError> {
        self.set_busy(true);
        let time = (self.round_trip * ROUND_TRIPS).clamp(MIN_SLICE, MAX_SLICE);
        let Some((unit, allowance, started)) = self.unit else {
            let started = Instant::now();
            let report = self.runner.work(&mut self.engine, time).await?;
            let report = self.counted(report, started);
            self.round_trip = (3 * self.round_trip + started.elapsed().saturating_sub(report.busy)) / 4;
            self.host.with(|host, _| host.handle_report(self.id, report));
            return Ok(());
        };
        match self.runner.work_on_unit(&mut self.engine, allowance, time).await? {
            Some(report) => {
                let report = self.counted(report, started);
                self.host.with(|host, _| host.handle_unit_report(self.id, unit, report));
                self.unit = None;
            }
            None => self.host.with(|host, now| host.note_unit_progress(self.id, now)),
        }
        Ok(())
    }

    /// Counts its work for the page. Its time must not include the round trip, or spans would stay too short to hide that.
    fn counted(&self, report: Report<Job>, started: Instant) -> Report<Job> {
        self.visitor.count(|activity| {
            activity.steps = activity.steps.saturating_add(report.steps);
            activity.finished = activity.finished.saturating_add(report.finished());
        });
        Report::<Job> { busy: report.busy.min(started.elapsed()), ..report }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.set_busy(false);
    }
}
