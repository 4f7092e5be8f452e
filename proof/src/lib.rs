//! Tests the compiler and the engines against each other with generated programs. `docs/testing.md` explains how.

mod case;
pub mod checker;
mod choices;
pub mod cluster;
pub mod engines;
mod evaluate;
mod files;
mod generate;
pub mod hostile;
pub mod properties;
pub mod respell;
mod shrink;
mod trace;
pub mod wasm;
pub mod work;

pub use case::Case;
pub use choices::Choices;
pub use shrink::Shrinker;
