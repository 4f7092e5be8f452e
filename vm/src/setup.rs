//! Finds a module's set-up: the start of the top level, up to where it first needs something of its own microtask.
//!
//! The set-up does the same in each microtask, so an engine can run it once and start the others from its end. Like the
//! verifier, this takes time linear in the size of the module.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use crate::VerifiedModule;
use crate::bytecode::ArrayRef;
use crate::ir::Setup;
use crate::ir::{Instr, Parameter, Pc};

/// Starting from a saved set-up costs about as much as this many plain instructions.
const MIN_INSTRUCTIONS: usize = 24;

impl Setup {
    /// Describes the set-up that ends at `end`, which is a result of [`end`].
    pub(crate) fn new(module: &VerifiedModule, end: Pc) -> Setup {
        let (before, after) = module.functions()[0].code().split_at(end as usize);
        let parameters = reachable(module, before).filter_map(|(_, instr)| match *instr {
            Instr::Parameter { index, .. } => Some(index),
            _ => None,
        });
        let globals = reachable(module, after).filter_map(|(_, instr)| match *instr {
            Instr::SetGlobal { global, .. } => Some(global),
            _ => None,
        });
        Setup {
            end,
            parameters: sorted(parameters),
            globals: sorted(globals),
            arrays: sorted(changed_arrays(module, after)),
        }
    }

    /// The set-up that the microtasks of one combination of inputs share, if reusing it saves time.
    pub(crate) fn of_split_job(module: &VerifiedModule) -> Setup {
        let parameters = module.parameters().iter();
        let varies: Vec<_> = parameters.map(|each| matches!(each, Parameter::Seed | Parameter::Range(_))).collect();
        // A program that cannot tell its microtasks apart is written to be the only one.
        if !varies.contains(&true) {
            return Setup::default();
        }
        let end = end(module, &varies);
        let code = &module.functions()[0].code()[..end as usize];
        let is_costly = |instr: &Instr| {
            use Instr::*;
            matches!(instr, Safepoint { .. } | Call(_) | Resize { .. } | Share { .. } | Copy { .. })
        };
        // The first instruction is the safepoint that every function starts with.
        let saves_time = code.len() >= MIN_INSTRUCTIONS || code.iter().skip(1).any(is_costly);
        if saves_time { Setup::new(module, end) } else { Setup::default() }
    }

    /// Whether there is a set-up, and this array of the top level stays as it leaves it.
    pub fn keeps(&self, array: ArrayRef) -> bool {
        self.end > 0 && self.arrays.binary_search(&array).is_err()
    }

    /// Whether it does the same for two microtasks with these parameters.
    #[inline]
    pub fn is_shared_by(&self, first: &[u64], second: &[u64]) -> bool {
        self.parameters.iter().all(|&number| first[number as usize] == second[number as usize])
    }
}

/// The end of the longest set-up that reads no parameter whose entry in `varies` is true, and emits nothing.
///
/// It is the start of a block of the top level that no jump crosses in either direction, so a microtask that gets there
/// never goes back before it. It may be the head of a loop.
pub(crate) fn end(module: &VerifiedModule, varies: &[bool]) -> Pc {
    let is_specific = |instr: &Instr| match *instr {
        Instr::Parameter { index, .. } => varies[index as usize],
        Instr::Emit { .. } | Instr::EmitText { .. } | Instr::Mark(_) => true,
        _ => false,
    };
    let mut callers: HashMap<u32, Vec<u32>> = HashMap::new();
    let mut specific = Vec::new();
    for (index, function) in (0..).zip(module.functions()) {
        for callee in function.code().iter().filter_map(callee) {
            callers.entry(callee).or_default().push(index);
        }
        if function.code().iter().any(is_specific) {
            specific.push(index);
        }
    }
    let specific = closure(specific, &callers);

    let top = &module.functions()[0];
    let mut starts = top.block_starts().iter().copied().peekable();
    let mut loops = top.loops().iter().peekable();
    // `open_until` is the furthest place that a loop or a jump has reached for so far.
    let (mut end, mut open_until) = (0, 0);
    for (pc, instr) in (0..).zip(top.code()) {
        if starts.next_if_eq(&pc).is_some() && pc >= open_until {
            end = pc;
        }
        if is_specific(instr) || callee(instr).is_some_and(|callee| specific.contains(&callee)) {
            break;
        }
        let loop_end = loops.next_if(|range| range.start == pc).map(|range| range.end);
        open_until = open_until.max(loop_end.or(instr.target()).unwrap_or(0));
    }
    end
}

fn callee(instr: &Instr) -> Option<u32> {
    match instr {
        Instr::Call(call) => Some(call.function),
        _ => None,
    }
}

/// A part of the top level and all the code that it may call: each instruction with the number of its function.
fn reachable<'a>(module: &'a VerifiedModule, part: &'a [Instr]) -> impl Iterator<Item = (u32, &'a Instr)> {
    let functions = (0..).zip(module.functions());
    let callees = functions.map(|(index, function)| (index, function.code().iter().filter_map(callee).collect()));
    let called = closure(part.iter().filter_map(callee).collect(), &callees.collect());
    let bodies = called.into_iter().map(|index| (index, module.functions()[index as usize].code()));
    bodies.chain([(0, part)]).flat_map(|(index, code)| code.iter().map(move |instr| (index, instr)))
}

/// The arrays of the top level that this part of it may change, itself or through the array parameters of its callees.
fn changed_arrays(module: &VerifiedModule, part: &[Instr]) -> impl Iterator<Item = ArrayRef> {
    // An array is known by the function that names it. Global arrays count as the top level's.
    let identify = |function, array| (if matches!(array, ArrayRef::Local(_)) { function } else { 0 }, array);
    let mut arguments: HashMap<_, Vec<_>> = HashMap::new();
    let mut changed = Vec::new();
    for (function, instr) in reachable(module, part) {
        match *instr {
            Instr::Store { field, .. } => changed.push(identify(function, field.array)),
            Instr::Own { array }
            | Instr::Resize { array, .. }
            | Instr::Clear { array }
            | Instr::Share { array, .. }
            | Instr::Copy { to: array, .. } => changed.push(identify(function, array)),
            Instr::Call(ref call) => {
                for (number, &argument) in (0..).zip(&call.arrays) {
                    let parameter = (call.function, ArrayRef::Local(number));
                    arguments.entry(parameter).or_default().push(identify(function, argument));
                }
            }
            _ => {}
        }
    }
    closure(changed, &arguments).into_iter().filter(|(function, _)| *function == 0).map(|(_, array)| array)
}

/// These nodes of a graph, and all that its edges lead to from them.
fn closure<T: Copy + Eq + Hash>(mut pending: Vec<T>, edges: &HashMap<T, Vec<T>>) -> HashSet<T> {
    let mut found = HashSet::new();
    while let Some(node) = pending.pop() {
        if found.insert(node) {
            pending.extend(edges.get(&node).into_iter().flatten());
        }
    }
    found
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}
