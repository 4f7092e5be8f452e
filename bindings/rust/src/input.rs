//! Turns Rust's numbers into a program's, and back, where they fit.

use cmm_job::convert::{BadNumber, Exact};
use cmm_job::{InputShape, InputValue};
use cmm_vm::bytecode::InputType;

use self::sealed::{Convert, Pack};
use crate::{Error, Scalar};

/// `bool`, any of Rust's integers but `u128`, `f32` or `f64`.
///
/// A number goes into another type only if that holds it: `0.5` is no integer, and neither `1e39` nor the integer
/// 16,777,217 is an `f32`. Only an `f64` is ever rounded, to become an `f32`. A `bool` is 0 or 1.
pub trait Number: Convert {}

/// What an input can be given: a [`Number`]; a slice, array or `Vec` of them, which has one dimension unless it is
/// [`Shaped`]; or a text, for a `char[]`.
pub trait Input: Pack {}

/// The elements of an array by row, with the length of each of its axes.
///
/// ```
/// use cmm::{Options, Shaped};
///
/// let program = cmm::compile(">>int[] grid; <<grid[3 * rangeLowerBound];")?;
/// let job = program.job().input("grid", Shaped::new([1, 2, 3, 4, 5, 6], [2, 3])).option("range", "0..grid_rows");
/// assert_eq!(job.build()?.run(&Options::new())?.to_vec::<i32>()?, [1, 4]);
/// # Ok::<(), cmm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Shaped<T> {
    elements: T,
    shape: InputShape,
}

impl<T: Input> Shaped<T> {
    /// The outermost axis comes first. An input refuses it unless the product of the axes is the number of elements.
    pub fn new(elements: T, axes: impl AsRef<[usize]>) -> Shaped<T> {
        Shaped { elements, shape: InputShape::Axes(axes.as_ref().to_vec()) }
    }

    /// For a host whose nested lists differ in length, with a clause that says where.
    #[doc(hidden)]
    pub fn ragged(elements: T, place: String) -> Shaped<T> {
        Shaped { elements, shape: InputShape::Ragged(place) }
    }
}

/// Keeps both traits closed, so that they can change.
#[allow(missing_docs, reason = "nobody can name these")]
pub(crate) mod sealed {
    use super::*;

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

numbers!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize: Whole, |number: Exact| number.to_integer().ok()?.try_into().ok());
numbers!(i128: Whole, |number: Exact| number.to_integer().ok());
numbers!(bool: Whole, |number: Exact| number.to_bool().ok());
numbers!(f64: Floating, |number: Exact| number.to_double().ok());
numbers!(f32: Floating, |number: Exact| number.to_float().ok());

pub(crate) fn pack_one(number: Exact, ty: InputType) -> Result<InputValue, Error> {
    let InputType::Scalar(scalar) = ty else {
        return Err(Error::Refused("it was given one number, not a list".into()));
    };
    let misfit = |why| Error::Refused(format!("it cannot hold {number}{}", advice(why)));
    number.to_value(scalar).map(InputValue::Scalar).map_err(misfit)
}

/// What ends the refusal of a number.
fn advice(why: BadNumber) -> &'static str {
    match why {
        BadNumber::Inexact => ". An integer is never rounded: use a wider type, or give a floating number",
        _ => "",
    }
}

pub(crate) fn pack_all(numbers: impl ExactSizeIterator<Item = Exact>, ty: InputType) -> Result<InputValue, Error> {
    let InputType::Array(scalar) = ty else { return Err(Error::Refused("it was given a list, not one number".into())) };
    if i32::try_from(numbers.len()).is_err() {
        return Err(Error::Refused(format!("it cannot hold {} elements, but {} at most", numbers.len(), i32::MAX)));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(numbers.len() * scalar.size()).map_err(|_| Error::out_of_memory("an input"))?;
    for (index, number) in numbers.enumerate() {
        let misfit = |why| Error::Refused(format!("it cannot hold {number}, which is element {index}{}", advice(why)));
        number.to_value(scalar).map_err(misfit)?.pack(&mut bytes);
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

pub(crate) fn pack_text(text: &[u8], ty: InputType) -> Result<InputValue, Error> {
    match (text, ty) {
        ([byte], InputType::Scalar(Scalar::Char)) => byte.pack(ty),
        (_, InputType::Array(Scalar::Char)) => text.pack(ty),
        _ => Err(Error::Refused("it was given a text".into())),
    }
}

impl Input for str {}
impl Pack for str {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        pack_text(self.as_bytes(), ty)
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

impl<T: Input> Input for Shaped<T> {}
impl<T: Input> Pack for Shaped<T> {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        match self.elements.pack(ty)? {
            InputValue::Array(scalar, bytes) | InputValue::Shaped(scalar, bytes, _) => {
                Ok(InputValue::Shaped(scalar, bytes, self.shape.clone()))
            }
            InputValue::Scalar(_) => Err(Error::Refused("it was given a shape, which only an array has".into())),
        }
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
