//! What a [`Panel`] has of a real run: its scheduler, its budget of steps, and this machine as the referee.

use std::sync::Arc;
use std::time::Duration;

use cmm_vm::snapshot::Snapshot;

use super::fleet::{Event, Fleet, Terms};
use super::foreman::{Seat, ended_in};
use super::leg::Leg;
use super::relay::snapshot_bytes;
use super::wire::write_report;
use crate::results::Results;
use crate::run::Warning;
use crate::run::code::Translations;
use crate::run::hub::{Hub, Report};
use crate::scheduler::{self, Court, Digest, Profile, WorkerId, pacing};
use crate::wire::Writer;

pub(super) type Panel = scheduler::Panel<RealCourt>;

pub(super) struct RealCourt {
    hub: Arc<Hub>,
    fleet: Fleet,
    terms: Terms,
    translations: Arc<Translations>,
}

/// The panel of a round, which takes over from that of the round before.
pub(super) fn panel(hub: &Arc<Hub>, fleet: &Fleet, terms: Terms, earlier: Option<Panel>) -> Panel {
    let translations = earlier.as_ref().map(|panel| Arc::clone(&panel.court.translations)).unwrap_or_default();
    let court = RealCourt { hub: Arc::clone(hub), fleet: fleet.clone(), terms, translations };
    Panel::new(court, terms.replicas.get() as usize, earlier.as_ref())
}

impl Court for RealCourt {
    type Seat = Seat;
    type Results = Results;
    type Snapshot = Snapshot;

    fn join(&mut self, profile: Profile) -> WorkerId {
        let mut shared = self.hub.lock();
        let id = shared.scheduler.join(profile);
        shared.sharers += 1;
        shared.post();
        id
    }

    fn leave(&mut self, id: WorkerId) {
        self.hub.tell(|shared| {
            shared.sharers -= 1;
            shared.scheduler.leave(id);
            shared.post();
        });
    }

    fn book(&mut self, id: WorkerId, report: Report, voters: &[Arc<str>]) {
        let mut shared = self.hub.lock();
        shared.remote_steps = shared.remote_steps.saturating_add(report.steps);
        voters.iter().for_each(|provider| shared.credit_provider(provider, ended_in(&report)));
        self.hub.book(shared, id, report);
    }

    fn digest(report: &Report) -> Digest {
        let mut hasher = blake3::Hasher::new();
        // A text that cannot be reduced voids the whole job, and where it is noticed depends on the engine.
        if !report.pieces.last().is_some_and(|piece| piece.results.ends_in_text()) {
            let writer = &mut Writer::unversioned(&mut hasher);
            // A leg that has failed may have run on for a while.
            let steps = report.failed.is_none().then_some(report.steps);
            writer.put(steps).and_then(|()| write_report(writer, report)).expect("a hasher takes any bytes");
        }
        hasher.finalize().into()
    }

    fn leg_time(&self, report: &Report) -> Duration {
        self.terms.snapshot_every.unwrap_or_else(|| pacing::snapshot_interval(Duration::ZERO, snapshot_bytes(report)))
    }

    fn reserve(&mut self, most: u64) -> u64 {
        let mut shared = self.hub.lock();
        let reserved = shared.reserve(most);
        if reserved == 0 {
            shared.pause_if_spent();
        }
        reserved
    }

    fn settle(&mut self, reserved: u64, taken: u64) {
        self.hub.lock().settle(reserved, taken);
    }

    fn has_referee(&self) -> bool {
        self.terms.local
    }

    fn refer(&mut self, leg: Leg) {
        use std::ops::ControlFlow::{Break, Continue};
        let (fleet, translations) = (self.fleet.clone(), Arc::clone(&self.translations));
        let started = self.hub.spawn("cmm referee", move |hub| {
            let (Some(code), case) = (translations.first(hub), leg.case) else { return };
            let report = leg.run(&hub.job, code, |_| if hub.lock().closed { Break(()) } else { Continue(()) });
            fleet.push(Event::Ruling { case, report });
        });
        started.unwrap_or_else(|error| self.hub.fail(error));
    }

    fn announce_deadlock(&mut self, voters: &str, microtask: u64) {
        self.hub.warn(Warning::Fleet(format!(
            "the providers {voters} differ on microtask {microtask}; waiting for another provider to settle it"
        )));
    }
}
