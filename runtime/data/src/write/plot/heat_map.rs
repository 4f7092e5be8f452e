//! The cells of a heat map, which go into the SVG file as one picture: a rectangle for each would swell it.

use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::axis::{Axis, suits_logarithms};

/// More cells than this along a side are averaged in blocks, since no more could be seen.
const MAX_SIDE: usize = 1024;

pub struct HeatMap {
    /// By row, from the top.
    values: Vec<f64>,
    columns: usize,
    /// That of the colour bar.
    pub scale: Axis,
}

impl HeatMap {
    /// There must be at least one row and one column.
    pub fn new(label: &str, values: &[f64], columns: usize) -> HeatMap {
        let (height, width) = ((values.len() / columns).div_ceil(MAX_SIDE), columns.div_ceil(MAX_SIDE));
        let mut means = Vec::new();
        for rows in values.chunks(height * columns) {
            for start in (0..columns).step_by(width) {
                let block = rows.chunks(columns).flat_map(|row| &row[start..columns.min(start + width)]);
                means.push(block.clone().sum::<f64>() / block.count() as f64);
            }
        }
        let scale = Axis::spanning(label, means.iter().copied(), suits_logarithms(&means));
        HeatMap { values: means, columns: columns.div_ceil(width), scale }
    }

    /// Cells that the scale has no place for, which are NaN or have no logarithm, stay blank.
    pub fn picture(&self, colours: &[[u8; 3]; 256]) -> io::Result<String> {
        let pixel = |&value: &f64| {
            let [red, green, blue] = colours[((self.scale.share(value) * 256.0) as usize).min(255)];
            [red, green, blue, if value.is_nan() || (self.scale.is_log && value <= 0.0) { 0 } else { 255 }]
        };
        data_url(&self.values.iter().flat_map(pixel).collect::<Vec<_>>(), self.columns)
    }
}

/// The colours from the top down.
pub fn colour_bar(colours: &[[u8; 3]; 256]) -> io::Result<String> {
    data_url(&colours.iter().rev().flat_map(|&[red, green, blue]| [red, green, blue, 255]).collect::<Vec<_>>(), 1)
}

fn data_url(pixels: &[u8], columns: usize) -> io::Result<String> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, columns as u32, (pixels.len() / 4 / columns) as u32);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file)))
}
