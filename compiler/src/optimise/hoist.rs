//! Moves each computation that cannot trap out of the loops in which its value stays the same.

use super::effects::Effects;
use super::invariance::Invariance;
use crate::ir::{Function, Kind, OpenLoops};

/// Tells whether anything moved.
pub fn hoist_invariants(function: &mut Function, effects: &Effects) -> bool {
    if !function.code.iter().any(|instr| matches!(instr.kind, Kind::Loop(_))) {
        return false;
    }
    let mut invariance = Invariance::new(function, effects);
    let (loops, usage) = (invariance.loops.clone(), function.usage());
    let mut open = OpenLoops::new(&loops);
    // For each instruction, the position of the one that it is to stand before, or its own.
    let mut places: Vec<_> = (0..function.code.len()).collect();
    for (position, instr) in function.code.iter().enumerate() {
        if let Kind::Set(local, _) = instr.kind
            && instr.is_harmless(&function.locals)
            && usage[local.index()].writes == 1
        {
            let open = open.at(position);
            if let Some(&left) = open.get(open.partition_point(|number| !invariance.holds(instr, *number))) {
                places[position] = loops[left].head;
                invariance.note_hoisted(local, left);
            }
        }
    }
    if places.iter().copied().eq(0..places.len()) {
        return false;
    }
    let mut placed: Vec<_> = places.into_iter().zip(std::mem::take(&mut function.code)).collect();
    placed.sort_by_key(|(place, instr)| (*place, instr.is_label()));
    function.code = placed.into_iter().map(|(_, instr)| instr).collect();
    true
}
