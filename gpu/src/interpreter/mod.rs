//! The kernel interpreter: one kernel for every module, and the form of the code that it reads.

mod encode;
mod opcodes;

use cmm_vm::ir::Pc;

pub(crate) use encode::encode;

use crate::kernel;

/// The part of the kernel's source that defines `execute`.
pub(crate) fn body(double: bool) -> String {
    kernel::defines(opcodes::OPCODES) + &opcodes::arithmetic_cases(double) + include_str!("interpreter.cl")
}

/// Where the instructions of the verified form went in the kernel's code.
#[derive(Debug, Default)]
pub(crate) struct Addresses {
    /// For each function, the address at which each of its instructions starts.
    starts: Vec<Vec<u32>>,
    /// The address of each `OP_CALL`, in order.
    calls: Vec<u32>,
}

impl Addresses {
    /// The address of the instruction at `pc`, or, for a frame that is `waiting`, of the call within it.
    pub fn address(&self, function: u32, pc: Pc, waiting: bool) -> u32 {
        let start = self.starts[function as usize][pc as usize];
        if waiting { self.calls[self.calls.partition_point(|call| *call < start)] } else { start }
    }

    /// The instruction that an address lies in.
    pub fn pc(&self, function: u32, address: u32) -> Pc {
        self.starts[function as usize].partition_point(|start| *start <= address) as Pc - 1
    }
}
