//! Loads a program from a source, a module, a swarm or a server.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use cmm::internal::{Files, MAX_MODULE_BYTES, read_past};
use cmm_cluster::Network;
use cmm_compiler::CheckedProgram;
use cmm_job::options::ServerOptions;
use cmm_lang::{Diagnostics, MAX_SOURCE_BYTES, Source};
use cmm_runtime::checkpoint;
use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::MAGIC;

use crate::failure::{Failure, Result, Status};
use crate::{args, console, network};

/// What a program's file holds.
enum Contents {
    Source(Source, Files),
    Module(Box<VerifiedModule>),
}

/// A program that is ready to run.
pub struct Loaded {
    pub module: Arc<VerifiedModule>,
    /// What it has been compiled from, unless it came as a module.
    pub source: Option<CheckedProgram>,
}

/// Compiles a source, showing its warnings, or verifies a module.
pub fn load(program: &args::ProgramArgs) -> Result<Arc<VerifiedModule>> {
    Ok(translate(read(&program.path)?, program)?.module)
}

/// The same, for a program that may be the id of a submitted module.
pub fn load_or_fetch(program: &args::ProgramArgs, server: &ServerOptions) -> Result<Loaded> {
    translate(read_or_fetch(&program.path, server)?, program)
}

/// The same, with the lines of comment that a source starts with.
pub fn load_with_introduction(
    program: &args::ProgramArgs,
    server: &ServerOptions,
) -> Result<(Arc<VerifiedModule>, String)> {
    let contents = read_or_fetch(&program.path, server)?;
    let mut introduction = String::new();
    if let Contents::Source(source, _) = &contents {
        let text = String::from_utf8_lossy(&source.bytes);
        for comment in text.trim_start_matches('\u{feff}').lines().map_while(|line| line.strip_prefix("//")) {
            introduction += &console::printable(comment.strip_prefix(' ').unwrap_or(comment));
            introduction.push('\n');
        }
    }
    Ok((translate(contents, program)?.module, introduction))
}

fn translate(contents: Contents, program: &args::ProgramArgs) -> Result<Loaded> {
    let (source, mut files) = match contents {
        Contents::Source(source, files) => (source, files),
        Contents::Module(module) if program.check_numbers && !module.module().checks_numbers => {
            let cause = format!("{} was built without --check-numbers", program.path.display());
            return Err(Failure::refused(cause).note("note: run its source, or build it again with that option"));
        }
        Contents::Module(module) => return Ok(Loaded { module: module.into(), source: None }),
    };
    let options = cmm_compiler::Options::default().optimised(!program.no_opt).checking_numbers(program.check_numbers);
    let compiled = cmm_compiler::compile(source, &mut files, options).map_err(|errors| rejected(&errors))?;
    console::tell(compiled.warnings.render(console::colour()));
    let module = VerifiedModule::new(compiled.module).map_err(|error| {
        Failure::new(Status::CompileError, format_args!("cannot compile {}: {error}", program.path.display()))
    })?;
    Ok(Loaded { module: Arc::new(module), source: Some(compiled.tree) })
}

/// The source that a module or a checkpoint names, if such a file is still there. It may have changed since.
pub fn source_of(module: &VerifiedModule) -> Option<CheckedProgram> {
    let path = Path::new(&module.module().files.iter().find(|file| !file.built_in)?.name);
    let is_source = path.extension().is_some_and(|extension| extension == "cmm") && path.is_file();
    let Contents::Source(source, mut files) = is_source.then(|| read(path).ok())?? else { return None };
    let options = cmm_compiler::Options::default().checking_numbers(module.module().checks_numbers);
    Some(cmm_compiler::compile(source, &mut files, options).ok()?.tree)
}

/// Shows a source's warnings and fails on its errors, or verifies a module.
pub fn check(path: &Path) -> Result<()> {
    if let Contents::Source(source, mut files) = read(path)? {
        let warnings = cmm_compiler::check(source, &mut files).map_err(|errors| rejected(&errors))?;
        console::tell(warnings.render(console::colour()));
    }
    Ok(())
}

/// The module at `path`, if that is not a source.
pub fn module(path: &Path) -> Result<Option<Box<VerifiedModule>>> {
    Ok(match read(path)? {
        Contents::Module(module) => Some(module),
        Contents::Source(..) => None,
    })
}

fn rejected(errors: &Diagnostics) -> Failure {
    Failure { status: Status::CompileError, message: errors.render(console::colour()) }
}

fn read_or_fetch(path: &Path, server: &ServerOptions) -> Result<Contents> {
    let Some(id) = path.to_str().and_then(|text| text.parse().ok()).filter(|_| !path.exists()) else {
        return read(path);
    };
    if !server.has_network() {
        return Err(Failure::refused("a module's id needs --swarm FILE or --server URL"));
    }
    let module = VerifiedModule::from_bytes(&Network::new(server).module(id).map_err(network::failure)?);
    module
        .map(|module| Contents::Module(module.into()))
        .map_err(|error| Failure::refused(format_args!("{id}: {error}")))
}

fn read(path: &Path) -> Result<Contents> {
    let unreadable = |error| Failure::reading(path, &error);
    let refuse = |cause: &dyn std::fmt::Display| Failure::refused(format_args!("{}: {cause}", path.display()));
    let mut file = File::open(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    read_past(&mut file, &mut bytes, MAX_SOURCE_BYTES).map_err(unreadable)?;
    if bytes.starts_with(&checkpoint::MAGIC) {
        return Err(refuse(&"this is a checkpoint, not a program; `cmmc resume` goes on with it"));
    }
    network::refuse_key(path, &bytes)?;
    if bytes.starts_with(&MAGIC) {
        read_past(&mut file, &mut bytes, MAX_MODULE_BYTES).map_err(unreadable)?;
        if bytes.len() > MAX_MODULE_BYTES {
            return Err(refuse(&format_args!("the module is larger than {} GiB", MAX_MODULE_BYTES >> 30)));
        }
    } else if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cmb")) {
        let mut files = Files::default();
        return Ok(Contents::Source(files.source(path.into(), bytes), files));
    }
    VerifiedModule::from_bytes(&bytes).map(|module| Contents::Module(module.into())).map_err(|error| refuse(&error))
}
