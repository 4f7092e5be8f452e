//! A provider's thread: it works, reports, saves and obeys, with one event for each of those and none in between.

use std::time::Duration;

use cmm_runtime::scheduler::Throttle;
use cmm_runtime::scheduler::pacing::{self, LEG_BYTES, MOST_QUEUED, REPORT_BYTES, REPORT_TIME};

use super::post::{Command, Direction, Leg, Message, Report, SeatId};
use super::span::Span;
use super::{Event, VisitId, World};
use crate::scenario::Switch;

/// A dropped assignment ends between these shares of its work.
const DROPPED_AFTER: (f64, f64) = (0.4, 0.6);

/// How fast a thread writes a snapshot and hands it to its provider.
const SNAPSHOT_BYTES_PER_SECOND: f64 = 1e9;

/// What a seat does next, if nothing comes between.
#[derive(Clone, Copy, Default)]
enum Next {
    #[default]
    Nothing,
    /// It ends the microtasks before this one, and reports.
    Reach(u64),
    Report,
    Save,
    EndLeg,
    Drop,
    /// It has written a snapshot, and works again.
    GoOn,
}

#[derive(Default)]
pub(super) struct Seat {
    pub life: u32,
    pub is_present: bool,
    span: Span,
    /// The case and the steps that are left of its leg, if it runs one.
    leg: Option<(u64, f64)>,
    is_throttled: bool,
    /// Since when it waits for its provider's messages to drain, and whether it has just saved.
    blocked: Option<(f64, bool)>,
    /// When it will have written its snapshot.
    writing_until: f64,
    /// Its steps per second, which are 0 while it does not work, and the time that all this is of.
    rate: f64,
    since: f64,
    next: Next,
    /// Counts the plans, so that the event of an old one is ignored.
    plan: u32,
    sequence: u64,
    /// The seconds and the steps since its last report.
    unreported: (f64, f64),
    unsaved: f64,
    interval: f64,
    /// If its assignment is to be dropped: after what share of its work, and the steps so far.
    doom: Option<(f64, f64)>,
}

impl Seat {
    pub fn new(life: u32) -> Seat {
        Seat { life, is_present: true, interval: REPORT_TIME.as_secs_f64(), ..Seat::default() }
    }

    pub fn has_work(&self) -> bool {
        self.is_present && !self.span.is_empty() && !self.is_throttled
    }
}

impl World<'_> {
    fn seat(&mut self, id: SeatId) -> &mut Seat {
        &mut self.visits[id.visit].seats[id.core as usize]
    }

    fn is_there(&self, id: SeatId) -> bool {
        self.visits[id.visit].seats.get(id.core as usize).is_some_and(|seat| seat.is_present && seat.life == id.life)
    }

    /// Brings a seat's work up to now.
    pub(super) fn catch_up(&mut self, id: SeatId) {
        let visit = &mut self.visits[id.visit];
        let seat = &mut visit.seats[id.core as usize];
        let began = std::mem::replace(&mut seat.since, self.now);
        let (seconds, steps) = (self.now - began, (self.now - began) * seat.rate);
        if steps > 0.0 {
            let most = if let Next::Reach(most) = seat.next { most } else { seat.span.end() };
            seat.span.work(steps, most, &self.consumers[visit.job].costs);
            seat.unreported = (seat.unreported.0 + seconds, seat.unreported.1 + steps);
            seat.unsaved += seconds;
            seat.leg.iter_mut().for_each(|(_, left)| *left -= steps);
            seat.doom.iter_mut().for_each(|(_, taken)| *taken += steps);
            self.tally.groups[visit.group].steps += steps;
            self.tally.steps += steps;
            self.timeline
                .iter_mut()
                .for_each(|timeline| timeline.work(visit.provider, id.core, visit.job, began..self.now));
        }
    }

    /// Works out what a seat that has caught up does next, and when.
    pub(super) fn plan(&mut self, id: SeatId) {
        let visit = &mut self.visits[id.visit];
        let (job, costs) = (&self.scenario.jobs[visit.job], &*self.consumers[visit.job].costs);
        let seat = &mut visit.seats[id.core as usize];
        (seat.plan, seat.rate, seat.next) = (seat.plan.wrapping_add(1), 0.0, Next::Nothing);
        let mut delay = seat.writing_until - self.now;
        if !seat.has_work() || seat.blocked.is_some() {
            return;
        } else if delay > 0.0 {
            seat.next = Next::GoOn;
        } else {
            seat.rate = self.scenario.groups[visit.group].speed * visit.share;
            let stop = seat.span.after_output(if seat.leg.is_some() { LEG_BYTES } else { REPORT_BYTES }, costs);
            let saves = seat.leg.is_none() && self.scenario.has(Switch::Proactive);
            let interval = job.snapshot_every.map_or(seat.interval, |every| every.as_secs_f64());
            let doom =
                |(share, taken): (f64, f64)| share * (taken + seat.span.steps_to(seat.span.end(), costs)) - taken;
            // Of those that fall together, the first here counts.
            let choices = [
                Some((seat.span.steps_to(stop, costs) / seat.rate, Next::Reach(stop))),
                seat.doom.map(|fate| (doom(fate) / seat.rate, Next::Drop)),
                seat.leg.map(|(_, left)| (left / seat.rate, Next::EndLeg)),
                saves.then_some((interval - seat.unsaved, Next::Save)),
                seat.leg.is_none().then_some((REPORT_TIME.as_secs_f64() - seat.unreported.0, Next::Report)),
            ];
            let earlier = |first: (f64, Next), other: (f64, Next)| if other.0 < first.0 - 1e-9 { other } else { first };
            (delay, seat.next) = choices.into_iter().flatten().fold((f64::INFINITY, Next::Nothing), earlier);
        }
        let plan = seat.plan;
        self.after(delay.max(0.0), Event::Due(id, plan));
    }

    /// The time of a seat's plan has come.
    pub(super) fn act(&mut self, id: SeatId, plan: u32) {
        if !self.is_there(id) || self.seat(id).plan != plan {
            return;
        }
        self.catch_up(id);
        let seat = self.seat(id);
        match seat.next {
            Next::Reach(microtask) => {
                seat.span.go_to(microtask);
                if seat.leg.is_some() { self.give_verdict(id) } else { self.report(id, Report::default()) }
            }
            Next::Report => self.report(id, Report::default()),
            Next::Save => {
                let bookmarks = seat.span.bookmark().into_iter().collect();
                self.report(id, Report { bookmarks, snapshotted: true, ..Report::default() });
            }
            Next::EndLeg => self.give_verdict(id),
            Next::Drop => return self.drop_seat(id),
            Next::GoOn => seat.writing_until = 0.0,
            Next::Nothing => {}
        }
        self.go_on(id);
    }

    pub(super) fn obey(&mut self, id: SeatId, command: Command) {
        if !self.is_there(id) {
            return;
        }
        self.catch_up(id);
        match command {
            Command::Run { span, begun } => self.take_up(id, Span::new(span, &begun)),
            Command::Shed { keep } => {
                let returned = vec![self.seat(id).span.shed(keep)];
                self.report(id, Report { returned, ..Report::default() });
            }
            Command::Evacuate => self.evacuate(id),
            Command::Throttle(throttle) => {
                self.seat(id).is_throttled = throttle == Throttle::Closed;
                if throttle == Throttle::Closed && self.seat(id).unreported.0 > 0.0 {
                    self.report(id, Report::default());
                }
            }
            Command::Snapshot | Command::Cancel(_) | Command::Dismiss => {
                unreachable!("nothing here saves, traps or lies")
            }
        }
        self.go_on(id);
    }

    pub(super) fn run_leg(&mut self, id: SeatId, leg: Option<Leg>) {
        if self.is_there(id) {
            self.catch_up(id);
            let seat = self.seat(id);
            (seat.leg, seat.unreported) = (leg.as_ref().map(|leg| (leg.case, leg.allowance as f64)), (0.0, 0.0));
            self.take_up(id, leg.map(|leg| Span::new(leg.span, &leg.begun)).unwrap_or_default());
            self.go_on(id);
        }
    }

    fn take_up(&mut self, id: SeatId, span: Span) {
        let provider = &mut self.providers[self.visits[id.visit].provider];
        let is_doomed = provider.drops.happens(self.scenario.groups[provider.group].drop_rate);
        let doom = is_doomed.then(|| (provider.drops.between(DROPPED_AFTER.0, DROPPED_AFTER.1), 0.0));
        self.tally.assignments += u64::from(!span.is_empty());
        let seat = self.seat(id);
        (seat.span, seat.doom) = (span, doom);
    }

    /// Plans again for a seat, and for those of other jobs whose share of the machine it has changed.
    fn go_on(&mut self, id: SeatId) {
        self.plan(id);
        self.share_out(self.visits[id.visit].provider);
    }

    /// Gives all of a seat's work back.
    pub(super) fn evacuate(&mut self, id: SeatId) {
        let has_snapshots = self.scenario.has(Switch::Reactive);
        let seat = self.seat(id);
        if seat.leg.is_none() {
            let bookmarks = seat.span.bookmark().into_iter().filter(|_| has_snapshots).collect();
            let returned = vec![seat.span.shed(0)];
            self.report(id, Report { bookmarks, returned, ..Report::default() });
        }
    }

    /// Adds a seat's work since its last report, and gives the bytes of the whole.
    fn fill(&mut self, id: SeatId, report: &mut Report) -> f64 {
        let visit = &mut self.visits[id.visit];
        let seat = &mut visit.seats[id.core as usize];
        let (seconds, steps) = std::mem::take(&mut seat.unreported);
        (report.busy, report.steps, report.sequence) =
            (Duration::from_secs_f64(seconds.min(1e12)), steps.round() as u64, seat.sequence);
        seat.sequence += 1;
        report.pieces.extend(seat.span.piece(&self.consumers[visit.job].costs));
        let snapshot = self.scenario.jobs[visit.job].snapshot * report.bookmarks.len() as f64;
        if snapshot > MOST_QUEUED as f64 {
            seat.writing_until = self.now + snapshot / SNAPSHOT_BYTES_PER_SECOND;
        }
        let has_saved = report.snapshotted && snapshot > 0.0;
        if report.snapshotted {
            seat.unsaved = 0.0;
        }
        if has_saved {
            seat.interval = pacing::snapshot_interval(Duration::ZERO, snapshot as usize).as_secs_f64();
        }
        let bytes = snapshot + report.pieces.first().map_or(0.0, |piece| piece.results.0);
        if visit.pipes[Direction::Up as usize].holds_up(bytes) {
            seat.blocked.get_or_insert((self.now, has_saved));
        }
        bytes
    }

    fn report(&mut self, id: SeatId, mut report: Report) {
        let bytes = self.fill(id, &mut report);
        self.send(id.visit, Direction::Up, Message::Report(id, Box::new(report)), bytes);
    }

    fn give_verdict(&mut self, id: SeatId) {
        let seat = self.seat(id);
        let Some((case, _)) = seat.leg.take() else { return };
        let bookmarks = seat.span.bookmark().into_iter().collect();
        let returned = Some(seat.span.shed(0)).into_iter().filter(|rest| !rest.is_empty()).collect();
        let mut report = Report { bookmarks, returned, ..Report::default() };
        let bytes = self.fill(id, &mut report);
        self.send(id.visit, Direction::Up, Message::Verdict(id, case, Box::new(report)), bytes);
    }

    /// Lets seats go on whose reports no longer wait behind a large one.
    pub(super) fn unblock(&mut self, visit: VisitId) {
        let (now, snapshot) = (self.now, self.scenario.jobs[self.visits[visit].job].snapshot as usize);
        for id in self.seats_of(visit) {
            let seat = self.seat(id);
            let Some((since, has_saved)) = seat.blocked.take() else { continue };
            if has_saved {
                seat.interval =
                    pacing::snapshot_interval(Duration::from_secs_f64((now - since).min(1e9)), snapshot).as_secs_f64();
            }
            self.catch_up(id);
            self.plan(id);
        }
    }
}
