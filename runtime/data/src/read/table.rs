//! Reads a table of numbers by row, as people type it or spreadsheets save it.

use std::io::BufRead;
use std::ops::Range;

use cmm_job::quoted;
use cmm_vm::Scalar;

use super::array::{LineWarning, LoadedArray, ReadError};
use super::cells::{Cell, Cells};
use super::grid::{Grid, RowLengths};
use super::missing::{Missing, is_missing};
use super::notation::{is_number, is_word};
use super::separator::Separator;
use super::values::{ABOUT_MARKS, Values, short_row, skipped};

/// A row of more bytes is not one number.
const LONGEST_NUMBER: usize = 64;

const ABOUT_TITLE: &str = "if the row is a title, start it with `# `";
const ABOUT_COLUMN: &str = "to read one column, name it: @FILE:COLUMN";

/// Reads the table from `source`.
pub fn read(
    source: impl BufRead,
    separator: Separator,
    scalar: Scalar,
    missing: Missing,
) -> Result<LoadedArray, ReadError> {
    let mut cells = Cells::new(source, separator);
    let mut table = Table::new(separator, scalar, missing);
    let mut row = Row::default();
    while let Some(cell) = cells.next()? {
        table.add_blank_lines(cell.blank_lines.clone());
        row.is_indented |= cell.is_padding && row.cells == 0;
        let is_value = !cell.is_comment && !cell.is_padding && table.add_cell(&mut row, &cell)?;
        if cell.ends_row {
            table.end_row(std::mem::take(&mut row))?;
        }
        if is_value {
            cells.found_number();
        }
    }
    table.add_blank_lines(cells.last_blank_lines());
    table.finish(cells.warning)
}

#[derive(Default)]
struct Row {
    line: u64,
    cells: usize,
    /// The columns from the first cell that is not empty to the last.
    filled: Range<usize>,
    /// How many of those have given a value.
    collected: usize,
    /// Its first mark of a missing value, if those are read.
    missing: Option<String>,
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
    lengths: RowLengths,
    /// Where the rows have their values, if missing ones are read.
    grid: Option<Grid>,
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
    fn new(separator: Separator, scalar: Scalar, missing: Missing) -> Table {
        Table {
            separator,
            values: Values::new(separator, scalar, missing),
            lengths: RowLengths::default(),
            grid: (missing == Missing::Nan).then(Grid::default),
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

    fn add_blank_lines(&mut self, lines: Range<u64>) {
        if let Some(grid) = &mut self.grid {
            grid.add_blank_lines(lines);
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
        row.filled = if row.filled.is_empty() { column } else { row.filled.start }..column + 1;
        // Its value waits for the rest of the row, as a header may have a name such as `NA`.
        if self.values.reads_missing() && is_missing(text) {
            row.missing.get_or_insert_with(|| text.to_owned());
            return Ok(false);
        }
        if self.values.is_empty() && !is_number(text) {
            row.text.get_or_insert_with(|| text.to_owned());
            row.has_word |= is_word(text);
            return Ok(false);
        }
        if let Some(word) = row.text.as_deref().or((self.first.is_none() && !is_number(text)).then_some(text)) {
            return Err(self.no_number(row.line, word));
        }
        self.collect_missing(row, column)?;
        self.values.push(text, row.line)?;
        row.collected += 1;
        if self.may_be_one_column {
            row.joined.extend((column > 0).then_some(char::from(self.separator.byte())));
            row.joined += text;
            row.has_leading_zero |= column > 0 && matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
            self.may_be_one_column = row.joined.len() <= LONGEST_NUMBER;
        }
        Ok(true)
    }

    /// Gives a value to each cell before the column `end` that has been passed over.
    fn collect_missing(&mut self, row: &mut Row, end: usize) -> Result<(), ReadError> {
        for column in row.filled.start + row.collected..end {
            match &row.missing {
                Some(mark) => self.values.push(mark, row.line)?,
                None => self.values.push_empty(row.line, column)?,
            };
            row.collected += 1;
        }
        Ok(())
    }

    /// About a cell above or in the first row of numbers, which may well be a title or hold dates and names.
    fn no_number(&self, line: u64, text: &str) -> ReadError {
        let advice = match text {
            _ if is_missing(text) => format!("{}, or {ABOUT_TITLE}", self.values.advice()),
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
                self.grid = self.grid.take().map(|_| Grid::default());
                (self.header, self.stray) = (Row { filled, ..row }, None);
            }
            Some(_) => _ = self.stray.get_or_insert(row),
            None if row.cells == 0 => {}
            None if self.grid.is_some() => self.end_row_with_gaps(row)?,
            // `""` is how a table of one column tells a missing value from a blank row.
            None if row.cells == 1 && self.separator == Separator::None && row.filled.is_empty() => {
                return Err(self.values.empty_cell(row.line, 0));
            }
            None if row.filled.is_empty() => self.values.skip_empty_row(row.line),
            None => {
                self.refuse_stray()?;
                self.check_index(&row)?;
                self.check_columns(&row)?;
                self.lengths.add(row.line, 1, row.filled.len());
                self.note_cut_number(&row);
                self.first.get_or_insert(row);
            }
        }
        Ok(())
    }

    /// Ends a row of values, which may all be missing. Its columns are checked once all rows are known.
    fn end_row_with_gaps(&mut self, mut row: Row) -> Result<(), ReadError> {
        if let Some(grid) = &mut self.grid {
            grid.add_row(row.line, row.cells, row.filled.clone());
        }
        // A gap beside a separator shows that it is one.
        self.may_be_one_column &= row.cells == 1 || (row.missing.is_none() && row.filled.len() == row.cells);
        let end = row.filled.end;
        if end > 0 {
            self.refuse_stray()?;
            self.check_index(&row)?;
            if self.values.is_empty() && self.header.text.is_some() && row.missing.as_deref() == Some("-") {
                self.values.note_dashes(row.line);
            }
            self.collect_missing(&mut row, end)?;
            self.note_cut_number(&row);
            self.first.get_or_insert(row);
        }
        Ok(())
    }

    /// Puts NaN into the empty cells at the ends of rows, unless they are a margin beside the whole table.
    fn fill_gaps(&mut self, grid: Grid) -> Result<RowLengths, ReadError> {
        let start = grid.filled().map(|(_, filled)| filled.start).min().unwrap_or(0);
        let used = start..grid.filled().map(|(_, filled)| filled.end).max().unwrap_or(1);
        let first = self.first.as_ref().filter(|_| self.separator == Separator::Spaces);
        if !self.is_header_of(first.map_or(&used, |first| &first.filled)) {
            return grid.fill(&mut self.values, used, false);
        }
        grid.filled().try_for_each(|(line, filled)| self.check_names(line, filled))?;
        grid.fill(&mut self.values, self.header.filled.clone(), true)
    }

    fn refuse_stray(&self) -> Result<(), ReadError> {
        let Some(Row { line, text: Some(text), .. }) = &self.stray else { return Ok(()) };
        Err(self.no_number(*line, text))
    }

    /// Tells a margin of empty columns beside the table from values that are missing in it.
    fn check_columns(&mut self, row: &Row) -> Result<(), ReadError> {
        let Range { start, end } = row.filled;
        let first = self.first.as_ref().unwrap_or(row);
        let has_header = self.is_header_of(&first.filled);
        let model = if has_header { &self.header } else { first };
        if has_header {
            self.check_names(row.line, &row.filled)?;
        }
        if has_header && end < model.filled.end && self.separator == Separator::Spaces {
            let cause = format!("this row is shorter than the header in line {}", model.line);
            return Err(ReadError::at(
                row.line,
                format!("{cause}; fill it in, or if that is a title, start it with `# `"),
            ));
        }
        if has_header && row.cells < model.filled.end {
            return Err(short_row(row.line, row.cells));
        }
        if has_header && end < model.filled.end {
            return Err(self.values.empty_cell(row.line, end));
        }
        if start != model.filled.start {
            let line = if start < model.filled.start { model.line } else { row.line };
            return Err(self.values.empty_cell(line, start.min(model.filled.start)));
        }
        self.right = self.right.max(end).max(model.filled.end);
        if end < row.cells && self.trailing.is_none_or(|(column, _)| end < column) {
            self.trailing = Some((end, row.line));
        }
        match self.trailing {
            Some((column, line)) if column < self.right => Err(self.values.empty_cell(line, column)),
            _ => Ok(()),
        }
    }

    /// Whether the last row of words names these columns of values.
    fn is_header_of(&self, values: &Range<usize>) -> bool {
        let names = &self.header.filled;
        // One cell may be a title unless it is above the last column, and so may words that do not match the columns.
        match self.separator {
            Separator::Spaces => names.len() > 1 && names.len() == values.len(),
            _ => names.len() > 1 || (names.start > values.start && names.end == values.end),
        }
    }

    fn check_names(&self, line: u64, values: &Range<usize>) -> Result<(), ReadError> {
        match &self.header.filled {
            names if values.start < names.start => Err(self.no_name(line, values.start + 1)),
            names if values.end > names.end => Err(self.no_name(line, values.end)),
            _ => Ok(()),
        }
    }

    fn check_index(&self, row: &Row) -> Result<(), ReadError> {
        let has_index = self.first.is_none() && self.header.text.is_some() && self.has_index(row);
        if has_index { Err(self.no_name(row.line, 1)) } else { Ok(()) }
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

    fn finish(mut self, about_quotes: Option<LineWarning>) -> Result<LoadedArray, ReadError> {
        self.refuse_stray()?;
        if let Some(grid) = self.grid.take() {
            self.lengths = self.fill_gaps(grid)?;
        }
        if let Some(text) = self.header.text.filter(|_| self.values.is_empty()) {
            let cause = format!("{} is not a number, and no row holds one", quoted(text));
            return Err(ReadError::at(self.header.line, cause));
        }
        if let Some((line, row)) = self.cut.filter(|_| self.may_be_one_column && self.is_odd) {
            let advice = format!("if it is one number, {ABOUT_MARKS} `.`; if several, put `;` between them");
            return Err(ReadError::at(line, format!("{} is ambiguous: {advice}", quoted(row))));
        }
        Ok(LoadedArray { shape: self.lengths.shape(), ..self.values.finish([self.about_header, about_quotes])? })
    }
}
