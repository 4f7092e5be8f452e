//! The opcode table as Markdown, for `docs/bytecode.md`.

use super::opcodes::{Class, TABLE};

/// The table of instructions in the reference page.
pub fn opcode_reference() -> String {
    let mut page =
        String::from("| opcode | instruction | pops | pushes | meaning |\n| --- | --- | --- | --- | --- |\n");
    for row in TABLE {
        let written = [&[row.name], row.immediates].concat().join(" ");
        let pops: Vec<_> = row.operands.pops.iter().map(|class| word(*class)).collect();
        let pushes = row.operands.pushes.map_or("", word);
        page += &format!("| {:02X} | `{written}` | {} | {pushes} | {} |\n", row.opcode, pops.join(" "), row.meaning);
    }
    page
}

fn word(class: Class) -> &'static str {
    match class {
        Class::I32 => "i32",
        Class::I64 => "i64",
        Class::F32 => "f32",
        Class::F64 => "f64",
        Class::Any => "T",
        Class::Integer => "I",
        Class::Floating => "F",
        Class::Reinterpreted => "bits",
        Class::Index => "index",
        Class::Named => "named",
        Class::Signature => "signature",
    }
}
