//! Finds a table's separator, and cuts the table into cells as it streams by.

use std::io::BufRead;

use csv_core::ReadFieldResult;

use super::array::ReadError;

/// The longest cell, in bytes.
const MAX_CELL: usize = 1 << 16;

/// How much may be read without coming upon a number. It ends endless files, and bounds the cost of a wrong one.
const MAX_GAP: usize = 16 << 20;

/// What stands between the cells of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Separator {
    /// There is one column.
    None,
    /// Any number of spaces.
    Spaces,
    Comma,
    Bar,
    Tab,
    Semicolon,
}

impl Separator {
    /// Decides from the start of a table. Titles may hold any punctuation, so rows of nothing but numbers decide if
    /// there are any, and else the last row does.
    pub fn of_table(start: &[u8]) -> Separator {
        let start = String::from_utf8_lossy(start);
        let rows = || start.split(['\n', '\r']).map(str::trim).filter(|row| !row.is_empty());
        let is_numeric = |row: &&str| {
            let mut words = row.split([',', ';', '|', '\t', ' ', '"']).filter(|word| !word.is_empty()).peekable();
            words.peek().is_some() && words.all(super::notation::resembles_number)
        };
        // Excel reads and writes this first line.
        let declared = rows().next().and_then(|row| row.trim_matches('"').strip_prefix("sep=")).map(Separator::of_row);
        declared
            .filter(|separator| *separator != Separator::None)
            .or_else(|| start.split(['\n', '\r']).filter(is_numeric).map(Separator::of_row).max())
            .unwrap_or_else(|| rows().next_back().map_or(Separator::None, Separator::of_row))
    }

    fn of_row(row: &str) -> Separator {
        let unquoted = || row.split('"').step_by(2);
        let has = |mark: char| unquoted().any(|part| part.contains(mark));
        match () {
            () if has(';') => Separator::Semicolon,
            () if has('\t') && !row.contains(",\t") => Separator::Tab,
            () if has('|') => Separator::Bar,
            () if has(',') => Separator::Comma,
            () if row.trim().split('"').step_by(2).any(|part| part.contains(' ')) => Separator::Spaces,
            () => Separator::None,
        }
    }

    fn byte(self) -> u8 {
        match self {
            // No text holds this byte.
            Separator::None => 0,
            Separator::Spaces => b' ',
            Separator::Comma => b',',
            Separator::Bar => b'|',
            Separator::Tab => b'\t',
            Separator::Semicolon => b';',
        }
    }
}

/// A cell, without its quotes and the space around it.
pub struct Cell<'a> {
    pub text: &'a [u8],
    pub line: u64,
    pub ends_row: bool,
}

/// The cells of a table. A row can hold millions, so they come one at a time.
pub struct Cells<R> {
    source: R,
    parser: csv_core::Reader,
    text: Vec<u8>,
    line: u64,
    after_return: bool,
    gap: usize,
}

impl<R: BufRead> Cells<R> {
    pub fn new(source: R, separator: Separator) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(separator.byte()).build();
        Cells { source, parser, text: vec![0; MAX_CELL], line: 1, after_return: false, gap: 0 }
    }

    /// Notes that the last cell was a number.
    pub fn found_number(&mut self) {
        self.gap = 0;
    }

    pub fn next(&mut self) -> Result<Option<Cell<'_>>, ReadError> {
        let mut length = 0;
        loop {
            let input = self.source.fill_buf()?;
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
                    // The parser leaves quotes that follow a space.
                    let text = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")).unwrap_or(text);
                    return Ok(Some(Cell { text, line, ends_row: record_end }));
                }
            };
            return Err(ReadError::Line { line, cause });
        }
    }
}
