//! How a job's output is arranged.

use cmm_runtime::{Columns, Job};

/// How many values make a row, and what they are called.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub width: Option<usize>,
    pub names: Option<Vec<String>>,
    /// The width and height of the job's input pictures, if they have one size and no width is given.
    pub picture: Option<(u64, u64)>,
}

impl From<&Job> for Shape {
    fn from(job: &Job) -> Shape {
        let width = job.row_width();
        Shape { width, names: job.header(), picture: None }
    }
}

impl From<&Columns> for Shape {
    fn from(columns: &Columns) -> Shape {
        match columns {
            Columns::Count(count) => Shape { width: Some(*count), ..Shape::default() },
            Columns::Named(names) => Shape { width: Some(names.len()), names: Some(names.clone()), picture: None },
        }
    }
}
