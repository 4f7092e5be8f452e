//! `cmmc fmt`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cmm_lang::{MAX_SOURCE_BYTES, Source};

use crate::failure::{Failure, Result, Status};
use crate::output::{Destination, is_stream};
use crate::{console, network};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, folders to search for `.cmm` files, or `-` to format standard input to standard output
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change nothing: list the files that would change, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

/// Formats every file, and ends with the gravest status.
pub fn run(arguments: &Arguments) -> Result<()> {
    let mut status = Status::Done;
    for found in arguments.paths.iter().flat_map(|path| sources(path)) {
        if let Err(failure) = found.and_then(|path| format(&path, arguments.check)) {
            console::tell(failure.message);
            status = status.max(failure.status);
        }
    }
    if status == Status::Done { Ok(()) } else { Err(Failure::silent(status)) }
}

/// The path itself, or the sources under a folder. Links are left out, since they may lead anywhere.
fn sources(path: &Path) -> Vec<Result<PathBuf>> {
    if path == "-" || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let found = cmm_lsp::sources_under(path, usize::MAX).map(|source| source.map_err(Failure::refused));
    found.filter(|source| !source.as_ref().is_ok_and(|path| path.is_symlink())).collect()
}

fn format(path: &Path, only_checks: bool) -> Result<()> {
    let is_piped = path == "-";
    let name = if is_piped { "<standard input>".into() } else { path.to_string_lossy() };
    if !is_piped && is_stream(path) {
        return Err(Failure::refused(format_args!("cannot format {name}: it is not a plain file"))
            .note("`cmmc fmt -` formats standard input to standard output"));
    }
    let bytes = if is_piped { read(io::stdin()) } else { File::open(path).and_then(read) }
        .map_err(|error| Failure::reading(Path::new(&*name), &error))?;
    network::refuse_key(Path::new(&*name), &bytes)?;
    let formatted = cmm_lang::format(Source::new(&*name, bytes.as_slice()))
        .map_err(|errors| Failure { status: Status::CompileError, message: errors.render(console::colour()) })?;
    let is_changed = formatted.as_bytes() != bytes;
    if only_checks && is_changed {
        // A closed pipe must not turn the finding into a success.
        let listed = console::print(format_args!("{name}\n")).err().filter(|failure| failure.status != Status::Done);
        Err(listed.unwrap_or(Failure::silent(Status::CompileError)))
    } else if is_piped && !only_checks {
        console::print(formatted)
    } else if is_changed {
        let mut destination = Destination::open(path)?;
        destination.write(formatted.as_bytes())?;
        destination.commit()
    } else {
        Ok(())
    }
}

fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
