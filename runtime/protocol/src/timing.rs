//! The times and sizes by which consumers and providers batch their messages.

use std::time::Duration;

/// A provider joins a worker's reports until they cover this much time, or hold [`REPORT_BYTES`]. In a large fleet that
/// time is longer.
pub const REPORT_TIME: Duration = Duration::from_millis(250);
/// See [`REPORT_TIME`].
pub const REPORT_BYTES: usize = 256 << 10;

/// A work unit ends once it has this many bytes of output. That is part of the protocol.
pub const UNIT_BYTES: usize = 1 << 20;

/// A work unit goes in strides of this many steps, and looks at its output after each. That is part of the protocol too.
pub const UNIT_STRIDE: u64 = 1 << 22;

/// A worker that runs a long work unit says this often that it is still running.
pub const UNIT_PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// A provider's workers wait while this many bytes of their reports have not been sent.
pub const MAX_QUEUED: usize = 1 << 20;

/// Snapshots of more bytes than this are sent in the background, unless their microtasks leave with them.
pub(crate) const BACKGROUND_BYTES: usize = 64 << 10;

/// Each end of a link sends a heartbeat after this much silence at most, except in a large fleet.
pub const HEARTBEAT_EVERY: Duration = Duration::from_millis(300);

/// A provider that has been silent for this long is lost.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);

/// The time between two snapshots is this many times what one costs, so that they take 5% of the time at most.
const SNAPSHOT_SPACING: u32 = 20;

/// What the network is thought to carry in a second, where it has not shown itself slower.
const BYTES_PER_SECOND: f64 = 100e6;

/// A remote worker gets enough microtasks at once that waiting for the network costs about 4%: 25 round trips' worth.
const ROUND_TRIPS: u32 = 25;
/// Larger fleets get larger spans, so that the consumer's rate of messages stays level.
const SPAN_TIME_PER_WORKER: Duration = Duration::from_millis(4);
const MIN_SPAN_TIME: Duration = Duration::from_millis(100);
const MAX_SPAN_TIME: Duration = Duration::from_secs(2);

/// In a large fleet, the time between two messages of one kind is this much for each who sends them. So a consumer and its
/// server get no more than some thousand a second of each kind.
const TIME_PER_SENDER: Duration = Duration::from_micros(600);

/// A job is announced this often, for providers that have missed it or have been sent away.
const ANNOUNCE_EVERY: Duration = Duration::from_secs(2);

/// Such a time is sent again only once it has grown by this factor, and no provider takes a longer one than this.
const WORTH_TELLING: f64 = 1.25;
pub(crate) const MAX_PACE: Duration = Duration::from_secs(60);

/// The least time between two messages of one kind from each of so many senders.
pub fn pace(senders: usize) -> Duration {
    TIME_PER_SENDER.saturating_mul(senders.try_into().unwrap_or(u32::MAX)).min(MAX_PACE)
}

/// The pace for so many senders, if that is much slower than the one that a provider has been told.
pub(crate) fn slower_pace(told: Duration, senders: usize) -> Option<Duration> {
    Some(pace(senders)).filter(|pace| *pace > told.mul_f64(WORTH_TELLING))
}

/// How much longer to wait for a message that comes at this pace, in place of the usual one.
pub fn added_patience(pace: Duration, usual: Duration) -> Duration {
    pace.saturating_sub(usual)
}

/// How often a job with so many providers is announced. Each announcement goes to them all.
pub fn announcement_interval(providers: usize) -> Duration {
    ANNOUNCE_EVERY.max(3 * pace(providers))
}

/// How long to work between two snapshots that take so long to hand over, and are so large.
pub(crate) fn snapshot_interval(cost: Duration, bytes: usize) -> Duration {
    let cost = cost.max(Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND));
    cost.saturating_mul(SNAPSHOT_SPACING).max(REPORT_TIME)
}

/// How long a span should keep a remote worker busy that joins so many others.
pub(crate) fn span_time(round_trip: Duration, workers: usize) -> Duration {
    let by_fleet = SPAN_TIME_PER_WORKER.saturating_mul(workers.try_into().unwrap_or(u32::MAX));
    round_trip.saturating_mul(ROUND_TRIPS).max(by_fleet).clamp(MIN_SPAN_TIME, MAX_SPAN_TIME).max(2 * pace(workers))
}

/// How long a consumer with so many remote workers leaves a link without a heartbeat. The server answers one at once if
/// the provider has died, so that provider's work waits for this long, which should be short beside a span.
pub(crate) fn heartbeat_interval(round_trip: Duration, workers: usize) -> Duration {
    (span_time(round_trip, workers) / 2).min(HEARTBEAT_EVERY)
}
