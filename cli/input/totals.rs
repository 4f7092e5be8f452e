//! Watches a column for a row that sums up the others, which would pass for a value.

use cmm_vm::Value;

use super::array::ReadError;
use crate::failure::quoted;

/// The labels of such rows. A remark in brackets or a colon may follow, as in `Total (EUR)`.
const LABELS: [&str; 7] = ["total", "totals", "subtotal", "grand total", "sum", "average", "mean"];

/// However few digits a table was saved with, a total is not off by more than this share of it.
const MAX_ROUNDING: f64 = 0.05;

/// What adding in `float` may lose, as a share of the values' sizes.
const ARITHMETIC_ERROR: f64 = 1e-6;

/// The values so far.
#[derive(Default)]
pub struct Totals {
    sum: f64,
    /// The sum without signs.
    size: f64,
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
        if LABELS.iter().any(|known| label.eq_ignore_ascii_case(known)) && self.is_summed_up_by(cell, value) {
            let cause = "marks a row that sums up the others; delete it, or change its label";
            return Err(ReadError::at(line, format!("{} {cause}", quoted(first_cell))));
        }
        // A spreadsheet leaves missing values out of its sums too.
        if value.is_finite() {
            self.sum += value;
            self.size += value.abs();
            self.count += 1;
        }
        Ok(())
    }

    /// Whether a value is the sum or the mean so far, to its last digit. The terms of a sum may be rounded too.
    fn is_summed_up_by(&self, cell: &str, value: f64) -> bool {
        let mantissa = cell.split(['e', 'E', 'd', 'D']).next().unwrap_or_default();
        let digits = mantissa.chars().filter(char::is_ascii_digit).skip_while(|digit| *digit == '0').count();
        let half_unit = 10_f64.powf(value.abs().log10().floor() + 1.0 - digits as f64) / 2.0;
        let is_near = |divisor: f64, roundings: f64| {
            let exact = self.sum / divisor;
            let rounding = (half_unit * roundings).min(MAX_ROUNDING * exact.abs());
            (value - exact).abs() <= rounding + ARITHMETIC_ERROR * self.size / divisor
        };
        let count = self.count as f64;
        self.count > 0 && (is_near(1.0, count + 1.0) || is_near(count, 1.0))
    }
}
