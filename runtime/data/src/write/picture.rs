//! Writes the output as a PNG picture.

use std::io::{self, Write};

use cmm_vm::Scalar;
use png::{BitDepth, ColorType, Compression, Encoder, EncodingError};

use super::colormap::Colormap;
use super::numbers::{Numbers, as_double};

/// The most pixels in a row or a column.
pub const MAX_SIDE: u64 = i32::MAX as u64;

/// What a NaN looks like on a colour scale.
const NAN_COLOUR: [u8; 3] = [0; 3];

/// The bits in a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Eight,
    Sixteen,
}

impl Depth {
    /// The highest level.
    fn white(self) -> f64 {
        match self {
            Depth::Eight => u8::MAX.into(),
            Depth::Sixteen => u16::MAX.into(),
        }
    }
}

/// How values become pixels.
#[derive(Clone, Copy)]
pub enum Palette {
    /// So many values, each a level, make a pixel.
    Levels(u64),
    /// A value makes a pixel, by its place between the least and the greatest.
    Map(Colormap),
}

impl Palette {
    pub(super) fn values_per_pixel(self) -> u64 {
        match self {
            Palette::Levels(channels) => channels,
            Palette::Map(_) => 1,
        }
    }

    fn colour_type(self) -> ColorType {
        match self {
            Palette::Levels(1) => ColorType::Grayscale,
            Palette::Levels(2) => ColorType::GrayscaleAlpha,
            Palette::Levels(3) | Palette::Map(_) => ColorType::Rgb,
            Palette::Levels(_) => ColorType::Rgba,
        }
    }
}

/// Writes the first of the numbers as a picture, whose levels have this depth. Gives a warning, if there is cause.
pub fn write(
    numbers: &mut Numbers,
    (width, height): (u64, u64),
    palette: Palette,
    depth: Depth,
    out: &mut impl Write,
) -> io::Result<Option<String>> {
    let (scalar, count) = (numbers.scalar().unwrap_or(Scalar::Double), width * height * palette.values_per_pixel());
    let extent = ValueRange::of(numbers, count, depth.white())?;

    let mut encoder = Encoder::new(out, width as u32, height as u32);
    encoder.set_color(palette.colour_type());
    encoder.set_depth(match (palette, depth) {
        (Palette::Levels(_), Depth::Sixteen) => BitDepth::Sixteen,
        _ => BitDepth::Eight,
    });
    encoder.set_compression(Compression::Balanced);
    let mut writer = encoder.write_header().map_err(io_error)?;
    let mut stream = writer.stream_writer_with_size(64 << 10).map_err(io_error)?;
    let colours = if let Palette::Map(map) = palette { Some(map.colours()) } else { None };
    let full_scale = if scalar == Scalar::Bool { depth.white() } else { 1.0 };
    let level = |value: f64| (value * full_scale).round();
    let mut bytes = Vec::new();
    numbers.replay(count, |batch| {
        let values = batch.iter().copied().map(as_double);
        bytes.clear();
        match (&colours, depth) {
            (Some(colours), _) => {
                bytes.extend(values.flat_map(|value| extent.step(value).map_or(NAN_COLOUR, |step| colours[step])))
            }
            (None, Depth::Eight) => bytes.extend(values.map(|value| level(value) as u8)),
            (None, Depth::Sixteen) => bytes.extend(values.flat_map(|value| (level(value) as u16).to_be_bytes())),
        }
        stream.write_all(&bytes)
    })?;
    stream.finish().map_err(io_error)?;
    writer.finish().map_err(io_error)?;
    Ok(extent.warning(palette, scalar))
}

fn io_error(error: EncodingError) -> io::Error {
    match error {
        EncodingError::IoError(error) => error,
        _ => io::Error::other(error),
    }
}

/// What a picture's values span.
struct ValueRange {
    /// The least and the greatest finite value.
    least: f64,
    greatest: f64,
    nans: u64,
    /// How many values round to no level from 0 to `white`.
    outside: u64,
    white: f64,
}

impl ValueRange {
    fn of(numbers: &mut Numbers, count: u64, white: f64) -> io::Result<ValueRange> {
        let mut extent = ValueRange { least: f64::INFINITY, greatest: f64::NEG_INFINITY, nans: 0, outside: 0, white };
        numbers.replay(count, |batch| {
            for value in batch.iter().copied().map(as_double) {
                extent.nans += u64::from(value.is_nan());
                extent.outside += u64::from(value <= -0.5 || value >= white + 0.5);
                if value.is_finite() {
                    (extent.least, extent.greatest) = (extent.least.min(value), extent.greatest.max(value));
                }
            }
            Ok(())
        })?;
        Ok(extent)
    }

    /// Which of 256 even steps holds a value, unless it is NaN.
    fn step(&self, value: f64) -> Option<usize> {
        // Halves, where the whole distance would overflow.
        let unit = if (self.greatest - self.least).is_finite() { 1.0 } else { 0.5 };
        let share = (value * unit - self.least * unit) / (self.greatest * unit - self.least * unit);
        let share = if value == f64::INFINITY { 1.0 } else { share };
        (!value.is_nan()).then_some(((share * 256.0) as usize).min(255))
    }

    fn warning(&self, palette: Palette, scalar: Scalar) -> Option<String> {
        let ValueRange { least, greatest, nans, outside, white } = *self;
        let advice = match palette {
            Palette::Map(_) => return (nans > 0).then(|| format!("{nans} values are NaN, and their pixels are black")),
            Palette::Levels(1) => "; --colormap grey scales them",
            Palette::Levels(_) => "",
        };
        if outside > 0 {
            Some(format!("{outside} values lie outside 0 to {white}, and are cut off at those levels{advice}"))
        } else if nans > 0 {
            Some(format!("{nans} values are NaN, and count as 0"))
        } else if scalar >= Scalar::Float && least < greatest && greatest <= 1.0 {
            Some(format!("the picture is black: levels run from 0 to {white}, and no value is above 1{advice}"))
        } else {
            None
        }
    }
}
