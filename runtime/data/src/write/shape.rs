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
        let may_have_each_columns = job.is_reduced() && !job.has_named_outputs() && width != own_width.or(Some(1));
        OutputLayout { width, names: job.header(), picture: input_picture(job), may_have_each_columns }
    }
}

impl From<&Columns> for OutputLayout {
    fn from(columns: &Columns) -> OutputLayout {
        match columns {
            Columns::Count(count) => OutputLayout { width: Some(*count), ..OutputLayout::default() },
            Columns::Named(names) => OutputLayout::named(names.clone()),
        }
    }
}

impl OutputLayout {
    pub(super) fn named(names: Vec<String>) -> OutputLayout {
        OutputLayout { width: Some(names.len()), names: Some(names), ..OutputLayout::default() }
    }

    pub(super) fn columns(&self) -> Option<Columns> {
        self.names.clone().map(Columns::Named).or(self.width.map(Columns::Count))
    }
}

/// It comes from the inputs `NAME_width`, `NAME_height` and `NAME_max`, which a checkpoint holds too, or else from the
/// first two axes of the inputs that have the most. Of several pictures, the deepest decides the depth.
fn input_picture(job: &Job) -> Option<InputPicture> {
    let side = |name: String| job.scalar_input(&name).map(as_double).filter(|side| *side >= 1.0 && side.fract() == 0.0);
    let picture = |array: &str, width, height| {
        let is_deep = job.scalar_input(&format!("{array}_max")).is_some_and(|max| as_double(max) > u8::MAX.into());
        let depth = if is_deep { Depth::Sixteen } else { Depth::Eight };
        Some(InputPicture { width: side(width)? as u64, height: side(height)? as u64, depth })
    };
    let module = job.module().module();
    let arrays = module.inputs.iter().enumerate().filter(|(_, input)| matches!(input.ty, InputType::Array(_)));
    let arrays: Vec<_> = arrays.map(|(number, input)| (&input.name, module.axes_of_input(number).len())).collect();
    let mut pictures: Vec<_> = arrays
        .iter()
        .filter_map(|(name, _)| picture(name, format!("{name}_width"), format!("{name}_height")))
        .collect();
    if pictures.is_empty() {
        let most = arrays.iter().map(|(_, rank)| *rank).max();
        let names = arrays.iter().filter(|(_, rank)| Some(*rank) == most).map(|(name, _)| name);
        pictures
            .extend(names.filter_map(|name| picture(name, format!("length({name}, 1)"), format!("length({name}, 0)"))));
    }
    let mut pictures = pictures.into_iter();
    let first = pictures.next()?;
    pictures.try_fold(first, |all, next| {
        let depth = all.depth.max(next.depth);
        ((all.width, all.height) == (next.width, next.height)).then_some(InputPicture { depth, ..all })
    })
}
