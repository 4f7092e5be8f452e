//! Writes to the standard streams. Unlike `println!`, nothing here panics when a stream is closed or full.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use cmm_lang::Colour;

use crate::failure::{Failure, Result};

/// Writes to standard error, in one piece. If that fails there is nowhere left to say so.
pub fn tell(message: impl AsRef<[u8]>) {
    let _ = io::stderr().write_all(message.as_ref());
}

/// Writes a command's result to standard output.
pub fn print(text: impl Display) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    write!(stdout, "{text}").and_then(|()| stdout.flush()).map_err(|error| Failure::writing("standard output", &error))
}

/// Whether messages on standard error are coloured.
pub fn colour() -> Colour {
    let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if io::stderr().is_terminal() && !declined { Colour::Always } else { Colour::Never }
}

/// A program's text with its control codes spelt out, so that it cannot steer the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_debug());
        } else {
            shown.push(character);
        }
    }
    shown
}
