//! What the connections of one gateway or invitation share.

use std::sync::{Arc, Mutex, Weak};

use cmm_job::Name;
use cmm_protocol::status::ProviderStatus;
use tokio::sync::{Semaphore, watch};

use super::invoke::Invocations;
use super::jobs::KnownJobs;
use super::loaded::LoadedJobs;
use super::tokens::Tokens;
use super::visitor::Visitor;
use crate::common::lock;
use crate::provider::cache::PartCache;
use crate::status::Status;

/// The replies that all tabs have begun to send take so many bytes at most.
const MAX_UNFINISHED_BYTES: usize = 1 << 30;

pub(super) struct Site {
    pub tokens: Tokens,
    /// The program that an invitation is for.
    pub program: Option<String>,
    pub zone: Option<Name>,
    /// Only a gateway has these, and the view of the fleet.
    pub invocations: Option<Invocations>,
    pub jobs: KnownJobs,
    pub loaded: LoadedJobs,
    pub cache: Mutex<PartCache>,
    /// It is kept up to date while it has receivers.
    pub status: watch::Sender<Arc<Status>>,
    /// It is set when the job has ended, or the gateway leaves.
    pub is_closing: watch::Sender<bool>,
    pub reply_bytes: Arc<Semaphore>,
    /// Those that have passed their trial, by the order of that.
    visitors: Mutex<Vec<Weak<Visitor>>>,
}

impl Site {
    pub fn new(tokens: Tokens) -> Site {
        Site {
            tokens,
            program: None,
            zone: None,
            invocations: None,
            jobs: KnownJobs::default(),
            loaded: LoadedJobs::default(),
            cache: Mutex::default(),
            status: watch::Sender::default(),
            is_closing: watch::Sender::new(false),
            reply_bytes: Arc::new(Semaphore::new(MAX_UNFINISHED_BYTES)),
            visitors: Mutex::default(),
        }
    }

    pub fn add_visitor(&self, visitor: &Arc<Visitor>) {
        let mut visitors = lock(&self.visitors);
        visitors.retain(|visitor| visitor.strong_count() > 0);
        visitors.push(Arc::downgrade(visitor));
    }

    /// The visitors who have pressed the button.
    pub fn providers(&self) -> Vec<ProviderStatus> {
        let visitors: Vec<_> = lock(&self.visitors).iter().filter_map(Weak::upgrade).collect();
        visitors.iter().map(|visitor| visitor.status()).filter(|status| status.threads > 0).collect()
    }
}
