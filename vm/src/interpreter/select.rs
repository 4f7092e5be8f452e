//! Picks the handler that is specialised for values known only at load.

use super::handlers::{self, BACK_IF_TRUE, C_MINUS_P, IF_FALSE, IF_TRUE, P_MINUS_C, PLUS, WIDE_SLOT};
use super::registers::{CONSTANT, Handler, LAST, SLOT};
use crate::bytecode::{BinaryOp as B, UnaryOp as U};
use crate::{Scalar, Type};

/// `pick!(handler, value: [constants]…)` is the handler whose constant parameters equal the values, from those listed.
macro_rules! pick {
    (@ $handler:ident [$($chosen:expr),*]) => { handlers::$handler::<$({ $chosen as u8 }),*> as Handler };
    (@ $handler:ident $chosen:tt $value:expr => $options:tt $(, $($rest:tt)*)?) => {
        pick!(# $handler $chosen $value => $options [$($($rest)*)?])
    };
    (# $handler:ident $chosen:tt $value:expr => places $rest:tt) => {
        pick!(# $handler $chosen $value => [SLOT, CONSTANT, LAST] $rest)
    };
    (# $handler:ident $chosen:tt $value:expr => integers $rest:tt) => {
        pick!(# $handler $chosen $value => [Type::I32, Type::I64] $rest)
    };
    (# $handler:ident $chosen:tt $value:expr => floating $rest:tt) => {
        pick!(# $handler $chosen $value => [Type::F32, Type::F64] $rest)
    };
    (# $handler:ident $chosen:tt $value:expr => types $rest:tt) => {
        pick!(# $handler $chosen $value => [Type::I32, Type::I64, Type::F32, Type::F64] $rest)
    };
    (# $handler:ident $chosen:tt $value:expr => [$($option:expr),+] $rest:tt) => {
        match $value as u8 {
            $(value if value == $option as u8 => pick!(+ $handler $chosen $option, $rest),)+
            _ => unreachable!("there is no such handler"),
        }
    };
    (+ $handler:ident [$($chosen:expr),*] $option:expr, [$($rest:tt)*]) => {
        pick!(@ $handler [$($chosen,)* $option] $($rest)*)
    };
    ($handler:ident, $($choices:tt)*) => { pick!(@ $handler [] $($choices)*) };
}

/// The same for groups of operations. It is a `match` on the operation, so one that no group lists does not compile.
macro_rules! pick_operation {
    ($handler:ident, $op:ident: $([$($option:path),+] with ($($choices:tt)*)),+) => {
        match $op {
            $($($option)|+ => pick!($handler, $op => [$($option),+], $($choices)*),)+
        }
    };
}

pub(super) fn jump(kind: u8) -> Handler {
    pick!(jump, kind => [IF_TRUE, BACK_IF_TRUE])
}

/// `a` is not a constant, and `b` is not the last result.
pub(super) fn branch(op: B, ty: Type, kind: u8, a: u8, b: u8) -> Handler {
    // The opposite of a comparison of integers is another comparison; with NaN it is not.
    if ty.is_integer() {
        pick!(branch, op => [B::Eq, B::Ne, B::Lt, B::Le, B::Gt, B::Ge], ty => integers, kind => [IF_TRUE, BACK_IF_TRUE],
            a => [SLOT, LAST], b => [SLOT, CONSTANT])
    } else {
        pick!(branch, op => [B::Eq, B::Ne, B::Lt, B::Le, B::Gt, B::Ge], ty => floating,
            kind => [IF_TRUE, IF_FALSE, BACK_IF_TRUE], a => [SLOT, LAST], b => [SLOT, CONSTANT])
    }
}

pub(super) fn count(op: B, b: u8) -> Handler {
    pick!(count, op => [B::Eq, B::Ne, B::Lt, B::Le, B::Gt, B::Ge], b => [SLOT, CONSTANT])
}

pub(super) fn leave(result: Option<(Type, u8)>) -> Handler {
    match result {
        Some((ty, a)) => pick!(leave, 1 => [1], ty => types, a => places),
        None => handlers::leave::<0, 0, 0>,
    }
}

pub(super) fn copy(ty: Type, a: u8) -> Handler {
    pick!(copy, ty => types, a => places)
}

/// `a` is not a constant.
pub(super) fn unary(op: U, ty: Type, a: u8) -> Handler {
    pick_operation!(unary, op:
        [U::Neg, U::Abs] with (ty => types, a => [SLOT, LAST]),
        [U::Not, U::Clz, U::Popcount, U::FromBits] with (ty => integers, a => [SLOT, LAST]),
        [U::Sqrt, U::Floor, U::Ceil, U::Trunc, U::Round, U::ToBits] with (ty => floating, a => [SLOT, LAST])
    )
}

/// Whether there are handlers of `op` for every place of the operands. Otherwise the rule of [`branch`] holds.
pub(super) fn takes_any_places(op: B) -> bool {
    op.swapped().is_none()
}

pub(super) fn binary(op: B, ty: Type, a: u8, b: u8) -> Handler {
    pick_operation!(binary, op:
        [B::Sub, B::Div] with (ty => types, a => places, b => places),
        [B::Rem, B::Shl, B::Shr, B::Ushr, B::Rotl] with (ty => integers, a => places, b => places),
        [B::And, B::Or, B::Xor] with (ty => integers, a => [SLOT, LAST], b => [SLOT, CONSTANT]),
        [B::Add, B::Mul, B::Min, B::Max, B::Eq, B::Ne, B::Lt, B::Le, B::Gt, B::Ge]
            with (ty => types, a => [SLOT, LAST], b => [SLOT, CONSTANT])
    )
}

/// The factors follow the rule of [`branch`].
pub(super) fn product(sum: u8, ty: Type, a: u8, b: u8, c: u8) -> Handler {
    pick!(product, sum => [PLUS, P_MINUS_C, C_MINUS_P], ty => types, a => [SLOT, LAST], b => [SLOT, CONSTANT],
        c => [SLOT, CONSTANT])
}

/// The factors follow the rule of [`branch`].
pub(super) fn fma(ty: Type, a: u8, b: u8, c: u8) -> Handler {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("fma") {
        return pick!(native_fma, ty => floating, a => [SLOT, LAST], b => [SLOT, CONSTANT], c => places);
    }
    pick!(fma, ty => floating, a => [SLOT, LAST], b => [SLOT, CONSTANT], c => places)
}

pub(super) fn convert(from: Type, to: Type, a: u8) -> Handler {
    pick!(convert, from => types, to => types, a => [SLOT, LAST])
}

pub(super) fn select(ty: Type, condition: u8, a: u8, b: u8) -> Handler {
    pick!(select, ty => types, condition => [SLOT, LAST], a => [SLOT, CONSTANT], b => [SLOT, CONSTANT])
}

pub(super) fn get_cell(ty: Type) -> Handler {
    pick!(get_cell, ty => types)
}

pub(super) fn set_cell(ty: Type, a: u8) -> Handler {
    pick!(set_cell, ty => types, a => places)
}

pub(super) fn length(array: u8) -> Handler {
    pick!(length, array => [SLOT, CONSTANT])
}

pub(super) fn own(array: u8) -> Handler {
    pick!(own, array => [SLOT, CONSTANT])
}

/// In an array a `bool` is a byte like any other.
fn stored(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool { Scalar::Char } else { scalar }
}

pub(super) fn load(scalar: Scalar, array: u8, index: u8) -> Handler {
    use Scalar::*;
    pick!(load, stored(scalar) => [Char, Int, Long, Float, Double], array => [SLOT, CONSTANT],
        index => [SLOT, CONSTANT, LAST, WIDE_SLOT])
}

pub(super) fn store(scalar: Scalar, array: u8, index: u8, value: u8) -> Handler {
    use Scalar::*;
    pick!(store, stored(scalar) => [Char, Int, Long, Float, Double], array => [SLOT, CONSTANT],
        index => [SLOT, CONSTANT, LAST, WIDE_SLOT], value => places)
}

/// The terms of the index follow the rule of [`branch`].
pub(super) fn load_plain(scalar: Scalar, array: u8, [first, second]: [u8; 2]) -> Handler {
    use Scalar::*;
    pick!(load_plain, stored(scalar) => [Char, Int, Long, Float, Double], array => [SLOT, CONSTANT],
        first => [SLOT, LAST], second => [SLOT, CONSTANT])
}

pub(super) fn store_plain(scalar: Scalar, array: u8, [first, second]: [u8; 2], value: u8) -> Handler {
    use Scalar::*;
    pick!(store_plain, stored(scalar) => [Char, Int, Long, Float, Double], array => [SLOT, CONSTANT],
        first => [SLOT, LAST], second => [SLOT, CONSTANT], value => places)
}

pub(super) fn output(scalar: Scalar, a: u8) -> Handler {
    use Scalar::*;
    pick!(output, scalar => [Bool, Char, Int, Long, Float, Double], a => places)
}
