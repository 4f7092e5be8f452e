//! Nests a function's jumps into blocks, and says how a saved frame finds its way back to where it stopped.
//!
//! WebAssembly cannot jump into a loop. So a frame that goes on is sent from the function's start to the head of the
//! outermost loop around its place, where a test sends it further. One that stopped at a loop's own safepoint gets those
//! steps back and runs it again, so a loop of plain arithmetic needs no such test.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cmm_vm::ir::{Function, Instr, Pc};

use super::code::Label;

/// A place that a frame can go on from.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// What its record has.
    pub pc: Pc,
    /// Where it enters the code, and the steps that it gets back.
    pub target: Pc,
    pub refund: u32,
}

/// Where frames are sent from the function's start, or from a loop's head.
#[derive(Default)]
pub(super) struct Dispatch {
    pub entries: Vec<Entry>,
    /// The head and the end of each loop just within that has entries, in order.
    pub loops: Vec<(Pc, Pc)>,
}

pub(super) struct Control {
    /// By the loops' heads, and by 0 for the function's start.
    pub dispatches: BTreeMap<Pc, Dispatch>,
    /// What opens before each instruction, the outermost first.
    pub opens: BTreeMap<Pc, Vec<Label>>,
    /// How many constructs close before each.
    pub closes: BTreeMap<Pc, usize>,
}

/// The head of the innermost loop that each instruction lies in but is not the head of, or 0.
fn enclosing_loops(function: &Function) -> Vec<Pc> {
    let (mut loops, mut open) = (function.loops().iter().peekable(), Vec::<&std::ops::Range<Pc>>::new());
    let enclosing = |pc| {
        while open.pop_if(|range| range.end <= pc).is_some() {}
        let head = open.last().map_or(0, |range| range.start);
        open.extend(loops.next_if(|range| range.start == pc));
        head
    };
    (0..function.code().len() as Pc).map(enclosing).collect()
}

impl Control {
    /// If `setup_end` is not 0, frames can go on from there too.
    pub fn new(function: &Function, setup_end: Pc) -> Control {
        let dispatches = dispatches(function, setup_end);
        // The earliest instruction that branches forward to each target.
        let mut sources: BTreeMap<Pc, Pc> = BTreeMap::new();
        let jumps = (0..).zip(function.code()).filter_map(|(pc, instr)| Some((pc, instr.target()?)));
        let entries = dispatches.iter().flat_map(|(&pc, Dispatch { entries, loops })| {
            entries.iter().map(|entry| entry.target).chain(loops.iter().map(|(head, _)| *head)).map(move |to| (pc, to))
        });
        for (source, target) in jumps.chain(entries).filter(|(source, target)| target > source) {
            sources.entry(target).and_modify(|earliest| *earliest = source.min(*earliest)).or_insert(source);
        }

        // By their ends, inner ones first. A block that starts within an earlier construct is widened to hold it.
        let loops = function.loops().iter().map(|range| (range.end, false, range.start, Label::Head(range.start)));
        let blocks = sources.iter().map(|(&target, &source)| (target, true, source, Label::Before(target)));
        let mut constructs: Vec<_> = loops.chain(blocks).collect();
        constructs.sort_by_key(|&(end, is_block, start, _)| (end, is_block, Reverse(start)));
        let mut control = Control { dispatches, opens: BTreeMap::new(), closes: BTreeMap::new() };
        let mut outermost: Vec<(Pc, Pc)> = Vec::new();
        for (end, _, mut start, label) in constructs {
            while let Some((inner_start, _)) = outermost.pop_if(|(_, inner_end)| *inner_end > start) {
                start = start.min(inner_start);
            }
            outermost.push((start, end));
            control.opens.entry(start).or_default().push(label);
            *control.closes.entry(end).or_default() += 1;
        }
        control.opens.values_mut().for_each(|labels| labels.reverse());
        control
    }
}

fn dispatches(function: &Function, setup_end: Pc) -> BTreeMap<Pc, Dispatch> {
    let mut places = Vec::new();
    for (pc, instr) in (0..).zip(function.code()) {
        if matches!(instr, Instr::Safepoint { .. } | Instr::Call(_)) {
            places.push(pc + 1);
        }
        // Only other engines stop there.
        if instr.may_stop_before() {
            places.push(function.statement_start(pc));
        }
    }
    places.extend((setup_end > 0).then_some(setup_end));
    // Every microtask of a batch takes the set-up's way, so that is tried first.
    places.sort_unstable_by_key(|pc| (*pc != setup_end, *pc));
    places.dedup();

    let enclosing = enclosing_loops(function);
    let mut dispatches = BTreeMap::from([(0, Dispatch::default())]);
    for pc in places {
        let entry = match function.steps_at(pc - 1).filter(|_| pc > 1) {
            Some(refund) => Entry { pc, target: pc - 1, refund },
            None => Entry { pc, target: pc, refund: 0 },
        };
        dispatches.entry(enclosing[entry.target as usize]).or_default().entries.push(entry);
    }
    for range in function.loops().iter().rev() {
        if dispatches.contains_key(&range.start) {
            dispatches.entry(enclosing[range.start as usize]).or_default().loops.push((range.start, range.end));
        }
    }
    dispatches.values_mut().for_each(|dispatch| dispatch.loops.reverse());
    dispatches
}
