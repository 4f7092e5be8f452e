//! The operations on scalars, with the bits that every engine gives. Operands have the types that the tree promises.

use std::cmp::Ordering;

use crate::typed::Value::{self, Bool, Char, Double, Float, Int, Long};
use crate::typed::{BinaryOp, Builtin, CompareOp, Scalar, UnaryOp};

/// Replaces any NaN by the positive quiet one.
pub(super) fn canonical(value: Value) -> Value {
    match value {
        Float(x) if x.is_nan() => Value::from_bits(Scalar::Float, 0x7FC0_0000),
        Double(x) if x.is_nan() => Value::from_bits(Scalar::Double, 0x7FF8_0000_0000_0000),
        _ => value,
    }
}

/// Rust's `as` has the language's rules: low bits, saturation with NaN to 0, and one rounding to nearest.
pub(crate) fn convert(value: Value, to: Scalar) -> Value {
    macro_rules! cast {
        ($x:expr) => {
            match to {
                Scalar::Bool => value,
                Scalar::Char => Char($x as u8),
                Scalar::Int => Int($x as i32),
                Scalar::Long => Long($x as i64),
                Scalar::Float => Float($x as f32),
                Scalar::Double => Double($x as f64),
            }
        };
    }
    canonical(match value {
        Float(x) => cast!(x),
        Double(x) => cast!(x),
        _ => cast!(integer(value)),
    })
}

/// The value of an integer or `bool`.
pub(crate) fn integer(value: Value) -> i64 {
    match value {
        Int(x) => x.into(),
        _ => value.to_bits().cast_signed(),
    }
}

/// An integer result, wrapped to the type of `like`.
fn wrap(like: Value, result: i64) -> Value {
    Value::from_bits(like.ty(), result.cast_unsigned())
}

pub(crate) fn unary(op: UnaryOp, operand: Value) -> Value {
    match (op, operand) {
        (_, Bool(x)) => Bool(!x),
        (_, Float(x)) => canonical(Float(-x)),
        (_, Double(x)) => canonical(Double(-x)),
        (UnaryOp::Negate, _) => wrap(operand, integer(operand).wrapping_neg()),
        _ => wrap(operand, !integer(operand)),
    }
}

/// `None` for an integer division by zero.
pub(crate) fn binary(op: BinaryOp, left: Value, right: Value) -> Option<Value> {
    macro_rules! floating {
        ($a:expr, $b:expr) => {
            match op {
                BinaryOp::Add => $a + $b,
                BinaryOp::Subtract => $a - $b,
                BinaryOp::Multiply => $a * $b,
                BinaryOp::Divide => $a / $b,
                _ => unreachable!("{op:?} takes integers"),
            }
        };
    }
    let (a, b) = match (left, right) {
        (Float(a), Float(b)) => return Some(Float(floating!(a, b))),
        (Double(a), Double(b)) => return Some(Double(floating!(a, b))),
        _ => (integer(left), integer(right)),
    };
    let result = match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Subtract => a.wrapping_sub(b),
        BinaryOp::Multiply => a.wrapping_mul(b),
        BinaryOp::Divide | BinaryOp::Remainder if b == 0 => return None,
        BinaryOp::Divide => a.wrapping_div(b),
        BinaryOp::Remainder => a.wrapping_rem(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
    };
    Some(wrap(left, result))
}

fn order(left: Value, right: Value) -> Option<Ordering> {
    match (left, right) {
        (Float(a), Float(b)) => a.partial_cmp(&b),
        (Double(a), Double(b)) => a.partial_cmp(&b),
        _ => Some(integer(left).cmp(&integer(right))),
    }
}

pub(super) fn compare(op: CompareOp, left: Value, right: Value) -> bool {
    let holds = match op {
        CompareOp::Equal => Ordering::is_eq,
        CompareOp::NotEqual => Ordering::is_ne,
        CompareOp::Less => Ordering::is_lt,
        CompareOp::LessEqual => Ordering::is_le,
        CompareOp::Greater => Ordering::is_gt,
        CompareOp::GreaterEqual => Ordering::is_ge,
    };
    order(left, right).map_or(op == CompareOp::NotEqual, holds)
}

/// Any exact standard function but `length`.
pub(super) fn builtin(function: Builtin, arguments: &[Value]) -> Value {
    macro_rules! floating {
        ($variant:ident) => {
            match (function, arguments) {
                (Builtin::Sqrt, [$variant(x)]) => return $variant(x.sqrt()),
                (Builtin::Floor, [$variant(x)]) => return $variant(x.floor()),
                (Builtin::Ceil, [$variant(x)]) => return $variant(x.ceil()),
                (Builtin::Trunc, [$variant(x)]) => return $variant(x.trunc()),
                (Builtin::Round, [$variant(x)]) => return $variant(x.round()),
                (Builtin::Abs, [$variant(x)]) => return $variant(x.abs()),
                (Builtin::Min | Builtin::Max, [$variant(x), $variant(y)]) => {
                    let takes_first = x.total_cmp(y).is_le() == (function == Builtin::Min);
                    return $variant(if x.is_nan() || takes_first && !y.is_nan() { *x } else { *y });
                }
                _ => {}
            }
        };
    }
    macro_rules! integers {
        ($variant:ident) => {
            match (function, arguments) {
                (Builtin::Abs, [$variant(x)]) => return $variant(x.wrapping_abs()),
                (Builtin::Min, [$variant(x), $variant(y)]) => return $variant(*x.min(y)),
                (Builtin::Max, [$variant(x), $variant(y)]) => return $variant(*x.max(y)),
                (Builtin::Shl, [$variant(x), Int(n)]) => return $variant(x.wrapping_shl(n.cast_unsigned())),
                (Builtin::Shr, [$variant(x), Int(n)]) => return $variant(x.wrapping_shr(n.cast_unsigned())),
                (Builtin::Ushr, [$variant(x), Int(n)]) => {
                    return $variant(x.cast_unsigned().wrapping_shr(n.cast_unsigned()).cast_signed());
                }
                (Builtin::Rotl, [$variant(x), Int(n)]) => return $variant(x.rotate_left(n.cast_unsigned())),
                (Builtin::Popcount, [$variant(x)]) => return Int(x.count_ones().cast_signed()),
                (Builtin::Clz, [$variant(x)]) => return Int(x.leading_zeros().cast_signed()),
                _ => {}
            }
        };
    }
    floating!(Float);
    floating!(Double);
    integers!(Int);
    integers!(Long);
    let ty = match (function, arguments) {
        (Builtin::Fma, &[Float(x), Float(y), Float(z)]) => return Float(fused(x, y, z)),
        (Builtin::Fma, &[Double(x), Double(y), Double(z)]) => return Double(x.mul_add(y, z)),
        (Builtin::ToBits, [Float(_)]) => Scalar::Int,
        (Builtin::ToBits, [Double(_)]) => Scalar::Long,
        (Builtin::FromBits, [Int(_)]) => Scalar::Float,
        (Builtin::FromBits, [Long(_)]) => Scalar::Double,
        _ => unreachable!("{function:?} does not take {arguments:?}"),
    };
    Value::from_bits(ty, canonical(arguments[0]).to_bits())
}

/// `x * y + z` with one rounding. Without an instruction for it, `f32::mul_add` rounds some subnormal results twice.
fn fused(x: f32, y: f32, z: f32) -> f32 {
    let (product, z) = (f64::from(x) * f64::from(y), f64::from(z));
    let sum = product + z;
    let lost = if product.abs() >= z.abs() { z - (sum - product) } else { product - (sum - z) };
    // An inexact sum whose last bit is odd cannot pass for a tie when it is rounded again.
    let odd = match sum.to_bits() % 2 {
        0 if sum.is_finite() && lost > 0.0 => sum.next_up(),
        0 if sum.is_finite() && lost < 0.0 => sum.next_down(),
        _ => sum,
    };
    odd as f32
}
