//! Reads a table of numbers by row, as people type it or spreadsheets save it.

use std::io::BufRead;
use std::ops::Range;

use cmm_job::quoted;
use cmm_vm::Scalar;

use super::array::{LineWarning, LoadedArray, ReadError};
use super::cells::{Cell, Cells};
use super::notation::{is_missing, is_number, is_word};
use super::separator::Separator;
use super::values::{ABOUT_MARKS, Values, empty_cell, skipped};

/// A row of more bytes is not one number.
const LONGEST_NUMBER: usize = 64;

const ABOUT_TITLE: &str = "if the row is a title, start it with `# `";
const ABOUT_COLUMN: &str = "to read one column, name it: @FILE:COLUMN";

/// Reads the table from `source`.
pub fn read(source: impl BufRead, separator: Separator, scalar: Scalar) -> Result<LoadedArray, ReadError> {
    let mut cells = Cells::new(source, separator);
    let mut table = Table::new(separator, scalar);
    let mut row = Row::default();
    while let Some(cell) = cells.next()? {
        row.is_indented |= cell.is_padding && row.cells == 0;
        let is_value = !cell.is_comment && !cell.is_padding && table.add_cell(&mut row, &cell)?;
        if cell.ends_row {
            table.end_row(std::mem::take(&mut row))?;
        }
        if is_value {
            cells.found_number();
        }
    }
    table.finish(cells.warning)
}

#[derive(Default)]
struct Row {
    line: u64,
    cells: usize,
    /// The columns from the first cell that is not empty to the last.
    filled: Range<usize>,
    /// Its first cell that is no number. Only rows above the numbers have one.
    text: Option<String>,
    has_word: bool,
    /// Its cells with their separators, as long as it may be one number that these have cut apart.
    joined: String,
    has_leading_zero: bool,
    is_indented: bool,
    /// Whether its first cell and its last are in quotes.
    is_quoted: (bool, bool),
}

impl Row {
    fn is_underline(&self) -> bool {
        self.text.as_deref().is_some_and(|text| text.len() > 1 && text.trim_matches(['-', '=', '_']).is_empty())
    }
}

struct Table {
    separator: Separator,
    values: Values,
    /// The last row above the numbers that has a word, and the first one after it that has none.
    header: Row,
    stray: Option<Row>,
    about_header: Option<LineWarning>,
    has_names: bool,
    /// The first row of numbers, and the end of the widest.
    first: Option<Row>,
    right: usize,
    /// The column and line of the leftmost empty cell that follows a row's numbers.
    trailing: Option<(usize, u64)>,
    /// Whether every row so far could be one number, such as `1,5` or `1 234`.
    may_be_one_column: bool,
    /// The first such row of several cells, and whether any row makes little sense as cells.
    cut: Option<(u64, String)>,
    is_odd: bool,
}

impl Table {
    fn new(separator: Separator, scalar: Scalar) -> Table {
        Table {
            separator,
            values: Values::new(separator, scalar),
            header: Row::default(),
            stray: None,
            about_header: None,
            has_names: false,
            first: None,
            right: 0,
            trailing: None,
            may_be_one_column: matches!(separator, Separator::Comma | Separator::Spaces),
            cut: None,
            is_odd: false,
        }
    }

    /// Says whether the cell was a value.
    fn add_cell(&mut self, row: &mut Row, cell: &Cell<'_>) -> Result<bool, ReadError> {
        let (text, column) = (&*cell.text, row.cells);
        (row.line, row.cells) = (cell.line, column + 1);
        if text.is_empty() {
            return Ok(false);
        }
        row.is_quoted = (if column == 0 { cell.is_quoted } else { row.is_quoted.0 }, cell.is_quoted);
        let before = row.filled.clone();
        row.filled = if before.is_empty() { column } else { before.start }..column + 1;
        if self.values.is_empty() && !is_number(text) {
            row.text.get_or_insert_with(|| text.to_owned());
            row.has_word |= is_word(text);
            return Ok(false);
        }
        if let Some(word) = row.text.as_deref().or((self.first.is_none() && !is_number(text)).then_some(text)) {
            return Err(self.no_number(row.line, word));
        }
        if !before.is_empty() && before.end < column {
            return Err(empty_cell(row.line, before.end));
        }
        self.values.push(text, row.line)?;
        if self.may_be_one_column {
            row.joined.extend((column > 0).then_some(char::from(self.separator.byte())));
            row.joined += text;
            row.has_leading_zero |= column > 0 && matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
            self.may_be_one_column = row.joined.len() <= LONGEST_NUMBER;
        }
        Ok(true)
    }

    /// About a cell above or in the first row of numbers, which may well be a title or hold dates and names.
    fn no_number(&self, line: u64, text: &str) -> ReadError {
        let advice = match text {
            _ if is_missing(text) => format!("write NaN for a missing value, or {ABOUT_TITLE}"),
            _ if self.has_names => ABOUT_COLUMN.to_owned(),
            _ => ABOUT_TITLE.to_owned(),
        };
        ReadError::at(line, format!("{} is not a number; {advice}", quoted(text)))
    }

    fn end_row(&mut self, row: Row) -> Result<(), ReadError> {
        match &row.text {
            Some(text) if row.has_word => {
                let names = &self.header.filled;
                let is_under_names = names.start <= row.filled.start && row.filled.end <= names.end;
                let follows = row.filled == *names && row.line == self.header.line + 1;
                if is_under_names && self.stray.as_ref().is_some_and(|stray| !stray.is_underline()) {
                    self.refuse_stray()?;
                }
                let is_second = follows || (is_under_names && self.has_names);
                // A row of units may leave the first columns empty.
                let filled = if is_second && row.filled.end == names.end { names.clone() } else { row.filled.clone() };
                self.about_header = is_second.then(|| skipped(row.line, text));
                self.has_names |= row.filled.len() > 1 && self.separator != Separator::Spaces;
                self.values.forget_empty_rows();
                (self.header, self.stray) = (Row { filled, ..row }, None);
            }
            Some(_) => _ = self.stray.get_or_insert(row),
            None if row.cells == 0 => {}
            // `""` is how a table of one column tells a missing value from a blank row.
            None if row.cells == 1 && self.separator == Separator::None && row.filled.is_empty() => {
                return Err(empty_cell(row.line, 0));
            }
            None if row.filled.is_empty() => self.values.skip_empty_row(row.line),
            None => {
                self.refuse_stray()?;
                self.check_columns(&row)?;
                self.note_cut_number(&row);
                self.first.get_or_insert(row);
            }
        }
        Ok(())
    }

    fn refuse_stray(&self) -> Result<(), ReadError> {
        let Some(Row { line, text: Some(text), .. }) = &self.stray else { return Ok(()) };
        Err(self.no_number(*line, text))
    }

    /// Tells a margin of empty columns beside the table from values that are missing in it.
    fn check_columns(&mut self, row: &Row) -> Result<(), ReadError> {
        let Range { start, end } = row.filled;
        if self.first.is_none() && self.header.text.is_some() && self.has_index(row) {
            return Err(self.no_name(row.line, 1));
        }
        let (names, first) = (&self.header.filled, self.first.as_ref().unwrap_or(row));
        // One cell may be a title unless it is above the last column, and so may words that do not match the columns.
        let has_header = match self.separator {
            Separator::Spaces => names.len() > 1 && names.len() == first.filled.len(),
            _ => names.len() > 1 || (names.start > first.filled.start && names.end == first.filled.end),
        };
        let model = if has_header { &self.header } else { first };
        if has_header && (start < model.filled.start || end > model.filled.end) {
            return Err(self.no_name(row.line, if start < model.filled.start { start + 1 } else { end }));
        }
        if has_header && end < model.filled.end && self.separator == Separator::Spaces {
            let cause = format!("this row is shorter than the header in line {}", model.line);
            return Err(ReadError::at(
                row.line,
                format!("{cause}; fill it in, or if that is a title, start it with `# `"),
            ));
        }
        if has_header && end < model.filled.end {
            return Err(empty_cell(row.line, end));
        }
        if start != model.filled.start {
            let line = if start < model.filled.start { model.line } else { row.line };
            return Err(empty_cell(line, start.min(model.filled.start)));
        }
        self.right = self.right.max(end).max(model.filled.end);
        if end < row.cells && self.trailing.is_none_or(|(column, _)| end < column) {
            self.trailing = Some((end, row.line));
        }
        match self.trailing {
            Some((column, line)) if column < self.right => Err(empty_cell(line, column)),
            _ => Ok(()),
        }
    }

    fn no_name(&self, line: u64, column: usize) -> ReadError {
        let cause = format!("the header in line {} has no name for column {column}", self.header.line);
        let advice = "if that holds values too, start the header with `# `";
        ReadError::at(line, format!("{cause}; {ABOUT_COLUMN}, or {advice}"))
    }

    /// Whether a first row starts with an index for which the header leaves no cell. R puts that index in quotes, and
    /// pandas, between spaces, indents the header past it.
    fn has_index(&self, row: &Row) -> bool {
        let is_marked = row.is_quoted == (true, false) && self.header.is_quoted.0;
        (is_marked || (self.header.is_indented && !row.is_indented)) && self.header.filled.len() + 1 == row.filled.len()
    }

    fn note_cut_number(&mut self, row: &Row) {
        let has_header = self.header.filled.len() > 1 && self.separator == Separator::Comma;
        let is_single = row.filled.len() == 1;
        self.may_be_one_column = self.may_be_one_column && !has_header && (is_single || is_number(&row.joined));
        if self.may_be_one_column && !is_single {
            self.cut.get_or_insert_with(|| (row.line, row.joined.clone()));
        }
        self.is_odd |= is_single || self.header.filled.len() == 1 || row.has_leading_zero;
    }

    fn finish(self, about_quotes: Option<LineWarning>) -> Result<LoadedArray, ReadError> {
        self.refuse_stray()?;
        if let Some(text) = self.header.text.filter(|_| self.values.is_empty()) {
            let cause = format!("{} is not a number, and no row holds one", quoted(text));
            return Err(ReadError::at(self.header.line, cause));
        }
        if let Some((line, row)) = self.cut.filter(|_| self.may_be_one_column && self.is_odd) {
            let advice = format!("if it is one number, {ABOUT_MARKS} `.`; if several, put `;` between them");
            return Err(ReadError::at(line, format!("{} is ambiguous: {advice}", quoted(row))));
        }
        self.values.finish([self.about_header, about_quotes])
    }
}
