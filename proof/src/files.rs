//! A case's one text holds both of its files, so that it is stored, shown and shrunk in one piece.

use std::io;

use cmm_lang::{Imports, Source};

pub(crate) const MAIN: &str = "case.cmm";
pub(crate) const LIBRARY: &str = "lib/library.cmm";

/// What follows this line is the file [`LIBRARY`].
pub(crate) const DIVIDER: &str = "// file: lib/library.cmm\n";

/// The main file, and the only one that it can import.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Files {
    pub main: String,
    pub library: Option<String>,
}

impl Files {
    pub fn split(text: &str) -> Files {
        let (main, library) = text.split_once(DIVIDER).map_or((text, None), |(main, library)| (main, Some(library)));
        Files { main: main.to_owned(), library: library.map(str::to_owned) }
    }

    pub fn main_source(&self) -> Source {
        Source::new(MAIN, &*self.main)
    }

    /// Rewrites each file.
    pub fn try_map<E>(&self, mut rewrite: impl FnMut(&str) -> Result<String, E>) -> Result<Files, E> {
        Ok(Files { main: rewrite(&self.main)?, library: self.library.as_deref().map(rewrite).transpose()? })
    }
}

impl Imports for &Files {
    fn load(&mut self, _importer: &str, path: &str) -> io::Result<Source> {
        let text = self.library.as_deref().filter(|_| path == LIBRARY).ok_or(io::ErrorKind::NotFound)?;
        Ok(Source::new(LIBRARY, text))
    }
}

impl std::fmt::Display for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.main)?;
        self.library.iter().try_for_each(|library| write!(f, "{DIVIDER}{library}"))
    }
}
