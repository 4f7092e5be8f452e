//! Syntax trees to the typed tree: resolves names, checks types and evaluates constants, in one pass over each file.

mod arrays;
mod assignments;
mod calls;
mod constants;
mod conversions;
mod expressions;
mod integers;
mod modules;
mod names;
mod operators;
mod outputs;
mod procedure_parameters;
mod procedures;
mod scopes;
mod standard;
mod statements;
mod structs;
mod variables;

use std::collections::{HashMap, HashSet};

pub(crate) use modules::Session;
pub use names::{KEYWORDS_THAT_FIT_A_NAME, nearest};
pub(crate) use scopes::Symbol;
pub use standard::names as standard_function_names;

use crate::diagnostic::{Diagnostic, Reported};
use crate::reports::Diagnostics;
use crate::source::Role;
use crate::span::Span;
use crate::syntax::ast::{self, Ast};
use crate::typed::{Element, ExprId, ExprKind, ProcId, Scalar, Type};
use integers::Hazards;
use scopes::Scopes;

type Result<T> = std::result::Result<T, Reported>;

/// Checks one file.
struct Checker<'a, 'host> {
    session: &'a mut Session<'host>,
    ast: &'a Ast,
    text: &'a str,
    role: Role,
    scopes: Scopes<'a>,
    /// What the declarations of structs and procedures gave when they were read ahead of their braces.
    read_ahead: HashMap<ast::StmtId, Symbol>,
    /// Set if an import failed. An unknown name may then be one of that file's.
    failed_import: Option<Reported>,
    /// The operands of each `%`, as they are written.
    remainders: HashSet<(&'a str, &'a str)>,
    context: Context,
}

/// Where in its file the checker is.
#[derive(Clone, Copy, Default)]
struct Context {
    procedure: Option<ProcId>,
    /// Inside a loop, whether a `break` has been seen that leaves it.
    loop_has_break: Option<bool>,
    /// Inside what has to be a constant, what that is called.
    constant: Option<&'static str>,
    /// Set by whatever a constant could not use.
    has_run_time_value: bool,
}

/// A checked expression that has yet to meet the place where it goes.
#[derive(Clone, Copy)]
struct Operand {
    id: ExprId,
    ty: Type,
    /// All of its text.
    span: Span,
    origin: Origin,
    hazards: Hazards,
}

/// What about an operand, beyond its type, matters where it is converted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Plain,
    /// A hexadecimal `int` literal, which is zero-extended to `long`.
    Hex,
    /// Floating only through literals without a suffix and integers. It counts as a `double` until it is settled.
    Unsettled,
}

impl<'a> Checker<'a, '_> {
    fn word(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    fn report(&mut self, error: Diagnostic) -> Reported {
        self.session.reports.error(error)
    }

    fn fail<T>(&mut self, error: Diagnostic) -> Result<T> {
        Err(self.report(error))
    }

    fn warn(&mut self, warning: Diagnostic) {
        self.session.reports.warn(warning);
    }

    fn type_name(&self, ty: impl Into<Type>) -> String {
        self.session.program.type_name(ty)
    }

    /// A type with its article, as in "an `int`".
    fn a_type(&self, ty: impl Into<Type>) -> String {
        let ty = ty.into();
        let article = match ty {
            Type::Struct(_) => "a struct",
            Type::Array(Element::Struct(_), _) => "an array",
            _ if ty.element() == Some(Element::Scalar(Scalar::Int)) => "an",
            _ => "a",
        };
        format!("{article} `{}`", self.type_name(ty))
    }

    fn operand(&mut self, kind: ExprKind, ty: impl Into<Type>, span: Span) -> Operand {
        let ty = ty.into();
        let id = self.session.program.add_expr(kind, ty, span);
        Operand { id, ty, span, origin: Origin::Plain, hazards: Hazards::default() }
    }
}

/// Like `collect`, but goes on after a failure, so that each item reports its own errors.
fn all<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut failure = None;
    let items = results.filter_map(|result| result.map_err(|reported| failure = Some(reported)).ok()).collect();
    failure.map_or(Ok(items), Err)
}

/// What checking a program found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The typed tree, unless there are errors.
    pub program: Option<crate::typed::Program>,
    /// The errors and warnings.
    pub diagnostics: Diagnostics,
}
