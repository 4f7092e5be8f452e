//! What each instruction and each call may read and change, outside the locals.
//!
//! Memory is cut into regions: one for each global, and one for the length and each field of every class of arrays. Arrays
//! are in one class if one is ever passed for the other, so arrays of different classes never alias. There is a fixed
//! number of regions; in a large program some things share one, which only costs precision.

use std::ops::{BitOr, BitOrAssign};

use cmm_vm::bytecode::ArrayRef;
use petgraph::unionfind::UnionFind;

use crate::ir::{Array, CallGraph, Instr, Kind, Loop, OpenLoops, Program, Pure};

pub const REGIONS: u32 = u128::BITS;

/// A set of regions.
#[derive(Clone, Copy, Default)]
pub struct Regions(u128);

impl Regions {
    fn run(first: u32, count: u32) -> Regions {
        Regions(1u128.checked_shl(count).unwrap_or(0).wrapping_sub(1).rotate_left(first))
    }

    pub fn of_global(global: u32) -> Regions {
        Regions::run(global, 1)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn meets(self, other: Regions) -> bool {
        self.0 & other.0 != 0
    }

    pub fn numbers(mut self) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let lowest = (self.0 != 0).then_some(self.0.trailing_zeros())?;
            self.0 &= self.0 - 1;
            Some(lowest)
        })
    }
}

impl BitOr for Regions {
    type Output = Regions;

    fn bitor(self, other: Regions) -> Regions {
        Regions(self.0 | other.0)
    }
}

impl BitOrAssign for Regions {
    fn bitor_assign(&mut self, other: Regions) {
        self.0 |= other.0;
    }
}

#[derive(Clone, Copy, Default)]
struct Summary {
    reads: Regions,
    writes: Regions,
}

/// Methods that take `arrays` want those of the function that the instruction stands in.
pub struct Effects {
    functions: Vec<Summary>,
    global_arrays: Vec<Array>,
    /// The number of fields of each layout.
    widths: Vec<u32>,
}

impl Effects {
    /// Also gives every array its region. The result stays true while functions are inlined and simplified.
    pub fn analyse(program: &mut Program, graph: &CallGraph) -> Effects {
        let widths: Vec<_> = program.tables.layouts.values().map(|layout| layout.fields().len() as u32).collect();
        assign_regions(program, &widths);
        let functions = vec![Summary::default(); program.functions.len()];
        let mut effects = Effects { functions, global_arrays: program.global_arrays.clone(), widths };
        for group in &graph.groups {
            let mut summary = Summary::default();
            for function in group.iter().map(|index| &program.functions[*index]) {
                for instr in &function.code {
                    summary.reads |= effects.reads(instr, &function.arrays);
                    summary.writes |= effects.writes(instr, &function.arrays);
                }
            }
            group.iter().for_each(|index| effects.functions[*index] = summary);
        }
        effects
    }

    /// What the value of a `Set` depends on, which is one region at most, or what the `Set`s in a call do.
    pub fn reads(&self, instr: &Instr, arrays: &[Array]) -> Regions {
        match instr.kind {
            Kind::Set(_, pure) => self.source(pure, arrays),
            Kind::Call(ref call) => self.functions[call.function as usize].reads,
            _ => Regions::default(),
        }
    }

    pub fn source(&self, pure: Pure, arrays: &[Array]) -> Regions {
        match pure {
            Pure::Global(global) => Regions::of_global(global),
            Pure::Length(array) => self.part(array, arrays, |array| Regions::run(array.region, 1)),
            Pure::Load(array, field, _) => self.field(array, field, arrays),
            _ => Regions::default(),
        }
    }

    /// A change of an array's length counts as a change of all its fields too.
    pub fn writes(&self, instr: &Instr, arrays: &[Array]) -> Regions {
        match instr.kind {
            Kind::SetGlobal(global) => Regions::of_global(global),
            Kind::Store(array, field, _) => self.field(array, field, arrays),
            Kind::Resize(array) | Kind::Clear(array) | Kind::Share(array, _) => self.whole(array, arrays),
            Kind::CopyPiece { to, .. } => {
                self.part(to, arrays, |array| Regions::run(array.region + 1, self.widths[array.layout as usize]))
            }
            Kind::Call(ref call) => self.functions[call.function as usize].writes,
            _ => Regions::default(),
        }
    }

    /// The regions of an array's length and all its fields.
    pub fn whole(&self, array: ArrayRef, arrays: &[Array]) -> Regions {
        self.part(array, arrays, |array| Regions::run(array.region, 1 + self.widths[array.layout as usize]))
    }

    /// The layout of an array that can be written.
    pub fn layout(&self, array: ArrayRef, arrays: &[Array]) -> u32 {
        match array {
            ArrayRef::Local(index) => arrays[index as usize].layout,
            ArrayRef::Global(index) => self.global_arrays[index as usize].layout,
            ArrayRef::Constant(_) => unreachable!("a constant is never written"),
        }
    }

    fn field(&self, array: ArrayRef, field: u32, arrays: &[Array]) -> Regions {
        self.part(array, arrays, |array| Regions::run(array.region + 1 + field, 1))
    }

    fn part(&self, array: ArrayRef, arrays: &[Array], part: impl FnOnce(Array) -> Regions) -> Regions {
        match array {
            ArrayRef::Local(index) => part(arrays[index as usize]),
            ArrayRef::Global(index) => part(self.global_arrays[index as usize]),
            ArrayRef::Constant(_) => Regions::default(),
        }
    }
}

/// For each loop, the union of `regions` over its instructions.
pub fn by_loop(code: &[Instr], loops: &[Loop], regions: impl Fn(&Instr) -> Regions) -> Vec<Regions> {
    let mut unions = vec![Regions::default(); loops.len()];
    let mut parents = vec![None; loops.len()];
    let mut open = OpenLoops::new(loops);
    for (position, instr) in code.iter().enumerate() {
        if let [outer @ .., innermost] = open.at(position) {
            unions[*innermost] |= regions(instr);
            parents[*innermost] = outer.last().copied();
        }
    }
    for (inner, parent) in parents.into_iter().enumerate().rev() {
        if let Some(parent) = parent {
            unions[parent] = unions[parent] | unions[inner];
        }
    }
    unions
}

fn assign_regions(program: &mut Program, widths: &[u32]) {
    // Arrays are counted through: the global ones, then each function's.
    let mut firsts = vec![program.global_arrays.len()];
    for (index, function) in program.functions.iter().enumerate() {
        firsts.push(firsts[index] + function.arrays.len());
    }
    let mut classes = UnionFind::new(firsts[program.functions.len()]);
    for (caller, function) in program.functions.iter().enumerate() {
        for call in function.calls() {
            let callee = call.function as usize;
            for (argument, parameter) in call.arrays.iter().zip(&program.functions[callee].array_parameters) {
                let argument = match *argument {
                    ArrayRef::Local(index) => firsts[caller] + index as usize,
                    ArrayRef::Global(index) => index as usize,
                    ArrayRef::Constant(_) => unreachable!("a constant is passed as a copy"),
                };
                classes.union(argument, firsts[callee] + *parameter as usize);
            }
        }
    }

    let mut regions = vec![None; classes.len()];
    let mut next = program.globals.len() as u32 % REGIONS;
    let own_arrays = program.functions.iter_mut().flat_map(|function| &mut function.arrays);
    for (array, class) in program.global_arrays.iter_mut().chain(own_arrays).zip(classes.into_labeling()) {
        array.region = *regions[class].get_or_insert_with(|| {
            let first = next;
            next = (first + 1 + widths[array.layout as usize]) % REGIONS;
            first
        });
    }
}
