//! Evaluates expressions.

use super::{Cause, Datum, Evaluator, Result, Stop, scalar};
use crate::limits::with_stack;
use crate::span::Span;
use crate::typed::{BinaryOp, ExprId, ExprKind, Type, Value};

impl<'a> Evaluator<'a> {
    /// The lengths of an array's axes, if it has several. No standard function has a variable with several.
    pub(super) fn axes(&mut self, mut id: ExprId) -> Result<&'a [u32]> {
        let program = self.program;
        loop {
            match &program[id].kind {
                _ if program[id].ty.rank() < 2 => return Ok(&[]),
                &ExprKind::Conditional { condition, then, otherwise } => {
                    id = if self.holds(condition)? { then } else { otherwise };
                }
                &ExprKind::Data(data) => return Ok(&program[data].axes),
                ExprKind::Array(_, axes) => return Ok(axes),
                _ => return Err(Stop { cause: Cause::NeedsRun, span: program[id].span }),
            }
        }
    }

    /// The position among all elements that some indices give. A lone one is not checked here.
    fn flat_index(&mut self, array: ExprId, indices: &[ExprId], span: Span) -> Result<i64> {
        if let &[index] = indices {
            return self.integer(index);
        }
        let mut flat = 0;
        for (&index, &length) in indices.iter().zip(self.axes(array)?) {
            let index = self.integer(index)?;
            if !(0..length.into()).contains(&index) {
                return Err(Stop { cause: Cause::OutOfBounds { index, length: length as usize }, span });
            }
            flat = flat * i64::from(length) + index;
        }
        Ok(flat)
    }

    pub(super) fn scalar(&mut self, id: ExprId) -> Result<Value> {
        Ok(self.expr(id)?.scalar())
    }

    pub(super) fn integer(&mut self, id: ExprId) -> Result<i64> {
        Ok(scalar::integer(self.scalar(id)?))
    }

    pub(super) fn holds(&mut self, id: ExprId) -> Result<bool> {
        Ok(self.scalar(id)? == Value::Bool(true))
    }

    pub(super) fn arithmetic(op: BinaryOp, left: Value, right: Value, span: Span) -> Result<Value> {
        scalar::binary(op, left, right).ok_or(Stop { cause: Cause::DivisionByZero, span })
    }

    /// Follows chains in a loop, so that the stack grows only with brackets.
    pub(super) fn expr(&mut self, mut id: ExprId) -> Result<Datum> {
        use ExprKind::{And, Binary, Compare, Conditional, Convert, Or, Unary, Value, Variable};
        let outer = self.machine.waiting.len();
        let mut datum = loop {
            let expr = &self.program[id];
            self.charge(1, expr.span)?;
            match expr.kind {
                Value(value) => break Datum::Scalar(value),
                Variable(variable) if !matches!(expr.ty, Type::Struct(_)) => {
                    break self.machine.variables[variable.index()].clone();
                }
                Convert(left)
                | Unary(_, left)
                | Binary(_, left, _)
                | Compare(_, left, _)
                | And(left, _)
                | Or(left, _) => {
                    self.machine.waiting.push(id);
                    id = left;
                }
                Conditional { condition, then, otherwise } => {
                    id = if with_stack(|| self.holds(condition))? { then } else { otherwise };
                }
                _ => break with_stack(|| self.operand(id))?,
            }
        };
        if self.machine.waiting.len() > outer {
            datum = Datum::Scalar(with_stack(|| self.resume(outer, datum.scalar()))?);
        }
        Ok(datum)
    }

    /// Applies the operations that wait beyond the first `outer` to `value`, innermost first.
    fn resume(&mut self, outer: usize, mut value: Value) -> Result<Value> {
        for position in (outer..self.machine.waiting.len()).rev() {
            let expr = &self.program[self.machine.waiting[position]];
            value = match (&expr.kind, expr.ty) {
                (ExprKind::Convert(_), Type::Scalar(to)) => scalar::convert(value, to),
                (&ExprKind::Unary(op, _), _) => scalar::unary(op, value),
                (&ExprKind::Binary(op, _, right), _) => Self::arithmetic(op, value, self.scalar(right)?, expr.span)?,
                (&ExprKind::Compare(op, _, right), _) => Value::Bool(scalar::compare(op, value, self.scalar(right)?)),
                (&ExprKind::And(_, right), _) if value == Value::Bool(true) => self.scalar(right)?,
                (&ExprKind::Or(_, right), _) if value == Value::Bool(false) => self.scalar(right)?,
                _ => value,
            };
        }
        self.machine.waiting.truncate(outer);
        Ok(value)
    }

    /// An expression that is no link of a chain.
    fn operand(&mut self, id: ExprId) -> Result<Datum> {
        let program = self.program;
        let expr = &program[id];
        match &expr.kind {
            &ExprKind::Data(data) => {
                let decode = || Datum::new(program.values(data).map(Value::to_bits).collect()).cells().clone();
                Ok(Datum::Cells(self.machine.decoded.entry(data).or_insert_with(decode).clone()))
            }
            // A struct is read now, before later operands can change it.
            ExprKind::Variable(variable) => self.copy(self.machine.variables[variable.index()].clone(), expr.span),
            ExprKind::Array(parts, _) | ExprKind::Construct(parts) => {
                let mut bits = Vec::new();
                for &part in parts {
                    match self.expr(part)? {
                        Datum::Scalar(value) => bits.push(scalar::canonical(value).to_bits()),
                        datum => {
                            self.charge_copy(datum.cells().borrow().len(), expr.span)?;
                            bits.extend_from_slice(&datum.cells().borrow());
                        }
                    }
                }
                Ok(Datum::new(bits))
            }
            &ExprKind::Index { array, ref indices } => {
                let elements = self.expr(array)?;
                let index = self.flat_index(array, indices, expr.span)?;
                let at = self.locate(elements.cells(), program[array].ty, index, expr.span)?;
                self.load(elements.cells(), at, expr.ty, expr.span)
            }
            &ExprKind::Field { base, offset } => {
                let base = self.expr(base)?;
                self.load(base.cells(), offset as usize, expr.ty, expr.span)
            }
            &ExprKind::Length { array, axis } => {
                let count = self.expr(array)?.cells().borrow().len() / self.width_of(program[array].ty);
                let length = axis.map_or(Ok(count as u32), |axis| self.axes(array).map(|axes| axes[axis]))?;
                Ok(Datum::Scalar(Value::Int(length as i32)))
            }
            ExprKind::Builtin(function, arguments) => {
                let values = arguments.iter().map(|&argument| self.scalar(argument)).collect::<Result<Vec<_>>>()?;
                Ok(Datum::Scalar(scalar::builtin(*function, &values)))
            }
            ExprKind::Call(procedure, arguments) => {
                let pass = |&argument: &ExprId| {
                    let datum = self.expr(argument)?;
                    if matches!(program[argument].kind, ExprKind::Variable(_)) {
                        Ok(datum)
                    } else {
                        self.copy(datum, expr.span)
                    }
                };
                let arguments = arguments.iter().map(pass).collect::<Result<_>>()?;
                self.call(*procedure, arguments)
            }
            _ => Err(Stop { cause: Cause::NeedsRun, span: expr.span }),
        }
    }
}
