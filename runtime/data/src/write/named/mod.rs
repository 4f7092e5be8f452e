//! Writes results by name: the named outputs of a program, or the columns of any other in a format that names its parts.

mod json;
mod npz;
mod selection;
mod streamed;
mod tables;

use std::io::{self, Write};
use std::path::PathBuf;

use cmm_job::named::{Collected, NamedCollector, NamedResults};
use cmm_job::{Job, Output, Role};

pub(super) use self::json::write_object;
pub(super) use self::selection::Selection;
pub(super) use self::streamed::StreamedTable;
use super::array::{Array, ArrayKind, Finished};
use super::colormap::Colormap;
use super::error::WriteError;
use super::picture::Palette;
use super::plot;
use super::rows::RowFormat;
use super::settings::{Format, Settings};
use super::shape::OutputLayout;

/// Gathers the results in memory, and writes them once the job has ended.
pub(super) struct Named {
    format: Format,
    palette: Option<Palette>,
    layout: OutputLayout,
    selection: Selection,
    scratch_folder: PathBuf,
    /// The one until the job ends, and then the other.
    collector: Option<NamedCollector>,
    results: Option<NamedResults>,
}

impl Named {
    pub fn new(
        job: &Job,
        settings: &Settings,
        selection: Selection,
        layout: OutputLayout,
        scratch_folder: PathBuf,
    ) -> Named {
        let mut collector = NamedCollector::new(job, |result| selection.needs(result));
        collector.columns = layout.columns();
        let (format, palette) = (settings.format, settings.palette);
        Named { format, palette, layout, selection, scratch_folder, collector: Some(collector), results: None }
    }

    pub fn add(&mut self, output: Output<'_>) -> io::Result<()> {
        Ok(self.collector.as_mut().expect("output comes before the end").add(output)?)
    }

    /// Checks that the format can hold all that has come. If not, [`finish`](Self::finish) writes JSON.
    pub fn end(&mut self) -> Result<(), WriteError> {
        if let Some(collector) = self.collector.take() {
            self.results = Some(collector.finish().map_err(io::Error::from)?);
        }
        let results = self.results.as_ref().ok_or(io::Error::from(io::ErrorKind::OutOfMemory))?;
        let mut chosen = results.results.iter().filter(|result| self.selection.has(&result.info));
        match self.format {
            Format::Text | Format::Json => Ok(()),
            Format::Csv | Format::Tsv => tables::check_single(results),
            Format::Npz => chosen.try_for_each(npz::check),
            Format::Npy => chosen.try_for_each(|result| npz::check(result).and(shape_of(results, result)).map(drop)),
            Format::Png => chosen.try_for_each(|result| self.picture(results, result)?.check_whole()),
            Format::Svg => plot::panels(results, |info| self.selection.has(info)).map(drop),
        }
    }

    /// Checks that no value of a program without names was left out of the rows.
    pub fn check_whole(&self) -> Result<(), WriteError> {
        match (self.results.as_ref().map_or(0, |results| results.left_over), self.layout.width) {
            (left @ 1.., Some(width)) => {
                Err(WriteError::unfit(format_args!("the job's last {left} values do not fill a row of {width}")))
            }
            _ => Ok(()),
        }
    }

    pub fn finish(mut self, out: &mut dyn Write) -> io::Result<Finished> {
        let format = if self.end().is_ok() { self.format } else { Format::Json };
        let mut results = self.results.take().ok_or(io::ErrorKind::OutOfMemory)?;
        let (out, mut finished) = (&mut io::BufWriter::new(out), Finished::default());
        let chosen = results.results.iter().find(|result| self.selection.has(&result.info));
        let mut drawn = Vec::new();
        match (format, chosen) {
            (Format::Text, _) => tables::write(&results, RowFormat::Text, out)?,
            (Format::Csv, _) => tables::write(&results, RowFormat::Csv, out)?,
            (Format::Tsv, _) => tables::write(&results, RowFormat::Tsv, out)?,
            (Format::Json, _) => {
                return write_object(&results.into_arrays(), "\n", out).and_then(|()| out.flush()).map(|()| finished);
            }
            (Format::Npz, _) => return npz::write_archive(&results.into_arrays(), out).map(|()| finished),
            (Format::Npy, Some(result)) => {
                npz::write_array(result.output(), result.info.scalar, &shape_of(&results, result)?, out)?
            }
            (Format::Png, Some(result)) => finished = self.picture(&results, result)?.write(out)?,
            (Format::Npy | Format::Png, None) => unreachable!("one result has been selected"),
            (Format::Svg, _) => {
                let panels = plot::panels(&results, |info| self.selection.has(info))?;
                let colours = if let Some(Palette::Map(map)) = self.palette { map } else { Colormap::Viridis };
                out.write_all(plot::draw(&panels, colours)?.as_bytes())?;
                drawn = panels.into_iter().flat_map(|panel| panel.results).collect();
            }
        }
        if matches!(format, Format::Npy | Format::Png | Format::Svg) {
            drawn.extend(chosen.filter(|_| format != Format::Svg).map(|result| result.info.name.clone()));
            let is_shown = |result: &Collected| self.selection.has(&result.info) || selection::is_brief(&result.info);
            results.results.retain(|result| is_shown(result) && !drawn.contains(&result.info.name));
            tables::write(&results, RowFormat::Text, &mut finished.beside)?;
        }
        out.flush().map(|()| finished)
    }

    /// The axes of a result give the picture's size, unless it is only a list of pixels.
    fn picture(&self, results: &NamedResults, result: &Collected) -> Result<Array, WriteError> {
        let (mut layout, mut palette) = (self.layout.clone(), self.palette);
        let mut shape = shape_of(results, result)?;
        // Whole pictures go one below another. Only values that are kept may be rows of pixels with their channels.
        let are_rows =
            result.info.role == Role::Values && matches!(shape[..], [count, _, channels] if count > 1 && channels <= 4);
        if shape.len() > result.info.rank && result.info.rank > 1 && !are_rows {
            let rows = shape.remove(1);
            shape[0] *= rows;
        }
        let is_list = layout.width.is_some()
            || layout.picture.is_some_and(|input| shape.first() == Some(&((input.width * input.height) as usize)));
        match shape[..] {
            [_, channels @ 2..=4] if is_list => palette = palette.or(Some(Palette::Levels(channels as u64))),
            [_] | [_, 1] if layout.width.is_some() || layout.picture.is_some() => {}
            _ if layout.width.is_some() => {}
            [_, width @ (1..)] => {
                layout.width =
                    Some(width / palette.map_or(1, Palette::values_per_pixel) as usize).filter(|width| *width > 0);
            }
            [_, width @ (1..), channels @ 1..=4]
                if palette.is_none_or(|chosen| chosen.values_per_pixel() == channels as u64) =>
            {
                layout.width = Some(width);
                palette = palette.or((channels > 1).then_some(Palette::Levels(channels as u64)));
            }
            _ => {
                let cause =
                    format_args!("`{}` has the shape {shape:?}, which is not that of a picture", result.info.name);
                return Err(WriteError::advised(
                    cause,
                    "a picture has rows, columns and perhaps channels; --columns WIDTH cuts a list into rows",
                ));
            }
        }
        // Sums have no natural levels.
        let palette = palette.or((result.info.role == Role::Tally).then_some(Palette::Map(Colormap::Viridis)));
        let mut array = Array::new(ArrayKind::picture(&layout, palette)?, layout, self.scratch_folder.clone());
        array.add(result.output()).map(|()| array)
    }
}

fn shape_of(results: &NamedResults, result: &Collected) -> Result<Vec<usize>, WriteError> {
    let cause = format_args!("the values of `{}` differ in shape, so they make no array", result.info.name);
    results.array_shape(result).ok_or_else(|| WriteError::advised(cause, "an .npz or .json file holds them"))
}
