//! Reads a gang's log, sorts its output by microtask, and delivers the microtasks in order.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::Table;
use super::log::{Run, lanes_of, take_entry};
use crate::lanes::buffer::element;
use crate::lanes::context::Entry;
use crate::lanes::inline::ArrayId;
use crate::lanes::translate::Interface;
use crate::output::Record;
use crate::simd::context::MAX_LANES;
use crate::snapshot::Progress;
use crate::{Limits, Scalar, Value};

/// No more microtasks should be queued while this many wait for an earlier one, or while the output that is held has
/// this many bytes.
const CROWDED_MICROTASKS: usize = 1 << 15;
const CROWDED_BYTES: usize = 4 << 20;
/// With this much output held, the gang gives up. Scalar code can deliver a microtask's output before it ends.
const MAX_BYTES: usize = 32 << 20;

/// Takes the microtasks that a gang has finished, in order.
pub trait GangOutput {
    /// Whether the microtasks may come as tables, which do not tell their steps apart.
    fn takes_tables(&self) -> bool;

    /// The next microtasks.
    fn table(&mut self, table: &Table);

    /// The next microtask, with its [records](crate::output).
    fn microtask(&mut self, records: &[u8], progress: Progress);
}

/// A microtask that a lane has taken.
#[derive(Default)]
pub(super) struct StartedTask {
    pub records: SmallVec<[u8; 24]>,
    pub progress: Progress,
    pub has_ended: bool,
}

pub(super) struct Results {
    limits: Limits,
    pub setup_steps: u64,
    /// The microtasks that have not been delivered.
    pub window: VecDeque<StartedTask>,
    /// Those in the queue, if they have begun elsewhere.
    pub entrants: VecDeque<StartedTask>,
    /// How many have been delivered.
    delivered: usize,
    /// A bit for each lane that has a microtask, and for each such lane how many came before that one.
    pub occupied: u32,
    numbers: [usize; MAX_LANES],
    held_bytes: usize,
    /// Whether a microtask has passed a limit.
    has_failed: bool,
    /// Its microtasks come before those of the window.
    table: Table,
    text: Vec<u8>,
}

impl Results {
    pub fn new(limits: Limits) -> Results {
        Results {
            limits,
            setup_steps: 0,
            window: VecDeque::new(),
            entrants: VecDeque::new(),
            delivered: 0,
            occupied: 0,
            numbers: [0; MAX_LANES],
            held_bytes: 0,
            has_failed: false,
            table: Table::default(),
            text: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.window.clear();
        self.entrants.clear();
        (self.occupied, self.held_bytes, self.has_failed) = (0, 0, false);
    }

    pub fn begun(&self) -> usize {
        self.window.len()
    }

    pub fn is_crowded(&self) -> bool {
        self.window.len() >= CROWDED_MICROTASKS || self.held_bytes >= CROWDED_BYTES
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed || self.held_bytes > MAX_BYTES
    }

    /// Forgets the first microtask of the window.
    pub fn release_first(&mut self) {
        if let Some(lane) = lanes_of(self.occupied).find(|lane| self.place_of(*lane) == 0) {
            self.occupied &= !(1 << lane);
        }
        if let Some(first) = self.window.pop_front() {
            self.held_bytes -= first.records.len();
            self.delivered += 1;
        }
    }

    /// The place in the window of a lane's microtask.
    pub fn place_of(&self, lane: usize) -> usize {
        self.numbers[lane] - self.delivered
    }

    fn of_lane(&mut self, lane: usize) -> &mut StartedTask {
        let place = self.place_of(lane);
        &mut self.window[place]
    }

    /// `text` appends so many elements of an array of a lane.
    pub fn read(
        &mut self,
        mut log: &[u8],
        interface: &Interface,
        text: impl Fn(ArrayId, usize, usize, &mut Vec<u8>),
        output: &mut dyn GangOutput,
        work: &mut GangWork,
    ) {
        self.deliver(output);
        let makes_tables = interface.parked.is_none() && self.entrants.is_empty() && output.takes_tables();
        loop {
            let run = if makes_tables && self.window.is_empty() { Run::find(log, interface) } else { None };
            if let Some(run) = run.filter(|run| self.add_run(run, interface, output, work)) {
                log = &log[run.log.len()..];
                continue;
            }
            let Some((entry, mask, values)) = take_entry(&mut log, interface) else { return };
            // A lane may go on with a microtask that has been released.
            let mask = if entry == Entry::Start { mask } else { mask & self.occupied };
            match entry {
                Entry::Start => self.start(mask, work),
                Entry::Output(scalar) => self.output(scalar, mask, values),
                Entry::Text(array) => {
                    for lane in lanes_of(mask) {
                        let mut bytes = std::mem::take(&mut self.text);
                        bytes.clear();
                        text(array, lane, element(values, 4, lane) as usize, &mut bytes);
                        self.record(lane, Record::Text(&bytes), bytes.len().max(1));
                        self.text = bytes;
                    }
                }
                Entry::End => {
                    self.end(mask, values, interface, work);
                    self.deliver(output);
                }
            }
        }
    }

    fn start(&mut self, mask: u32, work: &mut GangWork) {
        for lane in lanes_of(mask) {
            self.numbers[lane] = self.delivered + self.window.len();
            let microtask = self.entrants.pop_front().unwrap_or_else(|| {
                work.skipped_steps = work.skipped_steps.wrapping_add(self.setup_steps);
                StartedTask {
                    progress: Progress { steps: self.setup_steps, ..Progress::default() },
                    ..StartedTask::default()
                }
            });
            self.held_bytes += microtask.records.len();
            self.window.push_back(microtask);
        }
        self.occupied |= mask;
    }

    fn output(&mut self, scalar: Scalar, mask: u32, values: &[u8]) {
        for lane in lanes_of(mask) {
            let value = Value::from_bits(scalar, element(values, scalar.size().max(4), lane));
            self.record(lane, Record::Value(value), scalar.size());
        }
    }

    #[inline(always)]
    fn record(&mut self, lane: usize, record: Record<'_>, counted: usize) {
        // One huge text in every lane must not take all memory before the log has been read.
        if self.held_bytes > MAX_BYTES {
            self.has_failed = true;
            return;
        }
        let StartedTask { records, progress, .. } = self.of_lane(lane);
        let before = records.len();
        record.write_with(|part| records.extend_from_slice(part));
        progress.values += 1;
        progress.output_bytes += counted as u64;
        let (added, output_bytes) = (records.len() - before, progress.output_bytes);
        self.held_bytes += added;
        self.has_failed |= output_bytes > self.limits.output;
    }

    /// Adds what the lanes have counted since the code last returned.
    pub fn add_steps(&mut self, counts: &[u8], interface: &Interface, work: &mut GangWork) {
        self.add_steps_of(self.occupied, counts, interface, work);
    }

    #[inline]
    fn add_steps_of(&mut self, mask: u32, counts: &[u8], interface: &Interface, work: &mut GangWork) {
        for lane in lanes_of(mask) {
            let steps = element(counts, interface.mask_width.bytes(), lane);
            let progress = &mut self.of_lane(lane).progress;
            progress.steps += steps;
            self.has_failed |= progress.steps > self.limits.steps;
            work.steps += steps;
        }
    }

    fn end(&mut self, mask: u32, counts: &[u8], interface: &Interface, work: &mut GangWork) {
        self.add_steps_of(mask, counts, interface, work);
        for lane in lanes_of(mask) {
            self.of_lane(lane).has_ended = !self.has_failed;
        }
        self.occupied &= !mask;
    }

    fn deliver(&mut self, output: &mut dyn GangOutput) {
        if !self.window.is_empty() {
            self.flush(output);
        }
        while let Some(microtask) = self.window.front().filter(|microtask| microtask.has_ended) {
            output.microtask(&microtask.records, microtask.progress);
            self.held_bytes -= microtask.records.len();
            self.delivered += 1;
            self.window.pop_front();
        }
    }

    /// Delivers the table.
    pub fn flush(&mut self, output: &mut dyn GangOutput) {
        if self.table.rows > 0 {
            output.table(&self.table);
            self.table.clear();
        }
    }

    /// Adds a run's microtasks to the table, and tells whether it did: they must be sure to be within their limits.
    fn add_run(
        &mut self,
        run: &Run<'_>,
        interface: &Interface,
        output: &mut dyn GangOutput,
        work: &mut GangWork,
    ) -> bool {
        let ((steps, max_steps), rows) = (run.steps(interface), run.microtasks());
        let scalars = || run.columns.iter().map(|(scalar, _)| *scalar);
        let bytes: usize = scalars().map(Scalar::size).sum();
        if self.setup_steps + max_steps > self.limits.steps || bytes as u64 > self.limits.output {
            return false;
        }
        if !scalars().eq(self.table.scalars.iter().copied()) {
            self.flush(output);
            self.table.scalars = scalars().collect();
            self.table.values.resize_with(self.table.values.len().max(run.columns.len()), Vec::new);
        }
        for (column, &(scalar, offset)) in self.table.values.iter_mut().zip(&run.columns) {
            run.values(offset, scalar.size().max(4)).for_each(|values| column.extend_from_slice(values));
        }
        let skipped = self.setup_steps.wrapping_mul(rows as u64);
        self.table.rows += rows;
        self.table.steps = self.table.steps.saturating_add(steps).saturating_add(skipped);
        (work.steps, work.skipped_steps) = (work.steps + steps, work.skipped_steps.wrapping_add(skipped));
        true
    }
}

/// What a gang has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GangWork {
    /// The steps that its lanes have taken.
    pub steps: u64,
    /// The steps that they would have taken, had every lane been at work all the time.
    pub capacity: u64,
    /// The steps that microtasks were charged for the set-up.
    pub skipped_steps: u64,
    /// Those of `steps` that were lost, as their microtasks had to start again.
    pub lost_steps: u64,
}
