//! File formats: [reads](read) inputs from tables, JSON, NumPy arrays and pictures, and [writes](write) output as those.
//! `docs/data.md` has the rules.
//!
//! This crate serves its sibling crates. Its Rust interface may change in any release.

#![doc(hidden)]

pub mod read;
pub mod write;
