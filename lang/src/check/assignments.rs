//! Checks the statements that change a variable.

use super::conversions::Common;
use super::scopes::{Binding, Symbol};
use super::{Checker, Result};
use crate::diagnostic::Diagnostic;
use crate::eval::scalar;
use crate::span::Span;
use crate::syntax::ast;
use crate::typed::{BinaryOp, ExprKind, Place, Scalar, StmtKind, Type, Value, VarId};

impl Checker<'_, '_> {
    /// What an expression names for writing. Unlike a place in the tree, it may be a whole array.
    pub(super) fn target(&mut self, written: ast::ExprId) -> Result<Place> {
        let span = self.ast[written].span;
        let mut root = written;
        while let ast::ExprKind::Index(base, _) | ast::ExprKind::Field(base, _) | ast::ExprKind::Parenthesised(base) =
            self.ast[root].kind
        {
            root = base;
        }
        let root = &self.ast[root];
        match root.kind {
            ast::ExprKind::Name => {
                if let Some(Binding { symbol: Symbol::Constant(_), span: declared }) = self.resolve(root.span)? {
                    let error =
                        Diagnostic::error(span, format!("the constant `{}` cannot be changed", self.word(root.span)));
                    return self.fail(error.related(declared, "declared here"));
                }
            }
            _ => return self.fail(Diagnostic::error(span, "only a variable, an element or a field can be changed")),
        }
        let operand = self.value(written)?;
        let (mut id, mut indices, mut offset) = (operand.id, Vec::new(), 0);
        loop {
            match self.session.program[id].kind {
                ExprKind::Field { base, offset: inner } => (id, offset) = (base, inner),
                ExprKind::Index { array, indices: ref position } => (id, indices) = (array, position.clone()),
                ExprKind::Variable(variable) => return Ok(Place { variable, indices, offset, ty: operand.ty, span }),
                ref other => unreachable!("a target starts at a variable, not at {other:?}"),
            }
        }
    }

    /// An array variable that `user`, such as "`resize`", changes.
    pub(super) fn array_target(&mut self, written: ast::ExprId, user: &str) -> Result<(VarId, Type)> {
        let place = self.target(written)?;
        if !matches!(place.ty, Type::Array(..)) {
            return self
                .fail(Diagnostic::error(place.span, format!("{user} takes an array, not {}", self.a_type(place.ty))));
        }
        Ok((place.variable, place.ty))
    }

    pub(super) fn assignment(&mut self, target: ast::ExprId, value: ast::ExprId) -> Result<StmtKind> {
        let place = self.target(target).inspect_err(|_| self.check_for_errors(&[value]))?;
        let value = self.value_as(value, place.ty)?;
        Ok(match place.ty {
            Type::Array(..) => StmtKind::AssignArray { target: place.variable, source: value },
            _ => StmtKind::Assign { place, value },
        })
    }

    pub(super) fn copy_into(&mut self, source: ast::ExprId, target: ast::ExprId) -> Result<StmtKind> {
        let span = self.ast[target].span;
        let (target, ty) = self.array_target(target, "`->`")?;
        if ty.rank() > 1 {
            let error = Diagnostic::error(span, "`->` copies only into an array of one dimension");
            return self.fail(error.help("`a := b;` copies an array with its shape"));
        }
        let source = self.value_with(source, Some(ty))?;
        let is_flattened = source.ty.rank() > 1 && source.ty.element() == ty.element();
        Ok(StmtKind::CopyInto { source: if is_flattened { source.id } else { self.coerce(source, ty)? }, target })
    }

    /// `target op= value`, or without a value `++` and `--`.
    pub(super) fn update(
        &mut self,
        target: ast::ExprId,
        op: BinaryOp,
        op_span: Span,
        value: Option<ast::ExprId>,
    ) -> Result<StmtKind> {
        if let Some(cell) = self.tally_cell(target) {
            return self.add_to_tally(cell, self.ast[target].span, (op, op_span), value);
        }
        let (place, value) = (self.target(target), value.map(|value| self.value(value)).transpose());
        let (place, value) = (place?, value?);
        let ty = self.operand_of(op, op_span, place.ty, place.span)?;
        let Some(value) = value else {
            let one = self.literal(scalar::convert(Value::Int(1), ty), op_span);
            return Ok(StmtKind::Update { place, op, value: one.id });
        };
        let given = self.operand_of(op, op_span, value.ty, value.span)?;
        let result = Common::of([(ty, false), (given, value.is_unsettled())], Scalar::Int).scalar();
        if result != ty {
            let (name, sign) = (self.word(place.span), self.word(op_span).trim_end_matches('='));
            let message =
                format!("`{sign}` gives {} here, which does not fit {}", self.a_type(result), self.a_type(ty));
            let help = format!("write `{name} := {}({name} {sign} …);`", ty.name());
            return self.fail(Diagnostic::error(op_span, message).help(help));
        }
        Ok(StmtKind::Update { value: self.coerce(value, place.ty)?, place, op })
    }
}
