//! Finds the indices that a mask, a shift or a clamp keeps within a limit that stays the same through a loop.

use super::{Id, Iteration, Motion, Origin};
use crate::Type;
use crate::bytecode::BinaryOp;

/// A shift that leaves more bits than this was hardly meant to fit its result to an array.
const MAX_SHIFTED_BITS: i64 = 20;

/// The highest value of an index. If it is not negative itself, neither is the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::jit) enum Limit {
    Constant(u32),
    /// The value of this fixed node.
    Fixed(Id),
}

impl Limit {
    pub(super) fn of(iteration: &Iteration, index: Id) -> Option<Limit> {
        use {BinaryOp::*, Origin::Binary};
        let node = &iteration[index];
        let is_zero = |id: Id| iteration.constant(id) == Some(0);
        match (node.origin, &node.operands[..]) {
            (Binary(And, _), &[a, b]) => Limit::fixed(iteration, b).or_else(|| Limit::fixed(iteration, a)),
            (Binary(Ushr, ty), &[_, by]) => {
                let width = if ty.is_wide() { 64 } else { 32 };
                let bits = width - iteration.constant(by)?.rem_euclid(width);
                (bits <= MAX_SHIFTED_BITS).then(|| Limit::Constant((1 << bits) - 1))
            }
            (Binary(Min, _), _) => {
                let (value, limit) = Limit::of_minimum(iteration, index)?;
                let is_natural = |id: &Id| iteration.constant(*id).is_some_and(|constant| constant >= 0);
                let is_raised = matches!(iteration[value].origin, Binary(Max, _));
                (is_raised && iteration[value].operands.iter().any(is_natural)).then_some(limit)
            }
            (Binary(Max, _), &[a, b]) if is_zero(a) => Some(Limit::of_minimum(iteration, b)?.1),
            (Binary(Max, _), &[a, b]) if is_zero(b) => Some(Limit::of_minimum(iteration, a)?.1),
            // `x < 0 ? 0 : min(x, limit)`, which is what a clamp by `if` and `else if` becomes.
            (Origin::Select, &[condition, a, b]) => {
                let (Binary(op, _), &[tested, bound]) =
                    (iteration[condition].origin, &iteration[condition].operands[..])
                else {
                    return None;
                };
                let (if_negative, otherwise) = match op {
                    Lt => (a, b),
                    Ge => (b, a),
                    _ => return None,
                };
                let (value, limit) = Limit::of_minimum(iteration, otherwise)?;
                (value == tested && is_zero(bound) && is_zero(if_negative)).then_some(limit)
            }
            // A limit that is below an array's length fits an `i32`, and so does the index.
            (Origin::Convert(Type::I32 | Type::I64), &[a]) => Limit::of(iteration, a),
            _ => None,
        }
    }

    fn fixed(iteration: &Iteration, id: Id) -> Option<Limit> {
        match iteration.constant(id) {
            Some(constant) => i32::try_from(constant).ok()?.try_into().ok().map(Limit::Constant),
            None => (iteration[id].motion == Motion::Fixed).then_some(Limit::Fixed(id)),
        }
    }

    /// Splits the minimum of a value and a limit into the two.
    fn of_minimum(iteration: &Iteration, id: Id) -> Option<(Id, Limit)> {
        let (Origin::Binary(BinaryOp::Min, _), &[a, b]) = (iteration[id].origin, &iteration[id].operands[..]) else {
            return None;
        };
        [(a, b), (b, a)].into_iter().find_map(|(value, limit)| Some((value, Limit::fixed(iteration, limit)?)))
    }
}
