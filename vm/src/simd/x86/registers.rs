//! What each register is used for.

use super::encode::Register;
use crate::simd::target::VectorTarget;

/// `rax`, which any instruction may overwrite.
pub(super) const SCRATCH: Register = 0;

/// `rdi`.
pub(super) const CONTEXT: Register = 7;

pub(super) const GENERAL_REGISTERS: [Register; 12] = [1, 2, 3, 5, 6, 8, 9, 10, 12, 13, 14, 15];

/// The last vector register, which any instruction may overwrite.
pub(super) fn vector_scratch(target: VectorTarget) -> Register {
    if target.has_mask_registers() { 31 } else { 15 }
}
