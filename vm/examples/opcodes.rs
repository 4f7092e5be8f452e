//! Prints the table of instructions that `docs/bytecode.md` ends with.

fn main() {
    print!("{}", cmm_vm::bytecode::opcode_reference());
}
