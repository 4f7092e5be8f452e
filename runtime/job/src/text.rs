//! Users' text in messages.

/// Why text is not what an option takes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct ParseError {
    text: String,
    expected: String,
}

impl ParseError {
    pub(crate) fn new(text: &str, expected: &str) -> ParseError {
        ParseError { text: excerpt(text), expected: expected.to_owned() }
    }

    pub(crate) fn not_among(text: &str, names: &[&str]) -> ParseError {
        let (last, others) = names.split_last().unwrap_or((&"", &[]));
        ParseError::new(text, &format!("one of {} and {last}", others.join(", ")))
    }
}

/// The start of a text, with its control codes escaped.
pub fn excerpt(text: &str) -> String {
    let mut characters = text.chars();
    let mut shown: String = characters.by_ref().take(60).flat_map(char::escape_debug).collect();
    shown.extend(characters.next().map(|_| '…'));
    shown
}

/// A user's text as a message shows it: in backticks, short, and without control codes.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 60;
    let mut shown = String::from("`");
    for (index, character) in String::from_utf8_lossy(text.as_ref()).chars().take(LONGEST + 1).enumerate() {
        match character {
            _ if index == LONGEST => shown.push('…'),
            _ if character.is_control() => shown.extend(character.escape_debug()),
            _ => shown.push(character),
        }
    }
    shown + "`"
}

/// Finds the choice with this name, in any letter case.
pub(crate) fn choose<T: Copy>(text: &str, choices: &[T], name: fn(T) -> &'static str) -> Result<T, ParseError> {
    let found = choices.iter().copied().find(|&choice| name(choice).eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| ParseError::not_among(text, &choices.iter().copied().map(name).collect::<Vec<_>>()))
}
