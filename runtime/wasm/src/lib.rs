//! The WebAssembly engine. A [`Program`] is a verified module as WebAssembly, which [the engine's scripts](SCRIPTS) run in a
//! browser's worker or under Node. A [`RemoteMachine`] writes the requests for one such engine and reads its replies, which
//! it does not trust. A [`Runner`] has that machine work on a span of a job.
//! `docs/engines.md` explains the design.
//!
//! This crate serves its sibling crates. Its Rust interface may change in any release.

#![doc(hidden)]

mod layout;
mod machine;
mod program;
mod runner;
mod state;
mod summary;
mod target;
mod translate;
mod wire;

pub use machine::{Event, RemoteMachine, Slice, SliceEnd, SliceLimits, SliceStart, Strides};
pub use program::{Program, RoundSettings};
pub use runner::{Engine, RunError, Runner};
pub use target::{Features, TooLarge};
pub use wire::ReplyError;

/// The engine's JavaScript modules, by their names. `engine.js` is the one to import.
pub const SCRIPTS: [(&str, &str); 7] = [
    ("engine.js", include_str!("../js/engine.js")),
    ("fma.js", include_str!("../js/fma.js")),
    ("heap.js", include_str!("../js/heap.js")),
    ("machine.js", include_str!("../js/machine.js")),
    ("summary.js", include_str!("../js/summary.js")),
    ("tuner.js", include_str!("../js/tuner.js")),
    ("wire.js", include_str!("../js/wire.js")),
];
