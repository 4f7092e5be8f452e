//! Gives locals their slots: the two ends of a move share one where they can, and a slot is used again once it is free.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cmm_vm::Type;
use petgraph::unionfind::UnionFind;

use super::statements::Storage;
use crate::ir::{Function, Kind, LiveRanges, Local, OpenLoops, Point, Pure, loops, write_point};

/// The stretches and writes that merging may look at for each instruction, and besides.
const WORK_PER_INSTRUCTION: usize = 32;
const FREE_WORK: usize = 100_000;

pub struct Slots {
    /// The slot of each local that has one.
    pub of: Vec<u32>,
    /// The type of each slot. The parameters come first.
    pub types: Vec<Type>,
}

/// Locals that will share a slot.
#[derive(Default)]
struct Group {
    /// Where any of them is alive: sorted, and without overlaps.
    alive: Vec<(Point, Point)>,
    /// Where any of them is written, with the local that is moved there, if one is.
    writes: Vec<(Point, Option<Local>)>,
    /// The position of the parameter among them.
    parameter: Option<u32>,
}

impl Group {
    fn is_alive_at(&self, point: Point) -> bool {
        let after = self.alive.partition_point(|(start, _)| *start <= point);
        after > 0 && point <= self.alive[after - 1].1
    }

    /// Whether a write to this group would destroy a value of the other. A move from there writes the same value.
    fn disturbs(&self, other: &Group, is_in_other: impl Fn(Local) -> bool) -> bool {
        self.writes.iter().any(|&(point, source)| other.is_alive_at(point) && !source.is_some_and(&is_in_other))
    }

    fn absorb(&mut self, other: Group) {
        self.writes.extend(other.writes);
        self.parameter = self.parameter.or(other.parameter);
        self.alive.extend(other.alive);
        self.alive.sort();
        self.alive.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1 + 1;
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
    }
}

pub fn allocate(function: &Function, storage: &[Storage]) -> Slots {
    let (mut groups, moves) = survey(function, storage);
    let mut merged = UnionFind::new(groups.len());
    let mut fuel = function.code.len() * WORK_PER_INSTRUCTION + FREE_WORK;
    for (to, from) in moves {
        let (a, b) = (merged.find_mut(to.index()), merged.find_mut(from.index()));
        let work: usize = [a, b].iter().map(|group| groups[*group].alive.len() + groups[*group].writes.len()).sum();
        if a == b || work > fuel {
            continue;
        }
        fuel -= work;
        let disturbs = |x: usize, y: usize| groups[x].disturbs(&groups[y], |local| merged.find(local.index()) == y);
        if !disturbs(a, b) && !disturbs(b, a) {
            merged.union(a, b);
            let (kept, other) = if merged.find(a) == a { (a, b) } else { (b, a) };
            let other = std::mem::take(&mut groups[other]);
            groups[kept].absorb(other);
        }
    }
    let slots = scan(function, &groups);
    Slots { of: merged.into_labeling().into_iter().map(|group| slots.of[group]).collect(), ..slots }
}

/// A group for each local, and the moves between slots, those in the deepest loops first.
fn survey(function: &Function, storage: &[Storage]) -> (Vec<Group>, Vec<(Local, Local)>) {
    let in_slot = |local: &Local| storage[local.index()] == Storage::Slot;
    let ranges = LiveRanges::new(function);
    let mut groups: Vec<_> = function.locals.iter().map(|_| Group::default()).collect();
    for local in (0..function.locals.len() as u32).map(Local).filter(in_slot) {
        groups[local.index()].alive = ranges.of(local).iter().map(|stretch| (stretch.start, stretch.end)).collect();
    }
    for (position, local) in (0..).zip(&function.parameters) {
        groups[local.index()].parameter = Some(position);
        groups[local.index()].writes.push((0, None));
    }

    let loops = loops(function);
    let mut open = OpenLoops::new(&loops);
    let mut moves = Vec::new();
    for (position, instr) in function.code.iter().enumerate() {
        let is_move = matches!(instr.kind, Kind::Set(_, Pure::Move));
        let wants_same_slot = is_move || matches!(instr.kind, Kind::CopyPiece { .. });
        let source = instr.reads().next().filter(|source| wants_same_slot && in_slot(source));
        for local in instr.writes().iter().copied().filter(in_slot) {
            groups[local.index()].writes.push((write_point(position), source.filter(|_| is_move)));
            moves.extend(source.map(|source| (Reverse(open.at(position).len()), local, source)));
        }
    }
    moves.sort_by_key(|(depth, ..)| *depth);
    (groups, moves.into_iter().map(|(_, to, from)| (to, from)).collect())
}

/// Gives each group the lowest slot of its type that is free from its first point to its last.
fn scan(function: &Function, groups: &[Group]) -> Slots {
    let mut spans: Vec<_> = (groups.iter().enumerate())
        .filter_map(|(index, group)| Some((group.alive.first()?.0, group.alive.last()?.1, index)))
        .collect();
    spans.sort_unstable();
    let mut types: Vec<_> = function.parameters.iter().map(|local| function.locals[local.index()]).collect();
    let mut of = vec![0; groups.len()];
    let mut free: [BinaryHeap<Reverse<u32>>; Type::ALL.len()] = Default::default();
    let mut taken = BinaryHeap::new();
    for (start, end, index) in spans {
        while let Some(&Reverse((until, slot))) = taken.peek()
            && until < start
        {
            free[types[slot as usize] as usize].push(Reverse(slot));
            taken.pop();
        }
        let ty = function.locals[index];
        let slot = groups[index].parameter.or_else(|| free[ty as usize].pop().map(|Reverse(slot)| slot));
        let slot: u32 = slot.unwrap_or_else(|| {
            types.push(ty);
            types.len() as u32 - 1
        });
        of[index] = slot;
        taken.push(Reverse((end, slot)));
    }
    Slots { of, types }
}
