//! How a run reaches its foreman, which lives on the thread that serves the network.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::leg::Unfinished;
use crate::run::hub::{Command, Hub, Report};
use crate::scheduler::WorkerId;

/// How a run uses providers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Terms {
    /// Whether this machine works too.
    pub local: bool,
    /// How many providers must give the same bits for a result to count.
    pub replicas: NonZeroU32,
    /// How often running microtasks are saved, if not as often as their size allows.
    pub snapshot_every: Option<Duration>,
}

impl Default for Terms {
    fn default() -> Self {
        Terms { local: true, replicas: NonZeroU32::MIN, snapshot_every: None }
    }
}

pub(super) enum Event {
    Round(Arc<Hub>),
    Command(WorkerId, Command),
    /// This machine has run a leg that providers differ on.
    Ruling {
        case: u64,
        report: Result<Report, Unfinished<()>>,
    },
}

/// The providers of one run, as [`Options`](crate::Options) take them. [`Foreman::fleet`](super::Foreman::fleet)
/// gives it.
#[derive(Clone)]
pub struct Fleet(Arc<Inbox>);

struct Inbox {
    local: bool,
    events: Mutex<Vec<Event>>,
    wake: Box<dyn Fn() + Send + Sync>,
}

impl Fleet {
    pub(super) fn new(terms: Terms, wake: Box<dyn Fn() + Send + Sync>) -> Fleet {
        Fleet(Arc::new(Inbox { local: terms.local, events: Mutex::default(), wake }))
    }

    pub(in crate::run) fn uses_local_cores(&self) -> bool {
        self.0.local
    }

    /// A round begins. The one before has been closed.
    pub(in crate::run) fn begin(&self, hub: &Arc<Hub>) {
        self.push(Event::Round(Arc::clone(hub)));
    }

    pub(in crate::run) fn command(&self, id: WorkerId, command: Command) {
        self.push(Event::Command(id, command));
    }

    pub(super) fn push(&self, event: Event) {
        self.0.events.lock().unwrap_or_else(PoisonError::into_inner).push(event);
        (self.0.wake)();
    }

    pub(super) fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.0.events.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fleet")
    }
}
