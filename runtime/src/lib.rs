//! Jobs of C-- programs: splits, reductions, the scheduler and its drivers for threads, GPUs and providers.
//!
//! Make a [`Job`], then [`run`] it with [`Options`] into a [`Sink`]. A run that pauses leaves a [`State`] to
//! [`resume`] from. `docs/scheduler.md` explains how the work is shared out.
//!
//! This crate serves its sibling crates. Its Rust interface may change in any release; the formats that it reads do not.

#![doc(hidden)]

pub mod checkpoint;
mod common_type;
mod job;
mod number;
mod output;
mod placement;
pub mod private;
mod reduce;
mod results;
mod run;
pub mod scheduler;
pub mod spelling;
mod spool;
mod state;
#[cfg(test)]
mod testing;
mod wire;

pub use common_type::CommonType;
pub use job::{Columns, Each, InputValue, Job, JobBuilder, JobError, Sameness};
pub use number::{Number, ParseError, Range};
pub use output::{Item, Items, Output};
pub use placement::{Placement, PlacementError, PlacementRequest};
pub use reduce::Reducer;
pub use results::FeedError;
pub use run::{
    CodeCache, Control, Costs, Engine, EngineStats, LaneOptions, LaneStats, Options, Outcome, Pace, Progress, Report,
    RunError, Sink, Stats, Stretch, Tracer, Warning, remote, resume, run,
};
pub use spool::Spool;
pub use state::State;
pub use wire::DecodeError;
