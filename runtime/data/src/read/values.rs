//! Collects the values of a table, and checks that they agree on what their points and commas mean.

use std::borrow::Cow;

use cmm_job::parse;
use cmm_job::quoted;
use cmm_vm::{Scalar, Value};

use super::array::{Elements, LineWarning, LoadedArray, ReadError};
use super::notation::{MARKS, is_grouped, is_missing, plain};
use super::separator::Separator;

const POINT: usize = 0;
const COMMA: usize = 1;

/// What settles any doubt about points and commas.
pub const ABOUT_MARKS: &str = "save the table without thousands marks and with the decimal mark";

/// The values so far.
pub struct Values {
    elements: Elements,
    separator: Separator,
    /// For each mark, whether a number has shown it to be the decimal one.
    is_shown: [bool; 2],
    /// For each mark, the first cell like `1,234`, which could be read either way, and was read with that decimal mark.
    assumed: [Option<(u64, String)>; 2],
    /// The line of the first row of empty cells, and whether a value has followed it.
    empty_row: Option<(u64, bool)>,
}

impl Values {
    pub fn new(separator: Separator, scalar: Scalar) -> Values {
        let elements = Elements::new(scalar);
        Values { elements, separator, is_shown: [false; 2], assumed: [None, None], empty_row: None }
    }

    pub fn is_empty(&self) -> bool {
        self.elements.bytes.is_empty()
    }

    /// Adds a cell that must be a number.
    pub fn push(&mut self, cell: &str, line: u64) -> Result<Value, ReadError> {
        let scalar = self.elements.scalar;
        let value = parse::element(&self.plain(cell, line)?, scalar).map_err(|why| {
            let advice = match cell {
                _ if is_missing(cell) => "; write NaN for a missing value",
                _ if cell.contains(['%', '$', '€', '£', '¥', '(']) => {
                    "; save plain numbers, without units or brackets"
                }
                _ => "",
            };
            ReadError::at(line, format!("{} {}{advice}", quoted(cell), why.explain(scalar)))
        })?;
        self.elements.push(value)?;
        if let Some((_, is_followed)) = &mut self.empty_row {
            *is_followed = true;
        }
        Ok(value)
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
            (line, "this row of empty cells is skipped, so later values move up; write NaN for a missing value".into())
        });
        Ok(LoadedArray {
            warnings: warnings.into_iter().chain([about_row]).flatten().collect(),
            ..self.elements.into()
        })
    }
}

pub fn empty_cell(line: u64, column: usize) -> ReadError {
    let column = column + 1;
    ReadError::at(line, format!("the cell in column {column} is empty; fill it in, or write NaN for a missing value"))
}

/// Tells of a second row of names, which could also be a first row of values.
pub fn skipped(line: u64, cell: &str) -> LineWarning {
    (line, format!("{} is skipped as part of the header: its row has no number", quoted(cell)))
}
