//! A model of a job and of workers that follow the protocol, joined to the scheduler by links that delay messages.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::*;

/// The places of the values that have been written. Each counts as one byte.
impl Payload for Vec<OutputPosition> {
    fn size(&self) -> usize {
        self.len()
    }

    fn append(&mut self, next: Self) {
        self.extend(next);
    }
}

/// A snapshot is the number of ticks done.
pub type Model = Scheduler<Vec<OutputPosition>, u64>;
type ModelReport = WorkerReport<Vec<OutputPosition>, u64>;

pub const TICK: Duration = Duration::from_millis(1);

/// A worker does this many ticks between two reports.
pub const SLICE: u64 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Task {
    /// It takes this many ticks, at least 1.
    pub ticks: u64,
    /// Whether it writes a value in each.
    pub writes: bool,
    pub fails: bool,
    pub large: bool,
}

#[derive(Clone, Copy, Default)]
struct Lane {
    ticks: u64,
    received: u64,
}

pub struct Worker {
    pub id: WorkerId,
    pub profile: WorkerProfile,
    lanes: BTreeMap<u64, Lane>,
    throttle: Throttle,
    pub commands: VecDeque<Command<u64>>,
    pub reports: Vec<ModelReport>,
    pub ticks_done: u64,
}

impl Worker {
    fn send(&mut self, mut report: ModelReport) {
        report.capacity = if self.profile.wide { 6 } else { 1 };
        self.reports.push(report);
    }

    fn resume_points(&self, tasks: &[Task]) -> Vec<ResumePoint<u64>> {
        let resume_point = |(&microtask, lane): (&u64, &Lane)| {
            let offset = lane.ticks * u64::from(tasks[microtask as usize].writes);
            ResumePoint { snapshot: lane.ticks, position: OutputPosition { microtask, offset } }
        };
        self.lanes.iter().filter(|(_, lane)| lane.ticks > 0).map(resume_point).collect()
    }

    fn give_back(&mut self, keep: u64) -> Vec<std::ops::Range<u64>> {
        let Some(&first) = self.lanes.keys().nth(keep as usize) else { return Vec::new() };
        self.lanes.split_off(&first).into_keys().map(|microtask| microtask..microtask + 1).collect()
    }

    pub fn handle(&mut self, command: Command<u64>, tasks: &[Task]) {
        match command {
            Command::Run { span, partial } => {
                span.for_each(|microtask| assert!(self.lanes.insert(microtask, Lane::default()).is_none()));
                for PartialTask { received, resume_point } in partial {
                    let ticks = resume_point.map_or(0, |resume_point| resume_point.snapshot);
                    self.lanes.insert(received.microtask, Lane { ticks, received: received.offset });
                }
            }
            Command::Shed { keep } => {
                let returned = self.give_back(keep);
                self.send(WorkerReport { returned, ..WorkerReport::default() });
            }
            Command::Evacuate => {
                let (resume_points, returned) = (self.resume_points(tasks), self.give_back(0));
                self.send(WorkerReport { resume_points, returned, ..WorkerReport::default() });
            }
            Command::Snapshot => {
                self.send(WorkerReport {
                    resume_points: self.resume_points(tasks),
                    snapshotted: true,
                    ..WorkerReport::default()
                });
            }
            Command::Cancel(from) => drop(self.lanes.split_off(&from)),
            Command::Throttle(throttle) => self.throttle = throttle,
            Command::Dismiss => panic!("a worker that keeps to the protocol was dismissed"),
        }
    }

    /// Obeys its commands, and works for a slice: a wide worker on several microtasks, another on one after the other.
    pub fn act(&mut self, tasks: &[Task]) {
        while let Some(command) = self.commands.pop_front() {
            self.handle(command, tasks);
        }
        let allowed = |microtask: &u64| [Throttle::Open, Throttle::Only(*microtask)].contains(&self.throttle);
        let turn: Vec<u64> = self.lanes.keys().copied().filter(allowed).take(SLICE as usize).collect();
        let mut report = ModelReport::default();
        for microtask in turn.iter().copied() {
            let (task, lane) = (tasks[microtask as usize], self.lanes.get_mut(&microtask).unwrap());
            if task.large && self.profile.size_filter == SizeFilter::Small {
                self.lanes.remove(&microtask);
                report.too_large.push(microtask);
                continue;
            }
            let ticks = (task.ticks - lane.ticks).min(if self.profile.wide { 1 } else { SLICE - report.steps });
            (lane.ticks, report.steps) = (lane.ticks + ticks, report.steps + ticks);
            let position = |offset| OutputPosition { microtask, offset };
            let written = (lane.ticks * u64::from(task.writes)).max(lane.received);
            let (from, results) = (position(lane.received), (lane.received..written).map(position).collect());
            lane.received = written;
            let ended = lane.ticks == task.ticks;
            let to = if ended { OutputPosition::start_of(microtask + 1) } else { position(written) };
            report.chunks.extend((from < to).then_some(ResultChunk { from, to, results }));
            if ended && task.fails {
                report.failed = Some(microtask);
                self.lanes.split_off(&microtask);
                break;
            }
            if ended {
                self.lanes.remove(&microtask);
            }
        }
        if !turn.is_empty() {
            self.ticks_done += report.steps;
            report.busy = TICK * report.steps as u32 * if self.profile.wide { 10 } else { 1 };
            self.send(report);
        }
    }
}

pub struct Fleet {
    pub tasks: Vec<Task>,
    pub scheduler: Model,
    pub workers: Vec<Worker>,
    /// Those that the scheduler no longer counts on. No command reaches them.
    pub given_up: Vec<Worker>,
    pub delivered: Vec<OutputPosition>,
    span_time: Duration,
}

impl Fleet {
    pub fn new(tasks: Vec<Task>, limits: BufferLimits) -> Fleet {
        let scheduler = Scheduler::new(Ledger::new(tasks.len() as u64), limits);
        // Microtasks take turns only if they are many spans long.
        let span_time = if tasks.iter().all(|task| task.ticks >= 100) { TICK } else { 20 * TICK };
        Fleet { span_time, tasks, scheduler, workers: Vec::new(), given_up: Vec::new(), delivered: Vec::new() }
    }

    pub fn join(&mut self, wide: bool, size_filter: SizeFilter) {
        let profile = WorkerProfile {
            pool: wide.into(),
            wide,
            size_filter,
            speed: 1000,
            span_time: self.span_time,
            delay: Duration::ZERO,
        };
        let mut worker = Worker {
            id: self.scheduler.join(profile),
            profile,
            lanes: BTreeMap::new(),
            throttle: Throttle::Open,
            commands: VecDeque::new(),
            reports: Vec::new(),
            ticks_done: 0,
        };
        worker.send(WorkerReport::default());
        self.workers.push(worker);
    }

    /// Carries the scheduler's commands to the workers that are still there.
    pub fn send_commands(&mut self) {
        for (id, command) in self.scheduler.take_commands() {
            self.workers
                .iter_mut()
                .filter(|worker| worker.id == id)
                .for_each(|to| to.commands.push_back(command.clone()));
        }
    }

    pub fn deliver(&mut self) {
        self.delivered.extend(self.scheduler.deliver().unwrap_or_default());
    }

    /// Runs on perfect links until the job is complete, and gives the rounds that this took.
    pub fn finish(&mut self) -> u64 {
        let most = 10 * self.tasks.iter().map(|task| task.ticks).sum::<u64>() + 10;
        for round in 0..most {
            self.deliver();
            if self.scheduler.ledger().is_complete() {
                return round;
            }
            for index in 0..self.workers.len() {
                self.send_commands();
                let worker = &mut self.workers[index];
                worker.act(&self.tasks);
                worker.reports.drain(..).for_each(|report| self.scheduler.report(worker.id, report));
            }
        }
        panic!("the job does not end");
    }

    /// What must be delivered.
    pub fn expected(&self) -> Vec<OutputPosition> {
        let end = self.tasks.iter().position(|task| task.fails).map_or(self.tasks.len(), |failed| failed + 1);
        let writers = (0..).zip(&self.tasks[..end]).filter(|(_, task)| task.writes);
        writers
            .flat_map(|(microtask, task)| (0..task.ticks).map(move |offset| OutputPosition { microtask, offset }))
            .collect()
    }
}
