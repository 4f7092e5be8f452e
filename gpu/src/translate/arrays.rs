//! Keeps the place and length of a function's busiest arrays in private variables, and knows when they go stale.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::ArrayRef;
use cmm_vm::ir::{Function, Instr, Source};

use crate::calls;
use crate::layout::{FrameLayout, Layout};

/// More views than this would not stay in registers, and refreshing them would make the source grow quadratically.
const MAX_VIEWS: usize = 12;

/// The array whose place or length an instruction may change by itself.
fn changed_by(instr: &Instr) -> Option<ArrayRef> {
    match *instr {
        Instr::Own { array } | Instr::Resize { array, .. } | Instr::Clear { array } | Instr::Share { array, .. } => {
            Some(array)
        }
        _ => None,
    }
}

/// Whether a call of each function may change the place or length of an array that is not its own.
pub(super) fn functions_that_change(module: &VerifiedModule, callees_first: &[usize]) -> Vec<bool> {
    let mut changes = vec![false; module.functions().len()];
    for &index in callees_first {
        let function = &module.functions()[index];
        let mut changed = function.code().iter().filter_map(changed_by);
        changes[index] =
            changed.any(|array| !is_own(function, array)) || calls::callees(function).any(|it| changes[it]);
    }
    changes
}

fn is_own(function: &Function, array: ArrayRef) -> bool {
    matches!(array, ArrayRef::Local(index) if index >= function.array_parameters())
}

/// How a function's source names its arrays.
pub(super) struct Arrays<'a> {
    module: &'a VerifiedModule,
    layout: &'a Layout,
    function: &'a Function,
    frame: &'a FrameLayout,
    is_top_level: bool,
    /// Those that have a variable, which is named after them.
    viewed: Vec<ArrayRef>,
}

impl<'a> Arrays<'a> {
    /// `depths` tells how many loops lie around each instruction.
    pub fn new(module: &'a VerifiedModule, layout: &'a Layout, index: usize, depths: &[u32]) -> Arrays<'a> {
        let function = &module.functions()[index];
        let mut deepest = BTreeMap::new();
        for (instr, &depth) in function.code().iter().zip(depths).filter(|(_, depth)| **depth > 0) {
            let array = match instr {
                Instr::Load { field, .. } | Instr::Store { field, .. } => field.array,
                Instr::Length { array, .. } => *array,
                _ => continue,
            };
            deepest.entry(array).and_modify(|most: &mut u32| *most = depth.max(*most)).or_insert(depth);
        }
        let mut viewed: Vec<_> = deepest.keys().copied().collect();
        viewed.sort_by_key(|array| Reverse(deepest[array]));
        viewed.truncate(MAX_VIEWS);
        Arrays { module, layout, function, frame: &layout.frames[index], is_top_level: index == 0, viewed }
    }

    /// An expression for what the kernel's functions take as the array's name.
    pub fn name(&self, array: ArrayRef) -> String {
        match array {
            ArrayRef::Local(index) => match self.frame.descriptor(index) {
                Some(offset) => format!("frame + {offset}u"),
                None => format!("passed{index}"),
            },
            ArrayRef::Global(index) => format!("{}u", self.layout.global_array(index)),
            ArrayRef::Constant(index) => format!("{}u", self.layout.source(Source::Constant(index))),
        }
    }

    /// An expression for its view.
    pub fn view(&self, array: ArrayRef) -> String {
        if self.viewed.contains(&array) { format!("view_{array}") } else { self.fresh_view(array) }
    }

    fn fresh_view(&self, array: ArrayRef) -> String {
        let reader = match array {
            ArrayRef::Constant(_) => "source_view",
            _ if self.module.may_share(self.function, array) || self.may_be_table(array) => "lane_view",
            _ => "own_view",
        };
        format!("{reader}(lane, {})", self.name(array))
    }

    /// Whether it can lie in the shared buffer because the host has run the set-up.
    fn may_be_table(&self, array: ArrayRef) -> bool {
        let setup = self.module.setup();
        match array {
            ArrayRef::Local(_) if !self.is_top_level => setup.end > 0 && !is_own(self.function, array),
            _ => setup.keeps(array),
        }
    }

    pub fn declarations(&self) -> String {
        self.viewed.iter().map(|array| format!("    View view_{array} = {};\n", self.fresh_view(*array))).collect()
    }

    /// The statements that refresh the views after a change to `changed`, which a parameter may be another name for.
    pub fn after_change(&self, changed: ArrayRef) -> String {
        let is_parameter = |array| matches!(array, ArrayRef::Local(_)) && !is_own(self.function, array);
        let layout = |array| self.module.layout_of(self.function, array);
        self.refresh(|array| {
            let may_be_one = (is_parameter(array) || is_parameter(changed))
                && !is_own(self.function, array)
                && !is_own(self.function, changed)
                && std::ptr::eq(layout(array), layout(changed));
            array == changed || may_be_one
        })
    }

    /// Likewise after a call that changes arrays and was passed these.
    pub fn after_call(&self, passed: &[ArrayRef]) -> String {
        self.refresh(|array| !is_own(self.function, array) || passed.contains(&array))
    }

    fn refresh(&self, is_stale: impl Fn(ArrayRef) -> bool) -> String {
        let stale = self.viewed.iter().filter(|array| !matches!(array, ArrayRef::Constant(_)) && is_stale(**array));
        stale.map(|array| format!(" view_{array} = {};", self.fresh_view(*array))).collect()
    }
}
