//! Gives locals their slots in the frame, using each slot again once it is free.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cmm_vm::Type;

use super::statements::Storage;
use crate::ir::{Function, LiveRanges, Local};

pub struct Slots {
    /// The slot of each local that has one.
    pub of: Vec<Option<u32>>,
    /// The type of each slot. The parameters come first.
    pub types: Vec<Type>,
}

/// Gives each local the lowest slot of its type that is free from its first point to its last.
pub fn allocate(function: &Function, storage: &[Storage]) -> Slots {
    let ranges = LiveRanges::new(function);
    let mut spans: Vec<_> = (0..function.locals.len())
        .filter(|local| storage[*local] == Storage::Slot)
        .filter_map(|local| {
            let stretches = ranges.of(Local(local as u32));
            Some((stretches.first()?.start, stretches.last()?.end, local))
        })
        .collect();
    spans.sort_unstable();

    let mut types: Vec<_> = function.parameters.iter().map(|local| function.locals[local.index()]).collect();
    let mut of = vec![None; function.locals.len()];
    (0..).zip(&function.parameters).for_each(|(slot, local)| of[local.index()] = Some(slot));
    let mut free: [BinaryHeap<Reverse<u32>>; Type::ALL.len()] = Default::default();
    let mut taken = BinaryHeap::new();
    for (start, end, local) in spans {
        while let Some(&Reverse((until, slot))) = taken.peek()
            && until < start
        {
            free[types[slot as usize] as usize].push(Reverse(slot));
            taken.pop();
        }
        let ty = function.locals[local];
        let slot = *of[local].get_or_insert_with(|| match free[ty as usize].pop() {
            Some(Reverse(slot)) => slot,
            None => {
                types.push(ty);
                types.len() as u32 - 1
            }
        });
        taken.push(Reverse((end, slot)));
    }
    Slots { of, types }
}
