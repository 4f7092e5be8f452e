//! The optimiser. It keeps the output, and every trap with its order and its call stack; it takes linear time, as each
//! pass runs a fixed number of times and all growth has a budget.

mod dead_code;
mod effects;
mod global_caching;
mod global_scope;
mod hoist;
mod inline;
mod invariance;
mod masks;
mod peel;
mod propagate;
mod select;

use crate::ir::{CallGraph, Function, Program, Tables};
use effects::Effects;
use inline::Inliner;

/// How many levels of nested loops are unrolled at most.
const UNROLLING_ROUNDS: usize = 2;

pub fn program(program: &mut Program) {
    inline_bottom_up(program);
    drop_unreachable(program);
    global_scope::narrow(program);

    let graph = CallGraph::new(&program.functions);
    let effects = Effects::analyse(program, &graph);
    for (index, function) in program.functions.iter_mut().enumerate() {
        if !function.code.is_empty() {
            improve(function, index == 0, &effects, &program.tables);
        }
    }
}

/// A callee is simplified first, so that it is judged by the size at which it would be copied.
fn inline_bottom_up(program: &mut Program) {
    program.functions.iter_mut().for_each(Function::tidy);
    let graph = CallGraph::new(&program.functions);
    let effects = Effects::analyse(program, &graph);
    let mut inliner = Inliner::new(program, &graph);
    for &index in graph.groups.iter().flatten() {
        simplify(&mut program.functions[index], &effects, &program.tables);
        if inliner.inline_calls(program, index) {
            simplify(&mut program.functions[index], &effects, &program.tables);
        }
        inliner.finish(program, index);
    }
}

/// Empties the functions that nothing calls any more, so that they no longer count as users of globals and arrays.
fn drop_unreachable(program: &mut Program) {
    let mut reached = vec![false; program.functions.len()];
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut reached[index], true) {
            pending.extend(program.functions[index].calls().map(|call| call.function as usize));
        }
    }
    for (function, _) in program.functions.iter_mut().zip(reached).filter(|(_, reached)| !reached) {
        *function = Function::default();
    }
}

fn improve(function: &mut Function, is_top_level: bool, effects: &Effects, tables: &Tables) {
    global_caching::cache_in_loops(function, effects);
    simplify(function, effects, tables);
    for _ in 0..UNROLLING_ROUNDS {
        if !peel::unroll_short_loops(function, is_top_level) {
            break;
        }
        simplify(function, effects, tables);
    }
    let hoisted = hoist::hoist_invariants(function, effects);
    if peel::peel_invariant_checks(function, effects) || hoisted {
        simplify(function, effects, tables);
        hoist::hoist_invariants(function, effects);
    }
    masks::replace_remainders(function);
    if select::replace_branches(function) {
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
