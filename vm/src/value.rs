//! The types of slots, array fields and output, and values of them.

use std::fmt;

/// The type of a slot or of an entry of the operand stack. `bool` and `char` travel as [`Type::I32`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// A 32-bit signed integer.
    I32,
    /// A 64-bit signed integer.
    I64,
    /// IEEE binary32.
    F32,
    /// IEEE binary64.
    F64,
}

/// The one NaN that a program can see, as the bits of a `float`.
pub const NAN_F32: u32 = 0x7FC0_0000;
/// The one NaN that a program can see, as the bits of a `double`.
pub const NAN_F64: u64 = 0x7FF8_0000_0000_0000;

impl Type {
    /// Every type, in the order of its number in stored formats.
    pub const ALL: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

    /// Whether this is `i32` or `i64`.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self, Type::I32 | Type::I64)
    }

    /// Whether values take 64 bits.
    #[inline]
    pub const fn is_wide(self) -> bool {
        matches!(self, Type::I64 | Type::F64)
    }

    /// The other type of the same width.
    pub const fn reinterpreted(self) -> Type {
        match self {
            Type::I32 => Type::F32,
            Type::I64 => Type::F64,
            Type::F32 => Type::I32,
            Type::F64 => Type::I64,
        }
    }

    /// The bits that all engines agree on: nothing above the type's width, and one NaN.
    #[inline]
    pub const fn canonical(self, bits: u64) -> u64 {
        match self {
            Type::F32 if f32::from_bits(bits as u32).is_nan() => NAN_F32 as u64,
            Type::F64 if f64::from_bits(bits).is_nan() => NAN_F64,
            Type::I32 | Type::F32 => bits as u32 as u64,
            Type::I64 | Type::F64 => bits,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["i32", "i64", "f32", "f64"][*self as usize])
    }
}

/// A scalar type of the language: what array fields, inputs and output are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the variants are the language's own names")]
pub enum Scalar {
    Bool,
    Char,
    Int,
    Long,
    Float,
    Double,
}

#[doc(hidden)]
impl Scalar {
    /// Every scalar type, in the order of its number in stored formats.
    pub const ALL: [Scalar; 6] = [Scalar::Bool, Scalar::Char, Scalar::Int, Scalar::Long, Scalar::Float, Scalar::Double];

    /// The bytes that one value takes when packed.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Scalar::Bool | Scalar::Char => 1,
            Scalar::Int | Scalar::Float => 4,
            Scalar::Long | Scalar::Double => 8,
        }
    }

    /// The type of a slot that holds such a value.
    #[inline]
    pub const fn slot_type(self) -> Type {
        match self {
            Scalar::Bool | Scalar::Char | Scalar::Int => Type::I32,
            Scalar::Long => Type::I64,
            Scalar::Float => Type::F32,
            Scalar::Double => Type::F64,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["bool", "char", "int", "long", "float", "double"][*self as usize])
    }
}

/// A value of a scalar type of the language.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants are the language's own names")]
pub enum Value {
    Bool(bool),
    Char(u8),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

#[doc(hidden)]
impl Value {
    /// The value that a slot with these bits holds.
    #[inline]
    pub const fn from_bits(scalar: Scalar, bits: u64) -> Value {
        match scalar {
            Scalar::Bool => Value::Bool(bits as u32 != 0),
            Scalar::Char => Value::Char(bits as u8),
            Scalar::Int => Value::Int(bits as i32),
            Scalar::Long => Value::Long(bits as i64),
            Scalar::Float => Value::Float(f32::from_bits(bits as u32)),
            Scalar::Double => Value::Double(f64::from_bits(bits)),
        }
    }

    /// The canonical bits of a slot that holds this value. Its low [`Scalar::size`] bytes are the packed form.
    #[inline]
    pub const fn to_bits(self) -> u64 {
        match self {
            Value::Bool(value) => value as u64,
            Value::Char(value) => value as u64,
            Value::Int(value) => value as u32 as u64,
            Value::Long(value) => value as u64,
            Value::Float(value) => Type::F32.canonical(value.to_bits() as u64),
            Value::Double(value) => Type::F64.canonical(value.to_bits()),
        }
    }

    /// The value's type.
    #[inline]
    pub const fn scalar(self) -> Scalar {
        match self {
            Value::Bool(_) => Scalar::Bool,
            Value::Char(_) => Scalar::Char,
            Value::Int(_) => Scalar::Int,
            Value::Long(_) => Scalar::Long,
            Value::Float(_) => Scalar::Float,
            Value::Double(_) => Scalar::Double,
        }
    }

    /// Appends the packed, little-endian form, as arrays and output hold it.
    #[inline]
    pub fn pack(self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.to_bits().to_le_bytes()[..self.scalar().size()]);
    }

    /// Reads a packed value from the start of `bytes`, if they are long enough.
    #[inline]
    pub fn unpack(scalar: Scalar, bytes: &[u8]) -> Option<Value> {
        let bits = match scalar.size() {
            1 => u64::from(*bytes.first()?),
            4 => u64::from(u32::from_le_bytes(*bytes.first_chunk()?)),
            _ => u64::from_le_bytes(*bytes.first_chunk()?),
        };
        Some(Value::from_bits(scalar, bits))
    }
}

/// Shows the value as source text would.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Bool(value) => write!(f, "{value}"),
            Value::Char(value) => write!(f, "'{}'", value.escape_ascii()),
            Value::Int(value) => write!(f, "{value}"),
            Value::Long(value) => write!(f, "{value}"),
            Value::Float(value) => write!(f, "{value:?}"),
            Value::Double(value) => write!(f, "{value:?}"),
        }
    }
}
