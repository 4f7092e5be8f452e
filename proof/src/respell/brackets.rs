//! Drops the brackets that the table of operators in `docs/language.md` makes needless.

use super::tokens::Token;
use crate::Choices;

/// How tightly an operator holds its operands, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Conditional,
    Or,
    And,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Sum,
    Product,
    Prefix,
    Postfix,
}

/// Drops so many in a hundred of them.
pub(super) fn drop_needless<'a>(tokens: Vec<Token<'a>>, percent: u64, choices: &mut Choices<'_>) -> Vec<Token<'a>> {
    let mut kept: Vec<Token<'a>> = Vec::new();
    // Where each open bracket is among the kept tokens, and the loosest operator directly in it.
    let mut open: Vec<(usize, Option<Precedence>)> = Vec::new();
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let mut exposed = precedence(token.text, kept.last().is_some_and(Token::ends_operand));
        if matches!(token.text, "(" | "[" | "{") {
            open.push((kept.len(), None));
            exposed = None;
        }
        let closed = if matches!(token.text, ")" | "]" | "}") { open.pop() } else { None };
        match (closed, tokens.peek()) {
            (Some((start, Some(inner))), Some(next))
                if token.text == ")" && are_needless(&kept[..start], inner, next) && choices.chance(percent) =>
            {
                let gap = kept.remove(start).gap;
                // Two signs in a row would become `--` or `++`.
                let touches_sign =
                    gap.is_empty() && kept[..start].last().is_some_and(|it| matches!(it.text, "-" | "+"));
                kept[start].gap.insert_str(0, if touches_sign { " " } else { &gap });
                exposed = Some(inner);
            }
            _ => kept.push(token),
        }
        if let Some((_, loosest)) = open.last_mut() {
            *loosest = [*loosest, exposed].into_iter().flatten().min();
        }
    }
    kept
}

fn precedence(operator: &str, follows_operand: bool) -> Option<Precedence> {
    Some(match operator {
        "?" => Precedence::Conditional,
        "||" => Precedence::Or,
        "&&" => Precedence::And,
        "=" | "#" | "<" | "<=" | ">" | ">=" => Precedence::Comparison,
        "|" => Precedence::BitOr,
        "^" => Precedence::BitXor,
        "&" => Precedence::BitAnd,
        "+" | "-" if follows_operand => Precedence::Sum,
        "*" | "/" | "%" => Precedence::Product,
        "+" | "-" | "~" | "!" => Precedence::Prefix,
        "." | "[" | "->" => Precedence::Postfix,
        _ => return None,
    })
}

/// `inner` is the loosest operator between the brackets.
fn are_needless(before: &[Token<'_>], inner: Precedence, next: &Token<'_>) -> bool {
    let [.., earlier, previous] = before else { return false };
    // Those of a call, or of a statement such as `if`.
    if previous.ends_operand() {
        return false;
    }
    let left_allows = match precedence(previous.text, earlier.ends_operand()) {
        None | Some(Precedence::Conditional) => true,
        Some(Precedence::Postfix) => previous.text == "[",
        Some(Precedence::Prefix) => inner >= Precedence::Prefix,
        Some(left) => inner > left,
    };
    let right_allows = match precedence(next.text, true) {
        None => true,
        Some(right @ (Precedence::Conditional | Precedence::Comparison)) => inner > right,
        Some(right) => inner >= right,
    };
    left_allows && right_allows
}
