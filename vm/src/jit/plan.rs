//! Cuts code into units small enough that compiling stays linear in the size of a module.

use std::collections::HashSet;
use std::ops::Range;

use crate::Type;
use crate::VerifiedModule;
use crate::bytecode::ArrayRef;
use crate::ir::Slot;
use crate::ir::{Function, Instr, Pc};

/// The most instructions and operands in a unit.
const MAX_SIZE: usize = 12_000;
/// The most slots that all exits of a unit write down together.
const MAX_SAVED: usize = 20_000;
/// A region that starts in mid-function ends at the first place outside a loop after this many instructions.
const RESUMED_LENGTH: Pc = 200;
/// The instructions of a region within one huge statement.
const STATEMENT_PIECE: Pc = 500;
/// The most that a function called by machine code takes and gives.
const MAX_PASSED: usize = 128;
/// The most that its frame counts towards the memory limit.
const MAX_FRAME_BYTES: u64 = 64 << 10;

/// What is compiled in one go.
#[derive(Clone, Debug)]
pub(super) struct Unit {
    pub function: u32,
    pub range: Range<Pc>,
    pub kind: Kind,
    pub assumptions: Assumptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A whole function, called by machine code.
    Function,
    /// Whole blocks, entered at the first.
    Region,
    /// Part of a block too large for a region. All slots stay in the frame, so it can start and end anywhere.
    Piece,
}

/// The unit for a function that machine code can call. Others get a frame in the state, and run as regions.
pub(super) fn function(index: u32, function: &Function) -> Option<Unit> {
    let passed = (function.parameters() + function.array_parameters()) as usize + function.results().len();
    let range = 0..function.code().len() as Pc;
    let fits = index != 0
        && passed <= MAX_PASSED
        && function.frame_bytes() <= MAX_FRAME_BYTES
        && fitting_end(function, range.clone(), function.parameters() as usize + function.starts_zero().len())
            == range.end;
    fits.then_some(Unit { function: index, range, kind: Kind::Function, assumptions: Assumptions::default() })
}

/// The unit that goes on from `start`. It never holds the end of a loop without the head, so its loops have one entry.
/// In the top level, it runs past neither the end of the set-up nor `halt`.
pub(super) fn region(module: &VerifiedModule, index: u32, start: Pc, halt: Pc) -> Unit {
    let function = &module.functions()[index as usize];
    let setup_end = if index == 0 { module.setup().end } else { 0 };
    let loops = function.loops();
    let (earlier, later) = loops.split_at(loops.partition_point(|range| range.start < start));
    let around = earlier.iter().rfind(|range| range.end > start);
    let mut limit = around.map_or(function.code().len() as Pc, |range| range.end);
    for cut in [setup_end, halt].into_iter().filter(|cut| *cut > start) {
        limit = limit.min(cut);
    }
    if start > 0 && start != setup_end {
        let mut enough = start + RESUMED_LENGTH;
        for range in later.iter().take_while(|range| range.start < start + RESUMED_LENGTH) {
            enough = enough.max(range.end);
        }
        limit = limit.min(enough);
    }

    let starts = function.block_starts();
    let end = if starts.binary_search(&start).is_ok() { fitting_end(function, start..limit, 0) } else { start };
    if end > start {
        return Unit { function: index, range: start..end, kind: Kind::Region, assumptions: Assumptions::default() };
    }
    let block_end = starts.get(starts.partition_point(|pc| *pc <= start)).map_or(function.code().len() as Pc, |pc| *pc);
    Unit {
        function: index,
        range: start..block_end.min(start + STATEMENT_PIECE),
        kind: Kind::Piece,
        assumptions: Assumptions::default(),
    }
}

/// The end of the last block that fits, of those that start in `range`. `held` slots are in registers from the start.
fn fitting_end(function: &Function, range: Range<Pc>, held: usize) -> Pc {
    let starts = function.block_starts();
    let ends =
        starts[starts.partition_point(|pc| *pc <= range.start)..].iter().copied().chain([function.code().len() as Pc]);
    let mut written = HashSet::new();
    let (mut size, mut exits, mut alive) = (0, 0, 0);
    let mut start = range.start;
    for end in ends {
        let block = &function.code()[start as usize..end as usize];
        for instr in block.iter().take(MAX_SIZE) {
            size += 1 + instr.operands().count() + instr.writes().len();
            written.extend(instr.writes().iter().take(MAX_SIZE).copied());
        }
        let count = block.iter().filter(|instr| may_exit(instr, &range)).count();
        exits += count;
        alive += count * function.liveness.count_at(start);
        if start >= range.end || size > MAX_SIZE || alive.min(exits * (held + written.len())) > MAX_SAVED {
            break;
        }
        start = end;
    }
    start
}

fn may_exit(instr: &Instr, range: &Range<Pc>) -> bool {
    instr.may_stop_before()
        || matches!(instr, Instr::Safepoint { .. } | Instr::Share { .. })
        || instr.target().is_some_and(|target| !range.contains(&target) || target - range.start > MAX_SIZE as Pc / 4)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Assumptions {
    /// Integer locals, with their bits.
    pub locals: Vec<(Slot, Type, u64)>,
    pub lengths: Vec<(ArrayRef, u32)>,
}
