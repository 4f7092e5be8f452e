//! Division of integers, which gives up on a zero divisor, and is quicker while all active lanes have small operands.

use super::Translator;
use crate::Type;
use crate::bytecode::BinaryOp;
use crate::simd::values::Val;

impl Translator<'_> {
    /// `op` is `Div` or `Rem`.
    pub(super) fn divide(&mut self, op: BinaryOp, ty: Type, a: &Val, b: &Val) -> Val {
        if b.is_uniform() {
            self.check_divisor(ty, b);
        }
        if !self.b.gains_from_small(ty, a, b) {
            return self.b.binary(op, ty, a, b);
        }
        let are_large = self.b.are_large(ty, a, b);
        let general = |this: &mut Self| {
            this.check_divisor(ty, b);
            let quotient = this.b.quotient(ty, a, b);
            this.b.parts(&quotient, ty)
        };
        let quotient = Val::Lanes(self.quickly_unless(&are_large, |this| this.b.small_quotient(ty, a, b), general));
        if op == BinaryOp::Div { quotient } else { self.b.remainder(ty, a, b, &quotient) }
    }

    fn check_divisor(&mut self, ty: Type, b: &Val) {
        let is_zero = self.b.binary_with(BinaryOp::Eq, ty, b, 0);
        self.give_up_if(&is_zero);
    }
}
