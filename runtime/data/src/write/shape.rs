//! How a job's output is arranged.

use cmm_job::{Columns, Job};
use cmm_vm::bytecode::InputType;

use super::numbers::as_double;
use super::picture::Depth;

/// How many values make a row, and what they are called.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputLayout {
    /// The values in a row, if the output has rows.
    pub width: Option<usize>,
    /// The header.
    pub names: Option<Vec<String>>,
    /// The job's input pictures, if they have one size.
    pub picture: Option<InputPicture>,
    /// Whether the rows are reduced, and may be led by the values of `--each`.
    pub may_have_each_columns: bool,
}

/// What an output picture can take over from the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputPicture {
    pub width: u64,
    pub height: u64,
    pub depth: Depth,
}

impl From<&Job> for OutputLayout {
    fn from(job: &Job) -> OutputLayout {
        let width = job.row_width();
        let own_width = job.columns().and_then(|columns| OutputLayout::from(columns).width);
        let may_have_each_columns = job.is_reduced() && width != own_width.or(Some(1));
        OutputLayout { width, names: job.header(), picture: input_picture(job), may_have_each_columns }
    }
}

impl From<&Columns> for OutputLayout {
    fn from(columns: &Columns) -> OutputLayout {
        match columns {
            Columns::Count(count) => OutputLayout { width: Some(*count), ..OutputLayout::default() },
            Columns::Named(names) => {
                OutputLayout { width: Some(names.len()), names: Some(names.clone()), ..OutputLayout::default() }
            }
        }
    }
}

/// It comes from the inputs `NAME_width`, `NAME_height` and `NAME_max`, which a checkpoint holds too. Of several
/// pictures, the deepest decides the depth.
fn input_picture(job: &Job) -> Option<InputPicture> {
    let measure = |array: &str, measure: &str| job.scalar_input(&format!("{array}_{measure}")).map(as_double);
    let side = |array, name| measure(array, name).filter(|side| *side >= 1.0 && side.fract() == 0.0);
    let arrays = job.module().inputs().iter().filter(|input| matches!(input.ty, InputType::Array(_)));
    let mut pictures = arrays.filter_map(|array| {
        let (width, height) = (side(&array.name, "width")? as u64, side(&array.name, "height")? as u64);
        let is_deep = measure(&array.name, "max").is_some_and(|max| max > u8::MAX.into());
        Some(InputPicture { width, height, depth: if is_deep { Depth::Sixteen } else { Depth::Eight } })
    });
    let first = pictures.next()?;
    pictures.try_fold(first, |all, next| {
        let depth = all.depth.max(next.depth);
        ((all.width, all.height) == (next.width, next.height)).then_some(InputPicture { depth, ..all })
    })
}
