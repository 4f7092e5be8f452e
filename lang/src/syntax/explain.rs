//! Says what is wrong where the parser met a token that it did not expect, knowing the habits of other languages.

mod arrays;
mod casts;
mod keywords;

use lalrpop_util::ParseError;

use super::builder::Unexpected;
use super::lexer::Lexeme;
use super::token::Token::{self, *};
use crate::diagnostic::Diagnostic;
use crate::span::{FileId, Span};
use crate::suggest::nearest;

/// All errors of a file in order of place. A syntax error on a line with a faulty token is left out as its echo,
/// and so are the labels of a `switch`.
pub(super) fn merge(
    file: FileId,
    text: &str,
    tokens: &[Lexeme],
    mut errors: Vec<Diagnostic>,
    unexpected: Vec<Unexpected>,
) -> Vec<Diagnostic> {
    let faulty_tokens: Vec<u32> = errors.iter().map(|error| error.span.start).collect();
    let mut has_switch = false;
    for error in unexpected {
        let (at, expected) = match error {
            ParseError::UnrecognizedToken { token: (start, _, _), expected } => {
                (tokens.partition_point(|token| token.0 < start), expected)
            }
            ParseError::UnrecognizedEof { expected, .. } => (tokens.len(), expected),
            _ => (tokens.len(), Vec::new()),
        };
        let site = Site { file, text, tokens, at, expected };
        if has_switch && site.is_case_label() {
            continue;
        }
        has_switch |= site.is_switch();
        let error = site.habit().unwrap_or_else(|| site.plain());
        let last_fault = faulty_tokens.iter().filter(|&&start| start <= error.span.start).max();
        if last_fault.is_none_or(|&start| text[start as usize..error.span.start as usize].contains('\n')) {
            errors.push(error);
        }
    }
    errors.sort_by_key(|error| error.span.start);
    errors
}

/// An unexpected token among its neighbours, which are addressed by their distance from it.
struct Site<'a> {
    file: FileId,
    text: &'a str,
    tokens: &'a [Lexeme],
    at: usize,
    /// The grammar's names of the tokens that could have stood there, in quotes.
    expected: Vec<String>,
}

impl Site<'_> {
    fn lexeme(&self, distance: isize) -> Option<Lexeme> {
        self.tokens.get(self.at.checked_add_signed(distance)?).copied()
    }

    /// Beyond the file's ends stands a `;`.
    fn token(&self, distance: isize) -> Token {
        self.lexeme(distance).map_or(Semicolon, |(_, token, _)| token)
    }

    fn span(&self, distance: isize) -> Span {
        let end_of_file = self.tokens.last().map_or(0, |&(_, _, end)| end);
        let (start, _, end) = self.lexeme(distance).unwrap_or((end_of_file, Semicolon, end_of_file));
        Span { file: self.file, start, end }
    }

    fn word(&self, distance: isize) -> &str {
        &self.text[self.span(distance).range()]
    }

    /// The text from one token to another.
    fn words(&self, first: isize, last: isize) -> &str {
        &self.text[self.span(first).to(self.span(last)).range()]
    }

    /// The text after one token and before a later one.
    fn between(&self, first: isize, last: isize) -> &str {
        self.text.get(self.span(first).end as usize..self.span(last).start as usize).unwrap_or_default()
    }

    /// The first token from `at` on, in the direction of `step`, that ends an item of a list: a comma, the bracket
    /// around the list, or the end of the statement.
    fn separator(&self, mut at: isize, step: isize) -> isize {
        let mut depth = 0;
        loop {
            match self.token(at) {
                Semicolon | OpenBrace | CloseBrace => return at,
                Comma if depth == 0 => return at,
                OpenParen | OpenBracket | OpenArray => depth += step,
                CloseParen | CloseBracket | CloseArray => depth -= step,
                _ => {}
            }
            if depth < 0 {
                return at;
            }
            at += step;
        }
    }

    /// The token that ends the list that starts at `first`.
    fn list_end(&self, first: isize) -> isize {
        let mut end = self.separator(first, 1);
        while self.token(end) == Comma {
            end = self.separator(end + 1, 1);
        }
        end
    }

    /// The partner of a `(` or `[`.
    fn closer(&self, opener: isize) -> Option<isize> {
        let end = self.list_end(opener + 1);
        matches!((self.token(opener), self.token(end)), (OpenParen, CloseParen) | (OpenBracket, CloseBracket))
            .then_some(end)
    }

    fn expects(&self, name: &str) -> bool {
        self.expected.iter().any(|expected| expected.trim_matches('"') == name)
    }

    fn starts_line(&self) -> bool {
        self.at > 0 && self.text[self.span(-1).end as usize..self.span(0).start as usize].contains('\n')
    }

    fn starts_statement(&self, distance: isize) -> bool {
        matches!(self.token(distance - 1), Semicolon | OpenBrace | CloseBrace)
    }

    fn error(&self, distance: isize, message: &str, help: impl Into<String>) -> Option<Diagnostic> {
        Some(Diagnostic::error(self.span(distance), message).help(help))
    }

    /// An error whose fix is to write `spelling` in place of the tokens from the first distance to the second.
    fn respelt(&self, (first, last): (isize, isize), message: &str, spelling: &str) -> Option<Diagnostic> {
        Some(Diagnostic::error(self.span(first), message).respelt(self.span(first).to(self.span(last)), spelling))
    }

    /// The empty span just before a token.
    fn before(&self, distance: isize) -> Span {
        Span { end: self.span(distance).start, ..self.span(distance) }
    }

    fn habit(&self) -> Option<Diagnostic> {
        self.keyword_habit()
            .or_else(|| self.declaration_habit())
            .or_else(|| self.statement_habit())
            .or_else(|| self.operator_habit())
    }

    fn declaration_habit(&self) -> Option<Diagnostic> {
        let needs_procedure = "a procedure starts with the word `procedure`";
        match (self.token(-2), self.token(-1), self.token(0)) {
            (Procedure, Name, OpenParen) => {
                let help = format!("write `procedure void {}(…)` if it gives no result", self.word(-1));
                Some(self.error(-1, "the procedure's result type is missing", help)?.fix(self.before(-1), "void "))
            }
            (ty, Name, OpenParen)
                if matches!(ty, Scalar(_) | Name) && self.starts_statement(-2) && !self.is_two_lines() =>
            {
                let is_foreign = matches!(self.word(-2), "function" | "func" | "fn" | "def")
                    || nearest(self.word(-2), ["procedure"].into_iter()).is_some();
                let result = if is_foreign { "void" } else { self.word(-2) };
                let error =
                    self.error(-2, needs_procedure, format!("write `procedure {result} {}(…)`", self.word(-1)))?;
                Some(if is_foreign {
                    error.fix(self.span(-2), "procedure void")
                } else {
                    error.fix(self.before(-2), "procedure ")
                })
            }
            (_, _, Void) if self.starts_statement(0) && self.token(2) == OpenParen => {
                let error = self.error(0, needs_procedure, format!("write `procedure void {}(…)`", self.word(1)))?;
                Some(error.fix(self.before(0), "procedure "))
            }
            (_, OpenParen, Void) if self.token(1) == CloseParen => {
                let error =
                    self.error(0, "`void` is only a procedure's result type", "without parameters, write `()`")?;
                Some(error.fix(self.span(0), ""))
            }
            (_, Name, OpenBracket) => Some(self.brackets_after_name()),
            (_, CloseBracket, OpenBracket) => Some(self.second_dimension()),
            (_, CloseBracket, Semicolon | Comma | Assign | Equal) if self.expects("name") => {
                self.brackets_after_later_name()
            }
            (_, Scalar(_), Scalar(_))
                if self.word(-1) == "long"
                    && matches!(self.word(0), "long" | "int" | "double")
                    && !matches!(self.token(1), Semicolon | Comma | Assign) =>
            {
                let last = isize::from(self.word(1) == "int");
                let (written, meant) =
                    (self.span(-1).to(self.span(last)), if self.word(0) == "double" { "double" } else { "long" });
                Some(Diagnostic::error(written, format!("C-- has no `long {}`", self.word(0))).respelt(written, meant))
            }
            (_, Scalar(_) | Name, Star | Ampersand) if self.expects("name") => self.error(
                0,
                "C-- has no pointers or references",
                "an array parameter (`int[] a`) is the caller's array",
            ),
            (_, Name, Scalar(_)) if matches!(self.word(-1), "unsigned" | "signed" | "short" | "static") => self.error(
                -1,
                &format!("C-- has no `{}`", self.word(-1)),
                "the integer types are `char`, `int` and `long`",
            ),
            (_, _, found)
                if found.is_keyword() && self.expects("name") && !self.expects("number") && !self.starts_line() =>
            {
                self.error(0, &format!("`{}` is a reserved word", self.word(0)), "choose another name")
            }
            _ => None,
        }
    }

    /// Whether a line ends between the two tokens before the unexpected one.
    fn is_two_lines(&self) -> bool {
        self.token(-2) == Name && self.text[self.span(-2).end as usize..self.span(-1).start as usize].contains('\n')
    }

    fn statement_habit(&self) -> Option<Diagnostic> {
        match (self.token(-1), self.token(0)) {
            (_, Equal) if self.expects(":=") => self.respelt((0, 0), "C-- assigns with `:=`; `=` compares", ":="),
            (CloseParen | Else, found) if self.expects("{") && !self.expects(";") && found != CloseParen => {
                let before = self.span(-1);
                let error = Diagnostic::error(Span { start: before.end, ..before }, "braces are required here");
                Some(error.label("expected `{`").help("put the body between `{` and `}`, even if it is one statement"))
            }
            (If | While | For, _) => self.error(0, "expected `(`", format!("write `{} (…) {{ … }}`", self.word(-1))),
            (_, NotEqual) if self.starts_statement(0) => match self.word(1) {
                "include" => self.error(
                    0,
                    "C-- has no `#include`",
                    "standard functions need none; for a file, write `import \"name.cmm\";`",
                ),
                "define" => self.error(0, "C-- has no `#define`", "write a constant: `const int N := 8;`"),
                _ => self.error(
                    0,
                    "`#` means \"is not equal\", and cannot start a statement",
                    "a comment starts with `//`",
                ),
            },
            (Name, OpenBrace) if self.word(-1) == "do" => {
                self.error(-1, "C-- has no `do` loop", "write `while (true) { … if (…) { break; } }`")
            }
            (_, Increment | Decrement)
                if self.starts_statement(0) || self.token(2) == CloseParen && self.token(1) == Name =>
            {
                let name = if self.token(1) == Name { self.word(1) } else { "i" };
                let (message, spelling) =
                    (format!("`{}` follows its variable", self.word(0)), format!("{name}{}", self.word(0)));
                match (self.token(1), self.token(2)) {
                    (Name, Semicolon | CloseParen) => self.respelt((0, 1), &message, &spelling),
                    _ => self.error(0, &message, format!("write `{spelling}`")),
                }
            }
            (_, Increment | Decrement) => {
                let message = format!("`{}` is a statement, and has no value", self.word(0));
                self.error(0, &message, "change the variable in a statement of its own")
            }
            (_, Else) if !self.expects(";") || self.starts_statement(0) => {
                self.error(0, "this `else` follows no `if`", "`else` comes straight after the `}` of an `if`")
            }
            _ => None,
        }
    }

    fn operator_habit(&self) -> Option<Diagnostic> {
        let follows_operand = self.token(-1).ends_operand();
        let ends_statement = self.expects(";") && self.starts_line();
        match (self.token(-2), self.token(-1), self.token(0)) {
            (_, Name, Output) if self.word(-1) == "cout" => {
                self.error(-1, "C-- has no `cout`", "output is written `<<a, b;`")
            }
            (_, _, Output) if follows_operand && !ends_statement => self.error(
                0,
                "`<<` is output, not a shift",
                "shift with `shl(x, n)`; several values are output with `<<a, b;`",
            ),
            (_, _, Input) if follows_operand && !ends_statement => self.error(
                0,
                "`>>` is input, not a shift",
                "shift with `shr(x, n)`, or with `ushr(x, n)` to shift in zeros",
            ),
            (_, _, found) if found.is_comparison() && follows_operand && self.expects("&&") => self.error(
                0,
                "comparisons do not chain",
                "write `a < b && b < c`, or put one comparison in parentheses",
            ),
            (OpenParen, Scalar(_), CloseParen) if self.expects("(") => Some(self.cast()),
            (_, Star, Star) => self.error(0, "C-- has no `**`", "write `pow(x, y)`"),
            (_, _, Assign) if self.expects("&&") && !self.expects(";") => {
                self.error(0, "an assignment is a statement, and has no value", "to compare, write `=`")
            }
            (_, _, Name) if follows_operand && self.expects("&&") && matches!(self.word(0), "and" | "or") => {
                let meant = if self.word(0) == "and" { "&&" } else { "||" };
                self.respelt((0, 0), &format!("C-- has no `{}`", self.word(0)), meant)
            }
            _ => None,
        }
    }

    fn plain(&self) -> Diagnostic {
        let found = match self.word(0) {
            "" => "the end of the file".to_owned(),
            word => format!("`{word}`"),
        };
        let wanted = if self.expects("while") {
            "a statement"
        } else if self.expects("number") {
            "a value"
        } else if self.expects(";") && (self.starts_line() || self.word(0).is_empty() || self.token(0) == CloseBrace) {
            let before = self.span(-1);
            let end = Span { start: before.end, ..before };
            return Diagnostic::error(end, "a `;` is missing").label("expected `;`").fix(end, ";");
        } else if self.expects(":=") && self.expects("++") {
            "`:=`, another assignment, or a call"
        } else {
            let choices = [
                ("type", "a type"),
                ("name", "a name"),
                ("text", "a path in quotes"),
                (":=", "`:=`"),
                (",", "`,`"),
                (":", "`:`"),
                (")", "`)`"),
                ("]", "`]`"),
                ("array}", "`}`"),
                (";", "`;`"),
                ("{", "`{`"),
                ("}", "`}`"),
            ];
            let is_wanted = |name: &str| self.expects(name) && !(name == "name" && self.expects("type"));
            let wanted: Vec<_> = choices.iter().filter(|(name, _)| is_wanted(name)).map(|&(_, shown)| shown).collect();
            if wanted.is_empty() { "`(`" } else { &wanted.join(" or ") }
        };
        Diagnostic::error(self.span(0), format!("expected {wanted}, found {found}"))
    }
}
