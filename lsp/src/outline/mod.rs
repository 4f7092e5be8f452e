//! What one file declares and where its names are visible, read from its tokens alone.
//!
//! The parser drops a statement that it cannot read, and that is the very one being typed. Declarations and scopes show in
//! the tokens, so the outline is exact for a correct file and close for any other.

mod declarations;
mod docs;
mod nesting;

use std::ops::Range;
use std::sync::Arc;

use cmm_lang::editing::Token;

pub use nesting::Word;

/// The scope of the file's top level.
pub const TOP: usize = 0;

/// Words, symbols and scopes refer to each other by their positions.
pub struct Outline {
    text: Arc<str>,
    pub words: Vec<Word>,
    pub comments: Vec<Range<usize>>,
    /// In the order of their names in the text.
    pub symbols: Vec<Symbol>,
    pub scopes: Vec<Scope>,
    /// The word after each `import`.
    pub imports: Vec<usize>,
    /// The symbols, ordered by scope and name.
    index: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Variable,
    /// A variable declared with `>>`.
    Input,
    Parameter,
    Constant,
    Field,
    Procedure,
    Struct,
}

pub struct Symbol {
    pub kind: Kind,
    /// The word that declares it.
    pub name: usize,
    /// The words of its type or result. They are none for a struct.
    pub ty: Range<usize>,
    /// The first word of its declaration, which it may share with others.
    pub first: usize,
    /// The word after its value or its body.
    pub end: usize,
    pub scope: usize,
    /// The scope of its parameters or fields.
    pub inner: Option<usize>,
    pub visible_from: usize,
}

pub struct Scope {
    pub parent: usize,
    /// The innermost procedure or struct around it.
    pub owner: Option<usize>,
}

impl Outline {
    pub fn token(&self, word: usize) -> Option<Token> {
        self.words.get(word).map(|word| word.token)
    }

    pub fn token_before(&self, word: usize) -> Option<Token> {
        self.token(word.checked_sub(1)?)
    }

    pub fn spelling(&self, word: usize) -> &str {
        &self.text[self.words[word].range()]
    }

    pub fn name(&self, symbol: usize) -> &str {
        self.spelling(self.symbols[symbol].name)
    }

    /// The bytes from the first of some words to the last.
    pub fn offsets(&self, words: Range<usize>) -> Range<usize> {
        self.words[words.start].range().start..self.words[words.end - 1].range().end
    }

    /// How many words start before `offset`.
    pub fn words_before(&self, offset: usize) -> usize {
        self.words.partition_point(|word| word.range().start < offset)
    }

    /// The word that the cursor is on or just behind. A name goes before the punctuation that it touches.
    pub fn word_at(&self, offset: usize) -> Option<usize> {
        let next = self.words_before(offset);
        let touches = |&word: &usize| {
            self.words.get(word).is_some_and(|word| word.range().start <= offset && offset <= word.range().end)
        };
        let candidates = [Some(next), next.checked_sub(1)].into_iter().flatten().filter(touches);
        candidates.min_by_key(|&word| !matches!(self.words[word].token, Token::Name | Token::Text | Token::Range(_)))
    }

    pub fn is_in_comment(&self, offset: usize) -> bool {
        self.comments[..self.comments.partition_point(|comment| comment.start < offset)].last().is_some_and(|comment| {
            let text = &self.text[comment.clone()];
            offset < comment.end || offset == comment.end && !(text.starts_with("/*") && text.ends_with("*/"))
        })
    }

    /// The scope in which a word stands, or would if it were typed there.
    pub fn scope_at(&self, word: usize) -> usize {
        word.checked_sub(1).map_or(TOP, |previous| self.words[previous].scope_after as usize)
    }

    /// The symbol that a word declares.
    pub fn declared_at(&self, word: usize) -> Option<usize> {
        self.symbols.binary_search_by_key(&word, |symbol| symbol.name).ok()
    }

    fn place(&self, symbol: usize) -> (usize, &str) {
        (self.symbols[symbol].scope, self.name(symbol))
    }

    /// What a scope itself declares, in alphabetical order.
    pub fn members(&self, scope: usize) -> &[usize] {
        let start = |scope| self.index.partition_point(|&symbol| self.symbols[symbol].scope < scope);
        &self.index[start(scope)..start(scope + 1)]
    }

    pub fn member(&self, scope: usize, name: &str) -> Option<usize> {
        let at = self.index.partition_point(|&symbol| self.place(symbol) < (scope, name));
        self.index.get(at).copied().filter(|&symbol| self.place(symbol) == (scope, name))
    }

    /// The parameters of a procedure or the fields of a struct, in order.
    pub fn parts(&self, symbol: usize) -> Vec<usize> {
        let members = self.symbols[symbol].inner.map_or(&[][..], |inner| self.members(inner)).iter().copied();
        let mut parts: Vec<_> =
            members.filter(|&part| matches!(self.symbols[part].kind, Kind::Parameter | Kind::Field)).collect();
        parts.sort_unstable();
        parts
    }

    /// The scopes around a word, from the innermost.
    fn scopes_around(&self, word: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.scope_at(word)), |&scope| (scope != TOP).then(|| self.scopes[scope].parent))
    }

    fn is_visible(&self, symbol: usize, word: usize) -> bool {
        self.symbols[symbol].kind != Kind::Field && self.symbols[symbol].visible_from <= word
    }

    /// What `name` would mean at a word, among the file's own symbols.
    pub fn look_up(&self, name: &str, word: usize) -> Option<usize> {
        self.scopes_around(word)
            .filter_map(|scope| self.member(scope, name))
            .find(|&symbol| self.is_visible(symbol, word))
    }

    /// The file's own symbols that are in scope at a word, from the innermost. Hidden ones are among them.
    pub fn in_scope(&self, word: usize) -> impl Iterator<Item = usize> {
        self.scopes_around(word)
            .flat_map(|scope| self.members(scope))
            .copied()
            .filter(move |&symbol| self.is_visible(symbol, word))
    }

    /// Whether other files get the symbol by importing this one.
    pub fn is_exported(&self, symbol: usize) -> bool {
        let Symbol { scope, kind, .. } = self.symbols[symbol];
        scope == TOP && matches!(kind, Kind::Constant | Kind::Procedure | Kind::Struct)
    }

    pub fn export(&self, name: &str) -> Option<usize> {
        self.member(TOP, name).filter(|&symbol| self.is_exported(symbol))
    }

    pub fn exports(&self) -> impl Iterator<Item = usize> {
        self.members(TOP).iter().copied().filter(|&symbol| self.is_exported(symbol))
    }

    /// Whether the top level holds only what that of an imported file may.
    pub fn can_be_imported(&self) -> bool {
        use Token::*;
        let starts = self
            .words
            .windows(2)
            .filter(|pair| matches!(pair[0].token, Semicolon | CloseBrace) && pair[0].parent().is_none());
        self.words
            .first()
            .into_iter()
            .chain(starts.map(|pair| &pair[1]))
            .all(|word| matches!(word.token, Const | Struct | Procedure | Import | Semicolon))
    }

    pub fn is_in_parentheses(&self, word: usize) -> bool {
        self.words[word].parent().is_some_and(|parent| self.token(parent) == Some(Token::OpenParen))
    }

    /// Whether a name is that of an output, as in `<<name: x`.
    pub fn is_output_name(&self, word: usize) -> bool {
        matches!(self.token_before(word), Some(Token::Output | Token::Comma))
            && self.token(word + 1) == Some(Token::Colon)
    }

    /// Whether a name that declares nothing follows a type in a list, as those in the type of a procedure do.
    pub fn is_name_in_signature(&self, word: usize) -> bool {
        use Token::*;
        matches!(self.token_before(word), Some(Scalar(_) | Void | Name | CloseBracket)) && self.is_in_parentheses(word)
    }

    /// Every word that is this name.
    pub fn mentions(&self, name: &str) -> impl Iterator<Item = usize> {
        (0..self.words.len()).filter(move |&word| self.words[word].token == Token::Name && self.spelling(word) == name)
    }

    /// Whether a name is one of those that a `>>` reads.
    pub fn is_read_as_input(&self, word: usize) -> bool {
        if let Some(symbol) = self.declared_at(word) {
            return self.symbols[symbol].kind == Kind::Input;
        }
        let word = self.words[word];
        word.follows_input && word.parent().is_none_or(|parent| self.token(parent) == Some(Token::OpenBrace))
    }

    /// The path between the quotes of a text.
    pub fn path(&self, word: usize) -> String {
        cmm_lang::editing::text_value(self.spelling(word))
    }
}
