//! Takes microtasks that have snapshots back into lanes.

use cmm_vm::{Gang, ResumedTask};

use super::{Lanes, RunnerState};
use crate::cpu::lanes::selector::SCALAR;

/// A microtask that has taken fewer steps will probably end before code could be compiled to take it up.
const WORTH_ADMITTING: u64 = 1_000_000;

impl Lanes {
    /// Queues as many as it can of so many microtasks that have snapshots, and tells whether that was worth it.
    pub(super) fn admit(&mut self, gang: &mut Gang, count: usize, runner: &mut RunnerState<'_>) -> bool {
        let (first, mut entrants) = (runner.span.start, Vec::<ResumedTask>::new());
        let end = if self.mixes_combinations { u64::MAX } else { (first + 1).next_multiple_of(self.job.pieces()) };
        for (microtask, partial) in (first..end).zip(&*runner.partial).take(count.min(gang.code().lanes())) {
            let snapshot = partial.resume_point.as_ref().map(|resume_point| &resume_point.snapshot);
            let worth_it = snapshot.filter(|snapshot| self.always || snapshot.progress().steps >= WORTH_ADMITTING);
            let image = worth_it.and_then(|snapshot| snapshot.image(self.job.instance()).ok());
            let entrant =
                image.and_then(|image| gang.entrant(self.interpreter(), runner.parameters.of(microtask), &image));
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
