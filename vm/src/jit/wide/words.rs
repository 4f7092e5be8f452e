//! What a wide loop is given and gives back.

use crate::jit::loops::Id;
use crate::simd::context::{COMMON_END, Offset};

/// The address of the caller's words.
pub(super) const WORDS: Offset = COMMON_END;

/// The iterations to run, which fill the lanes a whole number of times.
pub(super) const ITERATIONS: Offset = WORDS + 8;

/// What the caller puts into 64 bits. An `int` is extended with its sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::jit) enum Word {
    /// The address of a stream's lowest element in the first iteration.
    Stream(usize),
    /// A fixed or linear value in the first iteration.
    First(Id),
    /// What a linear value grows by.
    Step(Id),
    /// A reduction's result so far, which the loop replaces.
    Reduction(usize),
}
