//! Reads one column of a table, by its name in the header. The other columns may hold anything.

use std::io::BufRead;

use cmm_vm::Scalar;

use super::array::{Elements, Loaded, ReadError};
use super::cells::{Cell, Cells};
use super::notation::{Notation, is_placeholder, resembles_number};
use super::separator::Separator;
use super::table::{empty_cell, skipped};
use super::totals::Totals;
use crate::failure::quoted;

/// The header is looked for in this many rows.
const SEARCHED_ROWS: usize = 1000;

/// The most names that a message lists.
const LISTED_NAMES: usize = 12;

/// Reads the column `name` from `source`.
pub fn read(source: impl BufRead, separator: Separator, name: &str, scalar: Scalar) -> Result<Loaded, ReadError> {
    let mut rows = Rows { cells: Cells::new(source, separator), separator, row: Row::default() };
    let header = find_header(&mut rows, name)?;
    let mut notation = Notation::new(separator);
    let mut elements = Elements::new(scalar);
    let mut totals = Totals::default();
    // The search has stopped on the first row of values.
    while !rows.row.is_end() {
        let row = &rows.row;
        if !header.skips(row, separator) {
            header.check_width(row, separator)?;
            let cell = header.cell(row).ok_or_else(|| empty_cell(row.line, header.column))?;
            let value = notation.value(cell, row.line, scalar)?;
            elements.push(value)?;
            totals.add(row.cells(), value, row.line);
            rows.cells.found_number();
        }
        rows.advance()?;
    }
    let about_totals = totals.finish()?;
    notation.finish()?;
    let about_header = match header.first_text {
        Some((line, text)) if elements.bytes.is_empty() => {
            return Err(ReadError::Line { line, cause: format!("{text} is not a number, and the column holds none") });
        }
        text => text.map(|(line, text)| (line, skipped(&text))),
    };
    let doubts = [about_header, rows.cells.doubt()].into_iter().flatten().chain(about_totals).collect();
    Ok(Loaded { doubts, ..elements.into() })
}

/// The rows of a table, one at a time.
struct Rows<R> {
    cells: Cells<R>,
    separator: Separator,
    row: Row,
}

/// A row of cells. The limit on the distance between two numbers bounds its size.
#[derive(Default)]
struct Row {
    text: String,
    /// Where each cell ends in `text`. There are none past the end of the table.
    ends: Vec<usize>,
    line: u64,
    /// Whether it started with `# `, which is not kept: NumPy writes headers so.
    is_comment: bool,
    /// Whether its last cell is quoted.
    has_quotes: bool,
}

impl<R: BufRead> Rows<R> {
    fn advance(&mut self) -> Result<(), ReadError> {
        let row = &mut self.row;
        row.text.clear();
        row.ends.clear();
        row.is_comment = false;
        while let Some(Cell { text, line, ends_row, has_quotes }) = self.cells.next()? {
            let mut text = text.trim();
            if row.ends.is_empty() && (text.starts_with("# ") || (text == "#" && self.separator == Separator::Spaces)) {
                row.is_comment = true;
                text = text[1..].trim_start();
            }
            if !text.is_empty() || self.separator != Separator::Spaces || (ends_row && row.ends.is_empty()) {
                row.text += text;
                row.ends.push(row.text.len());
            }
            (row.line, row.has_quotes) = (line, has_quotes);
            if ends_row {
                break;
            }
        }
        Ok(())
    }
}

impl Row {
    fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.ends.iter().scan(0, |start, &end| Some(&self.text[std::mem::replace(start, end)..end]))
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    fn is_end(&self) -> bool {
        self.ends.is_empty()
    }

    fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    /// Whether it holds a number or a date, which titles and rows of units do not.
    fn has_values(&self) -> bool {
        self.filled().any(|cell| resembles_number(cell) || cell.starts_with(char::is_numeric))
    }
}

/// Where the column is.
struct Header {
    column: usize,
    width: usize,
    /// Whether a separator follows the last name.
    is_padded: bool,
    /// Of the rows between the names and the first values, such as units: the first text in the column, quoted.
    first_text: Option<(u64, String)>,
    /// The line of the first of those rows that leaves the column empty.
    first_gap: Option<u64>,
}

/// Reads up to the first row of values below the header. A title may repeat the name, so the last row with it counts.
fn find_header<R: BufRead>(rows: &mut Rows<R>, name: &str) -> Result<Header, ReadError> {
    let mut header: Option<Header> = None;
    let mut widest = Vec::new();
    let mut is_below_values = false;
    for _ in 0..SEARCHED_ROWS {
        rows.advance()?;
        let row = &rows.row;
        let starts_values = |header: &Header| {
            !header.skips(row, rows.separator) && (row.has_values() || header.cell(row).is_some_and(is_placeholder))
        };
        if row.is_end() || header.as_ref().is_some_and(starts_values) {
            break;
        }
        // A name such as 2024 must not be found among the values.
        let is_all_numbers = row.cells().all(resembles_number);
        let may_name = !(is_all_numbers || (is_below_values && resembles_number(name)));
        if let Some(named) = if may_name { Header::of(row, name)? } else { None } {
            header = Some(named);
        } else if let Some(header) = header.as_mut().filter(|header| !header.skips(row, rows.separator)) {
            match header.cell(row) {
                Some(text) => _ = header.first_text.get_or_insert_with(|| (row.line, quoted(text))),
                None => _ = header.first_gap.get_or_insert(row.line),
            }
        }
        is_below_values |= row.has_values();
        if row.filled().count() > widest.len() {
            widest = row.filled().map(String::from).collect();
        }
    }
    let header = header.ok_or_else(|| no_such_column(name, &widest))?;
    match header.first_gap {
        Some(line) => Err(empty_cell(line, header.column)),
        None => Ok(header),
    }
}

impl Header {
    fn of(row: &Row, name: &str) -> Result<Option<Header>, ReadError> {
        let wanted = folded(name);
        // What was taken for a comment's mark may belong to the first name, as in `# of items`.
        let unmarked = wanted.strip_prefix("# ").filter(|_| row.is_comment).unwrap_or(&wanted);
        let is_named = |(column, cell): &(usize, &str)| folded(cell) == if *column == 0 { unmarked } else { &wanted };
        let mut found: Vec<_> = row.cells().enumerate().filter(is_named).collect();
        if found.iter().any(|(_, cell)| *cell == name) {
            found.retain(|(_, cell)| *cell == name);
        }
        let is_padded = row.cells().last() == Some("");
        match found[..] {
            _ if wanted.is_empty() => Ok(None),
            [] => Ok(None),
            [(column, _)] => {
                Ok(Some(Header { column, width: row.ends.len(), is_padded, first_text: None, first_gap: None }))
            }
            [(first, _), (second, _), ..] => Err(ReadError::Line {
                line: row.line,
                cause: format!("columns {} and {} are both named {}; rename one", first + 1, second + 1, quoted(name)),
            }),
        }
    }

    fn cell<'a>(&self, row: &'a Row) -> Option<&'a str> {
        row.cells().nth(self.column).filter(|cell| !cell.is_empty())
    }

    /// Whether a row is blank or a comment. A first cell such as `# 12` may also be a value's label.
    fn skips(&self, row: &Row, separator: Separator) -> bool {
        let is_labelled =
            || separator != Separator::Spaces && self.column > 0 && self.cell(row).is_some_and(resembles_number);
        (row.is_blank() && !(row.has_quotes && self.width == 1)) || (row.is_comment && !is_labelled())
    }

    /// A separator inside a cell, or with spaces a missing cell, would shift another column into this one.
    fn check_width(&self, row: &Row, separator: Separator) -> Result<(), ReadError> {
        let (cells, names) = (row.ends.len(), self.width);
        let is_wider = cells > names && (self.is_padded || row.cells().skip(names).any(|cell| !cell.is_empty()));
        let advice = match separator {
            Separator::Spaces if cells != names => "fill in every cell, and put quotes around those that hold a space",
            Separator::Comma if is_wider => "write decimal points, and put quotes around cells that hold a comma",
            _ if is_wider => "name every column, and put quotes around cells that hold the separator",
            _ => return Ok(()),
        };
        let cause = format!("this row has {cells} cells, but the header has {names}; {advice}");
        Err(ReadError::Line { line: row.line, cause })
    }
}

/// A name without the differences that nobody means: letter case, and the kind and amount of space.
fn folded(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

fn no_such_column(name: &str, names: &[String]) -> ReadError {
    let name_start = |name: &str| folded(name).chars().take(60).collect::<String>();
    let wanted = name_start(name);
    let nearest = names.iter().take(4096).min_by_key(|other| strsim::osa_distance(&wanted, &name_start(other)));
    let mut listed: Vec<_> = names.iter().take(LISTED_NAMES).map(quoted).collect();
    listed.extend((names.len() > LISTED_NAMES).then(|| format!("and {} more", names.len() - LISTED_NAMES)));
    let known = match nearest {
        None => "it is empty".into(),
        Some(_) if names.iter().all(|name| resembles_number(name)) => "it has no header".into(),
        Some(nearest) if nearest.contains(char::REPLACEMENT_CHARACTER) => {
            format!("the nearest is {}, which is not UTF-8; save the table as CSV UTF-8", quoted(nearest))
        }
        Some(nearest) => format!("the nearest is {}, of {}", quoted(nearest), listed.join(", ")),
    };
    ReadError::File(format!("it has no column {}; {known}", quoted(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(table: &str, name: &str) -> String {
        match read(table.as_bytes(), Separator::of_column(table.as_bytes(), name), name, Scalar::Double) {
            Ok(loaded) => loaded.elements.values().map(|value| value.to_string()).collect::<Vec<_>>().join(" "),
            Err(error) => error.to_string(),
        }
    }

    /// The first warning or the error, with its line.
    fn complaint(table: &str) -> String {
        match read(table.as_bytes(), Separator::of_column(table.as_bytes(), "price"), "price", Scalar::Float) {
            Ok(loaded) => {
                loaded.doubts.first().map_or(String::new(), |(line, doubt)| format!("warning {line}: {doubt}"))
            }
            Err(error) => format!("error {error}"),
        }
    }

    #[track_caller]
    fn assert_complaint(table: &str, start: &str) {
        let said = complaint(table);
        assert!(said.starts_with(start) && said.is_empty() == start.is_empty(), "{table:?} gives {said:?}");
    }

    #[test]
    fn a_stray_quote_swallows_no_rows_unseen() {
        for (table, start) in [
            ("price\tnote\n1\t\"Big screen\n2\tx\n3\ty\n", "error 2: a quote opens a cell and is never closed"),
            ("price,note\n1,a\n\n2, \"cut sh", "error 4: a quote opens a cell and is never closed"),
            ("price,note\n1,\"Big\n2,x\n3,y \"z\"\n4,w\n", "error 2: a quote opens a cell, and the next is in the"),
            ("note,price\na,1\n \"Big,2\n\"x\",3\n", "error 3: a quote opens a cell, and the next is in the"),
            ("note\tprice\na\t1\n\"\t2\n\"\t3\nw\t4\n", "warning 3: lines 3 to 4 are read as one row"),
            ("note\tprice\n\"Big\t1\nx\t2\nsize 5\"\t3\n", "warning 2: lines 2 to 4 are read as one row"),
            ("price,note\n1,\"Big\" screen\n2,5\" pipe\n4,\"a,\"\"b\"\"\"", ""),
            ("note,price\n \"two\n\"\"lines\"\"\" ,1\n \"a,b\",2\n", ""),
            (&format!("price,note\n1,\"Big\n{}", "2,x\n".repeat(20_000)), "error 2: a cell is longer than"),
        ] {
            assert_complaint(table, start);
            assert_complaint(&table.replace('\n', "\r\n"), start);
        }
    }

    #[test]
    fn rows_that_sum_up_the_others_are_refused_or_told() {
        for (rows, start) in [
            ("Total,3\nCount,2", "error 4: `Total` marks a row that sums up"),
            ("Average,1.5\nStd dev,0.7", "error 4: `Average` marks"),
            ("Subtotal,3\nc,4\nSubtotal,4\nGrand Total,7", "error 4: `Subtotal` marks"),
            ("Total (EUR),3", "error 4: `Total (EUR)` marks"),
            ("Total sales,3", "error 4: `Total sales` marks"),
            ("c,NaN\nGesamtergebnis,3", "error 5: `Gesamtergebnis` marks"),
            ("Total,99\nc,4", "warning 4: the row labelled `Total` is read as a value"),
            ("average,1.5\naverage,8", "warning 4: the row labelled `average`"),
            ("\n,3", "warning 5: the last row is read as a value"),
            ("c,4.1\nYhteensä,7.1", "warning 5: the last row"),
            ("Median:,1.5", "warning 4: the last row"),
            ("c,3", ""),
            ("Max,4\nSummer,7\nMeaning,1", ""),
        ] {
            assert_complaint(&format!("item,price\na,1\nb,2\n{rows}"), start);
        }
        assert_complaint("item,price\nTotal,3\na,1\nb,2", "warning 2: the row labelled `Total`");
        assert_eq!(numbers("price,kind\n1,max\n2,mean", "price"), "1.0 2.0");
    }

    #[test]
    fn saved_tables_give_the_clean_column() {
        for table in [
            "date,price\n2024-01-02,1.5\n2024-01-03,-2000",
            "PRICE \r\n\r\n1.5\r\n-2e3\r\n",
            "Price list, 2024\nprice\n1.5\n-2000\n",
            "name, Price\n\"Foo; Inc\", 1.5\na;b, -2000\n",
            "id, name, price\n1, \"Foo, Inc\", 1.5\n2, \"two\nlines\", \"-2,000.0\"\n",
            "Price;;\nUnit;EUR;\n;;\nday;Name, first;Price\n1.2.24;a, b;1,5\n;;\n2.2.24;;-2.000,0\n",
            "Exported,2024-01-02\nRows,2\n\nname,price,note\n,EUR,\nA,1.5\nB,-2000,,,\n",
            "name\tprice\nA b\t1,5\nC\t-2000\n",
            "# day price\n1 1.5\n# later\n2   -2000\n",
            "# ticket,price\n# 1,1.5\n# more\n# 2,-2000\n",
            "sep=|\nname|price\na,b|1.5\nc,d|-2000\n",
            "Price,price\n0,1.5\n0,-2000\n",
            "kind,price\ntotal,1.5\npart,-2000\n",
        ] {
            assert_eq!(numbers(table, "price"), "1.5 -2000.0", "{table:?}");
        }
    }

    #[test]
    fn a_name_may_hold_spaces_separators_and_digits() {
        assert_eq!(numbers("Close  Price\n1\n2\n", "close price"), "1.0 2.0");
        assert_eq!(numbers("day,\"Price,\nnet\"\na,1\n", "price, net"), "1.0");
        assert_eq!(numbers("Größe;b\n1,5;2\n", "GRÖẞE"), "1.5");
        assert_eq!(numbers("land,2023,2024\nA,2024,1\nB,3,2\n", "2024"), "1.0 2.0");
        assert_eq!(numbers("# of items,price\n3,1\n4,2\n", "# of Items"), "3.0 4.0");
        assert_eq!(numbers("# of items\n3\n4\n", "# of items"), "3.0 4.0");
        assert_eq!(numbers("day,price\n", "price"), "");
    }

    #[test]
    fn faults_are_named_with_their_line() {
        for (table, start) in [
            ("day,price\nMon,1\nTue,\n", "3: the cell in column 2 is empty"),
            ("day,price\n2024-01-02,\nTue,1\n", "2: the cell in column 2 is empty"),
            ("day,price\nMon,\nTue,1\n", "2: the cell in column 2 is empty"),
            ("price\n1\n\"\"\n2\n", "3: the cell in column 1 is empty"),
            ("day,price\nMon,low\nTue,high\n", "2: `low` is not a number, and the column holds none"),
            ("day,price\nMon,1\nSource: us\n", "3: the cell in column 2 is empty"),
            ("day,price\nMon,n/a\nTue,1\n", "2: `n/a` is not a number; write NaN"),
            ("day,price\n2024-01-02,soon\n2024-01-03,1\n", "2: `soon` is not a number"),
            ("day,price\nMon,1,5\n", "2: this row has 3 cells, but the header has 2"),
            ("day,price,\nMon,1,5,\n", "2: this row has 4 cells, but the header has 3"),
            ("day price count\nMon 1 2\nTue 3\n", "3: this row has 2 cells, but the header has 3"),
            ("price\n1,5\n2,25\n", "2: `1,5` is ambiguous"),
            ("day;price\nMon;1.234\n", "2: `1.234` is ambiguous"),
            ("day,price\nMon,1\nTue,2\nTotal:,3\nMean,1.5\n", "4: `Total:` marks a row that sums up"),
            ("Price,PRICE\n1,2\n", "1: columns 1 and 2 are both named `price`"),
            ("day,prize\nMon,1\n", "it has no column `price`; the nearest is `prize`, of `day`, `prize`"),
            ("Price, EUR;day\n1,5;Mon\n", "it has no column `price`"),
            ("1,2\n3,4\n", "it has no column `price`; it has no header"),
            ("", "it has no column `price`; it is empty"),
        ] {
            assert!(numbers(table, "price").starts_with(start), "{table:?} gives {}", numbers(table, "price"));
        }
        assert!(numbers("1,2\n3,4\n", "2").ends_with("it has no header"));
    }
}
