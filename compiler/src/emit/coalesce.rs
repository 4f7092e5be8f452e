//! Removes moves by making their two ends one local, where neither would overwrite a value of the other.

use std::cmp::Reverse;

use petgraph::unionfind::UnionFind;

use crate::ir::{Function, Kind, LiveRanges, Local, OpenLoops, Point, Pure, loops, write_point};

/// The stretches and writes that merging may look at for each instruction, and besides.
const WORK_PER_INSTRUCTION: usize = 32;
const FREE_WORK: usize = 100_000;

/// Locals that will be one.
#[derive(Default)]
struct Group {
    /// Where any of them is alive: sorted, and without overlaps.
    alive: Vec<(Point, Point)>,
    /// Where any of them is written, with the local that is moved there, if one is.
    writes: Vec<(Point, Option<Local>)>,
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

pub fn remove_moves(function: &mut Function) {
    let moves = moves(function);
    if moves.is_empty() {
        return;
    }
    let mut groups = groups(function, &moves);
    let mut merged = UnionFind::new(groups.len());
    let mut fuel = function.code.len() * WORK_PER_INSTRUCTION + FREE_WORK;
    for ends in moves {
        let [a, b] = ends.map(|local| merged.find_mut(local.index()));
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

    let leaders = merged.into_labeling();
    let rename = |local: Local| Local(leaders[local.index()] as u32);
    function.parameters.iter_mut().for_each(|parameter| *parameter = rename(*parameter));
    function.code.retain_mut(|instr| {
        instr.map_reads(rename);
        instr.map_writes(rename);
        !matches!(instr.kind, Kind::Set(to, Pure::Move) if instr.operands[0] == to.into())
    });
    function.tidy();
}

/// The pairs of locals that had best be one, those in the deepest loops first.
fn moves(function: &Function) -> Vec<[Local; 2]> {
    let loops = loops(function);
    let mut open = OpenLoops::new(&loops);
    let mut moves = Vec::new();
    for (position, instr) in function.code.iter().enumerate() {
        if let Kind::Set(to, Pure::Move) | Kind::CopyPiece { next: to, .. } = instr.kind {
            moves.extend(instr.reads().map(|from| (Reverse(open.at(position).len()), [to, from])));
        }
    }
    moves.sort_by_key(|(depth, _)| *depth);
    moves.into_iter().map(|(_, ends)| ends).collect()
}

/// A group for each local, which is filled in only for those that take part in a move.
fn groups(function: &Function, moves: &[[Local; 2]]) -> Vec<Group> {
    let ranges = LiveRanges::new(function);
    let mut groups: Vec<_> = function.locals.iter().map(|_| Group::default()).collect();
    for local in moves.as_flattened() {
        let alive = &mut groups[local.index()].alive;
        if alive.is_empty() {
            alive.extend(ranges.of(*local).iter().map(|stretch| (stretch.start, stretch.end)));
        }
    }
    let mut note_write = |local: &Local, point, source| {
        let group = &mut groups[local.index()];
        group.writes.extend((!group.alive.is_empty()).then_some((point, source)));
    };
    function.parameters.iter().for_each(|local| note_write(local, 0, None));
    for (position, instr) in function.code.iter().enumerate() {
        let source = instr.reads().next().filter(|_| matches!(instr.kind, Kind::Set(_, Pure::Move)));
        instr.writes().iter().for_each(|local| note_write(local, write_point(position), source));
    }
    groups
}
