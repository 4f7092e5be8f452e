//! Vector code at any width, for [lanes](crate::lanes) and for the JIT's long loops.
//!
//! [`values`] builds the operations of the language as a graph in [`ir`], which a back end turns into [`MachineCode`].
#![allow(unsafe_code, reason = "it maps the memory for generated code")]

mod code;
pub(crate) mod context;
pub(crate) mod ir;
mod portable;
pub(crate) mod target;
pub(crate) mod values;
mod x86;

pub(crate) use code::MachineCode;
pub use target::VectorTarget;
