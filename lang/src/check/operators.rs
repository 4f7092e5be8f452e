//! Checks unary and binary operators, and `?:`.

use super::conversions::Common;
use super::{Checker, Operand, Result, all};
use crate::diagnostic::Diagnostic;
use crate::span::Span;
use crate::syntax::ast::{self, Infix, Prefix};
use crate::typed::{BinaryOp, CompareOp, ExprKind, Scalar, Type, UnaryOp};

impl Checker<'_, '_> {
    /// The type of an operand of `user`, an operator or function, if it is a number.
    pub(super) fn number(&mut self, user: Span, ty: Type, span: Span) -> Result<Scalar> {
        let help = match ty {
            Type::Scalar(Scalar::Bool) => Some("`int(…)` makes it 0 or 1".to_owned()),
            Type::Scalar(scalar) => return Ok(scalar),
            _ => None,
        };
        let message = format!("`{}` takes numbers, not {}", self.word(user), self.a_type(ty));
        self.fail(Diagnostic::error(span, message).maybe_help(help))
    }

    /// The same, if it is an integer.
    pub(super) fn whole_number(&mut self, user: Span, ty: Type, span: Span) -> Result<Scalar> {
        let word = self.word(user);
        let help = match (ty.scalar(), word.trim_end_matches('=')) {
            (Some(scalar), _) if scalar.is_integer() => return Ok(scalar),
            (Some(Scalar::Bool), "&") => Some("for `bool`, write `&&`"),
            (Some(Scalar::Bool), "|") => Some("for `bool`, write `||`"),
            (Some(Scalar::Bool), "^") => Some("for `bool`, write `#`"),
            (Some(Scalar::Bool), "~") => Some("for `bool`, write `!`"),
            (Some(Scalar::Float | Scalar::Double), "%") => Some("for floating values, write `x - y * trunc(x / y)`"),
            (Some(Scalar::Float | Scalar::Double), "^") => Some("`^` is exclusive or; a power is `pow(x, y)`"),
            _ => None,
        };
        let message = format!("`{word}` takes integers, not {}", self.a_type(ty));
        self.fail(Diagnostic::error(span, message).maybe_help(help.map(str::to_owned)))
    }

    /// The type of an operand of `op`, if `op` takes it.
    pub(super) fn operand_of(&mut self, op: BinaryOp, op_span: Span, ty: Type, span: Span) -> Result<Scalar> {
        match op {
            BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Divide => {
                self.number(op_span, ty, span)
            }
            BinaryOp::Remainder | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => self.whole_number(op_span, ty, span),
        }
    }

    pub(super) fn prefix(&mut self, op: Prefix, written: ast::ExprId, span: Span) -> Result<Operand> {
        if op == Prefix::Not {
            let operand = self.condition(written)?;
            return Ok(self.operand(ExprKind::Unary(UnaryOp::Not, operand), Scalar::Bool, span));
        }
        let operand = self.value(written)?;
        let sign = Span { end: span.start + 1, ..span };
        match op {
            Prefix::Complement => self.whole_number(sign, operand.ty, operand.span)?,
            _ => self.number(sign, operand.ty, operand.span)?,
        };
        let common = Common::of_operands(&[operand], Scalar::Int);
        let id = self.bring_to(operand, common)?;
        Ok(match op {
            Prefix::Minus => Operand {
                hazards: operand.hazards.negated(),
                ..self.combined(ExprKind::Unary(UnaryOp::Negate, id), common, span)
            },
            Prefix::Complement => self.combined(ExprKind::Unary(UnaryOp::Complement, id), common, span),
            _ => Operand { id, ty: common.scalar().into(), span, ..operand },
        })
    }

    /// Binary operators. A chain leans left and is followed in a loop, so that the stack grows only with brackets.
    pub(super) fn chain(&mut self, outermost: ast::ExprId) -> Result<Operand> {
        let mut links = Vec::new();
        let mut first = outermost;
        while let ast::ExprKind::Infix { left, op, op_span, right } = self.ast[first].kind {
            links.push((op, op_span, right));
            first = left;
        }
        let mut result = self.value(first);
        for (op, op_span, right) in links.into_iter().rev() {
            let right = self.value(right);
            result = result.and_then(|left| {
                let right = right?;
                Ok(Operand { span: left.span.to(right.span), ..self.infix(left, op, op_span, right)? })
            });
        }
        result
    }

    fn infix(&mut self, left: Operand, op: Infix, span: Span, right: Operand) -> Result<Operand> {
        let bool = Type::Scalar(Scalar::Bool);
        let kind = match op {
            Infix::Arithmetic(op) => return self.arithmetic(left, op, span, right),
            Infix::Compare(op) => self.comparison(left, op, span, right)?,
            Infix::And => ExprKind::And(self.coerce(left, bool)?, self.coerce(right, bool)?),
            Infix::Or => ExprKind::Or(self.coerce(left, bool)?, self.coerce(right, bool)?),
        };
        Ok(self.operand(kind, bool, span))
    }

    fn arithmetic(&mut self, left: Operand, op: BinaryOp, span: Span, right: Operand) -> Result<Operand> {
        self.operand_of(op, span, left.ty, left.span)?;
        self.operand_of(op, span, right.ty, right.span)?;
        let common = Common::of_operands(&[left, right], Scalar::Int);
        let is_sum = matches!(op, BinaryOp::Add | BinaryOp::Subtract);
        let (left, right) = if is_sum { (left.as_term(), right.as_term()) } else { (left, right) };
        let kind = ExprKind::Binary(op, self.bring_to(left, common)?, self.bring_to(right, common)?);
        let mut result = self.combined(kind, common, span);
        if common.scalar().is_integer() {
            result.hazards = self.operation_hazards(left, op, right, common.scalar());
        }
        Ok(result)
    }

    fn comparison(&mut self, left: Operand, op: CompareOp, span: Span, right: Operand) -> Result<ExprKind> {
        if left.number().is_some() && right.number().is_some() {
            let common = Common::Fixed(Common::of_operands(&[left, right], Scalar::Int).scalar());
            let (left, right) = (self.bring_to(left.as_term(), common)?, self.bring_to(right.as_term(), common)?);
            return Ok(ExprKind::Compare(op, left, right));
        }
        let help = match (left.ty, right.ty) {
            (Type::Scalar(Scalar::Bool), Type::Scalar(Scalar::Bool)) => match op {
                CompareOp::Equal | CompareOp::NotEqual => return Ok(ExprKind::Compare(op, left.id, right.id)),
                _ => "only `=` and `#` take `bool`",
            },
            (Type::Scalar(_), Type::Scalar(_)) => "`bool` and numbers do not mix; `int(…)` makes a `bool` 0 or 1",
            (Type::Array(..), _) | (_, Type::Array(..)) => "compare the elements one by one",
            _ => "compare the fields one by one",
        };
        let message =
            format!("`{}` cannot compare {} with {}", self.word(span), self.a_type(left.ty), self.a_type(right.ty));
        self.fail(Diagnostic::error(span, message).help(help))
    }

    pub(super) fn conditional(
        &mut self,
        arms: &[(ast::ExprId, ast::ExprId)],
        otherwise: ast::ExprId,
        expected: Option<Type>,
    ) -> Result<Operand> {
        let arms = all(arms.iter().map(|&(written, then)| {
            let (condition, then) = (self.condition(written), self.value_with(then, expected));
            Ok((condition?, self.ast[written].span, then?))
        }));
        let mut rest = self.value_with(otherwise, expected)?;
        for (condition, start, then) in arms?.into_iter().rev() {
            let span = start.to(rest.span);
            rest = if then.number().is_some() && rest.number().is_some() {
                let common = Common::of_operands(&[then, rest], Scalar::Char);
                let hazards = then.hazards.either(rest.hazards);
                let (then, otherwise) = (self.bring_to(then, common)?, self.bring_to(rest, common)?);
                Operand { hazards, ..self.combined(ExprKind::Conditional { condition, then, otherwise }, common, span) }
            } else if then.ty == rest.ty {
                self.operand(ExprKind::Conditional { condition, then: then.id, otherwise: rest.id }, then.ty, span)
            } else {
                let message = format!("the arms of `?:` are {} and {}", self.a_type(then.ty), self.a_type(rest.ty));
                return self.fail(Diagnostic::error(span, message).help("both are numbers, or both have one type"));
            };
        }
        Ok(rest)
    }
}
