//! Copies the first rounds of an innermost loop in front of it, tests and all, which is right for any loop.
//!
//! Propagation does the rest: it folds the tests of a short counted loop, so that the loop itself is never reached, and
//! it reuses what the first round has loaded or divided, which hoisting cannot move for fear of a trap.

use cmm_vm::arithmetic;
use cmm_vm::bytecode::BinaryOp;
use rustc_hash::FxHashMap;

use super::effects::Effects;
use super::invariance::Invariance;
use crate::ir::{Function, Instr, Kind, Loop, OpenLoops, Operand, Pure, WritePositions, loops};

const MAX_UNROLLED_ROUNDS: usize = 10;
/// The most instructions in all rounds of an unrolled loop, and in a peeled round.
const MAX_UNROLLED: usize = 250;
const MAX_PEELED: usize = 80;
/// What one pass may add to a function.
const MAX_GROWTH: usize = 1500;

/// Tells whether there were any. A loop that runs once in a microtask is not worth it.
pub fn unroll_short_loops(function: &mut Function, is_top_level: bool) -> bool {
    let loops = loops(function);
    if loops.is_empty() {
        return false;
    }
    let writes = function.write_positions();
    let mut open = OpenLoops::new(&loops);
    let plans = loops.iter().filter_map(|&extent| {
        let repeated = !is_top_level || open.at(extent.head).len() > 1;
        let rounds = rounds(&function.code, extent, &writes).filter(|_| repeated && extent.innermost)?;
        let body = &function.code[extent.positions()];
        (rounds * body.len() <= MAX_UNROLLED && body.iter().all(|instr| instr.call().is_none()))
            .then_some((extent, rounds))
    });
    let plans = plans.collect();
    peel(function, plans)
}

/// How often a loop runs at most, if it seems to count from one constant to another and that is seldom.
fn rounds(code: &[Instr], extent: Loop, writes: &WritePositions) -> Option<usize> {
    let latch = &code[extent.last];
    let (Kind::Branch(test, _), &[Operand::Local(counter), Operand::Constant(ty, bound)]) =
        (&latch.kind, &latch.operands[..])
    else {
        return None;
    };
    let &[first, next] = &writes[counter.index()][..] else { return None };
    let [first, next] = [first, next].map(|position| &code[position as usize]);
    match (&first.kind, &first.operands[..], &next.kind, &next.operands[..]) {
        (
            Kind::Set(_, Pure::Move),
            &[Operand::Constant(_, mut value)],
            Kind::Set(_, Pure::Binary(op @ (BinaryOp::Add | BinaryOp::Mul))),
            &[Operand::Local(previous), Operand::Constant(_, step)],
        ) if previous == counter => (1..=MAX_UNROLLED_ROUNDS).find(|_| {
            value = arithmetic::binary(*op, ty, value, step).unwrap_or_default();
            arithmetic::binary(test.comparison, ty, value, bound) != Some(test.holds.into())
        }),
        _ => None,
    }
}

/// Peels one round off each loop that makes the same checked load or division in every round. Tells whether there were any.
pub fn peel_invariant_checks(function: &mut Function, effects: &Effects) -> bool {
    let (invariance, labels) = (Invariance::new(function, effects), function.label_positions());
    let repeats_a_check = |number: usize, extent: Loop| {
        let mut skipped_until = 0;
        extent.positions().any(|position| {
            let instr = &function.code[position];
            let target = instr.target().map(|label| labels[label.index()]).filter(|target| *target <= extent.last);
            skipped_until = skipped_until.max(target.unwrap_or(0));
            let is_check = matches!(instr.kind, Kind::Set(..)) && !instr.is_harmless(&function.locals);
            is_check && position > skipped_until && invariance.holds(instr, number)
        })
    };
    let plans = (invariance.loops.iter().copied().enumerate())
        .filter(|&(number, extent)| {
            extent.innermost && extent.last - extent.head <= MAX_PEELED && repeats_a_check(number, extent)
        })
        .map(|(_, extent)| (extent, 1))
        .collect();
    peel(function, plans)
}

/// `plans` are innermost loops in order, each with its number of rounds.
fn peel(function: &mut Function, mut plans: Vec<(Loop, usize)>) -> bool {
    let mut growth = 0;
    plans.retain(|(extent, rounds)| {
        growth += rounds * extent.positions().count();
        growth <= MAX_GROWTH
    });
    if plans.is_empty() {
        return false;
    }
    let mut rest = std::mem::take(&mut function.code).into_iter();
    let mut position = 0;
    for (extent, rounds) in plans {
        function.code.extend(rest.by_ref().take(extent.head - position));
        let body: Vec<_> = rest.by_ref().take(extent.positions().count()).collect();
        position = extent.last + 1;

        let (after, site) = (function.new_label(), body[0].site);
        for _ in 0..rounds {
            let mut renamed = FxHashMap::default();
            for instr in &body {
                if let Kind::Label(label) | Kind::Loop(label) = instr.kind {
                    renamed.insert(label, function.new_label());
                }
            }
            // The head goes last, as a plain label: going round again now means going on to the next copy.
            let Kind::Loop(head) = body[0].kind else { unreachable!("a loop starts with its head") };
            let end = [Instr::new(Kind::Jump(after), &[], site), Instr::new(Kind::Label(head), &[], site)];
            for mut instr in body[1..].iter().cloned().chain(end) {
                instr.map_label(|label| renamed.get(&label).copied().unwrap_or(label));
                function.code.push(instr);
            }
        }
        function.code.extend(body);
        function.code.push(Instr::new(Kind::Label(after), &[], site));
    }
    function.code.extend(rest);
    function.tidy();
    true
}
