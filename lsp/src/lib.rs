//! The language server of C--. This crate serves `cmmc` and is not a public interface.
//!
//! Two readings of a file serve it. The compiler's own check gives the diagnostics, on another thread. Every other answer
//! comes from the file's outline, which is made from the compiler's tokens, takes any text, and never waits for a check.

#![doc(hidden)]

mod diagnostics;
mod features;
mod file;
mod files;
mod inbox;
mod outline;
mod project;
mod server;
mod sources;
mod standard;
#[cfg(test)]
mod tests;
mod text;
mod transport;

pub use sources::sources_under;
pub use transport::{Ending, serve};
