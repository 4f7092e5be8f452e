//! Checks of C's arguments, as far as they can be checked.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use crate::error::Error;

pub fn present<T>(argument: Option<T>, name: &str) -> Result<T, Error> {
    argument.ok_or_else(|| Error::refused(format_args!("the argument `{name}` is NULL")))
}

/// Where the caller wants an object. What it holds now may be anything.
#[repr(transparent)]
pub struct Out<'a, T>(Option<&'a mut MaybeUninit<Option<Box<T>>>>);

impl<T> Out<'_, T> {
    /// Puts there what `make` gives, or else NULL.
    pub fn fill(self, name: &str, make: impl FnOnce() -> Result<T, Error>) -> Result<(), Error> {
        let place = present(self.0, name)?.write(None);
        *place = Some(Box::new(make()?));
        Ok(())
    }
}

/// The pointer must be null, or lead to bytes that end with a zero.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str, Error> {
    present((!pointer.is_null()).then_some(()), name)?;
    // SAFETY: the caller's promise.
    let bytes = unsafe { CStr::from_ptr(pointer) };
    bytes.to_str().map_err(|error| Error::refused(format_args!("the argument `{name}` is not UTF-8: {error}")))
}

/// The start of so many values, which is never null.
pub fn start_of<T>(values: *const c_void, count: usize) -> Result<*const T, Error> {
    let start = if count == 0 { std::ptr::dangling() } else { values.cast::<T>() };
    present((!start.is_null()).then_some(()), "values")?;
    match () {
        _ if !start.is_aligned() => Err(Error::refused("the values are not aligned for their type")),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(Error::refused(format_args!("there cannot be {count} values")))
        }
        _ => Ok(start),
    }
}

/// Gives the body a name for the Rust type that a C type's number stands for. A `bool` is read as a byte.
macro_rules! with_type {
    ($number:expr, $name:ident => $body:expr) => {
        crate::arguments::with_type!($number, $name => $body, 0 | 1 => u8, 2 => i32, 3 => i64, 4 => f32, 5 => f64)
    };
    ($number:expr, $name:ident => $body:expr, $($pattern:pat => $ty:ty),+) => {
        match $number {
            $($pattern => {
                type $name = $ty;
                $body
            })+
            other => Err(Error::refused(format_args!("the type {other} is none of CMM_BOOL to CMM_DOUBLE"))),
        }
    };
}
pub(crate) use with_type;
