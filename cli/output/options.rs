//! The options that say where output goes, and in what form.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use cmm_data::write::{Colormap, Format, Palette, Settings};
use cmm_job::options::Group;
use cmm_job::parse;

use super::extension;
use crate::failure::Failure;

#[derive(Args)]
#[group(id = "output_options")]
#[command(next_help_heading = Group::Output.heading())]
pub struct Options {
    /// Write to this file, whole or not at all; its extension picks the format
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub target: Option<PathBuf>,
    /// The format, whatever the extension
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
    /// Write only this named output, or this result of one, such as price_mean
    #[arg(long, value_name = "NAME")]
    select: Option<String>,
    /// Colour a picture's values, from the least to the greatest [default: grey levels from 0 to 255]
    #[arg(long, value_name = "NAME", ignore_case = true, conflicts_with = "channels")]
    colormap: Option<Colormap>,
    /// The values in a pixel, each a level: 1 is grey, 3 is red, green and blue; 2 and 4 add opacity
    #[arg(long, value_name = "N", value_parser = channels, allow_negative_numbers = true)]
    channels: Option<u64>,
}

impl Options {
    /// The options that `cmmc resume` must be given again for the same form: all but `-o` and `--columns`.
    pub fn form_words(&self) -> Vec<String> {
        let options = [
            ("--format", self.format.and_then(word)),
            ("--select", self.select.clone()),
            ("--colormap", self.colormap.and_then(word)),
            ("--channels", self.channels.map(|channels| channels.to_string())),
        ];
        options.into_iter().filter_map(|(option, value)| Some([option.into(), value?])).flatten().collect()
    }

    /// The file, or none for standard output.
    pub fn path(&self) -> Option<&Path> {
        self.target.as_deref().filter(|path| *path != "-")
    }

    pub(super) fn settings(&self) -> Result<Settings, Failure> {
        let extension = self.path().map(extension::of).unwrap_or_default();
        let format = match self.format.or(Format::from_str(&extension, false).ok()) {
            None if extension::promises_a_format(&extension) => {
                return Err(Failure::refused(format_args!(
                    "cmmc does not write .{extension} files; end the name in .txt, .csv, .tsv, .json, .npy, .npz, .png or .svg"
                ))
                .note("note: if the program outputs that format itself, as text, add --format text"));
            }
            format => format.unwrap_or(Format::Text),
        };
        let takes_colormap = matches!(format, Format::Png | Format::Svg);
        if (self.colormap.is_some() && !takes_colormap) || (self.channels.is_some() && format != Format::Png) {
            return Err(Failure::refused("--colormap and --channels are for pictures: add -o FILE.png"));
        }
        let palette = self.colormap.map(Palette::Map).or(self.channels.map(Palette::Levels));
        Ok(Settings { format, palette, select: self.select.clone() })
    }
}

fn word(value: impl ValueEnum) -> Option<String> {
    Some(value.to_possible_value()?.get_name().into())
}

fn channels(text: &str) -> Result<u64, String> {
    parse::count_between(text, 1, 4).map_err(|_| "expected 1, 2, 3 or 4".into())
}
