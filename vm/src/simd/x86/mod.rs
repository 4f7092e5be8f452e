//! The back end for AVX2 and AVX-512, which Cranelift does not have.
//!
//! The code calls nothing and keeps all its spills in the context, so suspending it only takes saving the registers there.

mod allocate;
mod emit;
mod encode;
mod opcodes;
mod registers;
mod scalars;
mod vectors;

use super::context::Layout;
use super::ir::Graph;
use super::target::VectorTarget;

/// Machine code that takes the context's address, in the platform's calling convention.
pub(super) fn compile(graph: &Graph, target: VectorTarget, layout: &mut Layout) -> Result<Vec<u8>, String> {
    let function = allocate::Function::new(graph, target, layout);
    let allocation = function.allocate().map_err(|error| error.to_string())?;
    Ok(emit::function(&function, &allocation, target, layout))
}
