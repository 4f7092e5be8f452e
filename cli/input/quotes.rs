//! Follows a cell's quotes. The CSV parser accepts anything, so a stray quote would swallow the rows below it unseen.

use super::array::{Doubt, ReadError};
use super::separator::Separator;

/// What to do about a quote that was not meant to open a cell.
const ADVICE: &str = "delete the quote, or put its cell in quotes and write it twice";

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Only line ends and spaces that are skipped have come.
    #[default]
    Start,
    /// The cell does not start with a quote, so those inside it are text.
    Bare,
    Open,
    /// After a quote that closes the cell, unless another follows.
    Closed,
    /// After the closing quote and spaces.
    Padded,
    /// Text has followed the closing quote.
    Trailed,
}

/// The quotes of one cell.
#[derive(Default)]
pub struct Quotes {
    state: State,
    /// The lines of the opening quote, and of the last byte inside the quotes.
    first_line: u64,
    last_line: u64,
    holds_separator: bool,
}

impl Quotes {
    /// Takes the next byte that the parser has read, which stands on `line`.
    #[inline]
    pub fn add(&mut self, byte: u8, line: u64, separator: Separator) {
        self.state = match (self.state, byte) {
            (State::Bare | State::Trailed, _) => return,
            (State::Start, b'"') => {
                (self.first_line, self.last_line) = (line, line);
                State::Open
            }
            (State::Open, _) => {
                self.last_line = line;
                self.holds_separator |= byte == separator.byte();
                if byte == b'"' { State::Closed } else { State::Open }
            }
            (_, b'\r' | b'\n') => return,
            (State::Start, _) => State::Bare,
            (State::Closed, b'"') => State::Open,
            _ if byte == separator.byte() => return,
            (_, b' ' | b'\t') => State::Padded,
            _ => State::Trailed,
        };
    }

    pub fn is_before_cell(&self) -> bool {
        self.state == State::Start
    }

    /// The line of the quote that is still open.
    pub fn open_since(&self) -> Option<u64> {
        (self.state == State::Open).then_some(self.first_line)
    }

    /// Judges a cell that has ended.
    pub fn finish(&self) -> Result<Option<Doubt>, ReadError> {
        let Quotes { state, first_line: line, last_line, holds_separator } = *self;
        let cause = match state {
            State::Open => format!("a quote opens a cell and is never closed; {ADVICE}"),
            _ if line == last_line => return Ok(None),
            State::Trailed => {
                format!("a quote opens a cell, and the next is in the middle of one, on line {last_line}; {ADVICE}")
            }
            _ if holds_separator => {
                let reading = format!("lines {line} to {last_line} are read as one row, since quotes join them");
                return Ok(Some((line, format!("{reading}; if they are several, {ADVICE}"))));
            }
            _ => return Ok(None),
        };
        Err(ReadError::Line { line, cause })
    }
}
