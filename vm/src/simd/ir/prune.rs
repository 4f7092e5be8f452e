//! Drops the values that no effect depends on, and the parameters of blocks that carry only such values.

use super::{Graph, Terminator, Value};

impl Graph {
    pub(super) fn prune(&mut self) {
        // For each parameter, what the jumps to its block pass.
        let mut arguments: Vec<Vec<Value>> = vec![Vec::new(); self.values.len()];
        let mut waiting: Vec<Value> = Vec::new();
        for block in &self.blocks {
            let has_effect = |value: &&Value| self.definition(**value).op.is_some_and(|op| op.has_effect());
            waiting.extend(block.instructions.iter().filter(has_effect));
            match &block.terminator {
                Terminator::Jump(target, passed) => {
                    for (parameter, argument) in self.blocks[*target].parameters.iter().zip(passed) {
                        arguments[parameter.index()].push(*argument);
                    }
                }
                other => waiting.extend(other.operands()),
            }
        }
        let mut is_needed = vec![false; self.values.len()];
        while let Some(value) = waiting.pop() {
            if !std::mem::replace(&mut is_needed[value.index()], true) {
                waiting.extend(&self.definition(value).operands);
                waiting.extend(&arguments[value.index()]);
            }
        }
        let parameters: Vec<_> = self.blocks.iter().map(|block| block.parameters.clone()).collect();
        for block in &mut self.blocks {
            block.instructions.retain(|value| is_needed[value.index()]);
            block.parameters.retain(|value| is_needed[value.index()]);
            if let Terminator::Jump(target, passed) = &mut block.terminator {
                let pairs = parameters[*target].iter().zip(&*passed);
                *passed =
                    pairs.filter(|(parameter, _)| is_needed[parameter.index()]).map(|(_, value)| *value).collect();
            }
        }
    }
}
