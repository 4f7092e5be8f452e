//! Whether a provider's worker can be given up on for being slow.

use std::sync::LazyLock;

/// True unless the environment has `CMM_NO_WORKER_TIMEOUT`. Workers run at low priority, so on a crowded machine one that
/// is sound can seem to have stalled.
pub fn workers_time_out() -> bool {
    static IS_LIFTED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("CMM_NO_WORKER_TIMEOUT").is_some());
    !*IS_LIFTED
}
