//! Operations on scalars, from the language's definition. Integers are worked on in 128 bits and then cut down.

use std::cmp::Ordering;

use cmm_lang::typed::{BinaryOp, Builtin, CompareOp, Scalar, UnaryOp, Value};

/// The value of an integer or a `bool`.
pub(super) fn integer(value: Value) -> i64 {
    match value {
        Value::Bool(value) => value.into(),
        Value::Char(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Long(value) => value,
        Value::Float(_) | Value::Double(_) => unreachable!("the value is an integer"),
    }
}

/// The exact value of a `float` or a `double`.
fn real(value: Value) -> Option<f64> {
    match value {
        Value::Float(value) => Some(value.into()),
        Value::Double(value) => Some(value),
        _ => None,
    }
}

fn wrapped(ty: Scalar, value: i128) -> Value {
    Value::from_bits(ty, value as u64)
}

/// For `+ - * /` and `sqrt` of floats, rounding first to a double changes nothing: it has over twice the digits.
fn rounded(ty: Scalar, value: f64) -> Value {
    if ty == Scalar::Float { Value::Float(value as f32) } else { Value::Double(value) }
}

pub(super) fn visible_bits(value: Value) -> u64 {
    match value {
        Value::Float(value) if value.is_nan() => 0x7FC0_0000,
        Value::Double(value) if value.is_nan() => 0x7FF8 << 48,
        value => value.to_bits(),
    }
}

pub(super) fn convert(value: Value, to: Scalar) -> Value {
    match (real(value), to) {
        (Some(real), Scalar::Char) => Value::Char(real as u8),
        (Some(real), Scalar::Int) => Value::Int(real as i32),
        (Some(real), Scalar::Long) => Value::Long(real as i64),
        (Some(real), _) => rounded(to, real),
        (None, Scalar::Float) => Value::Float(integer(value) as f32),
        (None, Scalar::Double) => Value::Double(integer(value) as f64),
        (None, _) => wrapped(to, integer(value).into()),
    }
}

pub(super) fn unary(op: UnaryOp, value: Value) -> Value {
    match (op, real(value)) {
        (UnaryOp::Negate, Some(real)) => rounded(value.ty(), -real),
        (UnaryOp::Negate, None) => wrapped(value.ty(), -i128::from(integer(value))),
        (UnaryOp::Complement, _) => wrapped(value.ty(), -1 - i128::from(integer(value))),
        (UnaryOp::Not, _) => Value::Bool(integer(value) == 0),
    }
}

/// Gives nothing for an integer division by zero.
pub(super) fn binary(op: BinaryOp, left: Value, right: Value) -> Option<Value> {
    if let (Some(a), Some(b)) = (real(left), real(right)) {
        let exact = match op {
            BinaryOp::Add => a + b,
            BinaryOp::Subtract => a - b,
            BinaryOp::Multiply => a * b,
            BinaryOp::Divide => a / b,
            _ => unreachable!("{op:?} takes integers"),
        };
        return Some(rounded(left.ty(), exact));
    }
    let (a, b) = (i128::from(integer(left)), i128::from(integer(right)));
    let exact = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Divide => a.checked_div(b)?,
        BinaryOp::Remainder => a.checked_rem(b)?,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
    };
    Some(wrapped(left.ty(), exact))
}

pub(super) fn compare(op: CompareOp, left: Value, right: Value) -> bool {
    let order = match (real(left), real(right)) {
        (Some(a), Some(b)) => a.partial_cmp(&b),
        _ => Some(integer(left).cmp(&integer(right))),
    };
    order.map_or(op == CompareOp::NotEqual, |order| match op {
        CompareOp::Equal => order.is_eq(),
        CompareOp::NotEqual => order.is_ne(),
        CompareOp::Less => order.is_lt(),
        CompareOp::LessEqual => order.is_le(),
        CompareOp::Greater => order.is_gt(),
        CompareOp::GreaterEqual => order.is_ge(),
    })
}

pub(super) fn builtin(function: Builtin, arguments: &[Value]) -> Value {
    match (function, arguments) {
        (Builtin::Fma, &[Value::Float(a), Value::Float(b), Value::Float(c)]) => Value::Float(a.mul_add(b, c)),
        (Builtin::Fma, &[Value::Double(a), Value::Double(b), Value::Double(c)]) => Value::Double(a.mul_add(b, c)),
        (Builtin::Min, &[a, b]) => extreme(a, b, Ordering::Less),
        (Builtin::Max, &[a, b]) => extreme(a, b, Ordering::Greater),
        (Builtin::ToBits, &[value @ Value::Float(_)]) => Value::from_bits(Scalar::Int, visible_bits(value)),
        (Builtin::ToBits, &[value]) => Value::from_bits(Scalar::Long, visible_bits(value)),
        (Builtin::FromBits, &[value @ Value::Int(_)]) => Value::from_bits(Scalar::Float, value.to_bits()),
        (Builtin::FromBits, &[value]) => Value::from_bits(Scalar::Double, value.to_bits()),
        _ => match real(arguments[0]) {
            Some(real) => rounded(arguments[0].ty(), of_real(function, real)),
            None => of_integer(function, arguments[0], arguments.get(1).map_or(0, |count| integer(*count))),
        },
    }
}

fn extreme(a: Value, b: Value, wanted: Ordering) -> Value {
    let order = match (real(a), real(b)) {
        (Some(x), Some(y)) if x.is_nan() || y.is_nan() => return rounded(a.ty(), f64::NAN),
        (Some(x), Some(y)) => x.total_cmp(&y),
        _ => integer(a).cmp(&integer(b)),
    };
    if order == wanted { a } else { b }
}

fn of_real(function: Builtin, x: f64) -> f64 {
    match function {
        Builtin::Sqrt => x.sqrt(),
        Builtin::Floor => x.floor(),
        Builtin::Ceil => x.ceil(),
        Builtin::Trunc => x.trunc(),
        Builtin::Round => x.round(),
        Builtin::Abs => x.abs(),
        _ => unreachable!("{function:?} takes no lone floating value"),
    }
}

fn of_integer(function: Builtin, x: Value, count: i64) -> Value {
    let width = 8 * x.ty().size() as i64;
    let (signed, unsigned, count) = (i128::from(integer(x)), i128::from(x.to_bits()), count.rem_euclid(width));
    match function {
        Builtin::Abs => wrapped(x.ty(), signed.abs()),
        Builtin::Shl => wrapped(x.ty(), unsigned << count),
        Builtin::Shr => wrapped(x.ty(), signed >> count),
        Builtin::Ushr => wrapped(x.ty(), unsigned >> count),
        Builtin::Rotl => wrapped(x.ty(), unsigned << count | unsigned >> (width - count)),
        Builtin::Popcount => Value::Int(unsigned.count_ones() as i32),
        Builtin::Clz => Value::Int(unsigned.leading_zeros() as i32 - 128 + width as i32),
        _ => unreachable!("{function:?} takes no integer"),
    }
}
