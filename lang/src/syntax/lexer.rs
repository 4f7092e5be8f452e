//! Cuts a file into tokens whose braces pair up and whose nesting is within the limit.

use logos::Logos;

use super::literal;
use super::token::Token;
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_MESSAGES, MAX_NESTING};
use crate::span::{FileId, Span};

/// A token between its offsets, as the parser takes it.
pub(crate) type Lexeme = (u32, Token, u32);

/// The tokens of `text`, or the one error that ends all work on the file. Other errors go to `errors`.
pub(crate) fn lex(file: FileId, text: &str, errors: &mut Vec<Diagnostic>) -> Result<Vec<Lexeme>, Box<Diagnostic>> {
    let mut lexer = Lexer { tokens: Vec::new(), open: Vec::new(), errors };
    let mut last_stray = None;
    for (token, range) in Token::lexer(text).spanned() {
        let span = Span { file, start: range.start as u32, end: range.end as u32 };
        match token {
            Ok(Token::Comment) => {}
            Ok(token) => {
                lexer.errors.extend(literal::fault(token, &text[range], span));
                lexer.take(token, span);
            }
            Err(()) if text[range.clone()].starts_with("/*") => {
                let opening = Span { end: span.start + 2, ..span };
                return Err(Diagnostic::error(opening, "this comment never ends").help("close it with `*/`").into());
            }
            Err(()) => {
                if last_stray != Some(span.start) {
                    lexer.errors.push(stray_character(&text[range.start..], span));
                }
                last_stray = Some(span.end);
            }
        }
        if lexer.open.len() > MAX_NESTING {
            let message = format!("brackets, braces and unary operators are nested more than {MAX_NESTING} deep");
            return Err(Diagnostic::error(span, message)
                .help("move the inner part to a variable or a procedure")
                .into());
        }
        if lexer.errors.len() > MAX_MESSAGES {
            return Ok(Vec::new());
        }
    }
    let mut tokens = lexer.finish();
    mark_tallies(text, &mut tokens);
    Ok(tokens)
}

fn mark_tallies(text: &str, tokens: &mut [Lexeme]) {
    use Token::{CloseBrace, OpenBrace, Scalar, Semicolon};
    for at in 0..tokens.len().saturating_sub(1) {
        let (start, _, end) = tokens[at];
        let starts_statement = at == 0 || matches!(tokens[at - 1].1, Semicolon | OpenBrace | CloseBrace);
        if starts_statement && matches!(tokens[at + 1].1, Scalar(_)) && &text[start as usize..end as usize] == "tally" {
            tokens[at].1 = Token::Tally;
        }
    }
}

fn stray_character(rest: &str, span: Span) -> Diagnostic {
    let character = rest.chars().next().unwrap_or_default();
    let help = match character {
        '“' | '”' | '„' => Some("write a text between plain quotes: \"text\""),
        '‘' | '’' => Some("write a `char` between plain quotes: 'a'"),
        '−' | '–' | '—' => Some("write the minus sign as `-`"),
        '\0' => Some("save the file with the encoding UTF-8"),
        _ if character.is_whitespace() => Some("replace it with a plain space"),
        _ if character.is_alphabetic() => Some("names are made of `A` to `Z`, `a` to `z`, digits and `_`"),
        _ => None,
    };
    let shown =
        if character.is_ascii_graphic() { format!("`{character}`") } else { format!("U+{:04X}", u32::from(character)) };
    Diagnostic::error(span, format!("unexpected character {shown}")).maybe_help(help.map(str::to_owned))
}

struct Lexer<'a> {
    tokens: Vec<Lexeme>,
    /// The brackets, `?`s and unary operators that the next token stands in.
    open: Vec<(Token, Span)>,
    errors: &'a mut Vec<Diagnostic>,
}

impl Lexer<'_> {
    fn take(&mut self, token: Token, span: Span) {
        use Token::*;
        let previous = self.tokens.last().map_or(Semicolon, |&(_, token, _)| token);
        let mut token = match token {
            ForeignEqual => self.respell(span, Equal, "C-- tests for equality with `=`", "="),
            ForeignNotEqual => self.respell(span, NotEqual, "C-- tests for inequality with `#`", "#"),
            OpenBrace if previous.precedes_array() => OpenArray,
            _ => token,
        };
        if previous.ends_operand() && !matches!(token, OpenParen | OpenBracket | Dot) {
            self.close_while(|open| matches!(open, Plus | Minus | Bang | Tilde));
        }
        match token {
            OpenParen | OpenBracket | OpenBrace | OpenArray | Question => {
                if token == OpenBrace {
                    self.close_while(|open| open != OpenBrace);
                }
                self.open.push((token, span));
            }
            Plus | Minus | Bang | Tilde if !previous.ends_operand() => self.open.push((token, span)),
            CloseParen => self.close(OpenParen),
            CloseBracket => self.close(OpenBracket),
            Colon => self.close(Question),
            // The parentheses of a `for` stay open.
            Semicolon => self.close_while(|open| !matches!(open, OpenBrace | OpenParen)),
            CloseBrace => {
                self.close_while(|open| !matches!(open, OpenBrace | OpenArray));
                match self.open.pop() {
                    Some((OpenArray, _)) => token = CloseArray,
                    Some(_) => {}
                    None => return self.errors.push(Diagnostic::error(span, "this `}` has no `{`")),
                }
            }
            _ => {}
        }
        self.tokens.push((span.start, token, span.end));
    }

    fn respell(&mut self, span: Span, meant: Token, message: &str, spelling: &str) -> Token {
        self.errors.push(Diagnostic::error(span, message).respelt(span, spelling));
        meant
    }

    fn close(&mut self, opener: Token) {
        self.open.pop_if(|(open, _)| *open == opener);
    }

    fn close_while(&mut self, closes: impl Fn(Token) -> bool) {
        while self.open.pop_if(|(open, _)| closes(*open)).is_some() {}
    }

    /// Supplies the missing `}`s, so that what stands in their blocks is still part of the tree.
    fn finish(mut self) -> Vec<Lexeme> {
        self.open.retain(|&(open, _)| open == Token::OpenBrace);
        if let (Some(&(_, span)), Some(&(_, _, end))) = (self.open.last(), self.tokens.last()) {
            let error = Diagnostic::error(span, "this `{` is never closed");
            self.errors.push(error.related(Span { start: end, end, ..span }, "the file ends here"));
            self.tokens.extend(self.open.iter().map(|_| (end, Token::CloseBrace, end)));
        }
        self.tokens
    }
}
