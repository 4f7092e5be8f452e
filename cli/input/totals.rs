//! Watches a column for rows that sum up the others, which would pass for values.

use cmm_vm::Value;

use super::array::{Doubt, ReadError};
use crate::failure::quoted;

/// The words that start or end the label of a sum or a mean, as in `Total (EUR)` and `East Total`.
const SUMMARIES: [&str; 18] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "average",
    "avg",
    "mean",
    "summe",
    "zwischensumme",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "mittelwert",
    "durchschnitt",
    "somme",
    "moyenne",
    "totale",
    "totaal",
];

/// The labels of other statistics. They are common in data too, so they count only as a whole cell of the last row.
const STATISTICS: [&str; 10] =
    ["count", "median", "min", "max", "minimum", "maximum", "variance", "stdev", "std dev", "standard deviation"];

/// How far a sum may be off, as a share of it, because the values were saved with fewer digits.
const ROUNDING: f64 = 1e-3;

/// The same where no label points to a sum: only what a `float` loses.
const PRECISION: f64 = 2e-7;

/// The rows so far.
#[derive(Default)]
pub struct Totals {
    /// Of the rows without a summary's label: all, and those since the last row with one.
    all: Tally,
    section: Tally,
    /// The line and label of the first row with one, and of the latest after it.
    first: Option<(u64, String)>,
    latest: Option<(u64, String)>,
    /// Whether such a row has had another value than a sum or a mean. The label may then be one of the table's own words.
    is_contradicted: bool,
    /// The line of the latest row, if it would pass for a summary at the end of the table.
    suspect: Option<u64>,
}

impl Totals {
    /// Takes the cells of a row, and its value in the column.
    pub fn add<'a>(&mut self, cells: impl Iterator<Item = &'a str> + Clone, value: Value, line: u64) {
        let value = as_double(value);
        let mut words = cells.clone().filter(|cell| cell.contains(char::is_alphabetic));
        if let Some(label) = words.clone().find(|cell| is_summary(cell)) {
            let place = if self.first.is_none() { &mut self.first } else { &mut self.latest };
            *place = Some((line, quoted(label)));
            self.is_contradicted |= !(self.all.comes_to(value) || self.section.comes_to(value));
            (self.section, self.suspect) = (Tally::default(), None);
            return;
        }
        let lacks_label = cells.clone().next() == Some("");
        let is_suspect = words.any(|cell| is_among(cell.trim_end_matches(':'), &STATISTICS))
            || (lacks_label && self.all.count > 1 && self.all.comes_to(value))
            || self.all.is_unmistakable_sum(value);
        self.suspect = is_suspect.then_some(line);
        self.all.add(value);
        self.section.add(value);
    }

    /// Refuses the table if labels and values agree that it has summaries, and doubts it if only one of them says so.
    pub fn finish(self) -> Result<Vec<Doubt>, ReadError> {
        if let Some((line, label)) = self.first.as_ref().filter(|_| !self.is_contradicted) {
            let cause = format!("{label} marks a row that sums up the others; delete it, or change its label");
            return Err(ReadError::Line { line: *line, cause });
        }
        // The first may be a film or a firm, and must not hide a total at the end.
        let labelled = self.first.into_iter().chain(self.latest);
        let rows = labelled.map(|(line, label)| (line, format!("the row labelled {label}")));
        let rows = rows.chain(self.suspect.map(|line| (line, "the last row".into())));
        Ok(rows.map(|(line, row)| (line, row + " is read as a value; delete it if it sums up the others")).collect())
    }
}

#[derive(Default)]
struct Tally {
    sum: f64,
    count: u64,
    greatest_size: f64,
}

impl Tally {
    /// A spreadsheet leaves missing values out of its sums too.
    fn add(&mut self, value: f64) {
        if value.is_finite() {
            self.sum += value;
            self.count += 1;
            self.greatest_size = self.greatest_size.max(value.abs());
        }
    }

    /// Whether `value` is the sum or the mean.
    fn comes_to(&self, value: f64) -> bool {
        self.count > 0 && [self.sum, self.sum / self.count as f64].iter().any(|exact| is_near(value, *exact, ROUNDING))
    }

    /// Whether `value` is the sum, and hardly by chance as in 1, 2, 3 or among small counts.
    fn is_unmistakable_sum(&self, value: f64) -> bool {
        self.count > 2 && value.abs() > self.greatest_size && is_near(value, self.sum, PRECISION)
    }
}

fn is_near(value: f64, exact: f64, share: f64) -> bool {
    (value - exact).abs() <= share * exact.abs()
}

fn is_summary(cell: &str) -> bool {
    let mut words = cell.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    [words.next(), words.next_back()].into_iter().flatten().any(|word| is_among(word, &SUMMARIES))
}

fn is_among(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn as_double(value: Value) -> f64 {
    match value {
        Value::Bool(_) | Value::Char(_) => value.to_bits() as f64,
        Value::Int(value) => value.into(),
        Value::Long(value) => value as f64,
        Value::Float(value) => value.into(),
        Value::Double(value) => value,
    }
}
