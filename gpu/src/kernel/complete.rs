//! Makes the build fail if `arithmetic.cl` lacks an operation, which otherwise only a device's compiler would notice.

use cmm_vm::bytecode::{BinaryOp, UnaryOp};

const SOURCE: &[u8] = include_bytes!("arithmetic.cl");

const _: () = {
    let mut index = 0;
    while index < UnaryOp::ALL.len() + BinaryOp::ALL.len() {
        let name = match index.checked_sub(UnaryOp::ALL.len()) {
            Some(binary) => BinaryOp::ALL[binary].name(),
            None => UnaryOp::ALL[index].name(),
        };
        assert!(defines(name.as_bytes()), "arithmetic.cl needs a function for each unary and binary opcode");
        index += 1;
    }
};

/// Whether the source has ` NAME_##`, with which a macro names a function for each type. Constants have no iterators.
const fn defines(name: &[u8]) -> bool {
    let mut rest = SOURCE;
    while let [first, after @ ..] = rest {
        let mut same = 0;
        while *first == b' ' && same < name.len() && same < after.len() && after[same] == name[same] {
            same += 1;
        }
        if same == name.len() && matches!(after.split_at(same).1, [b'_', b'#', b'#', ..]) {
            return true;
        }
        rest = after;
    }
    false
}
