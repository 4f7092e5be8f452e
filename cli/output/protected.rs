//! Keeps a command from writing over a file that it needs.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::destination::{partial_path, real_path};
use super::extension;
use crate::failure::{Failure, Result};

/// The files that a command needs, each with what a message calls it.
#[derive(Default)]
pub struct Protected(Vec<(Identity, String)>);

/// What two paths share if they lead to one file, by any links or spelling.
#[derive(PartialEq)]
enum Identity {
    Existing(Handle),
    /// The place of a file that is yet to be made, or that cannot be read.
    Place(PathBuf),
}

impl Identity {
    /// Devices and pipes have none, as they are written in place. Opening a pipe could also wait for ever.
    fn of(path: &Path) -> Option<Identity> {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return None;
        }
        Handle::from_path(path).ok().map(Identity::Existing).or_else(|| {
            let real = std::path::absolute(real_path(path)).ok()?;
            Some(Identity::Place(real.parent()?.canonicalize().ok()?.join(real.file_name()?)))
        })
    }
}

impl Protected {
    pub fn add(&mut self, path: &Path, what: impl Display) {
        self.0.extend(Identity::of(path).map(|identity| (identity, what.to_string())));
    }

    /// The same where `-` stands for standard input, which a shell may have taken from a file.
    pub fn add_input(&mut self, path: &Path, what: impl Display) {
        if path == "-" {
            self.0.extend(Handle::stdin().ok().map(|handle| (Identity::Existing(handle), what.to_string())));
        } else {
            self.add(path, what);
        }
    }

    /// Refuses the file that an option would write, if it is one of these or a source.
    pub fn check(&self, option: &str, path: &Path) -> Result<()> {
        match self.find(path) {
            Some(what) => Err(Failure::refused(format_args!("{option} {} would overwrite {what}", path.display()))),
            None => Ok(()),
        }
    }

    /// Checks the `-o` of a job, which also replaces or removes `FILE.partial`. Both then count among these files.
    pub fn check_output(&mut self, path: &Path) -> Result<()> {
        self.check("-o", path)?;
        let partial = partial_path(path);
        if let Some(what) = self.find(&partial) {
            let (path, partial) = (path.display(), partial.display());
            return Err(Failure::refused(format_args!("-o {path} would overwrite or remove {partial}, {what}")));
        }
        self.add(path, "the output");
        self.add(&partial, "the output of a job that fails");
        Ok(())
    }

    fn find(&self, path: &Path) -> Option<&str> {
        let identity = Identity::of(path)?;
        let listed = self.0.iter().find(|(other, _)| *other == identity).map(|(_, what)| what.as_str());
        // Only `.cmm` files can be imported, so the program's imports are known before it is read.
        let is_source = path.exists() && [path, &real_path(path)].into_iter().any(|name| extension::of(name) == "cmm");
        listed.or(is_source.then_some("a source"))
    }
}
