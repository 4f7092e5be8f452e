//! Checks output statements and tallies, and keeps the list of the names that a program outputs.

use std::collections::HashMap;

use super::scopes::{Binding, Symbol};
use super::{Checker, Operand, Result, all};
use crate::diagnostic::Diagnostic;
use crate::eval::scalar;
use crate::limits::{MAX_OUTPUTS, with_stack};
use crate::span::Span;
use crate::syntax::ast::{self, Shape};
use crate::typed::{BinaryOp, Block, Element, ExprId, NamedOutput, OutputId, Scalar, StmtKind, Type, Value};

/// What the output statements of all files have shown so far.
#[derive(Default)]
pub(super) struct OutputsSeen {
    ids: HashMap<String, OutputId>,
    first_unnamed: Option<Span>,
    /// The names of the first statement that has any.
    first_row: Option<Vec<OutputId>>,
}

impl Checker<'_, '_> {
    /// `<<a, b;` or `<<x: a, y: b;`
    pub(super) fn output(&mut self, written: &[(Option<Span>, ast::ExprId)], block: &mut Block) -> Result<()> {
        let values = all(written.iter().map(|&(name, value)| Ok((name, self.settled_value(value)?))))?;
        let mut named = Vec::new();
        for (name, value) in values {
            match name {
                Some(name) => named.push((value, self.outputs_of(self.word(name), value.ty, name)?)),
                None => self.unnamed_output(value, block)?,
            }
        }
        let Some(span) = named.first().map(|(first, _)| first.span) else { return Ok(()) };
        for id in named.iter().flat_map(|(_, ids)| ids) {
            self.session.program.outputs[id.index()].places.push((span.file.0, self.scopes.number()));
        }
        let are_scalars = named.iter().all(|(value, _)| value.ty.rank() == 0);
        self.note_row(named.iter().flat_map(|(_, ids)| ids).copied().collect(), are_scalars);
        if are_scalars {
            let values = named.into_iter().map(|(value, ids)| (value.id, ids)).collect();
            self.emit(block, StmtKind::NamedOutput(values), span);
        } else {
            for (value, ids) in named {
                self.emit(block, StmtKind::NamedOutput(vec![(value.id, ids)]), value.span);
            }
        }
        Ok(())
    }

    fn unnamed_output(&mut self, value: Operand, block: &mut Block) -> Result<()> {
        if let Some(named) = self.session.program.outputs.first() {
            return self.refuse_unnamed(value.span, named.span);
        }
        self.session.outputs.first_unnamed.get_or_insert(value.span);
        self.emit(block, StmtKind::Output(value.id), value.span);
        Ok(())
    }

    fn refuse_unnamed<T>(&mut self, unnamed: Span, named: Span) -> Result<T> {
        let error = Diagnostic::error(unnamed, "this output needs a name, as another has one");
        self.fail(error.related(named, "an output with a name").help("write `<<name: value;`"))
    }

    fn note_row(&mut self, row: Vec<OutputId>, are_scalars: bool) {
        let form_rows = &mut self.session.program.outputs_form_rows;
        match &self.session.outputs.first_row {
            Some(first) => *form_rows &= *first == row,
            None => {
                // Names get their numbers as they first come, so the numbers rise unless one is repeated.
                *form_rows = are_scalars && row.is_sorted_by(|a, b| a < b);
                self.session.outputs.first_row = Some(row);
            }
        }
    }

    /// The output of each scalar of a value, or of an array's element.
    fn outputs_of(&mut self, name: &str, ty: Type, span: Span) -> Result<Vec<OutputId>> {
        let Some(Element::Struct(id)) = ty.element() else { return Ok(vec![self.output_id(name, ty, false, span)?]) };
        let mut ids = Vec::new();
        for field in self.session.program[id].fields.clone() {
            let field_type = if ty.rank() == 0 { field.ty.into() } else { Type::Array(field.ty, ty.rank()) };
            ids.extend(with_stack(|| self.outputs_of(&format!("{name}_{}", field.name), field_type, span))?);
        }
        Ok(ids)
    }

    fn output_id(&mut self, name: &str, ty: Type, is_tally: bool, span: Span) -> Result<OutputId> {
        if let Some(&id) = self.session.outputs.ids.get(name) {
            let first = &self.session.program[id];
            let message = if first.is_tally || is_tally {
                format!("`{name}` is the name of a tally and of another output")
            } else if first.ty != ty {
                format!("`{name}` is output as {} and as {}", self.a_type(first.ty), self.a_type(ty))
            } else {
                return Ok(id);
            };
            return self.fail(Diagnostic::error(span, message).related(first.span, "the first of the two"));
        }
        let id = OutputId(self.session.program.outputs.len() as u32);
        if id.index() == MAX_OUTPUTS {
            let error = Diagnostic::error(span, format!("a program outputs at most {MAX_OUTPUTS} names"));
            return self.fail(error.help("output the values together, as an array"));
        }
        self.session.program.outputs.push(NamedOutput {
            name: name.to_owned(),
            ty,
            is_tally,
            span,
            places: Vec::new(),
        });
        self.session.outputs.ids.insert(name.to_owned(), id);
        self.session.outputs.first_unnamed.take().map_or(Ok(id), |unnamed| self.refuse_unnamed(unnamed, span))
    }

    /// `tally double[n, m] a, b;`
    pub(super) fn tallies(&mut self, declaration: &ast::Declaration, block: &mut Block) -> Result<()> {
        let checked = self.tally_type(&declaration.ty);
        let tallies = all(declaration.declarators.iter().map(|declarator| {
            let id = match &checked {
                Err(reported) => Err(*reported),
                Ok(_) if declarator.ty.is_some() || declarator.value.is_some() => {
                    let error = Diagnostic::error(declarator.name, "a tally is declared by its name alone");
                    self.fail(error.help("its cells start at zero, and have the type at the start of the declaration"))
                }
                Ok((ty, _)) => self.output_id(self.word(declarator.name), *ty, true, declarator.name),
            };
            self.declare(declarator.name, id.map_or_else(Symbol::Broken, Symbol::Tally));
            id
        }))?;
        self.emit(block, StmtKind::DeclareTallies { tallies, lengths: checked?.1 }, declaration.ty.span);
        Ok(())
    }

    fn tally_type(&mut self, written: &ast::Type) -> Result<(Type, Vec<ExprId>)> {
        let error = |message: &str, help: &str| Diagnostic::error(written.span, message).help(help);
        if !self.scopes.is_outermost() {
            return self.fail(error("a tally stands at the top level of the program", "move it out of all braces"));
        }
        let ty = self.written_type(written)?;
        if !matches!(ty.element(), Some(Element::Scalar(Scalar::Int | Scalar::Long | Scalar::Float | Scalar::Double))) {
            return self.fail(error("a tally adds up numbers", "its type is `int`, `long`, `float` or `double`"));
        }
        match &written.shape {
            Shape::Single => Ok((ty, Vec::new())),
            Shape::Sized(lengths) => Ok((ty, self.lengths(lengths)?)),
            Shape::Array(_) => {
                self.fail(error("a tally needs its lengths", "write them as in `tally long[100] counts;`"))
            }
        }
    }

    /// The tally that an expression names or indexes, if it does, and the indices.
    pub(super) fn tally_cell(&self, written: ast::ExprId) -> Option<(OutputId, Vec<ast::ExprId>)> {
        let (name, indices) = match &self.ast[written].kind {
            ast::ExprKind::Index(base, indices) => (&self.ast[*base], indices.as_slice()),
            _ => (&self.ast[written], &[][..]),
        };
        match self.scopes.get(self.word(name.span)) {
            Some(Binding { symbol: Symbol::Tally(id), .. }) => Some((id, indices.to_vec())),
            _ => None,
        }
    }

    /// `tally[indices] op= value`, or without a value `++` and `--`.
    pub(super) fn add_to_tally(
        &mut self,
        (tally, indices): (OutputId, Vec<ast::ExprId>),
        span: Span,
        (op, op_span): (BinaryOp, Span),
        value: Option<ast::ExprId>,
    ) -> Result<StmtKind> {
        if !matches!(op, BinaryOp::Add | BinaryOp::Subtract) {
            let error = Diagnostic::error(op_span, "a tally can only be added to");
            return self.fail(error.help("change a cell with `+=`, `-=`, `++` or `--`"));
        }
        let ty = self.session.program[tally].ty;
        let Some(Element::Scalar(cell)) = ty.element() else { unreachable!("a tally holds numbers") };
        let indices = self.indices(&indices, ty.rank(), span);
        let value = match value {
            Some(value) => self.value_as(value, cell.into())?,
            None => self.literal(scalar::convert(Value::Int(1), cell), op_span).id,
        };
        Ok(StmtKind::AddToTally { tally, indices: indices?, value, subtracts: op == BinaryOp::Subtract })
    }
}
