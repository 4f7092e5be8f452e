//! Checks blocks and the statements that steer a program, and finds whether each can be run through to its end.

use super::{Checker, Result, all};
use crate::diagnostic::Diagnostic;
use crate::limits::with_stack;
use crate::span::Span;
use crate::syntax::ast;
use crate::typed::{Block, ExprId, ExprKind, Scalar, StmtKind, Value};

impl Checker<'_, '_> {
    /// The statements of a file or a procedure, and whether their end can be reached.
    pub(super) fn outermost_statements(&mut self, statements: &[ast::StmtId]) -> (Block, bool) {
        if statements.iter().any(|&id| matches!(self.ast[id].kind, ast::StmtKind::Procedure(_))) {
            self.read_heads(statements);
        }
        let is_file = self.context.procedure.is_none();
        let mut block = Block::new();
        let mut reaches_end = true;
        for &id in statements {
            let is_import = matches!(self.ast[id].kind, ast::StmtKind::ImportFile(..) | ast::StmtKind::ImportModule(_));
            if is_file {
                // A misplaced declaration is still checked, so that its names are known.
                let _ = self.allow_at_top_level(&self.ast[id]);
            }
            if !(is_file && is_import) {
                reaches_end &= self.statement(id, &mut block);
            }
        }
        (block, reaches_end)
    }

    fn block(&mut self, written: &ast::Block) -> (Block, bool) {
        self.scopes.open();
        let mut block = Block::new();
        let mut reaches_end = true;
        for &id in &written.statements {
            reaches_end &= self.statement(id, &mut block);
        }
        self.scopes.close();
        (block, reaches_end)
    }

    pub(super) fn emit(&mut self, block: &mut Block, kind: StmtKind, span: Span) {
        block.push(self.session.program.add_stmt(kind, span));
    }

    /// Appends a statement to `block`, and says whether the next one can be reached.
    fn statement(&mut self, id: ast::StmtId, block: &mut Block) -> bool {
        let is_jump =
            matches!(self.ast[id].kind, ast::StmtKind::Return(_) | ast::StmtKind::If(..) | ast::StmtKind::While(..));
        with_stack(|| self.try_statement(id, block)).unwrap_or(!is_jump)
    }

    fn try_statement(&mut self, id: ast::StmtId, block: &mut Block) -> Result<bool> {
        use ast::StmtKind as Written;
        self.session.reports.has_room()?;
        let span = self.ast[id].span;
        let kind = match &self.ast[id].kind {
            Written::Empty | Written::Error => return Ok(true),
            Written::ImportModule(_) | Written::ImportFile(..) => {
                let reported = self.report(Diagnostic::error(span, "`import` stands at the top level of a file"));
                return Err(*self.failed_import.insert(reported));
            }
            Written::Struct(name, fields) => {
                let symbol = self.read_ahead.get(&id).copied().unwrap_or_else(|| self.define_struct(*name, fields));
                self.declare(*name, symbol);
                return Ok(true);
            }
            Written::Procedure(procedure) => return self.procedure(id, procedure).map(|()| true),
            Written::Constants(declaration) => {
                self.constants(declaration);
                return Ok(true);
            }
            Written::Variables(declaration) => return self.variables(declaration, block).map(|()| true),
            Written::DeclareInputs(declaration) => return self.declare_inputs(declaration, block).map(|()| true),
            Written::Input(targets) => {
                return all(targets.iter().map(|&target| self.input(target, block))).map(|_| true);
            }
            Written::Output(values) => return self.output(values, block).map(|()| true),
            Written::Tallies(declaration) => return self.tallies(declaration, block).map(|()| true),
            &Written::Assign(target, value) => self.assignment(target, value)?,
            &Written::Update { target, op, op_span, value } => self.update(target, op, op_span, value)?,
            &Written::Copy(source, target) => self.copy_into(source, target)?,
            &Written::Expression(expr) => self.call_statement(expr)?,
            Written::If(arms, otherwise) => return self.if_statement(arms, otherwise.as_ref(), block),
            Written::While(condition, body) => return self.loop_statement(Some(*condition), None, body, span, block),
            Written::For { first, condition, step, body } => {
                self.scopes.open();
                let mut inner = Block::new();
                if let Some(first) = first {
                    self.statement(*first, &mut inner);
                }
                let reaches_end = self.loop_statement(*condition, *step, body, span, &mut inner);
                self.scopes.close();
                self.emit(block, StmtKind::Block(inner), span);
                return reaches_end;
            }
            Written::Block(written) => {
                let (inner, reaches_end) = self.block(written);
                self.emit(block, StmtKind::Block(inner), span);
                return Ok(reaches_end);
            }
            Written::Break => {
                *self.innermost_loop(span, "break")? = true;
                StmtKind::Break
            }
            Written::Continue => self.innermost_loop(span, "continue").map(|_| StmtKind::Continue)?,
            &Written::Return(value) => self.return_statement(value, span)?,
        };
        let reaches_end = match kind {
            StmtKind::Break | StmtKind::Continue | StmtKind::Return(_) => false,
            StmtKind::Assert { condition, .. } => !self.is_always(condition, false),
            _ => true,
        };
        self.emit(block, kind, span);
        Ok(reaches_end)
    }

    /// Whether the loop around a `break` or `continue` has a `break`.
    fn innermost_loop(&mut self, span: Span, keyword: &str) -> Result<&mut bool> {
        let error =
            || self.session.reports.error(Diagnostic::error(span, format!("`{keyword}` stands outside any loop")));
        self.context.loop_has_break.as_mut().ok_or_else(error)
    }

    fn is_always(&self, condition: ExprId, value: bool) -> bool {
        matches!(self.session.program[condition].kind, ExprKind::Value(Value::Bool(constant)) if constant == value)
    }

    pub(super) fn condition(&mut self, id: ast::ExprId) -> Result<ExprId> {
        self.value_as(id, Scalar::Bool.into())
    }

    fn if_statement(
        &mut self,
        arms: &[(ast::ExprId, ast::Block)],
        otherwise: Option<&ast::Block>,
        block: &mut Block,
    ) -> Result<bool> {
        let arms = all(arms.iter().map(|(written, body)| {
            let (condition, body) = (self.condition(*written), self.block(body));
            Ok((condition?, self.ast[*written].span, body))
        }));
        let (mut rest, mut reaches_end) = otherwise.map_or((Block::new(), true), |otherwise| self.block(otherwise));
        for (condition, span, (then, arm_reaches_end)) in arms?.into_iter().rev() {
            let otherwise = std::mem::take(&mut rest);
            self.emit(&mut rest, StmtKind::If { condition, then, otherwise }, span);
            reaches_end |= arm_reaches_end;
        }
        block.append(&mut rest);
        Ok(reaches_end)
    }

    fn loop_statement(
        &mut self,
        condition: Option<ast::ExprId>,
        written_step: Option<ast::StmtId>,
        body: &ast::Block,
        span: Span,
        block: &mut Block,
    ) -> Result<bool> {
        let condition = condition.map(|condition| self.condition(condition)).transpose();
        let mut step = Block::new();
        if let Some(written) = written_step {
            self.statement(written, &mut step);
        }
        let outer = self.context.loop_has_break.replace(false);
        let (body, _) = self.block(body);
        let has_break = std::mem::replace(&mut self.context.loop_has_break, outer) == Some(true);
        let condition = condition?;
        self.emit(block, StmtKind::Loop { condition, body, step }, span);
        Ok(has_break || condition.is_some_and(|condition| !self.is_always(condition, true)))
    }
}
