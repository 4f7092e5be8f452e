//! The module format: what the compiler writes and the verifier reads. `docs/bytecode.md` describes it.
//!
//! Code is a list of statements in postfix form. A statement is any number of pure instructions, which only push and
//! pop operands, and then one instruction with an effect, which must leave the operand stack empty. So no operand is
//! ever alive across a branch, a call or a pause, and a frame's whole state is its position and its locals.

mod disassemble;
mod encode;
mod layout;
mod module;
mod opcodes;
mod operands;
mod reference;
pub mod rules;
mod wire;

pub use self::operands::InputType;
pub use encode::{DecodeError, FORMAT_VERSION, MAGIC};
pub use layout::Layout;
pub use module::{ConstantArray, Function, Input, Module, NamedOutput, Site, SourceFile};
pub(crate) use opcodes::Class;
pub use opcodes::{BinaryOp, Op, UnaryOp};
pub use operands::{ArrayRef, Bound, Call, DebugMark, Keyword};
pub use reference::opcode_reference;
