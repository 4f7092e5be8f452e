//! The syntax tree of one file, as written. A name is the span of its text.
//!
//! Nodes refer to each other by id, so that dropping a deep tree does not recurse.

use crate::span::Span;
use crate::typed::{BinaryOp, CompareOp, RangeKeyword, Scalar};

#[derive(Debug, Default)]
pub(crate) struct Ast {
    pub top: Vec<StmtId>,
    pub exprs: Vec<Expr>,
    pub stmts: Vec<Stmt>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ExprId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StmtId(pub u32);

impl std::ops::Index<ExprId> for Ast {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.0 as usize]
    }
}

impl std::ops::Index<StmtId> for Ast {
    type Output = Stmt;

    fn index(&self, id: StmtId) -> &Stmt {
        &self.stmts[id.0 as usize]
    }
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    /// What could not be read.
    Error,
    Bool(bool),
    Char(u8),
    Integer(Integer),
    Floating(Floating),
    Text(Vec<u8>),
    Name,
    Range(RangeKeyword),
    /// A type as an argument, as in `random(float)`.
    Type(Scalar),
    Parenthesised(ExprId),
    Array(Vec<ExprId>),
    Convert(Scalar, ExprId),
    Call(Span, Vec<ExprId>),
    Index(ExprId, Vec<ExprId>),
    Field(ExprId, Span),
    Prefix(Prefix, ExprId),
    Infix {
        left: ExprId,
        op: Infix,
        op_span: Span,
        right: ExprId,
    },
    /// `a ? b : c ? d : e`: the conditions with their arms, and the last arm.
    Conditional(Vec<(ExprId, ExprId)>, ExprId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Integer {
    pub value: u64,
    pub is_hex: bool,
    /// Whether it has the suffix `L`.
    pub is_long: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Floating {
    pub single: f32,
    pub double: f64,
    pub suffix: Option<Scalar>,
    /// Whether it is zero as written, before any rounding.
    pub is_zero: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prefix {
    Plus,
    Minus,
    Not,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Infix {
    Arithmetic(BinaryOp),
    Compare(CompareOp),
    And,
    Or,
}

#[derive(Clone, Debug)]
pub(crate) struct Type {
    pub base: BaseType,
    pub shape: Shape,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BaseType {
    Scalar(Scalar),
    Named(Span),
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// `T`
    Single,
    /// `T[]` or `T[,]`, with the number of dimensions.
    Array(usize),
    /// `T[n]` or `T[n, m]`
    Sized(Vec<ExprId>),
}

impl Shape {
    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        match self {
            Shape::Single => 0,
            Shape::Array(rank) => *rank,
            Shape::Sized(lengths) => lengths.len(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum StmtKind {
    /// What could not be read.
    Error,
    /// A lone `;`.
    Empty,
    ImportModule(Span),
    ImportFile(Vec<u8>, Span),
    Struct(Span, Vec<Fields>),
    Procedure(Box<Procedure>),
    Variables(Declaration),
    Constants(Declaration),
    Tallies(Declaration),
    /// `>>int a := 1, b;`
    DeclareInputs(Declaration),
    /// `>>a, b;`
    Input(Vec<ExprId>),
    /// The values, each with its name if it has one.
    Output(Vec<(Option<Span>, ExprId)>),
    Assign(ExprId, ExprId),
    /// `target op= value`, or without a value `target++` and `target--`.
    Update {
        target: ExprId,
        op: BinaryOp,
        op_span: Span,
        value: Option<ExprId>,
    },
    /// `source -> target`
    Copy(ExprId, ExprId),
    Expression(ExprId),
    /// The `if` and each `else if`, then the `else`.
    If(Vec<(ExprId, Block)>, Option<Block>),
    While(ExprId, Block),
    For {
        first: Option<StmtId>,
        condition: Option<ExprId>,
        step: Option<StmtId>,
        body: Block,
    },
    Block(Block),
    Break,
    Continue,
    Return(Option<ExprId>),
}

#[derive(Debug)]
pub(crate) struct Block {
    pub statements: Vec<StmtId>,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) struct Fields {
    pub ty: Type,
    pub names: Vec<Span>,
}

#[derive(Debug)]
pub(crate) struct Procedure {
    /// `None` for `void`.
    pub result: Option<Type>,
    pub name: Span,
    pub parameters: Vec<(ParameterType, Span)>,
    pub body: Block,
}

#[derive(Debug)]
pub(crate) enum ParameterType {
    Value(Type),
    /// `procedure double f(double)`. The names of its own parameters mean nothing, and can be left out.
    Procedure {
        result: Option<Type>,
        parameters: Vec<(ParameterType, Option<Span>)>,
    },
}

#[derive(Debug)]
pub(crate) struct Declaration {
    pub ty: Type,
    pub declarators: Vec<Declarator>,
}

#[derive(Debug)]
pub(crate) struct Declarator {
    /// A type written after the comma.
    pub ty: Option<Type>,
    pub name: Span,
    pub value: Option<ExprId>,
}
