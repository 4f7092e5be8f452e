//! Respells a cast from C as a conversion.

use super::Site;
use crate::diagnostic::{Diagnostic, abridged};
use crate::syntax::Token::*;

impl Site<'_> {
    /// The unexpected token is the `)` after the type.
    pub(super) fn cast(&self) -> Diagnostic {
        let error = Diagnostic::error(self.span(-2).to(self.span(0)), "a conversion is written like a call");
        let ty = self.word(-1);
        let needs_parenthesis = matches!(self.token(-3), If | While | For | Scalar(_));
        let Some(last) = self.end_of_cast_operand().filter(|_| !needs_parenthesis) else {
            return error.help(format!("write `{ty}(…)`"));
        };
        let operand = format!("{}{}", self.between(0, 1).trim_start(), self.words(1, last));
        let is_parenthesised = operand.starts_with('(') && self.closer(1) == Some(last);
        let argument = if is_parenthesised { operand } else { format!("({operand})") };
        let space = if self.token(-3).is_keyword() && self.between(-3, -2).is_empty() { " " } else { "" };
        error
            .help(format!("write `{ty}{}`", abridged(&argument, "(…)")))
            .fix(self.span(-2).to(self.span(last)), format!("{space}{ty}{argument}"))
    }

    /// A cast binds like a unary operator.
    fn end_of_cast_operand(&self) -> Option<isize> {
        let mut at = 1;
        let mut last = loop {
            match (self.token(at), self.token(at + 1), self.token(at + 2)) {
                (Plus | Minus | Bang | Tilde, ..) => at += 1,
                (OpenParen, Scalar(_), CloseParen) => at += 3,
                (OpenParen, ..) => break self.closer(at)?,
                (Scalar(_), OpenParen, _) | (Name | Number | Char | Text | True | False | Range(_), ..) => break at,
                _ => return None,
            }
        };
        loop {
            last = match (self.token(last + 1), self.token(last + 2)) {
                (OpenParen | OpenBracket, _) => self.closer(last + 1)?,
                (Dot, Name) => last + 2,
                (Dot | Increment | Decrement, _) => return None,
                _ => return Some(last),
            };
        }
    }
}
