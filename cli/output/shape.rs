//! How a job's output is arranged.

use cmm_runtime::{Columns, Job};
use cmm_vm::Value;
use cmm_vm::bytecode::InputType;

/// How many values make a row, and what they are called.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub width: Option<usize>,
    pub names: Option<Vec<String>>,
    /// The width and height of the job's input pictures, if they have one size.
    pub picture: Option<(u64, u64)>,
    /// Whether the rows are reduced, and may be led by the values of `--each`.
    pub may_be_led: bool,
}

impl From<&Job> for Shape {
    fn from(job: &Job) -> Shape {
        let width = job.row_width();
        let own_width = job.columns().and_then(|columns| Shape::from(columns).width);
        let may_be_led = job.is_reduced() && width != own_width.or(Some(1));
        Shape { width, names: job.header(), picture: picture_size(job), may_be_led }
    }
}

impl From<&Columns> for Shape {
    fn from(columns: &Columns) -> Shape {
        match columns {
            Columns::Count(count) => Shape { width: Some(*count), ..Shape::default() },
            Columns::Named(names) => Shape { width: Some(names.len()), names: Some(names.clone()), ..Shape::default() },
        }
    }
}

/// It comes from the inputs `NAME_width` and `NAME_height`, which a checkpoint holds too.
fn picture_size(job: &Job) -> Option<(u64, u64)> {
    let measure = |array: &str, measure: &str| match job.scalar_input(&format!("{array}_{measure}"))? {
        Value::Int(count) => u64::try_from(count).ok(),
        Value::Long(count) => u64::try_from(count).ok(),
        _ => None,
    };
    let arrays = job.module().inputs().iter().filter(|input| matches!(input.ty, InputType::Array(_)));
    let mut sizes = arrays.filter_map(|array| measure(&array.name, "width").zip(measure(&array.name, "height")));
    sizes.next().filter(|&(width, height)| width > 0 && height > 0 && sizes.all(|other| other == (width, height)))
}
