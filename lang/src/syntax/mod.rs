//! Source text to syntax tree. Parsing gives a tree and errors, never one or the other.

pub(crate) mod ast;
mod builder;
mod explain;
mod lexer;
mod literal;
mod token;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, reason = "generated")]
    grammar,
    "/syntax/grammar.rs"
);

pub(crate) use lexer::lex;
pub(crate) use literal::{text as text_literal, too_large_for_long};
pub use token::Token;

use crate::diagnostic::Diagnostic;
use crate::span::FileId;
use builder::{Builder, Progress};
use lexer::Lexeme;

/// More tokens than correct text ever has between two actions, opening brackets aside.
const MAX_UNUSED_TOKENS: u32 = 32;

/// The tree of all that could be read, and the errors in order of place.
pub(crate) fn parse(file: FileId, text: &str) -> (ast::Ast, Vec<Diagnostic>) {
    let mut errors = Vec::new();
    let tokens = match lexer::lex(file, text, &mut errors) {
        Ok(tokens) => tokens,
        Err(fatal) => {
            errors.push(*fatal);
            Vec::new()
        }
    };
    let progress = Progress::default();
    let mut builder = Builder::new(file, text, &progress, errors);
    if let Err(error) = grammar::FileParser::new().parse(&mut builder, supply(&tokens, &progress)) {
        builder.recover(error);
    }
    let Builder { ast, errors, unexpected, .. } = builder;
    (ast, explain::merge(file, text, &tokens, errors, unexpected))
}

/// Feeds the parser. While it recovers it searches its whole stack for each token that it drops, so a long run of dropped
/// tokens is cut short at the next place where it can go on.
fn supply<'a>(tokens: &'a [Lexeme], progress: &'a Progress) -> impl Iterator<Item = Lexeme> + 'a {
    tokens.iter().copied().take_while(|_| !progress.has_given_up.get()).filter(|&(_, token, _)| {
        let unused = match token {
            Token::Semicolon | Token::OpenBrace | Token::CloseBrace => 0,
            Token::OpenParen | Token::OpenArray => progress.unused_tokens.get(),
            _ => progress.unused_tokens.get() + 1,
        };
        progress.unused_tokens.set(unused);
        unused <= MAX_UNUSED_TOKENS
    })
}
