//! A panel's seats, kept in the orders in which it picks them, so that no pick walks over the fleet.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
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
    speed: u64,
    idle: BTreeSet<S>,
}

pub(super) struct Seats<S> {
    members: HashMap<S, Member>,
    rows: HashMap<Arc<str>, Row<S>>,
    /// How many providers have so many seats.
    sizes: BTreeMap<usize, usize>,
    speeds: BTreeSet<(u64, Arc<str>)>,
    /// Each provider's first idle seat, by its speed; and by the number of its idle ones first.
    rivals: BTreeSet<(u64, S)>,
    offers: BTreeSet<(usize, u64, S)>,
    /// The providers that have an idle seat again, or are worth another look, with their speeds.
    freed: BTreeSet<(u64, Arc<str>)>,
}

impl<S: Copy + Ord + Hash> Seats<S> {
    pub fn new() -> Self {
        let (members, rows, sizes, speeds, rivals, offers, freed) = Default::default();
        Seats { members, rows, sizes, speeds, rivals, offers, freed }
    }

    pub fn get(&self, seat: S) -> Option<&Member> {
        self.members.get(&seat)
    }

    /// All seats of a provider have the speed that its first came with.
    pub fn add(&mut self, seat: S, provider: &Arc<str>, speed: u64) {
        let speed =
            self.rows.entry(Arc::clone(provider)).or_insert(Row { count: 0, speed, idle: BTreeSet::new() }).speed;
        self.speeds.insert((speed, Arc::clone(provider)));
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
        let Some(row) = self.rows.get_mut(provider) else { return };
        match self.sizes.get_mut(&row.count) {
            Some(providers @ 2..) => *providers -= 1,
            _ => _ = self.sizes.remove(&row.count),
        }
        row.count = row.count.saturating_add_signed(change);
        match row.count {
            0 => {
                self.speeds.remove(&(row.speed, Arc::clone(provider)));
                self.rows.remove(provider);
            }
            count => *self.sizes.entry(count).or_default() += 1,
        }
    }

    fn set_idle(&mut self, seat: S, is_idle: bool) {
        let Some(Member { provider, .. }) = self.members.get(&seat) else { return };
        let Some(Row { idle, speed, .. }) = self.rows.get_mut(provider) else { return };
        match idle.first() {
            Some(&first) => {
                self.rivals.remove(&(*speed, first));
                self.offers.remove(&(idle.len(), *speed, first));
            }
            None => self.freed.extend(is_idle.then(|| (*speed, Arc::clone(provider)))),
        }
        _ = if is_idle { idle.insert(seat) } else { idle.remove(&seat) };
        if let Some(&first) = idle.first() {
            self.rivals.insert((*speed, first));
            self.offers.insert((idle.len(), *speed, first));
        }
    }

    /// Whether so many legs can have so many seats each, of which no two are of one provider.
    pub fn suffice(&self, legs: usize, replicas: usize) -> bool {
        self.sizes.iter().map(|(&seats, providers)| providers * seats.min(legs)).sum::<usize>() >= legs * replicas
    }

    pub fn providers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.rows.keys()
    }

    pub fn has_idle(&self) -> bool {
        !self.offers.is_empty()
    }

    /// One idle seat of each provider. Those with the most come first, which leaves the most choice for other legs.
    pub fn offers(&self) -> impl Iterator<Item = (S, &Member)> {
        self.offers.iter().rev().map(|(.., seat)| (*seat, &self.members[seat]))
    }

    /// The same, with the fastest first.
    pub fn rivals(&self) -> impl Iterator<Item = (S, &Member)> {
        self.rivals.iter().rev().map(|(_, seat)| (*seat, &self.members[seat]))
    }

    pub fn idle_seat(&self, provider: &str) -> Option<S> {
        self.rows.get(provider)?.idle.first().copied()
    }

    /// The speed that so many providers have at least.
    pub fn speed_of_best(&self, providers: usize) -> u64 {
        self.speeds.iter().nth_back(providers - 1).map_or(0, |(speed, _)| *speed)
    }

    pub fn reconsider_best(&mut self, providers: usize) {
        self.freed.extend(self.speeds.iter().rev().take(providers).cloned());
    }

    /// The fastest first.
    pub fn take_freed(&mut self) -> Option<(u64, Arc<str>)> {
        self.freed.pop_last()
    }
}
