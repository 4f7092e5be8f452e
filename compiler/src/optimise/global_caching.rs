//! Keeps a global in a local while a loop runs that writes it and calls nothing that touches it.
//!
//! A trap ends the microtask, so only the ways out of the loop need to write the value back.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::effects::{Effects, Regions, by_loop};
use crate::ir::{Function, Instr, Kind, Label, Local, Loop, OpenLoops, Pure, loops};

/// The most globals cached in an outermost loop and the loops in it, which bounds the code on each way out.
const MAX_CACHED: usize = 32;

/// A loop with cached globals.
struct Cache {
    extent: Loop,
    globals: Vec<(u32, Local)>,
    /// For each label outside that the loop jumps to, the label of the code that writes back on the way.
    exits: IndexMap<Label, Label, FxBuildHasher>,
}

impl Cache {
    fn write_back(&self, site: u32) -> impl Iterator<Item = Instr> {
        self.globals.iter().map(move |&(global, local)| Instr::new(Kind::SetGlobal(global), &[local.into()], site))
    }
}

pub fn cache_in_loops(function: &mut Function, effects: &Effects) {
    let mut caches = choose(function, effects).into_iter().peekable();
    if caches.peek().is_none() {
        return;
    }
    let labels = function.label_positions();
    let code = std::mem::take(&mut function.code);
    let mut rewriter = Rewriter { function, labels, open: Vec::new() };
    for (position, instr) in code.into_iter().enumerate() {
        let site = instr.site;
        if let Some(cache) = caches.next_if(|cache| cache.extent.head == position) {
            let loads = cache
                .globals
                .iter()
                .map(|&(global, local)| Instr::new(Kind::Set(local, Pure::Global(global)), &[], site));
            rewriter.function.code.extend(loads);
            rewriter.open.push(cache);
        }
        rewriter.push(instr);
        while let Some(cache) = rewriter.open.pop_if(|cache| cache.extent.last == position) {
            rewriter.close(&cache, site);
        }
    }
    function.tidy();
}

/// Gives each written global to the outermost loop around the write that can keep it.
fn choose(function: &mut Function, effects: &Effects) -> Vec<Cache> {
    let loops = loops(function);
    let touched_by_calls = by_loop(&function.code, &loops, |instr| match instr.kind {
        Kind::Call(_) => effects.reads(instr, &function.arrays) | effects.writes(instr, &function.arrays),
        _ => Regions::default(),
    });
    let mut caches: Vec<_> =
        loops.iter().map(|&extent| Cache { extent, globals: Vec::new(), exits: IndexMap::default() }).collect();
    let mut cached_within = vec![0; loops.len()];
    let mut open = OpenLoops::new(&loops);
    for position in 0..function.code.len() {
        let Kind::SetGlobal(global) = function.code[position].kind else { continue };
        let open = open.at(position);
        let level = open.partition_point(|outer| touched_by_calls[*outer].meets(Regions::of_global(global)));
        if let Some(&keeper) = open.get(level)
            && cached_within[open[0]] < MAX_CACHED
            && caches[keeper].globals.iter().all(|(cached, _)| *cached != global)
        {
            cached_within[open[0]] += 1;
            let ty = function.type_of(function.code[position].operands[0]);
            caches[keeper].globals.push((global, function.new_local(ty)));
        }
    }
    caches.retain(|cache| !cache.globals.is_empty());
    caches
}

struct Rewriter<'a> {
    function: &'a mut Function,
    /// Where the labels stood before.
    labels: Vec<usize>,
    open: Vec<Cache>,
}

impl Rewriter<'_> {
    fn push(&mut self, mut instr: Instr) {
        if let Some(global) = instr.global()
            && let Some((_, local)) =
                self.open.iter().flat_map(|cache| &cache.globals).find(|(cached, _)| *cached == global)
        {
            instr.replace_global(*local);
        } else if let Kind::Return = instr.kind {
            self.function.code.extend(self.open.iter().flat_map(|cache| cache.write_back(instr.site)));
        } else if let (Some(target), Some(cache)) = (instr.target(), self.open.last_mut())
            && !cache.extent.positions().contains(&self.labels[target.index()])
        {
            instr.map_label(|_| *cache.exits.entry(target).or_insert_with(|| self.function.new_label()));
        }
        self.function.code.push(instr);
    }

    /// Writes the ways out of a loop that has just ended. They may leave the loops around it too.
    fn close(&mut self, cache: &Cache, site: u32) {
        let after = self.function.new_label();
        self.function.code.extend(cache.write_back(site));
        self.function.code.push(Instr::new(Kind::Jump(after), &[], site));
        for (&target, &way) in &cache.exits {
            self.function.code.push(Instr::new(Kind::Label(way), &[], site));
            self.function.code.extend(cache.write_back(site));
            self.push(Instr::new(Kind::Jump(target), &[], site));
        }
        self.function.code.push(Instr::new(Kind::Label(after), &[], site));
    }
}
