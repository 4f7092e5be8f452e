//! The virtual machine of C--: bytecode, verifier, interpreter, JIT and snapshots.
