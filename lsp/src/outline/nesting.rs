//! Cuts any text into words, and pairs its brackets. One that is left open ends with its statement.

use std::ops::Range;

use cmm_lang::editing::{MAX_NESTING, Token, tokens};

/// A token in its place.
#[derive(Clone, Copy)]
pub struct Word {
    pub token: Token,
    pub starts_line: bool,
    /// Whether only names and commas stand between it and a `>>`.
    pub(super) follows_input: bool,
    start: u32,
    end: u32,
    parent: u32,
    partner: u32,
    pub(super) scope_after: u32,
}

/// In place of a word's position. Millions of words are kept, so they are small.
const NONE: u32 = u32::MAX;

impl Word {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The innermost opening bracket that is still open.
    pub fn parent(&self) -> Option<usize> {
        (self.parent != NONE).then_some(self.parent as usize)
    }

    /// The other bracket of a pair.
    pub fn partner(&self) -> Option<usize> {
        (self.partner != NONE).then_some(self.partner as usize)
    }

    pub fn is_opener(&self) -> bool {
        matches!(self.token, Token::OpenParen | Token::OpenBracket | Token::OpenBrace | Token::OpenArray)
    }
}

/// Whether a token can only start a statement.
pub(super) fn starts_statement(token: Token) -> bool {
    use Token::*;
    matches!(
        token,
        Procedure | Const | Struct | Import | If | Else | While | For | Return | Break | Continue | Input | Output
    )
}

/// The words and the comments, up to a place where they nest deeper than the compiler allows.
pub(super) fn read(text: &str) -> (Vec<Word>, Vec<Range<usize>>) {
    let mut nest = Nest { words: Vec::with_capacity(text.len() / 4), open: Vec::new() };
    let mut comments = Vec::new();
    for (token, range) in tokens(text) {
        if token == Token::Comment {
            comments.push(range);
        } else if nest.open.len() <= MAX_NESTING {
            let gap = nest.words.last().map(|last| &text.as_bytes()[last.range().end..range.start]);
            if let Token::Scalar(_) = token {
                nest.mark_tally(text);
            }
            nest.take(token, range, gap.unwrap_or(b"\n"));
        }
    }
    (nest.words, comments)
}

struct Nest {
    words: Vec<Word>,
    open: Vec<Open>,
}

struct Open {
    word: u32,
    token: Token,
    /// How many more `;` may stand in it.
    semicolons: u8,
}

impl Nest {
    /// The last word is a keyword if it is `tally`, starts a statement and, as now, has a scalar type after it.
    fn mark_tally(&mut self, text: &str) {
        use Token::*;
        if let Some((last, before)) = self.words.split_last_mut()
            && &text[last.range()] == "tally"
            && before.last().is_none_or(|word| matches!(word.token, Semicolon | OpenBrace | CloseBrace))
        {
            last.token = Tally;
        }
    }

    /// `gap` is the text between the last word and this one.
    fn take(&mut self, mut token: Token, range: Range<usize>, gap: &[u8]) {
        use Token::*;
        let previous = self.words.last().map(|word| word.token);
        let starts_line = gap.iter().any(|byte| matches!(byte, b'\n' | b'\r'));
        let mut partner = None;
        match token {
            OpenBrace if previous.is_some_and(Token::precedes_array) && !self.is_in_parameters() => token = OpenArray,
            CloseParen => partner = self.close(OpenParen),
            CloseBracket => partner = self.close(OpenBracket),
            CloseBrace => {
                self.leave(|open| matches!(open.token, OpenParen | OpenBracket));
                let opener = self.open.pop();
                token =
                    if opener.as_ref().is_some_and(|open| open.token == OpenArray) { CloseArray } else { CloseBrace };
                partner = opener.map(|open| open.word);
            }
            Semicolon => {
                self.leave(|open| open.token != OpenBrace && open.semicolons == 0);
                if let Some(open) = self.open.last_mut() {
                    open.semicolons = open.semicolons.saturating_sub(1);
                }
            }
            // At the very start of a line it more likely follows a head that is being typed than is its parameter.
            Procedure if matches!(previous, Some(OpenParen | Comma)) && !gap.ends_with(b"\n") => {}
            _ if token == OpenBrace || starts_statement(token) => self.leave(|open| open.token != OpenBrace),
            _ => {}
        }
        let at = self.words.len() as u32;
        if let Some(opener) = partner {
            self.words[opener as usize].partner = at;
        }
        let (start, end, parent) =
            (range.start as u32, range.end as u32, self.open.last().map_or(NONE, |open| open.word));
        let follows_input = self
            .words
            .last()
            .is_some_and(|last| last.token == Input || last.follows_input && matches!(last.token, Name | Comma));
        let word = Word {
            token,
            starts_line,
            follows_input,
            start,
            end,
            parent,
            partner: partner.unwrap_or(NONE),
            scope_after: 0,
        };
        if word.is_opener() {
            let semicolons = if (previous, token) == (Some(For), OpenParen) { 2 } else { 0 };
            self.open.push(Open { word: at, token, semicolons });
        }
        self.words.push(word);
    }

    /// Whether the innermost bracket follows a type and a name. No value stands there, so a `{` is the body's.
    fn is_in_parameters(&self) -> bool {
        use Token::*;
        self.open.last().is_some_and(|open| {
            let head = &self.words[..=open.word as usize];
            matches!(
                head,
                [
                    ..,
                    Word { token: Scalar(_) | Void | Name, .. },
                    Word { token: Name, .. },
                    Word { token: OpenParen, .. }
                ]
            )
        })
    }

    /// Closes the innermost bracket of a kind, and those left open inside it, but no brace.
    fn close(&mut self, opener: Token) -> Option<u32> {
        let at = self.open.iter().rposition(|open| open.token == opener || open.token == Token::OpenBrace)?;
        let word = Some(&self.open[at]).filter(|open| open.token == opener)?.word;
        self.open.truncate(at);
        Some(word)
    }

    fn leave(&mut self, is_left: impl Fn(&Open) -> bool) {
        while self.open.pop_if(|open| is_left(open)).is_some() {}
    }
}
