//! Keeps what a device's lanes report until it can be recorded in long chunks.
//!
//! Lanes end out of order. Recording each slice as it comes would make a chunk of every gap, so what lies above the
//! lowest running microtask waits here, within bounds, for the gaps to close.

use std::ops::Range;

use cmm_vm::Trap;
use cmm_vm::device::{Slice, TaskStatus};

use cmm_job::results::{OutputCursor, ResultRecorder};
use cmm_scheduler::OutputPosition;

/// Past this much output, or this many ended microtasks for each lane, everything is recorded.
const MAX_BYTES: usize = 4 << 20;
const MAX_PER_LANE: usize = 4;

enum TaskEnd {
    Finished,
    Trapped(Box<Trap>),
}

/// A microtask that has been begun, and not recorded to its end.
struct StartedTask {
    cursor: OutputCursor,
    steps: u64,
    /// Its output that has not been recorded.
    output: Range<usize>,
    ending: Option<TaskEnd>,
}

impl StartedTask {
    fn microtask(&self) -> u64 {
        self.cursor.written.microtask
    }
}

#[derive(Default)]
pub(super) struct DeviceBacklog {
    /// In order, unless some have been added since the last slice.
    entries: Vec<StartedTask>,
    bytes: Vec<u8>,
    /// The buffers that the next slice is merged into.
    spare: (Vec<StartedTask>, Vec<u8>),
    ended: usize,
}

impl DeviceBacklog {
    /// How many microtasks have ended and wait here.
    pub fn ended(&self) -> usize {
        self.ended
    }

    /// The steps of each microtask that has been begun and has not ended.
    pub fn running(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().filter(|entry| entry.ending.is_none()).map(|entry| entry.steps)
    }

    /// Adds microtasks that were begun elsewhere, each with its steps.
    pub fn add(&mut self, partial: impl IntoIterator<Item = (OutputCursor, u64)>) {
        let count = self.entries.len();
        self.entries.extend(partial.into_iter().map(|(cursor, steps)| StartedTask {
            cursor,
            steps,
            output: 0..0,
            ending: None,
        }));
        if self.entries.len() > count {
            self.entries.sort_by_key(StartedTask::microtask);
        }
    }

    /// Takes a slice in, and gives the steps that it took and the microtasks that ended in it.
    pub fn add_slice(&mut self, slice: &Slice) -> (u64, u64) {
        let (merged, bytes) = &mut self.spare;
        bytes.clear();
        let (mut steps, ended_before) = (0_u64, self.ended);
        let mut keep = |mut entry: StartedTask, more: &[u8]| {
            let start = bytes.len();
            if !entry.output.is_empty() {
                bytes.extend_from_slice(&self.bytes[entry.output]);
            }
            bytes.extend_from_slice(more);
            entry.output = start..bytes.len();
            merged.push(entry);
        };
        let mut old = self.entries.drain(..).peekable();
        for update in slice.updates() {
            while let Some(untouched) = old.next_if(|entry| entry.microtask() < update.microtask) {
                keep(untouched, &[]);
            }
            let new =
                || StartedTask { cursor: OutputCursor::new(update.microtask), steps: 0, output: 0..0, ending: None };
            let mut entry = old.next_if(|entry| entry.microtask() == update.microtask).unwrap_or_else(new);
            steps = steps.saturating_add(update.steps.saturating_sub(entry.steps));
            entry.steps = update.steps;
            entry.ending = match update.status {
                TaskStatus::Finished => Some(TaskEnd::Finished),
                TaskStatus::Trapped(trap) => Some(TaskEnd::Trapped(trap.clone())),
                TaskStatus::Running | TaskStatus::Paused(_) | TaskStatus::TooLarge(_) => None,
            };
            self.ended += usize::from(entry.ending.is_some());
            keep(entry, update.output);
        }
        old.for_each(|untouched| keep(untouched, &[]));
        std::mem::swap(&mut self.entries, merged);
        std::mem::swap(&mut self.bytes, bytes);
        (steps, (self.ended - ended_before) as u64)
    }

    pub fn is_overfull(&self, lanes: usize) -> bool {
        self.bytes.len() > MAX_BYTES || self.ended > MAX_PER_LANE * lanes
    }

    /// Records everything, or only as far as the lowest running microtask has come.
    pub fn record(&mut self, recorder: &mut ResultRecorder, everything: bool) {
        let mut open = true;
        self.entries.retain_mut(|entry| {
            if !open {
                return true;
            }
            let (output, ending) = (std::mem::take(&mut entry.output), entry.ending.take());
            if !output.is_empty() || ending.is_some() {
                recorder.seek(entry.cursor);
                recorder.output(&self.bytes[output]);
            } else {
                open = everything;
                return true;
            }
            match ending {
                Some(TaskEnd::Finished) => recorder.finish(1, entry.steps),
                Some(TaskEnd::Trapped(trap)) => recorder.trap(trap, entry.steps),
                None => {
                    open = everything;
                    if recorder.failed().is_none() {
                        entry.cursor = recorder.cursor();
                    }
                    return true;
                }
            }
            self.ended -= 1;
            false
        });
    }

    /// Where a running microtask stands, once everything has been recorded.
    pub fn place(&self, microtask: u64) -> OutputPosition {
        let found = self.entries.binary_search_by_key(&microtask, StartedTask::microtask);
        found.map_or(OutputPosition::start_of(microtask), |index| self.entries[index].cursor.written)
    }

    /// Forgets the microtasks that are no longer this worker's.
    pub fn forget(&mut self, mut gone: impl FnMut(u64) -> bool) {
        self.entries.retain(|entry| !gone(entry.microtask()));
        self.ended = self.entries.iter().filter(|entry| entry.ending.is_some()).count();
    }
}
