//! The opcodes of the vector instructions, by their names in Intel's manual.

use super::encode::Map::{X0F, X0F3A, X0F38};
use super::encode::Prefix::{self, X66, XF2, XF3};
use super::encode::{Map, Opcode};
use crate::Type;
use crate::simd::ir::{Binary, Condition, Unary, Width};

const fn opcode(prefix: Prefix, map: Map, byte: u8, w: bool) -> Opcode {
    Opcode { prefix, map, byte, w }
}

pub(super) const VMOVUPS_LOAD: Opcode = opcode(Prefix::None, X0F, 0x10, false);
pub(super) const VMOVUPS_STORE: Opcode = opcode(Prefix::None, X0F, 0x11, false);
pub(super) const VSHUFPS: Opcode = opcode(Prefix::None, X0F, 0xC6, false);
pub(super) const VPERMQ: Opcode = opcode(X66, X0F3A, 0x00, true);
pub(super) const VBLENDVPS: Opcode = opcode(X66, X0F3A, 0x4A, false);
pub(super) const VTESTPS: Opcode = opcode(X66, X0F38, 0x0E, false);
pub(super) const VPMOVZXBD: Opcode = opcode(X66, X0F38, 0x31, false);
pub(super) const VPERMI2D: Opcode = opcode(X66, X0F38, 0x76, false);
pub(super) const VEXTRACTI128: Opcode = opcode(X66, X0F3A, 0x39, false);
pub(super) const VINSERTI128: Opcode = opcode(X66, X0F3A, 0x38, false);
pub(super) const VEXTRACTI64X4: Opcode = opcode(X66, X0F3A, 0x3B, true);
pub(super) const VINSERTI64X4: Opcode = opcode(X66, X0F3A, 0x3A, true);
pub(super) const KMOVW_LOAD: Opcode = opcode(Prefix::None, X0F, 0x90, false);
pub(super) const KMOVW_STORE: Opcode = opcode(Prefix::None, X0F, 0x91, false);
pub(super) const KMOVW_FROM_GENERAL: Opcode = opcode(Prefix::None, X0F, 0x92, false);
pub(super) const KMOVW_TO_GENERAL: Opcode = opcode(Prefix::None, X0F, 0x93, false);
pub(super) const KMOVB: Opcode = opcode(X66, X0F, 0x90, false);
pub(super) const KORTESTW: Opcode = opcode(Prefix::None, X0F, 0x98, false);
pub(super) const KXNORW: Opcode = opcode(Prefix::None, X0F, 0x46, false);
pub(super) const KUNPCKBW: Opcode = opcode(X66, X0F, 0x4B, false);
pub(super) const KSHIFTRW: Opcode = opcode(X66, X0F3A, 0x30, true);

/// EVEX marks wide elements with W in some instructions that ignore it under VEX. Valgrind refuses it there.
pub(super) fn for_vex(opcode: Opcode) -> Opcode {
    let ignores_w = matches!((opcode.map, opcode.byte), (X0F, _) | (X0F3A, 0x09));
    Opcode { w: opcode.w && !ignores_w, ..opcode }
}

/// An instruction of the first map on `float` or `double`.
fn floating(byte: u8, ty: Type) -> Opcode {
    opcode(if ty.is_wide() { X66 } else { Prefix::None }, X0F, byte, ty.is_wide())
}

pub(super) fn binary(op: Binary, ty: Type) -> Opcode {
    let w = ty.is_wide();
    if !ty.is_integer() {
        let byte = match op {
            Binary::Add => 0x58,
            Binary::Mul => 0x59,
            Binary::Sub => 0x5C,
            Binary::Min => 0x5D,
            Binary::Div => 0x5E,
            Binary::Max => 0x5F,
            _ => unreachable!("{op:?} is not for floating values"),
        };
        return floating(byte, ty);
    }
    let (map, byte) = match op {
        Binary::Add => (X0F, if w { 0xD4 } else { 0xFE }),
        Binary::Sub => (X0F, if w { 0xFB } else { 0xFA }),
        Binary::Mul => (X0F38, 0x40),
        Binary::MulHalves => (X0F, 0xF4),
        Binary::Min => (X0F38, 0x39),
        Binary::Max => (X0F38, 0x3D),
        Binary::And => (X0F, 0xDB),
        Binary::NotAnd => (X0F, 0xDF),
        Binary::Or => (X0F, 0xEB),
        Binary::Xor => (X0F, 0xEF),
        Binary::Shl => (X0F38, 0x47),
        Binary::Shr => (X0F38, 0x46),
        Binary::Ushr => (X0F38, 0x45),
        Binary::Rotl => (X0F38, 0x15),
        Binary::Div => unreachable!("no instruction divides vectors of integers"),
    };
    opcode(X66, map, byte, w)
}

/// The opcode, and the number that stands in place of its register.
pub(super) fn shift_by(op: Binary, width: Width) -> (Opcode, u8) {
    let w = width == Width::Wide;
    let logical = if w { 0x73 } else { 0x72 };
    let (byte, number) = match op {
        Binary::Shl => (logical, 6),
        Binary::Ushr => (logical, 2),
        Binary::Shr => (0x72, 4),
        Binary::Rotl => (0x72, 1),
        _ => unreachable!("{op:?} is no shift"),
    };
    (opcode(X66, X0F, byte, w), number)
}

/// The opcode for an operand of this type, and its immediate if it has one.
pub(super) fn unary(op: Unary, ty: Type) -> (Opcode, Option<u8>) {
    let w = ty.is_wide();
    let round = |mode: u8| (opcode(X66, X0F3A, 0x08 + u8::from(w), w), Some(8 | mode));
    match op {
        Unary::Sqrt => (floating(0x51, ty), None),
        Unary::Floor => round(1),
        Unary::Ceil => round(2),
        Unary::Trunc => round(3),
        Unary::ToFloat if w => (opcode(XF3, X0F, 0xE6, true), None),
        Unary::ToFloat => (opcode(Prefix::None, X0F, 0x5B, false), None),
        Unary::ToInteger if w => (opcode(X66, X0F, 0x7A, true), None),
        Unary::ToInteger => (opcode(XF3, X0F, 0x5B, false), None),
        Unary::Clz => (opcode(X66, X0F38, 0x44, w), None),
        Unary::Popcount => (opcode(X66, X0F38, 0x55, w), None),
    }
}

/// A conversion that changes the width of the elements.
pub(super) fn conversion(from: Type, to: Type) -> Opcode {
    match (from, to) {
        (Type::I32, Type::I64) => opcode(X66, X0F38, 0x25, false),
        (Type::I32, Type::F64) => opcode(XF3, X0F, 0xE6, false),
        (Type::F64, Type::I32) => opcode(X66, X0F, 0xE6, true),
        (Type::F32, Type::F64) | (Type::F64, Type::F32) => floating(0x5A, from),
        _ => unreachable!("no instruction converts {from} to {to}"),
    }
}

/// `vfmadd132`, `vfmadd213` or `vfmadd231`.
pub(super) fn fma(order: u8, ty: Type) -> Opcode {
    let byte = match order {
        132 => 0x98,
        213 => 0xA8,
        _ => 0xB8,
    };
    opcode(X66, X0F38, byte, ty.is_wide())
}

/// The opcode, and its immediate if it has one.
pub(super) fn compare(condition: Condition, ty: Type, into_mask_register: bool) -> (Opcode, Option<u8>) {
    use Condition::*;
    let predicate = match condition {
        Eq => 0,
        Lt | Below => 1,
        Le => 2,
        Unordered => 3,
        Ne => 4,
        Ge | NotBelow => 5,
        Gt => 6,
    };
    let w = ty.is_wide();
    match condition {
        // The plain numbers mean "not less" and "not less or equal", which a NaN is.
        Ge | Gt if !ty.is_integer() => (floating(0xC2, ty), Some(predicate + 8)),
        _ if !ty.is_integer() => (floating(0xC2, ty), Some(predicate)),
        Below | NotBelow if into_mask_register => (opcode(X66, X0F3A, 0x1E, w), Some(predicate)),
        _ if into_mask_register => (opcode(X66, X0F3A, 0x1F, w), Some(predicate)),
        Eq => (if w { opcode(X66, X0F38, 0x29, false) } else { opcode(X66, X0F, 0x76, false) }, None),
        Gt => (if w { opcode(X66, X0F38, 0x37, false) } else { opcode(X66, X0F, 0x66, false) }, None),
        _ => unreachable!("AVX2 cannot test integers for {condition:?}"),
    }
}

pub(super) fn masks(op: Binary) -> Opcode {
    let byte = match op {
        Binary::And => 0x41,
        Binary::NotAnd => 0x42,
        Binary::Or => 0x45,
        _ => unreachable!("{op:?} is not for masks"),
    };
    opcode(Prefix::None, X0F, byte, false)
}

/// `shlx`, `sarx` or `shrx`.
pub(super) fn scalar_shift(op: Binary) -> Opcode {
    let prefix = match op {
        Binary::Shl => X66,
        Binary::Shr => XF3,
        _ => XF2,
    };
    opcode(prefix, X0F38, 0xF7, true)
}

/// From the first element of a register or from memory. Only EVEX marks the wide one with W.
pub(super) fn vpbroadcast(width: Width, is_evex: bool) -> Opcode {
    let w = width == Width::Wide;
    opcode(X66, X0F38, 0x58 + u8::from(w), w && is_evex)
}

pub(super) fn vpbroadcast_from_general(width: Width) -> Opcode {
    opcode(X66, X0F38, 0x7C, width == Width::Wide)
}

pub(super) fn vmov_from_general(width: Width) -> Opcode {
    opcode(X66, X0F, 0x6E, width == Width::Wide)
}

pub(super) fn vmov_to_general(width: Width) -> Opcode {
    opcode(X66, X0F, 0x7E, width == Width::Wide)
}

pub(super) fn vmovmsk(width: Width) -> Opcode {
    Opcode { w: false, ..floating(0x50, width.integer()) }
}

pub(super) fn vmovdqu(width: Width) -> Opcode {
    opcode(XF3, X0F, 0x6F, width == Width::Wide)
}

pub(super) fn vpblendm(width: Width) -> Opcode {
    opcode(X66, X0F38, 0x64, width == Width::Wide)
}

pub(super) fn vperm(width: Width) -> Opcode {
    opcode(X66, X0F38, 0x36, width == Width::Wide)
}

pub(super) fn vpgatherd(width: Width) -> Opcode {
    opcode(X66, X0F38, 0x90, width == Width::Wide)
}
