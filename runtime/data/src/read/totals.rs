//! Watches a column for a row that sums up the others, which would pass for a value.

use cmm_job::quoted;
use cmm_vm::Value;

use super::array::ReadError;
use super::missing::is_missing;

/// The labels of such rows. A remark in brackets or a colon may follow, as in `Total (EUR)`.
const LABELS: [&str; 7] = ["total", "totals", "subtotal", "grand total", "sum", "average", "mean"];

/// However few digits a table was saved with, a total is not off by more than this share of the values' sizes.
const MAX_ROUNDING: f64 = 0.05;

/// What adding in `float` may lose, as a share of the values' sizes.
const ARITHMETIC_ERROR: f64 = 1e-6;

/// The values so far.
#[derive(Default)]
pub struct Totals {
    sum: f64,
    /// The sum without signs.
    size: f64,
    /// How far the sum may be off, as the values were rounded when they were written.
    rounding: f64,
    count: u64,
}

impl Totals {
    /// Takes a row's first cell, and its value as written and as read. It fails if both say that the row is a total.
    pub fn add(&mut self, first_cell: &str, cell: &str, value: Value, line: u64) -> Result<(), ReadError> {
        let value = match value {
            Value::Bool(_) | Value::Char(_) => value.to_bits() as f64,
            Value::Int(value) => value.into(),
            Value::Long(value) => value as f64,
            Value::Float(value) => value.into(),
            Value::Double(value) => value,
        };
        let label = first_cell.split(['(', ':']).next().unwrap_or_default().trim_end();
        // A row of totals leaves out the columns that have none.
        let is_total = || (self.count > 0 && is_missing(cell)) || self.is_summed_up_by(cell, value);
        if LABELS.iter().any(|known| label.eq_ignore_ascii_case(known)) && is_total() {
            let cause = "marks a row that sums up the others; delete it, or change its label";
            return Err(ReadError::at(line, format!("{} {cause}", quoted(first_cell))));
        }
        // A spreadsheet leaves missing values out of its sums too.
        if value.is_finite() {
            self.sum += value;
            self.size += value.abs();
            self.rounding += rounding(cell, value);
            self.count += 1;
        }
        Ok(())
    }

    /// Whether a value is the sum or the mean so far, as far as the digits of all can tell.
    fn is_summed_up_by(&self, cell: &str, value: f64) -> bool {
        let is_near = |divisor: f64| {
            let (exact, size) = (self.sum / divisor, self.size / divisor);
            let rounding = (self.rounding / divisor + rounding(cell, value)).min(MAX_ROUNDING * size);
            (value - exact).abs() <= rounding + ARITHMETIC_ERROR * size
        };
        self.count > 0 && (is_near(1.0) || is_near(self.count as f64))
    }
}

/// Half a unit in the last digit of a cell that has this value.
fn rounding(cell: &str, value: f64) -> f64 {
    let mantissa = cell.bytes().take_while(|byte| !byte.is_ascii_alphabetic()).filter(u8::is_ascii_digit);
    let (first_place, digits) = match value == 0.0 {
        true => (0, mantissa.count()),
        false => (value.abs().log10().floor() as i32, mantissa.skip_while(|digit| *digit == b'0').count()),
    };
    10_f64.powi(first_place.saturating_sub(digits as i32 - 1)) / 2.0
}
