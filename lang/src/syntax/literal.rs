//! Reads the values of number, character and text literals.

use std::borrow::Cow;

use super::ast::{ExprKind, Floating, Integer};
use super::token::Token;
use crate::diagnostic::Diagnostic;
use crate::span::Span;
use crate::typed::Scalar;

type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// What is wrong with a token, if it is a faulty literal.
pub(super) fn fault(token: Token, written: &str, span: Span) -> Option<Diagnostic> {
    let error = match token {
        Token::Number => number(written, span).err(),
        Token::Char => character(written, span).err(),
        Token::Text => text(written, span).err(),
        _ => None,
    };
    error.map(|error| *error)
}

pub(super) fn number(written: &str, span: Span) -> Result<ExprKind> {
    let malformed = || {
        let help = "numbers look like `12`, `12L`, `0xFF`, `0.5`, `1e-3`, `0.5f` or `0.5d`";
        Diagnostic::error(span, format!("`{written}` is not a number")).help(help).into()
    };
    let text = if written.contains('_') { Cow::Owned(written.replace('_', "")) } else { Cow::Borrowed(written) };
    let hex_digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    let radix = if hex_digits.is_some() { 16 } else { 10 };
    let suffixed = hex_digits.unwrap_or(&text);
    let digits = suffixed.strip_suffix(['L', 'l']).unwrap_or(suffixed);
    if !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix)) {
        let value = u64::from_str_radix(digits, radix).map_err(|_| too_large_for_long(span))?;
        return Ok(ExprKind::Integer(Integer { value, is_hex: hex_digits.is_some(), is_long: digits != suffixed }));
    }

    let (digits, suffix) = match (text.strip_suffix(['f', 'F']), text.strip_suffix(['d', 'D'])) {
        (Some(digits), _) => (digits, Some(Scalar::Float)),
        (_, Some(digits)) => (digits, Some(Scalar::Double)),
        _ => (&*text, None),
    };
    // Each precision is read from the digits: going through the other would round twice.
    let (Ok(single), Ok(double)) = (digits.parse(), digits.parse()) else { return Err(malformed()) };
    let is_zero = digits.chars().take_while(|next| !matches!(next, 'e' | 'E')).all(|next| matches!(next, '0' | '.'));
    match written.split_once('.') {
        Some(("", _)) => Err(half_a_fraction(span, "before", format!("0{written}"))),
        Some((whole, rest)) if !rest.starts_with(|next: char| next.is_ascii_digit()) => {
            Err(half_a_fraction(span, "after", format!("{whole}.0{rest}")))
        }
        _ => Ok(ExprKind::Floating(Floating { single, double, suffix, is_zero })),
    }
}

pub(crate) fn too_large_for_long(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this number is too large for a `long`")
        .help(format!("the largest `long` is {}; for a `double`, add the suffix `d`", i64::MAX))
}

fn half_a_fraction(span: Span, side: &str, fixed: String) -> Box<Diagnostic> {
    Diagnostic::error(span, format!("a number needs a digit {side} its point")).respelt(span, &fixed).into()
}

pub(super) fn character(written: &str, span: Span) -> Result<u8> {
    let help = match text(written, span)?[..] {
        [byte] => return Ok(byte),
        [] => "the `char` of value zero is '\\0', and the empty text is \"\"".to_owned(),
        _ => format!("a text stands between double quotes: \"{}\"", &written[1..written.len() - 1]),
    };
    Err(Diagnostic::error(span, "a `char` holds exactly one byte").help(help).into())
}

/// The bytes between the quotes of `written`, which starts with one.
pub(crate) fn text(written: &str, span: Span) -> Result<Vec<u8>> {
    let source = written.as_bytes();
    let quote = source[0];
    let mut bytes = Vec::new();
    let mut at = 1;
    while let Some(&byte) = source.get(at) {
        if byte == quote {
            return Ok(bytes);
        }
        let (byte, length) = if byte == b'\\' { escape(written, at, span)? } else { (byte, 1) };
        bytes.push(byte);
        at += length;
    }
    let error = Diagnostic::error(span, format!("the closing {} is missing", char::from(quote)));
    Err(error.help("a literal ends on the line where it starts; a line break in it is written `\\n`").into())
}

/// The value and length of the escape at offset `at`.
fn escape(written: &str, at: usize, span: Span) -> Result<(u8, usize)> {
    let letter = written[at + 1..].chars().next();
    let value = match letter {
        Some('n') => Some((b'\n', 2)),
        Some('t') => Some((b'\t', 2)),
        Some('r') => Some((b'\r', 2)),
        Some('0') => Some((0, 2)),
        Some(itself @ ('\\' | '\'' | '"')) => Some((itself as u8, 2)),
        Some('x') => written
            .get(at + 2..at + 4)
            .filter(|digits| !digits.starts_with('+'))
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
            .map(|value| (value, 4)),
        _ => None,
    };
    value.ok_or_else(|| {
        let start = span.start + at as u32;
        let span = Span { start, end: start + 1 + letter.map_or(0, char::len_utf8) as u32, ..span };
        let help = r#"the escapes are \n \t \r \0 \\ \' \" and \x with two hexadecimal digits"#;
        Diagnostic::error(span, "unknown escape").help(help).into()
    })
}
