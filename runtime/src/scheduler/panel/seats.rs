//! A panel's seats, kept in the orders in which it picks them, so that no pick walks over the fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use crate::scheduler::WorkerId;

pub(super) struct Member {
    pub provider: Arc<str>,
    pub speed: u64,
    /// The one whose leg it runs.
    pub bench: Option<WorkerId>,
}

/// The seats of one provider.
struct Row<S> {
    count: usize,
    idle: BTreeSet<S>,
}

pub(super) struct Seats<S> {
    members: BTreeMap<S, Member>,
    rows: BTreeMap<Arc<str>, Row<S>>,
    /// How many providers have so many seats.
    sizes: BTreeMap<usize, usize>,
    /// With their speeds.
    idle: BTreeSet<(u64, S)>,
    /// Each provider's first idle seat, with the number of its idle ones, and its speed.
    offers: BTreeSet<(usize, u64, S)>,
}

impl<S: Copy + Ord> Seats<S> {
    pub fn new() -> Self {
        let (members, rows, sizes, idle, offers) = Default::default();
        Seats { members, rows, sizes, idle, offers }
    }

    pub fn get(&self, seat: S) -> Option<&Member> {
        self.members.get(&seat)
    }

    pub fn add(&mut self, seat: S, provider: &Arc<str>, speed: u64) {
        self.members.insert(seat, Member { provider: Arc::clone(provider), speed, bench: None });
        self.resize(provider, 1);
        self.set_idle(seat, true);
    }

    pub fn remove(&mut self, seat: S) -> Option<Member> {
        self.set_idle(seat, false);
        let member = self.members.remove(&seat)?;
        self.resize(&member.provider, -1);
        Some(member)
    }

    /// Sends a seat to a bench, or frees it.
    pub fn assign(&mut self, seat: S, bench: Option<WorkerId>) {
        self.members.entry(seat).and_modify(|member| member.bench = bench);
        self.set_idle(seat, bench.is_none());
    }

    fn resize(&mut self, provider: &Arc<str>, change: isize) {
        let row = self.rows.entry(Arc::clone(provider)).or_insert(Row { count: 0, idle: BTreeSet::new() });
        match self.sizes.get_mut(&row.count) {
            Some(providers @ 2..) => *providers -= 1,
            _ => _ = self.sizes.remove(&row.count),
        }
        row.count = row.count.saturating_add_signed(change);
        match row.count {
            0 => _ = self.rows.remove(provider),
            count => *self.sizes.entry(count).or_default() += 1,
        }
    }

    fn set_idle(&mut self, seat: S, is_idle: bool) {
        let Some(member) = self.members.get(&seat) else { return };
        let Some(Row { idle, .. }) = self.rows.get_mut(&member.provider) else { return };
        let offer = |idle: &BTreeSet<S>| idle.first().map(|first| (idle.len(), self.members[first].speed, *first));
        if let Some(old) = offer(idle) {
            self.offers.remove(&old);
        }
        if is_idle {
            idle.insert(seat);
            self.idle.insert((member.speed, seat));
        } else {
            idle.remove(&seat);
            self.idle.remove(&(member.speed, seat));
        }
        self.offers.extend(offer(idle));
    }

    /// Whether so many legs can have so many seats each, of which no two are of one provider.
    pub fn suffice(&self, legs: usize, replicas: usize) -> bool {
        self.sizes.iter().map(|(&seats, providers)| providers * seats.min(legs)).sum::<usize>() >= legs * replicas
    }

    pub fn providers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.rows.keys()
    }

    pub fn has_idle(&self) -> bool {
        !self.idle.is_empty()
    }

    /// One idle seat of each provider. Those with the most come first, which leaves the most choice for other legs.
    pub fn offers(&self) -> impl Iterator<Item = (S, &Member)> {
        self.offers.iter().rev().map(|(.., seat)| (*seat, &self.members[seat]))
    }

    /// The fastest idle seat with its speed, or the next after one.
    pub fn fastest_idle(&self, after: Option<(u64, S)>) -> Option<(u64, S)> {
        self.idle.range((Bound::Unbounded, after.map_or(Bound::Unbounded, Bound::Excluded))).next_back().copied()
    }
}
