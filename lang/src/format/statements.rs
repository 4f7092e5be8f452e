//! The layout of statements and declarations.

use super::Formatter;
use super::printer::{Group, Item};
use crate::limits::with_stack;
use crate::syntax::Token;
use crate::syntax::ast::{
    Block, Declaration, ExprId, ExprKind, Fields, ParameterType, Procedure, Shape, StmtId, StmtKind, Type,
};

impl Formatter<'_> {
    /// One statement a line. The author's blank lines are kept, and procedures and structs always have them around.
    pub(super) fn statements(&mut self, statements: &[StmtId]) {
        let mut last_stands_apart = None;
        for &id in statements {
            let kind = &self.ast[id].kind;
            // As C has it after a struct.
            let follows_brace = self.out.previous() == Some(Token::CloseBrace) && !self.out.has_comments();
            if !(matches!(kind, StmtKind::Empty) && follows_brace) {
                let stands_apart = matches!(kind, StmtKind::Procedure(_) | StmtKind::Struct(..));
                self.out.new_line(
                    last_stands_apart.is_some_and(|last| last || stands_apart || self.out.breaks_ahead() > 1),
                );
                last_stands_apart = Some(stands_apart);
                self.out.start_statement();
            }
            with_stack(|| self.statement(id));
        }
    }

    fn statement(&mut self, id: StmtId) {
        match &self.ast[id].kind {
            StmtKind::Struct(_, fields) => self.structure(fields),
            StmtKind::Procedure(procedure) => self.procedure(procedure),
            StmtKind::If(arms, otherwise) => self.if_statement(arms, otherwise.as_ref()),
            StmtKind::While(condition, body) => {
                self.condition(*condition);
                self.block(body, false);
            }
            StmtKind::For { first, condition, step, body } => {
                self.for_head(*first, *condition, *step);
                self.block(body, false);
            }
            StmtKind::Block(block) => self.block(block, false),
            _ => {
                self.simple_statement(id);
                self.out.token();
            }
        }
    }

    /// A statement without a block, up to its `;`.
    fn simple_statement(&mut self, id: StmtId) {
        match &self.ast[id].kind {
            StmtKind::ImportModule(_) | StmtKind::ImportFile(..) => {
                self.keyword();
                self.out.token();
            }
            StmtKind::Variables(declaration) => self.declaration(declaration),
            StmtKind::Constants(declaration) | StmtKind::Tallies(declaration) => {
                self.keyword();
                self.declaration(declaration);
            }
            StmtKind::DeclareInputs(declaration) => {
                self.out.token();
                self.declaration(declaration);
            }
            StmtKind::Output(values) => {
                self.out.token();
                self.running_list(values, |this, &(name, value)| {
                    if name.is_some() {
                        this.out.token();
                        this.keyword();
                    }
                    this.expression(value);
                });
            }
            StmtKind::Input(values) => {
                self.out.token();
                self.running_list(values, |this, &value| this.expression(value));
            }
            &(StmtKind::Assign(target, value)
            | StmtKind::Copy(target, value)
            | StmtKind::Update { target, value: Some(value), .. }) => {
                self.expression(target);
                self.assigned(value);
            }
            &StmtKind::Update { target, value: None, .. } => {
                self.expression(target);
                self.out.token();
            }
            &StmtKind::Expression(value) => self.expression(value),
            &StmtKind::Return(Some(value)) => {
                self.keyword();
                self.expression(value);
            }
            StmtKind::Return(None) | StmtKind::Break | StmtKind::Continue => self.out.token(),
            _ => {}
        }
    }

    fn keyword(&mut self) {
        self.out.token();
        self.out.space();
    }

    /// An assignment's operator and what follows it.
    fn assigned(&mut self, value: ExprId) {
        self.out.space();
        self.keyword();
        if matches!(self.ast[value].kind, ExprKind::Array(_)) {
            return self.expression(value);
        }
        self.out.open(Group::Hanging);
        self.expression(value);
        self.out.close();
    }

    /// A list without brackets, which runs on over as few lines as it can.
    fn running_list<T>(&mut self, parts: &[T], write: impl Fn(&mut Self, &T)) {
        if let [only] = parts {
            return write(self, only);
        }
        self.out.open(Group::Filled);
        self.out.push(Item::Indent);
        self.separated(parts, write);
        self.out.push(Item::Dedent);
        self.out.close();
    }

    fn declaration(&mut self, declaration: &Declaration) {
        self.written_type(&declaration.ty);
        self.running_list(&declaration.declarators, |this, declarator| {
            if let Some(ty) = &declarator.ty {
                this.written_type(ty);
            }
            this.out.token();
            if let Some(value) = declarator.value {
                this.assigned(value);
            }
        });
    }

    /// A type and the space after it.
    fn written_type(&mut self, ty: &Type) {
        self.bare_type(Some(ty));
        self.out.space();
    }

    /// A type, or `void`.
    fn bare_type(&mut self, ty: Option<&Type>) {
        self.out.token();
        match ty.map(|ty| &ty.shape) {
            None | Some(Shape::Single) => {}
            Some(&Shape::Array(rank)) => (0..=rank).for_each(|_| self.out.token()),
            Some(Shape::Sized(lengths)) => self.axes(lengths),
        }
    }

    fn parameter(&mut self, ty: &ParameterType, has_name: bool) {
        match ty {
            ParameterType::Value(ty) => self.bare_type(Some(ty)),
            ParameterType::Procedure { result, .. } => {
                self.keyword();
                self.bare_type(result.as_ref());
            }
        }
        if has_name {
            self.out.space();
            self.out.token();
        }
        if let ParameterType::Procedure { parameters, .. } = ty {
            let write = |this: &mut Self, (ty, name): &(_, Option<_>)| this.parameter(ty, name.is_some());
            with_stack(|| self.bracketed_list(parameters, Group::Stacked, write));
        }
    }

    fn structure(&mut self, groups: &[Fields]) {
        self.keyword();
        self.keyword();
        self.braces(groups.is_empty(), |this| {
            for (position, fields) in groups.iter().enumerate() {
                this.out.new_line(position > 0 && this.out.breaks_ahead() > 1);
                this.out.start_statement();
                this.written_type(&fields.ty);
                this.running_list(&fields.names, |this, _| this.out.token());
                this.out.token();
            }
        });
    }

    fn procedure(&mut self, procedure: &Procedure) {
        self.keyword();
        self.bare_type(procedure.result.as_ref());
        self.out.space();
        self.out.token();
        self.bracketed_list(&procedure.parameters, Group::Stacked, |this, (ty, _)| this.parameter(ty, true));
        self.out.space();
        self.block(&procedure.body, false);
    }

    fn if_statement(&mut self, arms: &[(ExprId, Block)], otherwise: Option<&Block>) {
        for (position, (condition, body)) in arms.iter().enumerate() {
            self.condition(*condition);
            let has_else = position + 1 < arms.len() || otherwise.is_some();
            self.block(body, has_else);
            if has_else {
                self.out.space();
                self.keyword();
            }
        }
        if let Some(block) = otherwise {
            self.block(block, false);
        }
    }

    /// A keyword, its condition in parentheses, and a space.
    fn condition(&mut self, condition: ExprId) {
        self.keyword();
        self.brackets(|this| this.flush_expression(condition));
        self.out.space();
    }

    fn for_head(&mut self, first: Option<StmtId>, condition: Option<ExprId>, step: Option<StmtId>) {
        self.keyword();
        self.brackets(|this| {
            if let Some(first) = first {
                this.simple_statement(first);
            }
            this.out.token();
            if let Some(condition) = condition {
                this.out.push(Item::Break);
                this.expression(condition);
            }
            this.out.token();
            if let Some(step) = step {
                this.out.push(Item::Break);
                this.simple_statement(step);
            }
        });
        self.out.space();
    }

    fn block(&mut self, block: &Block, has_else: bool) {
        self.braces(block.statements.is_empty() && !has_else, |this| this.statements(&block.statements));
    }

    fn braces(&mut self, is_empty: bool, contents: impl FnOnce(&mut Self)) {
        self.out.token();
        if !is_empty || self.out.has_comments() {
            self.out.push(Item::Indent);
            contents(self);
            self.out.comments_above();
            self.out.push(Item::Dedent);
            self.out.new_line(false);
        }
        self.out.token();
    }
}
