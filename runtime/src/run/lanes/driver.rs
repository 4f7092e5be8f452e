//! Feeds a gang with the microtasks of a span, and takes them out of it again when scalar code is to go on.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_vm::snapshot::{Identity, Snapshot};
use cmm_vm::{Entrant, Executable, Gang, GangStop, Handover, LanePlan, NoLanes, VectorTarget};

use super::delivery::Delivery;
use super::selector::{Kind, SCALAR};
use super::tuner::{LaneCache, Tuner};
use super::{LaneOptions, LaneStats, Stopwatch};
use crate::Job;
use crate::job::Parameters;
use crate::results::Recorder;
use crate::scheduler::{Begun, pacing};

/// The time between two looks at the scheduler's commands.
const SLICE: Duration = Duration::from_millis(4);
/// The gang returns after about so many steps, which is some tens of microseconds. Each time is also a sample of where
/// its lanes wait, so the number varies, lest it keep in step with a loop.
const FUEL: u64 = 1 << 15;
/// The steps of the set-up in one slice.
const SETUP_STEPS: u64 = 1 << 24;
/// A gang takes one combination at a time if these have so many pieces, so that the varied inputs are uniform in it.
const MIN_PIECES_APART: u64 = 512;
/// A microtask that has taken fewer steps starts again rather than being saved.
const WORTH_SAVING: u64 = 20_000;
/// One that has taken fewer will probably end before code could be compiled to take it up.
const WORTH_ADMITTING: u64 = 1_000_000;
/// Lanes that refill only gain from a span of many times their number, as they drain at its end.
const GANGS_TO_REFILL: u64 = 16;
/// The first microtask of a gang may wait for later ones, which may never end, though it would trap and end the job. So
/// scalar code takes it once it has stood still for this long, and for so many times as long as scalar code has worked.
const MAX_WAIT: Duration = Duration::from_millis(250);
const WAIT_PER_SCALAR_TIME: u32 = 8;
/// Its output is reported before it ends, after this long. Each report goes through what was reported before.
const MAX_WITHHELD: Duration = Duration::from_millis(50);
const WITHHELD_PER_BYTE: Duration = Duration::from_nanos(20);
/// A gang that has given up leaves twice as many microtasks to scalar code each time in a row, up to this power of two.
const MAX_BACKOFF: u32 = 16;

/// What a runner lends to its lanes for a slice.
pub(in crate::run) struct Workplace<'a> {
    pub span: &'a mut Range<u64>,
    pub begun: &'a mut VecDeque<Begun<Snapshot>>,
    pub recorder: &'a mut Recorder,
    pub parameters: &'a mut Parameters,
    pub executable: &'a Executable,
}

pub(in crate::run) struct Lanes {
    job: Job,
    always: bool,
    /// Whether a gang may hold microtasks of several combinations.
    mixes_combinations: bool,
    /// None once there can be no lanes.
    tuner: Option<Tuner>,
    /// With the kind of its code.
    gang: Option<(Gang, Kind)>,
    /// Microtasks before this one are left to scalar code.
    scalar_until: u64,
    /// So are this many, in whichever span.
    scalar_debt: u64,
    scalar_microtasks: u64,
    /// In this span.
    scalar_time: Duration,
    /// The gang's first microtask, if it has any.
    first: u64,
    /// That microtask and its steps after the last slice, and how long they have been the same.
    standstill: ((u64, Option<u64>), Duration),
    /// The bytes of its output that have been reported, and the time worked since.
    withheld: (usize, Duration),
    backoff: u32,
    /// Whether the microtasks in the gang are to be handed over.
    wants_out: bool,
    interpreter: OnceCell<Executable>,
    records: Vec<u8>,
    stats: LaneStats,
}

impl Lanes {
    pub fn new(job: &Job, options: LaneOptions, is_profiled: bool, cache: &Arc<LaneCache>) -> Lanes {
        let mixes_combinations = job.combinations() > 1 && job.pieces() < MIN_PIECES_APART;
        let target = match VectorTarget::available().into_iter().find(|target| target.bits() <= options.max_bits) {
            _ if options.max_bits == 0 => Err("CMM_VECTOR_BITS is 0"),
            _ if is_profiled => Err("the run is profiled or traced"),
            _ if job.instance().debug() => Err("the job shows the values of debug"),
            None => Err("this processor has no vector registers for them"),
            Some(target) => Ok(target),
        };
        let tuner = target.ok().map(|target| {
            let plan = LanePlan::new(target, Parameters::new(job).varies(mixes_combinations));
            Tuner::new(Arc::clone(job.module()), Arc::clone(cache), plan, options.always)
        });
        Lanes {
            job: job.clone(),
            always: options.always,
            mixes_combinations,
            tuner,
            gang: None,
            scalar_until: 0,
            scalar_debt: 0,
            scalar_microtasks: 0,
            scalar_time: Duration::ZERO,
            first: 0,
            standstill: Default::default(),
            withheld: Default::default(),
            backoff: 0,
            wants_out: false,
            interpreter: OnceCell::new(),
            records: Vec::new(),
            stats: LaneStats { objection: target.err().map(str::to_owned), ..LaneStats::default() },
        }
    }

    /// What they have done since the last call.
    pub fn take_stats(&mut self) -> LaneStats {
        std::mem::take(&mut self.stats)
    }

    /// The end of the microtasks that are in the gang, if any are.
    pub fn begun_end(&self) -> Option<u64> {
        self.gang.as_ref().filter(|(gang, _)| gang.begun() > 0).map(|(gang, _)| self.first + gang.begun() as u64)
    }

    fn fed(&self) -> u64 {
        self.gang.as_ref().map_or(0, |(gang, _)| (gang.begun() + gang.queued()) as u64)
    }

    pub fn is_forced(&self) -> bool {
        self.always
    }

    /// How many microtasks a span should have at least.
    pub fn room(&self) -> u64 {
        let tuner = self.tuner.as_ref();
        match tuner.and_then(|tuner| {
            tuner.code(self.gang.as_ref().filter(|_| self.fed() > 0).map_or(tuner.choice(), |gang| gang.1))
        }) {
            Some(code) if !self.always => code.lanes() as u64 * if code.plan().refills() { GANGS_TO_REFILL } else { 1 },
            _ if self.always && tuner.is_some() => Gang::QUEUE_LENGTH as u64,
            _ => 1,
        }
    }

    /// A new span may lie anywhere.
    pub fn begin_span(&mut self) {
        (self.scalar_until, self.scalar_time) = (0, Duration::ZERO);
    }

    /// Where scalar code should stop, so that lanes can go on from there.
    pub fn scalar_limit(&self, first: u64) -> u64 {
        match self.fed() {
            0 if self.scalar_until > first || self.scalar_debt > 0 => self.scalar_until.max(first + self.scalar_debt),
            0 => u64::MAX,
            _ => self.first,
        }
    }

    /// Scalar code has been charged so many steps, some of them for set-ups that it did not run, and has gone through
    /// these microtasks.
    pub fn note_scalar(&mut self, steps: u64, skipped: u64, finished: Range<u64>, time: Duration) {
        let (next, count, module) = (finished.end, finished.end - finished.start, self.job.module());
        self.scalar_microtasks += count;
        self.scalar_debt = self.scalar_debt.saturating_sub(count);
        self.scalar_time += time;
        if let Some(tuner) = &mut self.tuner {
            // Lanes count the top level's own steps as work, though they are charged in the set-up.
            let top_level = u64::from(module.functions()[0].steps_at(0).unwrap_or(0)) * count;
            tuner.selector().note(SCALAR, steps.saturating_sub(skipped.saturating_sub(top_level)), count, time);
            if skipped > 0 {
                tuner.selector().note_setup();
            } else if module.setup().end > 0 && self.scalar_microtasks <= 1 && self.job.pieces() > 1 {
                return;
            }
            if tuner.prefers_scalar() {
                self.stats.objection.get_or_insert_with(|| "it measured faster".to_owned());
            }
        }
        self.compile_if_due(next);
    }

    fn compile_if_due(&mut self, next: u64) {
        let remaining = self.job.span().end.saturating_sub(next);
        let is_possible = self.always || self.job.span().end - self.job.span().start > 2;
        if let Some(Err(cause)) =
            self.tuner.as_mut().filter(|_| is_possible).map(|tuner| tuner.compile_if_due(remaining))
        {
            self.refuse(&cause);
        }
    }

    fn refuse(&mut self, cause: &NoLanes) {
        (self.tuner, self.gang, self.stats.objection) = (None, None, Some(cause.to_string()));
    }

    /// The kind of code that should take these microtasks.
    fn choose(&mut self, fresh: Range<u64>) -> Kind {
        if self.always {
            self.compile_if_due(fresh.start);
        }
        let is_open = fresh.start >= self.scalar_until && self.scalar_debt == 0 && !fresh.is_empty();
        let Some(tuner) = self.tuner.as_mut().filter(|_| is_open) else {
            return SCALAR;
        };
        let kind = tuner.choice();
        let lanes = tuner.code(kind).map_or(0, |code| code.lanes()) as f64;
        let (scalar, vector) = (tuner.selector().speed(SCALAR), tuner.selector().speed(kind));
        // A gang takes as long however few of its lanes have work.
        let enough = lanes * if vector > scalar { scalar / vector } else { 0.5 };
        if self.always || (fresh.end - fresh.start) as f64 >= enough { kind } else { SCALAR }
    }

    /// Works for a slice or about so many steps, unless it is scalar code's turn. It gives the steps that were charged.
    pub fn work(&mut self, allowance: u64, place: &mut Workplace<'_>) -> Option<u64> {
        let gang = match self.gang.take_if(|(gang, _)| gang.begun() + gang.queued() > 0) {
            Some(working) => Ok(Some(working)),
            None => self.next_gang(place),
        };
        let steps = gang.transpose()?.and_then(|(mut gang, kind)| {
            let steps = self.slice(&mut gang, kind, allowance, place)?;
            self.gang = Some((gang, kind));
            Ok(steps)
        });
        let steps = steps.inspect_err(|cause| self.refuse(cause)).unwrap_or(0);
        if self.fed() == 0 {
            self.compile_if_due(place.span.start);
        }
        Some(steps)
    }

    /// A gang for the first microtasks of the span, unless it is scalar code's turn.
    fn next_gang(&mut self, place: &mut Workplace<'_>) -> Result<Option<(Gang, Kind)>, NoLanes> {
        let first = place.span.start;
        let is_resumed = |(microtask, begun): &(u64, &Begun<Snapshot>)| {
            begun.received.microtask == *microtask && begun.bookmark.is_some()
        };
        let resumed = (first..).zip(&*place.begun).take(Gang::QUEUE_LENGTH).take_while(is_resumed).count();
        let kind = self.choose(first..if resumed > 0 { first + resumed as u64 } else { fresh_end(place, first) });
        let Some(code) = self.tuner.as_ref().and_then(|tuner| tuner.code(kind)).cloned() else { return Ok(None) };
        let mut gang = match self.gang.take() {
            Some((gang, _)) if gang.code().plan() == code.plan() => gang,
            Some((mut gang, _)) => gang.set_code(code).map(|()| gang)?,
            None => Gang::new(code, Arc::clone(self.job.instance()), place.executable.clone())?,
        };
        // Until the set-up is ready, the slices go to that.
        if resumed > 0 && gang.prepare(place.parameters.of(first), 0)? && !self.admit(&mut gang, resumed, place) {
            self.scalar_until = first + 1;
            self.stats.objection =
                Some("microtasks that had begun elsewhere were not worth taking into them".to_owned());
            self.gang = Some((gang, kind));
            return Ok(None);
        }
        Ok(Some((gang, kind)))
    }

    /// Queues as many as it can of so many microtasks that have snapshots, and tells whether that was worth it.
    fn admit(&mut self, gang: &mut Gang, count: usize, place: &mut Workplace<'_>) -> bool {
        let (first, mut entrants) = (place.span.start, Vec::<Entrant>::new());
        let end = if self.mixes_combinations { u64::MAX } else { (first + 1).next_multiple_of(self.job.pieces()) };
        for (microtask, begun) in (first..end).zip(&*place.begun).take(count.min(gang.code().lanes())) {
            let snapshot = begun.bookmark.as_ref().map(|bookmark| &bookmark.snapshot);
            let worth_it = snapshot.filter(|snapshot| self.always || snapshot.progress().steps >= WORTH_ADMITTING);
            let image = worth_it.and_then(|snapshot| snapshot.image(self.job.instance()).ok());
            let entrant =
                image.and_then(|image| gang.entrant(self.interpreter(), place.parameters.of(microtask), &image));
            match entrant.filter(|entrant| entrants.first().is_none_or(|first| first.goes_with(entrant))) {
                Some(entrant) => entrants.push(entrant),
                None => break,
            }
        }
        if self.choose(first..first + entrants.len() as u64) == SCALAR {
            return false;
        }
        let Some(code) = self.tuner.as_ref().and_then(|tuner| tuner.compile(&gang.code().plan().admitting(&entrants)))
        else {
            return false;
        };
        gang.set_code(code).and_then(|()| gang.admit(entrants)).is_ok()
    }

    /// The error comes only while the gang is empty.
    fn slice(
        &mut self,
        gang: &mut Gang,
        kind: Kind,
        allowance: u64,
        place: &mut Workplace<'_>,
    ) -> Result<u64, NoLanes> {
        let (clock, before, first) = (Instant::now(), gang.work(), place.span.start);
        let stopwatch = Stopwatch::start();
        let (lanes, mut preparing) = (gang.code().lanes() as u64, Duration::ZERO);
        let charged = |gang: &Gang| {
            (gang.work().steps - before.steps)
                .saturating_add(gang.work().skipped_steps.wrapping_sub(before.skipped_steps))
        };
        loop {
            let next = place.span.start + gang.begun() as u64;
            if gang.begun() + gang.queued() == 0 && !place.span.is_empty() && !gang.code().plan().admits() {
                // What is done only once would make the first measurement too slow.
                let first_time = (before.steps == 0).then(Stopwatch::start);
                let is_ready = gang.prepare(place.parameters.of(next), SETUP_STEPS)?;
                preparing += first_time.map_or(Duration::ZERO, |started| started.elapsed());
                if !is_ready {
                    break;
                }
            }
            let has_fed = gang.queued() == 0 && self.feed(gang, place);
            if gang.begun() + gang.queued() == 0 {
                break;
            }
            let takes_tables = !self.mixes_combinations
                && place.begun.front().is_none_or(|begun| begun.received.microtask >= next + gang.queued() as u64);
            let mut delivery = Delivery::new(
                &self.job,
                place.recorder,
                place.begun,
                &mut self.records,
                place.span.start,
                takes_tables,
            );
            let fuel = (FUEL + gang.work().steps % FUEL).min((allowance - charged(gang).min(allowance)) / lanes);
            let could_feed = has_fed || gang.queued() > 0;
            let stop = gang.run(fuel, &mut delivery);
            place.span.start = delivery.finish();
            match stop {
                GangStop::GaveUp(count) => {
                    self.scalar_until = place.span.start + count as u64;
                    self.scalar_debt = if self.always { 0 } else { count as u64 + (lanes << self.backoff) };
                    self.backoff = (self.backoff + 1).min(MAX_BACKOFF);
                    self.stats.objection = Some(GAVE_UP.to_owned());
                    break;
                }
                // No microtask will come and take the parked lanes along.
                GangStop::Idle if gang.begun() > 0 && !could_feed => self.wants_out = true,
                GangStop::Idle | GangStop::Paused | GangStop::Grown => {}
            }
            let has_news = place.recorder.failed().is_some() || place.recorder.size() >= pacing::REPORT_BYTES;
            if self.wants_out || has_news || charged(gang) >= allowance || clock.elapsed() >= SLICE {
                break;
            }
        }
        let lost = gang.work().lost_steps - before.lost_steps;
        let (steps, finished) = ((gang.work().steps - before.steps).saturating_sub(lost), place.span.start - first);
        if self.first != place.span.start || gang.begun() == 0 {
            self.withheld = (0, Duration::ZERO);
        }
        self.first = place.span.start;
        let (stand, time) = ((self.first, gang.steps_of_first()), stopwatch.elapsed());
        let waited =
            if self.standstill.0 == stand && stand.1.is_some() { self.standstill.1 + time } else { Duration::ZERO };
        self.standstill = (stand, waited);
        self.withheld.1 += time;
        if finished > lanes << self.backoff {
            self.backoff = 0;
        }
        let (capacity, bits) = (gang.work().capacity - before.capacity, gang.code().plan().target().bits());
        self.stats.add(LaneStats {
            microtasks: finished,
            steps,
            capacity,
            bits,
            lanes: lanes as usize,
            objection: None,
        });
        if let Some(tuner) = &mut self.tuner {
            tuner.selector().note(kind, steps, finished, time.saturating_sub(preparing));
            tuner.propose(gang.costliest_loop());
            self.wants_out |= !self.always && gang.begun() > 0 && tuner.selector().should_leave_lanes();
        }
        Ok(charged(gang))
    }

    /// Fills the gang's empty queue, and tells whether there was anything to put in.
    fn feed(&mut self, gang: &mut Gang, place: &mut Workplace<'_>) -> bool {
        let next = place.span.start + gang.begun() as u64;
        let mut end = fresh_end(place, next);
        if !self.mixes_combinations {
            end = end.min((place.span.start + 1).next_multiple_of(self.job.pieces()));
        }
        if next >= end || gang.is_crowded() || gang.code().plan().admits() {
            gang.truncate_queue(0);
            return false;
        }
        let microtasks = next..end.min(next + Gang::QUEUE_LENGTH as u64);
        gang.feed((microtasks.end - next) as usize, microtasks.end < end, place.parameters.columns(microtasks));
        true
    }

    /// Drops the queued microtasks from this one on.
    pub fn truncate(&mut self, end: u64) {
        if let Some((gang, _)) = &mut self.gang {
            gang.truncate_queue(end.saturating_sub(self.first + gang.begun() as u64) as usize);
        }
    }

    /// It takes lanes on to where they can be saved. The JIT would compile code for each place that one stands at.
    fn interpreter(&self) -> &Executable {
        self.interpreter.get_or_init(|| Executable::interpreter(Arc::clone(self.job.module())))
    }

    fn identity(&self, place: usize) -> Identity {
        Identity { job: self.job.round_hash(), microtask: self.first + place as u64 }
    }

    /// The microtasks that have begun. The gang can still go on with them.
    pub fn copy_out(&self) -> Vec<(u64, Handover)> {
        let Some((gang, _)) = self.gang.as_ref().filter(|(gang, _)| gang.begun() > 0) else { return Vec::new() };
        let min_steps = if self.always { 0 } else { WORTH_SAVING };
        (self.first..).zip(gang.hand_over(self.interpreter(), min_steps, |place| self.identity(place))).collect()
    }

    /// The gang's first microtask and all its output so far, if some of that has waited long enough.
    pub fn overdue_output(&mut self) -> Option<(u64, &[u8])> {
        let (records, (reported, waited)) = (self.gang.as_ref()?.0.records_of_first(), self.withheld);
        let patience = if self.always { Duration::ZERO } else { MAX_WITHHELD.max(WITHHELD_PER_BYTE * reported as u32) };
        (records.len() > reported && waited >= patience).then(|| {
            self.withheld = (records.len(), Duration::ZERO);
            (self.first, records)
        })
    }

    /// The microtasks that scalar code is to go on with after a slice.
    pub fn leavers(&mut self) -> Vec<(u64, Handover)> {
        if self.wants_out {
            return self.evict();
        }
        let patience = if self.always { Duration::ZERO } else { MAX_WAIT.max(WAIT_PER_SCALAR_TIME * self.scalar_time) };
        if self.standstill.1 <= patience {
            return Vec::new();
        }
        let (engine, identity) = (self.interpreter().clone(), self.identity(0));
        let released = self.gang.as_mut().and_then(|(gang, _)| gang.release_first(&engine, identity));
        self.first += u64::from(released.is_some());
        // If the next one stands still too, it has probably done so for as long.
        self.standstill.0 = (self.first, self.gang.as_ref().and_then(|(gang, _)| gang.steps_of_first()));
        self.withheld.0 = 0;
        released.map(|handover| (identity.microtask, handover)).into_iter().collect()
    }

    /// The microtasks that have begun, with the gang left empty.
    pub fn evict(&mut self) -> Vec<(u64, Handover)> {
        let handovers = self.copy_out();
        self.clear();
        handovers
    }

    pub fn clear(&mut self) {
        if let Some((gang, _)) = &mut self.gang {
            gang.clear();
        }
        self.wants_out = false;
    }
}

const GAVE_UP: &str = "a microtask met a trap, a limit, recursion, or too much memory or output for a lane";

/// The first microtask from `next` on that lanes cannot start, as it was begun before or lies outside the span.
fn fresh_end(place: &Workplace<'_>, next: u64) -> u64 {
    let mut begun = place.begun.iter().map(|begun| begun.received.microtask);
    begun.find(|microtask| *microtask >= next).unwrap_or(place.span.end)
}
