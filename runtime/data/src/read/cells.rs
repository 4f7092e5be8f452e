//! Cuts a table into cells as it streams by.

use std::borrow::Cow;
use std::io::BufRead;
use std::ops::Range;

use csv_core::ReadFieldResult;

use super::array::{LineWarning, ReadError};
use super::separator::Separator;

/// The longest cell, in bytes.
const MAX_CELL: usize = 1 << 16;

/// How much may be read without coming upon a number. It ends endless files, and bounds the cost of a wrong one.
const MAX_GAP: usize = 16 << 20;

/// What to do about a quote that was not meant to open a cell.
const ABOUT_QUOTE: &str = "delete the quote, or put its cell in quotes and write it twice";

/// A cell, without its quotes and the space around it.
pub struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub line: u64,
    pub ends_row: bool,
    pub is_quoted: bool,
    /// Whether it is only a gap between spaces or a blank line, and not even an empty cell.
    pub is_padding: bool,
    /// Whether its row starts with `# `, which is no part of the text, or declares the separator.
    pub is_comment: bool,
    /// The blank lines right above it, if it is the first cell of a row.
    pub blank_lines: Range<u64>,
}

/// The cells of a table. A row can hold millions, so they come one at a time.
pub struct Cells<R> {
    source: R,
    parser: csv_core::Reader,
    separator: Separator,
    text: Vec<u8>,
    line: u64,
    /// The line after the last row that was not blank.
    next_line: u64,
    after_return: bool,
    gap: usize,
    /// Whether the row is a comment, once it has a cell.
    is_comment: Option<bool>,
    /// The first about a cell that may hold rows.
    pub warning: Option<LineWarning>,
}

impl<R: BufRead> Cells<R> {
    pub fn new(source: R, separator: Separator) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator.byte()).build();
        let text = vec![0; MAX_CELL];
        Cells {
            source,
            parser,
            separator,
            text,
            line: 1,
            next_line: 1,
            after_return: false,
            gap: 0,
            is_comment: None,
            warning: None,
        }
    }

    /// Notes that the last cell or row held a number.
    pub fn found_number(&mut self) {
        self.gap = 0;
    }

    /// The blank lines after the last row, once all cells are read.
    pub fn last_blank_lines(&self) -> Range<u64> {
        self.next_line..self.line
    }

    pub fn next(&mut self) -> Result<Option<Cell<'_>>, ReadError> {
        let Some(Field { length, line, ends_row, is_quoted }) = self.read_field()? else { return Ok(None) };
        let is_spaced = self.separator == Separator::Spaces;
        let mut text = self.text[..length].trim_ascii();
        // These are left where a tab came before the quote.
        text = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")).unwrap_or(text);
        let is_first = self.is_comment.is_none();
        let is_marked = is_first && (text.starts_with(b"# ") || (is_spaced && text == b"#"));
        if is_marked {
            text = text[1..].trim_ascii();
        }
        let is_padding = text.is_empty() && !is_quoted && (is_spaced || (is_first && ends_row));
        let mut blank_lines = 0..0;
        if is_first && (is_marked || !is_padding) {
            self.is_comment = Some(is_marked || text.starts_with(b"sep="));
            blank_lines = self.next_line..line;
        }
        let is_comment = self.is_comment == Some(true);
        if self.is_comment.take_if(|_| ends_row).is_some() {
            self.next_line = self.line;
        }
        let text = match str::from_utf8(text) {
            Ok(text) => text.trim().into(),
            Err(_) => String::from_utf8_lossy(text),
        };
        Ok(Some(Cell { text, line, ends_row, is_quoted, is_padding, is_comment, blank_lines }))
    }

    fn read_field(&mut self) -> Result<Option<Field>, ReadError> {
        let (mut length, mut quotes, mut last_byte) = (0, 0, 0);
        // The first byte that is no line end or leading space, and its line.
        let mut start: Option<(u8, u64)> = None;
        let ends_row = loop {
            let input = self.source.fill_buf()?;
            // The parser would not see a quote that follows a space, so it never gets the spaces that lead a cell.
            let first = input.first().filter(|_| start.is_none());
            if first == Some(&b' ') && self.separator != Separator::Spaces && self.gap < MAX_GAP {
                self.source.consume(1);
                (self.gap, self.after_return) = (self.gap + 1, false);
                continue;
            }
            let input = if matches!(first, Some(b'\r' | b'\n')) { &input[..1] } else { input };
            let (result, read, written) = self.parser.read_field(input, &mut self.text[length..]);
            let line = start.map_or(self.line, |(_, line)| line);
            for &byte in &input[..read] {
                match byte {
                    0 => return Err(ReadError::at(self.line, "this is not a text file: it holds a zero byte")),
                    b'\r' | b'\n' => self.line += u64::from(byte == b'\r' || !self.after_return),
                    _ => _ = start.get_or_insert((byte, self.line)),
                }
                self.after_return = byte == b'\r';
                quotes += usize::from(byte == b'"');
                if !byte.is_ascii_whitespace() && byte != self.separator.byte() {
                    last_byte = byte;
                }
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
                    start.get_or_insert((b'\n', line));
                    break record_end;
                }
            };
            return Err(ReadError::at(line, cause));
        };

        // The parser accepts anything, so a stray quote would swallow the rows below it unseen.
        let (first_byte, line) = start.unwrap_or_default();
        let (is_quoted, text) = (first_byte == b'"', &self.text[..length]);
        let spans_lines = is_quoted && text.iter().any(|byte| matches!(byte, b'\r' | b'\n'));
        if (is_quoted && quotes == 1) || (spans_lines && (quotes % 2 == 1 || last_byte != b'"')) {
            return Err(ReadError::at(line, format!("a quote opens a cell, but none ends it; {ABOUT_QUOTE}")));
        }
        if spans_lines && text.contains(&self.separator.byte()) {
            let reading = "quotes join this line and those below into one row";
            self.warning.get_or_insert_with(|| (line, format!("{reading}; if they are several, {ABOUT_QUOTE}")));
        }
        Ok(Some(Field { length, line, ends_row, is_quoted }))
    }
}

/// What the parser has left in the buffer.
struct Field {
    length: usize,
    line: u64,
    ends_row: bool,
    is_quoted: bool,
}
