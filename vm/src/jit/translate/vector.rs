//! The pure operations on 128-bit vectors. Lane by lane they give the bits of those on scalars.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, Value, types};
use smallvec::{SmallVec, smallvec};

use super::Translator;
use super::arithmetic::conditions;
use crate::bytecode::{BinaryOp, UnaryOp};
use crate::jit::loops::{BYTE_LANES, Origin};
use crate::{NAN_F32, NAN_F64, Scalar, Type};

/// A value in two or four iterations. Four wide values take two registers; narrow values come four at a time,
/// and bytes that are only moved sixteen.
pub(super) type Vector = SmallVec<[Value; 2]>;

pub(super) fn vector_type(ty: Type) -> clif::Type {
    [types::I32X4, types::I64X2, types::F32X4, types::F64X2][ty as usize]
}

fn parts(ty: Type, lanes: u32) -> usize {
    if ty.is_wide() { lanes as usize / 2 } else { 1 }
}

impl Translator<'_> {
    pub(super) fn splat(&mut self, ty: Type, value: Value, lanes: u32) -> Vector {
        if lanes == BYTE_LANES {
            let byte = self.b.ins().ireduce(types::I8, value);
            return smallvec![self.b.ins().splat(types::I8X16, byte)];
        }
        smallvec![self.b.ins().splat(vector_type(ty), value); parts(ty, lanes)]
    }

    fn splat_bits(&mut self, ty: Type, bits: u64) -> Value {
        let value = self.constant(ty, bits);
        self.b.ins().splat(vector_type(ty), value)
    }

    /// The integers `first`, `first + step` and so on.
    pub(super) fn ramp(&mut self, ty: Type, first: Value, step: Value, lanes: u32) -> Vector {
        let (kind, first) = (vector_type(ty), self.b.ins().splat(vector_type(ty), first));
        let part = |part: usize| {
            let mut offsets = self.splat_bits(ty, 0);
            for lane in 0..kind.lane_count() {
                let offset = self.b.ins().imul_imm_u(step, i64::from(part as u32 * kind.lane_count() + lane));
                offsets = self.b.ins().insertlane(offsets, offset, lane as u8);
            }
            self.b.ins().iadd(first, offsets)
        };
        (0..parts(ty, lanes)).map(part).collect()
    }

    pub(super) fn load_lanes(&mut self, scalar: Scalar, address: Value, offset: i32, lanes: u32) -> Vector {
        let (ty, area) = (scalar.slot_type(), self.areas.elements);
        if lanes == BYTE_LANES {
            return smallvec![self.b.ins().load(types::I8X16, area, address, offset)];
        }
        if scalar.size() == 1 {
            let packed = self.b.ins().load(types::I32, area, address, offset);
            let packed = self.b.ins().scalar_to_vector(types::I32X4, packed);
            let bytes = self.cast(types::I8X16, packed);
            let halves = self.b.ins().uwiden_low(bytes);
            return smallvec![self.b.ins().uwiden_low(halves)];
        }
        let part = |part| self.b.ins().load(vector_type(ty), area, address, offset + 16 * part as i32);
        (0..parts(ty, lanes)).map(part).collect()
    }

    pub(super) fn store_lanes(&mut self, scalar: Scalar, address: Value, offset: i32, vector: &Vector, lanes: u32) {
        if scalar.size() == 1 && lanes != BYTE_LANES {
            let bytes = self.shuffle(types::I32X4, vector[0], vector[0], |byte| byte % 4 * 4);
            let packed = self.b.ins().extractlane(bytes, 0);
            self.b.ins().store(self.areas.elements, packed, address, offset);
            return;
        }
        for (part, value) in (0..).zip(vector) {
            self.b.ins().store(self.areas.elements, *value, address, offset + 16 * part);
        }
    }

    /// Any operation with a result of type `ty`, but a shift or a division of integers.
    pub(super) fn compute_lanes(&mut self, origin: Origin, ty: Type, operands: &[Vector]) -> Vector {
        match (origin, operands) {
            (Origin::Convert(from), [a]) => self.convert_lanes(from, ty, a),
            (Origin::Unary(UnaryOp::Not, of), [a]) => {
                let zero = smallvec![self.splat_bits(of, 0); a.len()];
                self.compare_lanes(BinaryOp::Eq, of, a, &zero)
            }
            (Origin::Unary(op, of), [a]) => a.iter().map(|a| self.unary_lanes(op, of, *a)).collect(),
            (Origin::Binary(op, of), [a, b]) if op.is_comparison() => self.compare_lanes(op, of, a, b),
            (Origin::Binary(op, of), [a, b]) => a.iter().zip(b).map(|(a, b)| self.binary(op, of, *a, *b)).collect(),
            (Origin::Fma, [a, b, c]) => (0..a.len()).map(|part| self.b.ins().fma(a[part], b[part], c[part])).collect(),
            (Origin::Select, [condition, a, b]) => self.select_lanes(ty, condition[0], a, b),
            _ => unreachable!("{origin:?} has no form for vectors"),
        }
    }

    fn unary_lanes(&mut self, op: UnaryOp, ty: Type, a: Value) -> Value {
        let bits = ty.reinterpreted();
        match op {
            UnaryOp::FromBits => self.cast(vector_type(bits), a),
            UnaryOp::ToBits => {
                let is_nan = self.b.ins().fcmp(FloatCC::Unordered, a, a);
                let nan = self.splat_bits(bits, if ty.is_wide() { NAN_F64 } else { NAN_F32.into() });
                let a = self.cast(vector_type(bits), a);
                self.b.ins().bitselect(is_nan, nan, a)
            }
            UnaryOp::Round => {
                let sign = self.splat_bits(ty, if ty.is_wide() { 1 << 63 } else { 1 << 31 });
                let almost_half = self.splat_bits(ty, super::arithmetic::almost_half(ty));
                let almost_half = self.b.ins().bitselect(sign, a, almost_half);
                let sum = self.b.ins().fadd(a, almost_half);
                self.b.ins().trunc(sum)
            }
            _ => self.unary(op, ty, a),
        }
    }

    /// Gives 0 or 1 in each lane, by negating a mask, which [`Self::select_lanes`] then finds again.
    fn compare_lanes(&mut self, op: BinaryOp, ty: Type, a: &Vector, b: &Vector) -> Vector {
        let (integer, floating) = conditions(op);
        let compare = |(a, b): (&Value, &Value)| match ty.is_integer() {
            true => self.b.ins().icmp(integer, *a, *b),
            false => self.b.ins().fcmp(floating, *a, *b),
        };
        let masks: Vector = a.iter().zip(b).map(compare).collect();
        let mask = if ty.is_wide() { self.low_halves(&masks) } else { masks[0] };
        let truth = self.b.ins().ineg(mask);
        self.masks.insert(truth, masks);
        smallvec![truth]
    }

    fn select_lanes(&mut self, ty: Type, condition: Value, a: &Vector, b: &Vector) -> Vector {
        let mut masks = self.masks.get(&condition).cloned().unwrap_or_else(|| {
            let zero = self.splat_bits(Type::I32, 0);
            smallvec![self.b.ins().icmp(IntCC::NotEqual, condition, zero)]
        });
        if masks.len() > a.len() {
            masks = smallvec![self.low_halves(&masks)];
        } else if ty.is_wide() && self.b.func.dfg.value_type(masks[0]) == types::I32X4 {
            masks = smallvec![self.b.ins().swiden_low(masks[0]), self.b.ins().swiden_high(masks[0])];
        }
        let choose = |part: usize| {
            let mask = self.cast(vector_type(ty), masks[part]);
            self.b.ins().bitselect(mask, a[part], b[part])
        };
        (0..a.len()).map(choose).collect()
    }

    pub(super) fn shift_lanes(&mut self, op: BinaryOp, a: &Vector, by: Value) -> Vector {
        let shift = |&a: &Value| {
            if op != BinaryOp::Rotl {
                return self.binary(op, Type::I32, a, by);
            }
            let back = self.b.ins().ineg(by);
            let (high, low) = (self.b.ins().ishl(a, by), self.b.ins().ushr(a, back));
            self.b.ins().bor(high, low)
        };
        a.iter().map(shift).collect()
    }

    /// Divides narrow integers by a constant above 1: their magnitudes times its rounded-up reciprocal, then the sign.
    pub(super) fn divide_lanes(&mut self, op: BinaryOp, a: &Vector, divisor: u32) -> Vector {
        let magnitude = self.b.ins().iabs(a[0]);
        let quotient = if divisor.is_power_of_two() {
            self.b.ins().ushr_imm_u(magnitude, i64::from(divisor.ilog2()))
        } else {
            // The factor is below 2³² and too large by less than 1, which a magnitude of at most 2³¹ cannot make felt.
            let shift = 32 + divisor.ilog2();
            let factor = self.splat_bits(Type::I32, (1u64 << shift).div_ceil(divisor.into()));
            let low = (self.b.ins().uwiden_low(magnitude), self.b.ins().uwiden_low(factor));
            let high = (self.b.ins().uwiden_high(magnitude), self.b.ins().uwiden_high(factor));
            let halves = [low, high].map(|(magnitude, factor)| {
                let product = self.b.ins().imul(magnitude, factor);
                self.b.ins().ushr_imm_u(product, i64::from(shift))
            });
            self.low_halves(&halves)
        };
        let sign = self.b.ins().sshr_imm_u(a[0], 31);
        let flipped = self.b.ins().bxor(quotient, sign);
        let quotient = self.b.ins().isub(flipped, sign);
        if op == BinaryOp::Div {
            return smallvec![quotient];
        }
        let divisor = self.splat_bits(Type::I32, divisor.into());
        let multiple = self.b.ins().imul(quotient, divisor);
        smallvec![self.b.ins().isub(a[0], multiple)]
    }

    fn convert_lanes(&mut self, from: Type, to: Type, a: &Vector) -> Vector {
        let target = vector_type(to);
        match (from, to) {
            (Type::I32, Type::I64) => smallvec![self.b.ins().swiden_low(a[0]), self.b.ins().swiden_high(a[0])],
            (Type::I32, Type::F32) => smallvec![self.b.ins().fcvt_from_sint(target, a[0])],
            (Type::F32, Type::I32) => smallvec![self.b.ins().fcvt_to_sint_sat(target, a[0])],
            (Type::I64, Type::I32) => smallvec![self.low_halves(a)],
            (_, Type::F64) => {
                let upper = self.shuffle(vector_type(from), a[0], a[0], |byte| 8 + byte % 8);
                let widen = |half| {
                    if from == Type::F32 {
                        return self.b.ins().fvpromote_low(half);
                    }
                    let half = self.b.ins().swiden_low(half);
                    self.b.ins().fcvt_from_sint(target, half)
                };
                [a[0], upper].map(widen).into()
            }
            (_, Type::F32) => {
                let [low, high] = [a[0], a[1]].map(|half| self.b.ins().fvdemote(half));
                smallvec![self.shuffle(target, low, high, |byte| byte / 8 * 16 + byte % 8)]
            }
            // Cranelift has no general form of this conversion for x86-64.
            _ => {
                let mut result = self.splat_bits(to, 0);
                for lane in 0..4 {
                    let value = self.b.ins().extractlane(a[usize::from(lane / 2)], lane % 2);
                    let value = self.convert(from, to, value);
                    result = self.b.ins().insertlane(result, value, lane);
                }
                smallvec![result]
            }
        }
    }

    /// The low 32 bits of four wide integers, or of two, twice.
    fn low_halves(&mut self, wide: &[Value]) -> Value {
        self.shuffle(types::I32X4, wide[0], wide[wide.len() - 1], |byte| byte / 4 * 8 + byte % 4)
    }

    /// A vector whose bytes come from these places in `a` followed by `b`.
    fn shuffle(&mut self, kind: clif::Type, a: Value, b: Value, place: impl Fn(usize) -> usize) -> Value {
        let places: [u8; 16] = std::array::from_fn(|byte| place(byte) as u8);
        let places = self.b.func.dfg.immediates.push(places[..].into());
        let (a, b) = (self.cast(types::I8X16, a), self.cast(types::I8X16, b));
        let bytes = self.b.ins().shuffle(a, b, places);
        self.cast(kind, bytes)
    }

    fn cast(&mut self, kind: clif::Type, value: Value) -> Value {
        if self.b.func.dfg.value_type(value) == kind {
            return value;
        }
        self.b.ins().bitcast(kind, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }
}
