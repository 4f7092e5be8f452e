//! Arithmetic on four values at once. Those of 64 bits take two vectors. What SIMD lacks is done lane by lane.

use cmm_vm::bytecode::{BinaryOp, UnaryOp};
use cmm_vm::{NAN_F32, NAN_F64, Type};
use wasm_encoder::{Function, Instruction as Op, ValType};

use super::arithmetic::{Writer as Scalar, by_type, comparison};
use super::code::{Body, Shorthand, Sink};

/// Shuffles of two vectors: the low 32 bits of each 64, the low halves of both, and the high half of the first.
const LOW_WORDS: [u8; 16] = [0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27];
const LOW_HALVES: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23];
const HIGH_HALF: [u8; 16] = [8, 9, 10, 11, 12, 13, 14, 15, 8, 9, 10, 11, 12, 13, 14, 15];

/// A value in each lane. A mask is one of `i32` whose lanes have all bits or none.
#[derive(Clone, Copy)]
pub(super) enum Vector {
    /// In this local, and for 64 bits in the next too.
    Locals(Type, u32),
    Constant(Type, u64),
}

pub(super) fn is_comparison(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge)
}

pub(super) fn halves(ty: Type) -> std::ops::Range<u32> {
    0..1 + u32::from(ty.is_wide())
}

impl Vector {
    pub fn ty(self) -> Type {
        let (Vector::Locals(ty, _) | Vector::Constant(ty, _)) = self;
        ty
    }

    /// The same bits.
    pub fn retyped(self, ty: Type) -> Vector {
        match self {
            Vector::Locals(_, first) => Vector::Locals(ty, first),
            Vector::Constant(_, bits) => Vector::Constant(ty, bits),
        }
    }

    pub fn push<'s, 'c>(self, code: &'s mut Sink<'c>, half: u32) -> &'s mut Sink<'c> {
        match self {
            Vector::Locals(_, first) => code.local_get(first + half),
            Vector::Constant(ty, bits) => {
                let bits = u128::from(if ty.is_wide() { bits } else { bits << 32 | u64::from(bits as u32) });
                code.v128_const((bits << 64 | bits) as i128)
            }
        }
    }

    pub fn push_lane<'s, 'c>(self, code: &'s mut Sink<'c>, lane: u8) -> &'s mut Sink<'c> {
        match self {
            Vector::Constant(ty, bits) => code.constant(ty, bits),
            Vector::Locals(Type::I32, first) => code.local_get(first).i32x4_extract_lane(lane),
            Vector::Locals(Type::F32, first) => code.local_get(first).f32x4_extract_lane(lane),
            Vector::Locals(Type::I64, first) => {
                code.local_get(first + u32::from(lane / 2)).i64x2_extract_lane(lane % 2)
            }
            Vector::Locals(Type::F64, first) => {
                code.local_get(first + u32::from(lane / 2)).f64x2_extract_lane(lane % 2)
            }
        }
    }

    /// For a mask: the part that suits one half of a vector of this type.
    fn push_widened<'s, 'c>(self, code: &'s mut Sink<'c>, ty: Type, half: u32) -> &'s mut Sink<'c> {
        match (ty.is_wide(), half) {
            (false, _) => self.push(code, 0),
            (true, 0) => self.push(code, 0).i64x2_extend_low_i32x4_s(),
            (true, _) => self.push(code, 0).i64x2_extend_high_i32x4_s(),
        }
    }
}

impl Body {
    fn new_vector(&mut self, ty: Type) -> Vector {
        let first = self.new_local(ValType::V128);
        if ty.is_wide() {
            self.new_local(ValType::V128);
        }
        Vector::Locals(ty, first)
    }

    /// A new vector. `write` leaves each of its halves on the stack.
    fn build(&mut self, ty: Type, mut write: impl FnMut(&mut Function, u32)) -> Vector {
        let result = self.new_vector(ty);
        let Vector::Locals(_, first) = result else { unreachable!("a new vector is in locals") };
        for half in halves(ty) {
            write(&mut self.function, half);
            self.sink().local_set(first + half);
        }
        result
    }

    pub fn by_half(&mut self, ty: Type, write: impl Fn(&mut Sink<'_>, u32)) -> Vector {
        self.build(ty, |function, half| write(&mut function.instructions(), half))
    }

    /// `write` leaves each lane's scalar on the stack.
    pub fn by_lane(&mut self, ty: Type, write: impl Fn(&mut Function, u8)) -> Vector {
        let width = if ty.is_wide() { 2 } else { 4 };
        self.build(ty, |function, half| {
            write(function, half as u8 * width);
            function.instruction(&by_type!(ty, I32x4Splat I64x2Splat F32x4Splat F64x2Splat));
            for lane in 1..width {
                write(function, half as u8 * width + lane);
                function.instruction(&match ty {
                    Type::I32 => Op::I32x4ReplaceLane(lane),
                    Type::I64 => Op::I64x2ReplaceLane(lane),
                    Type::F32 => Op::F32x4ReplaceLane(lane),
                    Type::F64 => Op::F64x2ReplaceLane(lane),
                });
            }
        })
    }

    fn apply(&mut self, op: &Op<'_>, operands: &[Vector]) -> Vector {
        self.build(operands[0].ty(), |function, half| {
            operands.iter().for_each(|operand| _ = operand.push(&mut function.instructions(), half));
            function.instruction(op);
        })
    }

    pub fn splat(&mut self, ty: Type, push: impl Fn(&mut Sink<'_>)) -> Vector {
        self.build(ty, |function, _| {
            push(&mut function.instructions());
            function.instruction(&by_type!(ty, I32x4Splat I64x2Splat F32x4Splat F64x2Splat));
        })
    }

    pub fn copy(&mut self, value: Vector) -> Vector {
        self.apply(&Op::Nop, &[value])
    }

    /// With a mask, the other lanes keep their values.
    pub fn assign(&mut self, target: Vector, value: Vector, mask: Option<Vector>) {
        let Vector::Locals(ty, first) = target else { unreachable!("variables are in locals") };
        for half in halves(ty) {
            let code = &mut self.sink();
            value.push(code, half);
            if let Some(mask) = mask {
                mask.push_widened(target.push(code, half), ty, half).v128_bitselect();
            }
            code.local_set(first + half);
        }
    }

    pub fn select(&mut self, mask: Vector, a: Vector, b: Vector) -> Vector {
        self.by_half(a.ty(), |code, half| {
            _ = mask.push_widened(b.push(a.push(code, half), half), a.ty(), half).v128_bitselect()
        })
    }

    /// Gives a mask.
    pub fn compare(&mut self, op: BinaryOp, a: Vector, b: Vector) -> Vector {
        let mask = self.apply(&comparison(op, a.ty()), &[a, b]);
        if a.ty().is_wide() { self.convert(Type::I32, mask.retyped(Type::I64)) } else { mask.retyped(Type::I32) }
    }

    pub fn unary(&mut self, op: UnaryOp, a: Vector) -> Vector {
        let ty = a.ty();
        let plain = match op {
            UnaryOp::Neg => by_type!(ty, I32x4Neg I64x2Neg F32x4Neg F64x2Neg),
            UnaryOp::Abs => by_type!(ty, I32x4Abs I64x2Abs F32x4Abs F64x2Abs),
            UnaryOp::Sqrt => by_type!(ty, F32x4Sqrt F64x2Sqrt),
            UnaryOp::Floor => by_type!(ty, F32x4Floor F64x2Floor),
            UnaryOp::Ceil => by_type!(ty, F32x4Ceil F64x2Ceil),
            UnaryOp::Trunc => by_type!(ty, F32x4Trunc F64x2Trunc),
            UnaryOp::FromBits => return a.retyped(ty.reinterpreted()),
            UnaryOp::ToBits => {
                let is_number = self.apply(&by_type!(ty, F32x4Eq F64x2Eq), &[a, a]);
                let nan = Vector::Constant(ty, if ty.is_wide() { NAN_F64 } else { NAN_F32.into() });
                return self.apply(&Op::V128Bitselect, &[a, nan, is_number]).retyped(ty.reinterpreted());
            }
            UnaryOp::Not => {
                let is_zero = self.compare(BinaryOp::Eq, a, Vector::Constant(ty, 0));
                return self.unary(UnaryOp::Neg, is_zero);
            }
            UnaryOp::Clz | UnaryOp::Popcount | UnaryOp::Round => {
                return self.by_lane(if op == UnaryOp::Round { ty } else { Type::I32 }, |function, lane| {
                    Scalar(function).unary(op, ty, &|code| _ = a.push_lane(code, lane));
                });
            }
        };
        self.apply(&plain, &[a])
    }

    /// It is no comparison, and no lane of an integer divisor is zero.
    pub fn binary(&mut self, op: BinaryOp, a: Vector, b: Vector) -> Vector {
        let ty = a.ty();
        let plain = match (op, b) {
            (BinaryOp::Add, _) => by_type!(ty, I32x4Add I64x2Add F32x4Add F64x2Add),
            (BinaryOp::Sub, _) => by_type!(ty, I32x4Sub I64x2Sub F32x4Sub F64x2Sub),
            (BinaryOp::Mul, _) => by_type!(ty, I32x4Mul I64x2Mul F32x4Mul F64x2Mul),
            (BinaryOp::Div, _) if !ty.is_integer() => by_type!(ty, F32x4Div F64x2Div),
            (BinaryOp::Min, _) if !ty.is_integer() => by_type!(ty, F32x4Min F64x2Min),
            (BinaryOp::Max, _) if !ty.is_integer() => by_type!(ty, F32x4Max F64x2Max),
            (BinaryOp::Min, _) if ty == Type::I32 => Op::I32x4MinS,
            (BinaryOp::Max, _) if ty == Type::I32 => Op::I32x4MaxS,
            (BinaryOp::And, _) => Op::V128And,
            (BinaryOp::Or, _) => Op::V128Or,
            (BinaryOp::Xor, _) => Op::V128Xor,
            (BinaryOp::Shl, Vector::Constant(_, count)) => {
                return self.shift(&by_type!(ty, I32x4Shl I64x2Shl), a, count);
            }
            (BinaryOp::Shr, Vector::Constant(_, count)) => {
                return self.shift(&by_type!(ty, I32x4ShrS I64x2ShrS), a, count);
            }
            (BinaryOp::Ushr, Vector::Constant(_, count)) => {
                return self.shift(&by_type!(ty, I32x4ShrU I64x2ShrU), a, count);
            }
            (BinaryOp::Rotl, Vector::Constant(_, count)) => {
                let left = self.shift(&by_type!(ty, I32x4Shl I64x2Shl), a, count);
                let right = self.shift(&by_type!(ty, I32x4ShrU I64x2ShrU), a, count.wrapping_neg());
                return self.binary(BinaryOp::Or, left, right);
            }
            _ => {
                let may_be_minus_one = !matches!(b, Vector::Constant(_, bits) if bits != ty.canonical(u64::MAX));
                return self.by_lane(ty, |function, lane| {
                    let [a, b] = [a, b].map(|operand| move |code: &mut Sink<'_>| _ = operand.push_lane(code, lane));
                    Scalar(function).binary(op, ty, [&a, &b], may_be_minus_one);
                });
            }
        };
        self.apply(&plain, &[a, b])
    }

    fn shift(&mut self, op: &Op<'_>, a: Vector, count: u64) -> Vector {
        self.build(a.ty(), |function, half| {
            a.push(&mut function.instructions(), half).word(count as u32);
            function.instruction(op);
        })
    }

    pub fn fma(&mut self, operands: [Vector; 3], has_fused_madd: bool) -> Vector {
        let ty = operands[0].ty();
        if has_fused_madd {
            return self.apply(&by_type!(ty, F32x4RelaxedMadd F64x2RelaxedMadd), &operands);
        }
        self.by_lane(ty, |function, lane| {
            let [a, b, c] = operands.map(|operand| move |code: &mut Sink<'_>| _ = operand.push_lane(code, lane));
            Scalar(function).fma(ty, [&a, &b, &c], false);
        })
    }

    pub fn convert(&mut self, to: Type, a: Vector) -> Vector {
        let in_low_lanes = |code: &mut Sink<'_>, half| match half {
            0 => _ = a.push(code, 0),
            _ => _ = a.push(a.push(code, 0), 0).i8x16_shuffle(HIGH_HALF),
        };
        match (a.ty(), to) {
            (Type::I32, Type::F32) => self.apply(&Op::F32x4ConvertI32x4S, &[a]).retyped(to),
            (Type::F32, Type::I32) => self.apply(&Op::I32x4TruncSatF32x4S, &[a]).retyped(to),
            (Type::I32, Type::I64) => self.by_half(to, |code, half| _ = a.push_widened(code, to, half)),
            (Type::I64, Type::I32) => {
                self.by_half(to, |code, _| _ = a.push(a.push(code, 0), 1).i8x16_shuffle(LOW_WORDS))
            }
            (Type::I32, Type::F64) => self.by_half(to, |code, half| {
                in_low_lanes(code, half);
                code.f64x2_convert_low_i32x4_s();
            }),
            (Type::F32, Type::F64) => self.by_half(to, |code, half| {
                in_low_lanes(code, half);
                code.f64x2_promote_low_f32x4();
            }),
            (Type::F64, Type::F32) => self.by_half(to, |code, _| {
                a.push(a.push(code, 0).f32x4_demote_f64x2_zero(), 1)
                    .f32x4_demote_f64x2_zero()
                    .i8x16_shuffle(LOW_HALVES);
            }),
            (from, _) => self.by_lane(to, |function, lane| {
                Scalar(function).convert(from, to, &|code| _ = a.push_lane(code, lane));
            }),
        }
    }
}
