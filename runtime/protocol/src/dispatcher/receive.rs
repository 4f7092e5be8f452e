//! What the dispatcher does with providers' messages.

use std::sync::Arc;
use std::time::Duration;

use cmm_scheduler::{AgreedReport, Digest, SizeFilter, SnapshotOccasion, Vote, WorkerId, WorkerProfile};

use super::connection::{ConnectionId, RemoteWorker, RemoteWorkerId};
use super::health::FailedTask;
use super::{Action, Dispatcher};
use crate::timing;
use crate::work::{CloseReason, Envelope, ToConsumer, ToProvider};
use crate::workload::{Report, Workload, snapshot_bytes};

/// The most workers behind one connection, and the most of its warnings that are shown.
const MAX_WORKERS: usize = 1100;
const MAX_WARNINGS: u32 = 8;

impl<W: Workload> Dispatcher<W> {
    /// Takes the next message of a connection.
    pub fn handle_message(&mut self, id: ConnectionId, envelope: Envelope<W::Results, W::Snapshot>, now: Duration) {
        let is_current = self.round() == Some(envelope.round);
        let Some(connection) = self.connections.get_mut(&id) else { return };
        if connection.round == Some(envelope.round) && !std::mem::replace(&mut connection.has_answered, true) {
            // The first round waits for the job and a worker process too.
            connection.last_start.end = if envelope.round > 0 { now } else { connection.last_start.start };
        }
        let pace = timing::slower_pace(connection.report_time, self.remote_workers);
        if let Some(pace) = pace.filter(|_| !connection.info.only_work_units) {
            connection.report_time = pace;
            self.actions.push_back(Action::Transmit(id, ToProvider::ReportEvery(pace)));
        }
        if let ToConsumer::Saved { occasion: SnapshotOccasion::First | SnapshotOccasion::Interval, .. } =
            envelope.message
        {
            self.actions.push_back(Action::Transmit(id, ToProvider::SnapshotsReceived));
        }
        match envelope.message {
            ToConsumer::Warning(text) => {
                connection.warnings = connection.warnings.saturating_add(1);
                if connection.warnings <= MAX_WARNINGS {
                    let name = Arc::clone(&connection.info.name);
                    self.warn_about(&name, &text);
                }
            }
            ToConsumer::Failed(cause) => self.close(id, CloseReason::Unfit(cause), now),
            _ if !is_current || connection.round != Some(envelope.round) => {}
            ToConsumer::Joined { worker, pool, wide, size_filter } => {
                // The workers of an executor are made up by this machine.
                let is_full = connection.workers.len() >= MAX_WORKERS && !connection.info.only_work_units;
                if is_full || connection.workers.contains_key(&worker) {
                    return self.handle_malformed(id, "one worker too many", now);
                }
                self.add_worker((id, worker), pool, wide, size_filter);
            }
            ToConsumer::Report { worker, report } => {
                if let Some(RemoteWorker { scheduler_id: Some(scheduler_id), stall, reported, unsaved_steps, .. }) =
                    connection.workers.get_mut(&worker)
                {
                    if report.steps > 0 || !report.chunks.is_empty() {
                        stall.reset(now);
                    }
                    *reported = if report.steps > 0 { now } else { *reported };
                    *unsaved_steps = unsaved_steps.saturating_add(report.steps);
                    if let Some(own) =
                        self.own_threads.as_mut().filter(|_| report.finished() > 0 || !report.resume_points.is_empty())
                    {
                        own.saved_steps = own.saved_steps.saturating_add(std::mem::take(unsaved_steps));
                    }
                    let (scheduler_id, may_stall) = (*scheduler_id, connection.info.may_stall);
                    if let finished @ 1.. = report.finished()
                        && let Some(health) = self.providers.get_mut(&connection.info.name)
                    {
                        health.note_finished(finished);
                    }
                    self.accept_from_provider(scheduler_id, report);
                    if may_stall {
                        self.watch_worker((id, worker), now);
                    }
                }
            }
            ToConsumer::Saved { worker, resume_points, occasion } => {
                if let Some(scheduler_id) = connection.workers.get(&worker).and_then(|worker| worker.scheduler_id) {
                    let mut report = Report::<W> { resume_points, ..Report::<W>::default() };
                    self.drop_older_snapshots(&mut report);
                    self.show_observer(scheduler_id, &report);
                    self.scheduler.keep_snapshots(scheduler_id, report.resume_points, occasion);
                }
            }
            ToConsumer::UnitProgress { worker } => self.note_progress((id, worker), now),
            ToConsumer::UnitReport { worker, unit, report, digest } => {
                let (may_stall, min_time) = (connection.info.may_stall, connection.report_time);
                // An executor's requests also wait in its queue.
                let timed = connection.workers.get(&worker).filter(|_| !connection.info.only_work_units);
                let in_transit = timed
                    .map_or(Duration::ZERO, |worker| now.saturating_sub(worker.instructed).saturating_sub(report.busy));
                if connection.info.only_work_units && !connection.workers.contains_key(&worker) {
                    // Its unit was taken back, and now it is free again.
                    self.add_worker((id, worker), 0, false, SizeFilter::All);
                }
                if may_stall {
                    self.note_progress((id, worker), now);
                }
                let vote = self.vote_for(unit, report, digest, in_transit, min_time);
                if let Some(agreed) = self.replicator.vote(&mut self.scheduler, (id, worker), vote) {
                    self.accept_agreed(agreed);
                }
                self.watch_worker((id, worker), now);
            }
            ToConsumer::Draining { worker } => {
                if let Some(scheduler_id) = connection.workers.get(&worker).and_then(|worker| worker.scheduler_id) {
                    self.scheduler.drain(scheduler_id);
                }
            }
            ToConsumer::Left { worker } => self.forget_worker((id, worker)),
            ToConsumer::OutOfMemory { microtask } => {
                let name = Arc::clone(&connection.info.name);
                let cause = "it needs more memory than the provider allows".to_owned();
                self.warn_about(&name, &format!("cannot run microtask {microtask}: {cause}"));
                self.providers.entry(name).or_default().note_failed_task(FailedTask { microtask, cause });
                self.close(id, CloseReason::Left, now);
            }
        }
        if !is_current {
            self.offer_round(id, now);
        }
    }

    fn add_worker(&mut self, id: RemoteWorkerId, pool: u32, wide: bool, size_filter: SizeFilter) {
        let needs_work_units = self.needs_work_units();
        let Some(connection) = self.connections.get_mut(&id.0) else { return };
        let info = &connection.info;
        self.providers.entry(Arc::clone(&info.name)).or_default().note_finished(0);
        let scheduler_id = if needs_work_units || info.only_work_units {
            self.replicator.join(&mut self.scheduler, id, &info.name, info.speed);
            None
        } else {
            let pool = connection.first_pool + u64::from(pool);
            let span_time = timing::span_time(info.round_trip, self.commanded.len());
            let joined = self.scheduler.join(WorkerProfile {
                pool,
                wide,
                size_filter,
                speed: info.speed,
                span_time,
                delay: info.round_trip,
            });
            self.commanded.insert(joined, id);
            Some(joined)
        };
        connection.workers.insert(id.1, RemoteWorker { scheduler_id, ..RemoteWorker::default() });
        self.remote_workers += 1;
    }

    /// A microtask that has started again keeps its old snapshot until it has overtaken that.
    fn drop_older_snapshots(&self, report: &mut Report<W>) {
        report.resume_points.retain(|new| {
            let old = self.scheduler.ledger().resume_point_of(new.position.microtask);
            old.is_none_or(|old| W::snapshot_steps(&old.snapshot) <= W::snapshot_steps(&new.snapshot))
        });
    }

    fn accept_from_provider(&mut self, id: WorkerId, mut report: Report<W>) {
        self.drop_older_snapshots(&mut report);
        self.remote_steps = self.remote_steps.saturating_add(report.steps);
        self.accept(id, report);
    }

    fn accept_agreed(&mut self, AgreedReport { slot, report, providers }: AgreedReport<W::Results, W::Snapshot>) {
        self.remote_steps = self.remote_steps.saturating_add(report.steps);
        for name in &providers {
            if let Some(health) = self.providers.get_mut(name) {
                health.note_finished(report.finished());
            }
        }
        self.accept(slot, report);
    }

    /// Each unit ends with a snapshot, so units last as long as the time between two snapshots.
    fn vote_for(
        &self,
        unit: u64,
        report: Report<W>,
        digest: Option<Digest>,
        in_transit: Duration,
        min_time: Duration,
    ) -> Vote<W::Results, W::Snapshot> {
        let bytes = snapshot_bytes::<W>(&report);
        let cost = if bytes > timing::BACKGROUND_BYTES { in_transit } else { Duration::ZERO };
        let by_size = || timing::snapshot_interval(cost, bytes).max(min_time);
        let next_unit_time = self.options.snapshot_every.unwrap_or_else(by_size);
        Vote { unit, digest: digest.unwrap_or_else(|| W::digest(&report)), report, next_unit_time }
    }

    /// Whether the work unit of a [`Action::BreakTie`](super::Action::BreakTie) is still wanted.
    pub fn awaits_tie_break(&self, unit: u64) -> bool {
        self.round.is_some() && self.replicator.slot_of(unit).is_some()
    }

    /// The consumer has run a work unit that providers differ on.
    pub fn break_tie(&mut self, unit: u64, report: Report<W>) {
        let vote = self.vote_for(unit, report, None, Duration::ZERO, Duration::ZERO);
        if let Some(agreed) = self.replicator.break_tie(&mut self.scheduler, vote) {
            self.accept_agreed(agreed);
        }
    }
}
