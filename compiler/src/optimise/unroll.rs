//! Chooses the loops to unroll, by running each on what is known to be constant before it starts.
//!
//! That finds loops whose bounds are the counters of loops around them, as in an elimination on a small matrix. The
//! outermost is unrolled first, which makes those bounds constants. A wrong guess only costs size, since
//! [peeling](super::peel) is right for any loop.

use cmm_vm::arithmetic;
use rustc_hash::FxHashMap;

use super::peel::{Plan, peel};
use crate::ir::{Function, Kind, Local, Loop, Operand, Pure, WritePositions, loops};

const MAX_ITERATIONS: usize = 16;
/// The most instructions that are left of an unrolled loop once the constants are folded.
const MAX_UNROLLED: usize = 250;
/// The most instructions that a trial may pass.
const MAX_TRIED: usize = 4 * MAX_UNROLLED;
/// What all trials in a function may pass, for each of its instructions and besides.
const WORK_PER_INSTRUCTION: usize = 16;
const FREE_WORK: usize = 20 * MAX_TRIED;

/// Tells whether there were any.
pub fn unroll_short_loops(function: &mut Function) -> bool {
    let loops = loops(function);
    if loops.is_empty() {
        return false;
    }
    let (writes, labels) = (function.write_positions(), function.label_positions());
    let mut budget = FREE_WORK + function.code.len() * WORK_PER_INSTRUCTION;
    let mut plans: Vec<Plan> = Vec::new();
    for extent in loops {
        if plans.last().is_some_and(|plan| extent.head < plan.extent.last) {
            continue;
        }
        let mut trial = Trial { function, writes: &writes, labels: &labels, extent, values: FxHashMap::default() };
        if let Some(iterations) = trial.count_iterations(&mut budget) {
            plans.push(Plan { extent, iterations, carried: Vec::new() });
        }
    }
    peel(function, plans)
}

struct Trial<'a> {
    function: &'a Function,
    writes: &'a WritePositions,
    labels: &'a [usize],
    extent: Loop,
    /// The locals that the trial has written, with their bits if those are known.
    values: FxHashMap<Local, Option<u64>>,
}

impl Trial<'_> {
    /// How often the loop runs at most, if it and the loops in it are short. Where the way is not known, the trial
    /// passes the instructions of both.
    fn count_iterations(&mut self, budget: &mut usize) -> Option<usize> {
        let Loop { head, last, .. } = self.extent;
        let (mut position, mut iterations, mut size) = (head, 0, 0);
        // Up to here, the instructions may or may not run, and what they have written is unknown afterwards.
        let (mut uncertain_until, mut maybe_written) = (head, Vec::new());
        for _ in 0..MAX_TRIED {
            *budget = budget.checked_sub(1)?;
            if position > last {
                return Some(iterations);
            }
            let (instr, is_certain) = (&self.function.code[position], position >= uncertain_until);
            if is_certain {
                self.values.extend(maybe_written.drain(..).map(|local| (local, None)));
            } else {
                maybe_written.extend(instr.writes());
            }
            iterations += usize::from(position == head);
            position += 1;
            let mut remains = true;
            match instr.kind {
                Kind::Call(_) | Kind::Set(_, Pure::Maths(_)) => return None,
                Kind::Label(_) | Kind::Loop(_) => remains = false,
                Kind::Set(local, pure) => {
                    let value = self.evaluate(pure, &instr.operands);
                    remains = value.is_none();
                    self.values.insert(local, value);
                }
                Kind::Jump(label) | Kind::Branch(_, label) => {
                    let target = self.labels[label.index()];
                    let is_taken = match instr.kind {
                        Kind::Branch(test, _) => {
                            let holds = self.evaluate(Pure::Binary(test.comparison), &instr.operands);
                            holds.map(|holds| holds == u64::from(test.holds))
                        }
                        _ => Some(true),
                    };
                    remains = is_taken.is_none();
                    match is_taken {
                        Some(false) => {}
                        None if target < position => return None,
                        Some(true) if target < position => {
                            (position, uncertain_until) = (target, if is_certain { head } else { uncertain_until });
                        }
                        Some(true) if is_certain || target <= uncertain_until => position = target,
                        _ if target <= last => uncertain_until = uncertain_until.max(target),
                        _ => {}
                    }
                }
                _ => self.values.extend(instr.writes().iter().map(|local| (*local, None))),
            }
            size += usize::from(remains);
            if iterations > MAX_ITERATIONS || size > MAX_UNROLLED || position < head {
                return None;
            }
        }
        None
    }

    fn evaluate(&self, pure: Pure, operands: &[Operand]) -> Option<u64> {
        match (pure, operands) {
            (Pure::Move, &[a]) => self.value(a),
            (Pure::Unary(op), &[a]) => Some(arithmetic::unary(op, self.function.type_of(a), self.value(a)?)),
            (Pure::Convert(to), &[a]) => Some(arithmetic::convert(self.function.type_of(a), to, self.value(a)?)),
            (Pure::Binary(op), &[a, b]) => {
                arithmetic::binary(op, self.function.type_of(a), self.value(a)?, self.value(b)?)
            }
            _ => None,
        }
    }

    fn value(&self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Constant(_, bits) => Some(bits),
            Operand::Local(local) => self.values.get(&local).copied().unwrap_or_else(|| self.value_at_entry(local)),
        }
    }

    /// The constant that a local is given before the loop, if only the loop writes it otherwise.
    fn value_at_entry(&self, local: Local) -> Option<u64> {
        let [first, others @ ..] = &self.writes[local.index()][..] else { return None };
        let is_inside = |at: &u32| self.extent.positions().contains(&(*at as usize));
        let others_inside = others.first().is_none_or(is_inside) && others.last().is_none_or(is_inside);
        let instr = &self.function.code[*first as usize];
        match (&instr.kind, &instr.operands[..]) {
            (Kind::Set(_, Pure::Move), &[Operand::Constant(_, bits)]) if others_inside && !is_inside(first) => {
                Some(bits)
            }
            _ => None,
        }
    }
}
