//! Collects the values of a table, and checks that they agree on what their points and commas mean.

use std::borrow::Cow;

use cmm_job::{parse, quoted};
use cmm_vm::{Scalar, Value};

use super::array::{Elements, LineWarning, LoadedArray, ReadError};
use super::date::is_other_date;
use super::missing::{Missing, is_missing};
use super::notation::{MARKS, is_grouped, plain};
use super::separator::Separator;

const POINT: usize = 0;
const COMMA: usize = 1;

/// What settles any doubt about points and commas.
pub const ABOUT_MARKS: &str = "save the table without thousands marks and with the decimal mark";

const ABOUT_DATES: &str = "dates are read from a named column, and only in the ISO form 2020-01-31, \
                           which leaves no doubt about day and month";

/// The values so far.
pub struct Values {
    elements: Elements,
    separator: Separator,
    missing: Missing,
    /// For each mark, whether a number has shown it to be the decimal one.
    is_shown: [bool; 2],
    /// For each mark, the first cell like `1,234`, which could be read either way, and was read with that decimal mark.
    assumed: [Option<(u64, String)>; 2],
    /// The line of the first row of empty cells, and whether a value has followed it.
    empty_row: Option<(u64, bool)>,
    /// Where missing values are read, the first warning of each kind about a row that may or may not hold them.
    about_gaps: [Option<LineWarning>; 3],
}

impl Values {
    pub fn new(separator: Separator, scalar: Scalar, missing: Missing) -> Values {
        let elements = Elements::new(scalar);
        Values {
            elements,
            separator,
            missing,
            is_shown: [false; 2],
            assumed: [None, None],
            empty_row: None,
            about_gaps: [None, None, None],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.elements.bytes.is_empty()
    }

    /// Whether the user has asked for NaN in place of missing values.
    pub fn reads_missing(&self) -> bool {
        self.missing == Missing::Nan
    }

    /// What to do about a missing value.
    pub fn advice(&self) -> String {
        self.missing.advice(self.elements.scalar)
    }

    /// Adds a cell that must be a number, or the mark of a missing one.
    pub fn push(&mut self, cell: &str, line: u64) -> Result<Value, ReadError> {
        let scalar = self.elements.scalar;
        let value = parse::element(&self.plain(cell, line)?, scalar).or_else(|why| {
            let advice = match cell {
                _ if is_missing(cell) => match self.missing.value(scalar) {
                    Ok(nan) => return Ok(nan),
                    Err(advice) => format!("; {advice}"),
                },
                _ if cell.contains(['%', '$', '€', '£', '¥', '(']) => {
                    "; save plain numbers, without units or brackets".into()
                }
                _ if is_other_date(cell) => format!("; {ABOUT_DATES}"),
                _ => String::new(),
            };
            Err(ReadError::at(line, format!("{} {}{advice}", quoted(cell), why.explain(scalar))))
        })?;
        self.push_value(value).map(|()| value)
    }

    pub fn push_value(&mut self, value: Value) -> Result<(), ReadError> {
        if let Some((_, is_followed)) = &mut self.empty_row {
            *is_followed = true;
        }
        self.elements.push(value)
    }

    /// Adds NaN for an empty cell, if missing values are read.
    pub fn push_empty(&mut self, line: u64, column: usize) -> Result<Value, ReadError> {
        let nan = self.missing.value(self.elements.scalar).map_err(|_| self.empty_cell(line, column))?;
        self.push_value(nan).map(|()| nan)
    }

    pub fn empty_cell(&self, line: u64, column: usize) -> ReadError {
        ReadError::at(line, format!("the cell in column {} is empty; {}", column + 1, self.advice()))
    }

    /// Gives up the values so far, so that they can be added anew with others between them.
    pub fn take(&mut self) -> Elements {
        let empty = Elements::new(self.elements.scalar);
        std::mem::replace(&mut self.elements, empty)
    }

    /// Tells that an empty row, which may also be a spacer, is read as missing values.
    pub fn note_empty_row(&mut self, line: u64) {
        let warning = || (line, "this empty row is read as missing values; delete it if it is only space".into());
        self.about_gaps[0].get_or_insert_with(warning);
    }

    /// Tells that a first row of only dashes, which also stand for "no unit", is read as missing values.
    pub fn note_dashes(&mut self, line: u64) {
        let warning = "this row of dashes is read as missing values; if it holds units, start it with `# `";
        self.about_gaps[2] = Some((line, warning.into()));
    }

    /// Tells that the blank lines which end a table of one column are not read as missing values.
    pub fn skip_last_blank_lines(&mut self, line: u64) {
        let warning = "this blank line at the end is skipped; write NaN in it if it is a missing value";
        self.about_gaps[1] = Some((line, warning.into()));
    }

    /// Passes over a row of empty cells, which may be a spacer or a row of missing values.
    pub fn skip_empty_row(&mut self, line: u64) {
        self.empty_row.get_or_insert((line, false));
    }

    /// Those above a header are only spacers.
    pub fn forget_empty_rows(&mut self) {
        self.empty_row = None;
    }

    /// Rewrites a cell with a decimal point and no grouping. What is no number stays as it is.
    fn plain<'a>(&mut self, cell: &'a str, line: u64) -> Result<Cow<'a, str>, ReadError> {
        let allows_comma = matches!(self.separator, Separator::Semicolon | Separator::Tab);
        let is_usual = |byte: u8| byte.is_ascii_digit() || matches!(byte, b'.' | b'-' | b'+' | b'e' | b'E');
        let points = cell.bytes().filter(|&byte| byte == b'.').count();
        // Most cells need no rewriting, and so no copy.
        let (text, mark, is_certain) = if points <= 1 && cell.bytes().all(is_usual) {
            (cell.into(), (points == 1).then_some(POINT), !(allows_comma && is_grouped(cell, '.')))
        } else {
            match MARKS.map(|mark| plain(cell, mark)) {
                [None, None] => (cell.into(), None, true),
                [Some(text), Some(same)] if text == same => (text.into(), None, true),
                [Some(_), Some(text)] if allows_comma && cell.contains(',') => (text.into(), Some(COMMA), false),
                [Some(text), other] => (text.into(), Some(POINT), other.is_none()),
                [None, Some(text)] if allows_comma || !cell.contains(',') => (text.into(), Some(COMMA), true),
                [None, Some(_)] => {
                    let cause = "is ambiguous: a comma is a decimal mark only where `;` or tabs separate the cells; \
                                 write decimal points, or put a first line `sep=;` above a single column";
                    return Err(ReadError::at(line, format!("{} {cause}", quoted(cell))));
                }
            }
        };
        match mark {
            Some(mark) if is_certain => self.is_shown[mark] = true,
            Some(mark) => _ = self.assumed[mark].get_or_insert_with(|| (line, cell.to_owned())),
            None => {}
        }
        Ok(text)
    }

    /// Checks that the table as a whole bears out each assumed reading.
    pub fn finish(self, warnings: [Option<LineWarning>; 2]) -> Result<LoadedArray, ReadError> {
        let usual = if self.separator == Separator::Semicolon { COMMA } else { POINT };
        for (mark, assumed) in self.assumed.iter().enumerate() {
            let Some((line, cell)) = assumed else { continue };
            let reason = match self.is_shown {
                is_shown if is_shown[1 - mark] => {
                    format!("other numbers have `{}` as their decimal mark", MARKS[1 - mark])
                }
                [false, false] if !cell.contains(MARKS[usual]) => "no other number shows which".to_owned(),
                _ => continue,
            };
            let cause = format!("is ambiguous: its mark may stand for decimals or thousands, and {reason}");
            return Err(ReadError::at(*line, format!("{} {cause}; {ABOUT_MARKS} `{}`", quoted(cell), MARKS[usual])));
        }
        let about_row = self.empty_row.filter(|&(_, is_followed)| is_followed).map(|(line, _)| {
            (line, format!("this row of empty cells is skipped, so later values move up; {}", self.advice()))
        });
        Ok(LoadedArray {
            warnings: warnings.into_iter().chain([about_row]).chain(self.about_gaps).flatten().collect(),
            ..self.elements.into()
        })
    }
}

/// A row that lacks cells is no row with missing values: any of its cells may be the absent one, or it may be a remark.
pub fn short_row(line: u64, column: usize) -> ReadError {
    let advice = "give it a cell for each column, or if it is a remark, start it with `# `";
    ReadError::at(line, format!("this row ends before column {}; {advice}", column + 1))
}

/// Tells of a second row of names, which could also be a first row of values.
pub fn skipped(line: u64, cell: &str) -> LineWarning {
    (line, format!("{} is skipped as part of the header: its row has no number", quoted(cell)))
}
