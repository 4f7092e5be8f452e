//! Checks expressions: literals and names here, and the other forms through their own files.

use super::conversions::{Common, Unsettled};
use super::scopes::{Binding, Symbol};
use super::{Checker, Operand, Origin, Result};
use crate::diagnostic::Diagnostic;
use crate::limits::with_stack;
use crate::span::Span;
use crate::syntax::ast::{self, Floating, Integer, Prefix};
use crate::syntax::too_large_for_long;
use crate::typed::{Data, DataId, Element, ExprId, ExprKind, Scalar, Type, Value};

impl Checker<'_, '_> {
    /// An expression that has a value. If it is unsettled, the caller has to convert or settle it.
    pub(super) fn value(&mut self, id: ast::ExprId) -> Result<Operand> {
        self.value_with(id, None)
    }

    pub(super) fn settled_value(&mut self, id: ast::ExprId) -> Result<Operand> {
        let operand = self.value(id)?;
        self.settled(operand)
    }

    /// An expression that goes to a variable, parameter or result of type `ty`.
    pub(super) fn value_as(&mut self, id: ast::ExprId, ty: Type) -> Result<ExprId> {
        let operand = self.value_with(id, Some(ty))?;
        self.coerce(operand, ty)
    }

    /// Looks for more errors in expressions whose context has one.
    pub(super) fn check_for_errors(&mut self, ids: &[ast::ExprId]) {
        for &id in ids {
            if !matches!(self.ast[id].kind, ast::ExprKind::Array(_) | ast::ExprKind::Type(_)) {
                let _ = self.value(id);
            }
        }
    }

    /// `expected` is the type that an array literal is to have, if that is known.
    pub(super) fn value_with(&mut self, id: ast::ExprId, expected: Option<Type>) -> Result<Operand> {
        self.session.reports.has_room()?;
        let operand = with_stack(|| self.expression(id, expected))?;
        if operand.ty == Type::Void {
            return self
                .fail(Diagnostic::error(operand.span, "this call gives no value").label("the procedure is `void`"));
        }
        Ok(operand)
    }

    fn expression(&mut self, id: ast::ExprId, expected: Option<Type>) -> Result<Operand> {
        use ast::ExprKind as Written;
        let span = self.ast[id].span;
        match &self.ast[id].kind {
            Written::Error => unreachable!("a file with syntax errors is not checked"),
            &Written::Bool(value) => Ok(self.literal(Value::Bool(value), span)),
            &Written::Char(value) => Ok(self.literal(Value::Char(value), span)),
            &Written::Integer(integer) => self.integer(integer, false, span),
            &Written::Floating(floating) => self.floating(floating, span),
            Written::Text(bytes) => {
                let element = Element::Scalar(Scalar::Char);
                let data = &mut self.session.program.data;
                data.push(Data { element, length: bytes.len() as u32, axes: Vec::new(), bytes: bytes.clone() });
                let kind = ExprKind::Data(DataId(data.len() as u32 - 1));
                Ok(self.operand(kind, Type::TEXT, span))
            }
            Written::Name => self.name(span),
            &Written::Range(keyword) => {
                self.allow_at_run_time(span, "")?;
                let mentioned = &mut self.session.program.range_keywords;
                if !mentioned.contains(&keyword) {
                    mentioned.push(keyword);
                }
                Ok(self.operand(ExprKind::Range(keyword), keyword.ty, span))
            }
            Written::Type(_) => {
                self.fail(Diagnostic::error(span, "expected a value, found a type").help("only `random` takes a type"))
            }
            &Written::Parenthesised(inner) => Ok(Operand { span, ..self.value_with(inner, expected)? }),
            Written::Array(written) => self.array(written, expected, span),
            &Written::Convert(to, operand) => {
                let operand = self.value(operand)?;
                self.written_conversion(to, operand, span)
            }
            Written::Call(name, arguments) => self.call(*name, arguments, span),
            Written::Index(..) | Written::Field(..) => self.selection(id),
            &Written::Prefix(op, operand) => match (op, &self.ast[operand].kind) {
                (Prefix::Minus, &Written::Integer(integer)) if !integer.is_hex => self.integer(integer, true, span),
                (Prefix::Minus, &Written::Floating(literal)) => {
                    self.floating(Floating { single: -literal.single, double: -literal.double, ..literal }, span)
                }
                _ => self.prefix(op, operand, span),
            },
            Written::Infix { .. } => self.chain(id),
            Written::Conditional(arms, otherwise) => self.conditional(arms, *otherwise, expected),
        }
    }

    fn integer(
        &mut self,
        Integer { value, is_hex, is_long }: Integer,
        is_negative: bool,
        span: Span,
    ) -> Result<Operand> {
        if is_hex {
            let ty = if is_long || u32::try_from(value).is_err() { Scalar::Long } else { Scalar::Int };
            return Ok(Operand { origin: Origin::Hex, ..self.literal(Value::from_bits(ty, value), span) });
        }
        let value = if is_negative { -i128::from(value) } else { i128::from(value) };
        match (i32::try_from(value), i64::try_from(value)) {
            (Ok(value), _) if !is_long => Ok(self.literal(Value::Int(value), span)),
            (_, Ok(value)) => Ok(self.literal(Value::Long(value), span)),
            _ => self.fail(too_large_for_long(span)),
        }
    }

    fn floating(&mut self, literal: Floating, span: Span) -> Result<Operand> {
        self.stand_in(Unsettled::Literal(literal), literal.suffix.map_or(Common::Unsettled, Common::Fixed), span)
    }

    fn name(&mut self, span: Span) -> Result<Operand> {
        match self.resolve(span)? {
            Some(Binding { symbol: Symbol::Constant(constant), .. }) => Ok(self.constant(constant, span)),
            Some(Binding { symbol: Symbol::Tally(_), span: declared }) => {
                let error = Diagnostic::error(span, "a tally cannot be read or set, but only added to");
                let help = "its cells are sums over all microtasks: change one with `+=`, `-=`, `++` or `--`";
                self.fail(error.related(declared, "declared here").help(help))
            }
            Some(Binding { symbol: Symbol::Variable(id), .. })
                if matches!(self.session.program[id].ty, Type::Procedure(_)) =>
            {
                let error = Diagnostic::error(span, format!("`{}` is a procedure, not a value", self.word(span)));
                self.fail(error.help("it can be called, or passed on to another procedure"))
            }
            Some(Binding { symbol: Symbol::Variable(id), .. }) => {
                self.allow_at_run_time(span, "the variable ")?;
                let variable = &mut self.session.program.variables[id.index()];
                variable.captured |= variable.owner != self.context.procedure;
                let ty = variable.ty;
                Ok(self.operand(ExprKind::Variable(id), ty, span))
            }
            other => self.fail(self.wrong_kind(span, other, "a value").help(format!("write `{}(…)`", self.word(span)))),
        }
    }

    /// A run of `[i]` and `.x`, which is followed in a loop since no limit bounds it.
    fn selection(&mut self, outermost: ast::ExprId) -> Result<Operand> {
        let mut links = Vec::new();
        let mut root = outermost;
        while let ast::ExprKind::Index(base, _) | ast::ExprKind::Field(base, _) = self.ast[root].kind {
            links.push(root);
            root = base;
        }
        let mut operand = self.value(root)?;
        for link in links.into_iter().rev() {
            operand = match self.ast[link].kind {
                ast::ExprKind::Index(_, ref indices) => self.index(operand, indices, self.ast[link].span)?,
                ast::ExprKind::Field(_, name) => self.field(operand, name)?,
                _ => operand,
            };
        }
        Ok(operand)
    }
}
