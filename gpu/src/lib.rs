//! Runs C-- modules on OpenCL devices: [`devices`] lists them, and an [`Executor`] runs one job's microtasks on one.
//!
//! This crate serves its sibling crates. Its Rust interface may change in any release.

#![doc(hidden)]

mod build;
mod cache;
mod calls;
mod device;
mod double;
mod error;
mod executor;
mod finder;
mod interpreter;
mod kernel;
mod layout;
mod opencl;
mod options;
mod signals;
mod translate;
mod words;

pub use crate::error::Unusable;
pub use device::{Device, DeviceKind, devices};
pub use error::Error;
pub use executor::Executor;
pub use finder::OpenCl;
pub use options::{Fallback, KernelKind, Options};
