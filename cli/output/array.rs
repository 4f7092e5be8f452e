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
    Picture(u64, Palette),
    /// A picture of the input picture's size. The number of values tells its channels.
    LikeInput { width: u64, height: u64 },
}

impl Layout {
    pub fn npy(shape: &Shape) -> Layout {
        Layout::Npy(shape.width.map(|width| width as u64))
    }

    pub fn picture(shape: &Shape, palette: Option<Palette>) -> Result<Layout> {
        match (shape.width, shape.picture, palette) {
            (Some(width), ..) => Ok(Layout::Picture(width as u64, palette.unwrap_or(Palette::Levels(1)))),
            (None, Some((width, _)), Some(palette)) if width <= MAX_SIDE => Ok(Layout::Picture(width, palette)),
            (None, Some((width, height)), None) if width.max(height) <= MAX_SIDE => {
                Ok(Layout::LikeInput { width, height })
            }
            _ => Err(Failure::refused("a picture needs its width in pixels: add --columns WIDTH")),
        }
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
            Layout::Picture(width, palette) if !count.is_multiple_of(width * palette.values_per_pixel()) => {
                match palette.values_per_pixel() {
                    1 => format!("do not fill rows of {width} pixels"),
                    channels => format!("do not fill rows of {width} pixels with {channels} values each"),
                }
            }
            Layout::Picture(width, palette) if count / width / palette.values_per_pixel() > MAX_SIDE => {
                format!("make more than {MAX_SIDE} rows")
            }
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
            Layout::Picture(width, palette) => match count / width / palette.values_per_pixel() {
                0 => return Ok(false),
                height => picture::write(&mut self.spool, (width, height.min(MAX_SIDE)), palette, out)?,
            },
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
