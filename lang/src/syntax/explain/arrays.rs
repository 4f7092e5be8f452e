//! Respells an array that is declared as in C, with its brackets after its name.

use super::Site;
use crate::diagnostic::{Diagnostic, abridged};
use crate::syntax::Token::*;

impl Site<'_> {
    /// The unexpected token is the `[`.
    pub(super) fn brackets_after_name(&self) -> Diagnostic {
        let error = Diagnostic::error(self.span(0), "an array's brackets follow its type");
        let is_second_dimension = |closer| self.token(closer + 1) == OpenBracket;
        match (self.list_start_and_type(), self.closer(0)) {
            (Some((_, ty)), Some(closer)) if self.token(ty + 1) == OpenBracket || is_second_dimension(closer) => {
                self.second_dimension()
            }
            (Some((start, ty)), Some(closer)) => self.move_brackets(error, start, ty, closer),
            _ => error.help(format!("write them as in `int[3] {}`", self.word(-1))),
        }
    }

    /// In `int n, a[10];` the parser takes `a[10]` for a type, and stops only after the `]`.
    pub(super) fn brackets_after_later_name(&self) -> Option<Diagnostic> {
        let opener = self.separator(-2, -1);
        let site = Site { at: self.at.checked_add_signed(opener)?, expected: Vec::new(), ..*self };
        let (start, _) = site.list_start_and_type()?;
        let is_listed = [-2, -1, 0].map(|at| site.token(at)) == [Comma, Name, OpenBracket];
        (is_listed && !site.starts_parameters(start)).then(|| site.brackets_after_name())
    }

    fn starts_parameters(&self, start: isize) -> bool {
        self.token(start - 1) == OpenParen && self.token(start - 2) != For
    }

    pub(super) fn second_dimension(&self) -> Diagnostic {
        Diagnostic::error(self.span(0), "all dimensions of an array stand in one pair of brackets")
            .help("declare it as in `int[3, 4] a;`, and index it as `a[i, j]`")
    }

    /// The first token of the list in which the name is declared, and the type that applies to the name.
    fn list_start_and_type(&self) -> Option<(isize, isize)> {
        let earlier = |&start: &isize| (self.token(start - 1) == Comma).then(|| self.separator(start - 2, -1) + 1);
        let starts: Vec<_> = std::iter::successors(Some(self.separator(-2, -1) + 1), earlier).collect();
        let is_type = |&at: &isize| {
            at < -1 && matches!((self.token(at), self.token(at + 1)), (Scalar(_) | Name, Name | OpenBracket))
        };
        let mut heads = starts.iter().map(|&start| start + isize::from(matches!(self.token(start), Const | Input)));
        Some((*starts.last()?, heads.find(is_type)?))
    }

    /// Brackets on the type apply to every name of the list, so an array that shares its type leaves the list.
    fn move_brackets(&self, error: Diagnostic, start: isize, ty: isize, closer: isize) -> Diagnostic {
        let is_parameter = self.starts_parameters(start);
        let brackets = if is_parameter { "[]" } else { self.words(0, closer) };
        let array = format!("{}{brackets} {}", self.word(ty), self.word(-1));
        let shown = format!("{}{} {}", self.word(ty), abridged(brackets, "[…]"), self.word(-1));

        let has_value = matches!(self.token(closer + 1), Assign | Equal);
        let end = if has_value { self.separator(closer + 1, 1) } else { closer + 1 };
        let follows_name = ty != -2;
        let precedes_name = (self.token(end), self.token(end + 1)) == (Comma, Name) && self.token(end + 2) != Name;
        if !follows_name && (is_parameter || !precedes_name) {
            return error.help(format!("write `{shown}`")).fix(self.span(-2).to(self.span(closer)), array);
        }
        let keyword = match self.token(start) {
            Const => "const ",
            Input => ">>",
            _ => "",
        };
        let error = error.help(format!("they apply to every name, so declare this one on its own: `{keyword}{shown}`"));
        // The head of a `for` has room for one declaration.
        if self.token(start - 1) == OpenParen {
            return error;
        }
        // What stood after a comma stays, since it may be a comment.
        let restart = |comma: isize| match self.between(comma, comma + 1) {
            "" => format!("; {keyword}"),
            gap => format!(";{gap}{keyword}"),
        };
        let (first, before) = match follows_name {
            true => (start, format!("{}{}{}", self.words(start, -3), self.between(-3, -2), restart(-2))),
            false => (ty, String::new()),
        };
        let (last, after) = match precedes_name {
            true => {
                let value = self.between(closer, end);
                (end + 1, format!("{value}{}{} {}", restart(end), self.word(ty), self.word(end + 1)))
            }
            false => (closer, String::new()),
        };
        error.fix(self.span(first).to(self.span(last)), format!("{before}{array}{after}"))
    }
}
