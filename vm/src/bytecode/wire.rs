//! The bytes of a module's parts. Nothing is allocated for a length until the bytes to fill it have been seen.

use super::{ArrayRef, Bound, DebugMark, InputType, Keyword, Layout};
use crate::{Scalar, Type};

/// What was found in place of a value, and at which byte.
#[derive(Debug)]
pub(super) struct WireError {
    pub found: &'static str,
    pub offset: usize,
}

pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], offset: usize) -> Self {
        Reader { bytes, offset }
    }

    pub fn error(&self, found: &'static str) -> WireError {
        WireError { found, offset: self.offset }
    }

    pub fn is_at_end(&self) -> bool {
        self.offset == self.bytes.len()
    }
}

pub(super) trait Wire: Sized {
    fn write(&self, bytes: &mut Vec<u8>);
    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError>;
}

impl<const N: usize> Wire for [u8; N] {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(self);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        let chunk = *reader.bytes[reader.offset..].first_chunk().ok_or_else(|| reader.error("an early end"))?;
        reader.offset += N;
        Ok(chunk)
    }
}

/// LEB128.
impl Wire for u64 {
    fn write(&self, bytes: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        let mut value = 0u128;
        for shift in (0..64).step_by(7) {
            let byte = u8::read(reader)?;
            value |= u128::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return u64::try_from(value).map_err(|_| reader.error(OUT_OF_RANGE));
            }
        }
        Err(reader.error(OUT_OF_RANGE))
    }
}

const OUT_OF_RANGE: &str = "a value out of range";

/// Stores a type as another: `|value| to the other`, then `|other| back`, which gives `None` for a bad value.
macro_rules! stored_as {
    ($($ty:ty as $other:ty: |$value:ident| $to:expr, |$stored:pat_param| $back:expr;)+) => {$(
        impl Wire for $ty {
            fn write(&self, bytes: &mut Vec<u8>) {
                let $value = self;
                <$other>::write(&$to, bytes);
            }

            fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
                let $stored = <$other>::read(reader)?;
                $back.ok_or_else(|| reader.error(OUT_OF_RANGE))
            }
        }
    )+};
}

stored_as! {
    u8 as [u8; 1]: |value| [*value], |[byte]| Some(byte);
    bool as u8: |value| u8::from(*value), |byte| (byte < 2).then_some(byte == 1);
    u32 as u64: |value| u64::from(*value), |wide| u32::try_from(wide).ok();
    Option<u32> as u64: |value| value.map_or(0, |n| u64::from(n) + 1),
        |wide| wide.checked_sub(1).map(u32::try_from).transpose().ok();
    i64 as u64: |value| (value << 1 ^ value >> 63) as u64, |zigzag| Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
    i32 as i64: |value| i64::from(*value), |wide| i32::try_from(wide).ok();
    f32 as [u8; 4]: |value| value.to_le_bytes(), |bytes| Some(f32::from_le_bytes(bytes));
    f64 as [u8; 8]: |value| value.to_le_bytes(), |bytes| Some(f64::from_le_bytes(bytes));
    String as Vec<u8>: |value| value.clone().into_bytes(), |bytes| String::from_utf8(bytes).ok();
    Type as u8: |value| *value as u8, |byte| Type::ALL.get(usize::from(byte)).copied();
    Scalar as u8: |value| *value as u8, |byte| Scalar::ALL.get(usize::from(byte)).copied();
    DebugMark as u8: |value| *value as u8, |byte| DebugMark::ALL.get(usize::from(byte)).copied();
    Keyword as (bool, Type): |value| (value.bound == Bound::Upper, value.ty),
        |(upper, ty)| Some(Keyword { bound: if upper { Bound::Upper } else { Bound::Lower }, ty });
    InputType as (bool, Scalar): |value| (matches!(value, InputType::Array(_)), value.scalar()),
        |(array, scalar)| Some(if array { InputType::Array(scalar) } else { InputType::Scalar(scalar) });
    Layout as Vec<Scalar>: |value| value.fields().to_vec(), |fields| Some(Layout::new(fields));
    ArrayRef as u64: |value| match *value {
            ArrayRef::Local(index) => u64::from(index) * 3,
            ArrayRef::Global(index) => u64::from(index) * 3 + 1,
            ArrayRef::Constant(index) => u64::from(index) * 3 + 2,
        },
        |code| u32::try_from(code / 3).ok().map([ArrayRef::Local, ArrayRef::Global, ArrayRef::Constant][(code % 3) as usize]);
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, bytes: &mut Vec<u8>) {
        (self.len() as u64).write(bytes);
        self.iter().for_each(|item| item.write(bytes));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        (0..u32::read(reader)?).map(|_| T::read(reader)).collect()
    }
}

impl Wire for Option<Vec<u8>> {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.is_some().write(bytes);
        self.iter().for_each(|value| value.write(bytes));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        bool::read(reader)?.then(|| Vec::read(reader)).transpose()
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.0.write(bytes);
        self.1.write(bytes);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        Ok((A::read(reader)?, B::read(reader)?))
    }
}

impl<T: Wire> Wire for Box<T> {
    fn write(&self, bytes: &mut Vec<u8>) {
        T::write(self, bytes);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, WireError> {
        T::read(reader).map(Box::new)
    }
}
