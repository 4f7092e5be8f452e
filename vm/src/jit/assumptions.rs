//! The values that a region of the top level is compiled for.
//!
//! A long microtask is paused now and then, and goes on in regions that are compiled only then. By that time its sizes
//! are known: the lengths of its arrays, and integers such as a grid's width. As constants they take no registers, prove
//! indices to be within bounds, and turn divisions into products. The runner compares them with the state before each
//! entry, and takes a region without assumptions if one differs.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::plan::Assumptions;
use super::plan::{Kind, Unit};
use crate::VerifiedModule;
use crate::bytecode::ArrayRef;
use crate::ir::{Field, Instr, Pc};
use crate::state::State;

/// More would take long to compare at each entry.
const MAX_LOCALS: usize = 32;
const MAX_LENGTHS: usize = 16;
/// Longer loops are not looked through for each of their many regions.
const MAX_SCANNED: usize = 10_000;

impl Assumptions {
    /// Takes from a state that is about to enter a unit what the loops in and around it read and leave alone.
    pub fn observe(module: &VerifiedModule, unit: &Unit, state: &State) -> Option<Assumptions> {
        let function = &module.functions()[unit.function as usize];
        let code = |range: &Range<Pc>| &function.code()[range.start as usize..range.end as usize];
        let mut outermost: Vec<Range<Pc>> = Vec::new();
        for range in function.loops().iter().take_while(|range| range.start < unit.range.end) {
            if range.end > unit.range.start && outermost.last().is_none_or(|last| last.end <= range.start) {
                outermost.push(range.clone());
            }
        }
        let has_loop = function.loops().iter().any(|range| unit.range.contains(&range.start));
        if unit.kind != Kind::Region || !has_loop || outermost.iter().map(Range::len).sum::<usize>() > MAX_SCANNED {
            return None;
        }

        let (mut written, mut resized) = (HashSet::new(), HashSet::new());
        for instr in outermost.iter().flat_map(code) {
            written.extend(instr.writes().iter().copied());
            if let Instr::Resize { array, .. } | Instr::Clear { array } | Instr::Share { array, .. } = *instr {
                resized.insert(array);
            }
        }
        let (top, is_alive) = (state.top(), function.liveness.test_at(unit.range.start));
        let mut slots = BTreeSet::new();
        let mut lengths = Vec::new();
        for instr in code(&unit.range) {
            slots.extend(instr.reads().filter(|slot| *slot < function.locals() && !written.contains(slot)));
            if let Instr::Length { array, .. }
            | Instr::Load { field: Field { array, .. }, .. }
            | Instr::Store { field: Field { array, .. }, .. } = *instr
                && !matches!(array, ArrayRef::Constant(_))
                && lengths.len() < MAX_LENGTHS
                && resized.insert(array)
            {
                lengths.push((array, state.arrays[state.array_index(module, top, array)].length));
            }
        }
        let typed = slots.into_iter().map(|slot| (slot, function.slots()[slot as usize]));
        let integers = typed.filter(|(slot, ty)| ty.is_integer() && is_alive(*slot)).take(MAX_LOCALS);
        let locals = integers.map(|(slot, ty)| (slot, ty, ty.canonical(state.slots[top.base + slot as usize])));
        let locals: Vec<_> = locals.collect();
        (!locals.is_empty() || !lengths.is_empty()).then_some(Assumptions { locals, lengths })
    }

    /// Whether they hold for the innermost frame.
    pub fn hold(&self, module: &VerifiedModule, state: &State) -> bool {
        let top = state.top();
        let length = |array| state.arrays[state.array_index(module, top, array)].length;
        self.locals.iter().all(|&(slot, ty, bits)| ty.canonical(state.slots[top.base + slot as usize]) == bits)
            && self.lengths.iter().all(|&(array, assumed)| length(array) == assumed)
    }
}
