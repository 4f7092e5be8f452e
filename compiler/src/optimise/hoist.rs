//! Moves each computation out of the loops in which its value stays the same, if that cannot change what traps.

use super::effects::Effects;
use super::invariance::Invariance;
use crate::ir::{Function, Kind, OpenLoops, Pure};

/// Tells whether anything moved.
pub fn hoist_invariants(function: &mut Function, effects: &Effects) -> bool {
    if !function.has_loops() {
        return false;
    }
    let mut invariance = Invariance::new(function, effects);
    let (loops, usage, labels) = (invariance.loops.clone(), function.usage(), function.label_positions());
    let mut open = OpenLoops::new(&loops);
    // For each instruction, the position of the one that it is to stand before, or its own.
    let mut places: Vec<_> = (0..function.code.len()).collect();
    // For each loop, how far a jump within it reaches.
    let mut skipped_until = vec![0; loops.len()];
    // Whether all that is left between the head of a loop and here is harmless.
    let mut comes_first = false;
    for (position, instr) in function.code.iter().enumerate() {
        let open = open.at(position);
        let Some(&innermost) = open.last() else { continue };
        let target = instr.target().map(|label| labels[label.index()]).filter(|at| *at <= loops[innermost].last);
        skipped_until[innermost] = skipped_until[innermost].max(target.unwrap_or(0));
        let is_harmless = instr.is_harmless(&function.locals);
        if let Kind::Set(local, pure) = instr.kind
            && usage[local.index()].writes == 1
        {
            let may_leave = match pure {
                // Too dear to compute in case it is needed.
                Pure::Maths(_) if position < skipped_until[innermost] => &[],
                _ if is_harmless => open,
                _ if comes_first => &open[open.len() - 1..],
                _ => &[],
            };
            if let Some(&left) = may_leave.get(may_leave.partition_point(|number| !invariance.holds(instr, *number))) {
                places[position] = loops[left].head;
                invariance.note_hoisted(local, left);
                continue;
            }
        }
        comes_first = matches!(instr.kind, Kind::Loop(_)) || (comes_first && is_harmless);
    }
    if places.iter().copied().eq(0..places.len()) {
        return false;
    }
    let mut placed: Vec<_> = places.into_iter().zip(std::mem::take(&mut function.code)).collect();
    placed.sort_by_key(|(place, instr)| (*place, instr.is_label()));
    function.code = placed.into_iter().map(|(_, instr)| instr).collect();
    true
}
