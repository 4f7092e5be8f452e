//! The sites, the links between them, and the way from one to another.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;
use std::sync::OnceLock;

use toml::Spanned;

use super::file;
use super::source::SpannedError;

/// Where jobs and providers are that do not say.
const HOME: &str = "home";

const MAX_SITES: usize = 2000;
const MAX_LINKS: usize = 20_000;

pub(crate) struct Link {
    pub name: String,
    ends: [usize; 2],
    pub bandwidth: f64,
    pub latency: f64,
}

#[derive(Default)]
pub(crate) struct Map {
    /// Each name's sites: one, or its copies.
    names: BTreeMap<String, Range<usize>>,
    pub links: Vec<Link>,
    /// For each site, once it is asked for: the channel by which each other site starts on its way there.
    ways: Vec<OnceLock<Vec<Option<usize>>>>,
}

impl Map {
    pub(super) fn new(sites: &[Spanned<file::Site>], links: &[Spanned<file::Link>]) -> Result<Map, SpannedError> {
        let mut map = Map::default();
        for file::Site { name, count } in sites.iter().map(Spanned::get_ref) {
            if map.names.contains_key(name.get_ref()) {
                return Err(SpannedError::at(name, "two sites have this name"));
            }
            map.add(name.get_ref(), count.as_ref().map_or(1, |count| count.get_ref().0 as usize), name)?;
        }
        for place in links {
            let file::Link { from, to, bandwidth, latency } = place.get_ref();
            let [froms, tos] = [map.add(from, 1, place)?, map.add(to, 1, place)?];
            if from == to || froms.len().min(tos.len()) > 1 {
                return Err(SpannedError::at(place, "a link joins two sites, of which one at most has copies"));
            }
            let name = |name: &str, sites: &Range<usize>, site| match sites.len() {
                1 => name.to_owned(),
                _ => format!("{name} {}", site - sites.start),
            };
            for ends in froms.clone().flat_map(|from| tos.clone().map(move |to| [from, to])) {
                map.links.push(Link {
                    name: format!("{} - {}", name(from, &froms, ends[0]), name(to, &tos, ends[1])),
                    ends,
                    bandwidth: bandwidth.map_or(f64::INFINITY, |bandwidth| bandwidth.0),
                    latency: latency.map_or(0.0, |latency| latency.0),
                });
            }
            if map.links.len() > MAX_LINKS {
                return Err(SpannedError::at(place, format_args!("there can be {MAX_LINKS} links at most")));
            }
        }
        Ok(map)
    }

    fn add<T>(&mut self, name: &str, count: usize, place: &Spanned<T>) -> Result<Range<usize>, SpannedError> {
        if !self.names.contains_key(name) {
            if count > MAX_SITES - self.ways.len() {
                return Err(SpannedError::at(place, format_args!("there can be {MAX_SITES} sites at most")));
            }
            self.names.insert(name.to_owned(), self.ways.len()..self.ways.len() + count);
            self.ways.resize_with(self.ways.len() + count, OnceLock::new);
        }
        Ok(self.names[name].clone())
    }

    /// The sites with this name. Without links the network is free, so all are one.
    pub(super) fn find<T>(
        &self,
        name: &Option<Spanned<String>>,
        owner: &Spanned<T>,
    ) -> Result<Range<usize>, SpannedError> {
        match (name, self.names.get(name.as_ref().map_or(HOME, |name| name.get_ref()))) {
            _ if self.links.is_empty() => Ok(0..1),
            (_, Some(sites)) => Ok(sites.clone()),
            (Some(name), None) => Err(SpannedError::at(name, "no link leads to this site")),
            (None, None) => {
                Err(SpannedError::at(owner, format_args!("this needs a `site`, as no link leads to `{HOME}`")))
            }
        }
    }

    /// The way with the least latency, and then the fewest links. Each of its channels is twice a link's number, plus
    /// one if it is taken from its second end.
    pub fn path(&self, mut from: usize, to: usize) -> Option<Vec<usize>> {
        let mut channels = Vec::new();
        while from != to {
            let channel = self.ways[to].get_or_init(|| self.ways_to(to))[from]?;
            from = self.links[channel / 2].ends[1 - channel % 2];
            channels.push(channel);
        }
        Some(channels)
    }

    fn ways_to(&self, goal: usize) -> Vec<Option<usize>> {
        let mut arriving = vec![Vec::new(); self.ways.len()];
        (0..2 * self.links.len())
            .for_each(|channel| arriving[self.links[channel / 2].ends[1 - channel % 2]].push(channel));
        let (mut ways, mut is_done) = (vec![None; self.ways.len()], vec![false; self.ways.len()]);
        // Numbers from 0 up are in the order of their bits.
        let mut open = BinaryHeap::from([Reverse((0_u64, 0, goal, None))]);
        while let Some(Reverse((latency, hops, site, way))) = open.pop() {
            if !std::mem::replace(&mut is_done[site], true) {
                ways[site] = way;
                open.extend(arriving[site].iter().map(|&channel| {
                    let link = &self.links[channel / 2];
                    Reverse((
                        (f64::from_bits(latency) + link.latency).to_bits(),
                        hops + 1,
                        link.ends[channel % 2],
                        Some(channel),
                    ))
                }));
            }
        }
        ways
    }
}
