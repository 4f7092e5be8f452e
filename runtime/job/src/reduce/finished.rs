//! Takes the result of a fold.

use super::quantile::{QuantileId, Windows};
use super::reducer::Unfinished;
use crate::results::JobFailure;
use crate::version::Version;

/// Where the result of a combination goes.
pub(crate) struct Finished<'a> {
    pub combination: u64,
    pub version: Version,
    pub rows: &'a mut Vec<u8>,
    /// The quantiles that need another pass. If there are any, `rows` lacks their values and is of no use.
    pub narrowed: &'a mut Windows,
}

impl Finished<'_> {
    /// Takes how an accumulator has finished.
    pub(super) fn note(&mut self, ended: Result<(), Unfinished>, id: QuantileId) -> Result<(), JobFailure> {
        match ended {
            Ok(()) => {}
            Err(Unfinished::Narrowed(window)) => drop(self.narrowed.0.insert(id, window)),
            Err(Unfinished::NanInHistogram) => {
                return Err(JobFailure::NanInHistogram { combination: self.combination });
            }
        }
        Ok(())
    }
}
