//! Finds the arrays that can ever be shared with a constant or an input; only writes to those need a check.
//!
//! Snapshots may stand before such a write, so the result is part of the format: it must not become more exact.

use crate::bytecode::{ArrayRef, Module, Op};

/// A flag for each global array, then for each array of each function.
pub(super) struct Sharing {
    flags: Vec<bool>,
    /// Where each function's flags start, and where the last end.
    starts: Vec<usize>,
}

impl Sharing {
    pub fn globals(&self) -> &[bool] {
        &self.flags[..self.starts[0]]
    }

    pub fn locals(&self, function: usize) -> &[bool] {
        &self.flags[self.starts[function]..self.starts[function + 1]]
    }

    pub fn may_share(&self, function: usize, array: ArrayRef) -> bool {
        self.node(function, array).is_some_and(|node| self.flags[node])
    }

    /// Instructions are not checked yet when this runs. What they name wrongly is left out, and refused later.
    fn node(&self, function: usize, array: ArrayRef) -> Option<usize> {
        let (start, end, index) = match array {
            ArrayRef::Local(index) => (*self.starts.get(function)?, *self.starts.get(function + 1)?, index),
            ArrayRef::Global(index) => (0, self.starts[0], index),
            ArrayRef::Constant(_) => return None,
        };
        (start..end).nth(index as usize)
    }

    /// Spreads the flags from the first to the second of each pair, as far as they go.
    fn spread(&mut self, mut edges: Vec<(usize, usize)>) {
        edges.sort_unstable();
        let mut pending: Vec<_> = (0..self.flags.len()).filter(|node| self.flags[*node]).collect();
        while let Some(node) = pending.pop() {
            let first = edges.partition_point(|(from, _)| *from < node);
            for &(_, to) in edges[first..].iter().take_while(|(from, _)| *from == node) {
                if !std::mem::replace(&mut self.flags[to], true) {
                    pending.push(to);
                }
            }
        }
    }
}

pub(super) fn analyse(module: &Module) -> Sharing {
    let mut starts = vec![module.global_arrays.len()];
    for (index, function) in module.functions.iter().enumerate() {
        starts.push(starts[index] + function.arrays.len());
    }
    let mut sharing = Sharing { flags: vec![false; starts[module.functions.len()]], starts };

    let mut passed = Vec::new();
    for (index, function) in module.functions.iter().enumerate() {
        for op in &function.code {
            match op {
                Op::Share(array, _) | Op::ShareInput(array, _) => {
                    if let Some(node) = sharing.node(index, *array) {
                        sharing.flags[node] = true;
                    }
                }
                Op::Call(call) => passed.extend((0..).zip(&call.arrays).filter_map(|(parameter, argument)| {
                    let parameter = sharing.node(call.function as usize, ArrayRef::Local(parameter))?;
                    Some((sharing.node(index, *argument)?, parameter))
                })),
                _ => {}
            }
        }
    }
    // Sharing a parameter shares whatever was passed for it; and those arrays may be passed on elsewhere.
    sharing.spread(passed.iter().map(|&(argument, parameter)| (parameter, argument)).collect());
    sharing.spread(passed);
    sharing
}
