//! The versions of a stored job. A job keeps the rules of the version that it began under, wherever it is stored or sent.

/// The default grain of version 1 made at most this many pieces.
const V1_MAX_PIECES: u128 = 1 << 20;

/// Decides a job's stored form, and what its settings mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// The default grain grows with the job, and repeated values of a varied input draw alike. Rows of named columns
    /// may straddle microtasks, and an integer is rounded if it is fed to a floating input or is the extreme of a column
    /// with floating values.
    V1 = 1,
    /// The default grain is 1, and repeated values draw apart unless all draws are common.
    V2 = 2,
    /// It means what version 2 does, and can hold statistics, named outputs, passes, and what more runs need.
    V3 = 3,
}

impl Version {
    /// That of a job which begins now.
    pub const NEWEST: Version = Version::V3;

    /// The grain for so many items, if none is given and the program mentions an upper bound.
    pub(crate) fn default_grain(self, items: u128) -> u128 {
        match self {
            Version::V1 => items.div_ceil(V1_MAX_PIECES),
            Version::V2 | Version::V3 => 1,
        }
    }
}
