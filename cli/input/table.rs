//! Reads a table of numbers by row, as people type it or spreadsheets save it.

use std::io::BufRead;
use std::ops::Range;

use cmm_vm::Scalar;

use super::array::{Doubt, Elements, Loaded, ReadError};
use super::cells::{Cell, Cells};
use super::notation::{Notation, is_placeholder, resembles_number, starts_like_number};
use super::separator::Separator;
use super::split::SplitNumbers;
use crate::failure::quoted;

/// Reads the table from `source`.
pub fn read(source: impl BufRead, separator: Separator, scalar: Scalar) -> Result<Loaded, ReadError> {
    let mut cells = Cells::new(source, separator);
    let mut notation = Notation::new(separator);
    let mut elements = Elements::new(scalar);
    let mut shape = Shape::default();
    let mut split = SplitNumbers::new(separator);
    let mut row = Row::default();
    let (mut last_title, mut about_header) = (None, None);

    while let Some(Cell { text, line, ends_row, has_quotes }) = cells.next()? {
        row.is_comment |= row.cells == 0 && (text.starts_with("# ") || (text == "#" && separator == Separator::Spaces));
        if row.is_comment {
        } else if text.trim().is_empty() {
            if has_quotes && ends_row && row.cells == 0 {
                shape.hollow.get_or_insert(line);
            }
            row.cells += usize::from(separator != Separator::Spaces);
        } else if elements.bytes.is_empty() && !resembles_number(&text) {
            row.is_title |= !is_placeholder(&text);
            if starts_like_number(&text) {
                row.near_number.get_or_insert_with(|| text.to_string());
            }
            row.first_word.get_or_insert_with(|| text.into_owned());
            row.fill();
        } else {
            let at_line = |cause| ReadError::Line { line, cause };
            if let Some(word) = &row.first_word {
                let cause = format!("{} is not a number, but its row holds {}", quoted(word), quoted(&*text));
                return Err(at_line(cause + shape.advice(word)));
            }
            if row.filled.end < row.cells && !row.filled.is_empty() {
                return Err(empty_cell(line, row.filled.end));
            }
            elements.push(notation.value(&text, line, scalar).map_err(|error| match error {
                ReadError::Line { cause, .. } if shape.left.is_none() && !text.contains(',') => {
                    at_line(cause + shape.advice(&text))
                }
                error => error,
            })?)?;
            row.has_marks |= separator == Separator::Comma && row.cells < 2 && text.contains('.');
            row.fill();
            split.add(&text);
            cells.found_number();
        }
        if ends_row {
            match std::mem::take(&mut row) {
                row if row.filled.is_empty() => {}
                Row { first_word: Some(word), is_title: false, .. } => {
                    let cause = format!("{} is not a number; write NaN for a missing value", quoted(word));
                    return Err(ReadError::Line { line, cause });
                }
                Row { first_word: Some(word), near_number, filled, .. } => {
                    // Below a header, a row such as `-` or `about 3` may be meant as values.
                    let may_be_value = word.contains(char::is_numeric) || !word.contains(char::is_alphabetic);
                    let value = near_number.as_ref().or((may_be_value && filled == shape.header).then_some(&word));
                    about_header = value.map(|value| (line, skipped(&quoted(value))));
                    (shape.header, shape.hollow) = (filled, None);
                    last_title = Some((line, word));
                }
                row => {
                    shape.add(&row, line, separator)?;
                    split.end_row(line, shape.header.len());
                }
            }
        }
    }
    if let Some((line, word)) = last_title.filter(|_| elements.bytes.is_empty()) {
        return Err(ReadError::Line { line, cause: format!("{} is not a number, and no row holds one", quoted(word)) });
    }
    if let Some(line) = shape.hollow.filter(|_| shape.right == 1) {
        return Err(empty_cell(line, 0));
    }
    notation.finish()?;
    let doubts = [about_header, cells.doubt(), split.doubt().or(shape.overhang)].into_iter().flatten().collect();
    Ok(Loaded { doubts, ..elements.into() })
}

/// The row being read.
#[derive(Default)]
struct Row {
    cells: usize,
    /// The columns from the first cell that is not empty to the last.
    filled: Range<usize>,
    /// Its first cell that is text. Only titles and headers have one.
    first_word: Option<String>,
    /// Its first cell that is text, but starts like a number.
    near_number: Option<String>,
    /// Whether one of its first two numbers has a decimal point.
    has_marks: bool,
    /// Whether it has text that does not stand for a missing value.
    is_title: bool,
    is_comment: bool,
}

impl Row {
    fn fill(&mut self) {
        if self.filled.is_empty() {
            self.filled.start = self.cells;
        }
        self.cells += 1;
        self.filled.end = self.cells;
    }
}

/// Tells a margin of empty columns beside the table from values that are missing in it.
#[derive(Default)]
struct Shape {
    /// The filled columns of the last row above the numbers.
    header: Range<usize>,
    /// The line of the first row of numbers, and its first filled column.
    left: Option<(u64, usize)>,
    /// The end of the widest row of numbers.
    right: usize,
    /// The line and column of the leftmost empty cell that follows a row's numbers.
    trailing: Option<(u64, usize)>,
    /// The line of the first row with one number.
    lone: Option<u64>,
    /// The line of the first row below the header that is just `""`.
    hollow: Option<u64>,
    /// About the first row that goes on past the header, as it does when commas stand inside its numbers.
    overhang: Option<Doubt>,
    has_marks: bool,
}

impl Shape {
    /// What to add to a complaint about the first row of numbers, which may well hold dates or names too.
    fn advice(&self, text: &str) -> &'static str {
        match self.header.len() {
            2.. => "; to read one column, name it: @FILE:COLUMN",
            _ if resembles_number(text) || starts_like_number(text) || is_placeholder(text) => "",
            _ => "; if the row is a title, start it with `# `",
        }
    }

    fn add(&mut self, row: &Row, line: u64, separator: Separator) -> Result<(), ReadError> {
        let Range { start, end } = row.filled;
        let (first_line, left) = *self.left.get_or_insert((line, start));
        // One cell above the numbers may be a title, which says nothing about columns.
        let header = if self.header.len() > 1 { self.header.clone() } else { left..left };
        if start < left {
            return Err(empty_cell(first_line, start));
        } else if start > left.min(header.start) {
            return Err(empty_cell(line, start - 1));
        }
        if end < row.cells && self.trailing.is_none_or(|(_, column)| end < column) {
            self.trailing = Some((line, end));
        }
        self.right = self.right.max(end);
        if let Some((line, column)) = self.trailing.filter(|(_, column)| *column < self.right.max(header.end)) {
            return Err(empty_cell(line, column));
        }

        if separator == Separator::Comma && !header.is_empty() && end > header.end {
            self.overhang.get_or_insert_with(|| {
                let reading =
                    format!("this row is read as {} numbers, but the header has {} names", end - start, header.len());
                (line, reading + "; a comma inside a number cuts it in two")
            });
        }
        self.has_marks |= row.has_marks;
        match self.lone {
            None if row.cells == 1 => self.lone = Some(line),
            Some(lone) if separator == Separator::Comma && (row.cells, self.right) == (2, 2) && !self.has_marks => {
                let cause = format!(
                    "this row is ambiguous: it has two cells and line {lone} has one, so its comma may be a decimal mark; \
                     write decimal points, or end each row with `;`"
                );
                return Err(ReadError::Line { line, cause });
            }
            _ => {}
        }
        Ok(())
    }
}

pub fn skipped(text: &str) -> String {
    format!("{text} is skipped as part of the header: its row has no number")
}

pub fn empty_cell(line: u64, column: usize) -> ReadError {
    let cause = format!("the cell in column {} is empty; fill it in, or write NaN for a missing value", column + 1);
    ReadError::Line { line, cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(table: &str) -> String {
        match read(table.as_bytes(), Separator::of_table(table.as_bytes()), Scalar::Double) {
            Ok(loaded) => loaded.elements.values().map(|value| value.to_string()).collect::<Vec<_>>().join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn saved_tables_read_as_the_clean_one() {
        for table in [
            "1.5,-2\n1234.25,4",
            "1.5, -2\r\n\r\n1234.25, \"4\"\r\n",
            "1.5,–2\n1234.25,4",
            "# Prices, 2024\n1.5,-2\n1234.25,4",
            "1.5\r-2\r1234.25\r4\r",
            "  1.5   -2\n1234.25 4 \n",
            "1,5;-2\n;\n1234,25;4\n",
            "1,5\t-2\n1234,25\t4\n",
            "1.5,\t-2,\n1234.25,\t4,\n",
            "1.5|-2|1234.25|4",
            "Prices, 2024\n\nlow;high\n1,5;−2\n1.234,25;4\n",
            "Prices; net\nlow,high\n1.5,-2\n\"1,234.25\",4\n",
            "Prices of 2024\n1.5\n-2\n1'234.25\n4\n",
            "\"two\nlines\";b\n1,5;-2\n1 234,25;4e0\n",
            "Title,,,\n,,,\n,low,high,\n,1.5,-2,\n,1234.25,4,\n",
            "# 2 columns\n1.5 -2\n# more\n1234.25 4\n",
            "EU,NA\n1.5,-2\n1234.25,4\n",
            "low,high\n-,-\n1.5,-2\n\"\"\n1234.25,4\n",
            "sep=;\n1,5\n-2\n1234,25\n4\n",
        ] {
            assert_eq!(numbers(table), "1.5 -2.0 1234.25 4.0", "{table:?}");
        }
    }

    #[test]
    fn a_comma_separates_unless_something_else_does() {
        assert_eq!(numbers("1,5\n2,25\n3"), "1.0 5.0 2.0 25.0 3.0");
        assert_eq!(numbers("\"12,000\",0.5\n"), "12000.0 0.5");
        assert_eq!(numbers("\"12,000\"\n\"1,000,000\"\n"), "12000.0 1000000.0");
        assert_eq!(numbers("1,234;2\n"), "1.234 2.0");
        assert_eq!(numbers("1,234\t0,5\n"), "1.234 0.5");
    }

    #[test]
    fn a_reading_that_may_not_be_meant_is_doubted() {
        for (table, start) in [
            ("Preis\n1,5\n2,25E+03", "2: `1,5` is read as several numbers"),
            ("Preis\n1.234,5\n2,25", "2: `1.234,5` is read as several"),
            ("amount\n987.25\n-1,234.50", "3: `-1,234.50` is read as several"),
            ("amount\n1,234\n1,000,000\n987", "2: `1,234` is read as several"),
            ("amount\n1 234\n2 345\n987", "2: `1 234` is read as several"),
            ("unit price\n1 234.5\n987", "2: `1 234.5` is read as several"),
            ("1,250\n12,000", "1: `1,250` is read as several"),
            ("id,amount\n1,987.25\n2,1,234.50", "3: this row is read as 3 numbers, but the header has 2"),
            ("1O.5\n2\n3", "1: `1O.5` is skipped"),
            ("<0.1,<0.2\n2,3", "1: `<0.1` is skipped"),
            ("low,1.5kg\n2,3", "1: `1.5kg` is skipped"),
            ("-∞\n2", "1: `-∞` is skipped"),
            ("-\n2", "1: `-` is skipped"),
            ("Points\n1.5,2.5\n3,4", ""),
            ("Counts\n1 234\n5 6", ""),
            ("x,y\n1,234\n2,5", ""),
            ("1,234\n2,5", ""),
            ("2nd try\n\nx1,x2\n2,3", ""),
        ] {
            let doubts = read(table.as_bytes(), Separator::of_table(table.as_bytes()), Scalar::Double).unwrap().doubts;
            let said: String = doubts.iter().map(|(line, doubt)| format!("{line}: {doubt}")).collect();
            assert!(said.starts_with(start) && said.is_empty() == start.is_empty(), "{table:?} gives {said:?}");
        }
        assert_eq!(numbers("–5\n2"), "-5.0 2.0");
    }

    #[test]
    fn special_values_are_numbers_and_nothing_is_an_empty_array() {
        assert_eq!(numbers("NaN,inf\n-inf,nan"), "NaN inf -inf NaN");
        assert_eq!(numbers("\n \n"), "");
    }

    #[test]
    fn faults_are_named_with_their_line() {
        for (table, start) in [
            ("1,,3", "1: the cell in column 2 is empty"),
            ("1,2\r\n\r\n3,\r\n", "3: the cell in column 2 is empty"),
            ("1,\n3,4\n", "1: the cell in column 2 is empty"),
            (",2\n3,4\n", "1: the cell in column 1 is empty"),
            ("1\t2\r\t4", "2: the cell in column 1 is empty"),
            ("a,b\n1,\n", "2: the cell in column 2 is empty"),
            ("1,2\ntotal,3\n", "2: `total` is not a number"),
            ("May,1\nJune,2\n", "1: `May` is not a number, but its row holds `1`"),
            ("Prices, 2024\n1,2\n", "1: `Prices` is not a number, but its row holds `2024`; if the row is a title"),
            ("2024 prices\n1 2\n", "1: `prices` is not a number; if the row is a title"),
            ("1\n\"2\n", "2: a quote opens a cell and is never closed"),
            ("price\n1\n\"\"\n2\n", "3: the cell in column 1 is empty"),
            ("\"12,000\",3\n", "1: `12,000` is ambiguous"),
            ("a,b\n1,May\n", "2: `May` is not a number; to read one column"),
            ("5%\n6\n", "1: `5%` is not a number"),
            ("#DIV/0!\n6\n", "1: `#DIV/0!` is not a number"),
            ("price\nn/a\n6\n", "2: `n/a` is not a number"),
            ("１．５\n6\n", "1: `１．５` is not a number"),
            ("4-\n6\n", "1: `4-` is not a number"),
            ("1.2.3\n6\n", "1: `1.2.3` is not a number"),
            ("words\nonly\n", "2: `only` is not a number, and no row"),
            ("\"1,5\",2\n", "1: `1,5` is ambiguous"),
            ("2,5;1\n1.234;1\n", "2: `1.234` is ambiguous"),
            ("1.234;1\n", "1: `1.234` is ambiguous"),
            ("7\t1,234\n", "1: `1,234` is ambiguous"),
            ("1,5\n2\n3,25\n", "3: this row is ambiguous"),
            ("1\n\0", "2: this is not a text file"),
            ("1e999", "1: `1e999` is too large for a double"),
        ] {
            assert!(numbers(table).starts_with(start), "{table:?} gives {}", numbers(table));
        }
    }
}
