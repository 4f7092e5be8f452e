//! Takes microtasks that have snapshots back into lanes.

use cmm_vm::{Entrant, Gang};

use super::{Lanes, Workplace};
use crate::run::lanes::selector::SCALAR;

/// A microtask that has taken fewer steps will probably end before code could be compiled to take it up.
const WORTH_ADMITTING: u64 = 1_000_000;

impl Lanes {
    /// Queues as many as it can of so many microtasks that have snapshots, and tells whether that was worth it.
    pub(super) fn admit(&mut self, gang: &mut Gang, count: usize, place: &mut Workplace<'_>) -> bool {
        let (first, mut entrants) = (place.span.start, Vec::<Entrant>::new());
        let end = if self.mixes_combinations { u64::MAX } else { (first + 1).next_multiple_of(self.job.pieces()) };
        for (microtask, begun) in (first..end).zip(&*place.begun).take(count.min(gang.code().lanes())) {
            let snapshot = begun.bookmark.as_ref().map(|bookmark| &bookmark.snapshot);
            let worth_it = snapshot.filter(|snapshot| self.always || snapshot.progress().steps >= WORTH_ADMITTING);
            let image = worth_it.and_then(|snapshot| snapshot.image(self.job.instance()).ok());
            let entrant =
                image.and_then(|image| gang.entrant(self.interpreter(), place.parameters.of(microtask), &image));
            match entrant.filter(|entrant| entrants.first().is_none_or(|first| first.goes_with(entrant))) {
                Some(entrant) => entrants.push(entrant),
                None => break,
            }
        }
        if self.choose(first..first + entrants.len() as u64) == SCALAR {
            return false;
        }
        let Some(code) = self.tuner.as_ref().and_then(|tuner| tuner.compile(&gang.code().plan().admitting(&entrants)))
        else {
            return false;
        };
        gang.set_code(code).and_then(|()| gang.admit(entrants)).is_ok()
    }
}
