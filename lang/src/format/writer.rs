//! Hands a file's tokens to the printer one after the other, each with the comments around it.

use super::comments::{self, Comment, Place, Word};
use super::printer::{Group, Item};
use crate::span::Span;
use crate::syntax::Token;

pub(super) struct Writer<'a> {
    words: Vec<Word<'a>>,
    comments: Vec<Comment<'a>>,
    next_word: usize,
    next_comment: usize,
    /// The place of the last thing written, if that is a comment that ends its line.
    line_ended_by: Option<Place>,
    items: Vec<Item<'a>>,
}

impl<'a> Writer<'a> {
    pub fn new(text: &'a str) -> Self {
        let (words, comments) = comments::read(text);
        Self { words, comments, next_word: 0, next_comment: 0, line_ended_by: None, items: Vec::new() }
    }

    pub fn finish(mut self) -> Vec<Item<'a>> {
        self.comments_above();
        self.items
    }

    pub fn push(&mut self, item: Item<'a>) {
        self.items.push(item);
    }

    pub fn space(&mut self) {
        self.push(Item::Space);
    }

    pub fn open(&mut self, group: Group) {
        self.push(Item::Open(group));
    }

    pub fn close(&mut self) {
        self.push(Item::Close);
    }

    pub fn new_line(&mut self, after_blank: bool) {
        self.push(Item::Line { after_blank, is_continued: false });
    }

    pub fn peek(&self) -> Option<Token> {
        self.words.get(self.next_word).map(|word| word.token)
    }

    pub fn previous(&self) -> Option<Token> {
        self.words[..self.next_word].last().map(|word| word.token)
    }

    /// Whether the array literal at `span` has a comma after its last element.
    pub fn ends_with_comma(&self, span: Span) -> bool {
        let after = self.words.partition_point(|word| word.start < span.end);
        self.words[after - 2].token == Token::Comma
    }

    /// How many line breaks the author put before the next comment or token, up to two.
    pub fn breaks_ahead(&self) -> u8 {
        self.comment().map_or(self.words[self.next_word].breaks, |comment| comment.breaks)
    }

    /// Whether comments stand between the last token and the next, other than those that cling to the last.
    pub fn has_comments(&self) -> bool {
        self.line_ended_by.is_some() || self.comment().is_some()
    }

    /// Writes the next token.
    pub fn token(&mut self) {
        let Word { token, text, .. } = self.words[self.next_word];
        let is_closer =
            matches!(token, Token::CloseParen | Token::CloseBracket | Token::CloseArray | Token::CloseBrace);
        if self.has_comments() {
            // The line break after a comment must not break the groups that only start at this token.
            let is_start = |item: &&Item| matches!(item, Item::Open(_) | Item::Indent);
            let count = self.items.iter().rev().take_while(is_start).count();
            let starts = self.items.split_off(self.items.len() - count);
            let is_at_break = matches!(self.items.last(), Some(Item::Break | Item::TightBreak | Item::Line { .. }));
            let is_continued = !is_at_break && token != Token::Else;
            self.own_line_comments(is_continued);
            self.end_line(if is_closer { 1 } else { self.breaks_ahead() }, is_continued && !is_closer);
            self.items.extend(starts);
            while let Some(comment) = self.take_comment(&[Place::Leading]) {
                self.items.extend([Item::Comment(comment.text, comment.column), Item::Space]);
            }
        }
        self.push(Item::Text(text));
        self.next_word += 1;
        let mut is_tight = matches!(token, Token::OpenParen | Token::OpenBracket | Token::OpenArray);
        while let Some(comment) = self.take_comment(&[Place::Attached, Place::Trailing]) {
            if comment.place == Place::Trailing {
                self.push(Item::Trailing(comment.text, comment.column));
            } else {
                self.items.extend(
                    (!is_tight).then_some(Item::Space).into_iter().chain([Item::Comment(comment.text, comment.column)]),
                );
            }
            is_tight = false;
        }
    }

    /// Writes the comments that stand on lines of their own before a closing bracket or a statement.
    pub fn comments_above(&mut self) {
        self.own_line_comments(false);
    }

    /// Writes the comments above a statement, and ends their last line.
    pub fn start_statement(&mut self) {
        self.comments_above();
        self.end_line(self.breaks_ahead(), false);
    }

    fn own_line_comments(&mut self, is_continued: bool) {
        let mut is_first = matches!(self.previous(), Some(Token::OpenBrace | Token::OpenArray | Token::OpenParen));
        while let Some(comment) = self.take_comment(&[Place::OwnLine]) {
            self.push(match comment.breaks {
                0 => Item::Space,
                breaks => Item::Line { after_blank: breaks > 1 && !is_first, is_continued },
            });
            self.push(Item::Comment(comment.text, comment.column));
            is_first = false;
        }
    }

    fn end_line(&mut self, breaks: u8, is_continued: bool) {
        if let Some(place) = self.line_ended_by.take() {
            self.push(Item::Line { after_blank: breaks > 1 && place == Place::OwnLine, is_continued });
        }
    }

    fn comment(&self) -> Option<Comment<'a>> {
        self.comments.get(self.next_comment).copied().filter(|comment| comment.before == self.next_word)
    }

    fn take_comment(&mut self, places: &[Place]) -> Option<Comment<'a>> {
        let comment = self.comment().filter(|comment| places.contains(&comment.place))?;
        self.next_comment += 1;
        self.line_ended_by = comment.ends_line.then_some(comment.place);
        Some(comment)
    }
}
