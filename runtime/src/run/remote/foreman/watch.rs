//! What a foreman does as time passes: it finds providers that have stalled, and jobs that have too few.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Departure, Foreman, Round, Visit};
use crate::run::remote::conduct::Defeat;
use crate::run::remote::workers_time_out;
use crate::run::{RunError, Warning};

/// How long a run that is to pause waits for a silent seat.
const PAUSE_PATIENCE: Duration = Duration::from_secs(2);

/// How long providers may be too few before the user is told.
const SHORTAGE_UNTOLD: Duration = Duration::from_millis(700);

/// How long a microtask that all present providers have failed at waits for another, and for one that has left untried.
const LAST_CALL: Duration = Duration::from_secs(3);
const LONG_LAST_CALL: Duration = Duration::from_secs(60);

impl Foreman {
    /// Looks after what time alone changes. It should be called some ten times a second.
    pub fn tick(&mut self, now: Instant) {
        self.take_events(now);
        self.brief_all(now);
        if workers_time_out() {
            self.dismiss_the_stalled(now);
        }
        self.watch_shortage(now);
    }

    fn dismiss_the_stalled(&mut self, now: Instant) {
        let Some(round) = &self.round else { return };
        let pausing = round.hub.lock().pausing;
        let mut stalled = Vec::new();
        for (&session, Visit { name, seats, .. }) in &mut self.visits {
            let patience = if pausing { PAUSE_PATIENCE } else { self.conduct[name].patience() };
            let mut is_stalled = false;
            for (&seat, occupant) in seats {
                if round.duty((session, seat), occupant).is_none() {
                    occupant.active = now;
                }
                is_stalled |= now > occupant.active + patience;
            }
            stalled.extend(is_stalled.then(|| (session, Arc::clone(name), patience)));
        }
        for (session, name, patience) in stalled {
            self.warn_of(&name, format!("has made no progress for {patience:?}; its work goes on elsewhere"));
            self.conduct.entry(name).or_default().stall(now);
            self.dismiss(session, Departure::Gone);
        }
    }

    /// Warns when a run that depends on providers has too few, and ends it when that is because of a microtask.
    fn watch_shortage(&mut self, now: Instant) {
        let Some(Round { hub, .. }) = &self.round else { return };
        let shared = hub.lock();
        let ledger = shared.scheduler.ledger();
        for conduct in self.conduct.values_mut() {
            conduct.defeat.take_if(|defeat| ledger.is_finished(defeat.microtask) || defeat.microtask >= ledger.end());
        }
        drop(shared);
        let (present, wanted) = (self.conduct.values().filter(|conduct| conduct.sessions > 0), self.terms.replicas);
        let present = present.count();
        if self.terms.local || present >= wanted.get() as usize {
            self.shortage = None;
            return;
        }
        let (since, told) = self.shortage.get_or_insert((now, false));
        let defeats = self.conduct.iter().filter_map(|(name, conduct)| Some((conduct.defeat.as_ref()?, name)));
        if let Some((defeat, name)) = defeats.min_by_key(|(defeat, name)| (defeat.microtask, *name)) {
            let untried = self.conduct.values().filter(|conduct| conduct.is_untried()).count();
            if now > *since + if untried >= wanted.get() as usize { LONG_LAST_CALL } else { LAST_CALL } {
                *since = now;
                self.give_up(&Arc::clone(name), defeat.clone());
            }
        } else if now > *since + SHORTAGE_UNTOLD && !std::mem::replace(told, true) {
            self.warn(Warning::Fleet(match wanted.get() {
                1 => "there is no provider that fits the job; waiting for one".to_owned(),
                _ => format!(
                    "--replicas {wanted} needs that many providers, but {present} fit the job; waiting for more"
                ),
            }));
        }
    }

    /// No provider can run a microtask. Going on from a snapshot takes more memory than starting, so that is tried first.
    fn give_up(&mut self, name: &Arc<str>, Defeat { microtask, cause }: Defeat) {
        let Some(Round { hub, panel, .. }) = &self.round else { return };
        let may_start_again = panel.is_none() && hub.lock().scheduler.ledger().bookmark_of(microtask).is_some();
        if !may_start_again || self.conduct[name].afresh.contains(&microtask) {
            return hub.fail(RunError::Unrunnable { microtask, cause: format!("on {name}, {cause}") });
        }
        for conduct in self.conduct.values_mut() {
            conduct.afresh.extend(conduct.defeat.take_if(|defeat| defeat.microtask == microtask).map(|_| microtask));
        }
        self.warn_of(name, format!("cannot go on from the snapshot of microtask {microtask}, and starts it again"));
    }
}
