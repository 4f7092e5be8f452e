//! The layout of expressions, and of lists in brackets.

use super::Formatter;
use super::printer::{Group, Item};
use crate::limits::with_stack;
use crate::span::Span;
use crate::syntax::Token;
use crate::syntax::ast::{ExprId, ExprKind, Infix, Prefix};
use crate::typed::BinaryOp;

/// Operators of one tier form a chain, whose lines are indented alike.
fn tier(op: Infix) -> Infix {
    match op {
        Infix::Arithmetic(BinaryOp::Subtract) => Infix::Arithmetic(BinaryOp::Add),
        Infix::Arithmetic(BinaryOp::Divide | BinaryOp::Remainder) => Infix::Arithmetic(BinaryOp::Multiply),
        _ => op,
    }
}

impl Formatter<'_> {
    pub(super) fn expression(&mut self, id: ExprId) {
        with_stack(|| match &self.ast[id].kind {
            &ExprKind::Parenthesised(inner) => self.enclosed(inner),
            ExprKind::Array(elements) => self.array(elements, self.ast[id].span),
            ExprKind::Convert(_, operand) => self.call(std::slice::from_ref(operand)),
            ExprKind::Call(_, arguments) => self.call(arguments),
            ExprKind::Index(..) | ExprKind::Field(..) => self.selection(id),
            &ExprKind::Prefix(op, operand) => {
                self.out.token();
                // Written together, two signs would be `--` or `++`.
                if let (Prefix::Minus, Some(Token::Minus)) | (Prefix::Plus, Some(Token::Plus)) = (op, self.out.peek()) {
                    self.out.space();
                }
                self.expression(operand);
            }
            &ExprKind::Infix { op, .. } => self.chain(id, op, true),
            ExprKind::Conditional(arms, otherwise) => self.conditional(arms, *otherwise),
            _ => self.out.token(),
        });
    }

    /// An expression that has lines of its own, so that its later ones need no indentation.
    pub(super) fn flush_expression(&mut self, id: ExprId) {
        match self.ast[id].kind {
            ExprKind::Infix { op, .. } => with_stack(|| self.chain(id, op, false)),
            _ => self.expression(id),
        }
    }

    /// An expression between brackets that stay beside it.
    fn enclosed(&mut self, inner: ExprId) {
        self.out.token();
        self.expression(inner);
        self.out.token();
    }

    /// An index or a length for each axis, between brackets that stay beside them.
    pub(super) fn axes(&mut self, values: &[ExprId]) {
        for (axis, &value) in values.iter().enumerate() {
            self.out.token();
            if axis > 0 {
                self.out.space();
            }
            self.expression(value);
        }
        self.out.token();
    }

    /// A run of `[i]` and `.x`, which is followed in a loop since no limit bounds it.
    fn selection(&mut self, mut root: ExprId) {
        let mut indices = Vec::new();
        loop {
            let (base, index) = match &self.ast[root].kind {
                ExprKind::Index(base, index) => (*base, Some(index)),
                ExprKind::Field(base, _) => (*base, None),
                _ => break,
            };
            indices.push(index);
            root = base;
        }
        self.expression(root);
        for index in indices.into_iter().rev() {
            if let Some(index) = index {
                self.axes(index);
                continue;
            }
            // Written together, a number would take the point.
            if self.out.previous() == Some(Token::Number) {
                self.out.space();
            }
            self.out.token();
            self.out.token();
        }
    }

    /// Conditions get a line each, and arithmetic runs on.
    fn chain(&mut self, mut first: ExprId, outermost: Infix, is_indented: bool) {
        let mut operands = Vec::new();
        while let ExprKind::Infix { left, op, right, .. } = self.ast[first].kind
            && tier(op) == tier(outermost)
        {
            operands.push(right);
            first = left;
        }
        let indents_first = is_indented && matches!(self.ast[first].kind, ExprKind::Infix { .. });
        self.out.open(if matches!(outermost, Infix::And | Infix::Or) { Group::Stacked } else { Group::Filled });
        self.indented(indents_first, |this| this.expression(first));
        self.indented(is_indented, |this| {
            for operand in operands.into_iter().rev() {
                this.operator();
                this.expression(operand);
            }
        });
        self.out.close();
    }

    fn operator(&mut self) {
        self.out.push(Item::Break);
        self.out.token();
        self.out.space();
    }

    fn indented(&mut self, is_indented: bool, contents: impl FnOnce(&mut Self)) {
        if !is_indented {
            return contents(self);
        }
        self.out.push(Item::Indent);
        contents(self);
        self.out.push(Item::Dedent);
    }

    /// One choice breaks before its `?` and `:`, and a chain of them gets a line for each case.
    fn conditional(&mut self, arms: &[(ExprId, ExprId)], otherwise: ExprId) {
        self.out.open(Group::Stacked);
        for (position, &(condition, then)) in arms.iter().enumerate() {
            self.indented(position > 0, |this| {
                if arms.len() > 1 {
                    this.out.open(Group::Stacked);
                }
                this.expression(condition);
                this.indented(true, |this| {
                    this.operator();
                    this.expression(then);
                });
                if arms.len() > 1 {
                    this.out.close();
                }
            });
            self.indented(true, Self::operator);
        }
        self.indented(true, |this| this.expression(otherwise));
        self.out.close();
    }

    fn call(&mut self, arguments: &[ExprId]) {
        self.out.token();
        match *arguments {
            [only] if self.ends_in_list(only) => self.enclosed(only),
            [only] => self.brackets(|this| this.flush_expression(only)),
            _ => self.values(arguments),
        }
    }

    /// Whether an expression has brackets in which it can break, so that those around it need not.
    fn ends_in_list(&self, id: ExprId) -> bool {
        match &self.ast[id].kind {
            ExprKind::Call(_, parts) | ExprKind::Array(parts) => parts.len() > 1,
            _ => false,
        }
    }

    /// An array that ends in a comma keeps the rows that its author made.
    fn array(&mut self, elements: &[ExprId], span: Span) {
        if !self.out.ends_with_comma(span) {
            return self.values(elements);
        }
        self.brackets(|this| {
            this.out.new_line(false);
            this.out.open(Group::Filled);
            for (position, &element) in elements.iter().enumerate() {
                match this.out.breaks_ahead() {
                    _ if position == 0 => {}
                    0 => this.out.push(Item::Break),
                    breaks => this.out.new_line(breaks > 1),
                }
                this.expression(element);
                this.out.token();
            }
            this.out.close();
        });
    }

    /// Numbers and names fill their lines; anything longer gets a line each.
    fn values(&mut self, values: &[ExprId]) {
        let is_short = |&id: &ExprId| {
            use ExprKind::{Bool, Char, Floating, Integer, Name};
            let bare = if let ExprKind::Prefix(_, operand) = self.ast[id].kind { operand } else { id };
            matches!(self.ast[bare].kind, Bool(_) | Char(_) | Integer(_) | Floating(_) | Name)
        };
        let group = if values.iter().all(is_short) { Group::Filled } else { Group::Stacked };
        self.bracketed_list(values, group, |this, &value| this.expression(value));
    }

    /// A list stands on the line of its brackets, or else on one between them, or else breaks as `group` does.
    pub(super) fn bracketed_list<T>(&mut self, parts: &[T], group: Group, write: impl Fn(&mut Self, &T)) {
        if parts.is_empty() {
            self.out.token();
            self.indented(true, |this| this.out.comments_above());
            return self.out.token();
        }
        self.brackets(|this| {
            this.out.open(group);
            this.separated(parts, write);
            this.out.close();
        });
    }

    pub(super) fn separated<T>(&mut self, parts: &[T], write: impl Fn(&mut Self, &T)) {
        for (position, part) in parts.iter().enumerate() {
            if position > 0 {
                self.out.token();
                self.out.push(Item::Break);
            }
            write(self, part);
        }
    }

    /// Brackets whose contents, if they do not fit, move to lines of their own.
    pub(super) fn brackets(&mut self, contents: impl FnOnce(&mut Self)) {
        self.out.open(Group::Stacked);
        self.out.token();
        self.indented(true, |this| {
            this.out.push(Item::TightBreak);
            contents(this);
            this.out.comments_above();
        });
        self.out.push(Item::TightBreak);
        self.out.token();
        self.out.close();
    }
}
