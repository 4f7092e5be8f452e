//! The rules by which providers and their consumer keep time, and share a machine. Real and simulated ones both go by them.

use std::time::Duration;

/// Reports wait for others to join them until they hold this much time or this many bytes.
pub const REPORT_TIME: Duration = Duration::from_millis(250);
/// See [`REPORT_TIME`].
pub const REPORT_BYTES: usize = 256 << 10;

/// A leg ends once it has this many bytes of output. That is part of the protocol.
pub const LEG_BYTES: usize = 1 << 20;

/// A provider's workers wait while this many bytes of their reports do.
pub const MOST_QUEUED: usize = 1 << 20;

/// Each end of a session sends a pulse after this much silence, at most. The server says at once if nobody is left to hear it.
pub const PULSE_EVERY: Duration = Duration::from_millis(300);

/// A provider that has been silent for this long is lost.
pub const SILENCE: Duration = Duration::from_secs(5);

/// The time between two snapshots is this many times what one costs, and no less than [`REPORT_TIME`].
const SNAPSHOT_SPACING: u32 = 20;

/// What the network is thought to carry in a second, where it has not shown itself slower.
const BYTES_PER_SECOND: f64 = 100e6;

/// A span lasts for this many round trips, and this long for each seat so that a large fleet does not swamp its
/// consumer, within these bounds.
const ROUND_TRIPS: u32 = 25;
const SPAN_TIME_PER_SEAT: Duration = Duration::from_millis(4);
const LEAST_SPAN_TIME: Duration = Duration::from_millis(100);
const MOST_SPAN_TIME: Duration = Duration::from_secs(2);

/// How long to work between two snapshots that take so long to hand over, and are so large.
pub fn snapshot_interval(cost: Duration, bytes: usize) -> Duration {
    (cost.max(Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND)) * SNAPSHOT_SPACING).max(REPORT_TIME)
}

/// How long a span should keep a seat busy that joins so many others.
pub fn span_time(round_trip: Duration, seats: usize) -> Duration {
    let by_fleet = SPAN_TIME_PER_SEAT.saturating_mul(seats.try_into().unwrap_or(u32::MAX));
    round_trip.saturating_mul(ROUND_TRIPS).max(by_fleet).clamp(LEAST_SPAN_TIME, MOST_SPAN_TIME)
}

/// How long a consumer with so many seats leaves a session without a pulse. The work of a provider that has died waits
/// for this long, which should be short beside a span.
pub fn pulse_interval(round_trip: Duration, seats: usize) -> Duration {
    (span_time(round_trip, seats) / 2).min(PULSE_EVERY)
}

/// Whether a provider with so much memory takes a job of this size, which its worker holds twice while it checks it.
pub fn has_room_for(job_bytes: u64, memory: u64) -> bool {
    job_bytes <= memory / 2
}

/// The share of the time for each job's workers, when they would keep so many of a provider's threads busy. Each job
/// gets what it demands, up to a level that is the same for all.
pub fn shares(threads: usize, demands: &[usize]) -> impl Iterator<Item = f64> {
    let mut sorted = demands.to_vec();
    sorted.sort_unstable();
    let (mut free, mut level) = (threads, f64::INFINITY);
    for (served, &demand) in sorted.iter().enumerate() {
        let even = free as f64 / (sorted.len() - served) as f64;
        if demand as f64 > even {
            level = even;
            break;
        }
        free -= demand;
    }
    demands.iter().map(move |&demand| (level / demand.max(1) as f64).min(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_get_equal_shares_of_what_smaller_ones_leave() {
        let shares = |threads, demands: &[usize]| shares(threads, demands).collect::<Vec<_>>();
        assert_eq!(shares(8, &[8]), [1.0]);
        assert_eq!(shares(8, &[8, 0, 8]), [0.5, 1.0, 0.5]);
        assert_eq!(shares(8, &[8, 1, 8]), [3.5 / 8.0, 1.0, 3.5 / 8.0]);
        assert_eq!(shares(1, &[1; 4]), [0.25; 4]);
    }
}
