//! Conversions between the types. Where the target has no instruction, they go through the bits of a `double` so large
//! that its last place is 1.

use super::ValueBuilder;
use super::arithmetic::{floating, sign_bit};
use super::{Parts, Val};
use crate::Type::{self, F32, F64, I32, I64};
use crate::simd::ir::{Binary, Condition, Op, Unary, Value, Width};
use crate::simd::target::Isa;

/// The bits of 2⁵². A whole number below that can be put into them, or added to it and read from them.
pub(super) const TWO_TO_52: u64 = 0x4330_0000_0000_0000;
/// The bits of 1.5 · 2⁵², which likewise takes negative numbers.
const SIGNED_ROUNDER: u64 = 0x4338_0000_0000_0000;
/// The bits of 2⁸⁴, whose last place is 2³².
const TWO_TO_84: u64 = 0x4530_0000_0000_0000;
const LOW_HALF: u64 = u32::MAX as u64;

impl ValueBuilder {
    pub fn convert(&mut self, from: Type, to: Type, a: &Val) -> Val {
        let parts = match (from, to, a) {
            (I32, I32, _) | (I64, I64, _) | (F32, F32, _) | (F64, F64, _) | (I32, I64, Val::Scalar(_)) => {
                return a.clone();
            }
            (I64, I32, &Val::Scalar(scalar)) => return Val::Scalar(self.ir.extend(scalar)),
            (I32, I64, Val::Flag(_)) => self.parts(a, I64),
            (I32, I64 | F64, _) | (F32, F64, _) => self.widen(from, to, a),
            (I64, I32, _) | (F64, F32, _) => {
                let parts = self.parts(a, from);
                self.narrow(from, to, &parts)
            }
            (I32, F32, _) => self.map(from, [a], |this, [a]| this.ir.pure(Op::Unary(Unary::ToFloat, I32), &[a])),
            (I64, F64, _) => self.map(from, [a], |this, [a]| this.long_to_double(a)),
            (I64, F32, _) => {
                let doubles = self.map(from, [a], |this, [a]| {
                    let fitting = this.round_to_odd(a);
                    this.long_to_double(fitting)
                });
                self.narrow(F64, F32, &doubles)
            }
            (F32, I32, _) | (F64, I64, _) => self.map(from, [a], |this, [a]| this.saturate(from, a)),
            (F32, I64, _) => {
                let doubles = self.convert(F32, F64, a);
                return self.convert(F64, I64, &doubles);
            }
            (F64, I32, _) => {
                let clamped = self.map(from, [a], |this, [a]| {
                    let number = this.zero_for_nan(F64, a, a);
                    let number = this.ir.vector_with(Binary::Min, F64, number, floating(F64, i32::MAX.into()));
                    this.ir.vector_with(Binary::Max, F64, number, floating(F64, i32::MIN.into()))
                });
                self.doubles_to_ints(&clamped)
            }
        };
        self.result(to, &[a], parts)
    }

    fn widen(&mut self, from: Type, to: Type, a: &Val) -> Parts {
        let parts = self.parts(a, from);
        parts.into_iter().flat_map(|part| self.ir.widen(from, to, part)).collect()
    }

    fn narrow(&mut self, from: Type, to: Type, parts: &[Value]) -> Parts {
        parts.chunks(2).map(|pair| self.ir.narrow(from, to, pair[0], pair[1])).collect()
    }

    /// Toward zero, for values that then fit. 2³¹ gives the least `int`.
    pub fn doubles_to_ints(&mut self, doubles: &[Value]) -> Parts {
        if self.target.isa != Isa::Portable {
            return self.narrow(F64, I32, doubles);
        }
        let in_low_bits = |double: &Value| {
            let whole = self.ir.pure(Op::Unary(Unary::Trunc, F64), &[*double]);
            self.ir.vector_with(Binary::Add, F64, whole, SIGNED_ROUNDER)
        };
        let longs: Parts = doubles.iter().map(in_low_bits).collect();
        self.narrow(I64, I32, &longs)
    }

    pub fn long_to_double(&mut self, long: Value) -> Value {
        if self.target.isa == Isa::Avx512 {
            return self.ir.pure(Op::Unary(Unary::ToFloat, I64), &[long]);
        }
        // Each half is exact, so only their sum is rounded. The high one is made positive by flipping its sign.
        let low = self.ir.vector_with(Binary::And, I64, long, LOW_HALF);
        let low = self.ir.vector_with(Binary::Or, I64, low, TWO_TO_52);
        let high = self.shift_by(Binary::Ushr, I64, long, 32);
        let high = self.ir.vector_with(Binary::Xor, I64, high, TWO_TO_84 | sign_bit(I32));
        let excess = f64::from_bits(TWO_TO_84 | sign_bit(I32)) + f64::from_bits(TWO_TO_52);
        let high = self.ir.vector_with(Binary::Sub, F64, high, excess.to_bits());
        self.ir.vector(Binary::Add, F64, high, low)
    }

    /// Folds the bits that a `double` has no room for into the lowest that it has, so that going through one to a
    /// `float` rounds only once.
    fn round_to_odd(&mut self, long: Value) -> Value {
        const LOST: u64 = 0x7FF;
        let lost = self.ir.vector_with(Binary::And, I64, long, LOST);
        let carry = self.ir.vector_with(Binary::Add, I64, lost, LOST);
        let odd = self.ir.vector(Binary::Or, I64, long, carry);
        let odd = self.ir.vector_with(Binary::And, I64, odd, !LOST);
        let (raised, limit) =
            (self.ir.vector_with(Binary::Add, I64, long, 1 << 53), self.ir.constant(Width::Wide, 1 << 54));
        let fits = self.ir.compare(Condition::Below, I64, raised, limit);
        self.ir.select(Width::Wide, fits, long, odd)
    }

    /// Toward zero, for values that then fit.
    pub fn double_to_long(&mut self, double: Value) -> Value {
        if self.target.isa == Isa::Avx512 {
            return self.ir.pure(Op::Unary(Unary::ToInteger, F64), &[double]);
        }
        const HALF: f64 = (1_u64 << 32) as f64;
        let whole = self.ir.pure(Op::Unary(Unary::Trunc, F64), &[double]);
        let high = self.ir.vector_with(Binary::Mul, F64, whole, HALF.recip().to_bits());
        let high = self.ir.pure(Op::Unary(Unary::Floor, F64), &[high]);
        let taken = self.ir.vector_with(Binary::Mul, F64, high, HALF.to_bits());
        let low = self.ir.vector(Binary::Sub, F64, whole, taken);
        let [high, low] = [high, low].map(|half| self.ir.vector_with(Binary::Add, F64, half, SIGNED_ROUNDER));
        let (high, low) =
            (self.shift_by(Binary::Shl, I64, high, 32), self.ir.vector_with(Binary::And, I64, low, LOW_HALF));
        self.ir.vector(Binary::Or, I64, high, low)
    }

    /// To the integer type of the same width.
    fn saturate(&mut self, ty: Type, a: Value) -> Value {
        let (width, limit) = (Width::of(ty), sign_bit(ty) as f64);
        let raw = match ty {
            F32 => self.ir.pure(Op::Unary(Unary::ToInteger, F32), &[a]),
            _ => {
                let not_too_low = self.ir.vector_with(Binary::Max, ty, a, floating(ty, -limit));
                self.double_to_long(not_too_low)
            }
        };
        let (limit, greatest) =
            (self.ir.constant(width, floating(ty, limit)), self.ir.constant(width, sign_bit(ty) - 1));
        let is_too_high = self.ir.compare(Condition::Ge, ty, a, limit);
        let saturated = self.ir.select(width, is_too_high, greatest, raw);
        self.zero_for_nan(ty, a, saturated)
    }

    /// `value`, but zero where `tested` is a NaN.
    fn zero_for_nan(&mut self, ty: Type, tested: Value, value: Value) -> Value {
        let (is_number, zero) =
            (self.ir.compare(Condition::Eq, ty, tested, tested), self.ir.constant(Width::of(ty), 0));
        self.ir.select(Width::of(ty), is_number, value, zero)
    }
}
