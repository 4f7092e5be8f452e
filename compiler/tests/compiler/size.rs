//! Sources at the stated limits compile on a small stack, and to modules in proportion to their size.

use cmm_compiler::{Options, compile};
use cmm_lang::{NoImports, Source};

use crate::harness::{assert_gives, module};

fn repeated(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(512 << 10).spawn(test).unwrap().join().unwrap();
}

/// Declares `S0`, of two scalars, and each further struct as two of the one before.
fn doubling_structs(count: usize) -> String {
    "struct S0 { int a, b; }".to_owned()
        + &repeated(count - 1, |level| format!("struct S{} {{ S{level} a, b; }}", level + 1))
}

#[test]
fn the_longest_chains_compile() {
    on_a_small_stack(|| {
        let x = "int x := rangeLowerBound;";
        assert_gives(&format!("{x} <<x{};", " + x".repeat(9999)), "30000");
        assert_gives(&format!("{x} <<x > 0{};", repeated(9998, |i| format!(" && x # {}", i + 4))), "true");
        let arms = repeated(9999, |i| format!("if (x = {}) {{ <<{i}; }} else ", 10_001 - i));
        assert_gives(&format!("{x} {arms} {{}}"), "9998");
    });
}

#[test]
fn the_deepest_nesting_compiles() {
    on_a_small_stack(|| {
        let loops = "for (int i := 2; i < rangeLowerBound; i++) { sum++; ".repeat(990);
        assert_gives(&format!("int sum; {loops} {} <<sum;", "}".repeat(990)), "990");
        let calls = format!("{}rangeLowerBound{}", "f(".repeat(990), ")".repeat(990));
        assert_gives(&format!("procedure int f(int x) {{ return x + 1; }} <<{calls};"), "993");
        let procedures = repeated(990, |i| format!("procedure void p{i}() {{ x++; "));
        let ends = repeated(990, |i| format!("}} p{}();", 989 - i));
        assert_gives(&format!("int x; {procedures} {ends} <<x;"), "990");
    });
}

#[test]
fn inlining_does_not_multiply_a_program() {
    let levels = repeated(60, |i| format!("procedure int f{}(int x) {{ return f{i}(f{i}(x)) + 1; }}", i + 1));
    let module = module(&format!("procedure int f0(int x) {{ return x * x; }} {levels} <<f60(rangeLowerBound);"), true);
    assert!(module.functions.iter().map(|function| function.code.len()).sum::<usize>() < 5000);
}

#[test]
fn the_widest_struct_can_be_copied_but_not_without_end() {
    let (structs, last) = (doubling_structs(16), ".b".repeat(16));
    assert_gives(&format!("{structs} S15[2] a; a[0]{last} := 7; a[1] := a[0]; <<a[1]{last};"), "7");
    let source = format!("{structs} S15[2] a; {}", "a[1] := a[0];\n".repeat(1000));
    let errors = compile(Source::new("main.cmm", source), &mut NoImports, Options::default()).unwrap_err();
    assert!(errors.to_string().contains("the program is too large to compile"), "{errors}");
}
