//! The kernel interpreter: one kernel for every module, and the form of the code that it reads.

mod addresses;
mod encode;
mod opcodes;

pub(crate) use encode::encode;

pub(crate) use self::addresses::Addresses;
use crate::kernel;

/// The part of the kernel's source that defines `execute`.
pub(crate) fn body(double: bool) -> String {
    kernel::defines(opcodes::OPCODES) + &opcodes::arithmetic_cases(double) + include_str!("interpreter.cl")
}
