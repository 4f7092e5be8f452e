//! Tests of the front end through its entry point.

mod constants;
mod formatting;
mod integers;
mod limits;
mod messages;
mod robustness;
mod tree;

use std::io;

use cmm_lang::typed::Program;
use cmm_lang::{Checked, Imports, Source};

/// Files by name. `./a.cmm` is another name for `a.cmm`.
struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Imports for Files<'_> {
    fn load(&mut self, _importer: &str, path: &str) -> io::Result<Source> {
        let identity = path.trim_start_matches("./");
        let (_, text) = self.0.iter().find(|(name, _)| *name == identity).ok_or(io::ErrorKind::NotFound)?;
        Ok(Source { name: path.to_owned(), identity: identity.to_owned(), bytes: text.as_bytes().to_vec() })
    }
}

fn check_with(source: impl Into<Vec<u8>>, others: &[(&str, &str)]) -> Checked {
    cmm_lang::check(Source::new("main.cmm", source), &mut Files(others))
}

fn check(source: impl Into<Vec<u8>>) -> Checked {
    check_with(source, &[])
}

/// The tree of a program that has neither errors nor warnings.
#[track_caller]
fn program(source: &str) -> Program {
    let checked = check(source);
    assert!(checked.diagnostics.is_empty(), "{}", checked.diagnostics);
    checked.program.unwrap()
}

/// The messages of a program that is refused.
#[track_caller]
fn refusal(source: impl Into<Vec<u8>>) -> String {
    let checked = check(source);
    assert!(checked.program.is_none(), "the program was accepted");
    checked.diagnostics.to_string()
}
