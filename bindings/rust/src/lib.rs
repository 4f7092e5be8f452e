//! Compiles and runs C-- programs: sandboxed, at about the speed of C, on cores, GPUs and other machines, with the
//! same bits on each.
//!
//! [`compile`] a [`Program`] once. Give it inputs and a split to make a [`Job`], and run that with [`Options`].
//!
//! ```
//! use cmm::{Options, Reducer};
//!
//! let program = cmm::compile(">>int power; <<pow(rangeLowerBoundD, power);")?;
//! let squares = program.job().input("power", 2).range(1..=4);
//!
//! let output = squares.clone().build()?.run(&Options::new())?;
//! assert_eq!(output.to_vec::<f64>()?, [1.0, 4.0, 9.0, 16.0]);
//!
//! let total = squares.reduce([Reducer::Sum]).build()?.run(&Options::new().threads(2))?;
//! assert_eq!(total.to_vec::<i32>()?, [30]);
//! # Ok::<(), cmm::Error>(())
//! ```
//!
//! | to | see |
//! | --- | --- |
//! | read a large slice without a copy | [`JobBuilder::view`] |
//! | take the output as it comes, or into a slice | [`Job::stream`], [`Job::run_into`] |
//! | watch a run | [`Options::on_progress`] |
//! | cancel or pause it | [`Control`] |
//! | keep a paused job, or move it | [`Job::to_bytes`], [`Options::checkpoint`] |
//! | use other machines | [`Swarm`], [`Server`] |
//!
//! A run blocks its thread, so an asynchronous service calls it through the likes of `spawn_blocking`.
//!
//! The features `jit`, `server` and `swarm` are on by default. Without one, a run that asks for it is [`Error::Unavailable`].

mod borrowing;
mod builder;
mod compile;
mod driver;
mod error;
mod files;
mod floating;
mod huge_pages;
mod input;
mod interface;
mod job;
mod options;
mod output;
mod program;
mod run;
mod saved;
mod server;
mod spec;
mod stack;
mod values;

pub use crate::compile::{Compiler, compile, load};
pub use borrowing::BorrowingJob;
pub use builder::{Bounds, JobBuilder};
pub use cmm_job::{Bins, Engine, Probability, Reducer};
pub use cmm_runtime::Progress;
pub use cmm_vm::{Scalar, TrapKind};
pub use error::{CompileError, Error, Trap};
pub use input::{Input, Number, Shaped};
pub use job::Job;
pub use options::{Control, Options};
pub use output::Output;
pub use program::Program;
pub use server::{Server, Swarm};
pub use values::{Value, Values};

/// What `cmmc` and the interfaces for Python and C need beside the rest. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::driver::*;
    pub use crate::files::{Files, MAX_MODULE_BYTES, read_past};
    pub use crate::floating::in_standard_mode;
    pub use crate::spec::{JobSpec, Stopper};
}
