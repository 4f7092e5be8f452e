//! Passes: a round is run again until its quantiles are exact. A *stage* is one pass of one round, and is what workers
//! and providers are told to begin.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Job, JobData};
use crate::codec::{DecodeError, Reader, Writer, require};
use crate::reduce::{Reduction, Windows};

/// Far more than a quantile needs, as each pass settles at least eleven of its 64 bits.
const MAX_PASSES: u64 = 64;

impl Job {
    pub(crate) fn has_quantiles(&self) -> bool {
        self.reduction().is_some_and(Reduction::has_quantiles)
    }

    /// How often this round has been run before. Only the first pass counts steps, and delivers what is not reduced.
    pub fn pass(&self) -> u64 {
        self.0.pass
    }

    /// Whether this stage's results are the job's, whatever they are.
    pub fn is_last_stage(&self) -> bool {
        self.is_last_round() && !self.has_quantiles()
    }

    /// A number for this round and pass, which rises from one to the next.
    pub fn stage(&self) -> u64 {
        if self.has_quantiles() { self.round().wrapping_mul(MAX_PASSES) + self.pass() } else { self.round() }
    }

    /// The same round in another pass, if it can have that many.
    pub(crate) fn in_pass(&self, pass: u64, windows: Windows) -> Option<Job> {
        let reduction = self.reduction().map(|reduction| reduction.with_windows(windows));
        let has_pass = pass == 0 || self.has_quantiles() && pass < MAX_PASSES;
        has_pass.then(|| Job(Arc::new(JobData { pass, reduction, ..JobData::clone(&self.0) })))
    }

    /// What this stage needs of those before it.
    pub fn stage_input(&self) -> Cow<'_, [u8]> {
        let fed = self.fed().unwrap_or_default();
        let Some(reduction) = self.reduction().filter(|_| self.has_quantiles()) else { return fed.into() };
        let mut bytes = Vec::new();
        let writer = &mut Writer::unversioned(&mut bytes);
        writer.put(fed).and_then(|()| reduction.windows().write(writer)).expect("a Vec takes any bytes");
        bytes.into()
    }

    /// The stage with this number and [input](Job::stage_input), which need not be trusted. `self` is the first.
    pub fn in_stage(&self, stage: u64, input: Vec<u8>) -> Result<Job, DecodeError> {
        let in_round = |round, fed| match round {
            0 => Ok(self.clone()),
            _ => require(round < self.rounds(), "a round that the job does not have")
                .and_then(|()| Ok(self.in_round(round, fed)?)),
        };
        if !self.has_quantiles() || stage == 0 {
            return in_round(stage, input);
        }
        let mut reader = Reader::unversioned(&input);
        let (fed, windows): (&[u8], _) = (reader.get()?, Windows::read(&mut reader)?);
        let job = in_round(stage / MAX_PASSES, fed.to_vec())?.in_pass(stage % MAX_PASSES, windows);
        Ok(job.expect("a job with quantiles has every pass below the limit"))
    }
}
