//! A worker's connection to the scheduler, whether that is in this process or on a consumer.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};

use super::Warning;
use super::hub::{Command, Hub, Report};
use super::remote::Relay;
use crate::scheduler::{Intake, Profile, WorkerId};

/// The run is over for this worker.
pub(super) struct Dismissed;

/// When it is dropped the worker leaves, and its microtasks go on elsewhere.
pub(super) struct Port {
    hub: Arc<Hub>,
    id: WorkerId,
    profile: Profile,
    commands: mpsc::Receiver<Command>,
    relay: Option<Relay>,
    sequence: u64,
    /// The steps of the budget that it holds.
    reserved: u64,
    /// When it may work again, if its pace has it rest.
    rested: Option<Instant>,
    /// Whether it no longer counts among the threads.
    retired: bool,
}

impl Port {
    /// Adds a worker, unless the run is over.
    pub fn join(hub: &Arc<Hub>, profile: Profile) -> Option<Port> {
        let mut shared = hub.lock();
        if shared.closed {
            return None;
        }
        let (mailbox, commands) = mpsc::channel();
        let id = shared.scheduler.join(profile);
        shared.mailboxes.insert(id, mailbox);
        shared.ports += 1;
        shared.sharers += u64::from(profile.intake != Intake::Large);
        shared.threads += u64::from(!profile.wide);
        shared.post();
        drop(shared);
        let relay = hub.uplink.as_ref().map(|uplink| Relay::new(uplink, hub.job.round(), id.0, profile));
        let hub = Arc::clone(hub);
        Some(Port { hub, id, profile, commands, relay, sequence: 0, reserved: 0, rested: None, retired: false })
    }

    /// The next command. If `wait` is not set there may be none, and the worker is to work.
    pub fn command(&mut self, wait: bool) -> Result<Option<Command>, Dismissed> {
        if let Some(command) = self.relay.as_mut().and_then(|relay| relay.turn(wait)) {
            return Ok(Some(command));
        }
        let command = match self.rested {
            _ if wait => self.commands.recv().map_err(|_| TryRecvError::Disconnected),
            None => self.commands.try_recv(),
            Some(rested) => {
                let received = self.commands.recv_timeout(rested.saturating_duration_since(Instant::now()));
                received.map_err(|error| match error {
                    RecvTimeoutError::Timeout => TryRecvError::Empty,
                    RecvTimeoutError::Disconnected => TryRecvError::Disconnected,
                })
            }
        };
        match command {
            Ok(Command::Dismiss) => {
                assert!(self.relay.is_some(), "a worker in this process keeps to the protocol");
                Err(Dismissed)
            }
            Ok(command) => Ok(Some(command)),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(Dismissed),
        }
    }

    /// How many steps the worker may take before its next report, `most` at most. If it is 0, the worker should only
    /// go on to a safepoint, and then call [`Port::out_of_steps`].
    pub fn allowance(&mut self, most: u64) -> u64 {
        if self.hub.options.pause_after.is_none() {
            return most;
        }
        self.reserved = self.hub.lock().reserve(most);
        self.reserved
    }

    /// Pauses the run if its budget is spent, or else gives the others a moment to use or return their shares.
    pub fn out_of_steps(&self) {
        if !self.hub.lock().pause_if_spent() {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// Reports work that an engine did, in which so many microtasks ended.
    pub fn report(&mut self, engine: &str, ended: u64, mut report: Report) {
        if let Some(pace) = self.hub.options.pace.as_ref().filter(|_| !report.busy.is_zero()) {
            let rest = pace.rest_after(report.busy);
            self.rested = (!rest.is_zero()).then(|| Instant::now() + rest);
            report.busy += rest;
        }
        let mut shared = self.hub.lock();
        shared.settle(std::mem::take(&mut self.reserved), report.steps);
        shared.credit(engine, ended, &report);
        if let Some(relay) = &mut self.relay {
            drop(shared);
            return relay.report(report);
        }
        report.sequence = self.sequence;
        self.sequence += 1;
        self.hub.book(shared, self.id, report);
    }

    /// For a thread that found no memory: gives its place up if other threads remain, and tells whether it did.
    pub fn retire(&mut self) -> bool {
        self.hub.tell(|shared| {
            self.retired = shared.threads > 1;
            shared.threads -= u64::from(self.retired);
            if self.retired && !std::mem::replace(&mut shared.short_of_memory, true) {
                shared.warnings.push(Warning::ShortOfMemory);
            }
        });
        self.retired
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // Its last news must be out before anyone learns that the port has gone.
        self.relay = None;
        self.hub.tell(|shared| {
            shared.ports -= 1;
            shared.sharers -= u64::from(self.profile.intake != Intake::Large);
            shared.threads -= u64::from(!self.profile.wide && !self.retired);
            shared.settle(self.reserved, 0);
            shared.mailboxes.remove(&self.id);
            if !std::thread::panicking() {
                shared.scheduler.leave(self.id);
                shared.post();
            }
        });
    }
}
