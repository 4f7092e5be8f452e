//! The values of expressions.

use cmm_lang::typed::{Builtin, Expr, ExprId, ExprKind, RangeEnd, Type, Value};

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

    pub(super) fn holds(&mut self, id: ExprId) -> Result<bool> {
        Ok(self.scalar(id)? == Value::Bool(true))
    }

    /// A copy of all the scalars of a value.
    pub(super) fn copy(&mut self, id: ExprId) -> Result<Vec<Value>> {
        let scalars = self.value(id)?.with_scalars(<[_]>::to_vec);
        self.spend(scalars.len())?;
        Ok(scalars)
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
            ExprKind::Builtin(Builtin::Length, ref arguments) => {
                let width = self.width(self.program[arguments[0]].ty);
                Value::Int((self.value(arguments[0])?.with_scalars(<[_]>::len) / width) as i32)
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
                Datum::of(expr.ty, &self.program.values(data).collect::<Vec<_>>())
            }
            ExprKind::Variable(variable) => self.variables[variable.index()].clone(),
            ExprKind::Array(ref parts) | ExprKind::Construct(ref parts) => {
                let parts: Result<Vec<_>> = parts.iter().map(|part| self.copy(*part)).collect();
                Datum::of(expr.ty, &parts?.concat())
            }
            ExprKind::Index { array, index } => {
                let (array, index) = (self.value(array)?, self.integer(index)?);
                let start = self.locate(&array, expr.ty, index, expr.span)?;
                array.with_scalars(|scalars| Datum::of(expr.ty, &scalars[start..][..width]))
            }
            ExprKind::Field { base, offset } => {
                self.value(base)?.with_scalars(|scalars| Datum::of(expr.ty, &scalars[offset as usize..][..width]))
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                let arm = if self.holds(condition)? { then } else { otherwise };
                Datum::of(expr.ty, &self.copy(arm)?)
            }
            ExprKind::Call(procedure, ref arguments) => {
                let arguments: Result<Vec<_>> = arguments.iter().map(|argument| self.value(*argument)).collect();
                self.call(procedure, arguments?, expr.span)?
            }
            ExprKind::RandomBelow { procedure, bound } => match self.scalar(bound)? {
                bound if scalars::integer(bound) < 1 => {
                    return self.trap(Cause::RandomBound(scalars::integer(bound)), expr.span);
                }
                bound => self.call(procedure, vec![Datum::Scalar(bound)], expr.span)?,
            },
            ref kind => unreachable!("{kind:?} gives only scalars"),
        })
    }
}
