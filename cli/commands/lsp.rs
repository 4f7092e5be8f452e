//! `cmmc lsp`.

use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> Result<()> {
    Err(Failure::refused("`cmmc lsp` is not built yet"))
}
