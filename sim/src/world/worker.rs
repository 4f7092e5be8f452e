//! A provider's thread. It works and follows instructions, with one event for each report and none in between.

use std::time::Duration;

use cmm_protocol::timing::{MAX_QUEUED, REPORT_BYTES, UNIT_BYTES, UNIT_PROGRESS_EVERY};
use cmm_protocol::{Instruction, Report};
use cmm_scheduler::{Command, Throttle, WorkerId, WorkerReport};

use super::span::Span;
use super::workload::{Simulated, Snapshot, bytes_of};
use super::{Event, SessionId, World};
use crate::scenario::Switch;

/// An assignment that is to fail does so between these shares of its work.
const FAILS_AFTER: (f64, f64) = (0.4, 0.6);

/// How fast a thread writes a snapshot and hands it to its provider.
const SNAPSHOT_BYTES_PER_SECOND: f64 = 1e9;

#[derive(Clone, Copy)]
pub(super) struct WorkerRef {
    pub session: SessionId,
    pub id: WorkerId,
}

#[derive(Clone, Copy)]
enum Fault {
    /// The worker goes.
    Drop,
    /// The worker hangs, while its provider lives on.
    Stall,
    /// The worker's whole process dies.
    Crash,
}

/// What a worker does next, if nothing comes between.
#[derive(Clone, Copy)]
enum WorkerStep {
    Nothing,
    /// It ends the microtasks before this one, and reports.
    Reach(u64),
    /// It reports, having worked for this long, which is when its host has something to do.
    Report(Duration),
    NoteUnitProgress,
    EndUnit,
    Fail(Fault),
    /// It has written a snapshot, and works again.
    GoOn,
}

pub(super) struct Worker {
    pub id: WorkerId,
    core: u32,
    span: Span,
    /// The id and the steps that are left of its work unit, if it runs one.
    unit: Option<(u64, f64)>,
    is_throttled: bool,
    has_stalled: bool,
    /// Whether it waits for its provider's messages to drain.
    is_blocked: bool,
    /// When it will have written its snapshot.
    writing_until: f64,
    /// Its steps per second, which are 0 while it does not work, and the time that all this is of.
    rate: f64,
    since: f64,
    next: WorkerStep,
    /// Counts the plans, so that the event of an old one is ignored.
    plan: u32,
    /// Since its last report.
    unreported_seconds: f64,
    unreported_steps: f64,
    /// If its assignment is to fail: how, after what share of its work, and the steps so far.
    fault: Option<(Fault, f64, f64)>,
}

impl Worker {
    pub fn new(id: WorkerId, core: u32) -> Worker {
        Worker {
            id,
            core,
            span: Span::default(),
            unit: None,
            is_throttled: false,
            has_stalled: false,
            is_blocked: false,
            writing_until: 0.0,
            rate: 0.0,
            since: 0.0,
            next: WorkerStep::Nothing,
            plan: 0,
            unreported_seconds: 0.0,
            unreported_steps: 0.0,
            fault: None,
        }
    }

    pub fn has_work(&self) -> bool {
        !self.span.is_empty() && !self.is_throttled && !self.has_stalled
    }
}

impl World<'_> {
    fn position(&self, worker: WorkerRef) -> Option<usize> {
        self.sessions[worker.session].workers.binary_search_by_key(&worker.id, |worker| worker.id).ok()
    }

    /// One that is there.
    fn worker(&mut self, worker: WorkerRef) -> &mut Worker {
        let position = self.position(worker).expect("events for workers that have gone are ignored");
        &mut self.sessions[worker.session].workers[position]
    }

    /// Brings a worker's work up to now.
    pub(super) fn catch_up(&mut self, id: WorkerRef) {
        let Some(position) = self.position(id) else { return };
        let session = &mut self.sessions[id.session];
        let worker = &mut session.workers[position];
        let began = std::mem::replace(&mut worker.since, self.now);
        let (seconds, steps) = (self.now - began, (self.now - began) * worker.rate);
        if steps <= 0.0 {
            return;
        }
        let limit = if let WorkerStep::Reach(limit) = worker.next { limit } else { worker.span.end() };
        worker.span.work(steps, limit, &self.consumers[session.job].costs);
        worker.unreported_seconds += seconds;
        worker.unreported_steps += steps;
        if let Some((_, left)) = &mut worker.unit {
            *left -= steps;
        }
        if let Some((_, _, taken)) = &mut worker.fault {
            *taken += steps;
        }
        self.counters.groups[session.group].steps += steps;
        self.counters.steps += steps;
        if let Some(timeline) = &mut self.timeline {
            timeline.work(session.provider, worker.core, session.job, began..self.now);
        }
    }

    /// Works out what a worker that has caught up does next, and when.
    pub(super) fn plan(&mut self, id: WorkerRef) {
        let Some(position) = self.position(id) else { return };
        let session = &mut self.sessions[id.session];
        let (worker, costs) = (&mut session.workers[position], &*self.consumers[session.job].costs);
        (worker.plan, worker.rate, worker.next) = (worker.plan.wrapping_add(1), 0.0, WorkerStep::Nothing);
        let mut delay = worker.writing_until - self.now;
        if !worker.has_work() || worker.is_blocked {
            return;
        } else if delay > 0.0 {
            worker.next = WorkerStep::GoOn;
        } else {
            let rate = self.scenario.groups[session.group].speed * session.share;
            let stop = worker.span.after_output(if worker.unit.is_some() { UNIT_BYTES } else { REPORT_BYTES }, costs);
            let to_fault =
                |share: f64, taken: f64| share * (taken + worker.span.steps_to(worker.span.end(), costs)) - taken;
            let due = session.host.as_ref().and_then(|host| host.work_until_due(id.id)).unwrap_or_default();
            // Of those that fall together, the first here counts.
            let choices = [
                Some((worker.span.steps_to(stop, costs) / rate, WorkerStep::Reach(stop))),
                worker.fault.map(|(fault, share, taken)| (to_fault(share, taken) / rate, WorkerStep::Fail(fault))),
                worker.unit.map(|(_, left)| (left / rate, WorkerStep::EndUnit)),
                Some(match worker.unit {
                    Some(_) => (UNIT_PROGRESS_EVERY.as_secs_f64(), WorkerStep::NoteUnitProgress),
                    None => (due.as_secs_f64() - worker.unreported_seconds, WorkerStep::Report(due)),
                }),
            ];
            let earlier = |first: (f64, WorkerStep), other: (f64, WorkerStep)| {
                if other.0 < first.0 - 1e-9 { other } else { first }
            };
            (delay, worker.next) = choices.into_iter().flatten().fold((f64::INFINITY, WorkerStep::Nothing), earlier);
            worker.rate = rate;
        }
        let plan = worker.plan;
        self.after(delay.max(0.0), Event::Due(id, plan));
    }

    /// The time of a worker's plan has come.
    pub(super) fn act(&mut self, id: WorkerRef, plan: u32) {
        if self.position(id).is_none() || self.worker(id).plan != plan {
            return;
        }
        self.catch_up(id);
        let (now, worker) = (self.clock(), self.worker(id));
        match worker.next {
            WorkerStep::Reach(microtask) => {
                worker.span.go_to(microtask);
                if worker.unit.is_some() { self.report_unit(id) } else { self.report(id, WorkerReport::default()) }
            }
            WorkerStep::Report(busy) => self.report(id, WorkerReport { busy, ..WorkerReport::default() }),
            WorkerStep::NoteUnitProgress => _ = self.tell_host(id.session, |host| host.note_unit_progress(id.id, now)),
            WorkerStep::EndUnit => self.report_unit(id),
            WorkerStep::Fail(Fault::Drop) => {
                let core = worker.core;
                return self.drop_worker(id, core);
            }
            WorkerStep::Fail(Fault::Stall) => worker.has_stalled = true,
            WorkerStep::Fail(Fault::Crash) => return self.crash(id.session),
            WorkerStep::GoOn => worker.writing_until = 0.0,
            WorkerStep::Nothing => {}
        }
        self.go_on(id);
    }

    pub(super) fn instruct(&mut self, id: WorkerRef, instruction: Instruction<Snapshot>) {
        if self.position(id).is_none() || self.worker(id).has_stalled {
            return;
        }
        self.catch_up(id);
        let worker = self.worker(id);
        match instruction {
            Instruction::WorkUnit(unit) => {
                worker.unit = unit.as_ref().map(|unit| (unit.id, unit.allowance as f64));
                (worker.unreported_seconds, worker.unreported_steps) = (0.0, 0.0);
                self.assign(id, unit.map(|unit| Span::new(unit.span, &unit.partial)).unwrap_or_default());
            }
            Instruction::Command(Command::Run { span, partial }) => self.assign(id, Span::new(span, &partial)),
            Instruction::Command(Command::Shed { keep }) => {
                let returned = vec![worker.span.shed(keep)];
                self.report(id, WorkerReport { returned, ..WorkerReport::default() });
            }
            Instruction::Command(Command::Evacuate) if worker.unit.take().is_some() => worker.span = Span::default(),
            Instruction::Command(Command::Evacuate) => {
                let mut report =
                    if self.scenario.has(Switch::Reactive) { self.snapshot(id) } else { WorkerReport::default() };
                report.returned.push(self.worker(id).span.shed(0));
                self.report(id, report);
            }
            Instruction::Command(Command::Throttle(throttle)) => {
                worker.is_throttled = throttle == Throttle::Closed;
                if worker.is_throttled && worker.unreported_seconds > 0.0 {
                    self.report(id, WorkerReport::default());
                }
            }
            Instruction::Command(Command::Snapshot | Command::Cancel(_) | Command::Dismiss) => {
                unreachable!("a simulated job has no checkpoint and no trap")
            }
        }
        self.go_on(id);
    }

    fn assign(&mut self, id: WorkerRef, span: Span) {
        let provider = &mut self.providers[self.sessions[id.session].provider];
        let group = &self.scenario.groups[provider.group];
        let fault = if provider.drops.happens(group.drop_rate) {
            Some(Fault::Drop)
        } else if provider.faults.happens(group.stall_rate) {
            Some(Fault::Stall)
        } else {
            provider.faults.happens(group.crash_rate).then_some(Fault::Crash)
        };
        let fault = fault.map(|fault| (fault, provider.drops.between(FAILS_AFTER.0, FAILS_AFTER.1), 0.0));
        self.counters.assignments += u64::from(!span.is_empty());
        let worker = self.worker(id);
        (worker.span, worker.fault) = (span, fault);
    }

    /// Tells the host what a worker is about to do, and plans for it and for those whose share of the machine it changes.
    fn go_on(&mut self, id: WorkerRef) {
        let (seconds, now, worker) = (self.now, self.clock(), self.worker(id));
        if !worker.has_work() {
            let must_wait = self.tell_host(id.session, |host| host.worker_waits(id.id));
            self.worker(id).is_blocked |= must_wait;
        } else if !worker.is_blocked && worker.writing_until <= seconds {
            let mut wants_snapshot = false;
            self.tell_host(id.session, |host| wants_snapshot = host.worker_continues(id.id, now));
            if wants_snapshot {
                let report = WorkerReport { snapshotted: true, ..self.snapshot(id) };
                self.report(id, report);
                return self.go_on(id);
            }
        }
        self.plan(id);
        self.share_out(self.sessions[id.session].provider);
    }

    /// A report with a snapshot of a worker's running microtask, if it has one.
    fn snapshot(&mut self, id: WorkerRef) -> Report<Simulated> {
        let bytes = self.scenario.jobs[self.sessions[id.session].job].snapshot;
        WorkerReport {
            resume_points: self.worker(id).span.resume_point(bytes).into_iter().collect(),
            ..WorkerReport::default()
        }
    }

    /// Adds a worker's work since its last report. It keeps a time that the report has already.
    fn complete(&mut self, id: WorkerRef, report: &mut Report<Simulated>) {
        let position = self.position(id).expect("only a worker that is there reports");
        let session = &mut self.sessions[id.session];
        let worker = &mut session.workers[position];
        let (seconds, steps) =
            (std::mem::take(&mut worker.unreported_seconds), std::mem::take(&mut worker.unreported_steps));
        if report.busy.is_zero() {
            report.busy = Duration::from_secs_f64(seconds.min(1e12));
        }
        report.steps = steps.round() as u64;
        report.chunks.extend(worker.span.chunk(&self.consumers[session.job].costs));
        let (_, snapshot_bytes) = bytes_of(report);
        if snapshot_bytes > MAX_QUEUED as f64 {
            worker.writing_until = self.now + snapshot_bytes / SNAPSHOT_BYTES_PER_SECOND;
        }
    }

    fn report(&mut self, id: WorkerRef, mut report: Report<Simulated>) {
        self.complete(id, &mut report);
        let must_wait = self.tell_host(id.session, |host| host.handle_report(id.id, report));
        self.worker(id).is_blocked |= must_wait;
    }

    fn report_unit(&mut self, id: WorkerRef) {
        let Some((unit, _)) = self.worker(id).unit.take() else { return };
        let mut report = self.snapshot(id);
        report.returned.extend(Some(self.worker(id).span.shed(0)).filter(|rest| !rest.is_empty()));
        self.complete(id, &mut report);
        let index = self.sessions[id.session].provider;
        let provider = &mut self.providers[index];
        if provider.faults.happens(self.scenario.groups[provider.group].lie_rate) {
            report.chunks.iter_mut().for_each(|chunk| chunk.results.lie = index as u64 + 1);
            report.resume_points.iter_mut().for_each(|point| point.snapshot.lie = index as u64 + 1);
        }
        let must_wait = self.tell_host(id.session, |host| host.handle_unit_report(id.id, unit, report));
        self.worker(id).is_blocked |= must_wait;
    }

    /// Lets workers go on whose reports no longer wait behind a large one.
    pub(super) fn unblock(&mut self, session: SessionId) {
        for id in self.workers_of(session) {
            if std::mem::take(&mut self.worker(id).is_blocked) {
                self.catch_up(id);
                self.go_on(id);
            }
        }
    }
}
