//! `cmmc test`, and through it the programs under `tests/cases` on every engine.

use std::fs;
use std::path::Path;

use crate::support::{Ended, Folder, ROOT, command_in, finish};

/// The folders of `tests/cases`.
fn kinds() -> Vec<String> {
    let entries = fs::read_dir(Path::new(ROOT).join("tests/cases")).unwrap().map(Result::unwrap);
    entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().into_string().unwrap()).collect()
}

/// A folder at a time, so that no one process outlasts the tests' patience on a busy machine.
fn all_pass(options: &str) {
    let run = |kind: &String| {
        finish(&mut command_in(Path::new(ROOT), &format!("test tests/cases/{kind} --timeout 4m {options}")))
    };
    // Only recursion may keep a case from the engine that was named.
    let has_failed = |ended: &Ended| ended.status != 0 || !ended.err.lines().all(|line| line.contains("recursive"));
    let failures: Vec<_> = kinds().iter().map(run).filter(has_failed).collect();
    assert!(failures.is_empty(), "{}", failures.iter().flat_map(|ended| [&*ended.out, &ended.err]).collect::<String>());
}

#[test]
fn the_cpu_engines_pass_and_agree_on_1_2_and_7_threads() {
    all_pass("--engine interp,jit --threads 1,2,7");
}

#[test]
fn the_cpu_engines_pass_and_agree_without_the_optimiser() {
    all_pass("--engine interp,jit --no-opt");
}

#[test]
fn auto_and_both_kernels_pass_and_agree_with_the_interpreter() {
    all_pass("--engine interp,auto,gpu-interp,gpu");
}

#[test]
fn each_way_to_fail_is_reported_with_its_cause() {
    let folder =
        Folder::with_program("// args: n=2 --range 0..2\n// out: 2\n// out: 3\n>>int n;\n<<n + rangeLowerBound;\n");
    fs::create_dir_all(folder.path("more/parts")).unwrap();
    for (name, source) in [
        ("more/parts/two.cmm", "const int TWO := 2;"),
        ("more/imports.cmm", "// out: 2\nimport \"parts/two.cmm\";\n<<TWO;"),
        ("more/-a=b.cmm", "// exit: 3\n// line: 3\nassert(false);"),
        ("more/notes.txt", "no case"),
        ("bad_comment.cmm", "// exit: never\n"),
        ("bad_quotes.cmm", "// args: a='\n// out: 1\n"),
        ("does_not_compile.cmm", "// out: 1\n<<one;\n"),
        ("expects_nothing.cmm", "<<1;\n// out: 1\n"),
        ("floods.cmm", "// out: 1\nwhile (true) { <<1; }\n"),
        ("other_line.cmm", "// exit: 3\n// line: 1\n\n\n\n\n\n\n\n\nassert(false);\n"),
        ("other_output.cmm", "// out: 1\n// out: 2\n<<1, 2.0;\n"),
        ("short_output.cmm", "// out: 1\n// out: 2\n<<1;\n"),
    ] {
        folder.write(name, source);
    }
    fs::create_dir(folder.path("empty")).unwrap();
    insta::assert_snapshot!(folder.transcript(&[
        "test .",
        "test p.cmm more",
        "test other_output.cmm --engine jit,interp",
        "test absent.cmm",
        "test empty",
    ]));
}

#[test]
fn a_case_that_never_ends_fails_unless_the_timeout_is_its_own() {
    for comment in ["// out: 1", "// exit: 4"] {
        let ended = Folder::with_program(&format!("{comment}\nwhile (true) {{}}\n")).cmmc("test p.cmm --timeout 100ms");
        assert!(ended.status == 1 && ended.out.contains("it takes too long"), "{ended:?}");
    }
    Folder::with_program("// args: --timeout 100ms\n// exit: 4\nwhile (true) {}\n").cmmc("test p.cmm").ok();
}

#[test]
fn a_cases_own_engine_stands_unless_another_is_named_and_then_that_is_told() {
    // Only a CPU engine can profile, so the status shows which engine has run.
    let folder = Folder::with_program("// args: --engine gpu --profile\n// exit: 2\n");
    assert_eq!(folder.cmmc("test p.cmm").ok(), "1 passed, 0 failed\n");
    let failed = folder.cmmc("test p.cmm --engine jit").out;
    assert!(failed.starts_with("FAIL p.cmm: with --engine jit in place of its own `gpu`, the exit"), "{failed}");

    folder.write("p.cmm", "// args: --engine=interp\n// out: 1\n<<1;\n");
    let ended = folder.cmmc("test p.cmm --engine interp,jit");
    assert_eq!(ended.err, "warning: p.cmm: it has run with --engine jit in place of its own `interp`\n");
    ended.ok();
}
