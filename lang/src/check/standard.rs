//! The standard functions: their names, and the types that they take and give.

use super::conversions::{Common, Unsettled};
use super::{Checker, Operand, Result, all};
use crate::diagnostic::Diagnostic;
use crate::eval::Constant;
use crate::limits::MAX_ASSERT_BYTES;
use crate::span::Span;
use crate::syntax::ast;
use crate::typed::{BinaryOp, Builtin, ExprId, ExprKind, ProcId, Scalar, StmtKind, Type};

#[derive(Clone, Copy)]
pub(super) enum Function {
    /// This many numbers to a floating value, exactly.
    Exact(Builtin, usize),
    /// This many numbers to one of the widest's type.
    Ordering(Builtin, usize),
    /// This many numbers to a floating value, by the library's procedures with this stem.
    Maths(&'static str, usize),
    Shift(Builtin),
    BitCount(Builtin),
    ToBits,
    FromBits,
    Length,
    Random,
    Statement(Statement),
}

/// A standard function that gives no value.
#[derive(Clone, Copy)]
pub(super) enum Statement {
    Assert,
    Debug,
    Resize,
}

const FUNCTIONS: &[(&str, Function)] = {
    use Function::{BitCount, Exact, FromBits, Length, Maths, Ordering, Random, Shift, ToBits};
    &[
        ("sqrt", Exact(Builtin::Sqrt, 1)),
        ("fma", Exact(Builtin::Fma, 3)),
        ("floor", Exact(Builtin::Floor, 1)),
        ("ceil", Exact(Builtin::Ceil, 1)),
        ("trunc", Exact(Builtin::Trunc, 1)),
        ("round", Exact(Builtin::Round, 1)),
        ("abs", Ordering(Builtin::Abs, 1)),
        ("min", Ordering(Builtin::Min, 2)),
        ("max", Ordering(Builtin::Max, 2)),
        ("sin", Maths("sin", 1)),
        ("cos", Maths("cos", 1)),
        ("tan", Maths("tan", 1)),
        ("asin", Maths("asin", 1)),
        ("acos", Maths("acos", 1)),
        ("atan", Maths("atan", 1)),
        ("atan2", Maths("atan2", 2)),
        ("sinh", Maths("sinh", 1)),
        ("cosh", Maths("cosh", 1)),
        ("tanh", Maths("tanh", 1)),
        ("exp", Maths("exp", 1)),
        ("expm1", Maths("expm1", 1)),
        ("log", Maths("log", 1)),
        ("log1p", Maths("log1p", 1)),
        ("log2", Maths("log2", 1)),
        ("logII", Maths("log2", 1)),
        ("log10", Maths("log10", 1)),
        ("logX", Maths("log10", 1)),
        ("pow", Maths("pow", 2)),
        ("nroot", Maths("nroot", 2)),
        ("cbrt", Maths("cbrt", 1)),
        ("shl", Shift(Builtin::Shl)),
        ("shr", Shift(Builtin::Shr)),
        ("ushr", Shift(Builtin::Ushr)),
        ("rotl", Shift(Builtin::Rotl)),
        ("popcount", BitCount(Builtin::Popcount)),
        ("clz", BitCount(Builtin::Clz)),
        ("toBits", ToBits),
        ("fromBits", FromBits),
        ("length", Length),
        ("random", Random),
        ("assert", Function::Statement(Statement::Assert)),
        ("debug", Function::Statement(Statement::Debug)),
        ("resize", Function::Statement(Statement::Resize)),
    ]
};

pub(super) fn find(name: &str) -> Option<Function> {
    FUNCTIONS.iter().find(|&&(known, _)| known == name).map(|&(_, function)| function)
}

/// The names of the standard functions.
pub fn names<'n>() -> impl Iterator<Item = &'n str> {
    FUNCTIONS.iter().map(|&(name, _)| name)
}

impl Checker<'_, '_> {
    pub(super) fn standard_call(
        &mut self,
        function: Function,
        name: Span,
        arguments: &[ast::ExprId],
        span: Span,
    ) -> Result<Operand> {
        let count = match function {
            Function::Exact(_, count) | Function::Ordering(_, count) | Function::Maths(_, count) => count,
            Function::Shift(_) => 2,
            Function::Length => return self.length(name, arguments, span),
            Function::Statement(_) => {
                return self.fail(Diagnostic::error(
                    span,
                    format!("`{}` is a statement, and gives no value", self.word(name)),
                ));
            }
            _ => 1,
        };
        self.count_arguments(name, arguments, count, None)?;
        if let Function::Random = function {
            return self.random(name, arguments[0], span);
        }
        let operands = all(arguments.iter().map(|&argument| self.value(argument)))?;
        let first = operands[0];
        let (builtin, arguments, ty) = match function {
            Function::Exact(builtin, _) | Function::Ordering(builtin, _) => {
                let least = if let Function::Exact(..) = function { Scalar::Float } else { Scalar::Int };
                let (common, arguments) = self.numbers(name, &operands, least)?;
                return Ok(self.combined(ExprKind::Builtin(builtin, arguments), common, span));
            }
            Function::Maths(stem, _) => {
                let (common, arguments) = self.numbers(name, &operands, Scalar::Float)?;
                return self.stand_in(Unsettled::Call(stem, arguments), common, span);
            }
            Function::Shift(builtin) => {
                let (ty, value) = self.promoted_integer(name, first)?;
                self.whole_number(name, operands[1].ty, operands[1].span)?;
                (builtin, vec![value, self.convert(operands[1], Scalar::Int)?], ty)
            }
            Function::BitCount(builtin) => (builtin, vec![self.promoted_integer(name, first)?.1], Scalar::Int),
            Function::FromBits => {
                let (ty, bits) = self.promoted_integer(name, first)?;
                (Builtin::FromBits, vec![bits], if ty == Scalar::Int { Scalar::Float } else { Scalar::Double })
            }
            Function::ToBits => {
                self.number(name, first.ty, first.span)?;
                let ty = match Common::of_operands(&operands, Scalar::Float) {
                    Common::Fixed(ty) => ty,
                    Common::Unsettled => Scalar::Float,
                };
                (
                    Builtin::ToBits,
                    vec![self.convert(first, ty)?],
                    if ty == Scalar::Float { Scalar::Int } else { Scalar::Long },
                )
            }
            Function::Length | Function::Random | Function::Statement(_) => {
                unreachable!("these have been handled above")
            }
        };
        let mut result = self.operand(ExprKind::Builtin(builtin, arguments), ty, span);
        if builtin == Builtin::Shl {
            result.hazards = self.shift_hazards(first, operands[1], ty, span);
        }
        Ok(result)
    }

    /// Brings the arguments of `function` to one type.
    fn numbers(&mut self, function: Span, operands: &[Operand], least: Scalar) -> Result<(Common, Vec<ExprId>)> {
        all(operands.iter().map(|operand| self.number(function, operand.ty, operand.span)))?;
        let common = Common::of_operands(operands, least);
        Ok((common, all(operands.iter().map(|&operand| self.bring_to(operand, common)))?))
    }

    /// An argument as an `int` or a `long`.
    fn promoted_integer(&mut self, function: Span, operand: Operand) -> Result<(Scalar, ExprId)> {
        let ty = self.whole_number(function, operand.ty, operand.span)?.max(Scalar::Int);
        Ok((ty, self.convert(operand, ty)?))
    }

    fn random(&mut self, name: Span, argument: ast::ExprId, span: Span) -> Result<Operand> {
        self.allow_at_run_time(name, "")?;
        self.session.program.seed_random = Some(self.session.standard_procedure("seedRandom", span)?);
        if let ast::ExprKind::Type(ty) = self.ast[argument].kind {
            let kind = ExprKind::Call(self.generator(ty, "", span)?, Vec::new());
            return Ok(self.operand(kind, ty, span));
        }
        let bound = self.value(argument)?;
        let ty = self.number(name, bound.ty, bound.span)?;
        if ty.is_floating() {
            let common = Common::of_operands(&[bound], Scalar::Float);
            let fraction = self.stand_in(Unsettled::Call("random", Vec::new()), common, span)?;
            return Ok(self.combined(ExprKind::Binary(BinaryOp::Multiply, bound.id, fraction.id), common, span));
        }
        let (drawn_as, bound) = self.promoted_integer(name, bound)?;
        let procedure = self.generator(drawn_as, "Below", span)?;
        let drawn = self.operand(ExprKind::RandomBelow { procedure, bound }, drawn_as, span);
        self.written_conversion(ty, drawn, span)
    }

    /// A procedure such as `randomInt` or `randomIntBelow`.
    fn generator(&mut self, ty: Scalar, suffix: &str, span: Span) -> Result<ProcId> {
        let (initial, rest) = ty.name().split_at(1);
        self.session.standard_procedure(&format!("random{}{rest}{suffix}", initial.to_uppercase()), span)
    }

    pub(super) fn standard_statement(
        &mut self,
        statement: Statement,
        name: Span,
        arguments: &[ast::ExprId],
        span: Span,
    ) -> Result<StmtKind> {
        match (statement, arguments) {
            (Statement::Debug, _) => {
                Ok(StmtKind::Debug(all(arguments.iter().map(|&argument| Ok(self.settled_value(argument)?.id)))?))
            }
            (Statement::Resize, _) => self.resize(name, arguments),
            (Statement::Assert, [condition] | [condition, _]) => {
                let condition = self.condition(*condition);
                let message = arguments.get(1).map(|&message| self.assert_message(message)).transpose();
                Ok(StmtKind::Assert { condition: condition?, message: message? })
            }
            (Statement::Assert, _) => {
                let error =
                    Diagnostic::error(span, format!("`assert` takes 1 or 2 arguments, not {}", arguments.len()));
                self.fail(error.help("write `assert(c);` or `assert(c, \"why\");`"))
            }
        }
    }

    fn assert_message(&mut self, message: ast::ExprId) -> Result<String> {
        match self.constant_value(message, Type::TEXT, "the message of an `assert`")? {
            Constant::Data(data, _) => {
                let text = &self.session.program[data].bytes;
                Ok(String::from_utf8_lossy(&text[..text.len().min(MAX_ASSERT_BYTES)]).into_owned())
            }
            Constant::Scalar(value) => unreachable!("a text was checked, and {value:?} evaluated"),
        }
    }
}
