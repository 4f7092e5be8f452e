//! The optimiser. It keeps the output, and every trap with its order and its call stack; it takes linear time, as each
//! pass runs a fixed number of times and all growth has a budget.

mod base_cases;
mod carry;
mod constant_arguments;
mod dead_code;
mod effects;
mod global_caching;
mod global_scope;
mod hoist;
mod inline;
mod invariance;
mod masks;
mod maths;
mod peel;
mod propagate;
mod regroup;
mod select;
mod short_copies;
mod sink;
mod small_arrays;
mod unroll;

use crate::ir::{CallGraph, Function, Instr, Program, Tables};
use effects::Effects;
use inline::{Callees, Inliner};

/// How many levels of nested loops are unrolled at most.
const UNROLLING_ROUNDS: usize = 4;
/// How many levels of nested choices lose their branches at most; clamping a value has two.
const SELECTION_ROUNDS: usize = 2;

/// A program of more instructions is left as it is: the optimiser would take minutes and gigabytes.
const MAX_SIZE: usize = 1 << 22;

pub fn program(program: &mut Program) {
    if program.functions.iter().map(|function| function.code.len()).sum::<usize>() > MAX_SIZE {
        return;
    }
    program.functions.iter_mut().for_each(Function::tidy);
    let graph = CallGraph::new(&program.functions);
    let mut inliner = Inliner::new(program, &graph);
    inline_bottom_up(program, &graph, &mut inliner);
    drop_unreachable(program);
    global_scope::narrow(program);
    constant_arguments::share_unchanged(program);

    let effects = Effects::analyse(program, &CallGraph::new(&program.functions));
    inline_maths(program, &effects, &mut inliner);
    for function in program.functions.iter_mut().filter(|function| !function.code.is_empty()) {
        improve(function, &effects, &program.tables);
    }
    sink::sink_microtask_work(program, &effects);
    sink::drop_last_clears(&mut program.functions[0]);
}

/// A callee is simplified first, so that it is judged by the size at which it would be copied.
fn inline_bottom_up(program: &mut Program, graph: &CallGraph, inliner: &mut Inliner) {
    let effects = Effects::analyse(program, graph);
    for &index in graph.groups.iter().flatten() {
        simplify(&mut program.functions[index], &effects, &program.tables);
        maths::seal_calls(program, index, &effects);
        if inliner.inline_calls(program, index, Callees::All) {
            simplify(&mut program.functions[index], &effects, &program.tables);
        }
        inliner.finish(program, index);
    }
}

/// The calls of maths functions go as far out of their loops as they can before they are inlined.
fn inline_maths(program: &mut Program, effects: &Effects, inliner: &mut Inliner) {
    let callers: Vec<_> =
        (0..program.functions.len()).filter(|index| maths::has_sealed_calls(&program.functions[*index])).collect();
    for &index in &callers {
        let function = &mut program.functions[index];
        simplify(function, effects, &program.tables);
        hoist::hoist_invariants(function, effects);
    }
    // Until it is inlined, a maths function is known not to trap.
    sink::sink_microtask_work(program, effects);
    callers.iter().for_each(|index| maths::unseal_calls(&mut program.functions[*index]));
    inliner.recount_calls(program);
    for index in callers {
        inliner.inline_calls(program, index, Callees::BuiltIn);
    }
    drop_unreachable(program);
}

/// Empties the functions that nothing calls any more, so that they no longer count as users of globals and arrays.
fn drop_unreachable(program: &mut Program) {
    let mut reached = vec![false; program.functions.len()];
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut reached[index], true) {
            pending.extend(program.functions[index].code.iter().filter_map(Instr::callee));
        }
    }
    for (function, _) in program.functions.iter_mut().zip(reached).filter(|(_, reached)| !reached) {
        *function = Function::default();
    }
}

fn improve(function: &mut Function, effects: &Effects, tables: &Tables) {
    global_caching::cache_in_loops(function, effects);
    simplify(function, effects, tables);
    for _ in 0..UNROLLING_ROUNDS {
        let expanded = short_copies::expand(function, effects, tables);
        if !unroll::unroll_short_loops(function) && !expanded {
            break;
        }
        simplify(function, effects, tables);
    }
    if small_arrays::replace_with_locals(function, tables) {
        simplify(function, effects, tables);
    }
    let mut hoisted = hoist::hoist_invariants(function, effects);
    if function.has_loops() && regroup::group_invariants(function, effects) {
        hoisted |= hoist::hoist_invariants(function, effects);
    }
    let peeled = peel::peel_for_reuse(function, effects);
    if peeled {
        // The copy needs locals of its own, or the loop would seem to overwrite what the copy has computed.
        dead_code::remove(function);
    }
    if peeled || hoisted {
        simplify(function, effects, tables);
        hoist::hoist_invariants(function, effects);
    }
    masks::replace_remainders(function);
    for _ in 0..SELECTION_ROUNDS {
        if !select::replace_branches(function) {
            break;
        }
        simplify(function, effects, tables);
    }
}

/// Afterwards, a local has several writes only if one read can see more than one of them.
fn simplify(function: &mut Function, effects: &Effects, tables: &Tables) {
    propagate::propagate(function, effects, tables);
    function.tidy();
    dead_code::remove(function);
    function.tidy();
}
