//! Cuts a table into cells as it streams by.

use std::borrow::Cow;
use std::io::BufRead;

use csv_core::ReadFieldResult;

use super::array::{Doubt, ReadError};
use super::quotes::Quotes;
use super::separator::Separator;

/// The longest cell, in bytes.
const MAX_CELL: usize = 1 << 16;

/// How much may be read without coming upon a number. It ends endless files, and bounds the cost of a wrong one.
const MAX_GAP: usize = 16 << 20;

/// A cell, without its quotes and the space around it.
pub struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub line: u64,
    pub ends_row: bool,
    /// An empty cell in quotes is how a table of one column tells a missing value from a blank row.
    pub has_quotes: bool,
}

/// The cells of a table. A row can hold millions, so they come one at a time.
pub struct Cells<R> {
    source: R,
    parser: csv_core::Reader,
    separator: Separator,
    text: Vec<u8>,
    line: u64,
    after_return: bool,
    gap: usize,
    /// The first about a cell that may hold rows.
    doubt: Option<Doubt>,
}

impl<R: BufRead> Cells<R> {
    pub fn new(source: R, separator: Separator) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator.byte()).build();
        let text = vec![0; MAX_CELL];
        Cells { source, parser, separator, text, line: 1, after_return: false, gap: 0, doubt: None }
    }

    pub fn doubt(self) -> Option<Doubt> {
        self.doubt
    }

    /// Notes that the last cell was a number.
    pub fn found_number(&mut self) {
        self.gap = 0;
    }

    pub fn next(&mut self) -> Result<Option<Cell<'_>>, ReadError> {
        let (mut length, mut has_quotes) = (0, false);
        let mut quotes = Quotes::default();
        loop {
            let input = self.source.fill_buf()?;
            // The parser would not see a quote that follows a space, so it never gets the spaces that lead a cell.
            let first = input.first().filter(|_| quotes.is_before_cell());
            if first == Some(&b' ') && self.separator != Separator::Spaces && self.gap < MAX_GAP {
                self.source.consume(1);
                (self.gap, self.after_return) = (self.gap + 1, false);
                continue;
            }
            let input = if matches!(first, Some(b'\r' | b'\n')) { &input[..1] } else { input };
            let (result, read, written) = self.parser.read_field(input, &mut self.text[length..]);
            let mut line = self.line;
            for &byte in &input[..read] {
                line = self.line;
                if byte == 0 {
                    return Err(ReadError::Line {
                        line,
                        cause: "this is not a text file: it holds a zero byte".into(),
                    });
                }
                self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
                self.after_return = byte == b'\r';
                has_quotes |= byte == b'"';
                quotes.add(byte, line, self.separator);
            }
            self.source.consume(read);
            self.gap += read;
            length += written;
            let cause = match result {
                _ if self.gap > MAX_GAP => format!("there has been no number for {} MiB", MAX_GAP >> 20),
                ReadFieldResult::InputEmpty => continue,
                ReadFieldResult::OutputFull => format!("a cell is longer than {MAX_CELL} bytes; is a quote left open?"),
                ReadFieldResult::End => return Ok(None),
                ReadFieldResult::Field { record_end } => {
                    if has_quotes && let Some(doubt) = quotes.finish()? {
                        self.doubt.get_or_insert(doubt);
                    }
                    let text = self.text[..length].trim_ascii();
                    // These are left where a tab came before the quote.
                    let text = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")).unwrap_or(text);
                    let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::from);
                    return Ok(Some(Cell { text, line, ends_row: record_end, has_quotes }));
                }
            };
            return Err(ReadError::Line { line: quotes.open_since().unwrap_or(line), cause });
        }
    }
}
