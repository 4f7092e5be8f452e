//! A symbol's description: how it is declared, and the comment that belongs to it.

use std::ops::Range;

use cmm_lang::editing::Token;

use super::{Kind, Outline, Symbol};

/// More lines than this are cut from a description, and more characters from a line.
const MAX_LINES: usize = 60;
const MAX_COLUMNS: usize = 400;

impl Outline {
    /// The type of a symbol's value, without an array's length.
    pub fn type_name(&self, symbol: usize) -> String {
        let ty = &self.symbols[symbol].ty;
        let base = match self.token(ty.start) {
            _ if ty.is_empty() => "void",
            Some(Token::Scalar(scalar)) => scalar.name(),
            Some(Token::Name) => self.spelling(ty.start),
            _ => "void",
        };
        if ty.len() <= 1 {
            return base.to_owned();
        }
        let inside = self.words[ty.clone()].iter().filter(|word| word.parent() == Some(ty.start + 1));
        format!("{base}[{}]", ",".repeat(inside.filter(|word| word.token == Token::Comma).count()))
    }

    /// As in `float[] xs`.
    pub fn typed_name(&self, symbol: usize) -> String {
        let Symbol { kind, first, end, .. } = self.symbols[symbol];
        match (kind, self.token(first)) {
            (Kind::Parameter, Some(Token::Procedure)) => {
                let written = self.text[self.offsets(first..end)].split_whitespace().take(MAX_COLUMNS);
                written.collect::<Vec<_>>().join(" ")
            }
            (_, Some(Token::Tally)) => format!("tally {} {}", self.type_name(symbol), self.name(symbol)),
            _ => format!("{} {}", self.type_name(symbol), self.name(symbol)),
        }
    }

    /// The declaration on one line, without its value or body.
    pub fn signature(&self, symbol: usize) -> String {
        let parts = || self.parts(symbol).into_iter().take(MAX_LINES).map(|part| self.typed_name(part));
        match self.symbols[symbol].kind {
            Kind::Procedure => {
                format!("procedure {}({})", self.typed_name(symbol), parts().collect::<Vec<_>>().join(", "))
            }
            Kind::Struct => {
                format!("struct {} {{ {}}}", self.name(symbol), parts().map(|part| part + "; ").collect::<String>())
            }
            Kind::Constant => format!("const {}", self.typed_name(symbol)),
            Kind::Input => format!(">>{}", self.typed_name(symbol)),
            Kind::Variable | Kind::Parameter | Kind::Field => self.typed_name(symbol),
        }
    }

    /// The comments directly above a declaration, or else the one at the end of its line. In Markdown.
    pub fn documentation(&self, symbol: usize) -> String {
        let Symbol { first, name, end, inner, kind, .. } = self.symbols[symbol];
        let starts_line = |word: usize| self.words[word].starts_line;
        let above =
            [name, first].into_iter().map(|word| self.comments_above(word)).find(|comments| !comments.is_empty());
        let trailing = || {
            let start = self.words[if inner.is_some() { name } else { end - 1 }].range().end;
            let next = self.comments.partition_point(|comment| comment.start < start);
            let comment = self.comments.get(next).filter(|_| kind != Kind::Parameter || starts_line(first))?;
            let between = &self.text.as_bytes()[start..comment.start];
            let is_near = between.len() <= MAX_COLUMNS && !between.iter().any(|byte| matches!(byte, b'\r' | b'\n'));
            (is_near && self.is_last_before(symbol, comment.start)).then(|| &self.comments[next..=next])
        };
        self.markdown(above.or_else(trailing).unwrap_or_default())
    }

    /// Whether nothing else starts between a symbol's declaration and `offset`.
    fn is_last_before(&self, symbol: usize, offset: usize) -> bool {
        let Symbol { end, inner, kind, .. } = self.symbols[symbol];
        let separator = if kind == Kind::Parameter { Token::Comma } else { Token::Semicolon };
        let after = self.words.get(end..self.words_before(offset)).unwrap_or_default().iter().map(|word| word.token);
        // The other names of a list share its comment.
        after.skip_while(|&token| inner.is_none() && token != separator).all(|token| token == separator)
    }

    /// The comments with which the file starts, unless they belong to its first declaration.
    pub fn introduction(&self) -> String {
        let end = self.words.first().map_or(self.text.len(), |_| self.start_with_comments(0));
        self.markdown(&self.comments[..self.comments.partition_point(|comment| comment.start < end)])
    }

    /// Where the comments directly above a word start, or else the word.
    pub fn start_with_comments(&self, word: usize) -> usize {
        self.comments_above(word).first().map_or(self.words[word].range().start, |comment| comment.start)
    }

    /// The run of comments that ends on the line above a word, if that starts its line.
    fn comments_above(&self, word: usize) -> &[Range<usize>] {
        let mut next = self.words[word].range().start;
        let previous_end = word.checked_sub(1).map(|previous| self.words[previous].range().end);
        let end = self.comments.partition_point(|comment| comment.start < next);
        let belongs = |comment: &&Range<usize>| {
            let is_on_own_line =
                previous_end.is_none_or(|end| end <= comment.start && self.text[end..comment.start].contains('\n'));
            is_on_own_line
                && self.text[comment.end..std::mem::replace(&mut next, comment.start)].matches('\n').count() <= 1
        };
        &self.comments[end - self.comments[..end].iter().rev().take_while(belongs).count()..end]
    }

    fn markdown(&self, comments: &[Range<usize>]) -> String {
        let lines = comments.iter().flat_map(|comment| {
            let text = &self.text[comment.clone()];
            let is_block = text.starts_with("/*");
            let inner = if is_block { text[2..].trim_end_matches("*/") } else { text.trim_start_matches('/') };
            inner.lines().map(move |line| if is_block { line.trim_start().trim_start_matches('*') } else { line })
        });
        let lines = lines.take(MAX_LINES).map(|line| as_text(line.strip_prefix(' ').unwrap_or(line).trim_end()));
        lines.collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned()
    }
}

/// Keeps a comment's line from turning into emphasis, links or HTML. Code in backticks or indented stays code.
fn as_text(line: &str) -> String {
    let line = &line[..line.floor_char_boundary(MAX_COLUMNS)];
    let (mut text, mut in_code, mut previous) = (String::new(), false, ' ');
    for (at, character) in line.char_indices() {
        let next = line[at + character.len_utf8()..].chars().next().unwrap_or(' ');
        in_code ^= character == '`' && (in_code || line[at + 1..].contains('`'));
        let is_markup = match character {
            '*' => !(previous == ' ' && next == ' '),
            '<' => next != ' ' && next != '=',
            '(' => previous == ']',
            _ => false,
        };
        text.extend((is_markup && !in_code && !line.starts_with("    ")).then_some('\\'));
        text.push(character);
        previous = character;
    }
    text
}
