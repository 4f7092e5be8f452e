//! Typed expressions.

use super::ids::{DataId, ExprId, ProcId, VarId};
use super::{Scalar, Type, Value};
use crate::span::Span;

/// An expression. Its operands are evaluated left to right.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What it computes.
    pub kind: ExprKind,
    /// The final type; [`Type::Void`] only for the call in a [`StmtKind::Evaluate`](super::StmtKind::Evaluate).
    pub ty: Type,
    /// Its place; a trap is reported on the line where this starts. For a binary operation, that is the operator.
    pub span: Span,
}

/// The forms of expression. Only `Variable`, `Data`, `Array` and `Conditional` can be arrays.
#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A scalar literal or constant.
    Value(Value),
    /// A text, or a constant array or struct. Nothing writes to it: an array parameter gets a copy.
    Data(DataId),
    /// A variable's value.
    Variable(VarId),
    /// A range keyword.
    Range(RangeKeyword),
    /// `{a, b}`: a temporary array of these elements, each of the element type. It may be empty. If it has several axes,
    /// their lengths follow.
    Array(Vec<ExprId>, Box<[u32]>),
    /// `Vec(a, b)`: a struct from one value for each field, of that field's type.
    Construct(Vec<ExprId>),
    /// `array[i, j]`. All indices are evaluated, and then checked in order against the array as it is by then.
    Index {
        /// A `Variable`, `Data` or `Array`.
        array: ExprId,
        /// An `int` or a `long` for each axis.
        indices: Vec<ExprId>,
    },
    /// `length(array)`, or `length(array, axis)` for an array of several axes.
    Length {
        /// Any array.
        array: ExprId,
        /// The axis to measure, and otherwise all elements are counted.
        axis: Option<usize>,
    },
    /// A field of a struct, however deeply nested: as many scalars as this expression's type has, from `offset` on.
    Field {
        /// A struct, and never a `Field` itself.
        base: ExprId,
        /// How many scalars of `base` come before the field.
        offset: u32,
    },
    /// A scalar converted to this expression's type, which differs from its own and is never `bool`.
    ///
    /// A `bool` becomes only an `int`, 0 or 1. Integers keep their low bits. Floating values become integers toward
    /// zero and saturate (a `char` at 0 and 255), NaN giving 0. Conversion to a floating type rounds once, to nearest.
    Convert(ExprId),
    /// An operation on an operand of this expression's type.
    Unary(UnaryOp, ExprId),
    /// An operation on two operands of this expression's type: `int`, `long`, `float` or `double`.
    Binary(BinaryOp, ExprId, ExprId),
    /// A comparison of two operands of one type: `int`, `long`, `float`, `double` or, for `=` and `#`, `bool`.
    Compare(CompareOp, ExprId, ExprId),
    /// `a && b`, which skips `b` if `a` is false.
    And(ExprId, ExprId),
    /// `a || b`, which skips `b` if `a` is true.
    Or(ExprId, ExprId),
    /// `condition ? then : otherwise`; both arms have this expression's type.
    ///
    /// One that gives an array stands only in an output, a `debug`, a `length`, another one's arm, or as the source of an
    /// assignment, a declaration or `->`.
    Conditional {
        /// A `bool`.
        condition: ExprId,
        /// Evaluated only if the condition holds.
        then: ExprId,
        /// Evaluated only if it does not.
        otherwise: ExprId,
    },
    /// A call, each argument of its parameter's type. An array argument is a `Variable`, which passes by reference, or a
    /// `Data` or an `Array`, of which the callee gets a fresh copy. `sin`, `random(float)` and their like are plain calls.
    Call(ProcId, Vec<ExprId>),
    /// A call of the procedure that a parameter stands for.
    CallParameter(VarId, Vec<ExprId>),
    /// A procedure as an argument. It sees the variables that it would see if it were called here.
    Procedure(ProcId),
    /// An exact standard function.
    Builtin(Builtin, Vec<ExprId>),
    /// `random(bound)` for an `int` or `long`: traps here if `bound` is below 1, and otherwise is `procedure(bound)`.
    RandomBelow {
        /// Takes and gives this expression's type.
        procedure: ProcId,
        /// The bound, of this expression's type.
        bound: ExprId,
    },
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// `-`, on `int`, `long`, `float` or `double`.
    Negate,
    /// `!`, on `bool`.
    Not,
    /// `~`, on `int` or `long`.
    Complement,
}

/// An arithmetic or bitwise operator. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`; on integers it traps if the divisor is zero.
    Divide,
    /// `%`, on integers; it traps if the divisor is zero.
    Remainder,
    /// `&`, on integers.
    And,
    /// `|`, on integers.
    Or,
    /// `^`, on integers.
    Xor,
}

/// A comparison. With a NaN, only `NotEqual` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    /// `=`
    Equal,
    /// `#`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterEqual,
}

/// An exact standard function. `F` is `float` or `double`, `I` is `int` or `long`, and `N` is either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// `F sqrt(F)`
    Sqrt,
    /// `F fma(F, F, F)`
    Fma,
    /// `F floor(F)`
    Floor,
    /// `F ceil(F)`
    Ceil,
    /// `F trunc(F)`
    Trunc,
    /// `F round(F)`, halves away from zero.
    Round,
    /// `N abs(N)`; the least integer stays itself.
    Abs,
    /// `N min(N, N)`; NaN if either is, and -0 is below 0.
    Min,
    /// `N max(N, N)`; NaN if either is, and -0 is below 0.
    Max,
    /// `I shl(I, int)`, the count modulo the width.
    Shl,
    /// `I shr(I, int)`, which shifts in the sign.
    Shr,
    /// `I ushr(I, int)`, which shifts in zeros.
    Ushr,
    /// `I rotl(I, int)`
    Rotl,
    /// `int popcount(I)`
    Popcount,
    /// `int clz(I)`
    Clz,
    /// `int toBits(float)`, `long toBits(double)`; any NaN gives the bits of the positive quiet one.
    ToBits,
    /// `float fromBits(int)`, `double fromBits(long)`
    FromBits,
}

/// An end of a microtask's piece of the range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RangeEnd {
    /// `rangeLowerBound`
    Lower,
    /// `rangeUpperBound`
    Upper,
}

/// One of the eight range keywords.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RangeKeyword {
    /// Which end.
    pub end: RangeEnd,
    /// `int`, `long`, `float` or `double`.
    pub ty: Scalar,
}
