//! The pure instructions, as [`cmm_vm::arithmetic`] defines them. Each leaves its result on the stack.

use cmm_vm::bytecode::{BinaryOp, UnaryOp};
use cmm_vm::{NAN_F32, NAN_F64, Type};
use wasm_encoder::{BlockType, Instruction as Op};

use super::code::{Shorthand, Sink, value_type};
use super::helper::Helper;

/// Pushes an operand, which may be done several times.
pub(super) type Push<'a> = &'a dyn Fn(&mut Sink<'_>);

/// Picks by type, among `i32`, `i64`, `f32` and `f64`, or among the two integer or floating types.
macro_rules! by_type {
    ($ty:expr, $i32:ident $i64:ident $f32:ident $f64:ident) => {
        match $ty {
            Type::I32 => Op::$i32,
            Type::I64 => Op::$i64,
            Type::F32 => Op::$f32,
            Type::F64 => Op::$f64,
        }
    };
    ($ty:expr, $narrow:ident $wide:ident) => {
        if $ty.is_wide() { Op::$wide } else { Op::$narrow }
    };
}

pub(super) use by_type;

/// Writes instructions by their values and through a sink in turn.
pub(super) struct Writer<'a>(pub &'a mut wasm_encoder::Function);

impl Writer<'_> {
    fn op(&mut self, op: Op<'_>) -> &mut Self {
        self.0.instruction(&op);
        self
    }

    fn push(&mut self, operand: Push<'_>) -> &mut Self {
        operand(&mut self.0.instructions());
        self
    }

    fn constant(&mut self, ty: Type, bits: u64) -> &mut Self {
        self.0.instructions().constant(ty, bits);
        self
    }

    fn narrowed(&mut self, ty: Type) -> &mut Self {
        if ty.is_wide() { self.op(Op::I32WrapI64) } else { self }
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Type, a: Push<'_>) -> &mut Self {
        match op {
            UnaryOp::Neg if ty.is_integer() => self.constant(ty, 0).push(a).op(by_type!(ty, I32Sub I64Sub)),
            UnaryOp::Neg => self.push(a).op(by_type!(ty, F32Neg F64Neg)),
            UnaryOp::Abs if ty.is_integer() => {
                self.unary(UnaryOp::Neg, ty, a).push(a);
                self.push(a).constant(ty, 0).op(by_type!(ty, I32LtS I64LtS)).op(Op::Select)
            }
            UnaryOp::Abs => self.push(a).op(by_type!(ty, F32Abs F64Abs)),
            UnaryOp::Not => self.push(a).op(by_type!(ty, I32Eqz I64Eqz)),
            UnaryOp::Clz => self.push(a).op(by_type!(ty, I32Clz I64Clz)).narrowed(ty),
            UnaryOp::Popcount => self.push(a).op(by_type!(ty, I32Popcnt I64Popcnt)).narrowed(ty),
            UnaryOp::Sqrt => self.push(a).op(by_type!(ty, F32Sqrt F64Sqrt)),
            UnaryOp::Floor => self.push(a).op(by_type!(ty, F32Floor F64Floor)),
            UnaryOp::Ceil => self.push(a).op(by_type!(ty, F32Ceil F64Ceil)),
            UnaryOp::Trunc => self.push(a).op(by_type!(ty, F32Trunc F64Trunc)),
            // WebAssembly's `nearest` takes halves to even. Adding just under a half takes them, and only them, past the next.
            UnaryOp::Round => {
                let almost_half =
                    if ty.is_wide() { 0.5_f64.next_down().to_bits() } else { 0.5_f32.next_down().to_bits().into() };
                self.push(a).constant(ty, almost_half).push(a).op(by_type!(ty, F32Copysign F64Copysign));
                self.op(by_type!(ty, F32Add F64Add)).op(by_type!(ty, F32Trunc F64Trunc))
            }
            UnaryOp::ToBits => {
                self.push(a).op(by_type!(ty, I32ReinterpretF32 I64ReinterpretF64));
                self.constant(ty.reinterpreted(), if ty.is_wide() { NAN_F64 } else { NAN_F32.into() });
                self.push(a).push(a).op(by_type!(ty, F32Eq F64Eq)).op(Op::Select)
            }
            UnaryOp::FromBits => self.push(a).op(by_type!(ty, F32ReinterpretI32 F64ReinterpretI64)),
        }
    }

    /// An integer divisor has been checked for zero. It `may_be_minus_one` unless it is another constant.
    pub fn binary(&mut self, op: BinaryOp, ty: Type, [a, b]: [Push<'_>; 2], may_be_minus_one: bool) -> &mut Self {
        let plain = match op {
            BinaryOp::Add => by_type!(ty, I32Add I64Add F32Add F64Add),
            BinaryOp::Sub => by_type!(ty, I32Sub I64Sub F32Sub F64Sub),
            BinaryOp::Mul => by_type!(ty, I32Mul I64Mul F32Mul F64Mul),
            // The least integer over -1 would trap.
            BinaryOp::Div if ty.is_integer() && may_be_minus_one => {
                self.push(b).constant(ty, u64::MAX).op(by_type!(ty, I32Ne I64Ne));
                self.op(Op::If(BlockType::Result(value_type(ty)))).binary(op, ty, [a, b], false);
                return self.op(Op::Else).unary(UnaryOp::Neg, ty, a).op(Op::End);
            }
            BinaryOp::Div => by_type!(ty, I32DivS I64DivS F32Div F64Div),
            BinaryOp::Rem => by_type!(ty, I32RemS I64RemS),
            BinaryOp::Min | BinaryOp::Max if ty.is_integer() => {
                let order = if op == BinaryOp::Min { BinaryOp::Lt } else { BinaryOp::Gt };
                return self.push(a).push(b).binary(order, ty, [a, b], false).op(Op::Select);
            }
            BinaryOp::Min => by_type!(ty, F32Min F64Min),
            BinaryOp::Max => by_type!(ty, F32Max F64Max),
            BinaryOp::And => by_type!(ty, I32And I64And),
            BinaryOp::Or => by_type!(ty, I32Or I64Or),
            BinaryOp::Xor => by_type!(ty, I32Xor I64Xor),
            BinaryOp::Shl => by_type!(ty, I32Shl I64Shl),
            BinaryOp::Shr => by_type!(ty, I32ShrS I64ShrS),
            BinaryOp::Ushr => by_type!(ty, I32ShrU I64ShrU),
            BinaryOp::Rotl => by_type!(ty, I32Rotl I64Rotl),
            BinaryOp::Eq => by_type!(ty, I32Eq I64Eq F32Eq F64Eq),
            BinaryOp::Ne => by_type!(ty, I32Ne I64Ne F32Ne F64Ne),
            BinaryOp::Lt => by_type!(ty, I32LtS I64LtS F32Lt F64Lt),
            BinaryOp::Le => by_type!(ty, I32LeS I64LeS F32Le F64Le),
            BinaryOp::Gt => by_type!(ty, I32GtS I64GtS F32Gt F64Gt),
            BinaryOp::Ge => by_type!(ty, I32GeS I64GeS F32Ge F64Ge),
        };
        self.push(a).push(b);
        if ty.is_wide() && matches!(op, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Ushr | BinaryOp::Rotl) {
            self.op(Op::I64ExtendI32U);
        }
        self.op(plain)
    }

    /// With `has_fused_madd`, relaxed SIMD is known to round once.
    pub fn fma(&mut self, ty: Type, operands: [Push<'_>; 3], has_fused_madd: bool) -> &mut Self {
        for operand in operands {
            self.push(operand);
            if has_fused_madd {
                self.op(by_type!(ty, F32x4Splat F64x2Splat));
            }
        }
        if has_fused_madd {
            self.op(by_type!(ty, F32x4RelaxedMadd F64x2RelaxedMadd)).first_lane(ty)
        } else {
            self.op(Op::Call(if ty.is_wide() { Helper::FmaF64 } else { Helper::FmaF32 }.index()))
        }
    }

    /// Floating values are chosen as integers.
    pub fn select(&mut self, ty: Type, condition: Push<'_>, choices: [Push<'_>; 2]) -> &mut Self {
        for choice in choices {
            self.push(choice).op(by_type!(ty, Nop Nop I32ReinterpretF32 I64ReinterpretF64));
        }
        self.push(condition).op(Op::Select).op(by_type!(ty, Nop Nop F32ReinterpretI32 F64ReinterpretI64))
    }

    /// Chooses between floating values by a comparison of others of their type, all in SIMD registers.
    pub fn select_by_mask(
        &mut self,
        op: BinaryOp,
        ty: Type,
        compared: [Push<'_>; 2],
        choices: [Push<'_>; 2],
    ) -> &mut Self {
        for operand in choices.into_iter().chain(compared) {
            self.push(operand).op(by_type!(ty, F32x4Splat F64x2Splat));
        }
        self.op(comparison(op, ty)).op(Op::V128Bitselect).first_lane(ty)
    }

    fn first_lane(&mut self, ty: Type) -> &mut Self {
        self.op(if ty.is_wide() { Op::F64x2ExtractLane(0) } else { Op::F32x4ExtractLane(0) })
    }

    pub fn convert(&mut self, from: Type, to: Type, a: Push<'_>) -> &mut Self {
        self.push(a).op(match (from, to) {
            (Type::I32, Type::I64) => Op::I64ExtendI32S,
            (Type::I64, Type::I32) => Op::I32WrapI64,
            (Type::F32, Type::F64) => Op::F64PromoteF32,
            (Type::F64, Type::F32) => Op::F32DemoteF64,
            (Type::I32, Type::F32 | Type::F64) => by_type!(to, F32ConvertI32S F64ConvertI32S),
            (Type::I64, Type::F32 | Type::F64) => by_type!(to, F32ConvertI64S F64ConvertI64S),
            (Type::F32, Type::I32 | Type::I64) => by_type!(to, I32TruncSatF32S I64TruncSatF32S),
            (Type::F64, Type::I32 | Type::I64) => by_type!(to, I32TruncSatF64S I64TruncSatF64S),
            (Type::I32, Type::I32) | (Type::I64, Type::I64) | (Type::F32, Type::F32) | (Type::F64, Type::F64) => {
                Op::Nop
            }
        })
    }
}

/// The instruction that gives a mask as wide as its operands.
pub(super) fn comparison(op: BinaryOp, ty: Type) -> Op<'static> {
    match op {
        BinaryOp::Eq => by_type!(ty, I32x4Eq I64x2Eq F32x4Eq F64x2Eq),
        BinaryOp::Ne => by_type!(ty, I32x4Ne I64x2Ne F32x4Ne F64x2Ne),
        BinaryOp::Lt => by_type!(ty, I32x4LtS I64x2LtS F32x4Lt F64x2Lt),
        BinaryOp::Le => by_type!(ty, I32x4LeS I64x2LeS F32x4Le F64x2Le),
        BinaryOp::Gt => by_type!(ty, I32x4GtS I64x2GtS F32x4Gt F64x2Gt),
        BinaryOp::Ge => by_type!(ty, I32x4GeS I64x2GeS F32x4Ge F64x2Ge),
        _ => unreachable!("not a comparison"),
    }
}
