//! The virtual machine of C--: the bytecode format, its verifier, the interpreter, the JIT and snapshots.
//!
//! This crate serves its sibling crates. Its Rust interface may change in any release; the formats that it reads do not.

#![doc(hidden)]

pub mod arithmetic;
pub mod bytecode;
mod instance;
mod interpreter;
pub mod ir;
#[cfg(feature = "jit")]
mod jit;
mod machine;
pub mod output;
pub mod snapshot;
mod trap;
mod value;
mod verify;

pub use instance::{BindError, Instance, Limits};
#[cfg(feature = "jit")]
pub use jit::JitError;
pub use machine::profile::{Profile, Profiler, Share};
pub use machine::{Batch, BatchEnd, Executable, Machine, OutOfMemory, Stop};
pub use trap::{CallStack, StackFrame, Trap, TrapKind};
pub use value::{NAN_F32, NAN_F64, Scalar, Type, Value};
pub use verify::{VerifiedModule, VerifyError};
