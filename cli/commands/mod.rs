//! The commands.

mod client;
pub mod devices;
mod execute;
pub mod fmt;
pub mod gateway;
pub mod help;
mod inspect;
pub mod lsp;
pub mod provide;
mod run;
pub mod sim;
pub mod status;
pub mod test;

use std::path::{Path, PathBuf};

use clap::CommandFactory;

pub use self::inspect::inspect;
pub use self::run::{resume, run};
use crate::failure::{Failure, Result, Status};
use crate::output::{Destination, Protected, extension};
use crate::{advice, args, console, network, program};

/// Checks every file, and ends with the gravest status.
pub fn check(files: &[PathBuf]) -> Result<()> {
    let mut status = Status::Done;
    for failure in files.iter().filter_map(|path| program::check(path).err()) {
        console::tell(failure.message);
        status = status.max(failure.status);
    }
    if status == Status::Done { Ok(()) } else { Err(Failure::silent(status)) }
}

pub fn build(program: &args::ProgramArgs, output: &Path) -> Result<()> {
    let mut destination = if output == "-" {
        Destination::standard_output()
    } else {
        let mut protected = Protected::default();
        protected.add(&program.path, "the program");
        protected.check("-o", output)?;
        extension::check(output, "a module", &["cmb", "bin"])?;
        Destination::open(output)?
    };
    destination.write(&program::load(program)?.module().to_bytes())?;
    destination.commit()
}

pub fn new_swarm(key: &Path) -> Result<()> {
    if key == "-" {
        return Err(Failure::refused("a key is written only to a file"));
    }
    cmm_cluster::create_key(key).map_err(network::failure)?;
    let key = advice::path_word(key);
    console::tell(format!(
        "made {key}; copy it to each machine that is to help, and run there: cmmc provide --swarm {key}\n"
    ));
    Ok(())
}

pub fn submit(program: &args::ProgramArgs, flags: &network::Flags) -> Result<()> {
    let (network, module) = (flags.network()?, program::load(program)?.module().to_bytes());
    let submitted = network.submit(&module).map_err(network::failure)?;
    for warning in submitted.warnings {
        console::tell(format!("warning: {warning}\n"));
    }
    console::print(format_args!("{}\n", submitted.id))
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut args::Arguments::command(), "cmmc", &mut script);
    console::print(String::from_utf8_lossy(&script))
}
