//! Compiles programs, and checks their bytecode and what it does.

mod harness;
mod language;
mod machine_code;
mod number_checks;
mod optimiser;
mod profile;
mod setup;
mod size;
mod wide_loops;
