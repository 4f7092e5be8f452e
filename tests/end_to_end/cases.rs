//! `cmmc test`, and through it the programs under `tests/cases` on every engine.

use std::fs;
use std::path::Path;

use crate::support::{Ended, Folder, ROOT, command_in, finish};

/// The paths of all cases, from the root of the repository.
fn cases() -> Vec<String> {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let kinds = entries(&Path::new(ROOT).join("tests/cases")).filter(|path| path.is_dir());
    let files = kinds.flat_map(|kind| entries(&kind)).filter(|path| path.extension().is_some_and(|it| it == "cmm"));
    files.map(|path| path.strip_prefix(ROOT).unwrap().display().to_string()).collect()
}

/// A kernel takes a second or more to build. So CI builds those of the standard modules, which are the largest, and a
/// fifth of the rest. A case's name decides, so that adding one does not change the choice of others.
fn gets_a_kernel_in_ci(case: &str) -> bool {
    case.starts_with("tests/cases/modules/") || crc32fast::hash(case.as_bytes()).is_multiple_of(5)
}

fn all_pass(cases: &[String], options: &str) {
    all_pass_with(cases, options, &[]);
}

fn all_pass_with(cases: &[String], options: &str, environment: &[(&str, &str)]) {
    assert!(!cases.is_empty());
    // A few at a time, so that no one process outlasts the tests' patience on a busy machine.
    let run = |some: &[String]| {
        finish(
            command_in(Path::new(ROOT), &format!("test --timeout 20m {options}"))
                .args(some)
                .envs(environment.iter().copied()),
        )
    };
    // Only recursion may keep a case from the engine that was named.
    let has_failed = |ended: &Ended| ended.status != 0 || !ended.err.lines().all(|line| line.contains("recursive"));
    let failures: Vec<_> = cases.chunks(8).map(run).filter(has_failed).collect();
    assert!(failures.is_empty(), "{}", failures.iter().flat_map(|ended| [&*ended.out, &ended.err]).collect::<String>());
}

#[test]
fn the_cpu_engines_pass_and_agree_on_1_2_and_7_threads() {
    all_pass(&cases(), "--engine interp,jit --threads 1,2,7");
}

#[test]
fn the_cpu_engines_pass_and_agree_without_the_optimiser() {
    all_pass(&cases(), "--engine interp,jit --no-opt");
}

#[test]
fn lanes_pass_and_agree_with_the_interpreter_at_every_width() {
    for target in cmm_vm::VectorTarget::available() {
        let bits = target.bits().to_string();
        all_pass_with(&cases(), "--engine interp,jit", &[("CMM_LANES", "always"), ("CMM_VECTOR_BITS", &bits)]);
    }
}

#[test]
fn auto_and_the_kernel_interpreter_pass_and_agree_with_the_interpreter() {
    all_pass(&cases(), "--engine interp,auto,gpu-interp");
}

#[test]
fn compiled_kernels_pass_and_agree_with_the_interpreter() {
    let chosen: Vec<_> = cases().into_iter().filter(|case| gets_a_kernel_in_ci(case)).collect();
    all_pass(&chosen, "--engine interp,gpu");
}

#[test]
#[ignore = "slow"]
fn the_other_compiled_kernels_pass_and_agree_with_the_interpreter() {
    let others: Vec<_> = cases().into_iter().filter(|case| !gets_a_kernel_in_ci(case)).collect();
    all_pass(&others, "--engine interp,gpu");
}

/// A checkpoint that is made before the first step holds a case's job, with its inputs, its split and its limits.
#[test]
fn webassembly_agrees_with_the_interpreter() {
    let (folder, mut checked) = (Folder::with_program(""), 0);
    for (number, case) in (0..).zip(cases()) {
        let (path, checkpoint) = (Path::new(ROOT).join(&case), folder.path(&format!("{number}.ckpt")));
        let source = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        let comment = |name: &str| source.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        if matches!(comment("// exit:"), Some("1" | "2")) {
            continue;
        }
        let mut command = command_in(path.parent().unwrap(), "run");
        command.arg(&path).args(shlex::split(comment("// args:").unwrap_or_default()).unwrap());
        finish(command.args(["--pause-after", "0", "--checkpoint"]).arg(&checkpoint));
        let stored = cmm_runtime::checkpoint::read(&checkpoint).unwrap_or_else(|error| panic!("{case}: {error}"));
        cmm_proof::wasm::check(stored.state.job(), number).unwrap_or_else(|difference| panic!("{case}: {difference}"));
        checked += 1;
    }
    assert!(checked > 100, "{checked}");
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
