//! Where each local holds a value that may still be read, and which of its writes and reads belong together.

use petgraph::unionfind::UnionFind;

use super::{Function, Local};

/// A moment in the code: 0 is the entry, and each instruction has one for reading and a later one for writing.
pub type Point = u32;

pub fn read_point(position: usize) -> Point {
    2 * position as u32 + 1
}

pub fn write_point(position: usize) -> Point {
    2 * position as u32 + 2
}

/// The edges that the search may follow for each instruction, and besides. Past that, locals that cross blocks count as
/// alive everywhere, which is always right and keeps the work linear.
const EDGES_PER_INSTRUCTION: usize = 16;
const FREE_EDGES: usize = 250_000;

/// A stretch over which a local is alive, both ends included. A write that nothing reads has one of a single point.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub start: Point,
    pub end: Point,
    /// Stretches with different numbers never pass a value to each other, so they could be different locals.
    pub web: u32,
}

pub struct LiveRanges {
    stretches: Vec<Stretch>,
    /// Where each local's stretches start, and where the last end.
    firsts: Vec<usize>,
    /// The local of each web.
    pub webs: Vec<Local>,
}

impl LiveRanges {
    pub fn new(function: &Function) -> LiveRanges {
        let mut mentions: Vec<(Local, Point)> = function.parameters.iter().map(|local| (*local, 0)).collect();
        for (position, instr) in function.code.iter().enumerate() {
            mentions.extend(instr.reads().map(|local| (local, read_point(position))));
            mentions.extend(instr.writes().iter().map(|local| (*local, write_point(position))));
        }
        mentions.sort_by_key(|(local, _)| local.0);

        let mut ranges = LiveRanges { stretches: Vec::new(), firsts: Vec::new(), webs: Vec::new() };
        let mut search = Search::new(function);
        let mut points = Vec::new();
        for group in mentions.chunk_by(|a, b| a.0 == b.0) {
            let local = group[0].0;
            ranges.firsts.resize(local.index() + 1, ranges.stretches.len());
            points.clear();
            points.extend(group.iter().map(|(_, point)| *point));
            match points[..] {
                [write, .., last] if search.is_temporary(&points) => ranges.add_whole(local, write, last),
                _ if search.find_live_blocks(local, &points) => search.add_stretches(local, &points, &mut ranges),
                _ => ranges.add_whole(local, 0, write_point(function.code.len())),
            }
        }
        ranges.firsts.resize(function.locals.len() + 1, ranges.stretches.len());
        ranges
    }

    /// A local's stretches, in order.
    pub fn of(&self, local: Local) -> &[Stretch] {
        &self.stretches[self.firsts[local.index()]..self.firsts[local.index() + 1]]
    }

    fn add_whole(&mut self, local: Local, start: Point, end: Point) {
        self.stretches.push(Stretch { start, end, web: self.webs.len() as u32 });
        self.webs.push(local);
    }
}

fn is_read(point: Point) -> bool {
    point % 2 == 1
}

#[derive(Default)]
struct Block {
    start: Point,
    end: Point,
    predecessors: Vec<usize>,
    // These hold for the local that they name, so that they need no clearing between locals.
    writes: Option<Local>,
    live_in: Option<Local>,
    live_out: Option<Local>,
    /// The numbers of the first and the last stretch in the block, of the local in hand.
    stretches: (usize, usize),
}

/// Follows one local after another backward from its reads.
struct Search {
    /// The first is the entry, which holds point 0 alone.
    blocks: Vec<Block>,
    /// The block of each point.
    block_at: Vec<u32>,
    fuel: usize,
    /// The blocks in which the local in hand is alive or written.
    touched: Vec<usize>,
}

impl Search {
    fn new(function: &Function) -> Search {
        let mut blocks = vec![Block::default()];
        let mut block_at = vec![0];
        let (mut ended, mut falls_in) = (true, true);
        for (position, instr) in function.code.iter().enumerate() {
            if ended || instr.is_label() {
                let predecessors = if falls_in { vec![blocks.len() - 1] } else { Vec::new() };
                blocks.push(Block { start: read_point(position), predecessors, ..Block::default() });
            }
            let number = blocks.len() - 1;
            blocks[number].end = write_point(position);
            block_at.extend([number as u32; 2]);
            falls_in = instr.falls_through();
            ended = !falls_in || instr.target().is_some();
        }
        let labels = function.label_positions();
        for (position, instr) in function.code.iter().enumerate() {
            if let Some(label) = instr.target() {
                let [from, to] = [position, labels[label.index()]].map(|at| block_at[read_point(at) as usize] as usize);
                blocks[to].predecessors.push(from);
            }
        }
        let fuel = function.code.len() * EDGES_PER_INSTRUCTION + FREE_EDGES;
        Search { blocks, block_at, fuel, touched: Vec::new() }
    }

    fn block(&self, point: Point) -> usize {
        self.block_at[point as usize] as usize
    }

    /// Whether these are one write and then reads in the same block, as they are for most locals.
    fn is_temporary(&self, points: &[Point]) -> bool {
        let block = self.block(points[0]);
        !is_read(points[0]) && points[1..].iter().all(|point| is_read(*point) && self.block(*point) == block)
    }

    /// Marks the blocks at whose edges the local is alive, unless that is too much work.
    fn find_live_blocks(&mut self, local: Local, points: &[Point]) -> bool {
        let mark = Some(local);
        self.touched.clear();
        let mut pending = Vec::new();
        for &point in points {
            let number = self.block(point);
            let block = &mut self.blocks[number];
            if self.touched.last() != Some(&number) {
                self.touched.push(number);
                if is_read(point) {
                    block.live_in = mark;
                    pending.push(number);
                }
            }
            if !is_read(point) {
                block.writes = mark;
            }
        }
        while let Some(number) = pending.pop() {
            let count = self.blocks[number].predecessors.len();
            let Some(fuel) = self.fuel.checked_sub(count) else { return false };
            self.fuel = fuel;
            for edge in 0..count {
                let before = self.blocks[number].predecessors[edge];
                let block = &mut self.blocks[before];
                block.live_out = mark;
                if block.writes != mark && block.live_in != mark {
                    block.live_in = mark;
                    pending.push(before);
                    self.touched.push(before);
                }
            }
        }
        self.touched.sort_unstable();
        true
    }

    fn add_stretches(&mut self, local: Local, mut points: &[Point], ranges: &mut LiveRanges) {
        let mark = Some(local);
        let mut pieces: Vec<(Point, Point)> = Vec::new();
        for &number in &self.touched {
            let block = &mut self.blocks[number];
            let first = pieces.len();
            if block.live_in == mark {
                pieces.push((block.start, block.start));
            }
            let inside;
            (inside, points) = points.split_at(points.partition_point(|point| *point <= block.end));
            for &point in inside {
                match pieces.last_mut() {
                    Some((_, end)) if is_read(point) => *end = point,
                    _ => pieces.push((point, point)),
                }
            }
            block.stretches = (first, pieces.len() - 1);
            if block.live_out == mark {
                pieces[block.stretches.1].1 = block.end;
            }
        }

        let mut joined = UnionFind::new(pieces.len());
        for block in self.touched.iter().map(|number| &self.blocks[*number]).filter(|block| block.live_in == mark) {
            for before in &block.predecessors {
                joined.union(block.stretches.0, self.blocks[*before].stretches.1);
            }
        }
        let mut webs = vec![None; pieces.len()];
        for ((start, end), root) in pieces.into_iter().zip(joined.into_labeling()) {
            let web = *webs[root].get_or_insert_with(|| {
                ranges.webs.push(local);
                ranges.webs.len() as u32 - 1
            });
            match ranges.stretches.last_mut() {
                Some(last) if last.web == web && last.end + 1 == start => last.end = end,
                _ => ranges.stretches.push(Stretch { start, end, web }),
            }
        }
    }
}
