//! The scheduler's driver for OpenCL devices: it picks them, and feeds each from a thread of its own.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use cmm_gpu::{Device, DeviceKind, Error, Executor, KernelKind, Slice, State};
use cmm_vm::snapshot::Snapshot;

use super::backlog::Backlog;
use super::budget::common_target;
use super::hub::{Command, Hub, Report};
use super::port::{Dismissed, Port};
use super::{Engine, RunError, Warning, thread};
use crate::job::Parameters;
use crate::results::{Cursor, Recorder};
use crate::scheduler::{Begun, Bookmark, Intake, Profile, RangeSet, Throttle};

/// While steps are rationed, a microtask is only started if about this many are left for it.
const STEPS_TO_START: u64 = 256;

type Launch = dyn for<'a> Fn(&'a mut Executor) -> Result<&'a Slice, Error> + Send + Sync;

/// Runs one slice on a device. Every launch goes through it, so tests can make a real device fail at any point.
#[derive(Clone)]
pub(crate) struct Launcher(pub Arc<Launch>);

impl Default for Launcher {
    fn default() -> Self {
        Launcher(Arc::new(Executor::run_slice))
    }
}

impl fmt::Debug for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Launcher")
    }
}

/// A device that takes part in a run.
struct Recruit {
    device: Device,
    pool: u32,
    /// From an earlier round, with its kernel built.
    executor: Option<Executor>,
}

/// Where devices wait between two rounds.
#[derive(Clone, Default)]
pub(super) struct Garage(Arc<Mutex<Vec<Recruit>>>);

impl Garage {
    fn lock(&self) -> MutexGuard<'_, Vec<Recruit>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_empty(&self) -> bool {
        self.lock().is_empty()
    }

    /// Has each device that waits work until the round is over.
    pub fn send_out(&self, hub: &Arc<Hub>) -> Result<(), RunError> {
        let waiting = std::mem::take(&mut *self.lock());
        waiting.into_iter().try_for_each(|recruit| {
            let garage = self.clone();
            hub.spawn("cmm device", move |hub| work(hub, recruit, &garage))
        })
    }
}

/// Finds the devices that the options call for, and has each work until the round is over.
pub(super) fn bring_up(hub: &Arc<Hub>, garage: &Garage) {
    let recruit = |(device, pool)| Recruit { device, pool, executor: None };
    let mut recruits = match choose(hub) {
        Ok(devices) => devices.into_iter().zip(thread::POOL + 1..).map(recruit),
        Err(error) => return hub.fail(error),
    };
    let first = recruits.next();
    garage.lock().extend(recruits);
    first.into_iter().for_each(|recruit| work(hub, recruit, garage));
}

fn choose(hub: &Hub) -> Result<Vec<Device>, RunError> {
    let usable = |device: &Device| device.unusable_for(hub.job.module()).is_none();
    if let Some(number) = hub.options.device {
        let devices = cmm_gpu::devices()?;
        let device = devices.get(number).ok_or(RunError::NoSuchDevice { number, count: devices.len() })?;
        return Ok(vec![device.clone()]);
    }
    if hub.options.engine == Engine::Auto {
        // A GPU that only lacks `double` is tried, so that a warning names the line that needs it.
        let devices = cmm_gpu::devices().unwrap_or_default().into_iter();
        return Ok(devices.filter(|device| device.kind() == DeviceKind::Gpu && device.unusable().is_none()).collect());
    }
    // If none is usable, the attempt to use the first gives the reason.
    let best = cmm_gpu::devices()?.into_iter().min_by_key(|device| (!usable(device), device.kind() != DeviceKind::Gpu));
    Ok(vec![best.ok_or(RunError::NoDevice)?])
}

/// Why a device's worker stops.
enum Halt {
    Dismissed,
    Failed(Error),
}

impl From<Dismissed> for Halt {
    fn from(_: Dismissed) -> Halt {
        Halt::Dismissed
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

fn work(hub: &Arc<Hub>, mut recruit: Recruit, garage: &Garage) {
    let mut port = None;
    let served = prepare(hub, &mut recruit).map_err(Halt::Failed).and_then(|()| {
        let profile =
            Profile { pool: recruit.pool, wide: true, intake: Intake::Small, speed: 0, span_time: Duration::ZERO };
        let port = port.insert(Port::join(hub, profile).ok_or(Dismissed)?);
        let executor = recruit.executor.as_mut().expect("it has been prepared");
        Feeder::new(hub, &recruit.device, executor, port).serve()
    });
    // All this comes before the worker leaves, so that the round cannot end unawares, or with the device still in use.
    let is_empty = recruit.executor.as_ref().is_some_and(|executor| executor.pending() == 0);
    match served {
        Err(Halt::Failed(cause)) if hub.options.engine == Engine::Auto => {
            hub.warn(Warning::DeviceFailed { device: recruit.device.name().to_owned(), cause });
        }
        Err(Halt::Failed(cause)) => hub.fail(cause.into()),
        _ if is_empty && !hub.job.is_last_round() => return garage.lock().push(recruit),
        _ => {}
    }
    drop(recruit);
    hub.tell(|shared| shared.device_settled = true);
}

/// Gives a device an executor for this round.
fn prepare(hub: &Hub, recruit: &mut Recruit) -> Result<(), Error> {
    let Hub { job, options, .. } = hub;
    // A microtask that runs alone is the first to be debugged, for which it needs another kernel.
    let starts_debugging = job.only().is_some() && job.debugs();
    if let Some(executor) = recruit.executor.as_mut().filter(|_| !starts_debugging) {
        return executor.rebind(Arc::clone(job.instance()), job.round_hash());
    }
    let has_warned = recruit.executor.take().is_some_and(|earlier| earlier.fallback().is_some());
    let kernel = if options.engine == Engine::GpuInterp { KernelKind::Interpreter } else { KernelKind::Compiled };
    let mut settings = cmm_gpu::Options::new(kernel);
    settings.memory = options.device_memory;
    let executor = Executor::new(&recruit.device, Arc::clone(job.instance()), job.round_hash(), &settings)?;
    if let Some(fallback) = executor.fallback().filter(|_| !has_warned) {
        hub.warn(Warning::Kernel(fallback.clone()));
    }
    recruit.executor = Some(executor);
    Ok(())
}

struct Feeder<'a> {
    hub: &'a Hub,
    executor: &'a mut Executor,
    port: &'a mut Port,
    name: String,
    parameters: Parameters,
    bits: Vec<u64>,
    recorder: Recorder,
    backlog: Backlog,
    /// The microtasks that the scheduler counts as this worker's.
    held: RangeSet,
    throttle: Throttle,
    /// The last share of a budget of steps.
    allowance: u64,
    /// Whether the last slice may have left lanes between safepoints.
    running: bool,
    /// The steps of the microtasks that the last slice ran, if the next will run the same.
    regulars: Vec<u64>,
}

impl<'a> Feeder<'a> {
    fn new(hub: &'a Hub, device: &Device, executor: &'a mut Executor, port: &'a mut Port) -> Self {
        let Hub { job, options, .. } = hub;
        let engine = if executor.kernel() == KernelKind::Compiled { Engine::Gpu } else { Engine::GpuInterp };
        Feeder {
            hub,
            executor,
            port,
            name: format!("{engine} ({})", device.name()),
            parameters: Parameters::new(job),
            bits: Vec::new(),
            recorder: Recorder::new(job),
            backlog: Backlog::default(),
            held: RangeSet::default(),
            throttle: Throttle::Open,
            allowance: options.pause_after.unwrap_or(u64::MAX),
            running: false,
            regulars: Vec::new(),
        }
    }

    fn serve(&mut self) -> Result<(), Halt> {
        self.report(0, Report::default());
        self.hub.tell(|shared| shared.device_settled = true);
        loop {
            let blocked = self.executor.pending() == 0 || self.throttle == Throttle::Closed;
            if self.backlog.ended() > 0 && (blocked || self.throttle != Throttle::Open) {
                self.backlog.record(&mut self.recorder, true);
                self.report(0, Report::default());
            }
            let command = self.port.command(blocked)?;
            if command.is_some() {
                self.regulars.clear();
            }
            match command {
                None => self.launch()?,
                Some(Command::Run { span, begun }) => self.accept(span, begun)?,
                Some(Command::Cancel(from)) => self.cancel(from),
                Some(Command::Throttle(throttle)) => {
                    self.throttle = throttle;
                    self.executor.hold_above(if let Throttle::Only(lowest) = throttle { Some(lowest) } else { None });
                }
                Some(Command::Snapshot) => {
                    let snapshots = self.executor.snapshots()?;
                    let bookmarks = self.bookmarks(snapshots);
                    self.report(0, Report { bookmarks, snapshotted: true, ..Report::default() });
                }
                Some(Command::Evacuate) => self.evacuate()?,
                // The scheduler leaves it to a wide worker how much it holds.
                Some(Command::Shed { .. }) => {}
                Some(Command::Dismiss) => return Ok(()),
            }
        }
    }

    fn accept(&mut self, span: std::ops::Range<u64>, begun: Vec<Begun<Snapshot>>) -> Result<(), Error> {
        self.held.insert(span.clone());
        let steps = |begun: &Begun<Snapshot>| begun.bookmark.as_ref().map_or(0, |at| at.snapshot.progress().steps);
        self.backlog.add(begun.iter().map(|begun| (Cursor::of_begun(&self.hub.job, begun), steps(begun))));
        let mut next = span.start;
        for Bookmark { snapshot, place } in begun.into_iter().filter_map(|begun| begun.bookmark) {
            self.submit(next..place.microtask);
            self.executor.resume(snapshot, self.parameters.of(place.microtask))?;
            next = place.microtask + 1;
        }
        self.submit(next..span.end);
        Ok(())
    }

    fn submit(&mut self, span: std::ops::Range<u64>) {
        self.bits.clear();
        span.clone().for_each(|microtask| self.bits.extend_from_slice(self.parameters.of(microtask)));
        if !span.is_empty() {
            self.executor.submit(span.start, (span.end - span.start) as usize, &self.bits);
        }
    }

    /// Drops the microtasks from this one on, which follows one that has failed.
    fn cancel(&mut self, from: u64) {
        self.executor.cancel_above(from - 1);
        self.backlog.forget(|microtask| microtask >= from);
        self.held.truncate(from);
    }

    fn launch(&mut self) -> Result<(), Error> {
        if self.hub.options.pause_after.is_some() {
            let pending = self.executor.pending();
            self.allowance = self.port.allowance(u64::MAX);
            // A lone microtask must stop at a safepoint, which the end of a slice need not be.
            if self.allowance == 0 && !(self.running && pending == 1) {
                self.port.out_of_steps();
                return Ok(());
            }
            if self.regulars.is_empty() {
                self.regulars.extend(self.backlog.running());
                self.regulars.resize(pending, 0);
            }
            self.executor.set_target(Some(common_target(&mut self.regulars, self.allowance)));
        }
        let clock = Instant::now();
        let slice = (self.hub.options.launcher.0)(self.executor)?;
        let (steps, ended) = self.backlog.absorb(slice);
        let (mut paused, mut too_large, mut trapped) = (Vec::new(), Vec::new(), false);
        self.running = false;
        self.regulars.clear();
        for report in slice.reports() {
            match report.state {
                State::Paused(snapshot) => paused.push(Snapshot::clone(snapshot)),
                State::TooLarge(snapshot) => too_large.push(Snapshot::clone(snapshot)),
                State::Trapped(_) => trapped = true,
                State::Running => self.running = true,
                State::Finished => {}
            }
        }
        if self.hub.options.pause_after.is_some() && ended == 0 && too_large.is_empty() {
            self.regulars.extend(slice.reports().map(|report| report.steps));
        }
        for snapshot in paused {
            let microtask = snapshot.identity().microtask;
            self.executor.resume(snapshot, self.parameters.of(microtask))?;
        }
        let everything = trapped || self.backlog.is_overfull(self.executor.lanes());
        self.backlog.record(&mut self.recorder, everything);
        let mut report = Report { steps, ..Report::default() };
        if !too_large.is_empty() {
            report.too_large = too_large.iter().map(|snapshot| snapshot.identity().microtask).collect();
            report.bookmarks = self.bookmarks(too_large);
            self.backlog.forget(|microtask| report.too_large.binary_search(&microtask).is_ok());
        }
        report.busy = clock.elapsed();
        self.report(ended, report);
        Ok(())
    }

    /// Records all output, so that snapshots taken now can be told where they stand in it.
    fn bookmarks(&mut self, snapshots: Vec<Snapshot>) -> Vec<Bookmark<Snapshot>> {
        self.backlog.record(&mut self.recorder, true);
        let bookmark =
            |snapshot: Snapshot| Bookmark { place: self.backlog.place(snapshot.identity().microtask), snapshot };
        snapshots.into_iter().map(bookmark).collect()
    }

    fn evacuate(&mut self) -> Result<(), Error> {
        let snapshots = self.executor.suspend()?;
        let bookmarks = self.bookmarks(snapshots);
        self.backlog.forget(|_| true);
        let mut report = Report { bookmarks, ..Report::default() };
        self.gather(&mut report);
        report.returned.extend(self.held.drain());
        self.send(0, report);
        Ok(())
    }

    fn report(&mut self, ended: u64, mut report: Report) {
        self.gather(&mut report);
        self.send(ended, report);
    }

    /// Puts what has been recorded into a report, and lets go of the microtasks that leave with it.
    fn gather(&mut self, report: &mut Report) {
        self.recorder.report(report);
        let ended = report.pieces.iter().map(|piece| piece.from.microtask..piece.to.microtask);
        for range in ended.chain(report.too_large.iter().map(|&microtask| microtask..microtask + 1)) {
            self.held.remove(range);
        }
        if let Some(failed) = report.failed {
            // A failure in its output leaves the microtask itself running.
            match failed.checked_sub(1) {
                Some(_) => self.cancel(failed),
                None => {
                    _ = self.executor.suspend();
                    self.backlog.forget(|_| true);
                    self.held.truncate(0);
                }
            }
            report.bookmarks.retain(|bookmark| bookmark.place.microtask < failed);
            report.too_large.retain(|&microtask| microtask < failed);
        }
    }

    fn send(&mut self, ended: u64, mut report: Report) {
        let affordable = (self.allowance / STEPS_TO_START).max(1).saturating_sub(self.executor.pending() as u64);
        report.room = self.held.len() + affordable.min(self.executor.wanted() as u64);
        self.port.report(&self.name, ended, report);
    }
}
