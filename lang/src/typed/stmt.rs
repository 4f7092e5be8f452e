//! Typed statements.

use super::ids::{ExprId, InputId, OutputId, StmtId, VarId};
use super::{BinaryOp, Type};
use crate::span::Span;

/// Statements in braces. The variables that they declare, and the memory of those that are arrays, last to its end.
pub type Block = Vec<StmtId>;

/// A statement.
#[derive(Clone, Debug)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// Its place; a trap is reported on the line where this starts.
    pub span: Span,
}

/// A scalar or struct that can be assigned to: `x`, `a[i]`, `v.p.x` or `a[i].x`.
#[derive(Clone, Debug)]
pub struct Place {
    /// The variable; an array exactly if there are indices.
    pub variable: VarId,
    /// An `int` or a `long` for each axis.
    pub indices: Vec<ExprId>,
    /// How many scalars of the variable, or of its element, come before the place.
    pub offset: u32,
    /// The scalar or struct type of the place itself.
    pub ty: Type,
    /// Where a failed bounds check is reported.
    pub span: Span,
}

/// The forms of statement. Values have exactly the type of where they go.
#[derive(Clone, Debug)]
pub enum StmtKind {
    /// A declaration is reached: the variable becomes `value` (an array a copy), or else zero or empty.
    Declare {
        /// The variable.
        variable: VarId,
        /// The initialiser.
        value: Option<ExprId>,
    },
    /// `T[n, m] a, b;`: each array becomes so many zeros. A negative length traps.
    DeclareArrays {
        /// The arrays.
        variables: Vec<VarId>,
        /// An `int` for each axis, evaluated once.
        lengths: Vec<ExprId>,
    },
    /// `tally T[n, m] a, b;`, in the outermost braces of the program. Until it is reached, all their lengths are zero.
    DeclareTallies {
        /// The tallies.
        tallies: Vec<OutputId>,
        /// An `int` for each axis, evaluated once. A negative one traps.
        lengths: Vec<ExprId>,
    },
    /// `tally[i, j] += value`, and likewise `-=`: the indices, then their checks, then the value.
    AddToTally {
        /// The tally.
        tally: OutputId,
        /// An `int` or a `long` for each axis.
        indices: Vec<ExprId>,
        /// Of the tally's scalar type.
        value: ExprId,
        /// Whether the value is taken away.
        subtracts: bool,
    },
    /// `place := value`: the index, then the value, then the bounds check.
    Assign {
        /// Where the value goes.
        place: Place,
        /// A scalar or a struct.
        value: ExprId,
    },
    /// `place op= value`, `place++` and `place--`: the index, then a checked read, then the value, then the operation, then a
    /// checked write. A `char` place only has 1 added or subtracted, and wraps at 8 bits.
    Update {
        /// A number.
        place: Place,
        /// The operation, done in the place's type.
        op: BinaryOp,
        /// The right operand.
        value: ExprId,
    },
    /// `target := source` for arrays: the target becomes a copy of exactly these elements, all evaluated first.
    AssignArray {
        /// An array variable.
        target: VarId,
        /// An array, perhaps the target itself.
        source: ExprId,
    },
    /// `source -> target`: copies over the start of the target, which grows if it is shorter and keeps its tail if longer.
    CopyInto {
        /// An array of any number of axes, perhaps the target itself.
        source: ExprId,
        /// An array variable of one axis.
        target: VarId,
    },
    /// `resize(array, n, m)`. Elements keep their indices, and a negative length traps.
    Resize {
        /// An array variable.
        array: VarId,
        /// An `int` for each axis.
        lengths: Vec<ExprId>,
    },
    /// An expression of any type but an array, evaluated for its effects.
    Evaluate(ExprId),
    /// `if`; an `else if` is an `otherwise` that holds one `If`.
    If {
        /// A `bool`.
        condition: ExprId,
        /// Runs if it holds.
        then: Block,
        /// Runs if it does not.
        otherwise: Block,
    },
    /// `while`, or `for` after its first part; that part and the loop stand together in a `Block`.
    Loop {
        /// Tested before each iteration; `None` always holds.
        condition: Option<ExprId>,
        /// The body.
        body: Block,
        /// Runs after the body, and on `continue`. It declares nothing, and has no `Break`, `Continue` or `Return`.
        step: Block,
    },
    /// Inner braces.
    Block(Block),
    /// Leaves the innermost loop.
    Break,
    /// Goes on at the innermost loop's step.
    Continue,
    /// Leaves the procedure, with a value exactly if it has a result. At top level it ends the microtask.
    Return(Option<ExprId>),
    /// `>>variable`. `>>int n := 1;` is a `Declare` without a value, then this.
    Input {
        /// A scalar or an array of scalars, of the input's type.
        variable: VarId,
        /// The input.
        input: InputId,
        /// A `Value` or `Data`: what this read gives if the job lacks the input.
        default: Option<ExprId>,
    },
    /// `<<value`. `<<a, b;` is two of these.
    Output(ExprId),
    /// `<<a: x, b: y;`: values, each with the output of each of its scalars. All are evaluated before any is output. An
    /// array stands in a statement of its own.
    NamedOutput(Vec<(ExprId, Vec<OutputId>)>),
    /// Traps if the condition is false.
    Assert {
        /// A `bool`.
        condition: ExprId,
        /// The constant text that says why.
        message: Option<String>,
    },
    /// `debug(…)` of any values.
    Debug(Vec<ExprId>),
}
