//! The jobs that call for providers, and which of them a visitor helps. A tab works on one at a time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use cmm_protocol::discovery::Id;
use cmm_protocol::status::JobStatus;
use tokio::sync::watch;

use crate::provider::network::Call;

/// A job that has not called for this long gets no more visitors.
const EXPIRY: Duration = Duration::from_secs(7);

/// Jobs take turns of this length with a visitor that cannot be shared evenly.
const TURN: Duration = Duration::from_secs(20);

const MAX_JOBS: usize = 512;

struct KnownJob {
    call: Call,
    heard: Instant,
    helpers: usize,
}

#[derive(Default)]
pub(super) struct KnownJobs(watch::Sender<HashMap<Id, KnownJob>>);

/// When a visitor last stopped helping each job. It tries one again only once that has called again.
#[derive(Default)]
pub(super) struct Attempts(HashMap<Id, Instant>);

/// Counts a visitor among a job's helpers.
pub(super) struct Helping<'a> {
    jobs: &'a KnownJobs,
    attempts: &'a mut Attempts,
    pub call: Call,
    since: Instant,
}

impl KnownJob {
    fn suits(&self, speed: u64, attempts: &Attempts) -> bool {
        let announcement = &self.call.announcement;
        let has_called_again = attempts.0.get(&announcement.job).is_none_or(|ended| self.heard > *ended);
        has_called_again && self.heard.elapsed() < EXPIRY && speed >= announcement.min_speed
    }
}

impl KnownJobs {
    pub fn note(&self, call: Call) {
        self.0.send_modify(|jobs| {
            jobs.retain(|_, job| job.helpers > 0 || job.heard.elapsed() < EXPIRY);
            let id = call.announcement.job.clone();
            let helpers = jobs.get(&id).map(|job| job.helpers);
            if helpers.is_some() || jobs.len() < MAX_JOBS {
                jobs.insert(id, KnownJob { call, heard: Instant::now(), helpers: helpers.unwrap_or(0) });
            }
        });
    }

    /// How the jobs stand that have said so lately.
    pub fn statuses(&self) -> Vec<JobStatus> {
        let jobs = self.0.borrow();
        jobs.values().filter(|job| job.heard.elapsed() < EXPIRY / 2).filter_map(|job| job.call.status.clone()).collect()
    }

    /// Waits until jobs suit a visitor, and gives the one with the fewest helpers.
    pub async fn next_call(&self, speed: u64, attempts: &Attempts) -> Call {
        let mut jobs = self.0.subscribe();
        loop {
            let call = {
                let jobs = jobs.borrow_and_update();
                let suitable = jobs.iter().filter(|(_, job)| job.suits(speed, attempts));
                let best =
                    suitable.min_by_key(|(id, job)| (job.helpers, attempts.0.get(id), Instant::now() - job.heard));
                best.map(|(_, job)| job.call.clone())
            };
            match call {
                Some(call) => return call,
                None => _ = jobs.changed().await,
            }
        }
    }

    pub fn help<'a>(&'a self, call: Call, attempts: &'a mut Attempts) -> Helping<'a> {
        self.count_helper(&call, 1);
        Helping { jobs: self, attempts, call, since: Instant::now() }
    }

    fn count_helper(&self, call: &Call, change: isize) {
        self.0.send_if_modified(|jobs| {
            if let Some(job) = jobs.get_mut(&call.announcement.job) {
                job.helpers = job.helpers.saturating_add_signed(change);
            }
            false
        });
    }
}

impl Helping<'_> {
    /// Whether another job needs the visitor more.
    pub fn should_move(&self, speed: u64) -> bool {
        let jobs = self.jobs.0.borrow();
        let own = jobs.get(&self.call.announcement.job).map_or(0, |job| job.helpers);
        let margin = if self.since.elapsed() < TURN { 2 } else { 1 };
        jobs.values().any(|job| job.helpers + margin <= own && job.suits(speed, self.attempts))
    }
}

impl Drop for Helping<'_> {
    fn drop(&mut self) {
        self.jobs.count_helper(&self.call, -1);
        self.attempts.0.retain(|_, ended| ended.elapsed() < 2 * TURN);
        self.attempts.0.insert(self.call.announcement.job.clone(), Instant::now());
    }
}
