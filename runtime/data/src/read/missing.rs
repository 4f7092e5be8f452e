//! Missing values: how files write them, and what becomes of them.

use cmm_vm::{Scalar, Value};

/// What people and programs write in place of a value, in any letter case. Marks of values that went wrong are not among
/// them, such as Fortran's `****` and a spreadsheet's `#DIV/0!`.
const MARKS: [&str; 21] = [
    "", "-", "–", "—", ".", "..", "...", "…", ":", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "null", "(null)",
    "none", "missing", "\\N",
];

/// Whether a cell stands for a missing value.
pub fn is_missing(cell: &str) -> bool {
    // `Na` and `Nat` are names, of sodium and of people.
    cell == "NaT" || (cell != "Na" && MARKS.iter().any(|mark| cell.eq_ignore_ascii_case(mark)))
}

/// What a missing value in a file means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Missing {
    /// An error, where the user has no option to change that.
    #[default]
    #[cfg_attr(feature = "clap", value(skip))]
    Forbidden,
    /// Refuse the file
    Error,
    /// Read it as NaN
    Nan,
}

impl Missing {
    /// The value that stands for a missing one. The error is advice, which follows a message about the cell.
    pub(super) fn value(self, scalar: Scalar) -> Result<Value, String> {
        // The same bits as the text `NaN` gives.
        let nan = match scalar {
            Scalar::Float => Some(Value::Float(f32::NAN)),
            Scalar::Double => Some(Value::Double(f64::NAN)),
            _ => None,
        };
        nan.filter(|_| self == Missing::Nan).ok_or_else(|| self.advice(scalar))
    }

    /// What to do about a missing value that is not read.
    pub(super) fn advice(self, scalar: Scalar) -> String {
        match (self, scalar) {
            (Missing::Forbidden, _) => "fill it in".into(),
            (_, Scalar::Float | Scalar::Double) => {
                "fill it in, or read missing values as NaN with --missing nan".into()
            }
            _ => format!("fill it in, as the type {scalar} has no NaN; --missing nan needs a float[] or a double[]"),
        }
    }
}
