//! The pure operations, as [`crate::arithmetic`] defines them, from the instructions that the target has.

use super::ValueBuilder;
use super::{Mask, Val};
use crate::bytecode::{BinaryOp, UnaryOp};
use crate::simd::ir::{Binary, Condition, Op, Unary, Value, Width};
use crate::simd::target::Isa;
use crate::{NAN_F32, NAN_F64, Type};

fn bit_count(ty: Type) -> u8 {
    8 * Width::of(ty).bytes() as u8
}

pub(super) fn sign_bit(ty: Type) -> u64 {
    1 << (bit_count(ty) - 1)
}

/// The bits of a number in a floating type.
pub(super) fn floating(ty: Type, number: f64) -> u64 {
    if ty.is_wide() { number.to_bits() } else { (number as f32).to_bits().into() }
}

impl ValueBuilder {
    pub fn unary(&mut self, op: UnaryOp, ty: Type, a: &Val) -> Val {
        let zero = self.constant(ty, 0);
        let (parts, result) = match (op, a) {
            (UnaryOp::Not, _) => return self.binary(BinaryOp::Eq, ty, a, &zero),
            (UnaryOp::Neg, _) if ty.is_integer() => return self.binary(BinaryOp::Sub, ty, &zero, a),
            (UnaryOp::Abs, _) if ty.is_integer() => {
                let negative = self.binary(BinaryOp::Sub, ty, &zero, a);
                return self.binary(BinaryOp::Max, ty, a, &negative);
            }
            (UnaryOp::Clz | UnaryOp::Popcount, _) => {
                let counts = self.map(ty, [a], |this, [a]| this.count_bits(op, ty, a));
                let counts = self.result(ty, &[a], counts);
                return self.convert(ty, Type::I32, &counts);
            }
            (UnaryOp::FromBits, _) => (self.parts(a, ty), ty.reinterpreted()),
            (UnaryOp::ToBits, _) => (self.map(ty, [a], |this, [a]| this.canonical(ty, a)), ty.reinterpreted()),
            _ => (self.map(ty, [a], |this, [a]| this.floating_unary(op, ty, a)), ty),
        };
        self.result(result, &[a], parts)
    }

    fn canonical(&mut self, ty: Type, a: Value) -> Value {
        let is_nan = self.ir.compare(Condition::Unordered, ty, a, a);
        let nan = self.ir.constant(Width::of(ty), if ty.is_wide() { NAN_F64 } else { NAN_F32.into() });
        self.ir.select(Width::of(ty), is_nan, nan, a)
    }

    fn floating_unary(&mut self, op: UnaryOp, ty: Type, a: Value) -> Value {
        let (op, a) = match op {
            UnaryOp::Neg => return self.ir.vector_with(Binary::Xor, ty, a, sign_bit(ty)),
            UnaryOp::Abs => return self.ir.vector_with(Binary::And, ty, a, sign_bit(ty) - 1),
            UnaryOp::Sqrt => (Unary::Sqrt, a),
            UnaryOp::Floor => (Unary::Floor, a),
            UnaryOp::Ceil => (Unary::Ceil, a),
            UnaryOp::Trunc => (Unary::Trunc, a),
            UnaryOp::Round => {
                // Adding the greatest value below a half carries exactly those fractions that are a half or more.
                let sign = self.ir.vector_with(Binary::And, ty, a, sign_bit(ty));
                let almost_half = self.ir.vector_with(Binary::Or, ty, sign, floating(ty, 0.5) - 1);
                (Unary::Trunc, self.ir.vector(Binary::Add, ty, a, almost_half))
            }
            UnaryOp::Not | UnaryOp::Clz | UnaryOp::Popcount | UnaryOp::ToBits | UnaryOp::FromBits => {
                unreachable!("{op:?} does not take one floating value to another")
            }
        };
        self.ir.pure(Op::Unary(op, ty), &[a])
    }

    fn count_bits(&mut self, op: UnaryOp, ty: Type, mut a: Value) -> Value {
        let doublings =
            |first: u8| std::iter::successors(Some(first), |by| Some(2 * by)).take_while(move |by| *by < bit_count(ty));
        if op == UnaryOp::Clz {
            if self.target.isa == Isa::Avx512 {
                return self.ir.pure(Op::Unary(Unary::Clz, ty), &[a]);
            }
            for by in doublings(1) {
                let lower = self.shift_by(Binary::Ushr, ty, a, by);
                a = self.ir.vector(Binary::Or, ty, a, lower);
            }
            a = self.ir.vector_with(Binary::Xor, ty, a, u64::MAX);
        }
        if self.target.has_popcount {
            return self.ir.pure(Op::Unary(Unary::Popcount, ty), &[a]);
        }
        // Neighbouring counts are added, until each byte has one.
        for (by, lower) in [(1, 0x5555_5555_5555_5555), (2, 0x3333_3333_3333_3333), (4, 0x0F0F_0F0F_0F0F_0F0F)] {
            let upper = self.shift_by(Binary::Ushr, ty, a, by);
            let [even, odd] = [a, upper].map(|counts| self.ir.vector_with(Binary::And, ty, counts, lower));
            a = self.ir.vector(Binary::Add, ty, even, odd);
        }
        for by in doublings(8) {
            let upper = self.shift_by(Binary::Ushr, ty, a, by);
            a = self.ir.vector(Binary::Add, ty, a, upper);
        }
        self.ir.vector_with(Binary::And, ty, a, 0x7F)
    }

    pub fn binary_with(&mut self, op: BinaryOp, ty: Type, a: &Val, bits: u64) -> Val {
        let b = self.constant(ty, bits);
        self.binary(op, ty, a, &b)
    }

    pub fn binary(&mut self, op: BinaryOp, ty: Type, a: &Val, b: &Val) -> Val {
        let op = match op {
            BinaryOp::Eq => return self.compare(Condition::Eq, ty, a, b),
            BinaryOp::Ne => return self.compare(Condition::Ne, ty, a, b),
            BinaryOp::Lt => return self.compare(Condition::Lt, ty, a, b),
            BinaryOp::Le => return self.compare(Condition::Le, ty, a, b),
            BinaryOp::Gt => return self.compare(Condition::Gt, ty, a, b),
            BinaryOp::Ge => return self.compare(Condition::Ge, ty, a, b),
            BinaryOp::Shl => return self.shift(Binary::Shl, ty, a, b),
            BinaryOp::Shr => return self.shift(Binary::Shr, ty, a, b),
            BinaryOp::Ushr => return self.shift(Binary::Ushr, ty, a, b),
            BinaryOp::Rotl => return self.shift(Binary::Rotl, ty, a, b),
            BinaryOp::Rem => {
                let quotient = self.quotient(ty, a, b);
                return self.remainder(ty, a, b, &quotient);
            }
            BinaryOp::Div if ty.is_integer() => return self.quotient(ty, a, b),
            BinaryOp::Div => Binary::Div,
            BinaryOp::Add => Binary::Add,
            BinaryOp::Sub => Binary::Sub,
            BinaryOp::Mul => Binary::Mul,
            BinaryOp::Min => Binary::Min,
            BinaryOp::Max => Binary::Max,
            BinaryOp::And => Binary::And,
            BinaryOp::Or => Binary::Or,
            BinaryOp::Xor => Binary::Xor,
        };
        match (op, a, b) {
            (Binary::Min | Binary::Max, ..) if self.must_compare(ty, a, b) => {
                let takes_a = self.compare(if op == Binary::Min { Condition::Lt } else { Condition::Gt }, ty, a, b);
                self.select(ty, &takes_a, a, b)
            }
            (Binary::And | Binary::Or | Binary::Xor, &Val::Scalar(a), &Val::Scalar(b)) => {
                Val::Scalar(self.ir.scalar(op, a, b))
            }
            (_, &Val::Scalar(a), &Val::Scalar(b)) => {
                let result = self.ir.scalar(op, a, b);
                self.wrapped(ty, result)
            }
            (Binary::And | Binary::Or, Val::Flag(a), Val::Flag(b)) => Val::Flag(self.combine(op, a, b)),
            _ => {
                let parts = self.map(ty, [a, b], |this, [a, b]| match (op, ty) {
                    (Binary::Mul, Type::I32 | Type::I64) => this.multiply(ty, a, b),
                    (Binary::Min | Binary::Max, Type::F32 | Type::F64) => this.floating_extreme(op, ty, a, b),
                    _ => this.ir.vector(op, ty, a, b),
                });
                self.result(ty, &[a, b], parts)
            }
        }
    }

    /// Whether no instruction gives the lesser of two such integers.
    fn must_compare(&self, ty: Type, a: &Val, b: &Val) -> bool {
        ty.is_integer() && (a.is_uniform() && b.is_uniform() || ty.is_wide() && self.target.isa != Isa::Avx512)
    }

    fn wrapped(&mut self, ty: Type, scalar: Value) -> Val {
        Val::Scalar(if ty.is_wide() { scalar } else { self.ir.extend(scalar) })
    }

    pub fn compare(&mut self, condition: Condition, ty: Type, a: &Val, b: &Val) -> Val {
        match (condition, a, b) {
            // Extending with the sign keeps the unsigned order too.
            (_, &Val::Scalar(a), &Val::Scalar(b)) => Val::Scalar(self.ir.compare_scalars(condition, a, b)),
            (Condition::Ne, Val::Flag(_), _) if self.integer_of(b) == Some(0) => a.clone(),
            (Condition::Eq, Val::Flag(mask), _) if self.integer_of(b) == Some(0) => Val::Flag(self.invert(mask)),
            _ => {
                let parts = self.map(ty, [a, b], |this, [a, b]| this.ir.compare(condition, ty, a, b));
                self.flag(&[a, b], Mask { width: Width::of(ty), parts })
            }
        }
    }

    pub fn select(&mut self, ty: Type, condition: &Val, a: &Val, b: &Val) -> Val {
        if let Some(constant) = self.integer_of(condition) {
            return if constant != 0 { a } else { b }.clone();
        }
        if let (&Val::Scalar(condition), &Val::Scalar(a), &Val::Scalar(b)) = (condition, a, b) {
            return Val::Scalar(self.ir.pure(Op::SelectScalar, &[condition, a, b]));
        }
        let mask = self.truth(condition);
        // `&&` and `||` without a branch.
        match (a, b, self.integer_of(a), self.integer_of(b)) {
            (Val::Flag(a), _, _, Some(0)) => return Val::Flag(self.combine(Binary::And, &mask, a)),
            (_, Val::Flag(b), Some(0), _) => return Val::Flag(self.combine(Binary::NotAnd, &mask, b)),
            (_, Val::Flag(b), Some(1), _) => return Val::Flag(self.combine(Binary::Or, &mask, b)),
            _ => {}
        }
        match self.blend(ty, &mask, a, b) {
            Val::Lanes(parts) => self.result(ty, &[condition, a, b], parts),
            same => same,
        }
    }

    pub fn fma(&mut self, ty: Type, operands: [&Val; 3]) -> Val {
        let parts = self.map(ty, operands, |this, [a, b, c]| {
            // The first factor must be in a register.
            let (a, b) = if this.ir.graph.is_invariant(a) { (b, a) } else { (a, b) };
            this.ir.pure(Op::Fma(ty), &[a, b, c])
        });
        self.result(ty, &operands, parts)
    }

    /// The instruction gives its second operand for a NaN and for two zeros, which the language does not.
    fn floating_extreme(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Value {
        let (a, b) = if self.ir.constant_of(b).is_some() { (b, a) } else { (a, b) };
        let number =
            |bits: i64| if ty.is_wide() { f64::from_bits(bits as u64) } else { f32::from_bits(bits as u32).into() };
        let first = self.ir.vector(op, ty, a, b);
        match self.ir.constant_of(a) {
            Some(bits) if number(bits).abs() > 0.0 => return first,
            // Adding zero turns a negative zero into a positive one, and changes nothing else.
            Some(0) if op == Binary::Max => return self.ir.vector(Binary::Add, ty, first, a),
            _ => {}
        }
        let second = self.ir.vector(op, ty, b, a);
        if op == Binary::Min {
            return self.ir.vector(Binary::Or, ty, first, second);
        }
        let (both, is_nan) =
            (self.ir.vector(Binary::And, ty, first, second), self.ir.compare(Condition::Unordered, ty, a, b));
        let nan = self.ir.constant(Width::of(ty), u64::MAX);
        self.ir.select(Width::of(ty), is_nan, nan, both)
    }

    /// Whether the high halves of wide elements are known to be zero.
    fn is_short(&self, vector: Value) -> bool {
        match self.ir.origin(vector) {
            Some((Op::Vector(Binary::And, _), &[a, b])) => self.is_short_constant(a) || self.is_short_constant(b),
            Some((Op::ShiftBy(Binary::Ushr, Width::Wide, 32..), _)) => true,
            _ => self.is_short_constant(vector),
        }
    }

    fn is_short_constant(&self, vector: Value) -> bool {
        let is_wide = matches!(self.ir.origin(vector), Some((Op::Splat(Width::Wide), _)));
        is_wide && self.ir.constant_of(vector).is_some_and(|constant| u32::try_from(constant).is_ok())
    }

    pub fn multiply(&mut self, ty: Type, a: Value, b: Value) -> Value {
        let (a, b) = if self.ir.constant_of(a).is_some() { (b, a) } else { (a, b) };
        if let Some(factor @ 1..) = self.ir.constant_of(b).filter(|factor| factor.count_ones() == 1) {
            return self.shift_by(Binary::Shl, ty, a, factor.ilog2() as u8);
        }
        let isa = self.target.isa;
        if ty == Type::I32 || isa == Isa::Portable || isa == Isa::Avx512 && !(self.is_short(a) && self.is_short(b)) {
            return self.ir.vector(Binary::Mul, ty, a, b);
        }
        let mut cross = self.ir.constant(Width::Wide, 0);
        for (long, other) in [(a, b), (b, a)] {
            if !self.is_short(long) {
                let high = self.shift_by(Binary::Ushr, ty, long, 32);
                let product = self.ir.vector(Binary::MulHalves, ty, high, other);
                cross = self.ir.vector(Binary::Add, ty, cross, product);
            }
        }
        let (low, cross) = (self.ir.vector(Binary::MulHalves, ty, a, b), self.shift_by(Binary::Shl, ty, cross, 32));
        self.ir.vector(Binary::Add, ty, low, cross)
    }

    /// The count is an `int`, whatever the type.
    fn shift(&mut self, op: Binary, ty: Type, a: &Val, count: &Val) -> Val {
        let count = self.binary_with(BinaryOp::And, Type::I32, count, (bit_count(ty) - 1).into());
        let constant = self.integer_of(&count);
        if op == Binary::Rotl && (self.target.isa != Isa::Avx512 || a.is_uniform() && count.is_uniform()) {
            let back = self.unary(UnaryOp::Neg, Type::I32, &count);
            let (high, low) = (self.shift(Binary::Shl, ty, a, &count), self.shift(Binary::Ushr, ty, a, &back));
            return self.binary(BinaryOp::Or, ty, &high, &low);
        }
        if let (&Val::Scalar(a), &Val::Scalar(count)) = (a, &count) {
            let a = if (op, ty) == (Binary::Ushr, Type::I32) {
                self.ir.scalar_with(Binary::And, a, u32::MAX.into())
            } else {
                a
            };
            let shifted = self.ir.scalar(op, a, count);
            return self.wrapped(ty, shifted);
        }
        if let Some(count) = constant {
            return Val::Lanes(self.map(ty, [a], |this, [a]| this.shift_by(op, ty, a, count as u8)));
        }
        let count = self.convert(Type::I32, ty, &count);
        Val::Lanes(self.map(ty, [a, &count], |this, [a, count]| {
            this.shift_with(op, ty, a, |this, op, a| this.ir.vector(op, ty, a, count))
        }))
    }

    pub fn shift_by(&mut self, op: Binary, ty: Type, a: Value, count: u8) -> Value {
        if count == 0 || self.ir.constant_of(a) == Some(0) {
            return a;
        }
        self.shift_with(op, ty, a, |this, op, a| this.ir.pure(Op::ShiftBy(op, Width::of(ty), count), &[a]))
    }

    /// AVX2 cannot keep the sign of wide elements, so that is spread from where the shift has put it.
    fn shift_with(
        &mut self,
        op: Binary,
        ty: Type,
        a: Value,
        shift: impl Fn(&mut Self, Binary, Value) -> Value,
    ) -> Value {
        if (op, ty, self.target.isa) != (Binary::Shr, Type::I64, Isa::Avx2) {
            return shift(self, op, a);
        }
        let sign = self.ir.constant(Width::Wide, sign_bit(ty));
        let (shifted, sign) = (shift(self, Binary::Ushr, a), shift(self, Binary::Ushr, sign));
        let flipped = self.ir.vector(Binary::Xor, ty, shifted, sign);
        self.ir.vector(Binary::Sub, ty, flipped, sign)
    }
}
