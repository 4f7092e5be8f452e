//! Division of integers. No vector instruction does it, so it goes through floating values that hold it exactly.

use super::ValueBuilder;
use super::conversions::TWO_TO_52;
use super::{Parts, Val};
use crate::Type::{self, F32, F64, I32, I64};
use crate::bytecode::{BinaryOp, UnaryOp};
use crate::simd::ir::{Binary, Condition, Op, Unary};

impl ValueBuilder {
    /// What is left of `a` once `b` has gone into it `quotient` times.
    pub fn remainder(&mut self, ty: Type, a: &Val, b: &Val, quotient: &Val) -> Val {
        let multiple = self.binary(BinaryOp::Mul, ty, quotient, b);
        self.binary(BinaryOp::Sub, ty, a, &multiple)
    }

    /// It never faults, and gives anything where `b` is zero.
    pub fn quotient(&mut self, ty: Type, a: &Val, b: &Val) -> Val {
        let parts = match (self.integer_of(b), a) {
            (Some(divisor @ 1..), _) if divisor.count_ones() == 1 => {
                return self.by_power_of_two(ty, a, divisor.ilog2());
            }
            (Some(divisor @ 1..), &Val::Scalar(dividend)) if ty == I32 => {
                // Granlund and Montgomery's multiplier, whose product with an `int` fits 64 bits.
                let shift = 32 + divisor.ilog2();
                let product = self.ir.scalar_with(Binary::Mul, dividend, (1 << shift) / divisor + 1);
                let floor = self.ir.scalar_with(Binary::Shr, product, shift.into());
                let sign = self.ir.scalar_with(Binary::Shr, dividend, 63);
                return Val::Scalar(self.ir.scalar(Binary::Sub, floor, sign));
            }
            _ if ty == I64 => self.in_two_rounds(a, b),
            _ if b.is_uniform() => self.by_uniform_int(a, b),
            _ => self.through_doubles(a, b),
        };
        self.result(ty, &[a, b], parts)
    }

    /// Whether [`Self::small_quotient`] is quicker for such operands.
    pub fn gains_from_small(&self, ty: Type, a: &Val, b: &Val) -> bool {
        let is_power_of_two = self.integer_of(b).is_some_and(|divisor| divisor > 0 && divisor.count_ones() == 1);
        !b.is_uniform() || ty == I64 && !a.is_uniform() && !is_power_of_two
    }

    /// An `int` that is zero where the operands are small enough for [`Self::small_quotient`]. Zero is no small divisor.
    pub fn are_large(&mut self, ty: Type, a: &Val, b: &Val) -> Val {
        let exact_bits = if ty == I64 { 51 } else { 24 };
        let below = self.binary_with(BinaryOp::Sub, ty, b, 1);
        let (both, limit) = (self.binary(BinaryOp::Or, ty, a, &below), self.constant(ty, 1 << exact_bits));
        self.compare(Condition::NotBelow, ty, &both, &limit)
    }

    pub fn small_quotient(&mut self, ty: Type, a: &Val, b: &Val) -> Parts {
        if ty == I64 { self.small_longs(a, b) } else { self.through_floats(a, b) }
    }

    fn by_power_of_two(&mut self, ty: Type, a: &Val, exponent: u32) -> Val {
        let sign = self.binary_with(BinaryOp::Shr, ty, a, u64::MAX);
        let bias = self.binary_with(BinaryOp::And, ty, &sign, (1 << exponent) - 1);
        let biased = self.binary(BinaryOp::Add, ty, a, &bias);
        self.binary_with(BinaryOp::Shr, ty, &biased, exponent.into())
    }

    /// A quotient that is not whole lies at least 1/a of itself from a whole one, so rounding it never gets there.
    fn through_floats(&mut self, a: &Val, b: &Val) -> Parts {
        let [a, b] = [a, b].map(|operand| self.convert(I32, F32, operand));
        self.map(F32, [&a, &b], |this, [a, b]| {
            let quotient = this.ir.vector(Binary::Div, F32, a, b);
            this.ir.pure(Op::Unary(Unary::ToInteger, F32), &[quotient])
        })
    }

    fn through_doubles(&mut self, a: &Val, b: &Val) -> Parts {
        let [a, b] = [a, b].map(|operand| self.convert(I32, F64, operand));
        let quotients = self.map(F64, [&a, &b], |this, [a, b]| this.ir.vector(Binary::Div, F64, a, b));
        self.doubles_to_ints(&quotients)
    }

    /// The reciprocal is a little too large: enough to outweigh rounding, but by far less than 1/a.
    fn by_uniform_int(&mut self, a: &Val, b: &Val) -> Parts {
        let [a, b] = [a, b].map(|operand| self.convert(I32, F64, operand));
        let over_one = self.constant(F64, (1.0 + 2_f64.powi(-40)).to_bits());
        let reciprocal = self.binary(BinaryOp::Div, F64, &over_one, &b);
        let quotients = self.map(F64, [&a, &reciprocal], |this, [a, b]| this.ir.vector(Binary::Mul, F64, a, b));
        self.doubles_to_ints(&quotients)
    }

    fn small_longs(&mut self, a: &Val, b: &Val) -> Parts {
        self.map(I64, [a, b], |this, operands| {
            let [a, b] = operands.map(|long| {
                let raised = this.ir.vector_with(Binary::Or, I64, long, TWO_TO_52);
                this.ir.vector_with(Binary::Sub, F64, raised, TWO_TO_52)
            });
            let quotient = this.ir.vector(Binary::Div, F64, a, b);
            let whole = this.ir.pure(Op::Unary(Unary::Trunc, F64), &[quotient]);
            let raised = this.ir.vector_with(Binary::Add, F64, whole, TWO_TO_52);
            this.ir.vector_with(Binary::Xor, I64, raised, TWO_TO_52)
        })
    }

    /// With a reciprocal that is a little too small, each iteration finds 44 bits of the quotient and never overshoots.
    /// After two, at most one divisor is left over.
    fn in_two_rounds(&mut self, a: &Val, b: &Val) -> Parts {
        let (under_one, divisor) = (self.constant(F64, (1.0 - 2_f64.powi(-45)).to_bits()), self.convert(I64, F64, b));
        let reciprocal = self.binary(BinaryOp::Div, F64, &under_one, &divisor);
        let (mut quotient, mut rest) = (self.constant(I64, 0), Val::Lanes(self.parts(a, I64)));
        for _ in 0..2 {
            let dividend = self.convert(I64, F64, &rest);
            let estimate = self.binary(BinaryOp::Mul, F64, &dividend, &reciprocal);
            let estimate = Val::Lanes(self.map(F64, [&estimate], |this, [estimate]| this.double_to_long(estimate)));
            let multiple = self.binary(BinaryOp::Mul, I64, &estimate, b);
            rest = self.binary(BinaryOp::Sub, I64, &rest, &multiple);
            quotient = self.binary(BinaryOp::Add, I64, &quotient, &estimate);
        }
        let [rest, size] = [&rest, b].map(|value| self.unary(UnaryOp::Abs, I64, value));
        let is_short = self.compare(Condition::NotBelow, I64, &rest, &size);
        let signs = self.binary(BinaryOp::Xor, I64, a, b);
        let sign = self.binary_with(BinaryOp::Shr, I64, &signs, 63);
        let unit = self.binary_with(BinaryOp::Or, I64, &sign, 1);
        let further = self.binary(BinaryOp::Add, I64, &quotient, &unit);
        let quotient = self.select(I64, &is_short, &further, &quotient);
        self.parts(&quotient, I64)
    }
}
