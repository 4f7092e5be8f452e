//! What the grammar's actions do: add nodes to the tree, and note errors.

use std::cell::Cell;

use lalrpop_util::ParseError;

use super::ast::{Ast, Expr, ExprId, ExprKind, Infix, Stmt, StmtId, StmtKind};
use super::literal;
use super::token::Token;
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_CHAIN, MAX_MESSAGES};
use crate::span::{FileId, Span};

pub(crate) type Unexpected = ParseError<u32, Token, std::convert::Infallible>;

/// What the actions tell the supplier of tokens while the parser runs.
#[derive(Default)]
pub(crate) struct Progress {
    /// Tokens supplied since the last action.
    pub unused_tokens: Cell<u32>,
    /// Set when there are more errors than can be shown.
    pub has_given_up: Cell<bool>,
}

pub(crate) struct Builder<'a> {
    file: FileId,
    text: &'a str,
    progress: &'a Progress,
    pub ast: Ast,
    pub errors: Vec<Diagnostic>,
    /// Where the parser met what it did not expect, at most once a line.
    pub unexpected: Vec<Unexpected>,
    /// The end of the line of the last entry of `unexpected`.
    quiet_until: Option<u32>,
}

/// An expression, and how many operators of one precedence form its outermost chain.
pub(crate) type Chain = (ExprId, usize);

impl<'a> Builder<'a> {
    pub fn new(file: FileId, text: &'a str, progress: &'a Progress, errors: Vec<Diagnostic>) -> Self {
        Self { file, text, progress, ast: Ast::default(), errors, unexpected: Vec::new(), quiet_until: None }
    }

    /// Tells the supplier of tokens that the parser is not dropping them.
    pub fn advance(&self) {
        self.progress.unused_tokens.set(0);
    }

    pub fn span(&self, start: u32, end: u32) -> Span {
        self.advance();
        Span { file: self.file, start, end }
    }

    pub fn expr(&mut self, start: u32, kind: ExprKind, end: u32) -> ExprId {
        let span = self.span(start, end);
        self.ast.exprs.push(Expr { kind, span });
        ExprId(self.ast.exprs.len() as u32 - 1)
    }

    pub fn stmt(&mut self, start: u32, kind: StmtKind, end: u32) -> StmtId {
        let span = self.span(start, end);
        self.ast.stmts.push(Stmt { kind, span });
        StmtId(self.ast.stmts.len() as u32 - 1)
    }

    pub fn infix(&mut self, (left, length): Chain, (start, op, end): (u32, Infix, u32), right: ExprId) -> Chain {
        let op_span = self.span(start, end);
        self.limit_chain(length + 1, op_span, "operators");
        let whole = self.ast[left].span.to(self.ast[right].span);
        (self.expr(whole.start, ExprKind::Infix { left, op, op_span, right }, whole.end), length + 1)
    }

    /// Refuses the link at `span` if it is the first past the limit.
    pub fn limit_chain(&mut self, length: usize, span: Span, links: &str) {
        if length == MAX_CHAIN + 1 {
            let error = Diagnostic::error(span, format!("this chain has more than {MAX_CHAIN} {links}"));
            self.errors.push(error.help("split it into several statements"));
            self.give_up_if_full();
        }
    }

    // The lexer has reported the literals that are faulty.

    pub fn number(&self, span: Span) -> ExprKind {
        literal::number(&self.text[span.range()], span).unwrap_or(ExprKind::Error)
    }

    pub fn character(&self, span: Span) -> ExprKind {
        literal::character(&self.text[span.range()], span).map_or(ExprKind::Error, ExprKind::Char)
    }

    pub fn text(&self, span: Span) -> Vec<u8> {
        literal::text(&self.text[span.range()], span).unwrap_or_default()
    }

    /// Notes a syntax error. A second one on a line is most often an echo of the first, and is dropped.
    pub fn recover(&mut self, error: Unexpected) {
        let at = match error {
            ParseError::UnrecognizedToken { token: (start, _, _), .. } => start,
            _ => self.text.len() as u32,
        };
        if self.progress.has_given_up.get() || self.quiet_until.is_some_and(|end| at <= end) {
            return;
        }
        let rest = &self.text[at as usize..];
        self.quiet_until = Some(at + rest.find('\n').unwrap_or(rest.len()) as u32);
        self.unexpected.push(error);
        self.give_up_if_full();
    }

    fn give_up_if_full(&self) {
        self.progress.has_given_up.set(self.errors.len() + self.unexpected.len() > MAX_MESSAGES);
    }
}
