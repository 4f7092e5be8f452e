//! What a job remembers of one provider from visit to visit, and whether it is still welcome.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// A seat that has work and reports no steps for this long has stalled. Each stall doubles it for that provider, as
/// it may only be very slow.
const PATIENCE: Duration = Duration::from_secs(10);

/// So many crashes at one point of a microtask show that the provider cannot run it. The last is with one thread.
const STRIKES: u32 = 3;

/// A provider that cannot run so many microtasks is of no use to the job.
const MOST_DEFEATS: u32 = 8;

/// A microtask, and the steps of the bookmark that it goes on from.
pub(super) type Point = (u64, u64);

/// A microtask that a provider cannot run. The provider stays away until another has run it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Defeat {
    pub microtask: u64,
    pub cause: String,
}

#[derive(Default)]
pub(super) struct Conduct {
    /// Its open sessions.
    pub sessions: u32,
    pub dropped: bool,
    pub defeat: Option<Defeat>,
    pub wary: bool,
    /// The microtasks of this round that it runs from their start, as it has failed to go on from their snapshots.
    pub afresh: BTreeSet<u64>,
    defeats: u32,
    /// Where its seats stood at the last crash, with the crashes in a row there. `None` stands for having no work.
    strikes: BTreeMap<Option<Point>, u32>,
    stalls: u32,
    barred_until: Option<Instant>,
}

impl Conduct {
    pub fn is_welcome(&self, now: Instant) -> bool {
        let is_barred = self.barred_until.is_some_and(|until| now < until);
        !self.dropped && self.defeat.is_none() && self.defeats < MOST_DEFEATS && !is_barred
    }

    /// Whether it may yet run what others cannot.
    pub fn is_untried(&self) -> bool {
        !self.dropped && self.defeat.is_none() && self.defeats < MOST_DEFEATS
    }

    pub fn patience(&self) -> Duration {
        PATIENCE * (1 << self.stalls.min(10))
    }

    /// It stays away for as long as it was waited for, so that others take its work.
    pub fn stall(&mut self, now: Instant) {
        self.barred_until = Some(now + self.patience());
        self.stalls += 1;
    }

    pub fn suffer(&mut self, defeat: Defeat) {
        self.defeats += 1;
        self.defeat = Some(defeat);
        self.strikes.clear();
    }

    /// Notes a crash with seats at these points. The culprit may lie further on in a seat's span, but the spans of a
    /// new seat start with one microtask, so the points move on until they meet it.
    pub fn crash(&mut self, points: &[Point], cause: &str) {
        let points = points.iter().copied().map(Some).chain(points.is_empty().then_some(None));
        self.strikes = points.map(|point| (point, self.strikes.get(&point).map_or(1, |count| count + 1))).collect();
        let Some((&point, &count)) = self.strikes.iter().max_by_key(|(_, count)| **count) else { return };
        self.wary |= count + 1 >= STRIKES;
        match point {
            _ if count < STRIKES => {}
            Some((microtask, _)) => self.suffer(Defeat { microtask, cause: format!("{cause}, {STRIKES} times") }),
            None => self.dropped = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_crashes_at_one_point_defeat_a_provider() {
        let mut conduct = Conduct::default();
        for steps in 0..10 {
            conduct.crash(&[(7, steps)], "it died");
        }
        assert!(conduct.is_welcome(Instant::now()) && !conduct.wary);
        conduct.crash(&[(3, 0), (7, 9)], "it died");
        assert!(conduct.is_welcome(Instant::now()) && conduct.wary);
        conduct.crash(&[(7, 9)], "it died");
        assert_eq!(conduct.defeat, Some(Defeat { microtask: 7, cause: "it died, 3 times".into() }));
        assert!(!conduct.is_welcome(Instant::now()));
    }

    #[test]
    fn a_provider_that_stalls_is_tried_again_with_more_patience() {
        let (mut conduct, now) = (Conduct::default(), Instant::now());
        conduct.stall(now);
        assert!(!conduct.is_welcome(now + PATIENCE / 2) && conduct.is_welcome(now + PATIENCE));
        assert_eq!(conduct.patience(), 2 * PATIENCE);
    }
}
