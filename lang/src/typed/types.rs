//! Types, and constant values of them.

use super::ids::{SignatureId, StructId};

/// A scalar type. Numbers widen in the order of this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    /// `true` or `false`.
    Bool,
    /// 0 to 255.
    Char,
    /// 32-bit signed.
    Int,
    /// 64-bit signed.
    Long,
    /// IEEE binary32.
    Float,
    /// IEEE binary64.
    Double,
}

impl Scalar {
    /// The packed size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::Char => 1,
            Self::Int | Self::Float => 4,
            Self::Long | Self::Double => 8,
        }
    }

    /// Whether this is `char`, `int` or `long`.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Char | Self::Int | Self::Long)
    }

    /// Whether this is `float` or `double`.
    pub fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// The keyword.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Char => "char",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
        }
    }
}

/// What an array or a field can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// A scalar.
    Scalar(Scalar),
    /// A struct.
    Struct(StructId),
}

/// The type of an expression, a variable or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// No value: the result of a `void` procedure.
    Void,
    /// A scalar.
    Scalar(Scalar),
    /// A struct.
    Struct(StructId),
    /// An array of one to four dimensions, which is stored by row.
    Array(Element, usize),
    /// A parameter that stands for a procedure, or the argument for one.
    Procedure(SignatureId),
}

/// What a procedure takes and gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The types of its parameters.
    pub parameters: Vec<Type>,
    /// A scalar, a struct or [`Type::Void`].
    pub result: Type,
}

impl Type {
    /// `char[]`
    pub const TEXT: Type = Type::Array(Element::Scalar(Scalar::Char), 1);

    /// The number of dimensions, which is 0 unless this is an array.
    pub fn rank(self) -> usize {
        if let Self::Array(_, rank) = self { rank } else { 0 }
    }

    /// The scalar type, if this is one.
    pub fn scalar(self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// A scalar or struct itself, or the element of an array.
    pub fn element(self) -> Option<Element> {
        match self {
            Self::Void | Self::Procedure(_) => None,
            Self::Scalar(scalar) => Some(Element::Scalar(scalar)),
            Self::Struct(id) => Some(Element::Struct(id)),
            Self::Array(element, _) => Some(element),
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl From<Element> for Type {
    fn from(element: Element) -> Self {
        match element {
            Element::Scalar(scalar) => Self::Scalar(scalar),
            Element::Struct(id) => Self::Struct(id),
        }
    }
}

/// A struct. It has at least one field, and never holds an array or itself.
#[derive(Clone, Debug)]
pub struct Struct {
    /// The name as written.
    pub name: String,
    /// The fields in order.
    pub fields: Vec<Field>,
    /// How many scalars it holds, nested structs flattened.
    pub scalar_count: u32,
    /// What is left when structs of one field are peeled off, so that flattening costs by scalars and not by depth.
    pub(crate) peeled: Element,
}

/// A field of a struct.
#[derive(Clone, Debug)]
pub struct Field {
    /// The name.
    pub name: String,
    /// The type.
    pub ty: Element,
    /// How many scalars come before it in the struct.
    pub offset: u32,
}

/// A scalar constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A `bool`.
    Bool(bool),
    /// A `char`.
    Char(u8),
    /// An `int`.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`. In a tree, a NaN is the positive quiet one.
    Float(f32),
    /// A `double`. In a tree, a NaN is the positive quiet one.
    Double(f64),
}

impl Value {
    /// The type.
    pub fn ty(self) -> Scalar {
        match self {
            Self::Bool(_) => Scalar::Bool,
            Self::Char(_) => Scalar::Char,
            Self::Int(_) => Scalar::Int,
            Self::Long(_) => Scalar::Long,
            Self::Float(_) => Scalar::Float,
            Self::Double(_) => Scalar::Double,
        }
    }

    /// The bits, zero-extended.
    pub fn to_bits(self) -> u64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Char(value) => value.into(),
            Self::Int(value) => value.cast_unsigned().into(),
            Self::Long(value) => value.cast_unsigned(),
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
        }
    }

    /// The value of type `ty` that has the low bits of `bits`.
    pub fn from_bits(ty: Scalar, bits: u64) -> Self {
        match ty {
            Scalar::Bool => Self::Bool(bits != 0),
            Scalar::Char => Self::Char(bits as u8),
            Scalar::Int => Self::Int(bits as i32),
            Scalar::Long => Self::Long(bits.cast_signed()),
            Scalar::Float => Self::Float(f32::from_bits(bits as u32)),
            Scalar::Double => Self::Double(f64::from_bits(bits)),
        }
    }

    pub(crate) fn from_le_bytes(ty: Scalar, bytes: &[u8]) -> Self {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        Self::from_bits(ty, u64::from_le_bytes(padded))
    }
}

/// A constant array, text or struct. [`Program::values`](super::Program::values) decodes it.
#[derive(Clone, Debug)]
pub struct Data {
    /// The type of the array's elements, or the struct.
    pub element: Element,
    /// The number of elements; 1 for a struct.
    pub length: u32,
    /// The length of each axis, if there are several.
    pub axes: Vec<u32>,
    /// The scalars in order, little-endian, without padding.
    pub bytes: Vec<u8>,
}

impl Data {
    /// The length of each axis, also if there is only one.
    pub fn lengths(&self) -> &[u32] {
        if self.axes.is_empty() { std::slice::from_ref(&self.length) } else { &self.axes }
    }
}
