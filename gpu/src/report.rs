//! What one slice did, for each microtask that it touched.

use std::ops::Range;

use cmm_vm::Trap;
use cmm_vm::snapshot::Snapshot;

/// Where a microtask stands after a slice. In every state but `Running`, it has left the executor.
#[derive(Clone, Debug)]
pub enum State {
    /// It goes on in a later slice.
    Running,
    /// It has ended.
    Finished,
    /// It has ended in a trap.
    Trapped(Box<Trap>),
    /// It has reached the first safepoint at or past the [target](crate::Executor::set_target).
    Paused(Box<Snapshot>),
    /// It needs more memory than the device has for it, and must go on on the CPU.
    TooLarge(Box<Snapshot>),
}

/// News of one microtask.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// Its number.
    pub microtask: u64,
    /// All the steps that it has taken, on this device and before.
    pub steps: u64,
    /// The whole [records](cmm_vm::output) that it has written since its last report.
    pub output: &'a [u8],
    /// Where it stands.
    pub state: &'a State,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub microtask: u64,
    pub steps: u64,
    pub output: Range<usize>,
    pub state: State,
}

/// The results of one launch. The executor keeps the buffers from one to the next.
#[derive(Debug, Default)]
pub struct Slice {
    pub(crate) entries: Vec<Entry>,
    pub(crate) bytes: Vec<u8>,
}

impl Slice {
    /// One report for each microtask that ran or left, in order of their numbers.
    #[inline]
    pub fn reports(&self) -> impl ExactSizeIterator<Item = Report<'_>> {
        self.entries.iter().map(|entry| Report {
            microtask: entry.microtask,
            steps: entry.steps,
            output: &self.bytes[entry.output.clone()],
            state: &entry.state,
        })
    }
}
