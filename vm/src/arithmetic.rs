//! What the pure instructions compute, on the bits of slots. The interpreter and the compiler's folding both use this.
//!
//! Only the low half of a 32-bit operand is read, and the high half of a 32-bit result is zero. An operation must be
//! given a type that its row of the opcode table allows.

use crate::Type;
use crate::bytecode::{BinaryOp, UnaryOp};

/// Applies `op` to an operand of type `ty`.
#[inline(always)]
pub fn unary(op: UnaryOp, ty: Type, a: u64) -> u64 {
    macro_rules! integer {
        ($signed:ty, $unsigned:ty) => {{
            let a = a as $signed;
            (match op {
                UnaryOp::Neg => a.wrapping_neg(),
                UnaryOp::Abs => a.wrapping_abs(),
                UnaryOp::Not => (a == 0).into(),
                UnaryOp::Clz => a.leading_zeros() as $signed,
                UnaryOp::Popcount => a.count_ones() as $signed,
                UnaryOp::FromBits => a,
                UnaryOp::Sqrt | UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc | UnaryOp::Round | UnaryOp::ToBits => {
                    unreachable!("not an operation on integers")
                }
            }) as $unsigned as u64
        }};
    }
    macro_rules! floating {
        ($float:ty) => {{
            let x = <$float>::from_bits(a as _);
            match op {
                UnaryOp::Neg => -x,
                UnaryOp::Abs => x.abs(),
                UnaryOp::Sqrt => x.sqrt(),
                UnaryOp::Floor => x.floor(),
                UnaryOp::Ceil => x.ceil(),
                UnaryOp::Trunc => x.trunc(),
                UnaryOp::Round => x.round(),
                UnaryOp::ToBits => return ty.canonical(a),
                UnaryOp::Not | UnaryOp::Clz | UnaryOp::Popcount | UnaryOp::FromBits => {
                    unreachable!("not an operation on floating values")
                }
            }
            .to_bits() as u64
        }};
    }
    match ty {
        Type::I32 => integer!(i32, u32),
        Type::I64 => integer!(i64, u64),
        Type::F32 => floating!(f32),
        Type::F64 => floating!(f64),
    }
}

/// Applies `op` to operands of which the first has type `ty`. An integer division by zero gives `None`.
#[inline(always)]
pub fn binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> Option<u64> {
    macro_rules! compare {
        ($a:ident, $b:ident) => {
            return Some(u64::from(match op {
                BinaryOp::Eq => $a == $b,
                BinaryOp::Ne => $a != $b,
                BinaryOp::Lt => $a < $b,
                BinaryOp::Le => $a <= $b,
                BinaryOp::Gt => $a > $b,
                BinaryOp::Ge => $a >= $b,
                _ => unreachable!("not a comparison"),
            }))
        };
    }
    macro_rules! integer {
        ($signed:ty, $unsigned:ty) => {{
            let (a, b) = (a as $signed, b as $signed);
            (match op {
                BinaryOp::Add => a.wrapping_add(b),
                BinaryOp::Sub => a.wrapping_sub(b),
                BinaryOp::Mul => a.wrapping_mul(b),
                BinaryOp::Div | BinaryOp::Rem if b == 0 => return None,
                BinaryOp::Div => a.wrapping_div(b),
                BinaryOp::Rem => a.wrapping_rem(b),
                BinaryOp::Min => a.min(b),
                BinaryOp::Max => a.max(b),
                BinaryOp::And => a & b,
                BinaryOp::Or => a | b,
                BinaryOp::Xor => a ^ b,
                BinaryOp::Shl => a.wrapping_shl(b as u32),
                BinaryOp::Shr => a.wrapping_shr(b as u32),
                BinaryOp::Ushr => (a as $unsigned).wrapping_shr(b as u32) as $signed,
                BinaryOp::Rotl => a.rotate_left(b as u32),
                BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge => {
                    compare!(a, b)
                }
            }) as $unsigned as u64
        }};
    }
    macro_rules! floating {
        ($float:ty) => {{
            let (x, y) = (<$float>::from_bits(a as _), <$float>::from_bits(b as _));
            match op {
                BinaryOp::Add => x + y,
                BinaryOp::Sub => x - y,
                BinaryOp::Mul => x * y,
                BinaryOp::Div => x / y,
                BinaryOp::Min | BinaryOp::Max if x.is_nan() || y.is_nan() => <$float>::NAN,
                // Equal values can differ only in the sign of zero.
                BinaryOp::Min if x == y => <$float>::from_bits(x.to_bits() | y.to_bits()),
                BinaryOp::Max if x == y => <$float>::from_bits(x.to_bits() & y.to_bits()),
                BinaryOp::Min => x.min(y),
                BinaryOp::Max => x.max(y),
                BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge => {
                    compare!(x, y)
                }
                BinaryOp::Rem | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => unreachable!("only for integers"),
                BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Ushr | BinaryOp::Rotl => unreachable!("only for integers"),
            }
            .to_bits() as u64
        }};
    }
    Some(match ty {
        Type::I32 => integer!(i32, u32),
        Type::I64 => integer!(i64, u64),
        Type::F32 => floating!(f32),
        Type::F64 => floating!(f64),
    })
}

/// `a * b + c` in the floating type `ty`, rounded once.
#[inline(always)]
pub fn fma(ty: Type, a: u64, b: u64, c: u64) -> u64 {
    if ty.is_wide() {
        f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits()
    } else {
        fma_f32(f32::from_bits(a as u32), f32::from_bits(b as u32), f32::from_bits(c as u32)).to_bits().into()
    }
}

/// Without an instruction for it, Rust's `f32::mul_add` rounds some subnormal results twice.
///
/// The product is exact in `f64`. Rounding the sum there does harm only if that lands halfway between two `f32`, so a sum
/// that may be such a tie is moved one place towards the exact value.
#[inline(always)]
pub fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
    const BELOW_A_TIE: u64 = (1 << 28) - 1;
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + addend;
    if sum.to_bits() & BELOW_A_TIE != 0 {
        return sum as f32;
    }
    // Knuth's two-sum. The error is NaN if the sum is not finite.
    let taken = sum - product;
    let error = (product - (sum - taken)) + (addend - taken);
    (match error.partial_cmp(&0.0) {
        Some(std::cmp::Ordering::Greater) => sum.next_up(),
        Some(std::cmp::Ordering::Less) => sum.next_down(),
        _ => sum,
    }) as f32
}

/// Converts a value of type `from`. Rust's `as` has exactly the language's rules.
#[inline(always)]
#[allow(clippy::unnecessary_cast, reason = "each source type meets itself among the targets")]
pub fn convert(from: Type, to: Type, a: u64) -> u64 {
    macro_rules! to_target {
        ($value:expr) => {
            match to {
                Type::I32 => $value as i32 as u32 as u64,
                Type::I64 => $value as i64 as u64,
                Type::F32 => ($value as f32).to_bits().into(),
                Type::F64 => ($value as f64).to_bits(),
            }
        };
    }
    match from {
        Type::I32 => to_target!(a as i32),
        Type::I64 => to_target!(a as i64),
        Type::F32 => to_target!(f32::from_bits(a as u32)),
        Type::F64 => to_target!(f64::from_bits(a)),
    }
}

#[cfg(test)]
mod tests {
    use super::fma_f32;

    #[test]
    fn fma_rounds_once_next_to_a_tie() {
        // Each exact value lies just beside the middle of two floats, where its nearest double is.
        for (operands, right) in [
            ([0x9700_0800, 0x1CFF_F001, 0x0001_0002], 0x0001_0001),
            ([0x1700_0800, 0x1CFF_F001, 0x0001_0002], 0x0001_0003),
            ([0x3380_0800, 0x3F7F_F001, 0x3F80_0000], 0x3F80_0001),
            ([0xB380_0800, 0x3F7F_F001, 0x3F80_0002], 0x3F80_0001),
            // A true tie goes to the even one.
            ([0x3380_0000, 0x3F80_0000, 0x3F80_0001], 0x3F80_0002),
        ] {
            let [a, b, c] = operands.map(f32::from_bits);
            assert_eq!([fma_f32(a, b, c), -fma_f32(-a, b, -c)].map(f32::to_bits), [right; 2], "{operands:x?}");
        }
        assert_eq!(fma_f32(f32::MAX, 2.0, -f32::MAX), f32::MAX);
        assert_eq!(fma_f32(f32::INFINITY, 1.0, 1.0), f32::INFINITY);
        assert!(fma_f32(-0.0, 1.0, -0.0).is_sign_negative());
    }
}
