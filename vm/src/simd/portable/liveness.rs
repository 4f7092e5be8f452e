//! Which values a suspension must save.

use std::collections::BTreeSet;

use crate::simd::ir::{Graph, Value};

/// Takes the values that are alive after these instructions to those that are alive before them.
pub(super) fn step_back(graph: &Graph, instructions: &[Value], alive: &mut BTreeSet<Value>) {
    for value in instructions.iter().rev() {
        alive.remove(value);
        alive.extend(graph.definition(*value).operands.iter().filter(|operand| !graph.is_invariant(**operand)));
    }
}

/// For each block, the values that are alive before its terminator, apart from invariants.
pub(super) fn alive_at_ends(graph: &Graph) -> Vec<BTreeSet<Value>> {
    let mut at_ends = vec![BTreeSet::new(); graph.blocks.len()];
    let mut at_starts = at_ends.clone();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (id, block) in graph.blocks.iter().enumerate().rev() {
            let used = block.terminator.operands().iter().filter(|operand| !graph.is_invariant(**operand));
            let later = block.terminator.successors().iter().flat_map(|successor| &at_starts[*successor]);
            at_ends[id] = used.chain(later).copied().collect();
            let mut alive = at_ends[id].clone();
            step_back(graph, &block.instructions, &mut alive);
            alive.retain(|value| !block.parameters.contains(value));
            has_changed |= alive.len() != at_starts[id].len();
            at_starts[id] = alive;
        }
    }
    at_ends
}
