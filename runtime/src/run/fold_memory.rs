//! Fits a run to the memory that a wide reduced row takes.

use std::num::NonZeroUsize;

use cmm_job::{Fold, Job};
use cmm_scheduler::BufferLimits;

use crate::config::RunConfig;
use crate::error::RunError;

/// The address space that a thread takes for its stack and, under glibc, its own heap.
const THREAD_BYTES: usize = 72 << 20;

/// The limits on waiting results, less the fold that the collector holds all the time.
pub(super) fn buffer_limits(job: &Job, limits: BufferLimits) -> BufferLimits {
    let collected = job.reduction().filter(|reduction| reduction.is_wide()).map_or(0, Fold::min_size);
    BufferLimits { waiting: limits.waiting.saturating_sub(collected), ..limits }
}

/// Lowers the number of threads, if only fewer have room. That is tried beforehand, as an allocation that fails while
/// folding aborts the host.
pub(super) fn fit_threads(job: &Job, config: &mut RunConfig) -> Result<(), RunError> {
    let Some(reduction) = job.reduction().filter(|reduction| reduction.is_wide()) else {
        return Ok(());
    };
    let (fold_bytes, thread_bytes) = match config.exits_when_out_of_memory {
        true => (Fold::min_size(reduction), 0),
        false => (Fold::max_size(reduction), THREAD_BYTES),
    };
    // Each thread has a row and a fold, and the collector has a fold.
    let fits =
        |threads: &usize| has_room(threads * (Fold::min_size(reduction) + fold_bytes + thread_bytes) + fold_bytes);
    let wanted = job.microtasks().clamp(1, config.cores() as u64) as usize;
    match std::iter::successors(Some(wanted), |threads| (*threads > 1).then_some(threads / 2)).find(fits) {
        None => Err(RunError::RowTooWide { columns: reduction.width() }),
        Some(threads) if threads == wanted => Ok(()),
        Some(threads) => {
            config.threads = NonZeroUsize::new(threads);
            Ok(())
        }
    }
}

fn has_room(bytes: usize) -> bool {
    let mut room = Vec::<u8>::new();
    let has_room = room.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(room);
    has_room
}
