//! The versions of a stored job. A job keeps the rules of the version that it began under, wherever it is stored or sent.

use std::sync::Arc;

use super::draws::Draws;
use super::pieces::Pieces;
use super::{Columns, Job, Plan};
use crate::reduce::Reduction;

/// The default grain of version 1 made at most this many pieces.
const V1_MAX_PIECES: u128 = 1 << 20;

/// Decides a job's stored form, and what its settings mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    /// The default grain grows with the job, and repeated values of a varied input draw alike. Rows of named columns
    /// may straddle microtasks, and an integer is rounded if it is fed to a floating input or is the extreme of a column
    /// with floating values.
    V1 = 1,
    /// The default grain is 1, and repeated values draw apart unless all draws are common.
    V2 = 2,
}

impl Version {
    /// That of a job which begins now.
    pub const NEWEST: Version = Version::V2;

    /// The grain for so many items, if none is given and the program mentions an upper bound.
    pub(super) fn default_grain(self, items: u128) -> u128 {
        match self {
            Version::V1 => items.div_ceil(V1_MAX_PIECES),
            Version::V2 => 1,
        }
    }
}

/// How a stored job compares with one that is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sameness {
    /// They have the same hash.
    Same,
    /// The same settings began the stored job, when they meant something else. The text names what it keeps.
    EarlierRules(String),
    /// They are different jobs.
    Different,
}

impl Job {
    pub(crate) fn version(&self) -> Version {
        self.0.version
    }

    /// Whether this stored job may go on in place of `asked`.
    pub fn compare_with(&self, asked: &Job) -> Sameness {
        if asked.columns().is_some_and(|columns| !self.can_take(columns)) {
            return Sameness::Different;
        }
        if self.hash() == asked.hash() {
            return Sameness::Same;
        }
        if self.0.version != Version::V1 || asked.in_version_1().is_none_or(|then| then.hash() != self.hash()) {
            return Sameness::Different;
        }
        let mut kept = Vec::new();
        if let Some(grain) = self.0.pieces.whole_grain().filter(|&grain| Some(grain) != asked.0.pieces.whole_grain()) {
            // A grain that was chosen is no earlier default, even if it has the same size.
            if self.0.cut.grain.is_some() {
                return Sameness::Different;
            }
            kept.push(format!("a grain of {grain}"));
        }
        if self.repeats_draw_alike() {
            kept.push("the same draws for repeated values".to_owned());
        }
        Sameness::EarlierRules(kept.join(" and "))
    }

    /// Whether this stored job's output may be shown under other columns. Names need rows that do not straddle
    /// microtasks, and the output does not tell afterwards where each has ended.
    pub fn can_take(&self, columns: &Columns) -> bool {
        let Columns::Named(names) = columns else { return true };
        let checked = self.reduction().map(Reduction::width).or(self.named_width()).unwrap_or(1);
        self.0.version == Version::V1 || self.microtasks() <= 1 || checked.is_multiple_of(names.len())
    }

    /// Whether this is a job of version 1 that would draw differently if it began now.
    pub(super) fn repeats_draw_alike(&self) -> bool {
        self.0.version == Version::V1 && matches!(Draws::apart(&self.0.axes), Draws::Apart(_))
    }

    /// The job that these settings made in version 1, if they made one.
    fn in_version_1(&self) -> Option<Job> {
        if matches!(self.0.draws, Draws::Common) {
            return None;
        }
        let version = Version::V1;
        let pieces = Pieces::new(&self.0.cut, self.module().keywords(), version).ok()?;
        Job::rebound(Plan { version, pieces, draws: Draws::ByValue, hash: Arc::default(), ..Plan::clone(&self.0) }).ok()
    }
}
