//! The signature and the locals of a translated function.
//!
//! It takes its fuel and `used`, which is what the natively open frames count with its own, and gives the fuel that is left.
//! That is negative if it has stopped and saved its frame.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use cmm_vm::bytecode::ArrayRef;
use cmm_vm::ir::{Function, Instr, Slot};
use cmm_vm::{Type, VerifiedModule};

use crate::layout::callees;

pub(super) const FUEL: u32 = 0;
pub(super) const USED: u32 = 1;

/// In place of `used`, this has a function go on from a saved frame.
pub(super) const RESUMES: u32 = u32::MAX;

/// Further arguments and results cross in memory.
const MAX_NATIVE_ARGUMENTS: usize = 32;
const MAX_NATIVE_RESULTS: usize = 3;

/// So many arrays have their address and length in locals, and so many globals their values.
const MAX_CACHED_ARRAYS: usize = 12;
const MAX_CACHED_GLOBALS: usize = 16;

/// The types of a function's arguments: its scalars, then the descriptors of its arrays.
pub(super) fn arguments(function: &Function) -> Vec<Type> {
    let scalars = function.slots()[..function.parameters() as usize].iter().copied();
    scalars.chain((0..function.array_parameters()).map(|_| Type::I32)).collect()
}

pub(super) fn native_arguments(function: &Function) -> Vec<Type> {
    arguments(function).into_iter().take(MAX_NATIVE_ARGUMENTS).collect()
}

pub(super) fn native_results(function: &Function) -> &[Type] {
    &function.results()[..function.results().len().min(MAX_NATIVE_RESULTS)]
}

pub(super) struct Locals {
    /// Those after the parameters.
    pub declared: Vec<Type>,
    /// The local of each argument.
    pub arguments: Vec<u32>,
    slots: Vec<u32>,
    /// Where a frame that goes on is bound for, or 0.
    pub resume: u32,
    /// An address or a place, for the length of one instruction.
    pub scratch: u32,
    /// The descriptor of the first own array.
    pub own_arrays: u32,
    /// The locals with an array's address and length.
    pub arrays: BTreeMap<ArrayRef, [u32; 2]>,
    /// Only a function that calls nothing keeps globals in locals.
    pub globals: BTreeMap<u32, u32>,
}

impl Locals {
    pub fn new(module: &VerifiedModule, function: &Function) -> Locals {
        let (argument_types, native) = (arguments(function), native_arguments(function).len());
        let mut declared = Vec::new();
        let mut declare = |ty| {
            declared.push(ty);
            USED + (native + declared.len()) as u32
        };
        let numbered = argument_types.iter().enumerate();
        let arguments: Vec<_> =
            numbered.map(|(at, ty)| if at < native { USED + 1 + at as u32 } else { declare(*ty) }).collect();
        let parameters = function.parameters() as usize;
        let others = function.slots()[parameters..].iter().map(|ty| declare(*ty));
        let slots = arguments[..parameters].iter().copied().chain(others).collect();
        let arrays = most_used(function, MAX_CACHED_ARRAYS, |instr| match *instr {
            Instr::Load { field, .. } | Instr::Store { field, .. } => Some(field.array),
            _ => None,
        });
        let arrays = arrays.into_iter().filter(|array| !matches!(array, ArrayRef::Constant(_)));
        let arrays = arrays.map(|array| (array, [declare(Type::I32), declare(Type::I32)])).collect();
        let limit = if callees(function).next().is_none() { MAX_CACHED_GLOBALS } else { 0 };
        let globals = most_used(function, limit, |instr| match *instr {
            Instr::GetGlobal { global, .. } | Instr::SetGlobal { global, .. } => Some(global),
            _ => None,
        });
        let globals = globals.into_iter().map(|it| (it, declare(module.module().globals[it as usize]))).collect();
        let [resume, scratch, own_arrays] = [(); 3].map(|()| declare(Type::I32));
        Locals { declared, arguments, slots, resume, scratch, own_arrays, arrays, globals }
    }

    pub fn slot(&self, slot: Slot) -> u32 {
        self.slots[slot as usize]
    }
}

/// So many of the things that instructions name, those in the deepest loops first.
fn most_used<T: Copy + Ord + std::hash::Hash>(
    function: &Function,
    count: usize,
    named: impl Fn(&Instr) -> Option<T>,
) -> Vec<T> {
    let (mut weights, mut ends, mut loops) = (HashMap::<T, u64>::new(), Vec::new(), function.loops().iter().peekable());
    for (pc, instr) in (0..).zip(function.code()) {
        while ends.pop_if(|end| *end <= pc).is_some() {}
        ends.extend(loops.next_if(|range| range.start == pc).map(|range| range.end));
        if let Some(name) = named(instr) {
            *weights.entry(name).or_default() += 1 << (3 * ends.len().min(10));
        }
    }
    let mut names: Vec<_> = weights.into_iter().collect();
    names.sort_unstable_by_key(|&(name, weight)| (Reverse(weight), name));
    names.into_iter().take(count).map(|(name, _)| name).collect()
}
