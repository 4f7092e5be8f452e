//! Why an engine, or an allocation, does not go on.

use crate::TrapKind;

/// The host has no memory for what a microtask needs within its limits. That is no trap: another host may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this machine is out of memory")]
pub struct OutOfMemory;

impl From<std::collections::TryReserveError> for OutOfMemory {
    fn from(_: std::collections::TryReserveError) -> Self {
        OutOfMemory
    }
}

/// Why an engine came back, with the innermost frame's `pc` at the instruction in question.
pub(crate) enum Exit {
    /// The top level has returned; its frame is still there.
    Finished,
    /// A safepoint has taken its steps and found no fuel.
    Safepoint,
    /// [`State::serve`] is to carry the instruction out.
    Serve,
    /// The top level has come to [`State::halt`].
    Halted,
    /// The instruction traps.
    Trap(TrapKind),
    /// The host had no memory for the engine's own needs, and the microtask cannot go on.
    #[cfg(feature = "jit")]
    Lost,
}
