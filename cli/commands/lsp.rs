//! `cmmc lsp`.

use cmm_lsp::Ending;

use crate::failure::{Failure, Result, Status};

#[derive(clap::Args)]
pub struct Arguments {
    /// Talk over standard input and output, as is always done; some editors pass this
    #[arg(long)]
    stdio: bool,
}

pub fn run(_: &Arguments) -> Result<()> {
    match cmm_lsp::serve() {
        Ok(Ending::Orderly) => Ok(()),
        // The protocol asks for status 1.
        Ok(Ending::Abrupt) => Err(Failure::silent(Status::CompileError)),
        Err(error) => Err(Failure::new(Status::Unavailable, format_args!("cannot start the language server: {error}"))),
    }
}
