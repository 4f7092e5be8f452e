//! The host's side of one engine: it asks for slices of work and for snapshots, and checks all that comes back.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::BufMut;
use cmm_vm::ir::{Channel, Instr};
use cmm_vm::output::{Record, Records};
use cmm_vm::snapshot::{Identity, Image, Progress, Snapshot};
use cmm_vm::summary::{Series, Summary, SummaryPlan};
use cmm_vm::{Instance, Trap, TrapKind};

use crate::layout::Status;
use crate::program::Program;
use crate::wire::{MAX_COUNT, Reader, ReplyError, Request, WriteRequest, require};
use crate::{state, summary};

/// What a slice starts with, before its series.
pub enum SliceStart<'a> {
    /// Nothing: a microtask that has paused is dropped.
    Fresh,
    /// The microtask that has paused.
    GoOn,
    /// One with these parameters, from an image that [`Snapshot::image`] has given.
    Resume(&'a Image<'a>, &'a [u64]),
}

/// When a slice ends, at the latest.
#[derive(Clone, Copy, Debug)]
pub struct SliceLimits {
    /// At the first chance after this long.
    pub time: Duration,
    /// With these, it counts steps as every engine does in a work unit.
    pub strides: Option<Strides>,
    /// Whether its microtasks may be summarised, if the round has a plan for that.
    pub summarises: bool,
}

/// A stride ends at the first safepoint or end of a microtask at which it has had its steps.
#[derive(Clone, Copy, Debug)]
pub struct Strides {
    /// The slice ends likewise once it has had so many steps in all.
    pub allowance: u64,
    /// The steps of the first stride, and of each later one. None of these three is 0.
    pub first: u64,
    /// See `first`.
    pub later: u64,
    /// The slice ends with the first stride by which it has so many bytes of records to send.
    pub output: usize,
}

/// What has happened in a slice, in order.
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Event<'a> {
    /// So many microtasks of one series have finished, with these records and these steps since their start. Only the
    /// last can have left part of a row.
    Finished { count: u64, steps: u64, output: &'a [u8] },
    /// The same as a summary.
    Summarised(Summary),
    /// The next microtask has written these records, and has not finished.
    Output(&'a [u8]),
}

/// How a slice has ended.
#[derive(Debug)]
pub enum SliceEnd {
    /// Between two microtasks.
    Idle,
    /// The next microtask stands at a safepoint. Its arrays have so many bytes, with the inputs that they share.
    Paused(u64),
    /// The next microtask has trapped, after so many steps since its start.
    Trapped(Box<Trap>, u64),
    /// The engine has no memory for the next microtask, and has dropped it.
    OutOfMemory,
}

/// The reply to a request for work.
#[derive(Debug)]
pub struct Slice<'a> {
    /// In order.
    pub events: Vec<Event<'a>>,
    /// What follows them.
    pub end: SliceEnd,
    /// How long the engine says that it has worked.
    pub busy: Duration,
    /// The steps that it has taken.
    pub steps: u64,
    /// The steps that its last stride still lacks, which are 0 if it has ended with one.
    pub stride_left: u64,
}

/// One engine, in one round of a job. Each request must have had its reply read before the next is made.
pub struct RemoteMachine {
    program: Arc<Program>,
    instance: Arc<Instance>,
    plan: Option<SummaryPlan>,
    /// How far the microtask has come that has paused, or that the slice under way starts with.
    running: Option<Progress>,
    /// How many microtasks of each series of that slice have not finished.
    unfinished: VecDeque<u64>,
}

impl RemoteMachine {
    /// For an engine that has been given the program, and a round with this instance and this plan.
    pub fn new(program: Arc<Program>, instance: Arc<Instance>, plan: Option<SummaryPlan>) -> RemoteMachine {
        RemoteMachine { program, instance, plan, running: None, unfinished: VecDeque::new() }
    }

    /// The request for a slice of work: on what it starts with, and then on these microtasks from their start.
    pub fn run_request(&mut self, start: SliceStart<'_>, series: &[Series], limits: SliceLimits) -> Vec<u8> {
        let mut request = vec![Request::Run as u8];
        let put_row = |request: &mut Vec<u8>, row: &[u64]| row.iter().for_each(|bits| request.put_u64_le(*bits));
        request.put_f64_le(limits.time.as_secs_f64() * 1e3);
        request.put_u8(limits.summarises.into());
        request.put_u8(limits.strides.is_some().into());
        let endless = Strides { allowance: MAX_COUNT, first: MAX_COUNT, later: MAX_COUNT, output: usize::MAX };
        let Strides { allowance, first, later, output } = limits.strides.unwrap_or(endless);
        [allowance, first, later, output as u64].into_iter().for_each(|count| request.put_count(count));
        match start {
            SliceStart::GoOn if self.running.is_some() => request.put_u8(1),
            SliceStart::Fresh | SliceStart::GoOn => {
                self.running = None;
                request.put_u8(0);
            }
            SliceStart::Resume(image, parameters) => {
                self.running = Some(image.progress);
                request.put_u8(2);
                put_row(&mut request, parameters);
                request.put_count(self.instance.limits().output - image.progress.output_bytes);
                state::write(&mut request, &self.instance, &self.program.layout, image);
            }
        }
        // A microtask that is already past the limit traps at its next safepoint.
        let steps = i128::from(self.running.map_or(0, |progress| progress.steps));
        let steps_left = (i128::from(self.instance.limits().steps) - steps).clamp(-1, MAX_COUNT.into());
        request.put_f64_le(steps_left as f64);

        self.unfinished = series.iter().map(|series| series.count.into()).collect();
        request.put_u32_le(series.len() as u32);
        for Series { count, first, step, last } in series {
            request.put_u32_le(*count);
            request.put_u32_le(last.len().checked_div(first.len()).unwrap_or(0) as u32);
            [first, step, last].into_iter().for_each(|row| put_row(&mut request, row));
        }
        request
    }

    /// Reads the reply to that.
    pub fn read_slice<'a>(&mut self, reply: &'a [u8]) -> Result<Slice<'a>, ReplyError> {
        let (mut reader, mut events, mut steps) = (Reader::open(reply)?, Vec::new(), 0_u64);
        while let kind @ 1.. = reader.byte()? {
            let (count, own_steps) = (reader.word()?, reader.count()?);
            steps = steps.saturating_add(own_steps);
            let before = self.note_finished(count)?;
            events.push(match (kind, &self.plan, before) {
                (1, ..) => {
                    let output = self.check_records(reader.sized()?)?.0;
                    Event::Finished {
                        count: count.into(),
                        steps: before.unwrap_or(0).saturating_add(own_steps),
                        output,
                    }
                }
                (2, Some(plan), None) => Event::Summarised(summary::read(&mut reader, plan, count, own_steps)?),
                _ => return Err(ReplyError::Malformed("an event of an unknown kind")),
            });
        }
        let busy = Duration::from_micros(reader.count()?);
        let (end, own_steps, stride_left) = (reader.byte()?, reader.count()?, reader.count()?);
        let (output, more) = self.check_records(reader.sized()?)?;
        let has_next = self.running.is_some() || !self.unfinished.is_empty();
        require(end == 0 || has_next, "it has run a microtask too many")?;
        let before = self.running.take().unwrap_or_default();
        let progress = Progress {
            steps: before.steps.saturating_add(own_steps),
            values: before.values.saturating_add(more.values),
            output_bytes: before.output_bytes.saturating_add(more.output_bytes),
        };
        let end = match end {
            0 => {
                require(progress == Progress::default(), "it has dropped a microtask")?;
                SliceEnd::Idle
            }
            1 => {
                let limits = self.instance.limits();
                require(progress.steps <= limits.steps, "it has passed the limit on steps")?;
                require(progress.output_bytes <= limits.output, "it has passed the limit on output")?;
                self.running = Some(progress);
                SliceEnd::Paused(reader.count()?)
            }
            2 => SliceEnd::Trapped(self.read_trap(&mut reader)?, progress.steps),
            _ => SliceEnd::OutOfMemory,
        };
        events.extend((!output.is_empty()).then_some(Event::Output(output)));
        reader.finish()?;
        Ok(Slice { events, end, busy, steps: steps.saturating_add(own_steps), stride_left })
    }

    /// The result is the steps that the microtask had before the slice, if it is the one that the slice started with.
    fn note_finished(&mut self, count: u32) -> Result<Option<u64>, ReplyError> {
        if let Some(progress) = self.running.take() {
            return require(count == 1, "it has finished a microtask twice").map(|()| Some(progress.steps));
        }
        let left = self.unfinished.front_mut().filter(|left| (1..=**left).contains(&count.into()));
        *left.ok_or(ReplyError::Malformed("it has finished a microtask too many"))? -= u64::from(count);
        self.unfinished.pop_front_if(|left| *left == 0);
        Ok(None)
    }

    /// Gives the records back, with what they count.
    fn check_records<'a>(&self, bytes: &'a [u8]) -> Result<(&'a [u8], Progress), ReplyError> {
        let (mut records, mut counts) = (Records::new(bytes), Progress::default());
        for record in &mut records {
            let size = match record {
                Record::Value(value) => value.scalar().size(),
                Record::Text(text) => text.len().max(1),
                _ if self.instance.debug() => continue,
                _ => return Err(ReplyError::Malformed("it has shown values that nobody has asked for")),
            };
            (counts.values, counts.output_bytes) = (counts.values + 1, counts.output_bytes + size as u64);
        }
        require(records.rest().is_empty(), "its output is not whole records").map(|()| (bytes, counts))
    }

    fn read_trap(&self, reader: &mut Reader<'_>) -> Result<Box<Trap>, ReplyError> {
        let (instance, status, detail, length) = (&*self.instance, reader.byte()?, reader.bits()?, reader.word()?);
        let mut frames = Vec::new();
        for _ in 0..reader.word()? {
            let (function, pc) = (reader.word()?, reader.word()?);
            frames.push(state::place(instance, function, pc).map(|_| (function, pc))?);
        }
        let &(function, pc) = frames.first().ok_or(ReplyError::Malformed("a trap has no place"))?;
        let kind = match state::place(instance, function, pc)?.1 {
            _ if status == Status::StepLimit as u8 => TrapKind::StepLimit { limit: instance.limits().steps },
            _ if status == Status::CallDepth as u8 => TrapKind::CallDepth,
            _ if status == Status::MemoryLimit as u8 => {
                let limit = instance.memory_limit();
                TrapKind::MemoryLimit { needed: limit.saturating_add(detail), limit }
            }
            Instr::Fail { message } => {
                TrapKind::AssertionFailed { message: instance.module().module().strings[*message as usize].clone() }
            }
            Instr::FailRandom { .. } => TrapKind::RandomBound { bound: detail as i64 },
            Instr::Binary { .. } => TrapKind::DivisionByZero,
            Instr::Load { .. } | Instr::Store { .. } => TrapKind::IndexOutOfBounds { index: detail as i64, length },
            Instr::Resize { .. } => TrapKind::NegativeLength { length: detail as i32 },
            Instr::Emit { channel: Channel::Output, .. } | Instr::EmitText { channel: Channel::Output, .. } => {
                TrapKind::OutputLimit { limit: instance.limits().output }
            }
            _ => return Err(ReplyError::Malformed("a trap where there can be none")),
        };
        Ok(Box::new(Trap::new(instance.module(), kind, frames)))
    }

    /// The request for the state of the microtask that has paused.
    pub fn save_request(&self) -> Vec<u8> {
        vec![Request::Save as u8]
    }

    /// Reads the reply to that. The snapshot is one that every engine can go on from.
    pub fn read_snapshot(&self, reply: &[u8], identity: Identity) -> Result<Snapshot, ReplyError> {
        let mut reader = Reader::open(reply)?;
        let progress = self.running.ok_or(ReplyError::Malformed("it has saved nothing"))?;
        let image = state::read(&mut reader, &self.instance, &self.program.layout, progress)?;
        reader.finish()?;
        let snapshot = Snapshot::new(&self.instance, identity, &image);
        require(snapshot.image(&self.instance).is_ok(), "a state that no microtask can have").map(|()| snapshot)
    }
}
