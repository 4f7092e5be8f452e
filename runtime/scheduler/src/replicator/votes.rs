//! The reports that providers have given for one work unit, and which of them counts.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Equal for two reports of a work unit exactly if they say the same.
pub type Digest = [u8; 32];

#[derive(Default)]
pub(super) struct Votes {
    /// By the provider's name.
    votes: BTreeMap<Arc<str>, Digest>,
}

impl Votes {
    /// Counts a provider's only vote. The result is how many are for that report.
    pub fn cast(&mut self, provider: &Arc<str>, digest: Digest) -> usize {
        let digest = *self.votes.entry(Arc::clone(provider)).or_insert(digest);
        self.support(digest)
    }

    pub fn discard(&mut self, provider: &str) {
        self.votes.remove(provider);
    }

    pub fn has_voted(&self, provider: &str) -> bool {
        self.votes.contains_key(provider)
    }

    /// The votes of the report that has the most.
    pub fn lead(&self) -> usize {
        self.votes.values().map(|digest| self.support(*digest)).max().unwrap_or(0)
    }

    pub fn is_disputed(&self) -> bool {
        self.lead() < self.votes.len()
    }

    pub fn voters(&self) -> impl Iterator<Item = &Arc<str>> {
        self.votes.keys()
    }

    /// The providers that gave this report, and those that gave another.
    pub fn partition(&self, truth: Digest) -> (Vec<Arc<str>>, Vec<Arc<str>>) {
        self.voters().cloned().partition(|provider| self.votes[provider] == truth)
    }

    fn support(&self, digest: Digest) -> usize {
        self.votes.values().filter(|vote| **vote == digest).count()
    }
}
