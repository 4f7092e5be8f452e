//! Turns Rust's numbers into a program's, and back, where they fit.

use std::fmt;

use cmm_runtime::InputValue;
use cmm_runtime::spelling::fits_mantissa;
use cmm_vm::bytecode::InputType;

use self::sealed::{Convert, Exact, Pack};
use crate::{Error, Scalar, Value};

/// `bool`, any of Rust's integers but `u128`, `f32` or `f64`.
///
/// A number goes into another type only if that holds it: `0.5` is no integer, and neither `1e39` nor the integer
/// 16,777,217 is an `f32`. Only an `f64` is ever rounded, to become an `f32`. A `bool` is 0 or 1.
pub trait Number: Convert {}

/// What an input can be given: a [`Number`]; a slice, array or `Vec` of them; or a text, for a `char[]`.
pub trait Input: Pack {}

/// Keeps both traits closed, so that they can change.
#[allow(missing_docs, reason = "nobody can name these")]
pub(crate) mod sealed {
    use super::*;

    #[derive(Clone, Copy)]
    pub enum Exact {
        Whole(i128),
        Floating(f64),
    }

    pub trait Convert: Copy {
        fn exact(self) -> Exact;
        fn holding(number: Exact) -> Option<Self>;
    }

    pub trait Pack {
        /// A refusal is a clause that says what does not fit.
        fn pack(&self, ty: InputType) -> Result<InputValue, Error>;

        fn text(&self) -> Option<&str> {
            None
        }
    }
}

impl Exact {
    #[inline]
    fn whole(self) -> Option<i128> {
        match self {
            Exact::Whole(whole) => Some(whole),
            Exact::Floating(number) => {
                (number.fract() == 0.0 && number.abs() < i128::MAX as f64).then_some(number as i128)
            }
        }
    }

    #[inline(always)]
    fn value(self, scalar: Scalar) -> Option<cmm_vm::Value> {
        match scalar {
            Scalar::Bool => bool::holding(self).map(cmm_vm::Value::Bool),
            Scalar::Char => u8::holding(self).map(cmm_vm::Value::Char),
            Scalar::Int => i32::holding(self).map(cmm_vm::Value::Int),
            Scalar::Long => i64::holding(self).map(cmm_vm::Value::Long),
            Scalar::Float => f32::holding(self).map(cmm_vm::Value::Float),
            Scalar::Double => f64::holding(self).map(cmm_vm::Value::Double),
        }
    }
}

/// A floating number always shows that it is one.
impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exact::Whole(whole) => write!(f, "{whole}"),
            Exact::Floating(number) => write!(f, "{number:?}"),
        }
    }
}

macro_rules! numbers {
    ($($ty:ty),+: $kind:ident, $holding:expr) => {$(
        impl Number for $ty {}
        impl Convert for $ty {
            #[inline]
            fn exact(self) -> Exact {
                Exact::$kind(self as _)
            }

            #[inline]
            fn holding(number: Exact) -> Option<Self> {
                $holding(number)
            }
        }
        impl Input for $ty {}
        impl Pack for $ty {
            fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
                pack_one(self.exact(), ty)
            }
        }
    )+};
}

numbers!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize: Whole, |number: Exact| number.whole()?.try_into().ok());
numbers!(i128: Whole, Exact::whole);
numbers!(bool: Whole, |number: Exact| number.whole().filter(|whole| matches!(whole, 0 | 1)).map(|whole| whole == 1));
numbers!(f64: Floating, |number| match number {
    Exact::Whole(whole) => fits_mantissa(whole, f64::MANTISSA_DIGITS).then_some(whole as f64),
    Exact::Floating(number) => Some(number),
});
numbers!(f32: Floating, |number| match number {
    Exact::Whole(whole) => fits_mantissa(whole, f32::MANTISSA_DIGITS).then_some(whole as f32),
    Exact::Floating(number) => Some(number as f32).filter(|narrow| narrow.is_finite() == number.is_finite()),
});

fn pack_one(number: Exact, ty: InputType) -> Result<InputValue, Error> {
    match ty {
        InputType::Scalar(scalar) => number
            .value(scalar)
            .map(InputValue::Scalar)
            .ok_or_else(|| Error::Refused(format!("it cannot hold {number}{}", advice(number, scalar)))),
        InputType::Array(_) => Err(Error::Refused("it was given one number, not a list".into())),
    }
}

/// What ends the refusal of a number.
fn advice(number: Exact, scalar: Scalar) -> &'static str {
    match (number, scalar) {
        (Exact::Whole(_), Scalar::Float | Scalar::Double) => {
            ". An integer is never rounded: use a wider type, or give a floating number"
        }
        _ => "",
    }
}

fn pack_all(numbers: impl ExactSizeIterator<Item = Exact>, ty: InputType) -> Result<InputValue, Error> {
    let InputType::Array(scalar) = ty else { return Err(Error::Refused("it was given a list, not one number".into())) };
    if i32::try_from(numbers.len()).is_err() {
        return Err(Error::Refused(format!("it cannot hold {} elements, but {} at most", numbers.len(), i32::MAX)));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(numbers.len() * scalar.size()).map_err(|_| Error::out_of_memory("an input"))?;
    for (index, number) in numbers.enumerate() {
        let misfit =
            || Error::Refused(format!("it cannot hold {number}, which is element {index}{}", advice(number, scalar)));
        number.value(scalar).ok_or_else(misfit)?.pack(&mut bytes);
    }
    Ok(InputValue::Array(scalar, bytes))
}

impl<T: Number> Input for [T] {}
impl<T: Number> Pack for [T] {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        pack_all(self.iter().map(|number| number.exact()), ty)
    }
}

impl<T: Number, const N: usize> Input for [T; N] {}
impl<T: Number, const N: usize> Pack for [T; N] {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        self.as_slice().pack(ty)
    }
}

impl<T: Number> Input for Vec<T> {}
impl<T: Number> Pack for Vec<T> {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        self.as_slice().pack(ty)
    }
}

/// Values of any types, such as another job's [output](crate::Output::values).
impl Input for [Value<'_>] {}
impl Pack for [Value<'_>] {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        match self.iter().position(|value| value.exact().is_none()) {
            Some(index) => Err(Error::Refused(format!("element {index} is a text"))),
            None => pack_all(self.iter().map(|value| value.exact().unwrap_or(Exact::Whole(0))), ty),
        }
    }
}

impl Input for Value<'_> {}
impl Pack for Value<'_> {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        match (self, ty) {
            (Value::Text([byte]), InputType::Scalar(Scalar::Char)) => byte.pack(ty),
            (Value::Text(text), InputType::Array(Scalar::Char)) => text.pack(ty),
            _ => pack_one(self.exact().ok_or_else(|| Error::Refused("it was given a text".into()))?, ty),
        }
    }

    fn text(&self) -> Option<&str> {
        if let Value::Text(text) = self { str::from_utf8(text).ok() } else { None }
    }
}

impl Input for str {}
impl Pack for str {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        Value::Text(self.as_bytes()).pack(ty)
    }

    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

impl Input for String {}
impl Pack for String {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        self.as_str().pack(ty)
    }

    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

impl<T: Input + ?Sized> Input for &T {}
impl<T: Input + ?Sized> Pack for &T {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        T::pack(self, ty)
    }

    fn text(&self) -> Option<&str> {
        T::text(self)
    }
}
