//! The options that say where output goes, and in what form.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use cmm_runtime::{Columns, Number};

use super::Format;
use crate::failure::quoted;
use crate::number;

#[derive(Args)]
#[group(id = "output_options")]
#[command(next_help_heading = "Output")]
pub struct Options {
    /// Write to this file, whole or not at all; its extension picks the format
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub target: Option<PathBuf>,
    /// The format, whatever the extension
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
    /// Put N values in each row, or one for each name, under a header
    #[arg(long, value_name = "N|NAME,…", value_parser = columns, allow_negative_numbers = true)]
    pub columns: Option<Columns>,
}

impl Options {
    /// The options that `cmmc resume` must be given again for the same form: all but `-o` and `--columns`.
    pub fn form_words(&self) -> Vec<String> {
        let format = self.format.and_then(|format| format.to_possible_value());
        format.into_iter().flat_map(|format| ["--format".into(), format.get_name().into()]).collect()
    }
}

fn columns(text: &str) -> Result<Columns, String> {
    if text.parse::<Number>().is_ok() {
        return number::count_between(text, 1, i32::MAX as u64).map(|count| Columns::Count(count as usize));
    }
    let names: Vec<_> = text.split(',').map(str::trim).collect();
    let mut seen = std::collections::HashSet::new();
    match names.iter().find(|name| name.is_empty() || !seen.insert(**name)) {
        Some(&"") => Err("a column's name is empty".into()),
        Some(name) => Err(format!("two columns are named {}", quoted(name))),
        None => Ok(Columns::Named(names.into_iter().map(Into::into).collect())),
    }
}
