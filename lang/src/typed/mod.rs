//! The typed tree: a whole, correct program with its imports merged, as the compiler consumes it.
//!
//! Names are resolved to ids, every conversion is a node, every expression has its final type, and each use of a `const` is
//! its value. Nodes live in flat lists and refer to each other by id (`program[id]`), so dropping a tree does not recurse.
//! A tree can be very deep, though: chains of 10,000 operators lean left, chains of `else if` lean right, and both nest. A
//! recursive walk has to grow its stack as it goes.

mod expr;
mod ids;
mod stmt;
mod types;

pub use expr::{BinaryOp, Builtin, CompareOp, Expr, ExprKind, RangeEnd, RangeKeyword, UnaryOp};
pub use ids::{DataId, ExprId, InputId, OutputId, ProcId, SignatureId, StmtId, StructId, VarId};
pub use stmt::{Block, Place, Stmt, StmtKind};
pub use types::{Data, Element, Field, Scalar, Signature, Struct, Type, Value};

use crate::limits::{MAX_COLUMNS, with_stack};
use crate::source::SourceFile;
use crate::span::{FileId, Span};

/// A checked program.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The main file, then everything that it imports or uses of the standard library.
    pub files: Vec<SourceFile>,
    /// The top-level statements of the main file: what a microtask runs.
    pub body: Block,
    /// Every procedure, nested and standard ones included. Some may never be called.
    pub procedures: Vec<Procedure>,
    /// Every variable and parameter. Constants are not variables.
    pub variables: Vec<Variable>,
    /// Every struct.
    pub structs: Vec<Struct>,
    /// The inputs, each name once.
    pub inputs: Vec<Input>,
    /// The named outputs and the tallies. A program that has any has no [`StmtKind::Output`].
    pub outputs: Vec<NamedOutput>,
    /// Whether every output statement gives one scalar of each name, in the same order.
    pub outputs_form_rows: bool,
    /// The signatures of parameters that are procedures, each once.
    pub signatures: Vec<Signature>,
    /// The range keywords that are mentioned anywhere, reachable or not, each once.
    pub range_keywords: Vec<RangeKeyword>,
    /// If the program uses `random`: the `void seedRandom(long)` to call before [`Program::body`].
    pub seed_random: Option<ProcId>,
    /// Constant arrays, texts and structs. Some may be unused.
    pub data: Vec<Data>,
    /// Every expression. Each has at most one parent, and some have none.
    pub exprs: Vec<Expr>,
    /// Every statement.
    pub stmts: Vec<Stmt>,
}

macro_rules! indexed {
    ($($id:ident in $list:ident: $node:ty;)*) => {$(
        impl std::ops::Index<$id> for Program {
            type Output = $node;

            fn index(&self, id: $id) -> &$node {
                &self.$list[id.index()]
            }
        }
    )*};
}

indexed! {
    ProcId in procedures: Procedure;
    VarId in variables: Variable;
    StructId in structs: Struct;
    InputId in inputs: Input;
    OutputId in outputs: NamedOutput;
    SignatureId in signatures: Signature;
    DataId in data: Data;
    ExprId in exprs: Expr;
    StmtId in stmts: Stmt;
}

impl std::ops::Index<FileId> for Program {
    type Output = SourceFile;

    fn index(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }
}

impl Program {
    /// The number, from 1, of the line on which `span` starts in `self[span.file]`.
    pub fn line(&self, span: Span) -> u32 {
        self[span.file].line(span.start)
    }

    /// How many scalars make up one `element`: from 1 to 65,536.
    pub fn scalar_count(&self, element: Element) -> u32 {
        match element {
            Element::Scalar(_) => 1,
            Element::Struct(id) => self[id].scalar_count,
        }
    }

    /// The types of the scalars that make up one `element`, in order, nested structs flattened.
    pub fn scalars(&self, element: Element) -> Vec<Scalar> {
        let mut scalars = Vec::with_capacity(self.scalar_count(element) as usize);
        let mut pending = vec![element];
        while let Some(element) = pending.pop() {
            match element {
                Element::Scalar(scalar) => scalars.push(scalar),
                Element::Struct(id) if self[id].peeled != element => pending.push(self[id].peeled),
                Element::Struct(id) => pending.extend(self[id].fields.iter().rev().map(|field| field.ty)),
            }
        }
        scalars
    }

    /// The scalars of a constant: element after element, and within a struct as in [`Program::scalars`].
    pub fn values(&self, id: DataId) -> impl Iterator<Item = Value> {
        let data = &self[id];
        let mut rest = data.bytes.as_slice();
        self.scalars(data.element).into_iter().cycle().map_while(move |scalar| {
            let bytes = rest.split_off(..scalar.size())?;
            Some(Value::from_le_bytes(scalar, bytes))
        })
    }

    pub(crate) fn add_expr(&mut self, kind: ExprKind, ty: impl Into<Type>, span: Span) -> ExprId {
        self.exprs.push(Expr { kind, ty: ty.into(), span });
        ExprId(self.exprs.len() as u32 - 1)
    }

    pub(crate) fn add_stmt(&mut self, kind: StmtKind, span: Span) -> StmtId {
        self.stmts.push(Stmt { kind, span });
        StmtId(self.stmts.len() as u32 - 1)
    }

    /// Packs `length` elements, given as the bits of their scalars.
    pub(crate) fn add_data(&mut self, element: Element, length: u32, axes: Vec<u32>, bits: &[u64]) -> DataId {
        let scalars = if bits.is_empty() { Vec::new() } else { self.scalars(element) };
        let mut bytes = Vec::new();
        for (scalar, bits) in scalars.iter().cycle().zip(bits) {
            bytes.extend_from_slice(&bits.to_le_bytes()[..scalar.size()]);
        }
        self.data.push(Data { element, length, axes, bytes });
        DataId(self.data.len() as u32 - 1)
    }

    /// A type as a program writes it, as far as a message would show it.
    pub(crate) fn type_name(&self, ty: impl Into<Type>) -> String {
        match ty.into() {
            Type::Void => "void".to_owned(),
            Type::Scalar(scalar) => scalar.name().to_owned(),
            Type::Struct(id) => self[id].name.chars().take(MAX_COLUMNS).collect(),
            Type::Array(element, rank) => format!("{}[{}]", self.type_name(element), ",".repeat(rank - 1)),
            Type::Procedure(id) => {
                let Signature { parameters, result } = &self[id];
                let parameters: Vec<_> = parameters.iter().map(|&ty| with_stack(|| self.type_name(ty))).collect();
                let name = format!("procedure {}({})", self.type_name(*result), parameters.join(", "));
                name.chars().take(MAX_COLUMNS).collect()
            }
        }
    }
}

/// A procedure.
#[derive(Clone, Debug)]
pub struct Procedure {
    /// The name as written, which need not be unique in the program.
    pub name: String,
    /// Where the name is declared.
    pub span: Span,
    /// The procedure in whose outermost braces this one stands. Only `parent` and what is nested in it name this one.
    pub parent: Option<ProcId>,
    /// The parameters. Scalars and structs pass by value; an array is the caller's array.
    pub parameters: Vec<VarId>,
    /// A scalar, a struct or [`Type::Void`].
    pub result: Type,
    /// The statements. Running off their end returns zero.
    pub body: Block,
}

/// A variable or parameter.
///
/// It is zero (an array empty) from the start of its owner's activation: a procedure may be called, and see it, before its
/// declaration is reached. The state of `random` is top-level variables for which no statement exists.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name as written, which need not be unique in the program.
    pub name: String,
    /// Where the name is declared.
    pub span: Span,
    /// A scalar, a struct or an array. A parameter can also be a procedure.
    pub ty: Type,
    /// The procedure that declares it, or `None` at top level, inner braces included.
    pub owner: Option<ProcId>,
    /// Whether any procedure but its owner mentions it. Only parameters and variables of the outermost braces can be.
    pub captured: bool,
}

/// A named input.
#[derive(Clone, Debug)]
pub struct Input {
    /// The name by which a job gives it.
    pub name: String,
    /// A scalar, or an array of scalars.
    pub ty: Type,
    /// Whether some read has no default. Defaults belong to the reads: see [`StmtKind::Input`].
    pub required: bool,
    /// The first read.
    pub span: Span,
}

/// A name that values are output under, or a tally.
#[derive(Clone, Debug)]
pub struct NamedOutput {
    /// The name as written. That of a struct's field is joined to it with `_`.
    pub name: String,
    /// A scalar, or an array of scalars.
    pub ty: Type,
    /// Whether it is a tally.
    pub is_tally: bool,
    /// Its declaration, or its first use.
    pub span: Span,
    /// The file and the braces of each use.
    pub places: Vec<(u32, u32)>,
}
