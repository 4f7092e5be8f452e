//! Tells whether a stored job is the one that is asked for, although an earlier release may have begun it.

use std::sync::Arc;

use super::draws::Draws;
use super::pieces::Pieces;
use super::{Job, JobData};
use crate::error::JobError;
use crate::options::JobOptions;
use crate::output::Columns;
use crate::reduce::Reduction;
use crate::version::Version;

/// The most combinations whose folds are kept.
const MAX_KEPT_FOLDS: u64 = 4096;

/// How a stored job compares with one that is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobComparison {
    /// They have the same hash.
    Same,
    /// The same settings began the stored job, when they meant something else. The text names what it keeps.
    EarlierRules(String),
    /// The job that is asked for has this many runs, and the stored one is the same with fewer.
    MoreRuns(u64),
    /// The stored job is the same with this many runs, which are more than are asked for.
    FewerRuns(u64),
    /// They are different jobs.
    Different,
}

impl Job {
    pub fn version(&self) -> Version {
        self.0.version
    }

    /// Whether this stored job may go on in place of `asked`.
    pub fn compare_with(&self, asked: &Job) -> JobComparison {
        if asked.columns().is_some_and(|columns| !self.can_take(columns)) {
            return JobComparison::Different;
        }
        if self.hash() == asked.hash() {
            return JobComparison::Same;
        }
        if let (Some(stored), Some(runs)) = (self.0.options.runs, asked.0.options.runs)
            && stored != runs
            && asked.with_runs(stored).is_ok_and(|shorter| shorter.hash() == self.hash())
        {
            return if stored < runs { JobComparison::MoreRuns(runs) } else { JobComparison::FewerRuns(stored) };
        }
        if self.0.version != Version::V1 || asked.in_version_1().is_none_or(|then| then.hash() != self.hash()) {
            return JobComparison::Different;
        }
        let mut kept = Vec::new();
        if let Some(grain) = self.0.pieces.whole_grain().filter(|&grain| Some(grain) != asked.0.pieces.whole_grain()) {
            // A grain that was chosen is no earlier default, even if it has the same size.
            if self.0.options.grain.is_some() {
                return JobComparison::Different;
            }
            kept.push(format!("a grain of {grain}"));
        }
        if self.repeats_draw_alike() {
            kept.push("the same draws for repeated values".to_owned());
        }
        JobComparison::EarlierRules(kept.join(" and "))
    }

    /// Whether this stored job's output may be shown under other columns. Names need rows that do not straddle
    /// microtasks, and the output does not tell afterwards where each has ended.
    pub fn can_take(&self, columns: &Columns) -> bool {
        let Columns::Named(names) = columns else { return true };
        let checked = self.reduction().map(Reduction::width).or(self.named_width()).unwrap_or(1);
        self.0.version == Version::V1 || self.microtasks() <= 1 || checked.is_multiple_of(names.len())
    }

    /// The same job with another number of runs, in the newest version.
    pub(crate) fn with_runs(&self, runs: u64) -> Result<Job, JobError> {
        let (version, options) = (Version::NEWEST, JobOptions { runs: Some(runs), ..self.0.options.clone() });
        let pieces = Pieces::new(&options, self.module().keywords(), version)?;
        i64::try_from(self.combinations().saturating_mul(pieces.count)).map_err(|_| JobError::TooManyMicrotasks)?;
        let reduction = Reduction::new(&options, self.module().module(), pieces.count)?;
        Job::rebound(JobData { version, options, pieces, reduction, hash: Arc::default(), ..self.first_pass() })
    }

    /// Whether its last piece of runs is as large as the others.
    pub(crate) fn fills_last_piece(&self) -> bool {
        self.0.options.runs.zip(self.0.pieces.whole_grain()).is_some_and(|(runs, grain)| runs.is_multiple_of(grain))
    }

    /// Whether the collector gets every fold unfinished, so that it can keep them for more runs.
    pub(crate) fn can_keep_folds(&self) -> bool {
        let is_plain = self.rounds() == 1 && self.only().is_none() && (!self.is_overall() || self.combinations() == 1);
        self.0.version >= Version::V3
            && self.0.options.runs.is_some()
            && is_plain
            && self.combinations() <= MAX_KEPT_FOLDS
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
        let pieces = Pieces::new(&self.0.options, self.module().keywords(), version).ok()?;
        Job::rebound(JobData {
            version,
            pieces,
            draws: Draws::ByValue,
            hash: Arc::default(),
            ..JobData::clone(&self.0)
        })
        .ok()
    }
}
