//! Recognises a statement that starts with a misspelt keyword, or with one that C-- lacks.

use super::Site;
use crate::diagnostic::Diagnostic;
use crate::suggest::nearest;
use crate::syntax::Token::*;

const STATEMENT_KEYWORDS: [&str; 9] =
    ["procedure", "const", "struct", "import", "if", "else", "while", "for", "return"];

impl Site<'_> {
    pub(super) fn keyword_habit(&self) -> Option<Diagnostic> {
        let start = self.statement_start();
        if start == 0 || self.token(start) != Name || self.starts_line() && self.token(0) != OpenBrace {
            return None;
        }
        if self.is_switch() {
            return self.error(
                start,
                "C-- has no `switch`",
                "write `if (x = 1) { … } else if (x = 2) { … } else { … }`",
            );
        }
        let fitting = STATEMENT_KEYWORDS.into_iter().filter(|keyword| self.has_shape_of(keyword, start));
        let keyword = nearest(self.word(start), fitting)?;
        let error = self.error(
            start,
            &format!("`{}` is not a keyword", self.word(start)),
            format!("did you mean `{keyword}`?"),
        )?;
        Some(error.fix(self.span(start), keyword))
    }

    pub(super) fn is_switch(&self) -> bool {
        let start = self.statement_start();
        self.word(start) == "switch" && self.has_shape_of("while", start)
    }

    pub(super) fn is_case_label(&self) -> bool {
        matches!(self.word(self.statement_start()), "case" | "default")
    }

    fn statement_start(&self) -> isize {
        let mut start = 0;
        while !self.starts_statement(start) {
            start -= 1;
        }
        start
    }

    /// Whether what follows the word at `start` would suit `keyword`. Spelling alone would take `foo(1;` for a `for`.
    fn has_shape_of(&self, keyword: &str, start: isize) -> bool {
        match (keyword, self.token(start + 1), self.token(start + 2)) {
            ("procedure" | "const", Scalar(_) | Void, _) | ("procedure" | "const", Name, Name | OpenBracket) => true,
            ("struct", Name, OpenBrace) | ("import", Text, _) => true,
            ("else", OpenBrace | If, _) => self.token(start - 1) == CloseBrace,
            ("if" | "while", OpenParen, _) => self.token(0) == OpenBrace && self.closer(start + 1) == Some(-1),
            ("for", OpenParen, _) => {
                let first = self.list_end(start + 2);
                let second = self.list_end(first + 1);
                let third = self.list_end(second + 1);
                [first, second, third, third + 1].map(|at| self.token(at))
                    == [Semicolon, Semicolon, CloseParen, OpenBrace]
            }
            ("return", Name | Number | Char | True | False | Range(_) | Scalar(_) | Minus | Bang | Tilde, _) => true,
            _ => false,
        }
    }
}
