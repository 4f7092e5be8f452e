//! Notices a single column whose numbers the separator has cut apart, such as `1,234.50`, `1 234` or `2,25`.

use super::array::Doubt;
use super::notation::is_one_number;
use super::separator::Separator;
use crate::failure::quoted;

/// A row of more bytes is not one number.
const LONGEST: usize = 64;

/// The rows of numbers so far, each with its cells joined again.
pub struct SplitNumbers {
    /// What may have cut them. It is none once a row has proved to be several numbers.
    separator: Option<char>,
    row: String,
    cells: usize,
    /// The line and text of the first row that has several cells.
    example: Option<(u64, String)>,
    /// Whether a row makes little sense as cells: the header names another number, or one starts with a needless zero.
    is_odd: bool,
}

impl SplitNumbers {
    pub fn new(separator: Separator) -> SplitNumbers {
        let separator = matches!(separator, Separator::Comma | Separator::Spaces).then(|| separator.byte().into());
        SplitNumbers { separator, row: String::new(), cells: 0, example: None, is_odd: false }
    }

    pub fn add(&mut self, cell: &str) {
        let Some(separator) = self.separator else { return };
        if self.cells > 0 {
            self.row.push(separator);
            self.is_odd |= matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
        }
        self.row += cell;
        self.cells += 1;
        if self.row.len() > LONGEST {
            self.separator = None;
        }
    }

    /// Ends a row that stands below a header of so many `names`.
    pub fn end_row(&mut self, line: u64, names: usize) {
        if self.cells > 1 {
            self.separator = self.separator.filter(|_| is_one_number(&self.row));
            self.example.get_or_insert_with(|| (line, self.row.clone()));
        }
        self.is_odd |= names > 0 && names != self.cells;
        self.row.clear();
        self.cells = 0;
    }

    pub fn doubt(self) -> Option<Doubt> {
        let (line, row) = self.example.filter(|_| self.is_odd && self.separator.is_some())?;
        let advice = "if it is one, save the table without thousands marks and with `.` as the decimal mark";
        Some((line, format!("{} is read as several numbers; {advice}", quoted(row))))
    }
}
