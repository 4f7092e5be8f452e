//! Tests of `cmmc fmt` and `cmmc lsp`, as a shell and an editor use them.

mod client;
mod diagnostics;
mod fixes;
mod fmt;
mod navigation;
mod protocol;
mod rename;
mod typing;

const CMMC: &str = env!("CARGO_BIN_EXE_cmmc");
