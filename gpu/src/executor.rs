//! Runs one job's microtasks on one device, a slice at a time.

use std::sync::Arc;

use cmm_vm::Instance;
use cmm_vm::snapshot::Snapshot;

use crate::{Device, Error, Fallback, KernelKind, Options, Slice};

/// Runs the microtasks that it is given, the lowest numbers first.
///
/// Between calls nothing runs, and all output so far has been reported. So a snapshot goes on exactly where the
/// microtask's last report ended. A number must not be given again while the executor still has it.
pub struct Executor {
    slice: Slice,
}

#[allow(unused_variables)]
impl Executor {
    /// Builds the kernel, which can take seconds, and puts the module and the input arrays on the device.
    /// `job` is the hash that snapshots carry.
    pub fn new(device: &Device, instance: Arc<Instance>, job: [u8; 32], options: &Options) -> Result<Executor, Error> {
        Err(Error::Build(format!("there is no kernel for {:?} yet", device.handle)))
    }

    /// The kernel in use.
    pub fn kernel(&self) -> KernelKind {
        todo!()
    }

    /// Why that is not the kernel that was asked for. The caller must show this as a warning.
    pub fn fallback(&self) -> Option<&Fallback> {
        todo!()
    }

    /// How many microtasks can run at once. With far fewer than that left, the CPU is the faster place for them.
    pub fn lanes(&self) -> usize {
        todo!()
    }

    /// How many more microtasks would keep the next slice busy, going by the last ones. More or fewer may be given.
    pub fn wanted(&self) -> usize {
        todo!()
    }

    /// How many microtasks it has, running or waiting.
    pub fn pending(&self) -> usize {
        todo!()
    }

    /// Adds `count` microtasks, numbered from `first`. `parameters` holds, for one after the other, the bits of each of
    /// the module's [parameters](cmm_vm::VerifiedModule::parameters).
    pub fn submit(&mut self, first: u64, count: usize, parameters: &[u64]) {
        todo!()
    }

    /// Adds a microtask that goes on from a snapshot, with its parameters. The caller has checked whose it is.
    pub fn resume(&mut self, snapshot: Snapshot, parameters: &[u64]) -> Result<(), Error> {
        todo!()
    }

    /// Makes every microtask pause at the first safepoint where its own steps have reached `steps`.
    pub fn set_target(&mut self, steps: Option<u64>) {
        todo!()
    }

    /// Makes the microtasks with higher numbers wait, so that they write no more output; `None` lets all run.
    pub fn hold_above(&mut self, microtask: Option<u64>) {
        todo!()
    }

    /// Drops the microtasks with higher numbers.
    pub fn cancel_above(&mut self, microtask: u64) {
        todo!()
    }

    /// Runs one slice.
    pub fn run_slice(&mut self) -> Result<&Slice, Error> {
        Ok(&self.slice)
    }

    /// Snapshots of all microtasks that have started or were resumed, in order of their numbers. They go on running.
    pub fn snapshots(&mut self) -> Result<Vec<Snapshot>, Error> {
        todo!()
    }

    /// The same snapshots, after which the executor is empty: the microtasks that have not started are dropped.
    pub fn suspend(&mut self) -> Result<Vec<Snapshot>, Error> {
        todo!()
    }
}
