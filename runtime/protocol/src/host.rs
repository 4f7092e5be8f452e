//! A provider's state machine for one job: it passes the consumer's instructions on to workers, joins their small
//! reports into fewer messages, and has them make snapshots at intervals.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use cmm_scheduler::{Command, Payload, SizeFilter, WorkerId};

use crate::timing::{REPORT_BYTES, REPORT_TIME, UNIT_PROGRESS_EVERY, snapshot_interval};
use crate::work::{Envelope, HostSettings, Instruction, ToConsumer, ToProvider};
use crate::workload::{Report, Workload, snapshot_bytes};

/// What a host needs its driver to do.
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum HostAction<S> {
    /// Stop all workers, and start new ones for this round, which has this input.
    StartRound { round: u64, input: Bytes, settings: HostSettings },
    /// Give a worker an instruction.
    Instruct(WorkerId, Instruction<S>),
}

/// Stands between a provider's workers and a consumer's [`Dispatcher`](crate::Dispatcher).
pub struct WorkerHost<W: Workload> {
    /// None before the first round.
    round: Option<u64>,
    settings: HostSettings,
    /// In order of their ids.
    workers: Vec<HostedWorker<W>>,
    next_id: u64,
    is_leaving: bool,
    /// The workers that are at work, and the most that have been since that was last asked.
    busy: u32,
    peak_busy: u32,
    actions: VecDeque<HostAction<W::Snapshot>>,
    transmits: VecDeque<Envelope<W::Results, W::Snapshot>>,
}

struct HostedWorker<W: Workload> {
    id: WorkerId,
    wide: bool,
    is_busy: bool,
    is_draining: bool,
    /// Its reports since the last message, joined.
    unsent: Option<Box<Report<W>>>,
    /// How long it has worked since its last snapshot, and how much of that calls for the next.
    unsaved: Duration,
    snapshot_interval: Duration,
    /// When it was asked for the snapshot that is under way, and that snapshot's size once it has come.
    snapshot_asked: Option<(Duration, Option<usize>)>,
    /// When it last told of progress in a work unit. That counts across units, as each of a slow worker's may be
    /// overtaken before it ends.
    unit_reported: Duration,
}

impl<W: Workload> Default for WorkerHost<W> {
    fn default() -> Self {
        WorkerHost {
            round: None,
            settings: HostSettings::default(),
            workers: Vec::new(),
            next_id: 0,
            is_leaving: false,
            busy: 0,
            peak_busy: 0,
            actions: VecDeque::new(),
            transmits: VecDeque::new(),
        }
    }
}

impl<W: Workload> WorkerHost<W> {
    /// Takes the consumer's next message.
    pub fn handle_message(&mut self, message: ToProvider<W::Snapshot>) {
        match message {
            ToProvider::StartRound { round, input, settings } => {
                (self.round, self.settings, self.busy) = (Some(round), settings, 0);
                self.workers.clear();
                self.actions.push_back(HostAction::StartRound { round, input, settings });
            }
            ToProvider::Instruct { worker: id, instruction } => {
                if self.position(id).is_some() {
                    self.actions.push_back(HostAction::Instruct(id, instruction));
                }
            }
        }
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<HostAction<W::Snapshot>> {
        self.actions.pop_front()
    }

    /// The next message for the consumer.
    pub fn poll_transmit(&mut self) -> Option<Envelope<W::Results, W::Snapshot>> {
        self.transmits.pop_front()
    }

    /// How many such messages wait.
    pub fn pending_transmits(&self) -> usize {
        self.transmits.len()
    }

    /// Tells the consumer something that is about no single worker.
    pub fn transmit(&mut self, message: ToConsumer<W::Results, W::Snapshot>) {
        self.transmits.push_back(Envelope { round: self.round.unwrap_or(0), message });
    }

    fn position(&self, id: WorkerId) -> Option<usize> {
        self.workers.binary_search_by_key(&id, |worker| worker.id).ok()
    }

    fn worker(&mut self, id: WorkerId) -> Option<&mut HostedWorker<W>> {
        self.position(id).map(|position| &mut self.workers[position])
    }

    /// A worker is ready for this round. It is refused if the round is over or the provider is leaving.
    pub fn add_worker(&mut self, round: u64, pool: u32, wide: bool, size_filter: SizeFilter) -> Option<WorkerId> {
        if self.round != Some(round) || self.is_leaving {
            return None;
        }
        let id = WorkerId(self.next_id);
        self.next_id += 1;
        self.workers.push(HostedWorker {
            id,
            wide,
            is_busy: false,
            is_draining: false,
            unsent: None,
            unsaved: Duration::ZERO,
            snapshot_interval: REPORT_TIME,
            snapshot_asked: None,
            unit_reported: Duration::ZERO,
        });
        self.transmit(ToConsumer::Joined { worker: id, pool, wide, size_filter });
        Some(id)
    }

    /// A worker has ended.
    pub fn remove_worker(&mut self, id: WorkerId) {
        self.worker_waits(id);
        if let Some(position) = self.position(id) {
            self.workers.remove(position);
            self.transmit(ToConsumer::Left { worker: id });
        }
    }

    /// Has a worker hand its work back, and tells the consumer to give it no more.
    pub fn drain_worker(&mut self, id: WorkerId) {
        let Some(worker) = self.worker(id) else { return };
        worker.is_draining = true;
        self.transmit(ToConsumer::Draining { worker: id });
        self.actions.push_back(HostAction::Instruct(id, Instruction::Command(Command::Evacuate)));
    }

    /// Drains all workers, and takes no new ones.
    pub fn leave(&mut self) {
        self.is_leaving = true;
        for id in self.workers.iter().map(|worker| worker.id).collect::<Vec<_>>() {
            self.drain_worker(id);
        }
    }

    /// A worker has nothing to do until its next instruction.
    pub fn worker_waits(&mut self, id: WorkerId) {
        self.set_busy(id, false);
        self.flush(id);
        if let Some(worker) = self.worker(id) {
            worker.snapshot_asked = None;
        }
    }

    /// A worker is about to work. The result is whether it should first do as for [`Command::Snapshot`].
    pub fn worker_continues(&mut self, id: WorkerId, now: Duration) -> bool {
        self.set_busy(id, true);
        let settings = self.settings;
        let Some(worker) = self.worker(id) else { return false };
        // By now its last snapshot has been written and has found room in the queue, which is what that one has cost.
        if let Some((asked, Some(bytes))) = worker.snapshot_asked.take() {
            worker.snapshot_interval = snapshot_interval(now.saturating_sub(asked), bytes);
        }
        let is_due = worker.is_snapshot_due(settings);
        worker.snapshot_asked = is_due.then_some((now, None));
        is_due
    }

    fn set_busy(&mut self, id: WorkerId, is_busy: bool) {
        if let Some(worker) = self.worker(id) {
            let was_busy = std::mem::replace(&mut worker.is_busy, is_busy);
            self.busy = self.busy + u32::from(is_busy) - u32::from(was_busy);
            self.peak_busy = self.peak_busy.max(self.busy);
        }
    }

    /// How many workers have been at work at once since the last call.
    pub fn take_load(&mut self) -> u32 {
        std::mem::replace(&mut self.peak_busy, self.busy)
    }

    /// A worker has reported on its commands.
    pub fn handle_report(&mut self, id: WorkerId, report: Report<W>) {
        let settings = self.settings;
        let Some(worker) = self.worker(id) else { return };
        worker.unsaved = if report.snapshotted { Duration::ZERO } else { worker.unsaved.saturating_add(report.busy) };
        if let Some((_, bytes)) = worker.snapshot_asked.as_mut().filter(|_| !report.resume_points.is_empty()) {
            *bytes = Some(snapshot_bytes::<W>(&report));
        }
        let joined = match worker.unsent.take() {
            Some(earlier) => join::<W>(*earlier, report),
            None => report,
        };
        let size: usize = joined.chunks.iter().map(|chunk| chunk.results.size()).sum();
        let is_awaited = joined.snapshotted || joined.failed.is_some() || !joined.returned.is_empty();
        // A report that is due together with a snapshot waits for that, which saves a message.
        let is_old = joined.busy >= REPORT_TIME && !worker.is_snapshot_due(settings);
        if worker.wide || is_awaited || is_old || size >= REPORT_BYTES {
            self.transmit(ToConsumer::Report { worker: id, report: joined });
        } else {
            worker.unsent = Some(Box::new(joined));
        }
    }

    /// How long a worker can go on working before a report of it would be sent on, or a snapshot be due.
    pub fn work_until_due(&self, id: WorkerId) -> Option<Duration> {
        let worker = &self.workers[self.position(id)?];
        let until_report =
            REPORT_TIME.saturating_sub(worker.unsent.as_ref().map_or(Duration::ZERO, |unsent| unsent.busy));
        Some(until_report.min(worker.work_until_snapshot(self.settings)))
    }

    fn flush(&mut self, id: WorkerId) {
        if let Some(report) = self.worker(id).and_then(|worker| worker.unsent.take()) {
            self.transmit(ToConsumer::Report { worker: id, report: *report });
        }
    }

    /// A worker has come further in its work unit.
    pub fn note_unit_progress(&mut self, id: WorkerId, now: Duration) {
        if let Some(worker) = self.worker(id).filter(|worker| now >= worker.unit_reported + UNIT_PROGRESS_EVERY) {
            worker.unit_reported = now;
            self.transmit(ToConsumer::UnitProgress { worker: id });
        }
    }

    /// A worker has run the work unit with this id.
    pub fn handle_unit_report(&mut self, id: WorkerId, unit: u64, report: Report<W>) {
        if self.position(id).is_some() {
            self.transmit(ToConsumer::UnitReport { worker: id, unit, report, digest: None });
        }
    }
}

impl<W: Workload> HostedWorker<W> {
    fn work_until_snapshot(&self, settings: HostSettings) -> Duration {
        if settings.safe_mode || self.is_draining {
            return Duration::MAX;
        }
        // Even with an interval of 0, there must be some work between two snapshots.
        let interval = settings.snapshot_every.unwrap_or(self.snapshot_interval).max(Duration::from_nanos(1));
        interval.saturating_sub(self.unsaved)
    }

    fn is_snapshot_due(&self, settings: HostSettings) -> bool {
        self.work_until_snapshot(settings).is_zero()
    }
}

/// Adds a report to an earlier one that holds only results.
fn join<W: Workload>(earlier: Report<W>, mut later: Report<W>) -> Report<W> {
    let mut chunks = earlier.chunks;
    for chunk in std::mem::take(&mut later.chunks) {
        match chunks.last_mut() {
            Some(last) if last.to == chunk.from => {
                last.to = chunk.to;
                last.results.append(chunk.results);
            }
            _ => chunks.push(chunk),
        }
    }
    let (busy, steps) = (earlier.busy.saturating_add(later.busy), earlier.steps.saturating_add(later.steps));
    Report::<W> { chunks, busy, steps, ..later }
}
