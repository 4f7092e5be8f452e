//! `cmmc test`.

use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> Result<()> {
    Err(Failure::refused("`cmmc test` is not built yet"))
}
