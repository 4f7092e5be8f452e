//! What a foreman does with the news from an outpost.

use std::sync::Arc;
use std::time::Instant;

use super::{Departure, Foreman, Occupant, Seat, Session, ended_in};
use crate::run::hub::Report;
use crate::run::remote::conduct::Defeat;
use crate::run::remote::wire::{News, read_news, read_report};
use crate::scheduler::{Intake, Profile, pacing};
use crate::wire::{DecodeError, require};

/// The most seats in a session, and warnings from one.
const MOST_SEATS: usize = 1100;
const MOST_WARNINGS: u32 = 8;

impl Foreman {
    /// Takes the next [parcel](crate::remote::Parcel) of a session.
    pub fn receive(&mut self, session: Session, parcel: &[u8], now: Instant) {
        self.take_events(now);
        if let Err(error) = self.hear(session, parcel, now) {
            let cause = match error {
                DecodeError::Malformed(cause) => cause.to_owned(),
                other => other.to_string(),
            };
            self.expel(session, &format!("has sent what makes no sense ({cause})"));
        }
    }

    fn hear(&mut self, session: Session, parcel: &[u8], now: Instant) -> Result<(), DecodeError> {
        let (number, news) = read_news(parcel)?;
        let (Some(round), Some(visit)) = (&mut self.round, self.visits.get_mut(&session)) else { return Ok(()) };
        let (hub, name) = (Arc::clone(&round.hub), Arc::clone(&visit.name));
        if let Some((_, answered)) = visit.round.as_mut().filter(|(sent, _)| *sent == number) {
            *answered = true;
        }
        match news {
            News::Warning(text) => {
                visit.warnings += 1;
                if visit.warnings <= MOST_WARNINGS {
                    self.warn_of(&name, text);
                }
            }
            News::Failed(cause) => self.dismiss(session, Departure::Unfit(cause)),
            _ if number != hub.job.round() || hub.lock().closed => self.brief(session, now),
            News::Joined { seat, pool, wide, intake } => {
                require(visit.seats.len() < MOST_SEATS && !visit.seats.contains_key(&seat), "one seat too many")?;
                self.seat((session, seat), pool, wide, intake, now);
            }
            News::Report { seat, steps, busy, report } => {
                let Some(Occupant { worker: Some(id), sequence, active }) = visit.seats.get_mut(&seat) else {
                    return Ok(());
                };
                let mut report = Report { sequence: *sequence, steps, busy, ..read_report(report, &hub.job)? };
                *sequence += 1;
                if steps > 0 || !report.pieces.is_empty() {
                    *active = now;
                }
                let mut shared = hub.lock();
                // A microtask that has started again keeps its old snapshot until it has overtaken that.
                report.bookmarks.retain(|new| {
                    let old = shared.scheduler.ledger().bookmark_of(new.place.microtask);
                    old.is_none_or(|old| old.snapshot.progress().steps <= new.snapshot.progress().steps)
                });
                shared.remote_steps = shared.remote_steps.saturating_add(steps);
                shared.credit_provider(&name, ended_in(&report));
                hub.book(shared, *id, report);
            }
            News::Striding { seat } => visit.seats.get_mut(&seat).into_iter().for_each(|seat| seat.active = now),
            News::Verdict { seat, case, steps, busy, report } => {
                let report = Report { steps, busy, ..read_report(report, &hub.job)? };
                visit.seats.get_mut(&seat).into_iter().for_each(|seat| seat.active = now);
                if let Some(panel) = &mut round.panel {
                    panel.vote((session, seat), case, report);
                }
            }
            News::Left { seat } => {
                if let Some(occupant) = visit.seats.remove(&seat) {
                    round.unseat((session, seat), &occupant, false);
                }
            }
            News::Leaving => {
                let mut shared = hub.lock();
                visit.seats.values().filter_map(|seat| seat.worker).for_each(|id| shared.scheduler.give_notice(id));
            }
            News::OutOfMemory { microtask } => {
                let cause = "it needs more memory than the provider allows".to_owned();
                self.warn_of(&name, format!("cannot run microtask {microtask}: {cause}"));
                self.conduct.entry(name).or_default().suffer(Defeat { microtask, cause });
                self.dismiss(session, Departure::Gone);
            }
        }
        Ok(())
    }

    fn seat(&mut self, seat: Seat, pool: u32, wide: bool, intake: Intake, now: Instant) {
        let (Some(round), Some(visit)) = (&mut self.round, self.visits.get_mut(&seat.0)) else { return };
        round.hub.lock().credit_provider(&visit.name, 0);
        let mut occupant = Occupant { worker: None, sequence: 0, active: now };
        if let Some(panel) = &mut round.panel {
            panel.join(seat, &visit.name, visit.speed);
        } else {
            let pool = *visit.pools.entry(pool).or_insert_with(|| {
                self.pools = self.pools.wrapping_add(1);
                self.pools
            });
            let span_time = pacing::span_time(visit.round_trip, round.workers.len());
            let mut shared = round.hub.lock();
            let id = shared.scheduler.join(Profile { pool, wide, intake, speed: visit.speed, span_time });
            shared.post();
            round.workers.insert(id, seat);
            occupant.worker = Some(id);
        }
        visit.seats.insert(seat.1, occupant);
    }
}
