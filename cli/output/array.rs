//! The formats that hold one array of numbers: settles the array's size, and has it written.

use std::io::{self, BufWriter, Write};

use cmm_runtime::{Item, Output};

use super::picture::{self, MAX_SIDE, Palette};
use super::spool::Spool;
use super::{Destination, Shape, npy};
use crate::console;
use crate::failure::{Failure, Result, quoted};

/// What the values will become.
#[derive(Clone, Copy)]
pub enum Layout {
    /// A NumPy array, with rows of this width or with one dimension.
    Npy(Option<u64>),
    /// A picture of this width.
    Picture(u64, Pixels),
    /// A picture of the input picture's size. The number of values tells its channels.
    LikeInput { width: u64, height: u64 },
}

impl Layout {
    pub fn npy(shape: &Shape) -> Layout {
        Layout::Npy(shape.width.map(|width| width as u64))
    }

    pub fn picture(shape: &Shape, chosen: Option<Palette>) -> Result<Layout> {
        if shape.may_be_led {
            return Err(Failure::refused("a picture cannot show reduced rows, which the values of --each lead").note(
                "note: for a heat map, average inside the program, leave out --reduce, \
                 and give --columns the number of values of the last --each",
            ));
        }
        let width = match (shape.width, shape.picture, chosen) {
            (Some(width), ..) => width as u64,
            (None, Some((width, _)), Some(_)) if width <= MAX_SIDE => width,
            (None, Some((width, height)), None) if width.max(height) <= MAX_SIDE => {
                return Ok(Layout::LikeInput { width, height });
            }
            _ => return Err(Failure::refused("a picture needs its width in pixels: add --columns WIDTH")),
        };
        let input = shape.picture.filter(|(input_width, _)| *input_width == width);
        let input_pixels = input.and_then(|(width, height)| width.checked_mul(height));
        Ok(Layout::Picture(width, Pixels { chosen, input_pixels }))
    }
}

/// What decides how many values make a pixel.
#[derive(Clone, Copy)]
pub struct Pixels {
    chosen: Option<Palette>,
    /// How many the input picture has, if it is as wide as the output.
    input_pixels: Option<u64>,
}

impl Pixels {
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
    layout: Layout,
    spool: Spool,
}

impl Array {
    pub fn new(layout: Layout, destination: &Destination) -> Array {
        Array { layout, spool: Spool::new(destination.scratch_folder()) }
    }

    pub fn add(&mut self, output: Output<'_>, destination: &Destination) -> Result<()> {
        for item in output.items() {
            let stored = match item {
                Item::Value(value) => self.spool.push(value),
                Item::Wide(sum) => self.spool.push_wide(sum),
                Item::Text(text) => {
                    let cause = format_args!(
                        "the program outputs the text {}, but .npy and .png hold only numbers",
                        quoted(text)
                    );
                    return Err(
                        Failure::refused(cause).note("note: a char[] is one text; a single char counts as a number")
                    );
                }
                _ => continue,
            };
            stored.map_err(|error| destination.failure(&error))?;
        }
        Ok(())
    }

    /// Checks that the values of a job that is done fill the array.
    pub fn check_whole(&self) -> Result<()> {
        let count = self.spool.count();
        let cause = match self.layout {
            Layout::Npy(Some(width)) if !count.is_multiple_of(width) => format!("do not fill rows of {width}"),
            Layout::Picture(..) if count == 0 => "make no picture".into(),
            Layout::Picture(width, pixels) => match pixels.palette(count).values_per_pixel() {
                1 if !count.is_multiple_of(width) => format!("do not fill rows of {width} pixels"),
                channels if !count.is_multiple_of(width * channels) => {
                    format!("do not fill rows of {width} pixels with {channels} values each")
                }
                channels if count / width / channels > MAX_SIDE => format!("make more than {MAX_SIDE} rows"),
                _ => return Ok(()),
            },
            Layout::LikeInput { width, height } if !(1..=4).any(|channels| count == width * height * channels) => {
                format!(
                    "are not 1 to 4 for each of the input picture's {width} by {height} pixels; give --columns WIDTH and --channels N"
                )
            }
            _ => return Ok(()),
        };
        Err(Failure::refused(format_args!("the job's {count} values {cause}")))
    }

    /// Writes the whole rows. Gives false if they make no file.
    pub fn write(mut self, destination: &mut Destination) -> Result<bool> {
        let written = self.encode(&mut BufWriter::new(destination.stream()));
        written.map_err(|error| destination.failure(&error))
    }

    fn encode(&mut self, out: &mut impl Write) -> io::Result<bool> {
        let count = self.spool.count();
        let warning = match self.layout {
            Layout::Npy(None) => npy::write(&mut self.spool, &[count], out)?,
            Layout::Npy(Some(width)) => npy::write(&mut self.spool, &[count / width, width], out)?,
            Layout::Picture(width, pixels) => {
                let palette = pixels.palette(count);
                let about_values = match count / width / palette.values_per_pixel() {
                    0 => return Ok(false),
                    height => picture::write(&mut self.spool, (width, height.min(MAX_SIDE)), palette, out)?,
                };
                pixels.warning(count).or(about_values)
            }
            // Part of such a picture does not tell its channels.
            Layout::LikeInput { .. } if self.check_whole().is_err() => return Ok(false),
            Layout::LikeInput { width, height } => {
                picture::write(&mut self.spool, (width, height), Palette::Levels(count / width / height), out)?
            }
        };
        out.flush()?;
        warning.into_iter().for_each(|warning| console::tell(format!("warning: {warning}\n")));
        Ok(true)
    }
}
