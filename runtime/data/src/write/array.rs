//! The formats that hold one array of numbers: settles the array's size, and has it written.

use std::io::{self, Write};
use std::path::PathBuf;

use cmm_job::Output;
use cmm_runtime::Spool;

use super::error::WriteError;
use super::npy;
use super::numbers::Numbers;
use super::picture::{self, Depth, MAX_SIDE, Palette};
use super::shape::InputPicture;
use super::shape::OutputLayout;

/// What the values will become.
#[derive(Clone, Copy)]
pub enum ArrayKind {
    /// A NumPy array, with rows of this width or with one dimension.
    Npy(Option<u64>),
    /// A picture of this width.
    Picture(u64, PixelLayout),
    /// A picture of the input picture's size and depth. The number of values tells its channels.
    LikeInput(InputPicture),
}

impl ArrayKind {
    pub fn npy(shape: &OutputLayout) -> ArrayKind {
        ArrayKind::Npy(shape.width.map(|width| width as u64))
    }

    pub fn picture(shape: &OutputLayout, chosen: Option<Palette>) -> Result<ArrayKind, WriteError> {
        if shape.may_have_each_columns {
            return Err(WriteError::advised(
                "a picture cannot show reduced rows, which the values of --each lead",
                "for a heat map, average inside the program, leave out --reduce, \
                 and give --columns the number of values of the last --each",
            ));
        }
        let width = match (shape.width, shape.picture, chosen) {
            (Some(width), ..) => width as u64,
            (None, Some(input), Some(_)) if input.width <= MAX_SIDE => input.width,
            (None, Some(input), None) if input.width.max(input.height) <= MAX_SIDE => {
                return Ok(ArrayKind::LikeInput(input));
            }
            _ => return Err(WriteError::unfit("a picture needs its width in pixels: add --columns WIDTH")),
        };
        let input = shape.picture.filter(|input| input.width == width);
        let input_pixels = input.and_then(|input| width.checked_mul(input.height));
        let depth = input.map_or(Depth::Eight, |input| input.depth);
        Ok(ArrayKind::Picture(width, PixelLayout { chosen, input_pixels, depth }))
    }
}

/// What decides how values make a pixel.
#[derive(Clone, Copy)]
pub struct PixelLayout {
    chosen: Option<Palette>,
    /// How many the input picture has, if it is as wide as the output.
    input_pixels: Option<u64>,
    depth: Depth,
}

impl PixelLayout {
    /// The channels with which `count` values make a picture of the input's size.
    fn fitting_channels(self, count: u64) -> Option<u64> {
        (1..=4).find(|channels| self.input_pixels.and_then(|pixels| pixels.checked_mul(*channels)) == Some(count))
    }

    fn palette(self, count: u64) -> Palette {
        self.chosen.unwrap_or(Palette::Levels(self.fitting_channels(count).unwrap_or(1)))
    }

    /// `--channels 1` is how to ask for grey pictures one below another, so it draws no warning.
    fn warning(self, count: u64) -> Option<String> {
        let (fitting, palette) = (self.fitting_channels(count)?, self.palette(count));
        let option = match palette {
            Palette::Levels(1) => return None,
            Palette::Levels(_) => "--channels",
            Palette::Map(_) => "--colormap",
        };
        let taken = palette.values_per_pixel();
        (fitting != taken).then(|| {
            format!(
                "the picture is not as high as the input: the job outputs {fitting} values for each of the input's \
                 pixels, but {option} takes {taken}"
            )
        })
    }
}

/// Gathers the values, and writes them when the job ends.
pub struct Array {
    layout: ArrayKind,
    shape: OutputLayout,
    numbers: Numbers,
}

impl Array {
    pub fn new(layout: ArrayKind, shape: OutputLayout, scratch_folder: PathBuf) -> Array {
        Array { layout, shape, numbers: Numbers::new(scratch_folder) }
    }

    pub fn add(&mut self, output: Output<'_>) -> Result<(), WriteError> {
        self.numbers.push(output)
    }

    /// Checks that a NumPy array would keep every digit of every integer.
    pub fn check_exact(&self) -> Result<(), WriteError> {
        match (self.layout, self.numbers.scalar()) {
            (ArrayKind::Npy(_), Err(integer)) => Err(WriteError::advised(
                format_args!(
                    "an .npy array has one type, and the float64 that this output needs would round the integer {integer}"
                ),
                "CSV and JSON keep every digit; or let the program output that integer as a double",
            )),
            _ => Ok(()),
        }
    }

    /// The output as it came, for another format.
    pub fn into_output(self) -> (Spool, OutputLayout) {
        (self.numbers.into_spool(), self.shape)
    }

    /// Checks that the values of a job that is done fill the array.
    pub fn check_whole(&self) -> Result<(), WriteError> {
        let count = self.numbers.count();
        let cause = match self.layout {
            ArrayKind::Npy(Some(width)) if !count.is_multiple_of(width) => format!("do not fill rows of {width}"),
            ArrayKind::Picture(..) if count == 0 => "make no picture".into(),
            ArrayKind::Picture(width, pixels) => match pixels.palette(count).values_per_pixel() {
                1 if !count.is_multiple_of(width) => format!("do not fill rows of {width} pixels"),
                channels if !count.is_multiple_of(width * channels) => {
                    format!("do not fill rows of {width} pixels with {channels} values each")
                }
                channels if count / width / channels > MAX_SIDE => format!("make more than {MAX_SIDE} rows"),
                _ => return Ok(()),
            },
            ArrayKind::LikeInput(InputPicture { width, height, .. })
                if !(1..=4).any(|channels| count == width * height * channels) =>
            {
                format!(
                    "are not 1 to 4 for each of the input picture's {width} by {height} pixels; give --columns WIDTH and --channels N"
                )
            }
            _ => return Ok(()),
        };
        Err(WriteError::unfit(format_args!("the job's {count} values {cause}")))
    }

    /// Writes the whole rows.
    pub fn write(mut self, out: &mut impl Write) -> io::Result<Finished> {
        const EMPTY: Finished = Finished { is_empty: true, warning: None, beside: Vec::new() };
        let count = self.numbers.count();
        let warning = match self.layout {
            ArrayKind::Npy(width) => {
                let Ok(scalar) = self.numbers.scalar() else { return Ok(EMPTY) };
                let shape = width.map_or(vec![count], |width| vec![count / width, width]);
                npy::write(&mut self.numbers, scalar, &shape, out)?;
                None
            }
            ArrayKind::Picture(width, pixels) => {
                let palette = pixels.palette(count);
                let height = (count / width / palette.values_per_pixel()).min(MAX_SIDE);
                if height == 0 {
                    return Ok(EMPTY);
                }
                let about_values = picture::write(&mut self.numbers, (width, height), palette, pixels.depth, out)?;
                pixels.warning(count).or(about_values)
            }
            // Part of such a picture does not tell its channels.
            ArrayKind::LikeInput(_) if self.check_whole().is_err() => return Ok(EMPTY),
            ArrayKind::LikeInput(InputPicture { width, height, depth }) => {
                let palette = Palette::Levels(count / width / height);
                picture::write(&mut self.numbers, (width, height), palette, depth, out)?
            }
        };
        out.flush()?;
        Ok(Finished { warning, ..Finished::default() })
    }
}

/// What [`Encoder::finish`](super::Encoder::finish) has written.
#[derive(Default)]
pub struct Finished {
    /// Whether the output has made no file at all, as a picture without one whole row does.
    pub is_empty: bool,
    /// What the user should know of the file.
    pub warning: Option<String>,
    /// As text, the results that the file could not hold, such as the means that come with a picture.
    pub beside: Vec<u8>,
}
