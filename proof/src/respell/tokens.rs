//! Cuts a correct program into tokens, without the front end's help.

const PAIRS: &[&str] =
    &[":=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "++", "--", "->", ">>", "<<", "&&", "||", "<=", ">="];

pub(super) struct Token<'a> {
    /// The white space and comments before it.
    pub gap: String,
    pub text: &'a str,
}

impl Token<'_> {
    /// Whether it is a name, a keyword or a literal.
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first| is_in_word(first) || first == '"' || first == '\'')
    }

    pub fn ends_operand(&self) -> bool {
        matches!(self.text, ")" | "]" | "}") || self.is_word() && !self.text.eq_ignore_ascii_case("return")
    }
}

/// The last token is empty, and has the gap at the end of the text.
pub(super) fn split(mut rest: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    loop {
        let (gap, after) = rest.split_at(gap_length(rest));
        let (text, after) = after.split_at(token_length(after));
        tokens.push(Token { gap: gap.to_owned(), text });
        if text.is_empty() {
            return tokens;
        }
        rest = after;
    }
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn gap_length(text: &str) -> usize {
    let mut rest = text.trim_start();
    while let Some(end) = [("//", "\n"), ("/*", "*/")].iter().find(|(start, _)| rest.starts_with(start)) {
        rest = rest[2..].split_once(end.1).map_or("", |(_, after)| after).trim_start();
    }
    text.len() - rest.len()
}

fn token_length(text: &str) -> usize {
    let Some(first) = text.chars().next() else { return 0 };
    let mut later = text.char_indices().skip(1);
    let end = match first {
        '"' | '\'' => {
            let mut escaped = false;
            let closes = |&(_, next): &(usize, char)| {
                let closes = next == first && !escaped;
                escaped = next == '\\' && !escaped;
                closes
            };
            later.find(closes).map(|(at, _)| at + 1)
        }
        '0'..='9' => {
            let is_decimal = !text.starts_with("0x") && !text.starts_with("0X");
            let signs_exponent = |at, next| is_decimal && matches!(next, '+' | '-') && text[..at].ends_with(['e', 'E']);
            later.find(|&(at, next)| !is_in_word(next) && next != '.' && !signs_exponent(at, next)).map(|(at, _)| at)
        }
        _ if is_in_word(first) => text.find(|next| !is_in_word(next)),
        _ if PAIRS.iter().any(|pair| text.starts_with(pair)) => Some(2),
        _ => Some(first.len_utf8()),
    };
    end.unwrap_or(text.len())
}
