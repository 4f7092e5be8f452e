//! The values of expressions.

use cmm_lang::typed::{Expr, ExprId, ExprKind, RangeEnd, Type, Value};

use super::{Datum, Evaluator, Result, scalars};
use crate::trace::Cause;

impl Evaluator<'_> {
    /// An array variable gives the array itself; any other array is new.
    pub(super) fn value(&mut self, id: ExprId) -> Result<Datum> {
        let expr = &self.program[id];
        self.visit(|evaluator| match expr.ty {
            Type::Scalar(_) => evaluator.scalar_value(expr).map(Datum::Scalar),
            _ => evaluator.any_value(expr),
        })
    }

    pub(super) fn scalar(&mut self, id: ExprId) -> Result<Value> {
        let expr = &self.program[id];
        self.visit(|evaluator| evaluator.scalar_value(expr))
    }

    pub(super) fn integer(&mut self, id: ExprId) -> Result<i64> {
        self.scalar(id).map(scalars::integer)
    }

    pub(super) fn integers(&mut self, ids: &[ExprId]) -> Result<Vec<i64>> {
        ids.iter().map(|&id| self.integer(id)).collect()
    }

    pub(super) fn holds(&mut self, id: ExprId) -> Result<bool> {
        Ok(self.scalar(id)? == Value::Bool(true))
    }

    /// A value that shares nothing with any variable.
    pub(super) fn copy(&mut self, id: ExprId) -> Result<Datum> {
        let datum = self.value(id)?.copied();
        self.spend(datum.with_scalars(<[_]>::len))?;
        Ok(datum)
    }

    /// The scalars of some values, one after the other.
    fn joined(&mut self, parts: &[ExprId]) -> Result<Vec<Value>> {
        let mut scalars = Vec::new();
        for &part in parts {
            self.copy(part)?.with_scalars(|part| scalars.extend_from_slice(part));
        }
        Ok(scalars)
    }

    fn values(&mut self, ids: &[ExprId]) -> Result<Vec<Datum>> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    fn scalar_value(&mut self, expr: &Expr) -> Result<Value> {
        let ty = expr.ty.scalar().expect("the expression is a scalar");
        Ok(match expr.kind {
            ExprKind::Value(value) => value,
            ExprKind::Range(keyword) => {
                let end = if keyword.end == RangeEnd::Lower { self.microtask.lower } else { self.microtask.upper };
                scalars::convert(Value::Long(end), ty)
            }
            ExprKind::Convert(operand) => scalars::convert(self.scalar(operand)?, ty),
            ExprKind::Unary(op, operand) => scalars::unary(op, self.scalar(operand)?),
            ExprKind::Binary(op, left, right) => match scalars::binary(op, self.scalar(left)?, self.scalar(right)?) {
                Some(value) => value,
                None => return self.trap(Cause::DivisionByZero, expr.span),
            },
            ExprKind::Compare(op, left, right) => {
                Value::Bool(scalars::compare(op, self.scalar(left)?, self.scalar(right)?))
            }
            ExprKind::And(left, right) => Value::Bool(self.holds(left)? && self.holds(right)?),
            ExprKind::Or(left, right) => Value::Bool(self.holds(left)? || self.holds(right)?),
            ExprKind::Length { array, axis } => {
                let datum = self.value(array)?;
                let lengths = self.lengths(&datum, self.program[array].ty);
                Value::Int(axis.map_or_else(|| lengths.iter().product(), |axis| lengths[axis]) as i32)
            }
            ExprKind::Builtin(function, ref arguments) => {
                let arguments: Result<Vec<_>> = arguments.iter().map(|argument| self.scalar(*argument)).collect();
                scalars::builtin(function, &arguments?)
            }
            _ => self.any_value(expr)?.with_scalars(|scalars| scalars[0]),
        })
    }

    fn any_value(&mut self, expr: &Expr) -> Result<Datum> {
        let width = self.width(expr.ty);
        if let Type::Struct(_) = expr.ty {
            self.spend(width)?;
        }
        Ok(match expr.kind {
            ExprKind::Data(data) => {
                self.spend(self.program[data].length as usize * width / 8)?;
                let scalars: Vec<_> = self.program.values(data).collect();
                match expr.ty {
                    Type::Array(..) => {
                        Datum::array(scalars, self.program[data].axes.iter().map(|&n| n as usize).collect())
                    }
                    ty => Datum::of(ty, &scalars),
                }
            }
            ExprKind::Variable(variable) => self.variable(variable).clone(),
            ExprKind::Procedure(procedure) => Datum::Procedure(self.closure(procedure)),
            ExprKind::Construct(ref parts) => Datum::of(expr.ty, &self.joined(parts)?),
            ExprKind::Array(ref parts, ref axes) => {
                Datum::array(self.joined(parts)?, axes.iter().map(|&length| length as usize).collect())
            }
            ExprKind::Index { array, ref indices } => {
                let (array, indices) = (self.value(array)?, self.integers(indices)?);
                let start = self.locate(&array, expr.ty, &indices, expr.span)?;
                array.with_scalars(|scalars| Datum::of(expr.ty, &scalars[start..][..width]))
            }
            ExprKind::Field { base, offset } => {
                self.value(base)?.with_scalars(|scalars| Datum::of(expr.ty, &scalars[offset as usize..][..width]))
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                let arm = if self.holds(condition)? { then } else { otherwise };
                self.copy(arm)?
            }
            ExprKind::Call(procedure, ref arguments) => {
                let arguments = self.values(arguments)?;
                self.call(self.closure(procedure), arguments, expr.span)?
            }
            ExprKind::CallParameter(parameter, ref arguments) => {
                let &Datum::Procedure(closure) = self.variable(parameter) else { unreachable!("it is a procedure") };
                let arguments = self.values(arguments)?;
                self.call(closure, arguments, expr.span)?
            }
            ExprKind::RandomBelow { procedure, bound } => match self.scalar(bound)? {
                bound if scalars::integer(bound) < 1 => {
                    return self.trap(Cause::RandomBound(scalars::integer(bound)), expr.span);
                }
                bound => self.call(self.closure(procedure), vec![Datum::Scalar(bound)], expr.span)?,
            },
            ref kind => unreachable!("{kind:?} gives only scalars"),
        })
    }
}
