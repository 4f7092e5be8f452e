//! Checks array literals, indices, `length` and `resize`.

use super::conversions::Common;
use super::{Checker, Operand, Result, all};
use crate::diagnostic::Diagnostic;
use crate::eval::Constant;
use crate::limits::MAX_RANK;
use crate::span::Span;
use crate::syntax::ast;
use crate::typed::{Element, ExprId, ExprKind, Scalar, StmtKind, Type, Value};

/// A count with its noun, as in "1 index" and "2 indices".
fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn dimensions(rank: usize) -> String {
    counted(rank, "dimension", "dimensions")
}

impl Checker<'_, '_> {
    pub(super) fn allow_rank(&mut self, rank: usize, span: Span) -> Result<()> {
        if rank > MAX_RANK {
            return self.fail(Diagnostic::error(span, format!("an array has at most {MAX_RANK} dimensions")));
        }
        Ok(())
    }

    pub(super) fn array(&mut self, written: &[ast::ExprId], expected: Option<Type>, span: Span) -> Result<Operand> {
        let first_node = self.session.program.exprs.len();
        let (expected, rank) = match expected {
            Some(Type::Array(element, rank)) => (Some(element), rank),
            _ => (None, self.depth_of(written)),
        };
        self.allow_rank(rank, span)?;
        let (written, axes) = self.flatten(written, rank)?;
        let (element, parts) = match expected {
            Some(element) => (element, all(written.iter().map(|&part| self.value_as(part, element.into())))?),
            None => {
                let operands = all(written.iter().map(|&part| self.value(part)))?;
                let element = self.common_element(&operands, span)?;
                (element, all(operands.into_iter().map(|operand| self.coerce(operand, element.into())))?)
            }
        };
        let program = &mut self.session.program;
        let bits = parts
            .iter()
            .map(|&part| if let ExprKind::Value(value) = program[part].kind { Some(value.to_bits()) } else { None });
        let kind = match bits.collect::<Option<Vec<_>>>() {
            Some(bits) => {
                program.exprs.truncate(first_node);
                ExprKind::Data(program.add_data(element, bits.len() as u32, axes, &bits))
            }
            None => ExprKind::Array(parts, axes.into()),
        };
        Ok(self.operand(kind, Type::Array(element, rank), span))
    }

    /// How many braces a literal with these items starts with.
    fn depth_of(&self, items: &[ast::ExprId]) -> usize {
        let first_row = |items: &&[ast::ExprId]| match &self.ast[*items.first()?].kind {
            ast::ExprKind::Array(row) => Some(row.as_slice()),
            _ => None,
        };
        std::iter::successors(Some(items), first_row).count()
    }

    /// The elements of a literal by row, and the lengths of its axes if it has several.
    fn flatten(&mut self, outermost: &[ast::ExprId], rank: usize) -> Result<(Vec<ast::ExprId>, Vec<u32>)> {
        let mut items = outermost.to_vec();
        let mut axes = Vec::from_iter((rank > 1).then_some(items.len() as u32));
        for _ in 1..rank {
            let mut first = None;
            for row in std::mem::take(&mut items) {
                let ast::Expr { kind: ast::ExprKind::Array(row), span } = &self.ast[row] else {
                    let error = Diagnostic::error(self.ast[row].span, "expected a row in braces");
                    return self.fail(error.help(format!("the array has {}", dimensions(rank))));
                };
                let (length, first_span) = *first.get_or_insert((row.len(), *span));
                if row.len() != length {
                    let message = format!("this row has the length {}, but the first has {length}", row.len());
                    return self.fail(Diagnostic::error(*span, message).related(first_span, "the first row"));
                }
                items.extend(row);
            }
            axes.push(first.map_or(0, |(length, _)| length as u32));
        }
        Ok((items, axes))
    }

    /// The element type of an array literal that goes to no declared type.
    fn common_element(&mut self, operands: &[Operand], span: Span) -> Result<Element> {
        match operands.first().map(|first| (first.ty, first.number())) {
            None => {
                let error = Diagnostic::error(span, "the type of this empty array is unknown");
                self.fail(error.help("declare it, as in `int[] none;`"))
            }
            Some((_, Some(_))) => Ok(Element::Scalar(Common::of_operands(operands, Scalar::Char).scalar())),
            Some((Type::Scalar(scalar), _)) => Ok(Element::Scalar(scalar)),
            Some((Type::Struct(id), _)) => Ok(Element::Struct(id)),
            Some(_) => self.fail(Diagnostic::error(operands[0].span, "an array cannot hold arrays")),
        }
    }

    pub(super) fn index(&mut self, array: Operand, indices: &[ast::ExprId], span: Span) -> Result<Operand> {
        let Type::Array(element, rank) = array.ty else {
            return self.fail(Diagnostic::error(
                array.span,
                format!("only an array can be indexed, not {}", self.a_type(array.ty)),
            ));
        };
        self.refuse_chosen_array(array.id, "indexed")?;
        let indices = self.indices(indices, rank, span)?;
        Ok(self.operand(ExprKind::Index { array: array.id, indices }, element, span))
    }

    /// The indices, written at `span`, of what has so many dimensions.
    pub(super) fn indices(&mut self, written: &[ast::ExprId], rank: usize, span: Span) -> Result<Vec<ExprId>> {
        if written.len() != rank {
            let message = format!("expected {}, found {}", counted(rank, "index", "indices"), written.len());
            let help =
                (rank > 1).then(|| format!("write them together: `[{}]`", ["i", "j", "k", "l"][..rank].join(", ")));
            return self.fail(Diagnostic::error(span, message).maybe_help(help));
        }
        all(written.iter().map(|&index| {
            let index = self.value(index)?;
            let Some(ty) = index.number().filter(|ty| ty.is_integer()) else {
                let error = Diagnostic::error(
                    index.span,
                    format!("an index is an `int` or a `long`, not {}", self.a_type(index.ty)),
                );
                return self.fail(error.maybe_help(index.ty.scalar().map(|_| "convert it with `int(…)`".to_owned())));
            };
            self.convert(index, ty.max(Scalar::Int))
        }))
    }

    pub(super) fn lengths(&mut self, written: &[ast::ExprId]) -> Result<Vec<ExprId>> {
        all(written.iter().map(|&length| self.value_as(length, Scalar::Int.into())))
    }

    /// `length(a)` or `length(a, axis)`
    pub(super) fn length(&mut self, name: Span, arguments: &[ast::ExprId], span: Span) -> Result<Operand> {
        if !matches!(arguments.len(), 1 | 2) {
            let error = Diagnostic::error(name, format!("`length` takes 1 or 2 arguments, not {}", arguments.len()));
            return self.fail(error.help("`length(a)` counts all elements, and `length(a, 0)` those along an axis"));
        }
        let array = self.value(arguments[0])?;
        let Type::Array(_, rank) = array.ty else {
            let message = format!("`length` takes an array, not {}", self.a_type(array.ty));
            return self.fail(Diagnostic::error(array.span, message));
        };
        let axis = arguments.get(1).map(|&axis| self.axis(axis, rank)).transpose()?.filter(|_| rank > 1);
        Ok(self.operand(ExprKind::Length { array: array.id, axis }, Scalar::Int, span))
    }

    fn axis(&mut self, written: ast::ExprId, rank: usize) -> Result<usize> {
        match self.constant_value(written, Scalar::Int.into(), "an axis")? {
            Constant::Scalar(Value::Int(axis)) if (0..rank as i32).contains(&axis) => Ok(axis as usize),
            _ => {
                let message = format!("an array of {} has no such axis", dimensions(rank));
                self.fail(Diagnostic::error(self.ast[written].span, message).help("axes count from 0"))
            }
        }
    }

    /// `resize(a, n, m)`
    pub(super) fn resize(&mut self, name: Span, arguments: &[ast::ExprId]) -> Result<StmtKind> {
        let Some((&array, written)) = arguments.split_first() else {
            return self.fail(Diagnostic::error(name, "`resize` takes an array, and a length for each of its axes"));
        };
        let (array, lengths) = (self.array_target(array, "`resize`"), self.lengths(written));
        let ((array, ty), lengths) = (array?, lengths?);
        if lengths.len() != ty.rank() {
            let wanted = counted(ty.rank(), "length", "lengths");
            let message = format!("`resize` takes {wanted} for {}, not {}", self.a_type(ty), lengths.len());
            return self.fail(Diagnostic::error(name, message));
        }
        Ok(StmtKind::Resize { array, lengths })
    }

    /// An array that `?:` chooses can be read as a whole, but is no array of its own.
    pub(super) fn refuse_chosen_array(&mut self, id: ExprId, usage: &str) -> Result<()> {
        let expr = &self.session.program[id];
        if matches!((&expr.kind, expr.ty), (ExprKind::Conditional { .. }, Type::Array(..))) {
            let error = Diagnostic::error(expr.span, format!("an array chosen by `?:` cannot be {usage}"));
            return self.fail(error.help("assign it to a variable first, or choose with `if`"));
        }
        Ok(())
    }
}
