//! Compiles programs, and checks their bytecode and what it does.

mod harness;
mod language;
