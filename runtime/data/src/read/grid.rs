//! Keeps track of where the rows of a table have their values, to give its shape and to put NaN into its empty cells.

use std::ops::Range;

use cmm_job::InputShape;

use super::array::ReadError;
use super::values::{Values, short_row};

/// The lengths of a table's rows.
#[derive(Default)]
pub struct RowLengths {
    rows: usize,
    /// The line and the length of the first row, and of the first that differs from it.
    first: Option<(u64, usize)>,
    other: Option<(u64, usize)>,
}

impl RowLengths {
    /// Adds so many rows of one length, of which the first is in this line.
    pub fn add(&mut self, line: u64, rows: usize, length: usize) {
        self.rows += rows;
        if self.first.get_or_insert((line, length)).1 != length {
            self.other.get_or_insert((line, length));
        }
    }

    pub fn shape(&self) -> InputShape {
        let (first_line, columns) = self.first.unwrap_or_default();
        match self.other {
            None => InputShape::Axes(vec![self.rows, columns]),
            Some((line, length)) => InputShape::Ragged(format!(
                "the row in line {line} has the length {length}, and that in line {first_line} has {columns}"
            )),
        }
    }
}

/// Neighbouring rows that have their values in the same columns.
struct Run {
    line: u64,
    rows: usize,
    /// A blank line has none.
    cells: usize,
    /// The columns whose values have been collected.
    filled: Range<usize>,
}

/// The rows of a table whose missing values are read. Only its last row settles which empty cells are a margin, so
/// those at the ends of rows are filled afterwards.
#[derive(Default)]
pub struct Grid {
    runs: Vec<Run>,
}

impl Grid {
    pub fn add_row(&mut self, line: u64, cells: usize, filled: Range<usize>) {
        match self.runs.last_mut() {
            Some(run) if run.cells == cells && run.filled == filled => run.rows += 1,
            _ => self.runs.push(Run { line, rows: 1, cells, filled }),
        }
    }

    pub fn add_blank_lines(&mut self, lines: Range<u64>) {
        if !lines.is_empty() {
            self.runs.push(Run { line: lines.start, rows: (lines.end - lines.start) as usize, cells: 0, filled: 0..0 });
        }
    }

    /// The line and the columns of each run of rows that has values.
    pub fn filled(&self) -> impl Iterator<Item = (u64, &Range<usize>)> {
        self.runs.iter().filter(|run| !run.filled.is_empty()).map(|run| (run.line, &run.filled))
    }

    /// Gives every row a value for each of these columns that it has a cell in. Under a header it must have all.
    pub fn fill(
        mut self,
        values: &mut Values,
        columns: Range<usize>,
        has_header: bool,
    ) -> Result<RowLengths, ReadError> {
        // A blank line is how spreadsheets save an empty cell of a table with one column. In any other it is no row.
        if self.runs.iter().any(|run| run.cells > 1) {
            self.runs.retain(|run| run.cells > 0);
        }
        let end = self.runs.iter().rposition(|run| run.cells > 0).map_or(0, |last| last + 1);
        if let Some(blank) = self.runs.drain(end..).next() {
            values.skip_last_blank_lines(blank.line);
        }
        let is_spacer = |run: &&Run| run.filled.is_empty() && run.cells != 1;
        if let Some(run) = self.runs.first().filter(is_spacer).filter(|_| !has_header) {
            let cause = "this empty row may be a missing first row, or only space above the table";
            return Err(ReadError::at(run.line, format!("{cause}; write NaN in it, or delete it")));
        }

        let (collected, mut lengths) = (values.take(), RowLengths::default());
        let mut collected = collected.values();
        for run in &self.runs {
            let end = columns.end.min(run.cells.max(1));
            if end < columns.end && (has_header || end <= columns.start) {
                return Err(short_row(run.line, end));
            }
            if is_spacer(&run) {
                values.note_empty_row(run.line);
            }
            for column in (0..run.rows).flat_map(|_| columns.start..end) {
                match run.filled.contains(&column).then(|| collected.next()).flatten() {
                    Some(value) => values.push_value(value)?,
                    None => _ = values.push_empty(run.line, column)?,
                }
            }
            lengths.add(run.line, run.rows, end - columns.start);
        }
        Ok(lengths)
    }
}
