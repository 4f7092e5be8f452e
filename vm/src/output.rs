//! The stream that engines write a microtask's output to: records of a tag byte and a packed value.
//!
//! | tag | what follows |
//! | --- | --- |
//! | a [`Scalar`]'s number | the packed value; a `bool` is 0 or 1 and a NaN is the canonical one |
//! | [`TEXT_TAG`] | the length in four bytes, then the bytes |
//! | either, plus [`DEBUG_FLAG`] | the same, from `debug(…)` |
//! | [`MARK_TAG`] plus a [`DebugMark`]'s number | the number of its site in four bytes |
//!
//! Numbers are little-endian. Checkpoints hold such streams, so the format is fixed.

use crate::bytecode::DebugMark;
use crate::{Scalar, Value};

/// The tag of a text.
pub const TEXT_TAG: u8 = 6;
/// Added to the tag of a value or text that comes from `debug(…)`.
pub const DEBUG_FLAG: u8 = 8;
/// The tag of the first kind of mark.
pub const MARK_TAG: u8 = 16;

/// What the next value is, in the output of a module with [named outputs](crate::bytecode::NamedOutput). It is a `long`,
/// with the number of the output in its high half. A pair of a key and a value means the same wherever it stands, so the
/// stream can be cut and folded anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// The element of this output with this index by row, or what is added to this cell. A scalar has the index 0.
    Element(u32, u32),
    /// The length of this axis of this output, as an `int`. An array starts with these, and a microtask ends with those
    /// of its tallies.
    Axis(u32, u32),
}

impl Key {
    /// No index has this bit.
    const AXIS: u32 = 1 << 31;

    /// The `long` that stands for it.
    #[inline]
    pub fn to_long(self) -> i64 {
        let (output, low) = match self {
            Key::Element(output, index) => (output, index),
            Key::Axis(output, axis) => (output, Key::AXIS | axis),
        };
        i64::from(output) << 32 | i64::from(low)
    }

    /// The key that a `long` stands for.
    #[inline]
    pub fn from_long(long: i64) -> Key {
        let (output, low) = ((long >> 32) as u32, long as u32);
        if low & Key::AXIS == 0 { Key::Element(output, low) } else { Key::Axis(output, low & !Key::AXIS) }
    }
}

/// An entry of the stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record<'a> {
    /// A scalar of the output.
    Value(Value),
    /// A text of the output.
    Text(&'a [u8]),
    /// A scalar from `debug(…)`. The three kinds of debug record appear only if the job asks for them.
    DebugValue(Value),
    /// A text from `debug(…)`.
    DebugText(&'a [u8]),
    /// Punctuation from `debug(…)`, and the number of its site in the module.
    DebugMark(DebugMark, u32),
}

impl Record<'_> {
    /// Appends the record to a stream.
    #[inline]
    pub fn write(self, stream: &mut Vec<u8>) {
        self.write_with(|part| stream.extend_from_slice(part));
    }

    /// Gives the record's bytes to `append`, in parts.
    #[inline]
    pub(crate) fn write_with(self, mut append: impl FnMut(&[u8])) {
        let flag = if matches!(self, Record::Value(_) | Record::Text(_)) { 0 } else { DEBUG_FLAG };
        match self {
            Record::Value(value) | Record::DebugValue(value) => {
                append(&[value.scalar() as u8 + flag]);
                append(&value.to_bits().to_le_bytes()[..value.scalar().size()]);
            }
            Record::Text(text) | Record::DebugText(text) => {
                append(&[TEXT_TAG + flag]);
                append(&(text.len() as u32).to_le_bytes());
                append(text);
            }
            Record::DebugMark(mark, site) => {
                append(&[MARK_TAG + mark as u8]);
                append(&site.to_le_bytes());
            }
        }
    }
}

/// Reads a stream. It ends at the first record that is not whole and well-formed; [`Records::rest`] tells if there is one.
#[derive(Clone, Debug)]
pub struct Records<'a>(&'a [u8]);

impl<'a> Records<'a> {
    /// Starts at the first byte.
    pub fn new(stream: &'a [u8]) -> Self {
        Records(stream)
    }

    /// The bytes not yet read.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    #[cold]
    fn rare(tag: u8, body: &'a [u8]) -> Option<(Record<'a>, &'a [u8])> {
        if let Some(&scalar) = Scalar::ALL.get(usize::from(tag.wrapping_sub(DEBUG_FLAG))) {
            return Some((Record::DebugValue(Value::unpack(scalar, body)?), &body[scalar.size()..]));
        }
        let (number, body) = body.split_first_chunk()?;
        let number = u32::from_le_bytes(*number);
        if let Some(&mark) = DebugMark::ALL.get(usize::from(tag.wrapping_sub(MARK_TAG))) {
            return Some((Record::DebugMark(mark, number), body));
        }
        let (text, body) = body.split_at_checked(number as usize)?;
        (tag & !DEBUG_FLAG == TEXT_TAG)
            .then_some((if tag == TEXT_TAG { Record::Text(text) } else { Record::DebugText(text) }, body))
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        let (&tag, body) = self.0.split_first()?;
        // An arm for each type lets the caller's match on the value merge with this one.
        macro_rules! value {
            ($scalar:expr) => {
                (Record::Value(Value::unpack($scalar, body)?), &body[$scalar.size()..])
            };
        }
        let (record, rest) = match tag {
            0 => value!(Scalar::Bool),
            1 => value!(Scalar::Char),
            2 => value!(Scalar::Int),
            3 => value!(Scalar::Long),
            4 => value!(Scalar::Float),
            5 => value!(Scalar::Double),
            _ => Self::rare(tag, body)?,
        };
        self.0 = rest;
        Some(record)
    }
}
