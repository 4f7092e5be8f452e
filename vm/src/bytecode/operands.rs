//! What instructions name besides plain numbers.

use std::fmt;

use crate::Scalar;
use crate::Type;

/// An array, as an instruction names it. Arrays never stand on the operand stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ArrayRef {
    /// One of the function's arrays: a parameter, or its own.
    Local(u32),
    /// A global array.
    Global(u32),
    /// A constant, which can be neither changed nor passed; `share` makes a copy for that.
    Constant(u32),
}

impl fmt::Display for ArrayRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ArrayRef::Local(index) => write!(f, "a{index}"),
            ArrayRef::Global(index) => write!(f, "g{index}"),
            ArrayRef::Constant(index) => write!(f, "c{index}"),
        }
    }
}

/// What a `call` names. The scalar arguments come from the operand stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The callee.
    pub function: u32,
    /// The arrays for its array parameters.
    pub arrays: Vec<ArrayRef>,
    /// The locals that take its results, which are stored first to last.
    pub results: Vec<u32>,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.function)?;
        self.arrays.iter().try_for_each(|array| write!(f, " {array}"))?;
        if !self.results.is_empty() {
            f.write_str(" ->")?;
        }
        self.results.iter().try_for_each(|local| write!(f, " {local}"))
    }
}

/// An end of a microtask's piece of the range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bound {
    /// The start.
    Lower,
    /// The end.
    Upper,
}

/// One of the eight range keywords.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Keyword {
    /// Which end it gives.
    pub bound: Bound,
    /// The type that it gives it in.
    pub ty: Type,
}

impl fmt::Display for Keyword {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "range{:?}Bound{}", self.bound, ["", "L", "F", "D"][self.ty as usize])
    }
}

/// Punctuation among the values of a `debug(…)` statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DebugMark {
    /// The elements of an array or the fields of a struct follow.
    Open,
    /// They end.
    Close,
    /// The statement ends.
    End,
}

impl DebugMark {
    /// Every mark, in the order of its number in stored formats.
    pub const ALL: [DebugMark; 3] = [DebugMark::Open, DebugMark::Close, DebugMark::End];
}

impl fmt::Display for DebugMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["open", "close", "end"][*self as usize])
    }
}

/// The type of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputType {
    /// One value.
    Scalar(Scalar),
    /// An array of any length.
    Array(Scalar),
}

impl InputType {
    /// The type of the value, or of each element.
    pub fn scalar(self) -> Scalar {
        let (InputType::Scalar(scalar) | InputType::Array(scalar)) = self;
        scalar
    }
}

impl std::fmt::Display for InputType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            InputType::Scalar(scalar) => write!(f, "{scalar}"),
            InputType::Array(scalar) => write!(f, "{scalar}[]"),
        }
    }
}
