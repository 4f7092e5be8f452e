//! Compiles programs, and checks their bytecode and what it does.

mod differential;
mod generator;
mod harness;
mod language;
mod number_checks;
mod profile;
