//! Carries a provider's reports to its consumer: it joins small ones, and has snapshots made unasked.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::wire::{Manner, News, Parcel};
use crate::run::hub::{Command, Report};
use crate::scheduler::pacing::{REPORT_BYTES, REPORT_TIME, snapshot_interval};
use crate::scheduler::{Payload, Profile};

pub(super) fn snapshot_bytes(report: &Report) -> usize {
    report.bookmarks.iter().map(|bookmark| bookmark.snapshot.as_bytes().len()).sum()
}

/// What the seats of an outpost share.
pub(in crate::run) struct Uplink {
    post: Box<dyn Fn(&Parcel) + Send + Sync>,
    pub(super) manner: OnceLock<Manner>,
    pub(super) leaving: AtomicBool,
    /// The seats that are at work, and the most that have been since that was last asked.
    busy: AtomicU32,
    peak: AtomicU32,
}

impl Uplink {
    pub(super) fn new(post: Box<dyn Fn(&Parcel) + Send + Sync>) -> Uplink {
        let (manner, leaving, busy, peak) = Default::default();
        Uplink { post, manner, leaving, busy, peak }
    }

    pub(super) fn send(&self, round: u64, news: News<Report>) {
        (self.post)(&Parcel { round, news });
    }

    pub(super) fn take_load(&self) -> u32 {
        let busy = self.busy.load(Ordering::Relaxed);
        self.peak.swap(busy, Ordering::Relaxed).max(busy)
    }
}

/// One seat's way to the consumer. When it is dropped the seat has left.
pub(in crate::run) struct Relay {
    uplink: Arc<Uplink>,
    round: u64,
    seat: u64,
    wide: bool,
    is_busy: bool,
    unsent: Option<Report>,
    /// The work since the last snapshot, and how much of it calls for the next.
    unsaved: Duration,
    interval: Duration,
    /// When the worker was asked for snapshots, while they are awaited.
    asked: Option<Instant>,
}

impl Relay {
    pub fn new(uplink: &Arc<Uplink>, round: u64, seat: u64, Profile { pool, wide, intake, .. }: Profile) -> Relay {
        uplink.send(round, News::Joined { seat, pool, wide, intake });
        let (uplink, unsaved, interval) = (Arc::clone(uplink), Duration::ZERO, REPORT_TIME);
        Relay { uplink, round, seat, wide, is_busy: false, unsent: None, unsaved, interval, asked: None }
    }

    pub(super) fn send(&self, news: News<Report>) {
        self.uplink.send(self.round, news);
    }

    pub(super) fn set_busy(&mut self, is_busy: bool) {
        match (std::mem::replace(&mut self.is_busy, is_busy), is_busy) {
            (false, true) => {
                let before = self.uplink.busy.fetch_add(1, Ordering::Relaxed);
                self.uplink.peak.fetch_max(before + 1, Ordering::Relaxed);
            }
            (true, false) => _ = self.uplink.busy.fetch_sub(1, Ordering::Relaxed),
            _ => {}
        }
    }

    /// The worker is about to wait for a command, or to work. The result is a command that comes first.
    pub fn turn(&mut self, waits: bool) -> Option<Command> {
        self.set_busy(!waits);
        if waits {
            self.flush();
            return None;
        }
        let manner = self.uplink.manner.get().filter(|manner| !manner.wary)?;
        let is_due = !self.unsaved.is_zero() && self.unsaved >= manner.snapshot_every.unwrap_or(self.interval);
        (is_due && !self.uplink.leaving.load(Ordering::Relaxed)).then(|| {
            self.asked = Some(Instant::now());
            Command::Snapshot
        })
    }

    pub fn report(&mut self, report: Report) {
        self.unsaved += report.busy;
        let joined = match &mut self.unsent {
            Some(earlier) => join(earlier, report),
            none => none.insert(report),
        };
        if joined.snapshotted {
            self.unsaved = Duration::ZERO;
        }
        let size: usize = joined.pieces.iter().map(|piece| piece.results.size()).sum();
        let is_awaited = joined.snapshotted || joined.failed.is_some() || !joined.returned.is_empty();
        if self.wide || is_awaited || joined.busy >= REPORT_TIME || size >= REPORT_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let Some(report) = self.unsent.take() else { return };
        let bytes = (!report.bookmarks.is_empty()).then(|| snapshot_bytes(&report));
        self.send(News::Report { seat: self.seat, steps: report.steps, busy: report.busy, report });
        if let Some((asked, bytes)) = self.asked.take().zip(bytes) {
            self.interval = snapshot_interval(asked.elapsed(), bytes);
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.set_busy(false);
        if !std::thread::panicking() {
            self.flush();
            self.send(News::Left { seat: self.seat });
        }
    }
}

/// Adds a report to an earlier one that holds only results.
fn join(earlier: &mut Report, mut later: Report) -> &mut Report {
    let mut pieces = std::mem::take(&mut earlier.pieces);
    for piece in std::mem::take(&mut later.pieces) {
        match pieces.last_mut() {
            Some(last) if last.to == piece.from => {
                last.to = piece.to;
                last.results.append(piece.results);
            }
            _ => pieces.push(piece),
        }
    }
    let (busy, steps) = (earlier.busy + later.busy, earlier.steps.saturating_add(later.steps));
    *earlier = Report { pieces, busy, steps, ..later };
    earlier
}
