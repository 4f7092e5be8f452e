//! Maps instructions to addresses in the kernel's code, and back.

use cmm_vm::ir::Pc;

/// Where the instructions of the verified form went in the kernel's code.
#[derive(Debug, Default)]
pub(crate) struct Addresses {
    /// For each function, the address at which each of its instructions starts.
    pub(super) starts: Vec<Vec<u32>>,
    /// The address of each `OP_CALL`, in order.
    pub(super) calls: Vec<u32>,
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
