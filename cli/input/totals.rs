//! Watches a column for a row that sums up the others, which would pass for a value.

use cmm_vm::Value;

use super::array::ReadError;
use crate::failure::quoted;

/// The labels of such rows. A remark in brackets or a colon may follow, as in `Total (EUR)`.
const LABELS: [&str; 7] = ["total", "totals", "subtotal", "grand total", "sum", "average", "mean"];

/// How far a total may be off, as a share of it, because the table was saved with fewer digits.
const ROUNDING: f64 = 5e-3;

/// The values so far.
#[derive(Default)]
pub struct Totals {
    sum: f64,
    count: u64,
}

impl Totals {
    /// Takes a row's first cell and its value. It fails if both say that the row is a total.
    pub fn add(&mut self, first_cell: &str, value: Value, line: u64) -> Result<(), ReadError> {
        let value = match value {
            Value::Bool(_) | Value::Char(_) => value.to_bits() as f64,
            Value::Int(value) => value.into(),
            Value::Long(value) => value as f64,
            Value::Float(value) => value.into(),
            Value::Double(value) => value,
        };
        let label = first_cell.split(['(', ':']).next().unwrap_or_default().trim_end();
        let is_near = |exact: f64| (value - exact).abs() <= ROUNDING * exact.abs();
        if LABELS.iter().any(|known| label.eq_ignore_ascii_case(known))
            && self.count > 0
            && (is_near(self.sum) || is_near(self.sum / self.count as f64))
        {
            let cause = "marks a row that sums up the others; delete it, or change its label";
            return Err(ReadError::at(line, format!("{} {cause}", quoted(first_cell))));
        }
        // A spreadsheet leaves missing values out of its sums too.
        if value.is_finite() {
            self.sum += value;
            self.count += 1;
        }
        Ok(())
    }
}
