//! The commands and their arguments.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Folder, finish};

const SCALED: &str = ">>int factor := 2;\n<<factor * rangeLowerBound;\n";

#[test]
fn flags_and_inputs_come_in_any_order_and_may_be_negative() {
    let folder = Folder::with_program(SCALED);
    for words in [
        "run p.cmm factor=-3 --range -2..=0",
        "run --range=-2..1 factor=-3 --seed -1 p.cmm",
        "run p.cmm --range -2..1 factor=-3e0",
    ] {
        assert_eq!(folder.cmmc(words).ok(), "6\n3\n0\n");
    }
}

#[test]
fn the_version_names_the_formats() {
    let expected = format!("cmmc {}\nformats: module 2, snapshot 1, checkpoint 3\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(Folder::with_program("").cmmc("--version").ok(), expected);
}

#[test]
fn bad_arguments_are_refused_with_their_cause() {
    insta::assert_snapshot!(Folder::with_program(SCALED).transcript(&[
        "run absent.cmm",
        "run .",
        "run p.cmm",
        "run p.cmm other.cmm",
        "run p.cmm --range 5..1",
        "run p.cmm --range 0..1e99999999999",
        "run p.cmm --range 0..2 --runs 2",
        "run p.cmm --runs -1",
        "run p.cmm --runs 1 --threads 1e9",
        "run p.cmm --runs 1 --max-memory 1e30G",
        "run p.cmm --runs 1 --timeout soon",
        "run p.cmm --runs 1 --engine fast",
        "run p.cmm --runs 1 --reduce median",
        "run p.cmm --runs 1 --columns 0",
        "run p.cmm --runs 1 --columns a,b,a",
        "run p.cmm --runs 1 --pause-after 5",
        "run p.cmm --runs 1 --overall",
        "run p.cmm --runs 1 --only 1",
        "run p.cmm --runs 1 --rounds 2 --feed factor",
        "run p.cmm --runs 1 --profile --engine gpu",
        "run p.cmm --runs 1 -o absent/out.txt",
        "run p.cmm --runs 1 -o .",
        "run p.cmm --runs 1 -o ./p.cmm",
        "run p.cmm --runs 1 -o same --checkpoint ./same",
        "build p.cmm -o p.cmm",
        "inspect p.cmm",
    ]));
}

#[test]
fn a_module_runs_with_any_inputs_and_split() {
    let folder = Folder::with_program(SCALED);
    folder.cmmc("build p.cmm -o p.cmb").ok();
    let listing = folder.cmmc("disasm p.cmm").ok();
    folder.remove("p.cmm");
    assert_eq!(folder.cmmc("run p.cmb --range 1..3").ok(), "2\n4\n");
    assert_eq!(folder.cmmc("run p.cmb --each factor=5,7 --range 1..2").ok(), "5\n7\n");
    assert_eq!(folder.cmmc("disasm p.cmb").ok(), listing);
    assert!(listing.contains("factor"));
    let inspected = folder.cmmc("inspect p.cmb").ok();
    assert!(inspected.contains(&format!("size: {} bytes", folder.bytes("p.cmb").len())), "{inspected}");
    assert!(inspected.contains("input: int factor, 2 by default"), "{inspected}");
}

#[test]
fn a_damaged_module_is_refused() {
    let folder = Folder::with_program(SCALED);
    folder.cmmc("build p.cmm -o p.cmb").ok();
    let good = folder.bytes("p.cmb");
    let flipped = |index: usize| {
        let mut bytes = good.clone();
        bytes[index] ^= 2;
        bytes
    };
    for (bytes, cause) in [
        (Vec::new(), "not a compiled C-- module"),
        (SCALED.into(), "not a compiled C-- module"),
        (flipped(4), "format version 3"),
        (flipped(good.len() / 2), "damaged"),
        (good[..good.len() - 1].into(), "cut short"),
    ] {
        folder.write("bad.cmb", bytes);
        folder.cmmc("run bad.cmb --runs 1").fails(2, cause);
    }
}

#[test]
fn a_forged_module_is_refused_or_runs_within_its_limits() {
    let folder = Folder::with_program("int[4] a;\nfor (int i; i < 4; i++) { a[i] := 12 / (i + 1); }\n<<a;\n");
    folder.cmmc("build p.cmm -o p.cmb").ok();
    let good = folder.bytes("p.cmb");
    let mut statuses = std::collections::BTreeSet::new();
    for index in 8..good.len() - 4 {
        let mut forged = good[..good.len() - 4].to_vec();
        forged[index] = forged[index].wrapping_add(1);
        forged.extend(crc32fast::hash(&forged).to_le_bytes());
        folder.write("forged.cmb", forged);
        statuses.insert(folder.cmmc("run forged.cmb --max-steps 1e5 --max-memory 1M").status);
    }
    assert!(statuses.is_superset(&[0, 2].into()) && statuses.is_subset(&[0, 2, 3].into()), "{statuses:?}");
}

#[test]
fn check_reports_every_file_and_build_keeps_the_earlier_module() {
    let folder = Folder::with_program(SCALED);
    folder.write("bad.cmm", "int a;\na = 1;\n");
    folder.write("lonely.cmm", "import \"absent.cmm\";\n");
    assert_eq!(folder.cmmc("check p.cmm").ok(), "");
    let checked = folder.cmmc("check bad.cmm p.cmm lonely.cmm");
    checked.fails(1, "bad.cmm:2");
    checked.fails(1, "lonely.cmm:1");
    folder.write("out.cmb", "earlier");
    folder.cmmc("build bad.cmm -o out.cmb").fails(1, "bad.cmm:2");
    assert_eq!(folder.text("out.cmb"), "earlier");
}

#[test]
fn sources_that_are_endless_or_not_text_are_compile_errors() {
    let folder = Folder::with_program("import \"pipe.cmm\";\n");
    folder.shell("mkfifo pipe.cmm").ok();
    folder.write("latin.cmm", b"// caf\xE9\n");
    folder.cmmc("run /dev/zero").fails(1, "64 MiB");
    folder.cmmc("run p.cmm").fails(1, "not a regular file");
    folder.cmmc("run latin.cmm").fails(1, "UTF-8");
}

#[test]
fn only_sources_can_be_imported_so_that_no_message_quotes_another_file() {
    let folder = Folder::with_program("");
    folder.write("private.env", "TOKEN=hunter2\n");
    folder.write("real.CMM", "const int K := 4;\n");
    folder.shell("ln -s private.env masked.cmm && ln -s real.CMM alias").ok();
    for name in ["private.env", "masked.cmm", "absent.env", "/dev/zero"] {
        folder.write("p.cmm", format!("import \"{name}\";\n"));
        let from_rust = cmm::load(folder.path("p.cmm")).unwrap_err().to_string();
        for command in ["run p.cmm", "check p.cmm", "build p.cmm -o p.cmb"] {
            let ended = folder.cmmc(command);
            ended.fails(1, "it is not a `.cmm` file");
            assert!(!ended.err.contains("hunter2"), "{}", ended.err);
        }
        assert!(from_rust.contains("it is not a `.cmm` file") && !from_rust.contains("hunter2"), "{from_rust}");
    }
    folder.write("p.cmm", "import \"alias\";\n<<K;\n");
    assert_eq!(folder.cmmc("run p.cmm").ok(), "4\n");
}

#[test]
#[cfg(target_os = "linux")]
fn paths_need_not_be_unicode() {
    let folder = Folder::with_program("");
    let odd = folder.path("").join(OsStr::from_bytes(b"\xFF"));
    fs::create_dir(&odd).unwrap();
    fs::write(odd.join("main.cmm"), "import \"part.cmm\";\n<<SEVEN;\n").unwrap();
    fs::write(odd.join("part.cmm"), "const int SEVEN := 7;\n").unwrap();
    assert_eq!(finish(folder.command("run").arg(odd.join("main.cmm"))).ok(), "7\n");
}

#[test]
fn devices_lists_what_the_gpu_engines_run_on() {
    let folder = Folder::with_program("<<1;");
    assert!(folder.cmmc("devices").ok().starts_with("0: "), "the tests need an OpenCL device, such as PoCL");
    folder.cmmc("run p.cmm --engine gpu-interp --device 99").fails(4, "99");
}

#[test]
fn without_opencl_only_the_gpu_engines_are_missing() {
    let folder = Folder::with_program("<<1;");
    fs::create_dir(folder.path("no-vendors")).unwrap();
    let without = |words| {
        finish(folder.command(words).env("OCL_ICD_VENDORS", folder.path("no-vendors")).env_remove("OCL_ICD_FILENAMES"))
    };
    assert_eq!(without("run p.cmm").ok(), "1\n");
    assert!(without("devices").ok().starts_with("no OpenCL devices"));
    without("run p.cmm --engine gpu").fails(4, "OpenCL");
    without("run p.cmm --engine gpu-interp").fails(4, "OpenCL");
}

#[test]
fn output_never_replaces_a_source() {
    let folder = Folder::with_program("import \"lib.cmm\";\n<<K;\n");
    folder.write("lib.cmm", "const int K := 4;\n");
    for command in ["run", "build"] {
        folder.cmmc(&format!("{command} p.cmm -o lib.cmm")).fails(2, "would overwrite a source");
    }
    assert_eq!(folder.cmmc("run p.cmm").ok(), "4\n");
}

#[test]
fn check_refuses_what_is_too_large_to_compile() {
    let fields = |ty| (0..256).map(|number| format!("{ty} f{number}; ")).collect::<String>();
    let (inner, outer, copies) = (fields("int"), fields("A"), "x := y;\n".repeat(40));
    let folder = Folder::with_program(&format!("struct A {{ {inner} }}\nstruct B {{ {outer} }}\nB x, y;\n{copies}"));
    folder.cmmc("check p.cmm").fails(1, "too large to compile");
}
