//! Reads one column of a table, by its name in the header. The other columns may hold anything.

use std::io::BufRead;
use std::ops::Range;

use cmm_job::quoted;
use cmm_vm::Scalar;

use super::array::{LoadedArray, ReadError, listed};
use super::cells::Cells;
use super::date::{Dates, is_date};
use super::missing::{Missing, is_missing};
use super::notation::{is_number, is_unit, is_word};
use super::separator::Separator;
use super::totals::Totals;
use super::values::{Values, short_row, skipped};

/// The header is looked for in this many rows.
const SEARCHED_ROWS: usize = 1000;

/// Reads the column `name` from `source`.
pub fn read(
    source: impl BufRead,
    separator: Separator,
    name: &str,
    scalar: Scalar,
    missing: Missing,
) -> Result<LoadedArray, ReadError> {
    let (mut cells, mut row) = (Cells::new(source, separator), Row::default());
    let (header, passed) = find_header(&mut cells, &mut row, name, separator, missing)?;
    let between: Vec<_> = passed.iter().filter(|row| !header.is_comment(row, separator, missing)).collect();
    // pandas ends a header of several rows with one that names only the index. Above dates, that can be no value's row.
    let is_dated = row.cell(0).starts_with(char::is_numeric) && !is_number(row.cell(0));
    let is_certain = is_dated
        && between.last().is_some_and(|last| last.extent() == 1)
        && between.iter().all(|above| header.is_unlike_values(above, &row));
    let is_heading =
        |above: &Row| is_certain || (is_unit(above.cell(header.column)) && header.is_unlike_values(above, &row));
    let heading = between.iter().find(|above| is_heading(above)).filter(|_| !is_certain);
    let about_header = heading.map(|row| skipped(row.line, row.first_filled()));

    // Reading another column would skip such a row, and the two would no longer match.
    let is_doubtful = |above: &Row| header.has_gap(above, missing) && header.is_unlike_values(above, &row);
    if let Some(row) = between.iter().find(|above| !is_heading(above) && is_doubtful(above)) {
        let cause = "this row may belong to the header, or have a missing first value";
        return Err(ReadError::at(row.line, format!("{cause}; write NaN in it, or start it with `# `")));
    }

    let values = Values::new(separator, scalar, missing);
    let mut column = Column {
        header: &header,
        separator,
        scalar,
        missing,
        values,
        totals: Totals::default(),
        dates: Dates::default(),
        blank_lines: Vec::new(),
    };
    passed.iter().filter(|above| !is_heading(above)).try_for_each(|row| column.add_row(row).map(drop))?;
    while !row.ends.is_empty() {
        if column.add_row(&row)? {
            cells.found_number();
        }
        row.read(&mut cells)?;
    }
    column.add_blank_lines(cells.last_blank_lines());
    if let Some(lines) = column.blank_lines.first() {
        column.values.skip_last_blank_lines(lines.start);
    }
    column.values.finish([about_header, cells.warning])
}

/// The column so far.
struct Column<'a> {
    header: &'a Header,
    separator: Separator,
    scalar: Scalar,
    missing: Missing,
    values: Values,
    totals: Totals,
    dates: Dates,
    /// The blank lines since the last row, which are missing values if another row follows.
    blank_lines: Vec<Range<u64>>,
}

impl Column<'_> {
    /// A blank line is how spreadsheets save an empty cell of a table with one column. In any other it is no row.
    fn add_blank_lines(&mut self, lines: Range<u64>) {
        if self.header.width == 1 && self.values.reads_missing() && !lines.is_empty() {
            self.blank_lines.push(lines);
        }
    }

    /// Says whether the row was more than a comment or empty cells.
    fn add_row(&mut self, row: &Row) -> Result<bool, ReadError> {
        self.add_blank_lines(row.blank_lines.clone());
        if self.header.is_comment(row, self.separator, self.missing) {
            return Ok(false);
        }
        self.add_cell(row).map(|()| row.extent() > 0)
    }

    fn add_cell(&mut self, row: &Row) -> Result<(), ReadError> {
        let (line, column) = (row.line, self.header.column);
        for line in self.blank_lines.drain(..).flatten() {
            self.values.note_empty_row(line);
            self.values.push_empty(line, column)?;
        }
        if row.extent() == 0 && self.header.width > 1 {
            if !self.values.reads_missing() {
                self.values.skip_empty_row(line);
                return Ok(());
            }
            self.values.note_empty_row(line);
            return self.values.push_empty(line, column).map(drop);
        }
        self.header.check_width(row, self.separator)?;
        let cell = row.cells().nth(column).ok_or_else(|| short_row(line, row.ends.len()))?;
        if self.values.is_empty() && row.first_filled() == "-" && row.cells().all(is_missing) {
            self.values.note_dashes(line);
        }
        if is_date(cell) {
            return self.values.push_value(self.dates.read(cell, line, self.scalar)?);
        }
        let value = if cell.is_empty() { self.values.push_empty(line, column) } else { self.values.push(cell, line) }?;
        self.dates.note_number(cell, line, value)?;
        self.totals.add(row.first_filled(), cell, value, line)
    }
}

/// A row of cells. The limit on the distance between two numbers bounds its size.
#[derive(Clone, Default)]
struct Row {
    text: String,
    /// Where each cell ends in `text`. There are none past the end of the table.
    ends: Vec<usize>,
    line: u64,
    is_comment: bool,
    /// The blank lines right above it.
    blank_lines: Range<u64>,
}

impl Row {
    /// Becomes the next row that is not blank.
    fn read(&mut self, cells: &mut Cells<impl BufRead>) -> Result<(), ReadError> {
        self.text.clear();
        self.ends.clear();
        self.blank_lines = 0..0;
        while let Some(cell) = cells.next()? {
            if !cell.blank_lines.is_empty() {
                self.blank_lines = cell.blank_lines;
            }
            if !cell.is_padding {
                self.text += &cell.text;
                self.ends.push(self.text.len());
            }
            (self.line, self.is_comment) = (cell.line, cell.is_comment);
            if cell.ends_row && !self.ends.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn cells(&self) -> impl Iterator<Item = &str> {
        self.ends.iter().scan(0, |start, &end| Some(&self.text[std::mem::replace(start, end)..end]))
    }

    fn cell(&self, column: usize) -> &str {
        self.cells().nth(column).unwrap_or_default()
    }

    fn first_filled(&self) -> &str {
        self.cells().find(|cell| !cell.is_empty()).unwrap_or_default()
    }

    /// Whether it could be the first row of values under these names.
    fn is_below(&self, names: &Row) -> bool {
        let names_all = names.cells().take(self.extent()).all(|name| !name.is_empty());
        self.line == names.line + 1 && self.extent() <= names.extent() && (names_all || is_number(self.cell(0)))
    }

    /// The number of cells up to the last that is not empty.
    fn extent(&self) -> usize {
        if self.text.is_empty() { 0 } else { self.ends.partition_point(|&end| end < self.text.len()) + 1 }
    }
}

/// Where the column is.
struct Header {
    column: usize,
    width: usize,
    /// Whether a separator follows the last name.
    is_padded: bool,
    /// Whether its row has no other name, so that it may be a title.
    is_alone: bool,
}

/// Reads up to the column's first value, which it leaves in `row`, and gives the rows between the names and that one.
///
/// A title may repeat the name, so the last row with it counts.
fn find_header(
    cells: &mut Cells<impl BufRead>,
    row: &mut Row,
    name: &str,
    separator: Separator,
    missing: Missing,
) -> Result<(Header, Vec<Row>), ReadError> {
    let mut header: Option<Header> = None;
    let (mut between, mut widest) = (Vec::new(), Row::default());
    // The extent of the widest row so far that holds a number.
    let mut numbers_extent = 0;
    let mut previous = Row::default();
    row.read(cells)?;
    for _ in 0..SEARCHED_ROWS {
        let is_comment = header.as_ref().is_some_and(|header| header.is_comment(row, separator, missing));
        // A title may have a date under it, so there only a number ends the search.
        let has_value = |header: &Header| match header.is_alone {
            true => is_number(row.cell(header.column)),
            false => header.has_value(row, missing),
        };
        let is_value = !is_comment && header.as_ref().is_some_and(has_value);
        // A name such as 2024 must not be found among the values, but a narrower title may hold numbers.
        let may_name = if is_number(name) {
            row.extent() > numbers_extent && !is_position(name, row) && !row.is_below(&previous)
        } else {
            !is_value
        };
        if let Some(named) = if may_name { Header::of(row, name)? } else { None } {
            header = Some(named);
            between.clear();
        } else if is_value || row.ends.is_empty() {
            break;
        } else if header.is_some() {
            between.push(row.clone());
        }
        if row.extent() > numbers_extent && row.cells().any(is_number) {
            numbers_extent = row.extent();
        }
        if row.extent() > widest.extent() {
            widest = row.clone();
        }
        previous.clone_from(row);
        row.read(cells)?;
    }
    let names: Vec<_> = widest.cells().filter(|name| !name.is_empty()).collect();
    Ok((header.ok_or_else(|| no_such_column(name, &names))?, between))
}

/// Whether `name` is more likely meant as a column's position in a table without a header than as a name in `row`.
fn is_position(name: &str, row: &Row) -> bool {
    // pandas names its columns 0, 1, 2 and so on.
    let counts_columns = row.cells().enumerate().all(|(column, cell)| cell.parse() == Ok(column));
    name.parse().is_ok_and(|position: usize| position <= row.ends.len())
        && row.cells().all(is_number)
        && !counts_columns
}

impl Header {
    fn of(row: &Row, name: &str) -> Result<Option<Header>, ReadError> {
        let wanted = folded(name);
        // What was taken for a comment's mark may belong to the first name, as in `# of items`.
        let unmarked = wanted.strip_prefix("# ").filter(|_| row.is_comment).unwrap_or(&wanted);
        let is_named = |(column, cell): &(usize, &str)| folded(cell) == if *column == 0 { unmarked } else { &wanted };
        let mut found: Vec<_> = row.cells().enumerate().filter(|(_, cell)| !cell.is_empty()).filter(is_named).collect();
        if found.iter().any(|(_, cell)| *cell == name) {
            found.retain(|(_, cell)| *cell == name);
        }
        match found[..] {
            [] => Ok(None),
            [(column, _)] => {
                let is_alone = row.cells().filter(|cell| !cell.is_empty()).count() == 1;
                Ok(Some(Header { column, width: row.ends.len(), is_padded: row.extent() < row.ends.len(), is_alone }))
            }
            [(first, _), (second, _), ..] => {
                let cause = format!("columns {} and {} are both named {}", first + 1, second + 1, quoted(name));
                Err(ReadError::at(row.line, cause + "; rename one"))
            }
        }
    }

    /// Whether a row between the names and the `first` row with a value could be part of the header, as units are.
    ///
    /// The column itself cannot tell a unit from a bad first value, so the first other column must: the row has text
    /// where the values have a number or a date, or nothing where they have something.
    fn is_unlike_values(&self, row: &Row, first: &Row) -> bool {
        let mut others = first.cells().enumerate().filter(|&(column, cell)| column != self.column && !cell.is_empty());
        let is_numeric = |cell: &str| cell.starts_with(char::is_numeric) || is_number(cell);
        let differs = |(column, below)| match row.cell(column) {
            "" => true,
            above => is_numeric(below) && !is_numeric(above),
        };
        others.next().is_some_and(differs) && row.cells().any(is_word) && !row.cells().any(is_number)
    }

    /// Whether a row has a value in this column, or a missing one beside a value in another.
    fn has_value(&self, row: &Row, missing: Missing) -> bool {
        let is_value = |cell| is_number(cell) || is_date(cell);
        is_value(row.cell(self.column)) || (self.has_gap(row, missing) && row.cells().any(is_value))
    }

    /// Whether a row has a missing value in this column, and those are read.
    fn has_gap(&self, row: &Row, missing: Missing) -> bool {
        missing == Missing::Nan && row.cells().nth(self.column).is_some_and(is_missing)
    }

    /// A first cell such as `# 12` may also be a value's label.
    fn is_comment(&self, row: &Row, separator: Separator, missing: Missing) -> bool {
        let may_be_label = separator != Separator::Spaces && self.column > 0;
        row.is_comment && !(may_be_label && (self.has_value(row, missing) || self.has_gap(row, missing)))
    }

    /// A separator inside a cell, or with spaces a missing cell, would shift another column into this one.
    fn check_width(&self, row: &Row, separator: Separator) -> Result<(), ReadError> {
        let (cells, names) = (row.ends.len(), self.width);
        let is_wider = cells > names && (self.is_padded || row.extent() > names);
        let advice = match separator {
            Separator::Spaces if cells != names => "fill in every cell, and put quotes around those that hold a space",
            Separator::Comma if is_wider => "write decimal points, and put quotes around cells that hold a comma",
            _ if is_wider => "name every column, and put quotes around cells that hold the separator",
            _ => return Ok(()),
        };
        Err(ReadError::at(row.line, format!("this row has {cells} cells, but the header has {names}; {advice}")))
    }
}

/// A name without the differences that nobody means: letter case, and the kind and amount of space.
fn folded(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

fn no_such_column(name: &str, names: &[&str]) -> ReadError {
    let name_start = |name: &str| folded(name).chars().take(60).collect::<String>();
    let wanted = name_start(name);
    let nearest = names.iter().take(4096).min_by_key(|other| strsim::osa_distance(&wanted, &name_start(other)));
    let known = match nearest {
        None => "it is empty".into(),
        Some(_) if names.iter().all(|name| is_number(name)) => "it has no header".into(),
        Some(nearest) if nearest.contains(char::REPLACEMENT_CHARACTER) => {
            format!("the nearest is {}, which is not UTF-8; save the table as CSV UTF-8", quoted(nearest))
        }
        Some(_) if is_number(name) => {
            format!("its header seems to be {}; if that is a title, put a blank row under it", listed(names))
        }
        Some(nearest) => format!("the nearest is {}, of {}", quoted(nearest), listed(names)),
    };
    ReadError::File(format!("it has no column {}; {known}", quoted(name)))
}
