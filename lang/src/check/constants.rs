//! Checks `const` declarations and whatever else is fixed at compile time.

use super::scopes::Symbol;
use super::{Checker, Operand, Result, all};
use crate::diagnostic::Diagnostic;
use crate::eval::{Cause, Constant};
use crate::span::Span;
use crate::syntax::ast::{self, Shape};
use crate::typed::{ExprId, ExprKind, Scalar, Type, Value};

/// The work that may go into a value that only a warning needs.
const WORK_FOR_A_WARNING: u64 = 10_000;

/// The lengths of an array's axes, as in "3 by 4".
pub(super) fn shape_text(lengths: &[impl ToString]) -> String {
    lengths.iter().map(ToString::to_string).collect::<Vec<_>>().join(" by ")
}

impl Checker<'_, '_> {
    pub(super) fn constants(&mut self, declaration: &ast::Declaration) {
        let mut ty = self.constant_type(&declaration.ty);
        for declarator in &declaration.declarators {
            if let Some(written) = &declarator.ty {
                ty = self.constant_type(written);
            }
            let constant = ty.clone().and_then(|(ty, lengths)| self.define_constant(declarator, ty, &lengths));
            self.declare(declarator.name, constant.map_or_else(Symbol::Broken, Symbol::Constant));
        }
    }

    /// The type, and the lengths if they are written.
    fn constant_type(&mut self, written: &ast::Type) -> Result<(Type, Vec<i32>)> {
        let ty = self.written_type(written)?;
        let Shape::Sized(lengths) = &written.shape else { return Ok((ty, Vec::new())) };
        let lengths = all(lengths.iter().map(|&length| {
            match self.constant_value(length, Scalar::Int.into(), "a constant's length")? {
                Constant::Scalar(Value::Int(length)) => Ok(length),
                other => unreachable!("an `int` was checked, and {other:?} evaluated"),
            }
        }))?;
        Ok((ty, lengths))
    }

    fn define_constant(&mut self, declarator: &ast::Declarator, ty: Type, lengths: &[i32]) -> Result<Constant> {
        let Some(value) = declarator.value else {
            let error = Diagnostic::error(declarator.name, "a constant needs a value");
            return self.fail(error.help(format!("write `{} := …`", self.word(declarator.name))));
        };
        let constant = self.constant_value(value, ty, "a constant")?;
        if let (Constant::Data(data, _), [_, ..]) = (constant, lengths) {
            let (declared, given) = (shape_text(lengths), shape_text(self.session.program[data].lengths()));
            if declared != given {
                let message = format!("the constant is declared with length {declared}, but this has length {given}");
                return self.fail(Diagnostic::error(self.ast[value].span, message).help("leave the brackets empty"));
            }
        }
        Ok(constant)
    }

    /// Checks and evaluates what has to be fixed at compile time. Messages call it `what`.
    pub(super) fn constant_value(&mut self, written: ast::ExprId, ty: Type, what: &'static str) -> Result<Constant> {
        let outer = self.context.constant.replace(what);
        let checked = self.value_as(written, ty);
        self.context.constant = outer;
        let span = self.ast[written].span;
        self.session.machine.constant(&mut self.session.program, checked?, span).map_err(|stop| {
            let error = match stop.cause {
                Cause::TooMuchWork => {
                    Diagnostic::error(span, stop.cause.to_string()).help("compute this in a variable instead")
                }
                cause => Diagnostic::error(stop.span, format!("{what} cannot be evaluated: {cause}")),
            };
            self.report(error)
        })
    }

    /// The value of an expression that a constant could be, if it is quickly found. The constants keep their budget.
    pub(super) fn quick_value(&mut self, checked: ExprId) -> Option<Value> {
        let (machine, program) = (&mut self.session.machine, &mut self.session.program);
        let budget = std::mem::replace(&mut machine.work_left, WORK_FOR_A_WARNING);
        let span = program[checked].span;
        let constant = machine.constant(program, checked, span);
        machine.work_left = budget;
        match constant {
            Ok(Constant::Scalar(value)) => Some(value),
            _ => None,
        }
    }

    /// Refuses what is known only when the program runs, if a constant is being checked.
    pub(super) fn allow_at_run_time(&mut self, span: Span, kind: &str) -> Result<()> {
        self.context.has_run_time_value = true;
        let Some(what) = self.context.constant else { return Ok(()) };
        let error = Diagnostic::error(span, format!("{what} cannot use {kind}`{}`", self.word(span)));
        self.fail(
            error.help(
                "it is fixed at compile time, from literals, constants and standard functions other than `random`",
            ),
        )
    }

    pub(super) fn constant(&mut self, constant: Constant, span: Span) -> Operand {
        match constant {
            Constant::Scalar(value) => self.literal(value, span),
            Constant::Data(data, ty) => self.operand(ExprKind::Data(data), ty, span),
        }
    }

    pub(super) fn literal(&mut self, value: Value, span: Span) -> Operand {
        self.operand(ExprKind::Value(value), value.ty(), span)
    }
}
