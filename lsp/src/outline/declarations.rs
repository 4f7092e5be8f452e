//! Finds the declarations and scopes among a file's words.
//!
//! A type followed by a name stands in no expression, so it starts a declaration wherever it is found.

use std::ops::Range;

use cmm_lang::editing::MAX_NESTING;
use cmm_lang::editing::Token::{self, *};

use super::nesting::starts_statement;
use super::{Kind, Outline, Scope, Symbol, TOP};

pub(super) fn read(outline: &mut Outline) {
    let lacks_brace = outline.words.iter().any(|word| word.token == OpenBrace && word.partner().is_none());
    let mut reader = Reader { outline, frames: Vec::new(), listing: None, read_until: 0, lacks_brace };
    let count = reader.outline.words.len();
    for at in 0..count {
        reader.take(at);
        reader.outline.words[at].scope_after = reader.scope() as u32;
    }
    // Whatever is typed at the end of the file still belongs to what is open there.
    reader.end_declarator(count);
    reader.leave(count, |_| true);
}

struct Reader<'a> {
    outline: &'a mut Outline,
    frames: Vec<Frame>,
    /// The last symbol of the declaration that a comma would continue.
    listing: Option<usize>,
    /// The words before this one belong to a type or a name that has been read.
    read_until: usize,
    lacks_brace: bool,
}

/// An open scope.
struct Frame {
    scope: usize,
    part: Part,
    /// The procedure or struct that it belongs to.
    symbol: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// A procedure or a struct before its `{`.
    Head,
    /// A `for` loop, around its body.
    Loop,
    Braces,
}

impl Reader<'_> {
    fn scope(&self) -> usize {
        self.frames.last().map_or(TOP, |frame| frame.scope)
    }

    fn take(&mut self, at: usize) {
        let word = self.outline.words[at];
        let previous = self.outline.token_before(at);
        match word.token {
            _ if at < self.read_until => {}
            OpenBrace => self.open_braces(at),
            CloseBrace => {
                self.end_declarator(at);
                self.leave(at, |part| part != Part::Braces);
                self.leave_one(at + 1);
                self.leave(at + 1, |part| part == Part::Loop);
            }
            Semicolon => {
                self.end_declarator(at);
                if word.parent().is_none_or(|parent| self.outline.token(parent) == Some(OpenBrace)) {
                    self.leave(at, |part| part != Part::Braces);
                }
            }
            Comma => self.comma(at),
            Procedure if self.outline.is_in_parentheses(at) => self.procedure_parameter(at),
            token if starts_statement(token) => self.statement(at, token),
            Scalar(_) | Name | Void => {
                // A `;` is missing, or not typed yet.
                if word.starts_line && previous.is_some_and(Token::ends_operand) {
                    self.end_declarator(at);
                }
                if previous != Some(Dot) {
                    self.declaration(at);
                }
            }
            _ => {}
        }
    }

    fn statement(&mut self, at: usize, keyword: Token) {
        self.end_declarator(at);
        self.leave(at, |part| part == Part::Head);
        match (keyword, self.outline.token(at + 1)) {
            (For, _) => self.enter(Part::Loop, None),
            (Import, Some(Name | Text)) => {
                self.outline.imports.push(at + 1);
                self.read_until = at + 2;
            }
            (Struct, Some(Name)) => self.head(Kind::Struct, at, at..at),
            (Procedure, next) => {
                // The brace that is missing most likely ends the procedure before this one.
                let before = &self.outline.text[..self.outline.words[at].range().start];
                if self.lacks_brace && before.ends_with('\n') {
                    self.leave(at, |_| true);
                }
                if next == Some(Name) && self.outline.token(at + 2) == Some(OpenParen) {
                    self.head(Kind::Procedure, at, at..at);
                }
            }
            _ => {}
        }
    }

    /// `procedure double f(double x)`, of which only `f` is a symbol.
    fn procedure_parameter(&mut self, keyword: usize) {
        let Some(ty) = self.type_before_name(keyword + 1) else { return };
        let symbol = self.declare(Kind::Parameter, keyword, ty.clone(), ty.end);
        let opener = self.outline.words.get(ty.end + 1).filter(|word| word.token == OpenParen);
        if let Some(closer) = opener.and_then(|opener| opener.partner()) {
            (self.outline.symbols[symbol].end, self.read_until) = (closer + 1, closer + 1);
        }
    }

    /// The words of the type at `at`, if a name follows it.
    fn type_before_name(&self, at: usize) -> Option<Range<usize>> {
        let (outline, first) = (&self.outline, self.outline.token(at)?);
        let is_array = outline.token(at + 1) == Some(OpenBracket);
        let end = if is_array { outline.words[at + 1].partner()? + 1 } else { at + 1 };
        let name =
            outline.words.get(end).filter(|word| word.token == Name && matches!(first, Scalar(_) | Name | Void))?;
        if name.starts_line && outline.token_before(at) != Some(Procedure) {
            // As likely as a declaration over two lines is a half-typed one above another statement.
            let is_type = first != Name || outline.spelling(at).starts_with(char::is_uppercase);
            let is_declared = matches!(outline.token(end + 1), Some(Semicolon | Comma | CloseParen));
            let is_assigned = outline.token(end + 1) == Some(Assign);
            return (is_declared || is_type && is_assigned).then_some(at..end);
        }
        Some(at..end)
    }

    fn declaration(&mut self, at: usize) {
        let Some(ty) = self.type_before_name(at) else { return };
        let previous = self.outline.token_before(at);
        let listed = self.listing.filter(|_| previous == Some(Comma)).map(|last| &self.outline.symbols[last]);
        let frame = self.frames.last().and_then(|frame| Some((frame.part, self.outline.symbols[frame.symbol?].kind)));
        let (kind, first) = match (previous, listed, frame) {
            (Some(Procedure), ..) => return self.head(Kind::Procedure, at - 1, ty),
            // As in C, without the word `procedure`.
            _ if self.outline.token(ty.end + 1) == Some(OpenParen) && self.is_head(ty.end + 1) => {
                return self.head(Kind::Procedure, at, ty);
            }
            (Some(OpenParen | Comma), _, Some((Part::Head, Kind::Procedure))) => (Kind::Parameter, at),
            (_, _, Some((Part::Braces, Kind::Struct))) => (Kind::Field, at),
            (Some(Const), ..) => (Kind::Constant, at - 1),
            (Some(Tally), ..) => (Kind::Variable, at - 1),
            (Some(Input), ..) => (Kind::Input, at - 1),
            (_, Some(last), _) if last.kind == Kind::Constant => (Kind::Constant, last.first),
            _ => (Kind::Variable, at),
        };
        if kind != Kind::Parameter {
            self.leave(at, |part| part == Part::Head);
        }
        self.end_declarator(at);
        // The names in an array's length are read as any others.
        let symbol = self.declare(kind, first, ty.clone(), ty.end);
        self.listing = (kind != Kind::Parameter).then_some(symbol);
    }

    /// Whether the parentheses that open at `at` are no call's.
    fn is_head(&self, at: usize) -> bool {
        self.outline.words[at].partner().is_none_or(|closer| self.outline.token(closer + 1) == Some(OpenBrace))
    }

    fn comma(&mut self, at: usize) {
        let Some(last) = self.listing else { return };
        let Symbol { kind, first, ref ty, name, .. } = self.outline.symbols[last];
        if self.outline.words[at].parent() != self.outline.words[name].parent() {
            return;
        }
        let ty = ty.clone();
        self.end_declarator(at);
        let is_bare = self.outline.token(at + 1) == Some(Name) && self.type_before_name(at + 1).is_none();
        self.listing = Some(if is_bare { self.declare(kind, first, ty, at + 1) } else { last });
    }

    /// Declares a procedure or a struct. Without a type, its name follows the keyword at `first`.
    fn head(&mut self, kind: Kind, first: usize, ty: Range<usize>) {
        self.end_declarator(first);
        self.leave(first, |part| part == Part::Head);
        let name = if ty.is_empty() { first + 1 } else { ty.end };
        let symbol = self.declare(kind, first, ty, name);
        self.enter(Part::Head, Some(symbol));
        self.outline.symbols[symbol].inner = Some(self.scope());
        if kind == Kind::Procedure {
            self.outline.symbols[symbol].visible_from = 0;
        }
    }

    fn declare(&mut self, kind: Kind, first: usize, ty: Range<usize>, name: usize) -> usize {
        let scope = self.scope();
        self.outline.symbols.push(Symbol {
            kind,
            name,
            ty,
            first,
            end: name + 1,
            scope,
            inner: None,
            visible_from: usize::MAX,
        });
        self.read_until = name + 1;
        self.outline.symbols.len() - 1
    }

    /// A variable becomes visible after its value, which so sees the outer name.
    fn end_declarator(&mut self, at: usize) {
        // What is typed just before `at` is still part of the value, unless that is whole and only lacks its `;`.
        let is_past = self.outline.token_before(at).is_some_and(Token::ends_operand)
            && !matches!(self.outline.token(at), Some(Semicolon | Comma));
        if let Some(symbol) = self.listing.take().map(|last| &mut self.outline.symbols[last])
            && symbol.visible_from == usize::MAX
        {
            symbol.end = at.max(symbol.end);
            symbol.visible_from = if is_past { at } else { at + 1 };
        }
    }

    fn open_braces(&mut self, at: usize) {
        self.end_declarator(at);
        match self.frames.last_mut() {
            Some(Frame { part: part @ Part::Head, symbol: Some(owner), .. }) => {
                *part = Part::Braces;
                self.outline.symbols[*owner + 1..].iter_mut().for_each(|parameter| parameter.visible_from = at);
            }
            _ => self.enter(Part::Braces, None),
        }
    }

    fn enter(&mut self, part: Part, symbol: Option<usize>) {
        // Loops without their braces nest without any bracket to count them.
        if part == Part::Loop && self.frames.len() > 2 * MAX_NESTING {
            return;
        }
        let parent = self.scope();
        self.outline.scopes.push(Scope { parent, owner: symbol.or(self.outline.scopes[parent].owner) });
        self.frames.push(Frame { scope: self.outline.scopes.len() - 1, part, symbol });
    }

    fn leave(&mut self, end: usize, is_left: impl Fn(Part) -> bool) {
        while self.frames.last().is_some_and(|frame| is_left(frame.part)) {
            self.leave_one(end);
        }
    }

    fn leave_one(&mut self, end: usize) {
        if let Some(symbol) = self.frames.pop().and_then(|frame| frame.symbol) {
            let symbol = &mut self.outline.symbols[symbol];
            symbol.end = end.max(symbol.end);
            symbol.visible_from = symbol.visible_from.min(end);
        }
    }
}

impl Outline {
    pub fn new(text: std::sync::Arc<str>) -> Self {
        let (words, comments) = super::nesting::read(&text);
        let scopes = vec![Scope { parent: TOP, owner: None }];
        let mut outline =
            Self { text, words, comments, symbols: Vec::new(), scopes, imports: Vec::new(), index: Vec::new() };
        read(&mut outline);
        let mut index: Vec<_> = (0..outline.symbols.len()).map(|symbol| (outline.place(symbol), symbol)).collect();
        index.sort_unstable();
        outline.index = index.into_iter().map(|(_, symbol)| symbol).collect();
        outline
    }
}
