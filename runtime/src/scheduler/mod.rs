//! The one scheduler, without I/O or a clock: events in, commands out. Threads, GPUs, providers and the simulator
//! are drivers of it.
//!
//! This file takes the events in and keeps the books; `policy` decides who does what next. `docs/scheduler.md`
//! explains the rules.

mod ballot;
mod ledger;
pub mod pacing;
mod panel;
mod policy;
mod protocol;
mod ranges;
mod roster;
#[cfg(test)]
mod tests;
mod turns;
mod worker;

use std::cmp::Ordering;
use std::collections::BTreeMap;

pub use ballot::Digest;
pub use ledger::Ledger;
pub use panel::{Court, Panel, Request};
pub use policy::Handicap;
pub use protocol::{Begun, Bookmark, Command, Intake, Leg, Payload, Piece, Place, Profile, Report, Throttle, WorkerId};

pub(crate) use ranges::RangeSet;
use roster::Roster;
use turns::Turns;

/// The most reports of one worker that are kept while an earlier one is missing.
const MOST_EARLY_REPORTS: usize = 64;

/// No worker is given more microtasks at once because it asks for them.
const MOST_ROOM: u64 = 1 << 24;

/// The memory that undelivered results may take. Each worker's reports can pass these by their own size.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Past this, only the lowest unfinished microtask goes on.
    pub waiting: usize,
    /// Past this much whose turn has come, all wait for the driver to take it.
    pub ready: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Bounds { waiting: 64 << 20, ready: 4 << 20 }
    }
}

/// Shares one job's microtasks out among workers, and puts their results back in order.
pub struct Scheduler<P, S> {
    ledger: Ledger<P, S>,
    bounds: Bounds,
    /// The unfinished microtasks that no worker has: the ordinary ones, and those that have been found too large.
    free: [RangeSet; 2],
    /// It has the rest of those.
    turns: Turns,
    roster: Roster<P, S>,
    commands: Vec<(WorkerId, Command<S>)>,
    /// The bytes that the driver has taken and not yet let go of.
    writing: usize,
    pausing: bool,
    origins: BTreeMap<u64, Origin>,
    moved: u64,
    /// The most that an ordinary worker's measured speed has been of its guess.
    best_showing: f64,
    handicap: Handicap,
}

/// Where a microtask's bookmark comes from.
struct Origin {
    /// None once the microtask has gone on in another.
    pool: Option<u32>,
    /// About those that it stands for.
    steps: u64,
}

/// A report that contradicts what its worker was given.
struct Breach;

impl<P: Payload, S: Clone> Scheduler<P, S> {
    /// Goes on from a ledger, with no workers yet.
    pub fn new(ledger: Ledger<P, S>, bounds: Bounds) -> Self {
        let mut free = RangeSet::default();
        ledger.unfinished().for_each(|range| free.insert(range));
        Scheduler {
            ledger,
            bounds,
            free: [free, RangeSet::default()],
            turns: Turns::default(),
            roster: Roster::new(),
            commands: Vec::new(),
            writing: 0,
            pausing: false,
            origins: BTreeMap::new(),
            moved: 0,
            best_showing: 0.0,
            handicap: Handicap::default(),
        }
    }

    /// Turns some of its rules off.
    pub fn with_handicap(self, handicap: Handicap) -> Self {
        Scheduler { handicap, ..self }
    }

    /// A worker has joined. A wide one is given work once it has reported its room.
    pub fn join(&mut self, profile: Profile) -> WorkerId {
        let speed = if self.handicap.ignores_speed { 1 } else { profile.speed };
        let id = self.roster.add(Profile { speed, ..profile });
        self.plan(None);
        id
    }

    /// A worker will leave once it has handed its work back, so it is given no more.
    pub fn give_notice(&mut self, id: WorkerId) {
        self.roster.change(id, |worker| worker.leaving = true);
    }

    /// A worker has left or gone silent. Its microtasks go on elsewhere, from their last bookmarks.
    pub fn leave(&mut self, id: WorkerId) {
        let Some(mut worker) = self.roster.remove(id) else { return };
        let free = &mut self.free[usize::from(worker.profile.intake == Intake::Large)];
        worker.held.drain().for_each(|range| free.insert(range));
        for benched in self.roster.index().benched.clone() {
            self.roster.change(benched, |worker| worker.benched = false);
        }
        self.plan(None);
    }

    /// A worker has reported. One that is no longer counted on, or that breaks the protocol, is dismissed.
    pub fn report(&mut self, id: WorkerId, report: Report<P, S>) {
        let (mut due, mut is_sound) = (None, false);
        self.roster.change(id, |worker| {
            match report.sequence.cmp(&worker.next_sequence) {
                Ordering::Less => {}
                Ordering::Equal => due = Some(report),
                Ordering::Greater => _ = worker.early.insert(report.sequence, report),
            }
            is_sound = worker.early.len() <= MOST_EARLY_REPORTS;
        });
        while is_sound {
            let Some(report) = due else { return self.plan(Some(id)) };
            is_sound = self.book(id, report).is_ok();
            due = self.roster.change(id, |worker| worker.early.remove(&worker.next_sequence)).flatten();
        }
        self.commands.push((id, Command::Dismiss));
        self.leave(id);
    }

    fn book(&mut self, id: WorkerId, report: Report<P, S>) -> Result<(), Breach> {
        if let Some(failed) = report.failed.filter(|&failed| failed < self.ledger.end()) {
            let end = Place::start_of(failed + 1);
            let ends_there = report.pieces.iter().any(|piece| piece.to == end);
            let holds = self.roster.get(id).is_some_and(|worker| worker.held.contains(&(failed..failed + 1)));
            if !ends_there || !holds {
                return Err(Breach);
            }
            self.cancel(failed + 1);
        }
        let Scheduler { ledger, free, origins, roster, best_showing, handicap, turns, .. } = self;
        let booked = roster.change(id, |worker| {
            worker.next_sequence += 1;
            worker.has_saved_unasked = false;
            let end = ledger.end();
            let (mut finished, mut bytes) = (0, 0);
            for piece in report.pieces.into_iter().filter(|piece| piece.from.microtask < end) {
                let ended = piece.from.microtask..piece.to.microtask;
                let touched = ended.start..ended.end.saturating_add((piece.to.offset > 0).into());
                if !ledger.fits(&piece) || !worker.held.contains(&touched) {
                    return Err(Breach);
                }
                finished += ended.end - ended.start;
                bytes += piece.results.size() as u64;
                origins.extract_if(ended.clone(), |_, _| true).for_each(drop);
                worker.held.remove(ended);
                ledger.add(piece);
            }
            worker.taken = worker.taken.saturating_add(report.steps);
            if finished > 0 {
                turns.note_ends(finished, std::mem::take(&mut worker.taken));
            }
            for bookmark in report.bookmarks.into_iter().filter(|bookmark| bookmark.place.microtask < end) {
                let microtask = bookmark.place.microtask;
                if !worker.held.contains(&(microtask..microtask + 1)) || !ledger.bookmark(bookmark) {
                    return Err(Breach);
                }
                let steps = if worker.profile.wide { 0 } else { worker.taken };
                origins.insert(microtask, Origin { pool: Some(worker.profile.pool), steps });
                // Those that nobody has asked for come as often as their size allows, which bounds the cost of turns.
                worker.has_saved_unasked = report.snapshotted && !worker.owes_snapshots;
            }
            let from_reserve = worker.profile.intake == Intake::Large;
            let returned = report.returned.into_iter().map(|range| (range, from_reserve));
            let too_large = report.too_large.into_iter().map(|one| (one..one.saturating_add(1), true));
            for (range, large) in returned.chain(too_large) {
                let range = range.start..range.end.min(end);
                if !worker.held.remove(range.clone()) {
                    return Err(Breach);
                }
                match worker.gives_way && !large {
                    true => range.for_each(|microtask| turns.rest(microtask, worker.taken)),
                    false => free[usize::from(large)].insert(range),
                }
            }
            worker.room = report.room.clamp(1, if worker.profile.wide { MOST_ROOM } else { 1 });
            worker.min_span = report.room.clamp(1, MOST_ROOM);
            worker.owes_snapshots &= !report.snapshotted;
            worker.measure(report.busy, if handicap.ignores_speed { 0 } else { report.steps }, finished, bytes);
            if !worker.profile.wide && worker.measurements > 0 {
                *best_showing = best_showing.max(worker.speed as f64 / worker.profile.speed.max(1) as f64);
            }
            Ok(())
        });
        booked.unwrap_or(Err(Breach))
    }

    /// Ends the job before a microtask.
    fn cancel(&mut self, end: u64) {
        self.end_turns();
        self.ledger.truncate(end);
        self.origins.split_off(&end);
        self.free.iter_mut().for_each(|free| free.truncate(end));
        self.tell_the_busy(|worker| {
            let before = worker.held.len();
            worker.held.truncate(end);
            (worker.held.len() < before).then_some(Command::Cancel(end))
        });
    }

    fn tell_the_busy(&mut self, mut tell: impl FnMut(&mut worker::Worker<P, S>) -> Option<Command<S>>) {
        for (_, id) in self.roster.index().busy.clone() {
            self.commands.extend(self.roster.change(id, &mut tell).flatten().map(|command| (id, command)));
        }
    }

    /// Asks for bookmarks of all running microtasks, which go on.
    pub fn request_snapshots(&mut self) {
        self.tell_the_busy(|worker| {
            (!std::mem::replace(&mut worker.owes_snapshots, true)).then_some(Command::Snapshot)
        });
    }

    /// Whether some that were asked for have not come yet.
    pub fn awaits_snapshots(&self) -> bool {
        self.roster.index().owing_snapshots > 0
    }

    /// Gives out no more work, and asks for all of it back.
    pub fn pause(&mut self) {
        self.pausing = true;
        self.tell_the_busy(|worker| (!std::mem::replace(&mut worker.evacuating, true)).then_some(Command::Evacuate));
    }

    /// The microtask that a worker should be running, unless it has none or has been told to wait.
    pub fn duty(&self, id: WorkerId) -> Option<u64> {
        let may_wait = |worker: &worker::Worker<P, S>| {
            worker.throttle == Throttle::Closed && !worker.evacuating && !worker.owes_snapshots
        };
        self.roster.get(id).filter(|worker| !may_wait(worker))?.held.lowest()
    }

    /// Whether no worker has any work.
    pub fn is_quiet(&self) -> bool {
        self.roster.index().held == 0
    }

    /// The commands since the last call, each with its worker.
    pub fn commands(&mut self) -> impl Iterator<Item = (WorkerId, Command<S>)> {
        self.commands.drain(..)
    }

    /// The bytes of the results whose turn has come, if there are such.
    pub fn ready(&self) -> Option<usize> {
        self.ledger.ready()
    }

    /// Takes the results whose turn has come. They count towards the bounds until the next call.
    pub fn deliver(&mut self) -> Option<P> {
        let results = self.ledger.take_ready();
        self.writing = results.as_ref().map_or(0, P::size);
        self.plan(None);
        results
    }

    /// What has been achieved. At any moment a new scheduler can go on from a clone of it.
    pub fn ledger(&self) -> &Ledger<P, S> {
        &self.ledger
    }

    /// How many microtasks have still to finish.
    pub fn unfinished(&self) -> u64 {
        self.unassigned() + self.roster.index().held
    }

    /// How many of those no worker has.
    pub fn unassigned(&self) -> u64 {
        self.free.iter().map(RangeSet::len).sum::<u64>() + self.turns.resting()
    }

    /// How many times a microtask has gone on from a bookmark that another pool made.
    pub fn moved(&self) -> u64 {
        self.moved
    }
}
