//! The manual follows the source.

#[test]
fn the_bytecode_page_ends_with_the_opcode_table() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/bytecode.md")).unwrap();
    assert!(page.ends_with(&cmm_vm::bytecode::opcode_reference()), "run `cargo run -p cmm-vm --example opcodes`");
}
