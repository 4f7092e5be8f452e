//! Carries bytes between sites. Transfers that share a link get equal parts of it, unless another link holds them to less.
//!
//! All transfers on one route have one rate, so the cost of a change follows the routes in use, not the transfers.

use std::collections::{BTreeMap, BTreeSet};

use crate::scenario::Map;

/// Sharing the links out anew for each message would cost too much. So those of up to this size pass at once, for as
/// long as they take no more than this share of each link over so many seconds.
const SMALL_BYTES: f64 = 2048.0;
const FREE_SHARE: f64 = 0.05;
const FREE_SECONDS: f64 = 0.2;

/// A way from one site to another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RouteId(usize);

/// What a route has served when a transfer ends. Positive numbers are in the order of their bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TransferEnd(u64);

impl TransferEnd {
    fn bytes(self) -> f64 {
        f64::from_bits(self.0)
    }
}

struct Route<T> {
    /// Twice a link's number, plus one in its second direction.
    channels: Vec<usize>,
    latency: f64,
    /// The bytes per second of its narrowest link.
    bandwidth: f64,
    rate: f64,
    /// The bytes that a transfer would have had, had it been here all along.
    served: f64,
    transfers: BTreeSet<(TransferEnd, T)>,
    carried: f64,
}

/// `T` names a transfer.
pub(crate) struct Network<'a, T> {
    map: &'a Map,
    routes: Vec<Route<T>>,
    known: BTreeMap<(usize, usize), RouteId>,
    active: BTreeSet<usize>,
    /// The time that `served` is of.
    clock: f64,
    /// When the next transfer ends, and on which route, unless the rates have to be worked out again.
    next: Option<(f64, usize)>,
    /// For each channel: its bandwidth that is not given out yet, and the transfers that still want some.
    spare: Vec<(f64, usize)>,
    /// For each channel: until when its free share is spent.
    spent: Vec<f64>,
}

impl<'a, T: Ord> Network<'a, T> {
    pub fn new(map: &'a Map) -> Self {
        let (routes, known, active) = Default::default();
        let (spare, spent) = (vec![(0.0, 0); 2 * map.links.len()], vec![0.0; 2 * map.links.len()]);
        Network { map, routes, known, active, clock: 0.0, next: None, spare, spent }
    }

    pub fn route(&mut self, from: usize, to: usize) -> RouteId {
        *self.known.entry((from, to)).or_insert_with(|| {
            let channels = self.map.path(from, to).expect("a scenario's sites are joined");
            let links = || channels.iter().map(|channel| &self.map.links[channel / 2]);
            let latency = links().map(|link| link.latency).fold(0.0, |sum, latency| sum + latency);
            let bandwidth = links().map(|link| link.bandwidth).fold(f64::INFINITY, f64::min);
            let transfers = BTreeSet::new();
            self.routes.push(Route { channels, latency, bandwidth, rate: 0.0, served: 0.0, transfers, carried: 0.0 });
            RouteId(self.routes.len() - 1)
        })
    }

    pub fn latency(&self, RouteId(route): RouteId) -> f64 {
        self.routes[route].latency
    }

    /// Lets a message pass at once, if it needs no transfer.
    pub fn passes_at_once(&mut self, RouteId(route): RouteId, bytes: f64, now: f64) -> bool {
        let Route { channels, bandwidth, .. } = &self.routes[route];
        if bandwidth.is_infinite() {
            return true;
        }
        let links = &self.map.links;
        let after = |spent: f64, channel: usize| spent.max(now) + bytes / (FREE_SHARE * links[channel / 2].bandwidth);
        let passes = bytes <= SMALL_BYTES
            && channels.iter().all(|&channel| after(self.spent[channel], channel) <= now + FREE_SECONDS);
        if passes {
            channels.iter().for_each(|&channel| self.spent[channel] = after(self.spent[channel], channel));
        }
        passes
    }

    pub fn count(&mut self, RouteId(route): RouteId, bytes: f64) {
        self.routes[route].carried += bytes;
    }

    /// The bytes that each link has carried, both ways together.
    pub fn carried(&self) -> Vec<f64> {
        let mut bytes = vec![0.0; self.map.links.len()];
        for route in &self.routes {
            route.channels.iter().for_each(|channel| bytes[channel / 2] += route.carried);
        }
        bytes
    }

    /// Begins a transfer for a message that does not [pass at once](Network::passes_at_once).
    pub fn begin(&mut self, RouteId(number): RouteId, bytes: f64, name: T, now: f64) -> TransferEnd {
        self.advance(now);
        let route = &mut self.routes[number];
        let goal = TransferEnd((route.served + bytes).to_bits());
        route.transfers.insert((goal, name));
        self.active.insert(number);
        goal
    }

    /// Breaks a transfer off, and gives the bytes that it had left.
    pub fn cancel(&mut self, RouteId(number): RouteId, goal: TransferEnd, name: T, now: f64) -> f64 {
        self.advance(now);
        let route = &mut self.routes[number];
        route.transfers.remove(&(goal, name));
        if route.transfers.is_empty() {
            self.active.remove(&number);
        }
        (goal.bytes() - route.served).max(0.0)
    }

    /// When the next transfer ends, if nothing changes before that.
    pub fn next_end(&mut self) -> Option<f64> {
        if self.next.is_none() && !self.active.is_empty() {
            self.share_out();
            let end = |&number: &usize| {
                let Route { transfers, served, rate, .. } = &self.routes[number];
                Some((self.clock + (transfers.first()?.0.bytes() - served).max(0.0) / rate, number))
            };
            self.next = self.active.iter().filter_map(end).min_by(|one, other| one.0.total_cmp(&other.0));
        }
        self.next.map(|(time, _)| time)
    }

    /// Goes to that time, and gives the transfers that end.
    pub fn finish(&mut self) -> Vec<T> {
        let Some((time, first)) = self.next else { return Vec::new() };
        self.advance(time);
        let mut ended = Vec::new();
        self.active.retain(|&number| {
            let Route { transfers, served, .. } = &mut self.routes[number];
            // Rounding must not keep the one that is due from ending.
            let due = transfers.first().filter(|_| number == first).map(|(goal, _)| goal.bytes());
            *served = served.max(due.unwrap_or(0.0));
            while transfers.first().is_some_and(|(goal, _)| goal.bytes() <= *served) {
                ended.extend(transfers.pop_first().map(|(_, name)| name));
            }
            !transfers.is_empty()
        });
        ended
    }

    fn advance(&mut self, now: f64) {
        let elapsed = now - std::mem::replace(&mut self.clock, now);
        if elapsed > 0.0 {
            self.active.iter().for_each(|&number| self.routes[number].served += self.routes[number].rate * elapsed);
        }
        self.next = None;
    }

    /// Raises all rates together. Those of a link that is full stay, and the others go on.
    fn share_out(&mut self) {
        let Network { map, routes, active, spare, .. } = self;
        let mut rising: Vec<_> = active.iter().copied().collect();
        for &channel in rising.iter().flat_map(|&number| &routes[number].channels) {
            spare[channel] = (map.links[channel / 2].bandwidth, 0);
        }
        for route in rising.iter().map(|&number| &routes[number]) {
            route.channels.iter().for_each(|&channel| spare[channel].1 += route.transfers.len());
        }
        while !rising.is_empty() {
            for &number in &rising {
                let shares = routes[number].channels.iter().map(|&channel| spare[channel].0 / spare[channel].1 as f64);
                routes[number].rate = shares.fold(f64::INFINITY, f64::min);
            }
            let level = rising.iter().map(|&number| routes[number].rate).fold(f64::INFINITY, f64::min);
            for number in rising.extract_if(.., |number| routes[*number].rate <= level) {
                let count = routes[number].transfers.len();
                for &channel in &routes[number].channels {
                    spare[channel] = (spare[channel].0 - level * count as f64, spare[channel].1 - count);
                }
            }
        }
    }
}
