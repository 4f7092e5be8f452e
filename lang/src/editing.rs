//! What the language server needs of the front end, beyond [`check`](crate::check).

use std::ops::Range;

use logos::Logos;

use crate::check::Session;
pub use crate::check::{KEYWORDS_THAT_FIT_A_NAME, nearest, standard_function_names};
pub use crate::diagnostic::{Diagnostic, Fix, Severity};
pub use crate::limits::MAX_NESTING;
use crate::source::{NoImports, Source};
use crate::span::{FileId, Span};
use crate::syntax;
pub use crate::syntax::Token;
use crate::typed::{ExprId, Program, StmtKind};

/// The work that the constants may take while someone waits for a value to be shown.
const QUICK_WORK: u64 = 1 << 20;

/// The tokens and comments of any text. Stray characters are left out, and a comment that never ends takes the rest.
pub fn tokens(text: &str) -> impl Iterator<Item = (Token, Range<usize>)> {
    Token::lexer(text).spanned().filter_map(|(token, range)| match token {
        Ok(token) => Some((token, range)),
        Err(()) => text[range.clone()].starts_with("/*").then_some((Token::Comment, range)),
    })
}

/// What a [`Token::Text`] stands for. It is empty if the token is faulty.
pub fn text_value(written: &str) -> String {
    String::from_utf8_lossy(&syntax::text_literal(written, Span::default()).unwrap_or_default()).into_owned()
}

/// The syntax errors of a text without a byte-order mark.
pub fn syntax_errors(text: &str) -> Vec<Diagnostic> {
    syntax::parse(FileId::default(), text).1
}

/// Checks a program that ends by writing a constant, and gives that constant, unless it is faulty or slow to evaluate.
pub fn written_constant(text: String) -> Option<(Program, ExprId)> {
    let mut imports = NoImports;
    let mut session = Session::new(&mut imports);
    session.limit_work(QUICK_WORK);
    session.load_main(Source::new("", text));
    let program = session.finish().program?;
    let StmtKind::Output(value) = program[*program.body.last()?].kind else { return None };
    Some((program, value))
}
