//! The commands.

mod devices;
mod execute;
pub mod fmt;
pub mod help;
mod inspect;
pub mod lsp;
pub mod provide;
mod receiver;
mod run;
pub mod sim;
pub mod status;
pub mod test;

use std::path::{Path, PathBuf};

use clap::CommandFactory;

pub use self::devices::devices;
pub use self::inspect::inspect;
pub use self::run::{resume, run};
use crate::failure::{Failure, Result, Status};
use crate::output::{Destination, is_same_file};
use crate::{args, console, network, program};

/// Checks every file, and ends with the gravest status.
pub fn check(files: &[PathBuf]) -> Result<()> {
    let mut status = Status::Done;
    for failure in files.iter().filter_map(|path| program::check(path).err()) {
        console::tell(failure.message);
        status = status.max(failure.status);
    }
    if status == Status::Done { Ok(()) } else { Err(Failure::silent(status)) }
}

pub fn build(program: &args::Program, output: &Path) -> Result<()> {
    spare_sources(Some(output), &program.path)?;
    let mut destination = if output == "-" { Destination::standard_output() } else { Destination::open(output)? };
    destination.write(&program::load(program)?.module().to_bytes())?;
    destination.commit()
}

pub fn submit(program: &args::Program, server: &network::Server) -> Result<()> {
    let module = program::load(program)?.module().to_bytes();
    console::print(format_args!("{}\n", server.require()?.submit(&module).map_err(network::failure)?))
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut args::Arguments::command(), "cmmc", &mut script);
    console::print(String::from_utf8_lossy(&script))
}

/// The program's imports are known by their ending, so that this can be refused before anything is read.
fn spare_sources(output: Option<&Path>, program: &Path) -> Result<()> {
    refuse_overwriting(output, program, "the program")?;
    let is_source = |path: &&Path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cmm"));
    match output.filter(is_source).filter(|source| source.exists()) {
        Some(source) => Err(Failure::refused(format_args!("-o {} would overwrite a source", source.display()))),
        None => Ok(()),
    }
}

fn refuse_overwriting(output: Option<&Path>, precious: &Path, what: &str) -> Result<()> {
    match output.filter(|output| is_same_file(output, precious)) {
        Some(output) => Err(Failure::refused(format_args!("-o {} would overwrite {what}", output.display()))),
        None => Ok(()),
    }
}
