//! Cuts a table into cells as it streams by.

use std::borrow::Cow;
use std::io::BufRead;

use csv_core::ReadFieldResult;

use super::array::ReadError;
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
    skips_spaces: bool,
    text: Vec<u8>,
    line: u64,
    after_return: bool,
    gap: usize,
}

impl<R: BufRead> Cells<R> {
    pub fn new(source: R, separator: Separator) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator.byte()).build();
        let skips_spaces = separator != Separator::Spaces;
        Cells { source, parser, skips_spaces, text: vec![0; MAX_CELL], line: 1, after_return: false, gap: 0 }
    }

    /// Notes that the last cell was a number.
    pub fn found_number(&mut self) {
        self.gap = 0;
    }

    pub fn next(&mut self) -> Result<Option<Cell<'_>>, ReadError> {
        let (mut length, mut has_quotes) = (0, false);
        let mut is_leading = self.skips_spaces;
        loop {
            let input = self.source.fill_buf()?;
            // The parser would not see a quote that follows a space.
            is_leading &= input.first() == Some(&b' ');
            let (result, read, written) = match is_leading {
                true => (ReadFieldResult::InputEmpty, 1, 0),
                false => self.parser.read_field(input, &mut self.text[length..]),
            };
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
                    let text = self.text[..length].trim_ascii();
                    // These are left where tabs or a line break came before the space.
                    let text = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")).unwrap_or(text);
                    let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::from);
                    return Ok(Some(Cell { text, line, ends_row: record_end, has_quotes }));
                }
            };
            return Err(ReadError::Line { line, cause });
        }
    }
}
